"""What an installation was really built from."""

import bz2
import gzip
import json
import lzma
import re
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig.easyconfig import EasyConfig
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import compute_checksum
from easybuild.tools.hooks import FETCH_STEP, run_hook

from archstack.stack.records import Record, Source

# Every stand-in of the tests has this file at its top.
STAND_IN_MARKER = "ARCHSTACK-STAND-IN"
_OPENER_OF_MAGIC: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_TAR_BLOCK = 512


def _substitute(app: EasyBlock) -> str | None:
    """Return what the hooks of the tests, or of scripts/from-registries, put in place of the recipe's source."""
    return getattr(app, "substitute_for_source", None)


def is_locked(file: dict[str, Any]) -> bool:
    """Return whether a checksum pins the file.

    EasyBuild takes a checksum as a string, or nested in tuples and dictionaries.
    """
    return bool(file.get("is_generated") or re.search(r"\b[0-9a-f]{64}\b", repr(file["checksum"])))


def commit_objection(app: EasyBlock, path: str) -> str | None:
    """Until its checksum is recorded, the commit that an archive names is all that ties it to the pin."""
    pin, found = app.cfg["source_commit"], commit_of(Path(path))
    if not pin or _substitute(app) or (found or "").startswith(pin):
        return None
    return f"{Path(path).name} is not an archive of commit {pin}: it names {found or 'no commit'}."


def whole_commit(app: EasyBlock, path: str) -> str | None:
    """Return the commit that the archive names, if the recipe's `source_commit` is an abbreviation of it."""
    pin = app.cfg["source_commit"]
    found = None
    if pin:
        found = commit_of(Path(path))
    if found and found != pin and found.startswith(pin):
        return found
    return None


def fetch(app: EasyBlock) -> None:
    """Run EasyBuild's fetch step, outside an installation."""
    run_hook(FETCH_STEP, app.hooks, pre_step_hook=True, args=[app])
    app.fetch_step(skip_checksums=True)


def verify_sources(app: EasyBlock) -> None:
    app.checksum_step()
    check_commit(app)


def check_commit(app: EasyBlock) -> None:
    if app.src and not app.dry_run and (objection := commit_objection(app, app.src[0]["path"])):
        raise EasyBuildError(f"{objection} Delete {app.src[0]['path']}, and build again.")


def refuse_stand_in(app: EasyBlock) -> None:
    if not _substitute(app):
        for source in app.src:
            if Path(source["finalpath"], STAND_IN_MARKER).exists():
                raise EasyBuildError(
                    f"{source['path']} is a stand-in from archstack's tests. Delete it, and build again."
                )


def rehearsal_note(app: EasyBlock, dependencies: Iterable[Record]) -> str | None:
    """Return why the installation is only a rehearsal, if it is."""
    if substitute := _substitute(app):
        return f"on {substitute}"
    if any(record.evidence == "rehearsed" for record in dependencies):
        return f"{origin_note(app) or 'from its real source'}, on rehearsed dependencies"
    return None


def origin_note(app: EasyBlock) -> str:
    """Return where those hooks got the very archive that the recipe pins, if they did."""
    origin = getattr(app, "origin_of_source", None)
    if not origin:
        return ""
    return f"from {origin}, which is the archive that it pins"


def prebuilt_by(easyconfig: EasyConfig) -> str | None:
    return easyconfig["prebuilt_by"] or ("conda-forge" if easyconfig.get("conda_subdir") else None)


def module_lines(app: EasyBlock) -> str:
    builder = prebuilt_by(app.cfg)
    # A JSON string without \u escapes is a Lua string too.
    if not builder:
        return ""
    return f"whatis({json.dumps(f'Prebuilt by: {builder}', ensure_ascii=False)})\n"


def files_of_extensions(app: EasyBlock) -> list[dict[str, Any]]:
    """Return the sources and patches of the extensions, described as EasyBuild describes the main ones."""
    files = []
    for extension in (each for each in app.exts if each.get("src")):
        for index, path in enumerate([extension["src"], *(patch["path"] for patch in extension.get("patches", ()))]):
            checksum = app.get_checksum_for(extension["checksums"], filename=Path(path).name, index=index)
            files.append({"name": Path(path).name, "path": path, "checksum": checksum})
    return files


def sources_of(app: EasyBlock) -> list[Source]:
    """Return the files that the build has used."""
    files = [file for file in (*app.src, *app.patches) if "sha256" in file]
    files += ({**file, "sha256": compute_checksum(file["path"], "sha256")} for file in files_of_extensions(app))
    return [Source(file["name"], file["sha256"], is_locked(file), commit_of(Path(file["path"]))) for file in files]


def commit_of(archive: Path) -> str | None:
    """Return the commit that `git archive`, and so GitHub, writes at the start of a tar file.

    Only that start is read.
    """
    try:
        with archive.open("rb") as file:
            opener = _OPENER_OF_MAGIC.get(file.read(2), open)
        with opener(archive, "rb") as stream:
            header, content = stream.read(_TAR_BLOCK), stream.read(_TAR_BLOCK)
    except (OSError, EOFError, lzma.LZMAError, zlib.error):
        return None
    found = re.match(rb"\d+ comment=([0-9a-f]{40,64})\n", content)
    if found and header.startswith(b"pax_global_header\0"):
        return found[1].decode()
    return None
