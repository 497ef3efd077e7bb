"""Ask conda-forge which packages it has, and which of them fit together."""

import asyncio
import contextlib
import os
from collections.abc import Collection, Coroutine
from functools import cache
from typing import Any, TypeVar

import rattler
from rattler.exceptions import GatewayError, InvalidMatchSpecError, SolverError

from archstack.errors import ArchstackError, InputError
from archstack.plumbing.redaction import without_passwords
from archstack.stack.base import GLIBC_FLOOR

SUBDIR_OF_FAMILY = {"x86_64": "linux-64", "aarch64": "linux-aarch64", "ppc64le": "linux-ppc64le"}
# One for all questions, so that the channel's index is read once.
_GATEWAY = rattler.Gateway()
T = TypeVar("T")


def solve(specs: list[str], subdir: str, unwanted: Collection[str]) -> list[tuple[str, str]]:
    """Return the file name and SHA-256 of each package that the specs need on the oldest supported host."""
    system = {"__glibc": GLIBC_FLOOR, "__linux": "4.18", "__unix": "0"}
    virtual_packages = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in system.items()
    ]
    solving = rattler.solve(
        [_channel()],
        specs,
        gateway=_GATEWAY,
        platforms=[rattler.Subdir(subdir), "noarch"],
        virtual_packages=virtual_packages,
    )
    try:
        records = [record for record in _answer(solving) if record.name.normalized not in unwanted]
    except (SolverError, InvalidMatchSpecError) as error:
        raise InputError(f"conda-forge has no {specs[0]} that fits. Choose another version.\n{error}") from error
    return sorted((record.file_name, (record.sha256 or b"").hex()) for record in records)


def nearest_version(package: str, wanted: str, subdir: str, avoided: Collection[str] = (), beside: str = "") -> str:
    """Return that version if conda-forge has it; otherwise the next later one, or failing that the latest.

    Those of the same major version come first, and one of an earlier major version is never taken.
    With `beside`, only the versions count that can be installed together with that package.
    """
    versions = [version for version in _versions(package, subdir) if str(version) not in avoided]
    named = rattler.Version(wanted)
    later = [version for version in versions if version >= named]
    of_same_major = [version for version in [*later, *reversed(versions)] if _major(version) == _major(named)]
    for version in [*of_same_major, *later]:
        with contextlib.suppress(InputError):
            if beside:
                solve([f"{package}=={version}", beside], subdir, ())
            return str(version)
    raise InputError(f"conda-forge has no {package} {wanted} for {subdir}.")


def _major(version: rattler.Version) -> str:
    return str(version).partition(".")[0]


@cache
def _versions(package: str, subdir: str) -> list[rattler.Version]:
    query = _GATEWAY.query([_channel()], [rattler.Subdir(subdir), "noarch"], [package], recursive=False)
    return sorted({record.version for records in _answer(query) for record in records})


def _channel() -> str:
    return os.environ.get("ARCHSTACK_CONDA_CHANNEL") or "conda-forge"


def _answer(question: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(question)
    except GatewayError as error:
        raise ArchstackError(
            f"Cannot read conda-forge's index: {without_passwords(str(error))}. "
            "Run this on a host with a network, or name a mirror in ARCHSTACK_CONDA_CHANNEL."
        ) from error
