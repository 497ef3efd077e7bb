"""Let a site put its GPU driver, its MPI and its external modules under what is built here."""

import json
import os
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.config import update_build_option
from easybuild.tools.environment import setvar

from archstack.eb import placement, site_software
from hooks import state

MPI_FAMILIES = ("OpenMPI", "MPICH")


def _family() -> str:
    return placement.trees().target.cpu.family


def lead_rpath(app: EasyBlock) -> None:
    folders = []
    if mpi_family := app.toolchain.mpi_family():
        folders.append(placement.stack().injected_mpi(_family(), mpi_family) / "lib")
    if app.name == "MPItrampoline":
        folders.append(placement.injected_wrapper() / "lib")
    if vendor := placement.support_of(app.cfg).gpu_vendor:
        folders.append(placement.stack().injected_drivers(_family(), vendor))
    update_build_option("rpath_override_dirs", ":".join(map(str, folders)) or None)


def module_lines(app: EasyBlock) -> str:
    if vendor := placement.support_of(app.cfg).gpu_vendor:
        drivers = placement.stack().injected_drivers(_family(), vendor)
        return _lua(f"needs_{vendor}.lua").replace("@DRIVERS@", str(drivers)).replace("@FAMILY@", _family())
    if app.name in MPI_FAMILIES:
        return _lua("site_launcher.lua").replace("@INJECTED_MPI@", str(_injected_mpi(app)))
    return ""


def lead_wrapper_rpath(app: EasyBlock) -> None:
    """Make what users link with Open MPI's `mpicc` follow the site's MPI too."""
    if app.name != "OpenMPI" or app.dry_run:
        return
    rpath = f"-Wl,-rpath,{_injected_mpi(app)}/lib"
    for path in Path(app.installdir).glob("share/openmpi/mpi*-wrapper-data.txt"):
        if not path.is_symlink() and rpath not in (text := path.read_text()):
            path.write_text(text.replace("\nlinker_flags=", f"\nlinker_flags={rpath} "))


def _injected_mpi(app: EasyBlock) -> Path:
    family = placement.tree_for(app.cfg).subdir.partition("/")[0]
    return placement.stack().injected_mpi(family, app.name)


def _lua(name: str) -> str:
    return (Path(__file__).parent / "lua" / name).read_text()


def link_external_modules() -> None:
    """Put their libraries on LIBRARY_PATH, which EasyBuild's wrappers turn into an RPATH."""
    present = list(filter(None, os.environ.get("LIBRARY_PATH", "").split(":")))
    if added := [folder for folder in state.current().site_software.library_folders if folder not in present]:
        setvar("LIBRARY_PATH", ":".join([*present, *added]), verbose=False)


def first_module_lines(app: EasyBlock) -> str:
    """Return the Lua code that lets the module load them on a host whose MODULEPATH lacks their folders."""
    repository = placement.repository()
    if not (repository and site_software.external_modules(app.cfg)):
        return ""
    # Not while Lmod writes its cache, which would take them for a level of a hierarchy.
    paths = (json.dumps(str(folder), ensure_ascii=False) for folder in repository.external_modules)
    return "".join(
        f'if mode() == "load" or mode() == "unload" then append_path("MODULEPATH", {path}) end\n' for path in paths
    )
