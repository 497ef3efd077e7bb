"""Debian 13's Lmod, unpacked beside the system's."""

import re
from pathlib import Path

from scripts.registries.archives import KEYRING, debian_mirror
from tests.support import require, run, succeeded

SYSTEM_LMOD = Path("/usr/share/lmod/lmod")


def download_lmod(folder):
    """The package stays in the folder, for the next run."""
    if not any(folder.glob("lmod_*.deb")):
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {debian_mirror()} trixie main\n")
        settings = {"Dir::Etc::sourcelist": folder / "sources.list", "Dir::Etc::sourceparts": folder / "none"}
        settings |= {"Dir::State::lists": folder / "lists", "Dir::Cache": folder, "Acquire::Languages": "none"}
        apt = [require("apt-get"), "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
        succeeded(run([*apt, "update"]))
        succeeded(run([*apt, "download", "lmod"], cwd=folder))
    return next(folder.glob("lmod_*.deb"))


def unpack_lmod(package, folder):
    succeeded(run(["dpkg-deb", "-x", package, folder]))
    (lmod,) = folder.glob("usr/share/lmod/[0-9]*")
    for script in filter(Path.is_file, (lmod / "init").iterdir()):
        script.write_text(re.sub(r"(?<![\w/])/usr/share/lmod/(lmod|[\d.]+)", str(lmod), script.read_text()))
    return lmod
