import itertools
import os
from pathlib import Path

import pytest

from archstack.stack.layout import Tree
from archstack.stack.transaction import Transaction, put_back_abandoned

MODULE = "App/1.0"


def install(tree, content, commit=True):
    transaction = Transaction(tree, MODULE)
    transaction.begin(on_wait=pytest.fail)
    transaction.set_previous_aside()
    transaction.directory.mkdir(parents=True, exist_ok=True)
    for name in ("a", "b", content):
        (transaction.directory / name).write_text(content)
    transaction.staged_module_file.write_text(content)
    if commit:
        transaction.commit()
    transaction.end()


def install_aside(tree, content):
    transaction = Transaction(tree, MODULE)
    transaction.begin(on_wait=pytest.fail)
    (folder := tree.aside(MODULE) / "1.0").mkdir(parents=True)
    for name in ("a", "b", content):
        (folder / name).write_text(content)
    transaction.swap_in(content.encode(), as_default=False)
    transaction.end()


def what_users_see(tree):
    """The module's content, after checking that the installation is the whole one that goes with it."""
    content = tree.module_file(MODULE).read_text()
    if "is being rebuilt" in content:
        return None
    files = {path.name: path.read_text() for path in tree.installation(MODULE).iterdir()}
    assert files == dict.fromkeys(("a", "b", content), content)
    return content


def dies_at(step, action):
    """Run the action in a process that dies, with no clean-up, before its nth change to the file system."""
    if (pid := os.fork()) == 0:
        counter = itertools.count()
        for name in ("replace", "unlink", "write_text", "write_bytes"):
            original = getattr(Path, name)
            setattr(
                Path,
                name,
                lambda *a, original=original, **k: os._exit(9) if next(counter) == step else original(*a, **k),
            )
        action()
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 9


@pytest.mark.parametrize("commit", [True, False])
def test_a_kill_at_any_step_leaves_a_whole_installation_or_none_and_loses_nothing(tmp_path, commit):
    for step in itertools.count():
        tree = Tree(tmp_path / str(step), "x86_64/common")
        install(tree, "old")
        if not dies_at(step, lambda tree=tree: install(tree, "new", commit)):
            break
        assert what_users_see(tree) in ("old", "new" if commit else "old", None)
        recovery = Transaction(tree, MODULE)
        recovery.begin(on_wait=pytest.fail)
        recovery.end()
        assert what_users_see(tree) in ("old", "new" if commit else "old")
        assert [path.name for path in tree.pending(MODULE).iterdir()] in ([], ["lock"])
    assert step > 10
    assert what_users_see(tree) == ("new" if commit else "old")


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_kill_at_any_step_of_a_swap_is_mended_to_one_whole_installation(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        # As on NFS.
        monkeypatch.setattr("archstack.stack.transaction.exchange", lambda *_: False)
    seen = set()
    for step in itertools.count():
        tree = Tree(tmp_path / str(step), "x86_64/common")
        install_aside(tree, "old")
        if not dies_at(step, lambda tree=tree: install_aside(tree, "new")):
            break
        if can_exchange:
            assert len(list(tree.installation(MODULE).iterdir())) == 3
        if not tree.holds(MODULE):
            put_back_abandoned(tree, None)
        seen.add(what_users_see(tree))
    assert (seen, what_users_see(tree)) == ({"old", "new"}, "new")
