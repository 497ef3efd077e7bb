"""Draws panels as PNGs. Each is drawn alone, so that the page can stack them on a phone."""

import io
import logging
import math
import os
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from archstack.report import paper
from archstack.report.panels import OVERHEAD, Panel, Trace
from archstack.report.text import MODE_NAMES, distinct

# Matplotlib falls back on a temporary folder where the home is unusable, but says so as it is imported. It also
# fails on a back end that only a notebook knows, although none is used here.
logging.getLogger("matplotlib").setLevel(logging.ERROR)
os.environ.pop("MPLBACKEND", None)

import matplotlib.style  # noqa: E402
from matplotlib import ticker  # noqa: E402
from matplotlib.axes import Axes  # noqa: E402
from matplotlib.backends.backend_agg import FigureCanvasAgg  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402
from matplotlib.layout_engine import ConstrainedLayoutEngine  # noqa: E402
from matplotlib.lines import Line2D  # noqa: E402
from matplotlib.patches import Patch  # noqa: E402
from PIL import Image, PngImagePlugin  # noqa: E402

_INCHES, _DPI = 4.5, 140
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MODE_COLOURS = {"forward": _COLOURS[0], "gradient": _COLOURS[1]}
_MARKERS = {"forward": "o", "gradient": "s"}
_GREY, _BAND, _RED = "#666666", "#e6e6e6", "#b00020"
_STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#dddddd",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 5,
}
_BEHIND_LABEL = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
Legend = dict[str, Any]


def draw(panel: Panel) -> Image.Image:
    with _figure(_INCHES, max(3.2, 1.6 + 0.4 * len(panel.categories))) as figure:
        axes = figure.subplots()
        legend = _bars(axes, panel) if panel.categories else _curves(axes, panel)
        if panel.paper_range:
            (axes.axvspan if panel.categories else axes.axhspan)(*panel.paper_range, color=_BAND, zorder=0, linewidth=0)
            legend[f"paper, at 64 cores: {paper.LABEL}"] = Patch(color=_BAND)
        figure.suptitle(panel.title, x=0.02, ha="left", fontsize=11, fontweight="bold")
        axes.set_title(
            textwrap.fill(panel.subject, 42 if panel.categories else 54), loc="left", fontsize=9, color=_GREY
        )
        columns = min(len(legend), 1 if max(map(len, legend), default=0) > 26 and len(legend) < 4 else 3)
        if max(map(len, legend), default=0) > 16:
            columns = min(columns, 2)
        if legend:
            figure.legend(legend.values(), legend, loc="outside lower center", ncols=columns, columnspacing=1)
            figure.set_figheight(figure.get_figheight() + 0.17 * max(0, math.ceil(len(legend) / columns) - 2))
        return _image(figure)


def sheet(title: str, captions: list[str], images: list[Image.Image]) -> Image.Image:
    """All the panels of a study, two abreast, under a heading that lets the picture stand alone."""
    lines = [line for caption in captions for line in textwrap.wrap(caption, 130)]
    with _figure(2 * _INCHES, height := 0.5 + 0.18 * len(lines)) as figure:
        figure.text(0.01, 1 - 0.08 / height, title, va="top", fontsize=13, fontweight="bold")
        figure.text(0.01, 1 - 0.38 / height, "\n".join(lines), va="top", color=_GREY, linespacing=1.35)
        heading = _image(figure)
    rows = [[heading], *(images[start : start + 2] for start in range(0, len(images), 2))]
    heights = [max(image.height for image in row) for row in rows]
    whole = Image.new("RGB", (heading.width, sum(heights)), "white")
    for index, row in enumerate(rows):
        for column, image in enumerate(row):
            whole.paste(image, (column * image.width, sum(heights[:index])))
    return whole


def png(image: Image.Image, software: str) -> bytes:
    info, data = PngImagePlugin.PngInfo(), io.BytesIO()
    info.add_text("Software", software)
    # A palette cuts the size by half. This method keeps white white.
    image.quantize(192, Image.Quantize.MAXCOVERAGE).save(data, "PNG", pnginfo=info, optimize=True)
    return data.getvalue()


@contextmanager
def _figure(width: float, height: float) -> Iterator[Figure]:
    """The user's matplotlibrc has no say, and a glyph that the font lacks is no cause for a warning."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield Figure((width, height), _DPI, layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.05))


def _image(figure: Figure) -> Image.Image:
    data, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    return Image.frombytes("RGBA", size, data).convert("RGB")


def _curves(axes: Axes, panel: Panel) -> Legend:
    names = distinct(trace.name for trace in sorted(panel.traces, key=lambda trace: trace.is_paper))
    colours = {name: _COLOURS[index % len(_COLOURS)] for index, name in enumerate(names)}
    legend: Legend = {name: Patch(color=colour) for name, colour in colours.items()}
    modes = [mode for mode in MODE_NAMES if any(trace.mode == mode for trace in panel.traces)]
    if modes[1:] or (not names and panel.title != OVERHEAD):
        for mode in modes:
            legend[MODE_NAMES[mode]] = _key(_line(mode, _GREY if names else _MODE_COLOURS[mode], bool(names)))
    for trace in panel.traces:
        style = _line(trace.mode, colours.get(trace.name, _MODE_COLOURS[trace.mode]), bool(names and modes[1:]))
        if trace.is_paper:
            style |= {"linestyle": ":", "marker": "+", "alpha": 0.7}
            legend[f"paper: {paper.LABEL}"] = _key(style, color=_GREY)
        legend |= _curve(axes, trace, style)
    if panel.ideal and panel.ideal[0] != panel.ideal[1]:
        (legend["ideal"],) = axes.plot(*zip(*panel.ideal, strict=True), color="#999999", linewidth=0.8, zorder=1)
    _scale_cores(axes, sorted({mark.place for trace in panel.traces for mark in trace.marks}))
    _scale_values(axes, panel)
    return legend


def _key(style: dict[str, Any], **changes: Any) -> Line2D:
    return Line2D([], [], **style | changes)


def _line(mode: str, colour: str, dashed_gradient: bool) -> dict[str, Any]:
    return {
        "color": colour,
        "marker": _MARKERS[mode],
        "linestyle": "--" if dashed_gradient and mode == "gradient" else "-",
    }


def _curve(axes: Axes, trace: Trace, style: dict[str, Any]) -> Legend:
    legend: Legend = {}
    axes.plot([mark.place for mark in trace.marks], [mark.value or math.nan for mark in trace.marks], **style)
    for index, mark in enumerate(trace.marks):
        if mark.value is None:
            # It has no value, so it sits on the axis.
            cross: dict[str, Any] = {"marker": "X", "color": _RED, "linestyle": "", "markersize": 8}
            axes.plot(mark.place, 0, transform=axes.get_xaxis_transform(), clip_on=False, zorder=5, **cross)
            legend["failed"] = _key(cross)
            continue
        if mark.extent and not trace.is_paper:
            axes.vlines(mark.place, *mark.extent, color=style["color"], linewidth=1)
        if mark.oversubscribed:
            hollow: dict[str, Any] = style | {"linestyle": "", "markerfacecolor": "white", "markersize": 6}
            axes.plot(mark.place, mark.value, **hollow)
            legend["oversubscribed"] = _key(hollow, color=_GREY, marker="o")
        if mark.label:
            side = "left"
            if index != 0:
                side = "right" if index == len(trace.marks) - 1 else "center"
            label = mark.label.partition(" (")[0] if trace.marks[2:] else mark.label.replace(" (", "\n(")
            top = (mark.place, mark.extent[1] if mark.extent else mark.value)
            lift = 14 if index > 3 else 6  # the last points of a long curve lie close together
            axes.annotate(label, top, (0, lift), textcoords="offset points", ha=side, fontsize=8, bbox=_BEHIND_LABEL)
    return legend


def _scale_cores(axes: Axes, cores: list[int]) -> None:
    axes.set_xscale("log")
    axes.set_xlim(cores[0] / (margin := max(cores[-1] / cores[0], 2) ** 0.07), cores[-1] * margin)
    ticks = [cores[-1]]
    for count in reversed(cores):
        if ticks[-1] / count > margin:
            ticks.append(count)
    axes.set_xticks(ticks, map(str, ticks))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_xlabel("cores (ranks x threads)")


def _scale_values(axes: Axes, panel: Panel) -> None:
    marks = [mark for trace in panel.traces for mark in trace.marks]
    values = [value for mark in marks if mark.value for value in mark.extent or [mark.value]]
    values += [*(value for _, value in panel.ideal), *(panel.paper_range or ())]
    low, high = min(values, default=1), max(values, default=1)
    if panel.is_logarithmic and high > 4 * low:
        axes.set_yscale("log")
        axes.set_ylim(low / (high / low) ** 0.08, high * (high / low) ** 0.16)
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axes.yaxis.set_minor_locator(ticker.NullLocator())
    else:
        axes.set_ylim(0, high * (1.3 if any(mark.label for mark in marks) else 1.1))
    axes.yaxis.set_major_formatter("{x:g}")
    has_grind = panel.unit == "seconds" and any(mark.label for mark in marks)
    axes.set_ylabel(f"{panel.unit} (labels: grind time)" if has_grind else panel.unit)
    axes.grid(axis="y")


def _bars(axes: Axes, panel: Panel) -> Legend:
    traces = sorted(panel.traces, key=lambda trace: trace.mode)
    legend: Legend = {MODE_NAMES[trace.mode]: Patch(color=_MODE_COLOURS[trace.mode]) for trace in traces}
    if panel.title == OVERHEAD:
        legend.clear()
    thickness, longest = min(0.8 / len(traces), 0.5), 0.0
    for index, trace in enumerate(traces):
        colour = _MODE_COLOURS[trace.mode]
        for mark in trace.marks:
            place = mark.place + (index - (len(traces) - 1) / 2) * thickness
            end = mark.extent[1] if mark.extent else mark.value or 0
            longest = max(longest, end)
            hatched: dict[str, Any] = {"hatch": "////", "edgecolor": "white", "linewidth": 0}
            axes.barh(place, mark.value or 0, 0.92 * thickness, color=colour, **hatched if mark.oversubscribed else {})
            if mark.oversubscribed:
                legend["oversubscribed"] = Patch(facecolor=_GREY, **hatched)
            if mark.extent:
                axes.hlines(place, *mark.extent, color="black", linewidth=1)
            label, ink = mark.label, "black"
            if not mark.value:
                label, ink = f"{MODE_NAMES[trace.mode]} failed" if traces[1:] else "failed", _RED
            axes.annotate(label, (end, place), (4, 0), textcoords="offset points", va="center", fontsize=8, color=ink)
    axes.set_yticks(range(len(panel.categories)), [textwrap.fill(text, 20) for text in panel.categories])
    axes.set_ylim(len(panel.categories) - 0.5, -0.5)
    # Room for the labels, each of whose characters takes about a fiftieth of the axis.
    room = min(0.03 + 0.023 * max(len(mark.label) for trace in traces for mark in trace.marks), 0.6)
    axes.set_xlim(0, max((longest or 1) / (1 - room), 1.05 * max(panel.paper_range or [0])))
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel(panel.unit)
    return legend
