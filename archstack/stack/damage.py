"""Remember that another software's build has spoilt an installation, until that installation is rebuilt."""

from pathlib import Path

from archstack.plumbing import stored
from archstack.stack.layout import Tree

FORMAT = 1
_NAME = "damaged.json"


def mark(tree: Tree, module: str, culprit: str, files: list[str]) -> None:
    stored.write(_file(tree, module), FORMAT, {"by": culprit, "files": files})


def mark_static_copy(tree: Tree, module: str, library: str) -> None:
    """Remember that the installation holds the code of a library that has been replaced."""
    stored.write(_file(tree, module), FORMAT, {"by": library, "is_static_copy": True})


def clear(tree: Tree, module: str) -> None:
    _file(tree, module).unlink(missing_ok=True)


def described(tree: Tree, module: str) -> str | None:
    """Return by what the installation was damaged, if it was."""
    if not tree.has_pending(module, _NAME):
        return None
    return stored.read(_file(tree, module), FORMAT, _in_words) or "damaged by another build"


def _in_words(content: dict[str, object]) -> str:
    if content.get("is_static_copy"):
        return f"linked statically with an earlier build of {content['by']}"
    return f"damaged by the build of {content['by']}"


def _file(tree: Tree, module: str) -> Path:
    return tree.pending(module) / _NAME
