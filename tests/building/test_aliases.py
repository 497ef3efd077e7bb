"""EasyBuild's ModuleRC recipes, such as Java/11, on which Bazel and so TensorFlow depend."""

import json

import pytest

from archstack.plumbing.files import remove_tree
from tests.publishing import COMMON, Builder, Place
from tests.support import succeeded, write_recipe, write_tool


def write_tool_recipe(folder, says):
    write_tool(folder / "bin", "tool", f"echo {says}")
    body = f"# {says}\npostinstallcmds = ['cp -r {folder}/bin %(installdir)s']\nmodextravars = {{'SAYS': {says!r}}}"
    write_recipe(folder, "Tool", f"versionsuffix = '.27'\nmodextrapaths = {{'PATH': 'bin'}}\n{body}", suffix=".27")


def write_alias(folder, body="dependencies = [('Tool', '1.0', '.27')]"):
    return write_recipe(folder, "Tool", body, easyblock="ModuleRC")


def test_an_alias_serves_builds_and_users_and_follows_its_original(stack, tmp_path, own_lmod, later_lmod):
    write_tool_recipe(tmp_path, "one")
    write_alias(tmp_path)
    app = write_recipe(tmp_path, "App", "dependencies = [('Tool', '1.0')]\npostinstallcmds = ['tool']")
    stack.build(app)
    command = 'tool; echo "$SAYS $EBROOTTOOL"'
    root = stack.tree(COMMON).installation("Tool/1.0.27")
    for variables in ({}, *({"ARCHSTACK_LMOD_SEARCH_PATH": lmod} for lmod in (own_lmod, later_lmod))):
        for modules in ("App", "Tool/1.0", "Tool/1.0.27 App", "Tool/1.0 Tool/1.0.27", "App Tool/1.0.27"):
            assert succeeded(stack.run(command, modules=[modules], env=variables)).stdout == f"one\none {root}\n"
        for module in ("App", "Tool/1.0"):
            unloading = f"module unload {module}; echo $SAYS$LOADEDMODULES"
            assert stack.run(unloading, modules=[module], env=variables).stdout == "\n"
    checks = json.loads(succeeded(stack.archstack("test", "Tool/1.0", "--json")).stdout)["checks"]
    assert [check["result"] for check in checks] == ["passed"]

    write_tool_recipe(tmp_path, "two")
    stack.build(app)
    assert stack.run(command, modules=["App"]).stdout == f"two\ntwo {root}\n"


@pytest.mark.parametrize(
    ("body", "cause"),
    [("", "needs one dependency"), ("version = '2'\ndependencies = [('Tool', '1.0', '.27')]", "not start with 2")],
)
def test_a_wrong_alias_is_refused(stack, tmp_path, body, cause):
    write_tool_recipe(tmp_path, "one")
    result = stack.archstack("build", write_alias(tmp_path, body))
    assert result.returncode == 1
    assert cause in result.stderr


def test_an_alias_is_published_with_its_original(tmp_path, signer):
    write_tool_recipe(tmp_path, "one")
    builder = Builder(tmp_path, signer)
    builder.build(write_alias(tmp_path))
    tarballs = [*succeeded(builder.pack("Tool")).stdout.split(), builder.tarball()]
    remove_tree(builder.root)
    succeeded((place := Place(str(builder.root), builder.root, builder.root, signer)).publish(*tarballs))
    assert sorted(place.tree(COMMON).installed_modules()) == ["Tool/1.0", "Tool/1.0.27"]
    assert str(place.tree(COMMON).installation("Tool/1.0.27")) in place.tree(COMMON).module_file("Tool/1.0").read_text()


def test_easybuilds_java_wrapper_passes_a_dry_run(stack):
    output = succeeded(stack.archstack("eb", "Java-11.eb", "--extended-dry-run")).stdout
    assert "module load Java/11.0.27" in output
    assert "ignoring error" not in output
