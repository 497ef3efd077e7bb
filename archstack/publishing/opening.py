"""Turn what `--to` names into a destination."""

import os
from collections.abc import Callable

from archstack.errors import InputError
from archstack.publishing.cvmfs import CvmfsRepository
from archstack.publishing.cvmfs_host import Mounts
from archstack.publishing.destination import Destination
from archstack.publishing.directory import Directory, live_root
from archstack.publishing.revision import Revision
from archstack.stack.layout import Stack
from archstack.stack.lmodcache import Spider

CVMFS = "cvmfs:"


def open_destination(
    to: str, prefix: str | None, spider: Spider, wait_seconds: int, say: Callable[[str], None], is_closed: bool = False
) -> Destination:
    # CernVM-FS publishes only what all can read, and a shared directory is no different.
    os.umask(0o022)
    if to.startswith(CVMFS):
        name = to.removeprefix(CVMFS)
        if prefix not in (None, f"/cvmfs/{name}"):
            raise InputError(f"Clients mount this repository at /cvmfs/{name}. Leave --prefix out.")
        return CvmfsRepository(f"/cvmfs/{name}", spider, wait_seconds, say, Mounts.of(name), is_closed=is_closed)
    if not to or to.startswith("/cvmfs/"):
        raise InputError(f"{to!r} is no directory to publish to. For a repository, write {CVMFS}NAME.")
    path = Stack.locate(to).root
    known, given = Revision(live_root(path)).head["prefix"], prefix and str(Stack.locate(prefix).root)
    if known and given not in (None, known):
        raise InputError(f"What is published in {to} is for {known}. Publish for {given} to another directory.")
    return Directory(known or given or str(path), spider, wait_seconds, say, path)
