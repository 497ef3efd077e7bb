import json
import os
import re
import shutil
import stat
import sys
import sysconfig
from pathlib import Path

import pytest

from archstack.plumbing.files import remove_tree
from tests.support import missing, refused, require, run, succeeded, write_program_recipe, write_recipe, write_tool

HOST_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


@pytest.fixture
def site_stack(quick_stack):
    yield quick_stack
    for name in ("nvidia", quick_stack.layout.version):
        remove_tree(quick_stack.layout.host_injections / name)


def loaded_mpi_libraries(stack, command, folder):
    """What the loader reports that it really initialised in the ranks, and what they printed."""
    remove_tree(folder)
    folder.mkdir()
    result = succeeded(stack.run(f"mpirun -n 8 env LD_DEBUG=libs LD_DEBUG_OUTPUT={folder}/rank {command}"))
    logs = "".join(path.read_text() for path in folder.iterdir())
    paths = re.findall(r"calling init: (\S*/(?:libmpi|libopen-|libmca_|mca_)[^/\s]*)", logs)
    return {Path(path).resolve() for path in paths}, result.stdout


def test_the_port_runs_on_the_distributions_open_mpi_after_inject_mpi(site_stack, tmp_path):
    launcher = Path(require("mpirun.openmpi")).resolve()
    library = (HOST_LIBRARIES / "libmpi.so.40").resolve()
    command = "ser-mpi-gradient.exe -s 3 -i 20 --verify"

    succeeded(site_stack.archstack("site inject-mpi", library))
    loaded, output = loaded_mpi_libraries(site_stack, command, tmp_path / "logs")
    assert library in loaded
    assert all(path.is_relative_to(HOST_LIBRARIES) for path in loaded)
    assert "Gradient dE/dE0 = 1.982252" in output
    # From version 5 on, Open MPI starts its ranks with another daemon.
    daemon = Path(shutil.which("orted") or require("prted"))
    found = site_stack.run(f"readlink -f $(command -v mpirun {daemon.name})").stdout
    assert found == f"{launcher}\n{daemon.resolve()}\n"

    (tmp_path / "mine.c").write_text("#include <mpi.h>\nint main() { MPI_Init(0, 0); return MPI_Finalize(); }")
    succeeded(site_stack.run("mpicc mine.c -o mine", cwd=tmp_path))
    assert library in loaded_mpi_libraries(site_stack, tmp_path / "mine", tmp_path / "logs")[0]

    succeeded(site_stack.archstack("site inject-mpi", "--remove"))
    loaded, _ = loaded_mpi_libraries(site_stack, command, tmp_path / "logs")
    assert loaded
    assert all(path.is_relative_to(site_stack.root.resolve()) for path in loaded)


def test_inject_mpi_refuses_another_abi_and_what_is_no_mpi(site_stack, tmp_path):
    mpich = HOST_LIBRARIES / "libmpich.so.12"
    if not mpich.exists():
        missing("MPICH")
    refused(site_stack.archstack("site inject-mpi", mpich), "is libmpich.so.12", "need libmpi.so.40")
    refused(site_stack.archstack("site inject-mpi", tmp_path), "Found no libmpi.so")
    (tmp_path / "cut.so").write_bytes(mpich.read_bytes()[:100])
    refused(site_stack.archstack("site inject-mpi", tmp_path / "cut.so"), "damaged")
    own = site_stack.tree("x86_64/common").installation("OpenMPI/4.1.6-prebuilt")
    refused(site_stack.archstack("site inject-mpi", own), "the stack's own")
    assert not site_stack.layout.injected_mpi("x86_64", "OpenMPI").exists()


def test_inject_mpi_takes_the_right_one_from_a_prefix_that_holds_two(site_stack, tmp_path):
    launcher = require("mpirun.openmpi")
    require("mpirun.mpich")
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libmpi.so").symlink_to(HOST_LIBRARIES / "libmpich.so.12")
    (tmp_path / "lib/libmpi.so.40").symlink_to(HOST_LIBRARIES / "libmpi.so.40")
    result = succeeded(site_stack.archstack("site inject-mpi", tmp_path, "--launcher", launcher))
    assert f"now use {tmp_path}/lib/libmpi.so.40" in result.stdout


def test_link_drivers_follows_ldconfig_and_a_driver_update(site_stack, tmp_path):
    # Any real 64-bit library will do for a driver's; ldconfig itself would need root to list it.
    def install_driver(version):
        names = ["libcuda.so.1", f"libnvidia-ml.so.{version}", "libcudart.so.12", "stubs/libcuda.so"]
        lines = [f"\\t{Path(name).name} (libc6,x86-64) => {tmp_path / version / name}" for name in names]
        (tmp_path / version / "stubs").mkdir(parents=True)
        for name in names:
            shutil.copy(HOST_LIBRARIES / "libm.so.6", tmp_path / version / name)
        write_tool(
            tmp_path / "bin", "ldconfig", '[ "$1" = -p ] && printf "4 libs found\\n' + "\\n".join(lines) + '\\n"'
        )

    links = site_stack.layout.injected_drivers("x86_64", "nvidia")
    for version in ("550", "570"):
        install_driver(version)
        succeeded(site_stack.archstack("site link-drivers", env={"PATH": f"{tmp_path}/bin:/usr/bin"}))
        assert sorted(path.name for path in links.iterdir()) == ["libcuda.so.1", f"libnvidia-ml.so.{version}"]
        assert (links / "libcuda.so.1").readlink() == tmp_path / version / "libcuda.so.1"
    assert len(list(links.parent.iterdir())) == 2

    result = site_stack.archstack("site link-drivers", "--from", tmp_path / "570/stubs")
    assert result.returncode == 1
    assert "nothing was changed" in result.stderr
    assert (links / "libcuda.so.1").exists()


@pytest.mark.parametrize("folder", [".", "rocm_sysdeps/lib", "../lib64", "../../shared/lib"])
def test_a_linked_library_finds_what_it_needs_through_origin(stack, tmp_path, folder):
    def compile_to(path, source, *options):
        path.parent.mkdir(parents=True, exist_ok=True)
        succeeded(run([require("gcc"), "-o", path, "-xc", "-", "-xnone", *options], input=source))
        return path

    def library(path, source, *options):
        return compile_to(path, source, "-shared", "-fPIC", f"-Wl,-soname,{path.name},--enable-new-dtags", *options)

    (rocm := tmp_path / "opt/rocm/lib").mkdir(parents=True)
    zip_ = library(rocm / folder / "more/libzip.so.1", "int zip(void) { return 42; }")
    source = "int zip(void); int drm(void) { return zip(); }"
    drm = library(rocm / folder / "libdrm.so.2", source, zip_, "-Wl,-rpath,${ORIGIN}/more")
    source = "int drm(void); int hip(void) { return drm(); }"
    hip = library(rocm / "libamdhip64.so.7", source, drm, f"-Wl,-rpath,$ORIGIN/{folder}")
    succeeded(stack.archstack("init"))
    links = stack.layout.injected_drivers("x86_64", "amd")
    for _ in range(2):
        succeeded(stack.archstack("site link-drivers", "--from", rocm))
    options = [hip, f"-Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,{links}"]
    assert run([compile_to(tmp_path / "app", "int hip(void); int main() { return hip(); }", *options)]).returncode == 42
    assert len(list(links.parent.iterdir())) == 2


@pytest.fixture(scope="module")
def bare_easybuild(tmp_path_factory):
    """Variables for an `eb` whose Python has EasyBuild and neither archstack nor its other dependencies."""
    venv = tmp_path_factory.mktemp("bare-easybuild")
    succeeded(run([sys.executable, "-m", "venv", "--without-pip", venv]))
    (next(venv.glob("lib/*/site-packages")) / "easybuild").symlink_to(Path(sysconfig.get_path("purelib"), "easybuild"))
    (venv / "easybuild").symlink_to(Path(sys.prefix, "easybuild"))
    shutil.copy(Path(sysconfig.get_path("scripts"), "eb"), venv / "bin")
    return {"PATH": f"{venv}/bin:/usr/bin:/bin", "EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES": "1"}


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def test_plain_eb_installs_a_users_software_on_top_of_the_stack(site_stack, bare_easybuild, tmp_path):
    write_recipe(tmp_path, "Helper")
    extra = "dependencies = [('Helper', '1.0', '', SYSTEM)]"
    recipe = write_program_recipe(tmp_path, "mine", '#include <stdio.h>\nint main() { puts("mine"); }', extra=extra)
    variables = {
        **bare_easybuild,
        "ARCHSTACK_USER_INSTALL": tmp_path / "user",
        "EASYBUILD_INSTALLPATH": tmp_path / "usual",
    }
    before = snapshot(site_stack.root)

    command = f"eb --robot={tmp_path} {recipe} && module load mine && command -v mine"
    output = succeeded(site_stack.run(command, modules=["archstack-extend"], env=variables, cwd=tmp_path)).stdout

    assert snapshot(site_stack.root) == before
    host = json.loads(site_stack.archstack("detect", "--json").stdout)["cpu"]
    trees = tmp_path / "user/versions/2026.12/software/linux"
    program = trees / host / "software/mine/1.0-clompi-15.0.7/bin/mine"
    assert output.endswith(f"{program}\n")
    assert stat.S_IMODE(program.parents[1].stat().st_mode) == (0o700 if os.geteuid() else 0o755)
    assert [path.name for path in (trees / "x86_64/common/software").iterdir()] == ["Helper"]
    assert succeeded(site_stack.run("mine", modules=["archstack-extend", "mine"], env=variables)).stdout == "mine\n"


def test_a_projects_software_is_shared_and_a_sites_is_seen_by_all(site_stack, bare_easybuild, tmp_path):
    (tmp_path / "project").mkdir()
    project = {**bare_easybuild, "ARCHSTACK_PROJECT_INSTALL": tmp_path / "project"}
    succeeded(site_stack.run(f"eb {write_recipe(tmp_path, 'Ours')}", modules=["archstack-extend"], env=project))
    mode = next(tmp_path.glob("project/versions/*/software/linux/x86_64/common/software/Ours/1.0")).stat().st_mode
    assert mode & stat.S_ISGID
    assert mode & stat.S_IWGRP
    both = {**project, "ARCHSTACK_USER_INSTALL": tmp_path / "user"}
    result = site_stack.run("echo $ARCHSTACK_INSTALL_PREFIX", modules=["archstack-extend", "Ours"], env=both)
    assert succeeded(result).stdout == f"{tmp_path}/user/versions/2026.12\n"

    site = {**bare_easybuild, "ARCHSTACK_SITE_INSTALL": "1"}
    succeeded(site_stack.run(f"eb {write_recipe(tmp_path, 'Local')}", modules=["archstack-extend"], env=site))
    root = succeeded(site_stack.run("echo $EBROOTLOCAL", modules=["Local"])).stdout
    assert root.startswith(f"{site_stack.root}/host_injections/2026.12/")


def test_unloading_extend_restores_the_users_settings(quick_stack, tmp_path):
    listing = "env | grep -E '^(EASYBUILD|ARCHSTACK|MODULEPATH)' | grep -v USER_INSTALL | sort"
    command = f"{listing} > before; module load archstack-extend; echo $EASYBUILD_BUILDPATH $EASYBUILD_MODULE_SYNTAX"
    command += f"; export ARCHSTACK_USER_INSTALL=/changed; module unload archstack-extend; {listing} | diff before -"
    variables = {"EASYBUILD_BUILDPATH": "/scratch", "EASYBUILD_MODULE_SYNTAX": "Tcl", "HOME": tmp_path}
    assert succeeded(quick_stack.run(command, modules=[], env=variables, cwd=tmp_path)).stdout == "/scratch Lua\n"


@pytest.mark.parametrize(
    ("variables", "phrase"),
    [
        ({"ARCHSTACK_USER_INSTALL": "relative"}, "absolute"),
        ({"ARCHSTACK_PROJECT_INSTALL": "/nonexistent"}, "exist"),
        ({"ARCHSTACK_SITE_INSTALL": "1", "ARCHSTACK_USER_INSTALL": "/mine"}, "excludes"),
    ],
)
def test_extend_refuses_bad_settings(quick_stack, variables, phrase):
    result = quick_stack.run(":", modules=["archstack-extend"], env=variables)
    assert result.returncode != 0
    assert phrase in result.stderr
