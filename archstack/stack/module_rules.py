"""What init and Lmod must know of modules: defaults, aliases, twins and notices, and the instructions they use."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from archstack.model import resources
from archstack.model.repository import RULES_FORMAT, SETTINGS_FILE, ModuleRules
from archstack.model.targets import every_cpu
from archstack.plumbing import stored
from archstack.plumbing.console import lua_text
from archstack.plumbing.files import write_atomically
from archstack.stack import module_index
from archstack.stack.layout import Stack, Tree
from archstack.stack.module_index import Index

_STRING = r""""[^"\n]*"|'[^'\n]*'"""
# Comments and strings are matched only so that a call within one is passed over.
_PASSED_OVER = rf"--\[(=*)\[.*?\]\1\]|--[^\n]*|{_STRING}"
_VERSION_CALL = re.compile(
    rf"{_PASSED_OVER}|\bmodule_version\s*\((?P<arguments>(?:\s*(?:{_STRING})\s*,?)+)\)", re.DOTALL
)
_HIDING_CALL = re.compile(rf"{_PASSED_OVER}|\bhide_(?:version|modulefile)\s*\(\s*(?P<hidden>{_STRING})", re.DOTALL)


def rules_file(tree: Tree) -> Path:
    return tree.lmod / "modulerc.lua"


def instructions_file(tree: Tree) -> Path:
    """Return the file that lists the optional instructions of the tree. Without it, a host must have them all."""
    return tree.lmod / "instructions"


def write(tree: Tree, index: Index, final_tree: Tree) -> None:
    """Write both files. They name `final_tree`, which is where users will find this one."""
    write_atomically(rules_file(tree), lua_rules(tree, index, final_tree))
    used = {flag for entry in index.values() for flag in entry.get("instructions", ())}
    write_atomically(instructions_file(tree), " ".join(sorted(used)) + "\n")


def lua_rules(tree: Tree, index: Index, final_tree: Tree) -> str:
    lines = []
    for name, entry in sorted(index.items()):
        aliases, versions = entry.get("aliases", {}), entry.get("versions", [])
        defaults = _defaults(name, [each for each in versions if each not in aliases], entry.get("by_hand", ()))
        for version in versions:
            if version in aliases:
                lines.append(f"alias({lua_text(name)}, {lua_text(version)}, {lua_text(aliases[version])})")
            else:
                lines.append(
                    f"add({lua_text(name)}, {lua_text(version)}, {'true' if version in defaults else 'false'})"
                )
    twins = ", ".join(lua_text(str(Tree(final_tree.prefix, path).modules)) for path in _companions(tree))
    head = (resources.INIT / "modulefiles" / "modulerc.lua").read_text()
    return head.replace("@TREE@", lua_text(str(final_tree.modules))).replace("@TWINS@", twins) + "\n".join(lines) + "\n"


def defaults_in(rules: Iterable[str]) -> list[str]:
    """Return the modules that these lines of Lmod's rules make the default."""
    calls = map(_arguments_of, _VERSION_CALL.finditer("\n".join(rules)))
    return [names[0] for names in calls if "default" in names[1:] and "/" in names[0]]


def hidden_in(rules: Iterable[str]) -> list[str]:
    """Return the modules that these lines of Lmod's rules hide."""
    names = [call["hidden"][1:-1] for call in _HIDING_CALL.finditer("\n".join(rules)) if call["hidden"]]
    return [name.rpartition("/modules/all/")[2].removesuffix(".lua") for name in names]


def _with_only_defaults(rules: list[str], kept: Collection[str]) -> list[str]:
    """Return the lines of rules with no other defaults than those, and with all else that they say."""

    def rewritten(call: re.Match[str]) -> str:
        module, *names = _arguments_of(call) or [""]
        if "default" not in names or module in kept:
            return call[0]
        if others := [name for name in names if name != "default"]:
            return f"module_version({', '.join(map(lua_text, [module, *others]))})"
        return "do end"

    return [line for line in _VERSION_CALL.sub(rewritten, "\n".join(rules)).splitlines() if line != "do end"]


def _arguments_of(call: re.Match[str]) -> list[str]:
    return [each[1:-1] for each in re.findall(_STRING, call["arguments"] or "")]


def _defaults(name: str, versions: list[str], by_hand: Iterable[str]) -> list[str]:
    """Return the versions to mark. Of several that are marked, in any of a host's trees, Lmod takes the highest."""
    if by_hand and (marked := defaults_in(by_hand)):
        return [version for version in versions if f"{name}/{version}" in marked]
    # Once both were marked, a word such as "main" would outrank every number.
    return [each for each in versions if each[0].isdigit()] or [each for each in versions if each[0] != "."]


def _companions(tree: Tree) -> list[str]:
    """Return the lesser CPU trees that a host may see beside this one: generic, and those with accelerator trees."""
    paths = [cpu.path for cpu in every_cpu() if tree.subdir.startswith(f"{cpu.family}/")]
    if tree.subdir not in paths[:-1]:
        return []
    lesser = paths[paths.index(tree.subdir) + 1 :]
    return [path for path in lesser if path == lesser[-1] or (Tree(tree.prefix, path).path / "accel").is_dir()]


def combined(tables: Sequence[ModuleRules]) -> ModuleRules:
    """Return the rules of all tables. Where two name a default of one software, or a notice, the earlier one holds."""
    default: list[str] = []
    for table in tables:
        chosen = {module.partition("/")[0] for module in default}
        default += [module for module in table.default if module.partition("/")[0] not in chosen]
    hidden = sorted({module for table in tables for module in table.hidden})
    deprecated = dict(pair for table in reversed(tables) for pair in table.deprecated)
    # A site that hides or deprecates one of archstack's defaults does not want it as a default.
    shunned = {*tables[0].hidden, *dict(tables[0].deprecated)} - set(tables[0].default)
    return ModuleRules(tuple(each for each in default if each not in shunned), tuple(hidden), tuple(deprecated.items()))


def rules_by_hand(stack: Stack) -> list[str]:
    """Return the lines of rules that lie beside module files. Tarballs of software do not carry those files."""
    lines: list[str] = []
    for tree in stack.installed_trees():
        for _, entry in sorted((module_index.load(tree) or {}).items()):
            lines += entry.get("by_hand", ())
    return lines


def init_files(stack: Stack, site: ModuleRules, bundled: ModuleRules) -> Iterator[tuple[Path, str]]:
    """Yield the files that the stack's SitePackage.lua reads, by their paths in the init folder."""
    by_hand = rules_by_hand(stack)
    rules = combined([site, ModuleRules(tuple(defaults_in(by_hand))), bundled])
    return files_for(stack, site, rules, by_hand)


def files_for(stack: Stack, site: ModuleRules, rules: ModuleRules, by_hand: list[str]) -> Iterator[tuple[Path, str]]:
    """Yield the init files for the rules that hold, among which are the site's, and for further lines by hand."""
    yield Path("lmod/site-rules.json"), site.as_json()
    lines = [*_with_only_defaults(by_hand, rules.default), *_lines_for(rules)]
    yield Path("lmod/modulerc.lua"), "".join(f"{line}\n" for line in lines)
    notices = (f"[{lua_text(module)}] = {lua_text(notice)}" for module, notice in rules.deprecated)
    # The bot writes this file into published init files too, and those of commit cc7b98b read the first two fields.
    fields = {
        "default": f"{{ {', '.join(map(lua_text, rules.default))} }}",
        "hidden": f"{{ {', '.join(map(lua_text, rules.hidden))} }}",
        "deprecated": f"{{ {', '.join(notices)} }}",
        "log_switch": lua_text(str(stack.log_switch)),
    }
    yield (
        Path("lmod/rules.lua"),
        "return {\n" + "".join(f"    {key} = {text},\n" for key, text in fields.items()) + "}\n",
    )
    # A mirror's catalogue has only this file to go by.
    yield Path("lmod/rules.json"), rules.as_json(hidden_by_hand=hidden_in(by_hand))


def _lines_for(rules: ModuleRules) -> list[str]:
    defaults = [f'module_version({lua_text(module)}, "default")' for module in rules.default]
    return [*defaults, *(f"hide_version({lua_text(module)})" for module in rules.hidden)]


def rules_of(stack: Stack) -> ModuleRules:
    """Return the defaults, hidden modules and notices that the stack's init files give users."""
    remedy = "`archstack init` writes it again."
    return stored.read(stack.init / "lmod/rules.json", RULES_FORMAT, ModuleRules.from_table, remedy) or ModuleRules()


def site_rules_of(stack: Stack) -> ModuleRules:
    """Return those of them that are the site's. The bot may have changed them since its repository was copied."""
    if rules := stored.read(stack.init / "lmod/site-rules.json", RULES_FORMAT, ModuleRules.from_table):
        return rules
    settings = stack.repository_copy / SETTINGS_FILE
    return ModuleRules.from_table(stored.load_toml(settings).get("modules", {})) if settings.exists() else ModuleRules()


def other_lines_of(stack: Stack) -> list[str]:
    """Return the lines of the init files' rules that were written by hand."""
    path, generated = stack.init / "lmod/modulerc.lua", _lines_for(rules_of(stack))
    if not path.exists():
        return []
    return [line for line in path.read_text().splitlines() if line not in generated]
