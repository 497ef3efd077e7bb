"""Make a compiler link programs that start with no module loaded."""

import shlex
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock

TEMPLATE = Path(__file__).resolve().with_suffix(".d") / "ld.sh"


class LinkerWrapper(EasyBlock):
    """The wrapper lies where only this compiler looks for its linker, so the host's compilers link as before."""

    def wrap_linker(
        self, wrapper: Path, linker: Path | str, own_folders: list[Path], sysroot: Path | str = "", lld: Path | str = ""
    ) -> None:
        """Write a script that runs `linker`, or `lld` for Clang's -flto. `own_folders` hold the run-time libraries."""
        values = {
            "LINKER": linker,
            "LTO_LINKER": lld,
            "SYSROOT": sysroot,
            "OWN_FOLDERS": ":".join(map(str, own_folders)),
        }
        script = TEMPLATE.read_text()
        for name, value in values.items():
            script = script.replace(f"@{name}@", shlex.quote(str(value)))
        wrapper.unlink(missing_ok=True)
        wrapper.write_text(script)
        wrapper.chmod(0o755)
