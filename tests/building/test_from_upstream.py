"""scripts/from-upstream, in a clone whose only recipes are a test's, with their upstream on loopback."""

import shutil
import sys

import pytest

from tests.support import git, repository_of_working_tree, run, succeeded, write_tool


@pytest.fixture
def clone(tmp_path):
    (clone := tmp_path / "clone").mkdir()
    repository_of_working_tree(clone)
    for folder in ("easyconfigs", "easystacks", "evidence"):
        git(clone, "rm", "-rq", folder)
        (clone / folder).mkdir()
    git(clone, "checkout", "HEAD", "easyconfigs/l/Lmod")
    (clone / "easystacks/apps.yml").write_text("easyconfigs: [App-1.0.eb, Late-1.0.eb]\n")
    # In place of installing the same packages again.
    write_tool(clone / "scripts", "venv", f"echo {sys.executable}")
    return clone


@pytest.mark.thorough
def test_it_leaves_a_patch_of_checksums_and_evidence_and_a_report_and_carries_on(clone, upstream, stack, tmp_path):
    upstream.recipe(clone / "easyconfigs")
    upstream.recipe(clone / "easyconfigs", "Late", extra=f"postinstallcmds = ['test -e {tmp_path}/mended']")
    git(clone, "add", ".")
    git(clone, "commit", "-qm", "recipes")
    maintainers = shutil.copytree(clone, tmp_path / "maintainers", symlinks=True)
    variables = {"ARCHSTACK_ROOT": stack.root, "EASYBUILD_SOURCEPATH": tmp_path / "cache", "PYTHONPATH": clone}

    def from_upstream(*options):
        result = run([clone / "scripts/from-upstream", "apps", *options], env={**variables, "no_proxy": "127.0.0.1"})
        git(maintainers, "reset", "-q", "--hard")
        git(maintainers, "clean", "-qfd")
        git(maintainers, "apply", clone / "from-upstream/changes.patch")
        assert upstream.sha256 in (maintainers / "easyconfigs/App-1.0.eb").read_text()
        return result, (maintainers / "docs/packages/evidence.md").read_text()

    result, table = from_upstream("--check")
    assert "passed App/1.0" in succeeded(result).stdout
    assert "| `App/1.0` | resolved |" in table
    assert not stack.layout.installed_trees()

    result, table = from_upstream("--target", "generic")
    assert result.returncode == 1
    assert "| `App/1.0` | tested |" in table
    assert "| `Late/1.0` | resolved |" in table
    (report,) = clone.glob("from-upstream/Late-*.txt")
    assert "mended" in report.read_text()

    (tmp_path / "mended").touch()
    result, table = from_upstream("--target", "generic")
    assert "it was resumed at the step install" in succeeded(result).stderr
    assert "| `Late/1.0` | tested |" in table
    assert not report.exists()
    assert git(clone, "diff", "--cached") == ""
