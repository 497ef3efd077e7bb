"""Turn the repositories' [modules] tables, and the rules that were written by hand in the trees, into Lmod's files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from archstack.model.repository import ModuleRules
from archstack.plumbing.lua import lua_text
from archstack.stack import module_index, tree_rules
from archstack.stack.layout import Stack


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
    rules = combined([site, ModuleRules(tuple(tree_rules.defaults_in(by_hand))), bundled])
    lines = [line for line in by_hand if not tree_rules.defaults_in([line])]
    lines += [f'module_version({lua_text(module)}, "default")' for module in rules.default]
    lines += [f"hide_version({lua_text(module)})" for module in rules.hidden]
    yield Path("lmod/modulerc.lua"), "".join(f"{line}\n" for line in lines)
    notices = (f"[{lua_text(module)}] = {lua_text(notice)}" for module, notice in rules.deprecated)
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
    yield Path("lmod/rules.json"), rules.as_json()
