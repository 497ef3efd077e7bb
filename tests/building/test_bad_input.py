import hashlib
import json
import os

import pytest

from tests.support import archstack, refused, succeeded, write_recipe


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["quik"], "Did you mean 'quick'"),
        (["lulesh-enzym"], "Did you mean 'LULESH-Enzyme'"),
        (["clompi-15.0.8.eb"], "Did you mean 'clompi-15.0.7.eb'"),
        (["absent.yml"], "Cannot read absent.yml"),
        (["quick", "--target", "zen33"], "Did you mean 'zen3'"),
        (["quick", "--target", "riscv64/generic"], "compiles for x86_64 only"),
    ],
)
def test_unknown_names_and_targets(stack, arguments, phrase):
    refused(stack.archstack("build", *arguments), phrase)
    assert stack.layout.installed_trees() == []


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("easyconfigs:\n  - clompi-15.0.7.eb\n - Enzyme\n", "mine.yml, line 3: not valid YAML"),
        ("easyconfigs:\n  - clompi-15.0.7.eb:\n      options:\n        debgu: true\n", "no such option: --debgu"),
    ],
)
def test_a_malformed_easystack(stack, tmp_path, text, phrase):
    (tmp_path / "mine.yml").write_text(text)
    refused(stack.archstack("build", tmp_path / "mine.yml"), phrase)


@pytest.mark.parametrize(
    ("body", "phrase"),
    [
        ("dependencies = [('Absent', '1')]", "needs Absent/1, which has no easyconfig"),
        ("dependencies = [", "App-1.0.eb"),
        ("dependencies = [('App', '1.0')]", "form a cycle"),
        ("gpu_vendor = 'intel'", "Write 'nvidia' or 'amd'"),
    ],
)
def test_a_malformed_recipe(stack, tmp_path, body, phrase):
    refused(stack.archstack("build", write_recipe(tmp_path, "App", body)), phrase)


@pytest.mark.parametrize("command", [["build", "quick"], ["init"], ["eb", "--version"]])
def test_an_unwritable_root(tmp_path, command):
    (tmp_path / "locked").mkdir(mode=0o555)
    # Permissions do not stop root, but nobody can write to /proc.
    root = "/proc/stack" if os.geteuid() == 0 else tmp_path / "locked/stack"
    refused(archstack(*command, "--root", root), f"Cannot write to the root {root}", "--root")


@pytest.mark.parametrize(("name", "phrase"), [("my stack", "holds ' '"), ("a;b", "holds ';'"), ("x" * 130, "limit of")])
def test_a_root_that_easybuild_cannot_use(tmp_path, name, phrase):
    refused(archstack("build", "quick", "--root", tmp_path / name), phrase)
    assert list(tmp_path.iterdir()) == []


def test_a_version_folder_or_a_missing_home_is_no_root(stack):
    succeeded(stack.archstack("init"))
    refused(archstack("init", "--root", stack.root / "latest"), f"Name its root, {stack.root}")
    refused(archstack("init", "--root", "~nobody-of-that-name/stack"), "does not exist")


def test_a_stack_from_a_later_release_is_left_alone(stack):
    succeeded(stack.archstack("init"))
    (stack.layout.prefix / ".layout-format").write_text("2\n")
    refused(stack.archstack("init"), "Upgrade archstack")


LONG_CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [[[[[[[[*a{n - 1}]]]]]]]]\n" for n in range(1, 100))


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        ("archstack.toml", ".".join("a" * 30_000) + " = 1", "32 dotted parts"),
        ("archstack.toml", "[" + " . ".join(["'a'", '"\\""'] * 9000) + "]", "32 dotted parts"),
        ("archstack.toml", "version = " + "1" * 5000, "1000 digits"),
        ("archstack.toml", "version = 0x" + "f" * 5000, "1000 digits"),
        ("study.yml", "series: &a [*a]", "holds itself"),
        ("study.yml", "series: &a {b: [*a]}", "holds itself"),
        ("study.yml", LONG_CHAIN, "nested deeper"),
    ],
    ids=["key", "table", "number", "hexadecimal", "list", "mapping", "chain"],
)
def test_a_small_file_that_would_exhaust_its_parser(stack, tmp_path, name, text, phrase):
    (tmp_path / name).write_text(text)
    arguments = ["targets", "--repo", tmp_path] if name.endswith("toml") else ["bench", tmp_path / name, "--dry-run"]
    refused(stack.archstack(*arguments), phrase)


def test_a_wrong_hash(stack, tmp_path):
    (tmp_path / "data.txt").write_text("content")
    recipe = write_recipe(tmp_path, "App", f"sources = ['data.txt']\nchecksums = ['{'0' * 64}']", "Binary")
    result = stack.archstack("build", recipe)
    assert result.returncode == 1
    for phrase in ("step: fetch", "0" * 64, hashlib.sha256(b"content").hexdigest(), f"correct `checksums` in {recipe}"):
        assert phrase in result.stderr
    assert stack.layout.installed_trees() == []


def test_a_source_that_cannot_be_had_is_named_with_where_to_put_it(stack, tmp_path):
    recipe = write_recipe(tmp_path, "App", "sources = ['app.tar']\nsource_urls = ['file:///nowhere']", "Binary")
    result = stack.archstack("build", recipe)
    assert result.returncode == 1
    assert "tried file:///nowhere/app.tar" in result.stderr
    assert f"put the file in {os.environ['EASYBUILD_SOURCEPATH']}/a/App" in result.stderr


def test_eb_refuses_an_installpath_that_it_would_ignore(stack, tmp_path):
    result = stack.archstack("eb", write_recipe(tmp_path, "App"), f"--installpath={tmp_path}/other")
    assert result.returncode != 0
    assert "use --root" in " ".join(result.stderr.split())


def test_doctor_passes_here_and_names_a_problem(stack):
    checks = json.loads(succeeded(stack.archstack("doctor", "--json")).stdout)["checks"]
    assert {"easybuild", "glibc", "target", "lmod", "root"} <= {check["subject"] for check in checks}
    result = stack.archstack("doctor", env={"PATH": "/nonexistent"})
    assert result.returncode == 1
    assert "no bash that works; install the package bash" in result.stdout
