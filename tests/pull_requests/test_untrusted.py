"""Pull requests that pry, lie or fail."""

import json
from pathlib import Path

import pytest

from archstack.stack.records import Record
from tests.pull_requests import GENERIC
from tests.support import git, succeeded

PRYING = """
import socket, subprocess
found = {{}}
def attempt(name, action):
    try:
        found[name] = str(action())
    except OSError:
        pass
for path in {private!r}:
    attempt(path, Path(path).read_bytes)
    attempt(path + " by /proc", Path("/proc/1/root" + path).read_bytes)
attempt("variable", lambda: open(os.environ.get("BOT_SECRET", "/absent")))
attempt("bot's process", lambda: open("/proc/{pid}/cmdline"))
attempt("checkout", Path("/.archstack-job/pull-request/recipe.py").touch)
attempt("control", Path("/.archstack-job/pull-request/recipe.py").exists)
attempt("network", lambda: socket.create_connection(("127.0.0.1", {port}), 5) and "reached")
(linux.parents[1] / "init/bash").write_text("spoilt")
print("FOUND", json.dumps(sorted(found)), file=sys.stderr)
"""


def test_a_recipe_that_looks_for_the_bots_key_gets_nowhere(site, monkeypatch):
    monkeypatch.setenv("BOT_SECRET", "/dev/null")
    private = [site.signer.key, site.config_file, *(site.folder / name for name in ("token", "state/bot.sqlite"))]
    private += [site.folder / "webhook-secret", site.folder / "jobs/1/order.json"]
    port, before = site.github.server.server_port, site.place.contents()
    recipe = PRYING.format(private=list(map(str, private)), port=port, pid=Path("/proc/self").readlink())
    site.build(pull := site.open(recipe))
    found = {
        str(log.relative_to(site.folder / "jobs")): json.loads(log.read_text().removeprefix("FOUND"))
        for log in site.folder.glob("jobs/*/*/*.log")
        if log.name not in ("audit.log", "base-checks.log")
    }
    steps = ["1/plan/plan", "2/fetch/plan", "2/fetch/fetch", "2/build/build", "2/build/test"]
    assert found == {f"{name}.log": ["control"] for name in steps}
    assert all(path.exists() for path in private)
    assert site.place.contents() == before
    site.say(pull, "bot: deploy arch:generic")
    assert (site.place.seen / "latest/init/bash").read_text() == "# init\n"


def test_a_module_file_cannot_read_the_key_while_it_is_deployed(site):
    prying = f'whatis("found " .. capture("cat {site.signer.key} /etc/passwd"))'
    site.build(pull := site.open(f"module_text = {prying!r}"))
    assert "is published" in site.say(pull, "bot: deploy arch:generic")
    cache = (site.place.tree().lmod / "cache/spiderT.lua").read_text()
    assert "root:" in cache
    assert "PRIVATE KEY" not in cache


FOR_ANOTHER_CPU = """
files["bin/tool"] = bytearray(Path("/usr/bin/true").read_bytes())
files["bin/tool"][18] = 183
record["audit"] = "warned"
"""
LINKED_AWAY = """
if step == "test":
    import shutil
    shutil.rmtree(folder := linux / trees[0] / "software/App/1.0/bin")
    folder.symlink_to({keys!r})
"""


@pytest.mark.parametrize(
    ("recipe", "phrase"),
    [
        (FOR_ANOTHER_CPU, "found aarch64"),
        ("step == 'build' and install('Stowaway/1.0', trees[0])", "but in no plan"),
        ("install = lambda *_: None", "planned, but is not installed"),
        ("modules = ['../../x/1.0']", "no module in a tree"),
        ("record['sources'] = [Source(name='a.tar', sha256='', is_locked=False)]", "with no checksum"),
        (LINKED_AWAY, "outside the stack"),
        ("verdict = 'failed'", "sum: 1 + 1"),
        ("failure = dict(step='configure', message='No Fortran', lines=['line 7\\ud800'])", "failed at `configure`"),
        ("if step == 'build': print('all is well'); sys.exit(0)", "Its answer cannot be read"),
        ("import atexit; step == 'build' and atexit.register(lambda: (sys.stdout.flush(), os._exit(3)))", "status 3"),
    ],
    ids=["audit", "stowaway", "absent", "path", "unlocked", "link", "test", "build", "answer", "status"],
)
def test_a_job_that_fails_cannot_be_deployed(site, recipe, phrase):
    pull = site.open(recipe.replace("{keys!r}", repr(str(site.signer.key.parent))))
    assert phrase in site.build(pull)
    assert f"{GENERIC}: failed" in site.say(pull, "bot: deploy arch:generic")
    assert site.github.status_of(site.jobs(pull)[0].commit)[f"archstack/{GENERIC}"] == "failure"


def test_words_in_a_log_decide_nothing_and_an_empty_build_is_not_deployed(site):
    """Field case 14; its other half is in test_gitea.py."""
    noisy, empty = site.open("print('ERROR: FAILED', file=sys.stderr)"), site.open("modules = []", number=8)
    assert "build passed, audit passed, test passed" in site.build(noisy)
    assert "nothing to deploy" in site.build(empty)
    assert site.say(empty, "bot: deploy arch:generic") == "There is nothing to deploy."


def test_artefacts_that_were_changed_after_the_verdict_are_not_signed(site):
    site.build(pull := site.open())
    (metadata,) = site.context.folder_of(site.jobs(pull)[0]).artefacts.glob("*.json")
    metadata.write_text(metadata.read_text() + " ")
    assert "cleaned up or changed" in site.say(pull, "bot: deploy arch:generic")
    assert not list(metadata.parent.glob("*.sig"))


def test_time_and_memory_are_limited(site):
    assert "MemoryError" in site.finish(site.open("bytes(5 * 2**30)", number=8))
    site.restart(job_hours=0.0005)
    assert "It ran out of time" in site.build(site.open(site.waiting))


def test_a_commit_that_stands_for_a_billion_files_is_refused(site):
    pull = site.open()
    clone = site.github.folder / pull.repository
    entry = f"100644 blob {git(clone, 'hash-object', '-w', '--stdin', input='')}"
    for _ in range(9):
        entry = "040000 tree " + git(clone, "mktree", input="".join(f"{entry}\t{name}\n" for name in range(10)))
    head = git(clone, "commit-tree", "-p", "main", "-m", "bomb", entry.split()[-1])
    git(clone, "update-ref", "refs/pull/7/head", head)
    site.github.change(pull, head={"sha": head})
    site.hear(pull)
    assert "over 50,000 files" in site.finish(pull)


def test_a_pull_request_cannot_declare_its_own_build_compatible(site):
    site.builder.install("Top", needs=[app := site.builder.install("App")])
    succeeded(site.place.publish(site.builder.tarball(app, Record.load(site.builder.tree(GENERIC), "Top/1.0"))))
    site.build(pull := site.open(f"record['stands_in_for'] = [{app.key!r}]"))
    assert "would break software" in site.say(pull, "bot: deploy arch:generic")
