"""Install the Enzyme plugin that a wheel carries, and make it loadable by the stack's Clang."""

import shlex
import struct
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.enzymeplugin import CONFIG_FILE, EnzymePlugin
from easybuild.framework.easyconfig import MANDATORY
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import source_paths
from easybuild.tools.filetools import copy_file, mkdir
from easybuild.tools.run import run_shell_cmd

SINGLE_THREADED_SOURCE = Path(__file__).resolve().with_suffix(".d") / "single_threaded.c"
SINGLE_THREADED_LIBRARY = "libenzyme-single-threaded.so"


class EB_PrebuiltEnzyme(EnzymePlugin):
    """The wheel holds only the plugin for `opt`. The one for Clang and LLD is the guard."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "wheel_plugin": [None, "Path of LLVMEnzyme inside the wheel", MANDATORY],
            "wheel_license": [None, "Path of the licence inside the wheel", MANDATORY],
            "wheel_libllvm": [None, "The name under which the plugin asks for libLLVM", MANDATORY],
        }
        return EnzymePlugin.extra_options({**options, **(extra_vars or {})})

    def obtain_file(self, filename: str, **kwargs: Any) -> Any:
        if not filename.endswith(".whl") or self.dry_run:
            return super().obtain_file(filename, **kwargs)
        found = super().obtain_file(filename, **{**kwargs, "no_download": True, "warning_only": True})
        return found or self.download_wheel(filename)

    def download_wheel(self, filename: str) -> str:
        """Use pip, so that the site's index, proxy and certificates apply."""
        from archstack.eb.sources import downloads

        project, version, python_tag, _, platform_tag = filename.removesuffix(".whl").split("-")
        destination = Path(source_paths()[0], self.name[0].lower(), self.name, filename)
        downloads.announce(f"pip download {project}=={version}")
        mkdir(destination.parent, parents=True)
        with tempfile.TemporaryDirectory(dir=destination.parent) as incoming:
            command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest", incoming]
            command += ["--python-version", python_tag.removeprefix("cp"), "--platform", platform_tag]
            run_shell_cmd(shlex.join([*command, f"{project}=={version}"]))
            downloaded = Path(incoming, filename)
            if not downloaded.is_file():
                raise EasyBuildError(f"The package index has no {filename}. Put a copy in {destination.parent}.")
            downloaded.replace(destination)
        return str(destination)

    def extract_step(self) -> None:
        if self.dry_run:
            return
        for source in self.src:
            if source["name"].endswith(".whl"):
                with zipfile.ZipFile(source["path"]) as wheel:
                    for member in (self.cfg["wheel_plugin"], self.cfg["wheel_license"]):
                        Path(self.builddir, Path(member).name).write_bytes(wheel.read(member))
            else:
                copy_file(source["path"], self.builddir)

    def configure_step(self) -> None:
        """Point the plugin at the stack's libLLVM in place of the wheel's private copy."""
        plugin = Path(self.cfg["wheel_plugin"]).name
        libllvm = f"libLLVM-{self.llvm_major}.so"
        run_shell_cmd(shlex.join(["patchelf", "--replace-needed", self.cfg["wheel_libllvm"], libllvm, plugin]))
        run_shell_cmd(shlex.join(["patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN:{self.llvm / 'lib'}", plugin]))
        self._lower_glibc(plugin)

    def _lower_glibc(self, plugin: str) -> None:
        """The plugin needs glibc 2.32 for one variable. A library of our own supplies it to an older glibc."""
        run_shell_cmd(
            shlex.join(
                ["clang", "-shared", "-fPIC", "-nostdlib", str(SINGLE_THREADED_SOURCE), "-o", SINGLE_THREADED_LIBRARY]
            )
        )
        run_shell_cmd(shlex.join(["patchelf", "--add-needed", SINGLE_THREADED_LIBRARY, plugin]))
        run_shell_cmd(shlex.join(["patchelf", "--clear-symbol-version", "__libc_single_threaded", plugin]))
        if not self.dry_run:
            _replace_needed_version(Path(plugin), "GLIBC_2.32", "GLIBC_2.2.5")

    def build_step(self) -> None:
        """The guard is built in its place, against the installed plugin."""

    def install_step(self) -> None:
        libraries = [Path(Path(self.cfg["wheel_plugin"]).name), Path(SINGLE_THREADED_LIBRARY)]
        self.install_plugins(libraries, Path(Path(self.cfg["wheel_license"]).name))
        guard = Path(self.installdir, self.clang_plugin)
        self.build_guard(guard)
        self.offer_flags(guard, guard)

    def sanity_check_step(self) -> None:
        super().sanity_check_step()
        if not self.dry_run and (failures := self.probe(Path(self.installdir, CONFIG_FILE))):
            raise EasyBuildError(f"With the guard, Enzyme is not right on these probes: {', '.join(failures)}.")


def _replace_needed_version(library: Path, old: str, new: str) -> None:
    """Make the library ask for `new` twice. patchelf leaves `old` in that list, and the loader would insist on it."""
    from elftools.elf.elffile import ELFFile
    from elftools.elf.gnuversions import GNUVerNeedSection

    with library.open("r+b") as file:
        (section,) = (each for each in ELFFile(file).iter_sections() if isinstance(each, GNUVerNeedSection))
        needs = {need.name: need.entry for _, listed in section.iter_versions() for need in listed}
        if not {old, new} <= needs.keys():
            raise EasyBuildError(f"{library} does not ask for {old} and {new}. See which glibc this build of it needs.")

        def entry(identity: Any) -> bytes:
            """An Elf64_Vernaux: the hash and name of one version, in the place of `old`."""
            place = needs[old]
            fields = identity.vna_hash, place.vna_flags, place.vna_other, identity.vna_name, place.vna_next
            return struct.pack("<IHHII", *fields)

        content = section.data().replace(entry(needs[old]), entry(needs[new]))
        file.seek(section["sh_offset"])
        file.write(content)
