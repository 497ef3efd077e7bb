"""Remember that another software's build has changed an installation, until that installation is rebuilt."""

from pathlib import Path

from archstack.plumbing import stored
from archstack.stack.layout import Tree

FORMAT = 1
_NAME = "damaged.json"


def mark(tree: Tree, module: str, culprit: str, files: list[str]) -> None:
    stored.write(_file(tree, module), FORMAT, {"by": culprit, "files": files})


def clear(tree: Tree, module: str) -> None:
    _file(tree, module).unlink(missing_ok=True)


def described(tree: Tree, module: str) -> str | None:
    """Return by what the installation was damaged, if it was."""
    if not tree.has_pending(module, _NAME):
        return None
    culprit = stored.read(_file(tree, module), FORMAT, lambda content: content["by"])
    if not culprit:
        return "damaged by another build"
    return f"damaged by the build of {culprit}"


def _file(tree: Tree, module: str) -> Path:
    return tree.pending(module) / _NAME
