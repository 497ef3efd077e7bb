"""`sources check`, and the same check before a first build, on small projects in real archives."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support import refused, require, succeeded, write_recipe

PROJECT = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(app C)
option(APP_USE_THREADS "" OFF)
# APP_OLD_SWITCH is gone.
foreach(solver CG GMRES)
  option(APP_SOLVER_${solver} "" OFF)
endforeach()
find_package(MPI)
add_subdirectory(third/kernels)
if(APP_USE_THREADS)
  add_subdirectory(third/threads)
endif()
""",
    ".gitmodules": '[submodule "a"]\n\tpath = third/kernels\n[submodule "b"]\n\tpath = third/threads\n',
    "third/kernels/CMakeLists.txt": "",
    "main.c": "int main(void) {\n  return 1;\n}\n",
    "Makefile": "app: main.c\n\ttouch compiled\nbroken: absent.c\n\ttouch compiled\n",
}
PATCH = "--- a/main.c\n+++ b/main.c\n@@ -1,3 +1,3 @@\n int main(void) {{\n-  return {};\n+  return 2;\n }}\n"


@pytest.fixture
def project(tmp_path):
    """Return a function that packs PROJECT, and writes a recipe for that archive."""

    def write(body, easyblock="CMakeMake", name="App", without=(), files=PROJECT):
        top = tmp_path / "trees" / name
        for file, text in files.items():
            (top / file).parent.mkdir(parents=True, exist_ok=True)
            if file not in without:
                (top / file).write_bytes(text if isinstance(text, bytes) else text.encode())
        with tarfile.open(tmp_path / f"{name}.tar.gz", "w:gz") as archive:
            archive.add(top, name)
        return write_recipe(tmp_path, name, f"sources = ['{name}.tar.gz']\n{body}", easyblock)

    return write


def findings(stack, *arguments):
    result = stack.archstack("sources check", *arguments, "--json")
    surveys = json.loads(result.stdout)["recipes"]
    found = [sentence for survey in surveys for sentence in (*survey["mismatches"], *survey["warnings"])]
    assert result.returncode == (1 if found else 0)
    return found


def test_a_recipe_that_fits_passes_and_nothing_is_installed_or_left(stack, project, tmp_path):
    require("patch")
    (tmp_path / "two.patch").write_text(PATCH.format(1))
    recipe = project(r"""patches = ['two.patch']
source_edits = {'main.c': [(r'\{\n  return 2;', '{ return 0;')]}
optional_source_edits = {'main.c': [('absent', '')], 'absent.c': [('absent', '')]}
expected_files = {'*.c': ['int main'], 'third/*': []}
optional_cmake_options = ['APP_LATER_*']
configopts = '-DAPP_USE_THREADS:BOOL=ON -D APP_SOLVER_CG=ON -DMPI_HOME=/opt -DAPP_LATER_SWITCH=1 '
configopts += '-DCMAKE_C_FLAGS="-O2 -DNDEBUG=1"'""")
    said = succeeded(stack.archstack("sources check", recipe)).stderr
    tried = "sources: 1, submodules: 1, patches: 1, source edits: 3, expected files: 3, CMake options: 4"
    assert f"passed App/1.0 ({tried})" in said
    assert not stack.layout.installed_trees()
    assert not list(stack.root.rglob("main.c"))


def test_every_mismatch_of_every_recipe_is_reported_at_once(stack, project, tmp_path):
    require("patch")
    require("make")
    (tmp_path / "seven.patch").write_text(PATCH.format(7))
    body = """patches = ['seven.patch']
source_edits = {'main.c': [('return 9', ''), ('(', '')], 'absent.c': [('a', 'b')]}
expected_files = {'data/*.in': [], 'main.c': ['MPI_Init', ('solve', 'It would solve nothing.')]}
configopts = '-DAPP_USE_THREAD=ON -DAPP_OLD_SWITCH=ON'"""
    first = project(body, without=["third/kernels/CMakeLists.txt"])
    second = project("build_cmd_targets = ['app', 'apps', 'broken']\nfiles_to_copy = []", "MakeCp", "Made")
    expected = [
        "The submodule third/kernels is missing from App.tar.gz",
        "The patch seven.patch does not apply: Hunk #1 FAILED",
        "There is no data/*.in.",
        "main.c does not hold 'MPI_Init'.",
        "main.c does not hold 'solve'. It would solve nothing.",
        "Nothing in main.c matches 'return 9'.",
        "The edit '(' of main.c is not a valid substitution",
        "There is no absent.c to edit.",
        "No CMake file reads the option APP_OLD_SWITCH. Correct it",
        "No CMake file reads the option APP_USE_THREAD. Did you mean APP_USE_THREADS?",
        "Makefile: No rule to make target 'apps'.",
        "Makefile: No rule to make target 'absent.c', needed by 'broken'.",
    ]
    found = findings(stack, first, second)
    assert [phrase for phrase in expected if not any(phrase in sentence for sentence in found)] == []
    assert len(found) == len(expected)


@pytest.mark.parametrize(("easyblock", "file"), [("CMakeMake", "CMakeLists.txt"), ("ConfigureMake", "configure")])
def test_a_source_of_another_build_system_is_found(stack, project, easyblock, file):
    (found,) = findings(stack, project("", easyblock, files={"meson.build": ""}))
    assert found.startswith(f"There is no {file}.")


def test_another_archive_can_be_tried_in_place_of_the_pinned_one(stack, project, tmp_path):
    recipe = project("source_edits = {'main.c': [('return 1', 'return 0')]}")
    other = project("", name="Later", files={**PROJECT, "main.c": "int main(void) {}\n"})
    assert findings(stack, recipe) == []
    assert findings(stack, recipe, "--archive", tmp_path / "Later.tar.gz") == ["Nothing in main.c matches 'return 1'."]
    refused(stack.archstack("sources check", recipe, other, "--archive", tmp_path / "App.tar.gz"), "one recipe")
    refused(stack.archstack("sources check", recipe, "--archive", tmp_path / "absent.tar.gz"), "There is no file")


def test_a_missing_archive_is_named_and_the_other_recipes_are_still_checked(stack, project, tmp_path):
    absent, wrong = project("", name="Absent"), project("source_edits = {'main.c': [('return 9', '')]}")
    (tmp_path / "Absent.tar.gz").unlink()
    result = stack.archstack("sources check", absent, wrong, env={"ARCHSTACK_OFFLINE": "1"})
    assert result.returncode == 1
    for phrase in ("FAILED Absent/1.0", "Absent.tar.gz", "Nothing in main.c matches", "2 of 2 recipes"):
        assert phrase in result.stderr


@pytest.mark.parametrize("value", ["[('a', 'b')]", "{'main.c': ('a', 'b')}", "{'main.c': [('a',)]}"])
def test_edits_of_the_wrong_form_are_shown_the_right_one(stack, project, value):
    result = stack.archstack("sources check", project(f"source_edits = {value}"))
    assert result.returncode
    assert "source_edits in App-1.0.eb must have the form {'src/main.c': [('old', 'new')]}" in result.stderr


def test_a_wrong_edit_is_reported_first_and_stops_only_what_depends_on_it(stack, project, tmp_path):
    write_recipe(tmp_path, "Compiler")
    body = "dependencies = [('Compiler', '1.0')]\nsanity_check_paths = {'files': ['main.c'], 'dirs': []}\n"
    body += "source_edits = {'main.c': [('%s', 'return 0')]}"
    # Neither its line endings nor its bytes are those of this host.
    files = {"main.c": b"/* caf\xe9 */\r\nreturn 1;\r\n"}
    recipe = project(body % "return 9", "Tarball", files=files)

    def results(*options):
        jobs = stack.build_report(recipe, *options).values()
        return [job["failure"]["step"] if job["failure"] else job["result"] for job in jobs]

    user = write_recipe(tmp_path, "User", "dependencies = [('App', '1.0')]")
    result = stack.archstack("build", user, write_recipe(tmp_path, "Other"), "--json")
    ended = {job["module"]: job["result"] for job in json.loads(result.stdout)["jobs"]}
    assert ended == {"Compiler/1.0": "built", "App/1.0": "failed", "User/1.0": "skipped", "Other/1.0": "built"}
    assert result.stderr.index("Nothing in main.c matches") < result.stderr.index("building Compiler")
    assert result.returncode == 1
    assert results() == ["current", "check"]
    assert results("--skip-source-check") == ["current", "configure"]
    project(body % "return 1", "Tarball", files=files)
    assert results() == ["current", "built"]
    installed = stack.tree("x86_64/common").installation("App/1.0") / "main.c"
    assert installed.read_bytes() == b"/* caf\xe9 */\r\nreturn 0;\r\n"


def test_without_patch_an_edit_of_the_patched_source_is_not_called_wrong(stack, project, tmp_path):
    (tmp_path / "two.patch").write_text(PATCH.format(1))
    recipe = project("patches = ['two.patch']\nsource_edits = {'main.c': [('return 2', 'return 0')]}")
    hidden = [require("bwrap"), "--dev-bind", "/", "/", "--ro-bind", "/dev/null", Path(require("patch")).resolve()]
    (report,) = json.loads(stack.archstack("sources check", recipe, "--json", wrapper=hidden).stdout)["recipes"]
    assert report["mismatches"] == []
    assert "this host lacks `patch`" in report["warnings"][0]
