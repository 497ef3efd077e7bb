"""Solve an easyconfig's `conda_specs` and rewrite its `sources` and `checksums` with the result.

Usage: .venv/bin/python scripts/lock_conda.py easyconfigs/l/LLVM/LLVM-15.0.7-prebuilt.eb ...
"""

import ast
import re
import sys
from pathlib import Path
from typing import Any

from archstack.site.conda_forge import solve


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
