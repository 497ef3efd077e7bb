import json
import os
import subprocess
from pathlib import Path

from archstack.publishing import directory as directories
from archstack.publishing.directory import Directory
from archstack.publishing.tarballs import Tarball
from archstack.stack.lmodcache import Spider
from archstack.stack.selection import inspect_host
from tests.publishing import COMMON, GENERIC, HASWELL, Builder, in_clean_namespace
from tests.support import ARCHSTACK, archstack, refused, require, require_overlays, run, succeeded

GPU = f"{GENERIC}/accel/nvidia/cc80"


def outcome(result):
    content = json.loads(succeeded(result).stdout)
    return content["revision"], [(each["change"], each["module"]) for each in content["changes"]]


def with_real_init(builder):
    """The init files name their root, so the stack is packed where it will be used."""
    command = [*ARCHSTACK, "pack", "--root", builder.prefix, "--target", "generic", "--key", builder.signer.key]
    mounts = ["--dev-bind", "/", "/", "--tmpfs", Path(builder.prefix).parent, "--bind", builder.root, builder.prefix]
    return succeeded(run([require_overlays(), *mounts, *command, "--out", builder.out])).stdout.split()


def test_a_rebuild_replaces_the_old_installation_entirely(builder, place):
    """Field case 18."""
    old = builder.tarball(builder.install("App", {"a": "old", "lib/b": "old"}))
    assert outcome(place.publish(builder.tarball(), old, "--json")) == (1, [("add", "init"), ("add", "App/1.0")])
    new = builder.tarball(builder.install("App", {"a": "new"}))
    before = place.contents()
    assert outcome(place.publish(new, "--dry-run", "--json")) == (1, [("replace", "App/1.0")])
    assert place.contents() == before
    assert outcome(place.publish(new, "--json")) == (2, [("replace", "App/1.0")])
    installation = place.tree().installation("App/1.0")
    assert {path.name for path in installation.iterdir()} - {".cvmfscatalog"} == {"a", "easybuild"}
    assert (installation / "a").read_text() == "new"


def test_publishing_twice_is_harmless(builder, place):
    builder.tarball()
    builder.tarball(builder.install("App"))
    succeeded(place.publish(*builder.out.iterdir()))
    before = place.contents()
    assert outcome(place.publish(*builder.out.iterdir(), "--json")) == (1, [])
    assert place.contents() == before


def test_rollback_returns_to_an_earlier_revision(builder, place):
    def contents():
        """A cache may say the same in other words."""
        return {path: data for path, data in place.contents().items() if not path.endswith("spiderT.lua")}

    refused(place.rollback(), "Nothing is published")
    states = []
    for tarballs in [
        [builder.tarball(), builder.tarball(builder.install("App", {"a": "1"}))],
        [builder.tarball(builder.install("App", {"b": "2"}))],
        [builder.tarball(builder.install("Tuned", subdir=HASWELL))],
    ]:
        succeeded(place.publish(*tarballs))
        states.append(contents())
    succeeded(place.rollback("--dry-run"))
    assert contents() == states[2]
    refused(place.rollback("7"), "It has revisions 1 to 3")
    succeeded(place.rollback())
    assert contents() == states[1]
    succeeded(place.rollback("1"))
    assert contents() == states[0]
    succeeded(place.publish(*tarballs))
    assert place.tree(HASWELL).module_file("Tuned/1.0").exists()


def test_two_publishers_do_not_interleave(builder, place):
    init, names = builder.tarball(), ["A", "B", "C", "D"]
    commands = [place.publish_command(init, builder.tarball(builder.install(name)), "--json") for name in names]
    running = [subprocess.Popen([*ARCHSTACK, *command], stdout=subprocess.PIPE) for command in commands]
    assert sorted(json.loads(each.communicate()[0])["revision"] for each in running) == [1, 2, 3, 4]
    assert place.tree().installed_modules() == [f"{name}/1.0" for name in names]


def test_each_revision_has_current_caches_for_every_tree(directory, tmp_path, signer, lmod):
    """Field case 10. With cached loads, Lmod sees only what the caches hold."""
    directory.prefix = Path("/mnt/stack")
    builder = Builder(tmp_path, signer, directory.prefix)
    base = builder.install("Base", subdir=COMMON)
    for name in "ABCDEFGH":
        builder.install(name, needs=[base])
    succeeded(directory.publish(*with_real_init(builder), "--prefix", directory.prefix))

    def loading(module):
        variables = {"LMOD_CACHED_LOADS": "yes", "ARCHSTACK_LMOD_SEARCH_PATH": lmod}
        variables["ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE"] = "accel/nvidia/cc80" if "Gpu" in module else "none"
        script = f"source {directory.prefix}/latest/init/bash && module load {module} && tool"
        return in_clean_namespace(directory, script, also=[lmod.parents[2]], env=variables).stdout.strip()

    for module, subdir in [("New/1.0", GENERIC), ("A/2.0", GENERIC), ("Gpu/1.0", GPU), ("Gpu/1.1", GPU)]:
        succeeded(directory.publish(builder.tarball(builder.install(module, subdir=subdir, needs=[base]))))
        assert (loading(module.partition("/")[0]), loading("A/1.0")) == (module, "A")
    succeeded(directory.rollback("2"))
    assert (loading("A"), loading("New"), loading("Gpu")) == ("A", "New/1.0", "")
    # The check can fail: the caches are what Lmod reads.
    (directory.tree().modules / "Unlisted").mkdir()
    directory.tree().module_file("Unlisted/1.0").write_text(directory.tree().module_file("B/1.0").read_text())
    assert loading("Unlisted") == ""


def test_an_image_holds_one_target_and_works_alone(directory, tmp_path, signer):
    directory.prefix = Path("/mnt/stack")
    builder = Builder(tmp_path, signer, directory.prefix)
    builder.install("App", needs=[builder.install("Base", subdir=COMMON)])
    others = [builder.tarball(builder.install("Other", subdir=subdir)) for subdir in (HASWELL, GPU)]
    export = ["export", tmp_path / "stack.sqfs", "--root", directory.to, "--target"]
    refused(archstack(*export, "generic"), "Nothing was published")
    succeeded(directory.publish(*with_real_init(builder), *others, "--prefix", directory.prefix))
    refused(archstack(*export, "zen3"), "is not published")
    require("mksquashfs")
    assert f"at {directory.prefix}" in succeeded(archstack(*export, "generic")).stdout
    directory.seen = tmp_path / "image"
    succeeded(run(["unsquashfs", "-d", directory.seen, tmp_path / "stack.sqfs"]))
    assert not list(directory.seen.rglob("Other"))
    script = f"source {directory.prefix}/latest/init/bash && module load App && tool"
    assert succeeded(in_clean_namespace(directory, script)).stdout == "App\n"


def test_a_directory_keeps_only_the_builds_of_its_kept_revisions(builder, directory, monkeypatch):
    monkeypatch.setattr(directories, "KEPT_REVISIONS", 2)
    destination = Directory(builder.prefix, Spider(inspect_host(builder.layout).lmod), 0, print, directory.seen)
    for number in range(1, 7):
        paths = [builder.tarball(), builder.tarball(builder.install("App", {"a": str(number)}))]
        destination.publish([Tarball.verified(path, builder.signer.allowed, 1) for path in paths])
    assert {path.read_text() for path in directory.seen.rglob("App/1.0/a")} == {"4", "5", "6"}
    destination.roll_back(4, dry_run=False)
    assert (directory.tree().installation("App/1.0") / "a").read_text() == "4"


def test_all_may_read_what_a_publisher_with_a_strict_umask_wrote(builder, place):
    succeeded(place.publish(builder.tarball(), builder.tarball(builder.install("App")), umask=0o077))
    assert [path for path in place.contents() if not (place.seen / path).stat().st_mode & os.R_OK] == []


def test_built_and_published_stacks_are_kept_apart(builder, directory):
    succeeded(directory.publish(builder.tarball()))
    refused(archstack("init", "--root", directory.to), "only `publish` changes")
    refused(directory.publish(builder.tarball(), "--prefix", "/opt/other"), "to another directory")
    refused(directory.publish(builder.tarball(), "--to", builder.root, "--prefix", builder.prefix), "was built there")
    refused(directory.publish(builder.tarball(), "--to", "/cvmfs/a.org"), "cvmfs:NAME")
