"""Stack versions side by side, in the root that they are built in."""

import pytest

from archstack.errors import ArchstackError
from archstack.stack.layout import Stack, Tree
from archstack.stack.promotion import check_promotion
from tests.support import refused, succeeded


def test_a_new_version_changes_nothing_until_it_is_promoted(repo, stack):
    def seen_by_users():
        return succeeded(stack.run("echo $ARCHSTACK_VERSION $LOADEDMODULES", modules=["App"])).stdout

    repo.configure('version = "2027.06"')
    repo.build(repo.recipe("App").name)
    assert seen_by_users() == "2027.06 App/1.0\n"

    repo.configure('version = "2028.06"')
    succeeded(repo.archstack("init"))
    assert "Nothing is installed in 2028.06" in repo.archstack("promote", "2028.06").stderr
    assert "`archstack promote 2028.06`" in repo.build(repo.recipe("App", version="2.0").name).stderr
    assert "1 only loaded" in succeeded(repo.archstack("test")).stderr
    succeeded(stack.archstack("promote", "2028.06", "--dry-run"))
    assert seen_by_users() == "2027.06 App/1.0\n"

    assert "To undo this, promote 2027.06" in succeeded(stack.archstack("promote", "2028.06")).stdout
    repo.build("App-2.0.eb", "--stack-version", "2027.06")
    assert seen_by_users() == "2028.06 App/2.0\n"
    assert "/versions/2028.06/" in stack.archstack("detect", "--json").stdout
    succeeded(stack.archstack("promote", "2027.06"))
    assert seen_by_users() == "2027.06 App/2.0\n"

    refused(stack.archstack("promote", "2029"), "Choose from 2027.06, 2028.06")
    refused(stack.archstack("status", "--stack-version", "../x"), "is no stack version")


@pytest.mark.parametrize(
    ("live", "new", "phrase"),
    [
        ("x86_64/generic:App", "x86_64/amd/zen3:App", "Hosts that now get x86_64/generic"),
        ("aarch64/common:App", "x86_64/generic:App", "Hosts that now get aarch64/common"),
        ("x86_64/common:Lmod", "x86_64/generic:App", "has its own Lmod"),
        ("x86_64/amd/zen3:App", "x86_64/generic:Other", None),
    ],
)
def test_a_version_that_would_leave_hosts_out_needs_force(tmp_path, live, new, phrase):
    for version, installed in {"1": live, "2": new}.items():
        subdir, software = installed.split(":")
        (stack := Stack(tmp_path, version)).init.mkdir(parents=True)
        (module := Tree(stack.prefix, subdir).module_file(f"{software}/1.0")).parent.mkdir(parents=True)
        module.touch()
    stack.latest.symlink_to("versions/1")
    if phrase:
        with pytest.raises(ArchstackError, match=phrase):
            check_promotion(stack, force=False)
    assert (phrase or "2 lacks this software of 1: App.") in check_promotion(stack, force=bool(phrase))[0]
