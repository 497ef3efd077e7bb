"""`mirror` and `pull`."""

import json
import os
import random
import shutil
import signal
import subprocess
import threading

import pytest

from archstack.plumbing.files import size_of
from tests import hosts
from tests.binaries import mirror
from tests.publishing import COMMON, GENERIC, HASWELL, Signer, contents, faults_of
from tests.support import ARCHSTACK, InstalledStack, refused, require, run, succeeded, wait_for

LARGE = 400_000  # only App's archive is larger than half of this


def noise(seed):
    return random.Random(seed).randbytes(LARGE * 3 // 4).hex()


@pytest.fixture
def records(builder, server, signer):
    """App needs Lib to run, and Maker only to be built. The mirror has it for generic."""
    lib, maker = (builder.install(name, subdir=COMMON) for name in ("Lib", "Maker"))
    app = builder.install("App", {"data": noise(0)}, needs=[lib, maker], build_only=[maker.module])
    tarballs = [builder.tarball(), builder.tarball(lib, maker), builder.tarball(app, builder.install("Other"))]
    succeeded(mirror(server.folder, signer, *tarballs))
    return lib, maker, app


def modules_of(user):
    stack = InstalledStack(user.root).layout
    return {f"{tree.subdir} {module}" for tree in stack.installed_trees() for module in tree.installed_modules()}


def archive_of_app(server):
    return max(server.folder.glob("files/*"), key=lambda path: path.stat().st_size)


def test_only_what_is_needed_and_then_only_what_has_changed_is_fetched(records, builder, server, user, signer):
    assert "would be downloaded" in succeeded(user.pull("app", "--dry-run")).stdout
    assert not user.root.exists()
    assert "downloaded" in succeeded(user.pull("app")).stderr
    assert modules_of(user) == {f"{COMMON} Lib/1.0", f"{GENERIC} App/1.0"}
    assert faults_of(user.root) == []
    server.requests.clear()
    succeeded(user.pull("App"))
    assert server.requests == [("/index.signed", None)]

    times = {path: path.stat().st_mtime_ns for path in [archive_of_app(server), *server.folder.glob("software/app*")]}
    succeeded(mirror(server.folder, signer, builder.tarball(builder.install("Other", {"bin/tool": "2"}))))
    assert {path: path.stat().st_mtime_ns for path in times} == times
    server.requests.clear()
    succeeded(user.pull("Other"))
    assert len(server.requests) == 3

    # What the root has is updated along with what is named, so that it stays whole.
    lib = builder.install("Lib", {"new": ""}, subdir=COMMON)
    assert "would break software" in mirror(server.folder, signer, builder.tarball(lib)).stderr
    app = builder.install("App", {"data": "2"}, needs=[lib])
    succeeded(mirror(server.folder, signer, builder.tarball(lib), builder.tarball(app)))
    changes = json.loads(succeeded(user.pull("Lib", "--json")).stdout)["changes"]
    assert {(each["change"], each["module"]) for each in changes} == {("replace", "Lib/1.0"), ("replace", "App/1.0")}
    assert faults_of(user.root) == []
    assert not list(user.home.glob(".cache/archstack/pull/*/*"))


def test_what_a_mirror_has_withdrawn_is_removed_and_holds_up_no_update(records, builder, server, user, signer):
    succeeded(user.pull())
    assert "would break software" in mirror(server.folder, signer, "--remove", "Lib/1.0").stderr
    succeeded(mirror(server.folder, signer, "--remove", "App/1.0"))
    assert not list(server.folder.glob("software/app*"))
    assert "remove   App/1.0" in succeeded(user.pull()).stdout
    assert f"{GENERIC} App/1.0" not in modules_of(user)
    succeeded(mirror(server.folder, signer, builder.tarball(builder.install("Lib", {"new": ""}, subdir=COMMON))))
    assert "replace  Lib/1.0" in succeeded(user.pull()).stdout
    assert faults_of(user.root) == []


def test_a_replacement_that_the_mirror_accepted_is_pulled(records, builder, server, user, signer):
    tarball = builder.tarball(builder.install("Lib", {"new": ""}, subdir=COMMON))
    succeeded(user.pull("App"))
    succeeded(mirror(server.folder, signer, tarball, "--accept-replacement", "Lib/1.0"))
    for root in (user.root, user.home / "fresh"):
        succeeded(user.pull("App", "--root", root))
        assert (InstalledStack(root).tree(COMMON).installation("Lib/1.0") / "new").exists()


def test_the_selector_chooses_the_trees_and_generic_fills_in(records, builder, server, user, signer, tmp_path):
    succeeded(mirror(server.folder, signer, builder.tarball(builder.install("Other", subdir=HASWELL))))

    def trees(*arguments, **options):
        changes = json.loads(succeeded(user.pull("App", "Other", "--dry-run", "--json", *arguments, **options)).stdout)
        return [
            each["tree"] for name in ("App/1.0", "Other/1.0") for each in changes["changes"] if each["module"] == name
        ]

    assert trees(env=hosts.cpu(tmp_path, "linux-rhel7-haswell")) == [GENERIC, HASWELL]
    assert trees(env=hosts.cpu(tmp_path, "linux-rhel7-ivybridge")) == [GENERIC, GENERIC]
    assert trees("--target=haswell", env=hosts.cpu(tmp_path, "linux-rhel7-ivybridge")) == [GENERIC, HASWELL]
    refused(user.pull("--target=zen3"), "no tree for x86_64/amd/zen3", HASWELL)
    refused(user.pull("Apq"), "App")


def test_a_cut_connection_and_a_503_are_ridden_out_through_a_proxy(records, server, user):
    troubles = ["cut", "busy", "cut"]

    def trouble(handler, content):
        if len(content) < LARGE / 2 or not troubles:
            return False
        if troubles.pop(0) == "cut":
            handler.wfile.write(handler.begin(content)[:100_000])
        else:
            handler.send_error(503)
        return True

    server.trouble, user.url = trouble, "http://mirror.invalid/index.html"
    succeeded(user.pull("App", env={"http_proxy": server.url}))
    ranges = [asked for path, asked in server.requests if archive_of_app(server).name in path]
    assert ranges == [None, "bytes=100000-", "bytes=100000-", "bytes=200000-"]
    assert faults_of(user.root) == []


def test_after_a_kill_the_next_pull_goes_on_from_there(records, server, user):
    may_end = threading.Event()

    def stall(handler, content):
        if len(content) < LARGE / 2:
            return False
        handler.wfile.write(handler.begin(content)[:100_000])
        return may_end.wait(60)

    server.trouble = stall
    environment = {**os.environ, **{name: str(value) for name, value in user.variables.items()}}
    with subprocess.Popen([*ARCHSTACK, *map(str, user.pull_command("App"))], env=environment) as process:
        wait_for(lambda: 100_000 in map(size_of, user.home.glob(".cache/*/pull/*/*")))
        process.send_signal(signal.SIGKILL)
    may_end.set()
    assert not user.root.exists()
    server.trouble = lambda *_: False
    succeeded(user.pull("App"))
    assert (f"/files/{archive_of_app(server).name}", "bytes=100000-") in server.requests
    assert faults_of(user.root) == []


def test_each_refusal_and_failure_leaves_the_root_as_it_was(records, builder, server, user, signer, tmp_path):
    old_index = (index := server.folder / "index.signed").read_bytes()
    succeeded(mirror(server.folder, signer, builder.tarball(builder.install("Later"))))
    succeeded(user.pull("Other"))
    before, archive = contents(user.root), archive_of_app(server)

    def fails(phrase, *arguments):
        result = user.pull("App", *arguments)
        assert (result.returncode, phrase in result.stderr) == (1, True), result.stderr
        assert contents(user.root) == before

    def fails_with(path, content, phrase):
        original = path.read_bytes()
        path.unlink() if content is None else path.write_bytes(content)
        fails(phrase)
        path.write_bytes(original)

    (tmp_path / "stranger").mkdir()
    fails("not signed with a key that", "--allowed-signers", Signer.create(tmp_path / "stranger").allowed)
    fails_with(index, index.read_bytes().replace(b'"revision": 2', b'"revision": 3'), "signature is not valid")
    fails_with(index, b"<html>Please log in</html>", "no mirror of archstack's")
    fails_with(index, old_index, "older than one that this root has seen")
    fails_with(index, bytes(2**20 + 1), "larger than the limit of 1 MiB")
    for damaged in (archive.read_bytes()[:-1] + b"?", archive.read_bytes()[:-1], archive.read_bytes() * 9):
        fails_with(archive, damaged, "it is damaged")
    fails_with(archive, None, "404")
    fails("and the limit is 0.0001 GiB", "--max-gib=0.0001")

    def always_busy(handler, _):
        handler.send_response(503)
        handler.send_header("Retry-After", "0")
        handler.end_headers()
        return True

    server.trouble = always_busy
    fails("the server answers 503")
    server.trouble = lambda *_: False
    succeeded(user.pull("App"))


@pytest.mark.parametrize("full", [".cache", ".local"])
def test_a_full_disk_leaves_the_stack_whole(records, server, user, full):
    (user.home / full).mkdir()
    pull = [*ARCHSTACK, *map(str, user.pull_command())]
    script = f'"$@" Other && ! "$@" App && {" ".join(ARCHSTACK)} audit --stack && {" ".join(ARCHSTACK)} list'
    small_disk = [require("bwrap"), "--dev-bind", "/", "/", "--size", "250000", "--tmpfs", user.home / full]
    result = succeeded(run([*small_disk, "sh", "-c", script, "sh", *pull], env=user.variables))
    assert "No space left on device" in result.stderr
    assert "1 modules in 1 installations" in result.stderr


def test_a_host_without_lmod_gets_the_stacks_own(records, builder, server, user, signer):
    no_lmod = {"ARCHSTACK_LMOD_SEARCH_PATH": ""}
    assert "neither this host nor the mirror has Lmod" in succeeded(user.pull("Other", env=no_lmod)).stderr
    succeeded(mirror(server.folder, signer, builder.tarball(builder.install("Lmod/.8.7", subdir=COMMON))))
    succeeded(user.pull("Other", env=no_lmod))
    assert f"{COMMON} Lmod/.8.7" in modules_of(user)


def test_a_mirror_refuses_what_publish_does_and_drops_old_files_only_later(records, builder, server, signer, tmp_path):
    before = contents(server.folder)
    (tmp_path / "stranger").mkdir()
    builder.signer = Signer.create(tmp_path / "stranger")
    assert "not signed with a key" in mirror(server.folder, signer, builder.tarball(builder.install("New"))).stderr
    assert contents(server.folder) == before

    archive = archive_of_app(server)
    os.utime(archive, (0, 0))
    succeeded(mirror(server.folder, signer, "--remove", "App/1.0"))
    assert archive.exists()
    os.utime(archive, (0, 0))
    succeeded(mirror(server.folder, signer))
    assert not archive.exists()


def test_bad_usage_names_the_remedy(records, server, user, builder, tmp_path):
    refused(user.pull("--root", builder.root), "a stack that was built there")
    user.url = str(shutil.copytree(server.folder, tmp_path / "on a stick"))
    succeeded(user.pull("Other"))
    user.url = "mirror.example.org/stack"
    refused(user.pull(), "https://")
