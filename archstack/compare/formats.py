"""Recognises what two files are, and hands them to that format's comparison."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, islice

from archstack.compare import lulesh, minibude, output_data, tmlqcd
from archstack.compare.result import Comparison
from archstack.compare.text import Source, display_name, quote, read_lines
from archstack.compare.tolerances import Tolerances
from archstack.errors import InputError

MAX_PREAMBLE = 10_000


@dataclass(frozen=True)
class Format:
    name: str
    signature: re.Pattern[str]
    compare: Callable[[Source, Source, Tolerances], Comparison]
    options: tuple[str, ...]


TMLQCD = Format("tmLQCD", output_data.SIGNATURE, tmlqcd.compare, ("plaquette", "dh"))
LULESH = Format("LULESH", lulesh.SIGNATURE, lulesh.compare, ("energy", "gradient"))
MINIBUDE = Format("miniBUDE", minibude.SIGNATURE, minibude.compare, ("energy",))


def compare_files(path_a: str, path_b: str, tolerances: Tolerances) -> Comparison:
    if path_a == path_b == "-":
        raise InputError("Only one of A and B can be standard input. Name a file, or use <(command), for the other.")
    (kind, a), (kind_b, b) = _recognise(path_a), _recognise(path_b)
    if kind is not kind_b:
        raise InputError(
            f"{a.name} is {kind.name} output, but {b.name} is {kind_b.name} output. Compare two runs of one program."
        )
    comparison = kind.compare(a, b, tolerances)
    comparison.kind, comparison.names = kind.name, (a.name, b.name)
    if overlap := comparison.overlap:
        for source, count in ((a, overlap.only_in_a), (b, overlap.only_in_b)):
            if count:
                source.notes.append(f"has {overlap.counted(count)} that the other file lacks")
    comparison.notes += [f"{side}: {note}" for side, source in (("A", a), ("B", b)) for note in source.notes]
    comparison.notes += [
        f"--{name} does not apply to {kind.name}" for name in tolerances.chosen if name not in kind.options
    ]
    return comparison


def _recognise(path: str) -> tuple[Format, Source]:
    name, lines = display_name(path), read_lines(path)
    first = damaged = None
    for skipped, line in enumerate(islice(lines, MAX_PREAMBLE)):
        first = first or line
        # A lone number could be anything, further down in a job's log.
        if not skipped and minibude.ENERGY.fullmatch(line.text) and not line.text.isdecimal():
            return MINIBUDE, Source(name, chain([line], lines), [])
        for kind in (TMLQCD, LULESH, MINIBUDE):
            if kind.signature.search(line.text):
                source = Source(name, chain([line], lines), [])
                if kind is TMLQCD and damaged:
                    raise source.error(damaged, "this is no trajectory", "Mend the line, or put # before it.")
                if kind is TMLQCD and skipped:
                    source.notes.append(f"the text before line {line.number} is taken as a heading")
                return kind, source
        # A damaged first trajectory must not pass for a heading.
        if not damaged and line.text.split(maxsplit=1)[0].isdecimal():
            damaged = line
    if first is None:
        raise InputError(f"{name} is empty, or holds only comments. Check that the run started, and name its output.")
    raise InputError(
        f"{name} is not recognised in its first {MAX_PREAMBLE:,} lines; it starts with {quote(first.text)}. Give "
        "tmLQCD's output.data, LULESH's or miniBUDE's standard output, or an energies.out, as the program wrote it."
    )
