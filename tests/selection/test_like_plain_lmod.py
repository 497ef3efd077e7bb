"""Whatever a site has configured, users get what plain Lmod gives on the same module files and rules."""

import random
import re
from dataclasses import dataclass, field

import pytest

from tests import hosts
from tests.shells import Shell
from tests.support import succeeded

TREES = ["x86_64/amd/zen4", "x86_64/generic", "x86_64/common"]
VERSIONS = ["1.2", "1.10", "2.0", "3.1"]
# How each piece of software gets its rule. @ is its name, HIGH its highest version and LOW its lowest.
BY_HAND = {
    "one line": (".modulerc.lua", 'module_version("@/LOW", "default"); module_alias("my@", "@/HIGH")'),
    "one call": (".modulerc.lua", "module_version(\n  '@/LOW', 'old',\n  'default'\n)"),
    "comment": (".modulerc.lua", '--[[\nmodule_version("@/LOW", "default")\n]] module_alias("my@", "@/LOW")'),
    "hidden": (".modulerc.lua", 'hide_version("@/HIGH")'),
    "hidden file": (".modulerc.lua", 'hide_modulefile("FILE")'),
    "not hidden": (".modulerc.lua", 'if os.getenv("UNSET") then\n  hide_version("@/HIGH")\nend'),
    "Tcl": (".modulerc", "#%Module\nhide-version @/HIGH\nmodule-alias my@ @/LOW"),
    "version file": (".version", '#%Module\nset ModulesVersion "LOW"'),
}
KINDS = [*BY_HAND, "none", "default", "hide", "site hides", "site chooses", "site's hook hides", "user hides"]
SITE_PACKAGE = """local hook = require("Hook")
hook.register("load", function(module) io.stderr:write("site saw ", module.modFullName, "\\n") end)
hook.register("isVisibleHook", function(module) module.isVisible = module.isVisible and module.fullName ~= "%s" end)
"""


@dataclass
class Rules:
    default: list = field(default_factory=list)
    hidden: list = field(default_factory=list)
    site: list = field(default_factory=list)
    user: list = field(default_factory=list)
    hidden_by_hook: str = ""
    requests: list = field(default_factory=list)


def fill(stack, chance):
    rules = Rules()
    for number, kind in enumerate(chance.sample(KINDS, len(KINDS))):
        name, tree = f"App{number:02}", chance.choice(TREES)
        low, *others, high = sorted(chance.sample(VERSIONS, 3), key=VERSIONS.index)
        for version in (low, high):
            hosts.add_module(stack, tree, f"{name}/{version}")
        hosts.add_module(stack, chance.choice(TREES), f"{name}/{others[0]}")
        rules.requests += [name, chance.choice([f"{name}/{high}", f"{name}/{low}"])]
        if kind in BY_HAND:
            file, text = BY_HAND[kind]
            text = text.replace("@", name).replace("LOW", low).replace("HIGH", high)
            text = text.replace("FILE", str(stack.tree(tree).module_file(f"{name}/{high}")))
            (stack.tree(tree).modules / name / file).write_text(f"{text}\n")
            rules.requests += [f"my{name}"] * (f"my{name}" in text) + [f"{name}/old"] * ("old" in text)
        rules.default += [f"{name}/{low}"] * (kind == "default")
        rules.hidden += [f"{name}/{high}"] * (kind == "hide")
        rules.site += [f'hide_version("{name}/{high}")'] * (kind == "site hides")
        rules.site += [f'module_version("{name}/{low}", "default")'] * (kind == "site chooses")
        rules.user += [f'hide_version("{name}/{high}")'] * (kind == "user hides")
        if kind == "site's hook hides":
            rules.hidden_by_hook = f"{name}/{high}"
    return rules


def configure(folder, rule_lines, rules, has_config, has_package, settings):
    """Write a site's files, and return the variables that lead Lmod to them."""
    folder.mkdir()
    (folder / "rc.lua").write_text("\n".join(rule_lines) + "\n")
    chosen = {"LMOD_MODULERCFILE": f"{folder}/rc.lua", "LMOD_MODULERC": f"{folder}/rc.lua"}
    if has_package:
        (folder / "SitePackage.lua").write_text(SITE_PACKAGE % rules.hidden_by_hook)
        chosen["LMOD_PACKAGE_PATH"] = str(folder)
    if not has_config:
        return chosen
    chosen = {"LMOD_PACKAGE_PATH": str(folder), "LMOD_RC": "", **chosen, **settings}
    assignments = "".join(f'cosmic:assign("{name}", "{value}")\n' for name, value in chosen.items())
    (folder / "lmod_config.lua").write_text(f'local cosmic = require("Cosmic"):singleton()\n{assignments}')
    return {"LMOD_CONFIG_DIR": str(folder)}


def answers(shell, start, rules, variables):
    steps = [f"(module load {name} 2>&1; echo {name} gives $_LMFILES_)" for name in rules.requests]
    steps += ["echo ==", "module avail 2>&1", "echo ==", "module spider 2>&1"]
    loads, avail, spider = succeeded(shell.run(*start, *steps, env=variables)).stdout.split("==\n")
    listed = [sorted(set(re.findall(r"\bApp\d+/[\d.]+", text))) for text in (avail, spider)]
    return loads.splitlines(), *listed


ONE_OF_BOTH = [pytest.param(each, not each, marks=pytest.mark.thorough) for each in (False, True)]


@pytest.mark.parametrize(("has_config", "has_package"), [(False, False), (True, True), *ONE_OF_BOTH])
def test_load_avail_and_spider(stack, tmp_path, any_lmod, has_config, has_package):
    chance = random.Random(f"{any_lmod.resolve().name} {has_config} {has_package}")
    rules = fill(stack, chance)
    (repo := tmp_path / "repo").mkdir()
    (repo / "archstack.toml").write_text(f"format = 1\n[modules]\ndefault = {rules.default}\nhidden = {rules.hidden}\n")
    usual = {"ARCHSTACK_LMOD_SEARCH_PATH": str(any_lmod), "ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": "none"}
    succeeded(stack.archstack("init", "--repo", repo, env=usual))
    (tmp_path / ".modulerc.lua").write_text("\n".join(rules.user))
    shell = Shell("bash", tmp_path, {**hosts.zen4(tmp_path), **usual, "ARCHSTACK_SILENT": "1", "LMOD_PAGER": "none"})
    site = has_config, has_package, {"LMOD_CACHED_LOADS": chance.choice(["yes", "no"])}

    ours = answers(shell, [shell.init(stack)], rules, configure(tmp_path / "site", rules.site, rules, *site))
    lines = [*rules.site, *(f'module_version("{each}", "default")' for each in rules.default)]
    lines += [f'hide_version("{each}")' for each in rules.hidden]
    variables = configure(tmp_path / "plain", lines, rules, *site)
    variables["MODULEPATH"] = ":".join(str(stack.tree(tree).modules) for tree in TREES)
    assert ours == answers(shell, [shell.start_lmod(any_lmod)], rules, variables)
    assert sum(line.endswith(".lua") for line in ours[0]) == len(rules.requests)
    assert any("site saw" in line for line in ours[0]) == has_package


@pytest.mark.parametrize("route", ["direct", "module"])
def test_notices_and_a_sites_other_settings_hold_beside_its_config(stack, tmp_path, any_lmod, route):
    hosts.install_modules(stack, "x86_64/generic")
    (repo := tmp_path / "repo").mkdir()
    (repo / "archstack.toml").write_text("format = 1\n[modules.deprecated]\nApp = 'Use another.'\n")
    succeeded(stack.archstack("init", "--repo", repo))
    variables = configure(tmp_path / "site", [], Rules(), True, True, {"LMOD_SYSHOST": "ours"})
    (tmp_path / "site/lmodrc.lua").write_text('io.stderr:write("site lmodrc\\n")')
    variables |= {"ARCHSTACK_LMOD_SEARCH_PATH": str(any_lmod), "ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": "none"}
    shell = Shell("bash", tmp_path, variables)
    start = [shell.init(stack), shell.init(stack)]
    if route == "module":
        start = [shell.start_lmod(any_lmod), f"module use {stack.layout.init}/modules", "module load archstack"]
    steps = ["module load App", "module --config", "module avail", "module unload App archstack"]
    result = succeeded(shell.run(*start, *steps, "echo $LMOD_CONFIG_DIR"))
    assert result.stderr.count("App/1.0 is deprecated. Use another.") == result.stderr.count("site saw App/1.0") == 1
    assert "site lmodrc" in result.stderr.partition("site saw App/1.0")[2]
    assert re.search(r"LMOD_SYSHOST.* ours", result.stderr)
    if route == "module":
        assert result.stdout.split()[-1] == str(tmp_path / "site")


def test_the_rules_hold_in_the_command_that_loads_the_stack(stack, tmp_path, any_lmod):
    for module in ("Chosen/1", "Chosen/2", "Hidden/1", "Hidden/2"):
        hosts.add_module(stack, "x86_64/generic", module)
    (repo := tmp_path / "repo").mkdir()
    rules = "default = 'Chosen/1'\nhidden = 'Hidden/2'\ndeprecated = { Hidden = 'Use another.' }"
    (repo / "archstack.toml").write_text(f"format = 1\n[modules]\n{rules}\n")
    succeeded(stack.archstack("init", "--repo", repo))
    variables = {"ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": "none"}
    shell = Shell("bash", tmp_path, variables | configure(tmp_path / "site", [], Rules(), True, True, {}))
    start = [shell.start_lmod(any_lmod), f"module use {stack.layout.init}/modules"]
    result = succeeded(shell.run(*start, "module load archstack Chosen Hidden", "echo $LOADEDMODULES"))
    assert result.stdout.strip().split(":")[1:] == ["Chosen/1", "Hidden/1"]
    assert result.stderr.count("Use another.") == result.stderr.count("site saw Hidden/1") == 1
