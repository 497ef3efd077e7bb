"""Solve an easyconfig's `conda_specs` and rewrite its `sources` and `checksums` with the result.

Usage: .venv/bin/python scripts/lock_conda.py easyconfigs/l/LLVM/LLVM-15.0.7-prebuilt.eb ...
"""

import ast
import asyncio
import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import rattler

from archstack.stack.base import GLIBC_FLOOR

# Packages that need a newer C library would narrow where the stack runs.
OLDEST_GLIBC = GLIBC_FLOOR
# One for all questions, so that the channel's index is read once.
GATEWAY = rattler.Gateway()


def parameter(text: str, name: str, default: Any = None) -> Any:
    for statement in ast.parse(text).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == name:
            return ast.literal_eval(statement.value)
    return default


def with_list(text: str, name: str, items: list[str]) -> str:
    block = "".join([f"{name} = [\n", *(f"    {item},\n" for item in items), "]"])
    text, replaced = re.subn(rf"^{name} = \[.*?^\]", lambda _: block, text, flags=re.MULTILINE | re.DOTALL)
    if replaced != 1:
        sys.exit(f"Expected one `{name} = [` list, closed by a `]` in column 0.")
    return text


def solve(specs: list[str], subdir: str, unwanted: Collection[str]) -> list[tuple[str, str]]:
    """Return the file name and SHA-256 of each package that the specs need on the oldest supported host."""
    system = {"__glibc": OLDEST_GLIBC, "__linux": "4.18", "__unix": "0"}
    virtual_packages = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in system.items()
    ]
    solving = rattler.solve(
        ["conda-forge"],
        specs,
        gateway=GATEWAY,
        platforms=[rattler.Subdir(subdir), "noarch"],
        virtual_packages=virtual_packages,
    )
    records = [record for record in asyncio.run(solving) if record.name.normalized not in unwanted]
    return sorted((record.file_name, (record.sha256 or b"").hex()) for record in records)


def lock(easyconfig: Path) -> None:
    text = easyconfig.read_text()
    pins = solve(parameter(text, "conda_specs"), parameter(text, "conda_subdir"), parameter(text, "conda_omit", []))
    text = with_list(text, "sources", [repr(name) for name, _ in pins])
    text = with_list(text, "checksums", [f"{{{name!r}:\n     {digest!r}}}" for name, digest in pins])
    easyconfig.write_text(text)
    print(f"{easyconfig.name}: {len(pins)} packages")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        lock(Path(argument))
