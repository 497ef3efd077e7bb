"""Remember that another software's build has changed an installation, until that installation is rebuilt."""

import json
from pathlib import Path

from archstack.plumbing.files import write_atomically
from archstack.stack.layout import Tree

FORMAT = 1
_NAME = "damaged.json"


def mark(tree: Tree, module: str, culprit: str, files: list[str]) -> None:
    write_atomically(_file(tree, module), json.dumps({"format": FORMAT, "by": culprit, "files": files}, indent=1))


def clear(tree: Tree, module: str) -> None:
    _file(tree, module).unlink(missing_ok=True)


def described(tree: Tree, module: str) -> str | None:
    """Return by what the installation was damaged, if it was."""
    if not tree.has_pending(module, _NAME):
        return None
    try:
        return f"damaged by the build of {json.loads(_file(tree, module).read_text())['by']}"
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        return "damaged by another build"


def _file(tree: Tree, module: str) -> Path:
    return tree.pending(module) / _NAME
