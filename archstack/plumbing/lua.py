"""Write values into Lua code."""

_ESCAPES = {code: f"\\{code:03}" for code in (*range(32), ord('"'), ord("\\"), 127)}


def lua_text(text: str) -> str:
    """Return a Lua string with exactly that text."""
    return f'"{text.translate(_ESCAPES)}"'
