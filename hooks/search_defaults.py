"""Keep the host's defaults in the search paths that a module adds to."""

import re
from pathlib import Path

_TEMPLATE = Path(__file__).parent / "lua" / "keep_default.lua"
# For these, an empty entry stands for the default.
_BY_EMPTY_ENTRY = (
    *("MANPATH", "INFOPATH", "TERMINFO_DIRS", "TEXINPUTS", "BIBINPUTS", "BSTINPUTS"),
    *("GEM_PATH", "JULIA_DEPOT_PATH", "JULIA_LOAD_PATH"),
)
# By variable: what it means while it is unset, as Lua code, and what separates its entries.
DEFAULTS = {
    **dict.fromkeys(_BY_EMPTY_ENTRY, ('":"', ":")),
    **dict.fromkeys(("LUA_PATH", "LUA_CPATH"), ('";;"', ";")),
    "AWKPATH": ('".:/usr/local/share/awk:/usr/share/awk"', ":"),
    "CLASSPATH": ('"."', ":"),
    "GOPATH": ('(os.getenv("HOME") or "") .. "/go"', ":"),
    "XDG_CONFIG_DIRS": ('"/etc/xdg"', ":"),
    "XDG_DATA_DIRS": ('"/usr/local/share:/usr/share"', ":"),
    "XML_CATALOG_FILES": ('"/etc/xml/catalog"', " "),
}


def first_module_lines(module_text: str) -> str:
    """Return the Lua code that must run before the module, or any of its dependencies, adds to those variables."""
    changed = re.findall(r"""(?m)^\s*(?:prepend|append)_path\s*[({]\s*["'](\w+)["']""", module_text)
    lines = []
    for name in sorted(DEFAULTS.keys() & changed):
        default, separator = DEFAULTS[name]
        code = _TEMPLATE.read_text().replace("@NAME@", name)
        lines.append(code.replace("@DEFAULT@", default).replace("@SEPARATOR@", separator))
    return "".join(lines)
