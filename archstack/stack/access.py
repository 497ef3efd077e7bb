"""Keep files from those who are outside their audience."""

import contextlib
import os
import shutil
import stat
from pathlib import Path

from archstack.errors import ArchstackError
from archstack.model.audience import groups_of, in_words

_MARKER = ".archstack-build"


def close_to_others(path: Path, is_for_team: bool) -> None:
    """Let only the owner of a file or folder use it, and its group if that is a team. A colleague's stays as it is."""
    status = path.stat()
    closed = stat.S_IRWXO if is_for_team else stat.S_IRWXO | stat.S_IRWXG
    if status.st_uid == os.geteuid() and status.st_mode & closed:
        path.chmod(stat.S_IMODE(status.st_mode) & ~closed)


def give_to_group(top: Path, audience: str) -> None:
    """Give a file, or a folder and all in it, to the audience's group, and close it to others. No link is followed."""
    groups = groups_of(audience)
    if not groups:
        return
    paths = [top]
    for folder, subfolders, files in os.walk(top):
        paths += (Path(folder, name) for name in (*subfolders, *files))
    try:
        for path in paths:
            if not path.is_symlink():
                shutil.chown(path, group=groups[0])
                # No mode says "the members of all of these groups".
                close_to_others(path, is_for_team=len(groups) == 1)
    except (LookupError, OSError) as error:
        raise ArchstackError(
            f"{top.name} is only for {in_words(audience)}, and cannot be given to it ({error}). "
            "Run this as a member of that group, on a host that knows it."
        ) from error


def make_build_folder(folder: Path, is_for_team: bool) -> None:
    """Create the folder in which one software is built. Its sources may be licensed, so others cannot enter."""
    folder.mkdir(parents=True, exist_ok=True)
    close_to_others(folder, is_for_team)
    # By this, `clean` tells the folder from a user's own.
    with contextlib.suppress(PermissionError):
        (folder / _MARKER).touch()


def is_build_folder(folder: Path) -> bool:
    return os.access(folder / _MARKER, os.F_OK)
