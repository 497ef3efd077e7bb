"""A build changes nothing outside its own installation, and what it leaves is what is packed."""

import pytest

from archstack.plumbing.files import remove_tree
from tests.publishing import COMMON, contents, faults_of
from tests.support import require_overlays, succeeded, write_recipe

DETECT = {"ARCHSTACK_CONTAINMENT": "detect"}
ON_LIB = "dependencies = [('Lib', '1.0')]\n"


def running(folder, name, command, more=""):
    return write_recipe(folder, name, f"{more}postinstallcmds = [{command!r}]")


@pytest.fixture
def lib(stack, tmp_path):
    recipe = running(tmp_path, "Lib", "cd %(installdir)s && echo a >a && echo b >b")
    stack.build(recipe, running(tmp_path, "Other", "echo c >%(installdir)s/c"))
    return recipe


def test_bubblewrap_prevents_a_commands_write_and_an_easyblocks_is_found(stack, lib, tmp_path):
    require_overlays()
    before = contents(stack.tree(COMMON).installation("Lib/1.0"))
    result = stack.archstack("build", running(tmp_path, "Plug", "touch $EBROOTLIB/plug", ON_LIB))
    assert result.returncode == 1
    assert all(phrase in result.stderr for phrase in ("Lib/1.0/plug", "only to its own installation"))
    assert contents(stack.tree(COMMON).installation("Lib/1.0")) == before

    beside = running(tmp_path, "Plug", "mkdir %(installdir)s/../shared")
    assert "software/Plug/shared" in stack.archstack("build", beside).stderr

    (hooks := tmp_path / "hooks.py").write_text(
        "import os\ndef post_install_hook(app): open(os.environ['EBROOTLIB'] + '/by-python', 'w').close()"
    )
    result = stack.archstack("eb", f"--hooks={hooks}", write_recipe(tmp_path, "Plug", ON_LIB))
    assert (result.returncode, "Lib/1.0/by-python" in result.stderr) == (1, True)
    assert not stack.tree(COMMON).module_file("Plug/1.0").exists()


@pytest.mark.thorough
def test_without_bubblewrap_each_change_is_named_and_the_damage_is_marked_until_a_rebuild(stack, lib, tmp_path, signer):
    harm = "cd $EBROOTLIB && echo x >a && rm b && touch new && mkdir __pycache__ && echo x >>../../Other/1.0/c"
    harm += f" && mkdir ../../Stray && touch ../../Stray/s {stack.layout.init}/more"
    (*_, job) = stack.build_report(running(tmp_path, "Plug", harm, ON_LIB), env=DETECT).values()
    named = [line.removeprefix(f"{stack.tree(COMMON).software}/") for line in job["failure"]["lines"] if line[0] == "/"]
    assert named == ["Lib/1.0/a", "Lib/1.0/b", "Lib/1.0/new", "Other/1.0/c", "Stray/s", f"{stack.layout.init}/more"]
    assert "damaged by the build of Plug/1.0" in succeeded(stack.archstack("status", lib)).stdout
    assert "damaged" in stack.archstack("pack", "Lib", "--key", signer.key, "--out", tmp_path / "out").stderr
    assert "Rebuild that first" in stack.archstack("eb", write_recipe(tmp_path, "App", ON_LIB)).stderr
    stack.build(lib)
    assert [line for line in faults_of(stack.root) if "Lib" in line] == []


def test_a_file_that_changes_after_the_audit_is_not_packed(stack, lib, tmp_path, signer):
    assert faults_of(stack.root) == []
    (stack.tree(COMMON).installation("Lib/1.0") / "a").write_text("z\n")
    result = stack.archstack("pack", "Lib", "--key", signer.key, "--out", tmp_path / "out")
    assert (result.returncode, "a (changed)" in result.stderr) == (1, True)
    (fault,) = faults_of(stack.root)
    assert fault.endswith("Lib/1.0/a")


def test_without_bubblewrap_a_build_is_not_blamed_for_what_was_deleted_before(stack, lib, tmp_path):
    remove_tree(stack.tree(COMMON).software / "Other")
    stack.build(write_recipe(tmp_path, "Innocent"), env=DETECT)
    result = stack.archstack("build", running(tmp_path, "Guilty", "rm -r %(installdir)s/../../Lib"), env=DETECT)
    assert "Lib/1.0 is now marked as damaged" in result.stderr
    assert "Other" not in result.stderr
