"""The files of a report: the page, and one PNG for each study."""

import base64
import re
from pathlib import Path

import jinja2

from archstack.errors import InputError
from archstack.plumbing.console import printable
from archstack.report import context, plots, table
from archstack.report.document import MAKER, PAGE_NAME
from archstack.report.panels import Panel, description, panels_of
from archstack.report.text import distinct
from archstack.studies.results import Results

MAX_PANELS = 120
MAX_TRACES = 40  # curves, or rows of bars, in one panel


def report_files(studies: list[Results]) -> dict[str, bytes]:
    planned = [panels_of(results) for results in studies]
    _check_size([panel for panels in planned for panel in panels])
    files, sections = {}, []
    for name, title, results, panels in zip(_names(studies), _titles(studies), studies, planned, strict=True):
        images = [plots.draw(panel) for panel in panels]
        if images:
            files[f"{name}.png"] = plots.png(plots.sheet(f"Study {title}", _captions(results), images), MAKER)
        tables = table.tables(results)
        sections.append(
            {
                "name": name,
                "title": title,
                "facts": context.facts(results),
                "caveats": context.caveats(results),
                "plots": [
                    (description(panel), image.size, base64.b64encode(plots.png(image, MAKER)).decode())
                    for panel, image in zip(panels, images, strict=True)
                ],
                "tables": tables,
                "legend": table.legend(tables),
            }
        )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(Path(__file__).with_name("page.html.j2").read_text(encoding="utf-8"))
    return {PAGE_NAME: template.render(maker=MAKER, sections=sections, words=table.WORDS).encode(), **files}


def _check_size(panels: list[Panel]) -> None:
    if len(panels) > MAX_PANELS:
        raise InputError(f"These studies need over {MAX_PANELS} plots. Name fewer, or leave out --out.")
    if any(max(len(panel.traces), len(panel.categories)) > MAX_TRACES for panel in panels):
        raise InputError(
            f"A plot takes at most {MAX_TRACES} curves or rows of bars. Split the study, or leave out --out."
        )


def _titles(studies: list[Results]) -> list[str]:
    """Return the studies' names, numbered in the order given where several have the same."""
    names = [printable(results.study, 60) for results in studies]
    titles = []
    for position, name in enumerate(names, start=1):
        if names.count(name) == 1:
            titles.append(name)
        else:
            titles.append(f"{name}, run {names[:position].count(name)}")
    return titles


def _names(studies: list[Results]) -> list[str]:
    """Safe as file names, and distinct even where a file system ignores case."""
    names: dict[str, str] = {}
    for results in studies:
        name = stem = re.sub("[^A-Za-z0-9]+", "-", results.study)[:60].strip("-") or "study"
        copy = 1
        while name.lower() in names:
            name = f"{stem}-{(copy := copy + 1)}"
        names[name.lower()] = name
    return list(names.values())


def _captions(results: Results) -> list[str]:
    hosts = distinct(context.host_text(point.host) for point in results.points if point.host)
    captions = [f"{printable('; '.join(hosts), 240) or 'The host was not recorded'}."]
    if results.repetitions > 1:
        captions.append(f"Medians of {results.repetitions} runs. Thin lines span the fastest run to the slowest.")
    if any(point.grind_ns for point in results.points):
        captions.append("Figures in ns are grind times, per cycle and zone of one rank.")
    if any(point.code == "port" for point in results.points):
        captions.append(context.PORT_CAVEAT)
    return captions
