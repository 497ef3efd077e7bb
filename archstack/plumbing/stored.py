"""Read and write the files that archstack stores. Each names its format, and a later format is always refused."""

import json
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from archstack.errors import InputError
from archstack.plumbing.files import read_limited, write_atomically

T = TypeVar("T")
# What comes of taking JSON of an unexpected shape apart.
MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)
MAX_TOML_BYTES = 2**20
MAX_KEY_PARTS, MAX_DIGITS = 32, 1000
# tomllib takes memory by the square of a key's parts, and Python cannot print a number of thousands of digits.
_TOO_MANY_PARTS = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}""")
_TOO_MANY_DIGITS = re.compile(rf"(?<![0-9a-fA-F_])[0-9a-fA-F_]{{{MAX_DIGITS + 1}}}")
_validators: dict[type, Callable[[Any], Any]] = {}


def refuse_later(found: object, known: int, name: object, what: str = "format") -> None:
    """Refuse a version that is later than the known one. One that is no number raises TypeError."""
    if type(found) is not int:
        raise TypeError(f"its {what} is no number")
    if found > known:
        raise InputError(f"{name} has {what} {found}, from a later archstack. Upgrade archstack.")


def parse(data: bytes | str, known: int, name: object) -> dict[str, Any]:
    """Return a JSON object without its format. Anything but a later format raises one of MALFORMED."""
    content = json.loads(data)
    if not isinstance(content, dict):
        raise TypeError("it is no JSON object")
    refuse_later(content.pop("format"), known, name)
    return content


def read(path: Path | str, known: int, convert: Callable[[dict[str, Any]], T], remedy: str = "") -> T | None:
    """Return the converted content, or None if there is none. A damaged file is an error if it has a remedy."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (making a Path takes longer than reading)
            return convert(parse(file.read(), known, path))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, *MALFORMED) as error:
        if remedy:
            raise InputError(f"{path} is damaged ({cause_of(error)}). {remedy}") from error
        return None


def write(path: Path, format: int, content: Mapping[str, object], indent: int | None = 1) -> None:
    write_atomically(path, json.dumps({"format": format, **content}, indent=indent) + "\n")


def checked_as(kind: type[T]) -> Callable[[Any], T]:
    """Return a function that makes that dataclass of parsed JSON. A bare EasyBuild has no pydantic to do so."""
    from pydantic import TypeAdapter

    if kind not in _validators:
        _validators[kind] = TypeAdapter(kind).validate_python
    return _validators[kind]


def cause_of(error: Exception) -> str:
    """Return in a few words what is wrong with a malformed file."""
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    if hasattr(error, "errors"):
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            return f"it lacks '{where}'"
        return f"{where}: {first['msg']}"
    return str(error)


def load_toml(path: Path) -> dict[str, Any]:
    """Return the content of a user's TOML file, or refuse it with the cause."""
    text = ""
    try:
        text = read_limited(path, MAX_TOML_BYTES, "Shorten it.").decode("utf-8-sig")
        if _TOO_MANY_PARTS.search(text):
            raise InputError(f"{path} has a key with more than the limit of {MAX_KEY_PARTS} dotted parts. Shorten it.")
        if _TOO_MANY_DIGITS.search(text):
            raise InputError(f"{path} has a number with more than the limit of {MAX_DIGITS} digits. Correct it.")
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not text in UTF-8. Save it as UTF-8.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested hundreds of levels deep. Flatten it.") from error
    except tomllib.TOMLDecodeError as error:
        remedy = "Check the quotes and brackets."
        if re.search("[\N{NO-BREAK SPACE}\N{LEFT DOUBLE QUOTATION MARK}\N{LEFT SINGLE QUOTATION MARK}]", text):
            remedy = "It has a no-break space or a curly quote. Type ordinary ones."
        raise InputError(f"{path} is not valid TOML: {error}. {remedy}") from error
