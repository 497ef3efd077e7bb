"""Write a catalogue: one table to search, a page for each software, and the same as JSON."""

import base64
import hashlib
import json
import re
import shlex
from collections.abc import Iterable
from html import escape
from pathlib import Path

from archstack.catalogue import Offer
from archstack.catalogue.content import Software, Version, software_in
from archstack.errors import InputError
from archstack.model.repository import ModuleRules
from archstack.model.trees import TreeKind, is_common, kind_of, short_name
from archstack.plumbing import stored
from archstack.plumbing.console import in_units
from archstack.plumbing.files import write_atomically

FORMAT = 1
JSON_FILE = "catalogue.json"
# A browser takes seconds to lay out thousands of rows, so the others wait for a search or a click.
ROWS_AT_FIRST = 200
MAX_SUMMARY = 120
_STYLE, _SCRIPT = (Path(__file__).with_name(name).read_text() for name in ("style.css", "search.js"))
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_KINDS = {TreeKind.COMMON: "Any CPU", TreeKind.CPU: "CPU", TreeKind.ACCELERATOR: "CPU and GPU"}
_MEANINGS = {
    "tested": "Its checks ran and passed.",
    "compiled": "It was built and audited, but its checks have not run on such hardware.",
    "rehearsed": "It was built from a stand-in for its source.",
    "failed": "It has failed a check since it was built.",
    "unknown": "It has no record.",
}


def refuse_others_page(folder: Path) -> None:
    if (folder / "index.html").exists() and not (folder / JSON_FILE).exists():
        raise InputError(f"{folder} has an index.html that is no catalogue. Choose another folder.")


def write(folder: Path, version: str, offers: Iterable[Offer], rules: ModuleRules, is_mirror: bool = False) -> int:
    """Write only the files that have changed, and return how many kinds of software there are."""
    refuse_others_page(folder)
    software = software_in(offers, rules)
    earlier = _pages_in(folder)
    trees = {tree for each in software for module in each.versions for tree in module.evidence}
    ordered = sorted(trees, key=lambda tree: (kind_of(tree), not tree.endswith("/generic"), tree))
    listed = [{**vars(each), "page": page_of(each.name)} for each in software]
    content = {"format": FORMAT, "version": version, "trees": ordered, "software": listed}
    write_atomically(folder / JSON_FILE, json.dumps(content, default=vars, separators=(",", ":")) + "\n")
    for each in software:
        write_atomically(folder / page_of(each.name), _software_page(each, version, is_mirror))
    write_atomically(folder / "index.html", _table_page(software, ordered, version))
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


def _page(title: str, body: str) -> bytes:
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{_SCRIPT_HASH}'">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
<main>
{body}
</main>
</html>
""".encode(errors="replace")


def _tree_name(tree: str) -> str:
    return f"any {tree.partition('/')[0]}" if is_common(tree) else short_name(tree)


def _table_page(software: list[Software], trees: list[str], version: str) -> bytes:
    heads = "".join(
        f'<th scope="col" title="{_KINDS[kind_of(tree)]}"><span>{escape(_tree_name(tree))}</span>' for tree in trees
    )
    options = "".join(f"<option>{escape(_tree_name(tree))}</option>" for tree in trees)
    rows = "\n".join(_row(each, trees, number >= ROWS_AT_FIRST) for number, each in enumerate(software))
    body = f"""<h1>Software in version {escape(version)}</h1>
<p>A tick means that the software was built for that target. A host gets the best target that it can run, and also
sees what was built for <i>generic</i> and for <i>any</i> CPU. The same is in <a href="{JSON_FILE}">a JSON file</a>.</p>
<form role="search">
<label>Search
<input type="search" id="words" autofocus placeholder="name or purpose"></label>
<label>Built for <select id="target"><option value="">all targets</option>{options}</select></label>
</form>
<p><span id="count" role="status"></span> <button id="all" hidden>Show all</button></p>
<noscript><style>tr[hidden] {{ display: table-row }} form {{ display: none }}</style></noscript>
<div class="wide" tabindex="0" role="region" aria-label="Software by target">
<table data-most="{ROWS_AT_FIRST}"><thead><tr><th scope="col">Software</th>{heads}</tr></thead><tbody>
{rows}
</tbody></table></div>
<script>{_SCRIPT}</script>"""
    return _page(f"Software in version {version}", body)


def _row(software: Software, trees: list[str], is_hidden: bool) -> str:
    built = {tree for each in software.versions for tree in each.evidence}
    words = " ".join([*(each.module for each in software.versions), software.description])
    summary = software.description
    summary = summary if len(summary) <= MAX_SUMMARY else f"{summary[:MAX_SUMMARY].rpartition(' ')[0]} …"
    mark = ' <span class="mark">deprecated</span>' if all(each.deprecation for each in software.versions) else ""
    link = f'<a href="{page_of(software.name)}">{escape(software.name)}</a>{mark}'
    cells = "".join("<td>✓" if tree in built else "<td>" for tree in trees)
    start = f'<tr data-words="{escape(words)}"{" hidden" if is_hidden else ""}>'
    return f'{start}<th scope="row">{link}<small>{escape(summary)}</small></th>{cells}</tr>'


def _software_page(software: Software, version: str, is_mirror: bool) -> bytes:
    parts = [f'<p><a href="../index.html">All software in version {escape(version)}</a></p>']
    parts += [f"<h1>{escape(software.name)}</h1>", f"<p>{escape(software.description)}</p>"]
    if software.homepage and re.fullmatch(r"https?://\S+", software.homepage):
        parts.append(f'<p><a href="{escape(software.homepage)}" rel="noreferrer">{escape(software.homepage)}</a></p>')
    parts += [_version_section(each, is_mirror) for each in software.versions]
    return _page(software.name, "\n".join(parts))


def _version_section(version: Version, is_mirror: bool) -> str:
    name = shlex.quote(version.module)
    commands = [f"archstack pull MIRROR {name} --allowed-signers FILE"] if is_mirror else []
    commands.append(f"module load {name}")
    mark = ' <span class="mark">default</span>' if version.is_default else ""
    notice = f'<p class="notice"><b>Deprecated.</b> {escape(version.deprecation)}</p>' if version.deprecation else ""
    rows = "".join(
        f'<tr><th scope="row">{escape(_tree_name(tree))}<td><b>{escape(level)}</b>. {_MEANINGS.get(level, "")}'
        for tree, level in version.evidence.items()
    )
    text = escape("\n".join(commands))
    return f"""<section><h2>{escape(version.module.partition("/")[2])}{mark}</h2>{notice}
<pre>{text}</pre>
<p>Licence: {escape(version.licence or "not recorded")}. Size: {in_units(version.size)}.</p>
<table class="evidence"><thead><tr><th scope="col">Built for</th><th scope="col">Evidence</th></tr></thead>
<tbody>{rows}</tbody></table></section>"""
