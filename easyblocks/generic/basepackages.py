"""Install conda-forge's build of a tool or library under the name of EasyBuild's module for it."""

import os
import shlex
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.condapackages import CondaPackages
from easybuild.framework.easyconfig import CUSTOM, MANDATORY
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import remove_dir, remove_file
from easybuild.tools.modules import get_software_root
from easybuild.tools.run import run_shell_cmd

PACKAGES_FOLDER = "conda"
# Libraries that many packages bring, and that check the CPU before they use an instruction set.
RUNTIME_DISPATCH = [
    f"{PACKAGES_FOLDER}/lib/lib{name}.so*" for name in ("crypto", "lzma", "rhash", "zstd", "systemd", "udev")
]
# Files that tell a build where headers and libraries are.
DIRECTIONS = ("lib/pkgconfig/*.pc", "bin/*-config")


class BasePackages(CondaPackages):
    """The packages lie in a subfolder, and the installation links to what the module is meant to offer.

    A tool's packages bring further libraries, such as libcurl. EasyBuild would put those on the search paths and the
    RPATH of whatever is built with the tool, ahead of the ones that were compiled for the target.
    """

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "offer": [None, "Patterns of the packages' files that the module offers; each must match", MANDATORY],
            "prune": [[], "Patterns of the packages' files to remove, if they are there", CUSTOM],
            "aliases": [{}, "Names that EasyBuild's module has for files, if they are there: path to path", CUSTOM],
            "archives": [[], "The libraries, such as 'z', that EasyBuild's module also has as archives", CUSTOM],
        }
        return CondaPackages.extra_options({**options, **(extra_vars or {})})

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        own = [f"{PACKAGES_FOLDER}/{pattern}" for pattern in self.cfg["runtime_dispatch"]]
        self.cfg["runtime_dispatch"] = [*own, *RUNTIME_DISPATCH]

    @property
    def packages(self) -> Path:
        return Path(self.installdir, PACKAGES_FOLDER)

    def install_step(self) -> None:
        installation = self.installdir
        # The base class unpacks into whatever this names.
        self.installdir: str = str(self.packages)
        try:
            super().install_step()
        finally:
            self.installdir = installation
        if not self.dry_run:
            self.remove(*self.cfg["prune"])
            self._use_modules()
            self._offer()
            self._supply_other_names()
            self.arrange()

    def arrange(self) -> None:
        """Finish the installation, once its packages are in place. For subclasses."""

    def remove(self, *patterns: str) -> None:
        for path in [path for pattern in patterns for path in self.packages.glob(pattern)]:
            (remove_dir if path.is_dir() and not path.is_symlink() else remove_file)(path)

    def link(self, name: str | Path, target: Path) -> None:
        """Make a relative link, at a path that is relative to the installation."""
        link = Path(self.installdir, name)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(target.parent.resolve() / target.name, link.parent.resolve()))

    def library_folders(self) -> list[Path]:
        """Return the folders in which the dependencies keep their libraries."""
        folders = (Path(folder) for folder in os.environ.get("LIBRARY_PATH", "").split(":") if folder)
        return list(dict.fromkeys(folders))

    def add_rpath(self, file: Path, folders: list[Path]) -> None:
        patchelf = Path(get_software_root("GCCcore"), "libexec/patchelf")
        mode = file.stat().st_mode
        file.chmod(mode | 0o200)
        entries = ":".join(map(str, folders))
        run_shell_cmd(shlex.join([str(patchelf), "--force-rpath", "--add-rpath", entries, str(file)]), hidden=True)
        file.chmod(mode)

    def _use_modules(self) -> None:
        """Lead each program and library to what it needs. The packages that a module supplies were not unpacked."""
        from archstack.plumbing.elf import Linkage
        from archstack.plumbing.files import is_elf

        if not self.cfg.dependencies():
            return
        # The own folder too, since $ORIGIN is another one when a library is loaded through the link that offers it.
        folders = [self.packages / "lib", *self.library_folders()]
        for file in self.packages.rglob("*"):
            if file.is_file() and not file.is_symlink() and is_elf(file):
                needed = Linkage.read(file).needed
                if holders := [folder for folder in folders if any((folder / name).exists() for name in needed)]:
                    self.add_rpath(file, holders)

    def _offer(self) -> None:
        for pattern in self.cfg["offer"]:
            if not (paths := list(self.packages.glob(pattern))):
                raise EasyBuildError(f"Nothing matches {pattern!r}. Correct `offer` in {self.cfg.path}.")
            for path in paths:
                self.link(path.relative_to(self.packages), path)
        for file in {path.resolve() for pattern in DIRECTIONS for path in Path(self.installdir).glob(pattern)}:
            # pkg-config itself is no such file.
            if file.name != "pkgconf":
                file.write_text(file.read_text().replace(str(self.packages), self.installdir))

    def _supply_other_names(self) -> None:
        """Add the files that recipes expect of EasyBuild's module, and that conda-forge names otherwise or lacks."""
        prefix = Path(self.installdir)
        # A linker takes a script in place of an archive. A recipe that names the archive then links dynamically.
        for name in self.cfg["archives"]:
            if not (archive := prefix / f"lib/lib{name}.a").exists():
                archive.write_text(f'INPUT("{archive.with_suffix(".so")}")\n')
        for name, existing in self.cfg["aliases"].items():
            if (prefix / existing).exists() and not (prefix / name).exists():
                self.link(name, prefix / existing)
