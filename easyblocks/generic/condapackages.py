"""Install a locked list of conda-forge packages, with no conda and no solver."""

import asyncio
import json
import os
import platform
import re
import shutil
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.condarepairs import CondaRepairs
from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig import CUSTOM, MANDATORY
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import apply_regex_substitutions, copy_dir, remove_dir, remove_file, symlink

FAMILY_OF_SUBDIR = {"linux-64": "x86_64", "linux-aarch64": "aarch64", "linux-ppc64le": "ppc64le"}
# Nearly every package brings these of GCC's libraries, which check the CPU before they use AVX or RDRAND.
GCC_RUNTIME_DISPATCH = [f"*lib/lib{name}.so.*" for name in ("atomic", "gfortran", "itm", "stdc++")]
# What a compiler, CMake, pkg-config, aclocal or man would find through the variables that a module sets.
FOUND_BY_TOOLS = re.compile(r"include/.*|(lib|share)/(pkgconfig|cmake|aclocal)/.*|(share/)?man/.*|lib/lib[^/]*\.(a|so)")


class CondaPackages(CondaRepairs):
    """Each source is one package. EasyBuild downloads and verifies them; py-rattler unpacks and relocates them."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "conda_subdir": [None, "The platform of the packages, such as linux-64", MANDATORY],
            "conda_specs": [[], "What scripts/lock_conda.py solves to fill sources and checksums", CUSTOM],
            "conda_omit": [[], "Dependencies that scripts/lock_conda.py leaves out", CUSTOM],
            "public_packages": [["*"], "Patterns of the packages that users may compile against", CUSTOM],
            "commands": [None, "Patterns of what stays in bin/, so that helpers do not shadow the host's", CUSTOM],
            "remove": [[], "Patterns of files and folders that the stack has no use for", CUSTOM],
            "command_links": [{}, "Symlinks to add in bin/: name to existing command", CUSTOM],
            "substitutions": [{}, "Edits after installing: path to list of (regex, replacement)", CUSTOM],
        }
        return EasyBlock.extra_options({**options, **(extra_vars or {})})

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.cfg["runtime_dispatch"] = [*self.cfg["runtime_dispatch"], *GCC_RUNTIME_DISPATCH]

    def fetch_step(self, *args: Any, **kwargs: Any) -> None:
        import rattler

        subdir = self.cfg["conda_subdir"]
        if FAMILY_OF_SUBDIR.get(subdir) != platform.machine():
            raise EasyBuildError(f"{self.name} is locked to {subdir} packages, which do not run on this machine.")
        channel = rattler.Channel(os.environ.get("ARCHSTACK_CONDA_CHANNEL") or "conda-forge")
        self.cfg["source_urls"] = [f"{channel.base_url.rstrip('/')}/{part}" for part in (subdir, "noarch")]
        super().fetch_step(*args, **kwargs)

    def extract_step(self) -> None:
        """Packages are unpacked straight into the installation."""

    def configure_step(self) -> None:
        """Nothing to configure."""

    def build_step(self) -> None:
        """Nothing to build."""

    def install_step(self) -> None:
        if self.dry_run:
            self.dry_run_msg("  unpacking %d packages into %s", len(self.src), self.installdir)
            return
        prefix = Path(self.installdir)
        self.link_packages(prefix, cache=Path(self.builddir))
        self.withhold_private_packages(prefix)
        # Its records hold the paths of this build's downloads, and invite `conda` to change the installation.
        remove_dir(prefix / "conda-meta")
        # Passing the packages on takes their licences, which conda leaves in its cache.
        for licences in Path(self.builddir).glob("*/info/licenses"):
            copy_dir(str(licences), str(prefix / "share/licenses/conda" / licences.parents[1].name))
        self.repair(prefix)
        for pattern in self.cfg["remove"]:
            if not (paths := list(prefix.glob(pattern))):
                raise EasyBuildError(f"Nothing matches {pattern!r}. Take it out of `remove` in {self.cfg.path}.")
            for path in paths:
                (remove_dir if path.is_dir() and not path.is_symlink() else remove_file)(path)
        if self.cfg["commands"] is not None:
            for command in [*prefix.glob("bin/*"), *prefix.glob("sbin/*")]:
                if not any(fnmatchcase(command.name, pattern) for pattern in self.cfg["commands"]):
                    remove_file(command)
        for name, existing in self.cfg["command_links"].items():
            symlink(existing, prefix / "bin" / name, use_abspath_source=False)

    def withhold_private_packages(self, prefix: Path) -> None:
        """Remove what would let users compile against the packages that only came along, such as a tool's own iconv.

        Their headers would replace the host's for every compiler. Their libraries stay, under their versioned names.
        """
        public = self.cfg["public_packages"]
        withheld: set[Path] = set()
        for path in prefix.glob("conda-meta/*.json"):
            package = json.loads(path.read_text())
            if not any(fnmatchcase(package["name"], pattern) for pattern in public):
                found = (prefix / file for file in package["files"] if FOUND_BY_TOOLS.fullmatch(file))
                withheld.update(file for file in found if not _is_loaded_by_that_name(file))
        for link in [path for path in prefix.rglob("*") if path.is_symlink() and path not in withheld]:
            if Path(os.path.normpath(link.parent / link.readlink())) in withheld:
                _bypass(link, withheld)
        for file in withheld:
            file.unlink(missing_ok=True)
        for folder in sorted({folder for file in withheld for folder in file.parents}, reverse=True):
            if folder.is_relative_to(prefix) and folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

    def make_module_req(self, *args: Any, **kwargs: Any) -> Any:
        """Leave a folder off LIBRARY_PATH if nothing in it can be linked. It would end up in users' RPATHs."""
        if not self.dry_run and not any(any(Path(self.installdir).glob(f"lib/lib*.{end}")) for end in ("so", "a")):
            self.module_load_environment.LIBRARY_PATH = []
        return super().make_module_req(*args, **kwargs)

    def link_packages(self, prefix: Path, cache: Path, final_prefix: Path | None = None) -> None:
        """`final_prefix` is the path to write into the files, if they will be moved."""
        import rattler

        records = []
        for source in self.src:
            name, version, build = source["name"].removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
            package = rattler.PackageRecord(name, version, rattler.BuildString(build), 0, self.cfg["conda_subdir"])
            file = Path(source["path"])
            records.append(rattler.RepoDataRecord(package, file.name, file.as_uri(), file.parent.as_uri()))
        asyncio.run(
            rattler.install(
                records,
                prefix,
                cache_dir=cache,
                alternative_target_prefix=final_prefix,
                execute_link_scripts=False,
                show_progress=False,
            )
        )
        for path, edits in self.cfg["substitutions"].items():
            apply_regex_substitutions(str(prefix / path), edits, backup=False, on_missing_match="error")

    def sanity_check_rpath(self, *args: Any, **kwargs: Any) -> list[str]:
        """EasyBuild's check wants tools that these packages only just provide. The audit does its job."""
        return []


def _is_loaded_by_that_name(file: Path) -> bool:
    """Return whether this is a shared library that has no name with a version after it, as libomp.so."""
    if file.suffix != ".so" or not file.exists() or ".so." in file.resolve().name:
        return False
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def _bypass(link: Path, withheld: set[Path]) -> None:
    """Make a link work without the file that it names. GCC reaches its libraries through such links."""
    target = Path(os.path.normpath(link.parent / os.path.relpath(link.resolve(), link.parent.resolve())))
    link.unlink()
    if target in withheld:
        shutil.copy2(target, link)
    else:
        link.symlink_to(os.path.relpath(target, link.parent))
