"""Install conda-forge's maturin for the base's Python."""

import json
from pathlib import Path

from easybuild.easyblocks.generic.basepackages import BasePackages


class EB_PrebuiltMaturin(BasePackages):
    """Its packages include Python only because that tells the installer where site-packages lies."""

    def link_packages(self, prefix: Path, cache: Path, final_prefix: Path | None = None) -> None:
        super().link_packages(prefix, cache, final_prefix)
        for record in prefix.glob("conda-meta/python-[0-9]*.json"):
            for file in json.loads(record.read_text())["files"]:
                (prefix / file).unlink(missing_ok=True)
            record.unlink()
