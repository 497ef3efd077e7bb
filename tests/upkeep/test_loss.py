"""A user's files are planted in and beside the root, and outlive every command that deletes."""

import os
import subprocess

from archstack.plumbing.files import remove_tree
from tests.building.conftest import upstream as upstream
from tests.publishing import COMMON
from tests.support import ARCHSTACK, refused, succeeded, write_recipe

FAILING = "postinstallcmds = ['head -c 20000 /dev/zero >%(builddir)s/left; false']"


def test_every_command_that_deletes_leaves_a_users_files(repo, upstream, tmp_path, monkeypatch):
    monkeypatch.delenv("EASYBUILD_SOURCEPATH")
    stack, work = repo.stack, repo.stack.layout.work
    work.mkdir(parents=True)
    for name in ("build", "logs", "reports", "jobs"):
        (tmp_path / name).mkdir()
        (work / name).symlink_to(tmp_path / name)
    recipes = [upstream.recipe(tmp_path), write_recipe(tmp_path, "Bad", FAILING)]
    assert "1 of 2" in stack.archstack("build", *recipes, env={"no_proxy": "127.0.0.1"}).stderr
    installation = stack.tree(COMMON).installation("App/1.0")
    (tmp_path / "data").mkdir()
    for link in (installation / "results", work / "sources/linked", next(work.glob("build/x86_64/**/Bad")) / "data"):
        link.symlink_to(tmp_path / "data")
    names = ["build/thesis/a", "build/x86_64/notes/a", "logs/job.out", "logs/easybuild-notes.txt", "reports/mine.txt"]
    names += ["jobs/mine/exit-status", "sources/a/App/bought.tar", "sources/linked/a.tar", "notes"]
    users = [*(work / name for name in names), stack.root / "notes", installation.with_name("notes")]
    for path in users:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        os.utime(path, (0, 0))
    own = [work / "sources/a/App/App.tar.gz", *work.glob("build/**/left"), *work.glob("logs/easybuild-Bad*.log")]
    own += [*work.glob("reports/Bad*"), installation]
    assert [path.exists() for path in own] == [True] * 5

    succeeded(stack.archstack("remove", "App", "--yes"))
    result = succeeded(stack.archstack("clean", "downloads", "builds", "logs", "dependencies", "--older-than=0", "-y"))
    assert [path for path in own if path.exists()] == []
    assert [path for path in users if not path.exists()] == []
    assert "bought.tar" in result.stderr

    refused(stack.archstack("clean", "--archive", "bougth.tar", "--yes"), "bought.tar")
    succeeded(stack.archstack("clean", "--archive", "bought.tar", "--yes"))
    assert [path.name for path in users if not path.exists()] == ["bought.tar"]


def test_a_download_that_a_user_has_replaced_stays(stack, upstream, tmp_path, monkeypatch):
    monkeypatch.delenv("EASYBUILD_SOURCEPATH")
    succeeded(stack.archstack("sources fetch", upstream.recipe(tmp_path), env={"no_proxy": "127.0.0.1"}))
    (archive := stack.layout.source_cache / "a/App/App.tar.gz").write_text("patched by hand")
    succeeded(stack.archstack("clean", "--yes"))
    assert archive.exists()


def test_clean_decides_again_after_its_question(builder):
    tree = builder.tree(COMMON)
    builder.install("App", subdir=COMMON)
    tree.pending("App/1.0").mkdir(parents=True)
    module_text = tree.module_file("App/1.0").read_text()
    remove_tree(tree.module_file("App/1.0").parent)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*ARCHSTACK, "clean", "--root", builder.root], **pipes) as clean:
        assert any("App/1.0" in line for line in clean.stderr)
        # As when its build ends.
        tree.module_file("App/1.0").parent.mkdir()
        tree.module_file("App/1.0").write_text(module_text)
        assert "0 B were freed" in clean.communicate("y\n", timeout=60)[0]
    assert (tree.installation("App/1.0") / "bin/tool").exists()


def test_a_build_tool_goes_only_when_asked_and_not_from_under_the_users_own_software(builder, tmp_path):
    details = {"subdir": COMMON, "build_only": [], "options": {}}
    tools = [builder.install(name, **details) for name in ("Used", "Unused")]
    builder.install("Mine", subdir=COMMON, needs=tools[:1])
    own = tmp_path / "own/versions" / builder.layout.version / "software/linux" / COMMON
    for part in ("software/Mine", "modules/all/Mine"):
        (own / part).parent.mkdir(parents=True)
        (builder.tree(COMMON).path / part).rename(own / part)
    variables = {"ARCHSTACK_USER_INSTALL": tmp_path / "own"}
    succeeded(builder.archstack("clean", "--yes", env=variables))
    assert builder.tree(COMMON).installed_modules() == ["Unused/1.0", "Used/1.0"]
    succeeded(builder.archstack("clean", "dependencies", "--yes", env=variables))
    assert "Mine/1.0 needs it" in builder.archstack("remove", "Used", "-y", "--with-dependants", env=variables).stderr
    assert builder.tree(COMMON).installed_modules() == ["Used/1.0"]


def test_a_module_and_its_hidden_form_share_a_folder_which_goes_with_the_last(builder):
    for module in ("Lib/.1.0", "Lib/1.0"):
        builder.install(module, subdir=COMMON)
    for module, stays in {"Lib/.1.0": True, "Lib/1.0": False}.items():
        succeeded(builder.archstack("remove", module, "--yes"))
        assert (builder.tree(COMMON).installation("Lib/1.0") / "bin/tool").exists() == stays
