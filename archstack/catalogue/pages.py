"""Write a catalogue: for each version of a stack a list to search, a page for each software, and the same as JSON."""

import base64
import hashlib
import json
import re
import shlex
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2

from archstack.catalogue import Listing, Offer, Software, software_in
from archstack.catalogue.nodes import SITE, Nodes, label_of
from archstack.errors import InputError
from archstack.model.naming import is_version
from archstack.model.trees import is_common, kind_of, short_name
from archstack.plumbing import stored
from archstack.plumbing.console import in_units
from archstack.plumbing.files import write_atomically

FORMAT = 1
JSON_FILE = "catalogue.json"
_OTHER_VERSIONS = "versions"


def refuse_others_page(folder: Path) -> None:
    if (folder / "index.html").exists() and not (folder / JSON_FILE).exists():
        raise InputError(f"{folder} has an index.html that is no catalogue. Choose another folder.")


def write(folder: Path, listings: Sequence[Listing], first: str) -> int:
    """Write the files that have changed, with that version in front. Return how many kinds of software it has."""
    refuse_others_page(folder)
    subfolders = {each.version: f"{_OTHER_VERSIONS}/{each.version}/" for each in listings} | {first: ""}
    counts = {each.version: _write_version(folder, each, subfolders) for each in listings}
    for file in folder.glob(f"{_OTHER_VERSIONS}/*/{JSON_FILE}"):
        if is_version(file.parent.name) and not subfolders.get(file.parent.name):
            for name in (*_pages_in(file.parent), "index.html", JSON_FILE):
                (file.parent / name).unlink(missing_ok=True)
    return counts[first]


def _write_version(top: Path, listing: Listing, subfolders: dict[str, str]) -> int:
    folder, software = top / subfolders[listing.version], software_in(listing)
    earlier = _pages_in(folder)
    write_atomically(folder / JSON_FILE, _as_json(listing.version, software))

    trees = sorted(set(map(_tree_of, listing.offers)))
    nodes = Nodes(trees)
    # The pages name a tree by its number, since a large one would repeat its name thousands of times.
    numbers = {tree: number for number, tree in enumerate(trees)}
    shared = {
        "listing": listing,
        "nodes": nodes,
        "seen": {node: [numbers[tree] for tree in seen] for node, seen in nodes.trees_by_node().items()},
        "number_of": lambda offer: numbers[_tree_of(offer)],
        "subfolders": subfolders,
    }
    up = "../" * subfolders[listing.version].count("/")
    for each in software:
        text = _templates().get_template("software.html.j2").render(shared, software=each, top=f"../{up}")
        write_atomically(folder / page_of(each.name), text.encode(errors="replace"))
    text = _templates().get_template("index.html.j2").render(shared, software=software, top=up or "./")
    write_atomically(folder / "index.html", text.encode(errors="replace"))
    for page in earlier - {page_of(each.name) for each in software}:
        (folder / page).unlink(missing_ok=True)
    return len(software)


def _as_json(version: str, software: list[Software]) -> str:
    listed = []
    trees: set[str] = set()
    for each in software:
        versions = []
        for module in each.versions:
            trees.update(build.tree for build in module.builds)
            fields = ("module", "is_default", "deprecation", "licence", "size", "findings", "aliases")
            evidence = {build.tree: build.evidence for build in module.builds}
            versions.append({**{name: getattr(module, name) for name in fields}, "evidence": evidence})
        about = {"name": each.name, "description": each.description, "homepage": each.homepage}
        listed.append({**about, "versions": versions, "page": page_of(each.name)})
    ordered = sorted(trees, key=lambda tree: (kind_of(tree), not tree.endswith("/generic"), tree))
    content = {"format": FORMAT, "version": version, "trees": ordered, "software": listed}
    return json.dumps(content, separators=(",", ":")) + "\n"


def page_of(name: str) -> str:
    """Return a path that needs no quoting, and differs from every other even where case is ignored."""
    plain = re.sub(r"[^a-z0-9-]+", "_", name.lower())[:60]
    return f"software/{plain}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}.html"


def _pages_in(folder: Path) -> set[str]:
    pages = stored.read(folder / JSON_FILE, FORMAT, lambda file: {page_of(each["name"]) for each in file["software"]})
    return pages or set()


@cache
def _templates() -> jinja2.Environment:
    folder = Path(__file__).parent
    loader = jinja2.FileSystemLoader(folder)
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, auto_reload=False)
    templates.tests["web_address"] = lambda text: bool(text and re.fullmatch(r"https?://\S+", text))
    style, script = (folder / "style.css").read_text(), (folder / "page.js").read_text()
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    templates.globals.update(json_file=JSON_FILE, style=style, script=script, script_hash=script_hash)
    templates.globals.update(page_of=page_of, built_for=_built_for, label_of=label_of)
    templates.globals.update(quote=shlex.quote, in_units=in_units)
    return templates


def _tree_of(offer: Offer) -> str:
    return SITE + offer.tree if offer.is_sites else offer.tree


def _built_for(offer: Offer) -> str:
    if is_common(offer.tree):
        return f"any {offer.tree.partition('/')[0]} CPU"
    return short_name(offer.tree)
