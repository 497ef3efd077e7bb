"""Write a small working repository, for a site to start from."""

from pathlib import Path

from archstack.errors import InputError, trying_to
from archstack.model.naming import check_path
from archstack.plumbing.files import write_atomically
from archstack.stack.initfiles import files_in

_TEMPLATE = Path(__file__).with_name("template")


def write_repository(folder: Path, version: str) -> list[Path]:
    """Copy the template into the folder, for that stack version, and return the files. Nothing is overwritten."""
    check_path(folder.absolute())
    texts = {
        folder / path.relative_to(_TEMPLATE): path.read_text().replace("@VERSION@", version)
        for path in sorted(files_in(_TEMPLATE))
    }
    with trying_to(f"write to {folder}", "Name another folder."):
        # A forge's new repository often comes with these.
        for path in (folder / "README.md", folder / ".gitignore"):
            if path.exists():
                del texts[path]
        if present := [path for path in texts if path.exists()]:
            raise InputError(f"{present[0]} exists already. Name a new folder.")
        for path, text in texts.items():
            write_atomically(path, text)
    return list(texts)
