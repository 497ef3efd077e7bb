"""Every change that archstack makes to EasyBuild's own modules. Importing this refuses an untested EasyBuild."""

import contextlib
import http.client
import logging
import os
import platform
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest import mock

import easybuild.easyblocks.generic.buildenv
import easybuild.easyblocks.generic.configuremake
import easybuild.framework.easyblock
import easybuild.framework.easyconfig.tools
import easybuild.tools.filetools
import easybuild.tools.hooks
import easybuild.tools.run
import easybuild.tools.systemtools
import easybuild.tools.toolchain.toolchain
from easybuild.framework.easyconfig.constants import EASYCONFIG_CONSTANTS
from easybuild.framework.easyconfig.default import BUILD, DEFAULT_CONFIG
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import build_option
from easybuild.tools.hooks import load_source as _load_source
from easybuild.tools.modules import Lmod, curr_module_paths
from easybuild.tools.options import set_up_configuration

from archstack.eb.versions import objection_to_version
from archstack.model.targets import build_family
from archstack.stack.layout import tree_of_module_folder
from archstack.stack.module_index import index_file

if _objection := objection_to_version():
    raise EasyBuildError(_objection)


def configure_easybuild(options: list[str]) -> None:
    """Set EasyBuild up as a library, which reads recipes and fetches sources but installs nothing."""
    # --fetch is the one mode in which EasyBuild needs no modules tool.
    set_up_configuration(args=["--fetch", "--robot", *options], silent=True)
    # Nobody reads this process's log, and writing it would take most of the time.
    logging.disable(logging.INFO)
    easybuild.tools.hooks.load_hooks(build_option("hooks"))


def add_parameters(parameters: Mapping[str, tuple[object, str]]) -> None:
    """Give every easyblock these easyconfig parameters, each of which has a default and a description."""
    for name, (default, description) in parameters.items():
        DEFAULT_CONFIG[name] = [default, description, BUILD]


def make_downloads_atomic(downloads: ModuleType) -> None:
    """Use that module's downloads. EasyBuild's leave a cut-off file under its final name, to fail every later build."""
    easybuild.framework.easyblock.download_file = downloads.download_then_rename
    easybuild.framework.easyblock.get_source_tarball_from_git = downloads.clone_then_rename
    easybuild.framework.easyblock.derive_alt_pypi_url = downloads.ask_pypi_for_address
    easybuild.easyblocks.generic.configuremake.download_file = downloads.download_config_guess


def adopt_build_family() -> None:
    """Make `uname` name the CPU family that a dry run is for, since recipes choose sources and options by it."""
    if (family := build_family()) != os.uname().machine:
        host = platform.uname()._replace(machine=family)
        platform.uname = lambda: host
        EASYCONFIG_CONSTANTS["ARCH"] = (family, EASYCONFIG_CONSTANTS["ARCH"][1])


def report_cpu_features(features: list[str]) -> None:
    """Give these to each easyblock that asks what the CPU can do, including those that are already imported."""
    ask_host = easybuild.tools.systemtools.get_cpu_features
    for name, module in list(sys.modules.items()):
        if name.startswith("easybuild.") and vars(module).get("get_cpu_features") is ask_host:
            vars(module)["get_cpu_features"] = features.copy


def mend_dry_runs() -> None:
    """Keep an extended dry run away from the compiler wrappers, which it only pretends to write.

    It only pretends to ask Python for its version too, and would then fail on the empty answer.
    """
    if build_option("extended_dry_run"):
        from easybuild.easyblocks.generic import pythonpackage

        pythonpackage.det_python_version = lambda command: platform.python_version()
        easybuild.tools.toolchain.toolchain.adjust_permissions = lambda *args, **kwargs: None
        easybuild.easyblocks.generic.buildenv.adjust_permissions = lambda *args, **kwargs: None
        # Older EasyBuilds lack this toolchain.
        with contextlib.suppress(ImportError, AttributeError):
            from easybuild.toolchains.compiler.rocm_compilers import ROCmCompilers

            del ROCmCompilers.prepare_rpath_wrappers


def list_trees_without_lmod() -> None:
    """Have EasyBuild list a tree's modules by their files. It asks for all of them, for which Lmod takes seconds."""
    ask_lmod = Lmod.available

    def available(tool: Lmod, mod_name: str | None = None) -> list[str]:
        folders = curr_module_paths()
        trees = {each: tree for each in folders if (tree := tree_of_module_folder(each)) and index_file(tree).exists()}
        found = {
            each for tree in trees.values() for each in tree.installed_modules() if each.startswith(mod_name or "")
        }
        if others := [folder for folder in folders if folder not in trees]:
            with mock.patch.dict(os.environ, MODULEPATH=":".join(others)):
                found.update(ask_lmod(tool, mod_name))
        return sorted(found)

    Lmod.available = available


def never_skip(is_wanted: Callable[[str], bool]) -> None:
    """Have `eb` build these modules although they exist. Its main program may be running under another name."""
    skip_available = easybuild.framework.easyconfig.tools.skip_available

    def skip(recipes: list[dict[str, Any]], *arguments: Any) -> list[dict[str, Any]]:
        wanted = [each for each in recipes if is_wanted(each["full_mod_name"])]
        wanted += skip_available([each for each in recipes if each not in wanted], *arguments)
        return [each for each in recipes if each in wanted]

    for program in filter(None, map(sys.modules.get, ("__main__", "easybuild.main"))):
        if hasattr(program, "skip_available"):
            vars(program)["skip_available"] = skip


def start_shells_through(
    adapt: Callable[[list[str], Mapping[str, str], str | None], tuple[list[str], Mapping[str, str]]],
) -> None:
    """Have each shell command and its environment adapted last of all, so that logs show it as it was written."""

    def start(command: Any, **options: Any) -> subprocess.Popen[bytes]:
        if options.get("shell") and isinstance(command, str):
            words = [options.get("executable") or "/bin/sh", "-c", command]
            environment = os.environ if options.get("env") is None else options["env"]
            command, environment = adapt(words, environment, options.get("cwd"))
            options |= {"shell": False, "executable": None, "env": environment}
        return subprocess.Popen(command, **options)

    easybuild.tools.run.subprocess = SimpleNamespace(**{**vars(subprocess), "Popen": start})


@contextlib.contextmanager
def removing_folders_with(remove: Callable[[str], None]) -> Iterator[None]:
    """Have an easyblock's steps call this function in place of removing a folder."""
    with mock.patch.object(easybuild.framework.easyblock, "remove_dir", remove):
        yield


@contextlib.contextmanager
def refusing_cut_downloads() -> Iterator[None]:
    """Have a download fail, and so be tried again, if it ends before the length that its server announced."""
    write_file = easybuild.tools.filetools.write_file

    def write_whole(path: str, response: Any, **options: Any) -> None:
        try:
            write_file(path, response, **{**options, "backup": False})
        except http.client.IncompleteRead as error:
            raise ConnectionError("the connection was cut") from error
        if getattr(response, "length", None):
            raise ConnectionError("the connection was cut")

    with mock.patch.object(easybuild.tools.filetools, "write_file", write_whole):
        yield


@contextlib.contextmanager
def keeping_bytes() -> Iterator[None]:
    """Keep EasyBuild's substitutions from changing a file's line endings, and its bytes that are not UTF-8."""
    exactly = partial(open, encoding="utf-8", errors="surrogateescape", newline="")
    with mock.patch.object(easybuild.tools.filetools, "open_file", exactly):
        yield


def load_hooks_with(load: Callable[[Path, Callable[[Path], ModuleType]], object]) -> None:
    """Have EasyBuild take its hooks from what `load` returns, when given the named file and EasyBuild's own loader."""

    def easybuilds_loader(path: Path) -> ModuleType:
        module: ModuleType = _load_source(path.stem, str(path))
        return module

    easybuild.tools.hooks.load_source = lambda name, path: load(Path(path), easybuilds_loader)
