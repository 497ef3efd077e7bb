"""Write a catalogue: one table to search, a page for each software, and the same as JSON."""

import base64
import hashlib
import json
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

import jinja2

from archstack.catalogue import Offer, software_in
from archstack.errors import InputError
from archstack.model.repository import ModuleRules
from archstack.model.trees import is_common, kind_of, short_name
from archstack.plumbing import stored
from archstack.plumbing.console import in_units
from archstack.plumbing.files import write_atomically

FORMAT = 1
JSON_FILE = "catalogue.json"
_STYLE, _SCRIPT = (Path(__file__).with_name(name).read_text() for name in ("style.css", "search.js"))


def refuse_others_page(folder: Path) -> None:
    if (folder / "index.html").exists() and not (folder / JSON_FILE).exists():
        raise InputError(f"{folder} has an index.html that is no catalogue. Choose another folder.")


def write(folder: Path, version: str, offers: Iterable[Offer], rules: ModuleRules, is_mirror: bool = False) -> int:
    """Write only the files that have changed, and return how many kinds of software there are."""
    refuse_others_page(folder)
    software = software_in(offers, rules)
    earlier = _pages_in(folder)
    trees = {tree for each in software for tree in each.trees}
    ordered = sorted(trees, key=lambda tree: (kind_of(tree), not tree.endswith("/generic"), tree))
    listed = [{**vars(each), "page": page_of(each.name)} for each in software]
    content = {"format": FORMAT, "version": version, "trees": ordered, "software": listed}
    write_atomically(folder / JSON_FILE, json.dumps(content, default=vars, separators=(",", ":")) + "\n")
    templates = _templates(version)
    for each in software:
        text = templates.get_template("software.html.j2").render(software=each, is_mirror=is_mirror)
        write_atomically(folder / page_of(each.name), text.encode(errors="replace"))
    text = templates.get_template("index.html.j2").render(software=software, trees=ordered)
    write_atomically(folder / "index.html", text.encode(errors="replace"))
    for page in earlier - {page_of(each.name) for each in software}:
        (folder / page).unlink(missing_ok=True)
    return len(software)


def page_of(name: str) -> str:
    """Return a path that needs no quoting, and differs from every other even where case is ignored."""
    plain = re.sub(r"[^a-z0-9-]+", "_", name.lower())[:60]
    return f"software/{plain}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}.html"


def _pages_in(folder: Path) -> set[str]:
    pages = stored.read(folder / JSON_FILE, FORMAT, lambda file: {page_of(each["name"]) for each in file["software"]})
    return pages or set()


def _templates(version: str) -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, auto_reload=False)
    templates.tests["web_address"] = lambda text: bool(text and re.fullmatch(r"https?://\S+", text))
    script_hash = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
    templates.globals.update(
        version=version, json_file=JSON_FILE, style=_STYLE, script=_SCRIPT, script_hash=script_hash
    )
    templates.globals.update(
        page_of=page_of, tree_name=_tree_name, kind_of=kind_of, quote=shlex.quote, in_units=in_units
    )
    return templates


def _tree_name(tree: str) -> str:
    if is_common(tree):
        return f"any {tree.partition('/')[0]}"
    return short_name(tree)
