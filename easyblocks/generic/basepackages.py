"""Install conda-forge's build of a tool under the name of EasyBuild's module for it."""

import os
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.condapackages import CondaPackages
from easybuild.framework.easyconfig import CUSTOM, MANDATORY
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import remove_dir, remove_file

PACKAGES_FOLDER = "conda"
# Libraries that many packages bring, and that check the CPU before they use an instruction set.
RUNTIME_DISPATCH = [
    f"{PACKAGES_FOLDER}/lib/lib{name}.so*" for name in ("crypto", "lzma", "rhash", "zstd", "systemd", "udev")
]
# Where Debian and Red Hat keep the certificates that the host trusts.
HOST_CERTIFICATES = {"ssl/certs": "/etc/ssl/certs", "ssl/cert.pem": "/etc/pki/tls/cert.pem"}


class BasePackages(CondaPackages):
    """The packages lie in a subfolder, and the installation links to what the module is meant to offer.

    A tool's packages bring their own zlib, OpenSSL and the like. EasyBuild would put those on the search paths and
    the RPATH of whatever is built with the tool, ahead of the ones that were compiled for the target.
    """

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "offer": [None, "Patterns of the packages' files that the module offers; each must match", MANDATORY],
            "prune": [[], "Patterns of the packages' files to remove, if they are there", CUSTOM],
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
            self._trust_host()
            self._offer()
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
        link.symlink_to(os.path.relpath(target, link.parent))

    def _offer(self) -> None:
        for pattern in self.cfg["offer"]:
            if not (paths := list(self.packages.glob(pattern))):
                raise EasyBuildError(f"Nothing matches {pattern!r}. Correct `offer` in {self.cfg.path}.")
            for path in paths:
                self.link(path.relative_to(self.packages), path)

    def _trust_host(self) -> None:
        """The packages' own list of certificates would never be updated, and lacks the site's."""
        if (self.packages / "ssl").is_dir():
            self.remove("ssl/cacert.pem", *HOST_CERTIFICATES)
            for name, target in HOST_CERTIFICATES.items():
                (self.packages / name).symlink_to(target)
