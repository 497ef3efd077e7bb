"""Install CUDA so that the stack holds only what NVIDIA allows to be passed on."""

import platform
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.condapackages import CondaPackages
from easybuild.tools.build_log import EasyBuildError

LICENCE_FILE = "LICENSE"
SDK_CHECK = Path(__file__).resolve().parents[1] / "hooks" / "lua" / "needs_cuda_sdk.lua"


def redistributable_names(licence: str) -> set[str]:
    """The file names in Attachment A of CUDA's licence."""
    attachment = re.search(r"^[\d.]+ Attachment A$(.*?)^[\d.]+ Attachment B$", licence, re.MULTILINE | re.DOTALL)
    names = set(re.findall(r"[\w+.-]+\.(?:so|a|h|hpp|bc)\b", attachment[1])) if attachment else set()
    if "libcudart.so" not in names or (attachment and re.search(r"\bnvcc\b", attachment[1])):
        raise EasyBuildError("Attachment A of CUDA's licence is not as expected. Read it, and update this easyblock.")
    return names


def is_redistributable(file_name: str, names: set[str]) -> bool:
    """The licence covers the listed files with version numbers in their names too."""
    return file_name in {LICENCE_FILE, *names} or re.sub(r"\.\d+\b", "", file_name) in names


class EB_PrebuiltCUDA(CondaPackages):
    """The toolkit goes to host_injections. The installation has copies of what may ship, and links to the rest."""

    @property
    def toolkit(self) -> Path:
        from archstack.eb import placement

        return placement.stack().injected_software(platform.machine()) / str(self.install_subdir)

    def install_step(self) -> None:
        if self.dry_run:
            self.dry_run_msg("  unpacking the toolkit into %s, and linking to it", self.toolkit)
            return
        self.install_toolkit()
        names = redistributable_names((self.toolkit / LICENCE_FILE).read_text(errors="replace"))
        for path in sorted(self.toolkit.rglob("*")):
            copy = Path(self.installdir) / path.relative_to(self.toolkit)
            if path.is_dir():
                copy.mkdir()
            elif is_redistributable(path.name, names):
                shutil.copy2(path, copy, follow_symlinks=False)
            else:
                copy.symlink_to(path)

    def install_toolkit(self) -> None:
        try:
            self.toolkit.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.toolkit.parent, prefix=".") as scratch:
                fresh = Path(scratch, "fresh")
                self.link_packages(fresh, cache=Path(self.builddir), final_prefix=self.toolkit)
                self.withhold_private_packages(fresh)
                shutil.rmtree(fresh / "conda-meta")
                if self.toolkit.exists():
                    self.toolkit.replace(Path(scratch, "previous"))
                fresh.replace(self.toolkit)
        except OSError as error:
            raise EasyBuildError(
                f"Cannot write {self.toolkit}: {error.strerror}. Ask its owner to build CUDA."
            ) from error

    def make_module_extra(self, *args: Any, **kwargs: Any) -> str:
        check = SDK_CHECK.read_text().replace("@TOOLKIT@", str(self.toolkit))
        return str(super().make_module_extra(*args, **kwargs)) + check
