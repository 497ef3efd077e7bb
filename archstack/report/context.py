"""What a reader needs beside the numbers: where and how they were measured, and what they are not."""

from collections.abc import Callable

from archstack.plumbing.console import printable
from archstack.report import paper
from archstack.report.ratios import grouped
from archstack.report.text import code_name, counted, distinct
from archstack.studies.results import Host, Point, Results

PORT_CAVEAT = "The port is archstack's own code. Its timings are neither the paper's nor LLNL's figure of merit."
_SWITCH = {True: "on", False: "off", None: "unknown"}


def host_text(host: Host) -> str:
    return printable(f"{host.cpu}, {counted(host.cores, 'core')}, SMT {_SWITCH[host.smt]}, turbo {_SWITCH[host.turbo]}")


def facts(results: Results) -> list[tuple[str, str]]:
    points = results.points
    hosts = distinct(_named(point.host) for point in points if point.host)
    found = [("Host", host) for host in hosts or ["not recorded"]]
    found += [("Target", ", ".join(distinct(printable(point.target) for point in points)) or "not recorded")]
    found += [("Module", text) for text in _each(points, lambda point: point.module)]
    found += [("Flags", text) for text in _each(points, lambda point: point.flags)]
    if (most := max((point.nodes for point in points), default=1)) > 1:
        launchers = ", ".join(distinct(printable(point.launcher) for point in points if point.launcher))
        found += [("Nodes", f"up to {most}, with {launchers}; the cores above are those of each node")]
    if loads := [point.load for point in points if point.load is not None]:
        found += [("Load", f"{min(loads):.1f} to {max(loads):.1f} busy processes before the runs, ours among them")]
    matrix = ""
    if results.paper:
        matrix = "; the study's full matrix, not fitted to this machine"
    found += [("Runs", f"{results.repetitions} of each point{matrix}")]
    return found + [("Note", printable(text)) for text in results.left_out]


def caveats(results: Results) -> list[str]:
    found = []
    if any(point.code == "port" for point in results.points):
        found.append(f"{PORT_CAVEAT} Its gradient recomputes values by custom rules, unlike the paper's.")
    if len({point.host for point in results.points if point.host}) > 1:
        found.append("The points come from several hosts, so a ratio may compare two machines.")
    if results.points and all(point.own for point in results.points):
        return found
    return [*found, paper.summary()]


def _named(host: Host) -> str:
    if host.name:
        return f"{printable(host.name)}: {host_text(host)}"
    return host_text(host)


def _each(points: list[Point], field: Callable[[Point], str]) -> list[str]:
    """Each value; and where there are several, whose it is."""
    users = grouped(filter(field, points), field)
    if len(users) < 2:
        return [printable(value) for value in users] or ["not recorded"]
    return [f"{printable(value)} ({', '.join(distinct(map(_build, group)))})" for value, group in users.items()]


def _build(point: Point) -> str:
    return f"{code_name(point.code)} {printable(point.target)}".strip()
