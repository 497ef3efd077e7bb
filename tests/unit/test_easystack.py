import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from archstack.build.easystack import Request, read_easystack
from archstack.build.lookup import requests_for
from archstack.errors import InputError
from tests.support import archstack, refused

TEXT = """\
easyconfigs:
  - A-1.10.eb
  - B-2.0:
      options:
        from-commit: 0123e45
        debug: true
        rpath: false
        filter-deps: [zlib, bzip2]
  - C-3.0.eb:
"""
REQUESTS = [
    Request("A-1.10.eb"),
    Request("B-2.0.eb", ("--from-commit=0123e45", "--debug", "--disable-rpath", "--filter-deps=zlib,bzip2")),
    Request("C-3.0.eb"),
]
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 50}]\n" for n in range(1, 9))


def read(tmp_path, content):
    path = tmp_path / "stack.yml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_easystack(path)


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", "  \r\n\r\n"),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"---\n{TEXT}robot: true\n",
    ],
)
def test_options_are_read_however_the_file_was_saved(tmp_path, content):
    assert read(tmp_path, content) == REQUESTS


def test_a_files_extension_may_be_in_capitals(tmp_path):
    (tmp_path / "STACK.YML").write_text(TEXT)
    assert requests_for(str(tmp_path / "STACK.YML")) == REQUESTS


def test_a_recipe_beside_the_easystack_is_taken_from_there(tmp_path):
    (tmp_path / "A-1.10.eb").touch()
    assert read(tmp_path, TEXT)[0].easyconfig == str(tmp_path / "A-1.10.eb")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("easyconfigs:\n", "line 1: no easyconfigs are listed"),
        ("- A.eb\n", "line 1: expected an `easyconfigs:` list"),
        ("easyconfig:\n  - A.eb\n", "line 1: unknown key 'easyconfig'. Did you mean 'easyconfigs'"),
        ("easyconfigs:\n  A.eb\n", "line 2: expected a list"),
        ("easyconfigs:\n  - A.eb\n - B.eb\n", "line 3: not valid YAML"),
        ("robot:\N{NO-BREAK SPACE}true\neasyconfigs: [A.eb]\n", "line 1: it has a no-break space"),
        ("easyconfigs:\n  - A.eb:\n      options:\N{NO-BREAK SPACE}{}\n", "It has a no-break space"),
        ("easyconfigs:\n  - A.eb\n  -\n", "line 3: expected the name of an easyconfig"),
        ("easyconfigs:\n  - A.eb:\n    options:\n      debug: true\n", "line 2: expected one easyconfig"),
        ("easyconfigs:\n  - A.eb:\n      option: {}\n", "line 3: unknown key 'option'. Did you mean 'options'"),
        ("easyconfigs:\n  - A.eb:\n      options:\n        --debug: 1\n", "line 4: '--debug' is not an eb option"),
        ("easyconfigs:\n  - A.eb:\n      options:\n        try-toolchain: a,1\n", "line 4: try-toolchain makes"),
        ("easyconfigs: [A.eb]\neasyconfigs: [B.eb]\n", "line 2: 'easyconfigs' is given twice"),
        ("easyconfigs: [--force]\n", "not the name of an easyconfig"),
        (b"easyconfigs: [\xff]\n", "Save it as UTF-8"),
        pytest.param("#" * 300_000, "limit of 256 KiB", id="size"),
        pytest.param("[" * 100_000, "limit of 12 levels", id="depth"),
        pytest.param(ALIAS_BOMB, "limit of 50000 values", id="aliases"),
    ],
)
def test_a_malformed_file_gives_its_name_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError) as caught:
        read(tmp_path, content)
    assert "stack.yml" in str(caught.value)
    assert message in str(caught.value)


@pytest.mark.parametrize("reader", ["build", "bench", "bot poll --config", "build quick --scheduler slurm --site"])
def test_each_yaml_file_is_refused_under_a_cap_on_memory_and_processor_time(tmp_path, reader):
    (tmp_path / "aliases.yml").write_text(ALIAS_BOMB)
    (tmp_path / "deep.yml").write_text("[" * 200_000)
    (tmp_path / "endless.yml").symlink_to("/dev/zero")
    capped = ["sh", "-c", 'ulimit -v 500000 && ulimit -t 20 && exec "$@"', "sh"]
    for path in tmp_path.glob("*.yml"):
        refused(archstack(*reader.split(), path, wrapper=capped), path.name, "than the limit of")


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(TEXT)), st.integers(0, 12), st.text("-:[]{}&*!|>'\"#\n\t a0\\", max_size=5))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path, start, length, inserted):
    try:
        requests = read(tmp_path, TEXT[:start] + inserted + TEXT[start + length :])
    except InputError as error:
        assert "stack.yml" in str(error)
    else:
        assert all(request.easyconfig.endswith(".eb") for request in requests)
