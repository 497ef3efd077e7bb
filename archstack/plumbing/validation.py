"""Check a settings file against a dataclass with pydantic, and word the first mistake for the file's author."""

import dataclasses
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, TypeVar, get_args, get_type_hints

from pydantic import AfterValidator, BeforeValidator, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from archstack.errors import InputError, did_you_mean
from archstack.plumbing import stored, yamlfile

T = TypeVar("T")
Location = tuple[int | str, ...]  # keys and indices, from the top of a file

# A list of which a single item may stand alone.
OneOrMore = Annotated[list[T], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


def matching(pattern: str, what: str) -> AfterValidator:
    """Return a validator for a text that must match the pattern as a whole."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{text[:80]!r} is not {what}.")
        return text

    return AfterValidator(check)


def one_of(words: Collection[str]) -> AfterValidator:
    """Return a validator for one of these lower-case words, which may be typed in any case."""

    def check(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f"{text[:80]!r} is not known.{did_you_mean(text, words)} Choose from {', '.join(words)}.")
        return text.lower()

    return AfterValidator(check)


def parsed_by(parse: Callable[[str], object]) -> BeforeValidator:
    """Return a validator that turns a text into a value, with a function that may raise InputError."""

    def check(text: object) -> object:
        if not isinstance(text, str):
            raise ValueError(f"{text!r:.80} is not a text. Give one value, in quotes.")
        try:
            return parse(text)
        except InputError as error:
            raise ValueError(str(error)) from error

    return BeforeValidator(check)


def from_yaml(kind: type[T], document: yamlfile.Value, format: int) -> T:
    """Return the document as that dataclass. Validators get the file's folder as their context."""

    def error_at(location: Location, problem: str) -> InputError:
        return document.at(location).error(problem)

    return _validated(kind, document.plain() or {}, format, document.path.parent, error_at)


def from_toml(kind: type[T], path: Path, format: int, needs_format: bool = False) -> T:
    """Read a TOML file as that dataclass. Validators get the file's folder as their context."""

    def error_at(location: Location, problem: str) -> InputError:
        key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
        return InputError(f"{path}, key {key}: {problem}" if key else f"{path}: {problem}")

    content = stored.load_toml(path)
    if needs_format and "format" not in content:
        raise error_at((), f"the key format is missing. Start the file with the line `format = {format}`.")
    return _validated(kind, content, format, path.parent, error_at)


def _validated(
    kind: type[T], content: object, format: int, folder: Path, error_at: Callable[[Location, str], InputError]
) -> T:
    if isinstance(content, dict) and str(content.pop("format", format)) != str(format):
        raise error_at(("format",), f"this archstack reads format {format}. Upgrade it.")
    try:
        return TypeAdapter(kind).validate_python(content, extra="forbid", context=folder)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is the cause.
        first = min(error.errors(), key=lambda details: details["type"] != "unexpected_keyword_argument")
        raise error_at(first["loc"], _problem(kind, first)) from error


def _problem(kind: type, details: ErrorDetails) -> str:
    location, value = details["loc"], details["input"]
    key = next((part for part in reversed(location) if isinstance(part, str)), "the file")
    match details["type"]:
        case "unexpected_keyword_argument":
            known = _keys_at(kind, location[:-1])
            return f"unknown key {key!r}.{did_you_mean(key, known)} Known here: {', '.join(known)}."
        case "missing":
            return f"{key} must be given. Add it."
        case "value_error":
            return str(details["ctx"]["error"])
        case "dataclass_type" | "dict_type":
            return f"{key} is {value!r:.80}. Give keys with values."
        case "too_short":
            return f"{key} is empty. Give at least one value."
        case "string_type":
            return f"{key} is {value!r:.80}. Give a text, in quotes."
        case "list_type":
            return f"{key} is {value!r:.80}. Give a list, in square brackets."
    return f"{key} is {value!r:.80}. {details['msg'].replace('Input should', 'It must')}."


def _keys_at(kind: type, location: Location) -> list[str]:
    """Return the keys of the dataclass that a part of the file is read as."""
    for part in location:
        # An index, or a key of the user's choice, leads to no other dataclass.
        kind = _dataclass_in(get_type_hints(kind).get(str(part))) or kind
    return [field.name for field in dataclasses.fields(kind)]


def _dataclass_in(annotation: object) -> type | None:
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return annotation
    return next(filter(None, map(_dataclass_in, get_args(annotation))), None)
