"""archstack.toml, and the repository that `archstack new` writes."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archstack.errors import InputError
from archstack.model.repository import find_recipe, software_of
from archstack.model.repository_file import read_settings
from tests.support import archstack, refused, succeeded

TEXT = """format = 1
version = "2027.06"
base = "prebuilt"
targets = ["zen3", "skylake_avx512", "zen3/cc80"]
hooks = ["hooks/policy.py"]
external_modules = ["/apps/modules"]

[modules]
default = ["Tool/1.0"]
hidden = []
deprecated = {"Tool/0.9" = "Use Tool/1.0."}
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    (folder / "hooks").mkdir()
    (folder / "hooks/policy.py").touch()

    def reading(text, encoding="utf-8"):
        (folder / "archstack.toml").write_bytes(text.encode(encoding))
        return read_settings(folder / "archstack.toml")

    return reading


def test_every_setting_is_read_however_the_file_was_saved(read):
    settings = read(TEXT)
    assert (settings.version, settings.base, settings.targets[2]) == ("2027.06", "prebuilt", "zen3/cc80")
    assert [path.name for path in (*settings.hooks, *settings.external_modules)] == ["policy.py", "modules"]
    assert read(TEXT.replace("\n", " \r\n").replace("prebuilt", "Prebuilt"), "utf-8-sig") == settings
    assert read(TEXT.replace('["hooks/policy.py"]', '"./hooks/policy.py"')) == settings


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("targets =", "target =", "archstack.toml, key target: unknown key 'target'. Did you mean 'targets'"),
        ("hidden =", "hiden =", "key modules.hiden: unknown key 'hiden'. Did you mean 'hidden'?"),
        ('"skylake_avx512"', '"skylake512"', "key targets[2]: Unknown target 'skylake512'. Did you mean"),
        ('"2027.06"', "2027.10", "key version: 2027.1 is not a text. Give one value, in quotes."),
        ("2027.06", "../next", "key version: '../next' is no stack version"),
        ("prebuilt", "prebuild", "key base: 'prebuild' is not known. Did you mean 'prebuilt'?"),
        ("policy.py", "polcy.py", "Did you mean 'hooks/policy.py'?"),
        ("/apps/modules", "modules", "key external_modules[1]: 'modules' is not an absolute path"),
        ("/apps/modules", "/apps:/opt", "holds ':'"),
        ("format = 1", "", "the key format is missing"),
        ("format = 1", "format = 2", "key format: this archstack reads format 1. Upgrade it."),
        ('"prebuilt"', "\N{LEFT DOUBLE QUOTATION MARK}prebuilt", "a curly quote"),
        ("hidden = []", f"hidden = {'[' * 5000}", "Flatten it"),
        ("hidden = []", "#" * 2**20, "limit of 1 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_with_file_key_and_remedy(read, old, new, phrase):
    with pytest.raises(InputError, match=re.escape(phrase)):
        read(TEXT.replace(old, new))


def test_utf16_is_refused_with_the_remedy(read):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(TEXT, "utf-16")


@given(
    st.sampled_from(["version", "base", "targets", "hooks", "external_modules", "modules", "modules.deprecated"]),
    st.sampled_from(["1", "true", "1979-05-27", "[1]", "[[]]", "{a = 1}", '[{a = "b"}]', '"\\u0000"']),
)
def test_a_value_of_the_wrong_kind_is_refused_by_its_key(read, key, value):
    with pytest.raises(InputError, match=f"key {key}"):
        read(f"format = 1\n{key} = {value}\n")


@pytest.mark.parametrize("place", [".", "netCDF-Fortran", "n/netCDF-Fortran"])
def test_a_recipe_is_found_wherever_easybuild_would_find_it(tmp_path, place):
    (path := tmp_path / place / "netCDF-Fortran-4.6.1-gompi-2023a.eb").parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    assert find_recipe(path.name, [tmp_path / "absent", tmp_path]) == path
    assert software_of(path) == "netCDF-Fortran"


def test_new_writes_a_repository_and_overwrites_nothing(tmp_path):
    (tmp_path / "README.md").write_text("ours")
    succeeded(archstack("new", tmp_path, "--stack-version", "2030.01"))
    assert read_settings(tmp_path / "archstack.toml").version == "2030.01"
    assert (tmp_path / "README.md").read_text() == "ours"
    refused(archstack("new", tmp_path), "exists already")


def test_the_working_directory_never_names_a_repository(tmp_path):
    (tmp_path / "archstack.toml").write_text("format = 2")
    succeeded(archstack("targets", cwd=tmp_path))
    refused(archstack("targets", "--repo", ".", cwd=tmp_path), "reads format 1")
    refused(archstack("targets", env={"ARCHSTACK_REPO": tmp_path / "absent"}), "has no archstack.toml", "archstack new")
