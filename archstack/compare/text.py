"""A file or pipe as lines of text: read once, in bounded memory, however it was saved."""

import codecs
import io
import math
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from archstack.errors import InputError, trying_to

MAX_LINE_LENGTH = 65_536
_CHUNK = 16_384
# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_ENCODING_OF_MARK = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UNPACKER_OF_MARK = {b"\x1f\x8b": "zcat", b"BZh9": "bzcat", b"\xfd7zXZ": "xzcat", b"\x28\xb5\x2f\xfd": "zstdcat"}
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")
NUMBER = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:nan(?:\(\w*\))?|inf(?:inity)?))"
_NAN_WITH_PAYLOAD = re.compile(r"[-+]?nan\(\w*\)", re.IGNORECASE)
_ENDED = re.compile(r"(?:e[-+][0-9]{2,3}|nan|inf|\))$", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    text: str
    is_ended: bool


class Source(NamedTuple):
    """`lines` leaves out comments and blank lines. `notes` collects what the reader should know about the file."""

    name: str
    lines: Iterator[Line]
    notes: list[str]

    def error(self, line: Line, cause: str, remedy: str) -> InputError:
        return InputError(f"{self.name}, line {line.number}: {cause}. {remedy}")

    def note_cut(self, line: Line) -> None:
        self.notes.append(f"line {line.number} is cut off, and was left out: {quote(line.text)}")

    def nothing_to_compare(self, cause: str) -> InputError:
        details = "".join(f" Its {note}." for note in self.notes if note.startswith("line "))
        return InputError(f"{self.name} {cause}.{details} Check that the run finished, and compare its whole output.")


def quote(text: str) -> str:
    if len(text) > 60:
        text = f"{text[:30]} ... {text[-25:]}"
    return repr(text)


def display_name(path: str) -> str:
    if path == "-":
        return "standard input"
    return os.fsencode(path).decode(errors="backslashreplace")


def read_lines(path: str) -> Iterator[Line]:
    """`-` is standard input."""
    name = display_name(path)
    remedy = "Name a run's output file, or - for stdin."
    with trying_to(f"read {name}", remedy), open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
        yield from _split(_decode(file, name), name)


def with_last(lines: Iterator[Line]) -> Iterator[tuple[Line, bool]]:
    """Each line, and whether it is the last."""
    if (held := next(lines, None)) is not None:
        for line in lines:
            yield held, False
            held = line
        yield held, True


def _decode(file: io.BufferedReader, name: str) -> Iterator[str]:
    start = file.peek()
    for mark, unpacker in _UNPACKER_OF_MARK.items():
        if start.startswith(mark):
            raise InputError(f"{name} is compressed. Unpack it, or pass <({unpacker} {name}) in its place.")
    encoding = next((encoding for mark, encoding in _ENCODING_OF_MARK.items() if start.startswith(mark)), "utf-8")
    # Only ASCII carries meaning, so a comment in some other encoding does no harm.
    with io.TextIOWrapper(file, encoding, errors="replace") as text:
        while chunk := text.read(_CHUNK):
            yield chunk


def _split(chunks: Iterator[str], name: str) -> Iterator[Line]:
    number, rest = 0, ""
    for chunk in chunks:
        if "\0" in chunk:
            at = number + 1 + chunk.count("\n", 0, chunk.index("\0"))
            raise InputError(
                f"{name} is not text: line {at} holds a zero byte. Name a run's text output. "
                "If it is UTF-16 without a byte-order mark, save it as UTF-8; if a crash damaged it, delete that line."
            )
        texts = _plain(rest + chunk).split("\n")
        # A chunk is shorter than the limit, so only the line that began in an earlier one can pass it.
        if len(texts[0]) > MAX_LINE_LENGTH:
            raise InputError(
                f"{name}, line {number + 1}: longer than the limit of {MAX_LINE_LENGTH:,} characters. "
                "Name a run's text output, or delete that line."
            )
        rest = texts.pop()
        for text in texts:
            number += 1
            if text := text.partition("#")[0].strip():
                yield Line(number, text, True)
    if text := rest.partition("#")[0].strip():
        yield Line(number + 1, text, "#" in rest)


def _plain(text: str) -> str:
    """Joined files have byte-order marks in the middle, DOS files end in Ctrl-Z, and web pages have no-break spaces."""
    return _COLOUR_CODE.sub("", text).replace("\ufeff", "").replace("\x1a", "").replace("\xa0", " ")


def to_float(text: str) -> float:
    """Raises ValueError."""
    try:
        return float(text)
    except ValueError:
        if _NAN_WITH_PAYLOAD.fullmatch(text):
            return math.nan
        raise


def ends_whole(text: str) -> bool:
    """A number printed with %e shows by its exponent that no digit is missing."""
    return _ENDED.search(text) is not None
