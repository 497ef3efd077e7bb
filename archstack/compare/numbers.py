"""Numbers as C, C++ and Julia print them."""

import math
import re

NUMBER = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:nan(?:\(\w*\))?|inf(?:inity)?))"
_NAN_WITH_PAYLOAD = re.compile(r"[-+]?nan\(\w*\)", re.IGNORECASE)
_ENDED = re.compile(r"(?:e[-+][0-9]{2,3}|nan|inf|\))$", re.IGNORECASE)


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
