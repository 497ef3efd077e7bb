"""Reads tmLQCD's output.data.

A line is: trajectory, plaquette, dH, exp(-dH), two solver counts for each monomial, accepted, seconds, and the
rectangle if the gauge action has one. So an odd number of columns means that there is a rectangle.
"""

import re
from collections.abc import Iterator

from archstack.compare.text import NUMBER, Line, Source, ends_whole, quote, to_float, with_last

# plaquette, dH, exp(-dH), seconds, rectangle, accepted, the number of columns
Values = tuple[float, float, float, float, float, bool, int]

SIGNATURE = re.compile(rf"^[0-9]{{8}}\s+[01]\.|^[0-9]+(?:\s+{NUMBER}){{3}}\s+-?[0-9]+\s+{NUMBER}")
_START_OF_RECORD = re.compile(r"(?=[0-9]{8} +[01]\.[0-9]{12} )")
_ONLY_NUMBERS = re.compile(r"[-+.0-9einaf\s]+", re.IGNORECASE)
_MAX_DIGITS = 10  # of a C int
_FIXED_COLUMNS = 6


def has_rectangle(columns: int) -> bool:
    return columns % 2 == 1


def monomials(columns: int) -> int:
    return (columns - _FIXED_COLUMNS) // 2


def trajectories(source: Source) -> Iterator[tuple[int, Values]]:
    previous: list[str] = []
    interruptions = 0
    for line, is_last in with_last(source.lines):
        fields = line.text.split()
        if is_last and _is_cut(line, previous):
            source.note_cut(line)
            break
        try:
            record = _parse(fields)
        except ValueError as error:
            # A rerun appends straight to the line on which a killed job stopped.
            starts = (match.start() for match in _START_OF_RECORD.finditer(line.text))
            if not (start := next((at for at in starts if _is_record(line.text[at:].split())), 0)):
                raise source.error(line, str(error), "Mend the line, or put # before it.") from None
            fields = line.text[start:].split()
            record = _parse(fields)
            interruptions += 1
            if interruptions == 1:
                source.note_cut(line._replace(text=line.text[:start]))
        previous = fields
        yield record
    if interruptions > 1:
        source.notes.append(f"{interruptions:,} lines in all were cut off and then continued by a rerun")


def _parse(fields: list[str]) -> tuple[int, Values]:
    columns = len(fields)
    if columns < _FIXED_COLUMNS:
        raise ValueError(f"a trajectory has at least {_FIXED_COLUMNS} columns, but this has {columns}")
    if not fields[0].isdecimal() or len(fields[0]) > _MAX_DIGITS:
        raise ValueError(f"{quote(fields[0])} is not a trajectory number")
    flag = columns - 2 - columns % 2
    # A solver that fails counts -1. Seconds have a decimal point, which tells them from a count.
    counts = "".join(fields[4:flag]).replace("-", "")
    if fields[flag] not in ("0", "1") or fields[flag + 1].isdecimal() or (counts and not counts.isdecimal()):
        raise ValueError("columns 5 and up are not pairs of solver counts, 0 or 1, seconds and an optional rectangle")
    texts = fields[1], fields[2], fields[3], fields[flag + 1], fields[-1] if columns % 2 else "0"
    try:
        plaquette, dh, weight, seconds, rectangle = map(to_float, texts)
    except ValueError:
        wrong = next(text for text in texts if not re.fullmatch(NUMBER, text))
        raise ValueError(f"{quote(wrong)} is not a number") from None
    return int(fields[0]), (plaquette, dh, weight, seconds, rectangle, fields[flag] == "1", columns)


def _is_record(fields: list[str]) -> bool:
    try:
        _parse(fields)
    except ValueError:
        return False
    return True


def _is_cut(line: Line, previous: list[str]) -> bool:
    """A newline proves little, since editors and `echo` add one, and its absence too: so look at the columns."""
    fields = line.text.split()
    if not _is_record(fields):
        return _ONLY_NUMBERS.fullmatch(line.text) is not None and (
            not line.is_ended or len(fields) < len(previous) or not ends_whole(line.text)
        )
    if has_rectangle(len(previous)) and len(fields) == len(previous) - 1:
        return True
    return not ends_whole(line.text) and (not line.is_ended or (bool(previous) and ends_whole(previous[-1])))
