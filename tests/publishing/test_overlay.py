import hashlib
import json
import os
from pathlib import Path

import pytest

from tests.later_lmod import SYSTEM_LMOD
from tests.publishing import GENERIC, in_clean_namespace, manifest_of
from tests.support import (
    MPI_ON_ANY_HOST,
    archstack,
    refused,
    require,
    require_overlays,
    succeeded,
    write_program_recipe,
    write_recipe,
)

NOBODY = 65534


def built_and_packed(place, workspace, *names, wrapper=()):
    """Return the modules that were built, and the tarballs."""
    require_overlays()
    published = ["--on", place.seen] if place.seen.exists() else []
    overlay = ["overlay", "--root", place.prefix, "--in", workspace, *published]
    result = succeeded(archstack(*overlay, "build", *names, "--target", "generic", "--json", wrapper=wrapper))
    built = [job["module"] for job in json.loads(result.stdout)["jobs"] if job["reason"]]
    pack = ["pack", "--target", "generic", "--key", place.signer.key, "--out", f"{workspace}-out"]
    return built, list(map(Path, succeeded(archstack(*overlay, *pack, wrapper=wrapper)).stdout.split()))


def modules_in(tarballs):
    return [unit.build.place.module for tarball in tarballs for unit in manifest_of(tarball).units]


@pytest.mark.thorough
def test_the_quick_stack_from_an_overlay_to_a_node_that_has_nothing_else(repository, tmp_path):
    no_lmod = ["env", "ARCHSTACK_LMOD_SEARCH_PATH="]
    _, tarballs = built_and_packed(repository, tmp_path / "first", "quick", wrapper=no_lmod)
    succeeded(repository.publish(*tarballs))

    def on_a_node(script):
        script = f"source {repository.prefix}/latest/init/bash && {script}"
        return succeeded(
            in_clean_namespace(repository, script, hidden=[SYSTEM_LMOD.parent], env=MPI_ON_ANY_HOST)
        ).stdout

    output = on_a_node("module load LULESH-Enzyme && mpirun -n 8 ser-mpi-gradient.exe -s 5 -i 50 --verify")
    assert "Gradient dE/dE0 = 1.41798367" in output
    assert "Verification PASSED" in output

    source = '#include <stdio.h>\nint main() { puts("hello"); }'
    checksums = f"checksums = [{hashlib.sha256(source.encode()).hexdigest()!r}]"
    recipe = write_program_recipe(tmp_path, "Hello", source, extra=checksums)
    built, tarballs = built_and_packed(repository, tmp_path / "second", recipe)
    assert built == modules_in(tarballs) == ["Hello/1.0-clompi-15.0.7"]
    succeeded(repository.publish(*tarballs))
    assert on_a_node("module load Hello && Hello") == "hello\n"
    assert repository.faults() == []


def test_a_rebuild_over_another_users_files_changes_nothing_until_it_is_published(directory, tmp_path):
    def recipe(*files):
        commands = [f"touch %(installdir)s/{name}" for name in files]
        return write_recipe(tmp_path, "App", f"postinstallcmds = {commands!r}")

    succeeded(directory.publish(*built_and_packed(directory, tmp_path / "first", recipe("a", "b"))[1]))
    old, ordinary_user = directory.contents(), []
    if os.getuid() == 0:
        for path in directory.seen.rglob("*"):
            os.lchown(path, NOBODY, NOBODY)
        ordinary_user = [require("unshare"), "--user", "--map-user=daemon", "--map-group=daemon"]
    built, tarballs = built_and_packed(directory, tmp_path / "second", recipe("a"), wrapper=ordinary_user)
    assert built == modules_in(tarballs) == ["App/1.0"]
    assert directory.contents() == old
    succeeded(directory.publish(*tarballs))
    installation = directory.tree("x86_64/common").installation("App/1.0")
    assert sorted(path.name for path in installation.iterdir()) == ["a", "easybuild"]


def test_bad_usage_names_the_remedy(builder, directory, tmp_path):
    succeeded(directory.publish(builder.tarball()))
    overlay = ["overlay", "--root", directory.prefix, "--in"]
    refused(archstack(*overlay, directory.seen / "inside", "status"), "must lie apart")
    refused(archstack(*overlay, builder.out, "status"), "holds other files")
    refused(archstack(*overlay, tmp_path / "w", "--on", tmp_path / "absent", "status"), "is not a folder")
    refused(archstack(*overlay, tmp_path / "w", "status", "--root", "x"), "before the command")
    refused(archstack(*overlay, tmp_path / "w", "build", "quick", "--scheduler", "slurm"), "inside a job")
    refused(archstack(*overlay, tmp_path / "w", "--root", "/cvmfs/a.org", "--on", directory.seen, "status"), "is for")
    assert not directory.tree(GENERIC).is_installed


def test_what_an_overlay_did_to_published_software_is_refused_by_pack(builder, directory, tmp_path):
    succeeded(directory.publish(builder.tarball(), builder.tarball(builder.install("Lib"))))
    overlay = ["overlay", "--root", directory.prefix, "--in", tmp_path / "workspace"]
    require_overlays()
    succeeded(archstack(*overlay, "targets"))
    stray = (
        tmp_path / "workspace/new" / directory.tree().installation("Lib/1.0").relative_to(directory.seen) / "plug.so"
    )
    stray.parent.mkdir()
    stray.touch()
    result = archstack(*overlay, "pack", "--target=generic", "--key", directory.signer.key, "--out", tmp_path / "out")
    assert (result.returncode, "Lib/1.0/plug.so" in result.stderr) == (1, True)


def test_any_version_and_description_go_from_a_recipe_to_a_user(directory, tmp_path):
    recipe = write_recipe(tmp_path, "Odd", "description = 'a[b[1]==] ]===] c'", version="1.0~rc1+git@2,b")
    succeeded(directory.publish(*built_and_packed(directory, tmp_path / "workspace", recipe)[1]))
    script = f"source {directory.prefix}/latest/init/bash && module load Odd && module whatis Odd && echo $EBVERSIONODD"
    result = succeeded(in_clean_namespace(directory, script))
    assert (result.stdout, "a[b[1]==] ]===] c" in result.stderr) == ("1.0~rc1+git@2,b\n", True)
    assert directory.faults() == []
