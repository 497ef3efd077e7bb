"""Make the text of the prebuilt base's recipes, from base/tools.toml, EasyBuild's recipes and conda-forge."""

import contextlib
import re
import textwrap
import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

import rattler
from easybuild.framework.easyconfig.parser import EasyConfigParser

from archstack.errors import InputError
from archstack.model import resources
from archstack.site.conda_forge import nearest_version, solve
from archstack.stack.base import COMPILER, GLIBC_FLOOR

# conda-forge's programs need OpenSSL 3. Where EasyBuild's recipe loads OpenSSL 1.1, they reach it through this module.
OPENSSL_RUNTIME = ("OpenSSL-runtime", "3", "-prebuilt")
# By key of tools.toml: the recipe's parameter that takes its value.
PARAMETER_OF_KEY = {
    **{key: key for key in ("commands", "offer", "prune", "aliases", "archives", "host_libraries")},
    "public": "public_packages",
    "links": "command_links",
    "dispatch": "runtime_dispatch",
}
LINE_LENGTH = 120
TOOLS: dict[str, dict[str, Any]] = tomllib.loads((resources.BASE / "tools.toml").read_text())

Dependency = tuple[str, str, str]  # the name, version and suffix of one of the base's recipes


@dataclass
class Recipe:
    name: str
    version: str
    suffix: str
    specs: list[str]
    real_version: str
    dependencies: list[Dependency] = field(default_factory=list)

    @property
    def module(self) -> str:
        return f"{self.name}/{self.version}{self.suffix}"

    @property
    def file_name(self) -> str:
        return f"{self.name}-{self.version}{self.suffix}.eb"


def easybuilds_recipe(name: str, file_name: str) -> Path:
    paths = (folder / name[0].lower() / name / file_name for folder in resources.easybuilds_recipe_folders())
    return next(path for path in paths if path.parent.is_dir())


def easybuilds_versions(name: str, gcc: str) -> list[str]:
    """Return the versions of a software that EasyBuild has for that GCC, oldest first."""
    suffix = f"-{COMPILER}-{gcc}"
    files = easybuilds_recipe(name, "any").parent.glob(f"{name}-*{suffix}.eb")
    versions = [path.stem.removeprefix(f"{name}-").removesuffix(suffix) for path in files]
    return sorted((each for each in versions if (name, each[0]) != ("Python", "2")), key=rattler.Version)


@cache
def easybuilds_parameters(name: str, version: str, suffix: str) -> dict[str, Any]:
    """Return what EasyBuild's recipe of that module says; nothing if EasyBuild has no such recipe."""
    if suffix == "-prebuilt":
        return {}
    return dict(EasyConfigParser(str(easybuilds_recipe(name, f"{name}-{version}{suffix}.eb"))).get_config_dict())


def dependencies_of(name: str, version: str, suffix: str) -> list[Dependency]:
    """Return the modules that EasyBuild's module loads. One that the base lacks is replaced by its dependencies."""
    if not suffix.startswith(f"-{COMPILER}-"):
        return []
    found = [(COMPILER, suffix.rpartition("-")[2], "")]
    for other, its_version, *toolchain in easybuilds_parameters(name, version, suffix).get("dependencies", []):
        dependency = (other, its_version, "" if toolchain else suffix)
        if other in TOOLS:
            found.append(dependency)
        elif name not in TOOLS or other in TOOLS[name].get("does_not_load", []):
            found += dependencies_of(*dependency)
        else:
            raise InputError(f"EasyBuild's {name} loads {other}. Add it to base/tools.toml, or to `does_not_load`.")
    return list(dict.fromkeys(found))


def supplied_packages(dependencies: list[Dependency]) -> set[str]:
    """Return the packages whose place these modules take, or the modules that they load."""
    packages = set()
    for dependency in dependencies:
        packages |= {*TOOLS[dependency[0]].get("supplies", []), *supplied_packages(dependencies_of(*dependency))}
    return packages


def recipes_of(name: str, gcc: str, subdir: str) -> list[Recipe]:
    """Return one generation's recipes of a tool."""
    tool = TOOLS[name]
    package, suffix = tool.get("package", name.lower()), f"-{COMPILER}-{gcc}"
    if "versions" in tool:
        recipes = []
        for named, real in tool["versions"].items():
            version, dash, rest = named.partition("-")
            specs = [f"{package}={real}", *tool.get("with", [])]
            for further in tool.get("with_if_there", []):
                with contextlib.suppress(InputError):
                    solve([*specs, further], subdir, ())
                    specs.append(further)
            recipes.append(Recipe(name, version, dash + rest, specs, real))
        return recipes
    binutils = easybuilds_versions("binutils", gcc)[-1]
    real_binutils = nearest_version(f"binutils_impl_{subdir}", binutils, subdir)
    if name == COMPILER:
        specs = [f"{language}_impl_{subdir}=={gcc}" for language in ("gcc", "gxx", "gfortran")]
        specs += [f"binutils_impl_{subdir}=={real_binutils}", f"sysroot_{subdir}={GLIBC_FLOOR}", *tool["with"]]
        return [Recipe(name, gcc, "", specs, gcc)]
    if name == "binutils":
        specs = [spec.format(subdir=subdir) for spec in tool["with"]]
        return [Recipe(name, binutils, suffix, specs, real_binutils, dependencies_of(name, binutils, suffix))]
    recipes = []
    for version in easybuilds_versions(name, gcc):
        dependencies = dependencies_of(name, version, suffix)
        python = "".join(f"python={its.rpartition('.')[0]}" for other, its, _ in dependencies if other == "Python")
        wanted = tool.get("instead", {}).get(version, version)
        real = nearest_version(package, wanted, subdir, tool.get("avoid", []), beside=python)
        specs = [f"{package}=={real}", *tool.get("with", []), *filter(None, [python])]
        if name == "Python":
            specs += python_packages(easybuilds_parameters(name, version, suffix), subdir)
        recipes.append(Recipe(name, version, suffix, specs, real, dependencies))
    return recipes


def python_packages(easybuilds: dict[str, Any], subdir: str) -> list[str]:
    """Return the packages that EasyBuild's Python comes with, on which its other recipes count."""
    specs = []
    for name, version, _ in easybuilds["exts_list"]:
        package = name if name == "typing_extensions" else name.replace("_", "-")
        specs.append(f"{package}=={nearest_version(package, version, subdir)}")
    return specs


def text_of(recipe: Recipe, subdir: str) -> str:
    tool = TOOLS[recipe.name]
    easybuilds = easybuilds_parameters(recipe.name, recipe.version, recipe.suffix)
    description = f"{tool['about']}. This is conda-forge's build of version {recipe.real_version}."
    lines = [
        "# Written by `archstack site lock-base`. Run that again to change it.",
        f"easyblock = {tool.get('easyblock', 'BasePackages')!r}",
        "",
        f"name = {recipe.name!r}",
        f"version = {recipe.version!r}",
        f"versionsuffix = {recipe.suffix!r}",
        "",
        "homepage = 'https://conda-forge.org'",
        textwrap.fill(f'description = """{description}"""', LINE_LENGTH),
        f"spdx_license = {tool['license']!r}",
        "prebuilt_by = 'conda-forge'",
        "",
        "toolchain = SYSTEM",
        "",
    ]
    if ("OpenSSL", "1.1", "") in recipe.dependencies:
        lines += listed("dependencies", [OPENSSL_RUNTIME, *recipe.dependencies])
        lines += listed("linked_only", [OPENSSL_RUNTIME[0]])
    else:
        lines += listed("dependencies", recipe.dependencies)
    lines += package_lines(recipe, tool, subdir)
    lines += [f"{name} = {value!r}" for name, value in tool.get("parameters", {}).items()]
    lines += listed("sanity_check_commands", tool.get("check", []))
    for parameter in ("modextrapaths", "modextravars"):
        if parameter in easybuilds:
            lines.append(f"{parameter} = {easybuilds[parameter]!r}")
    lines.append(f"moduleclass = {easybuilds.get('moduleclass', 'system')!r}")
    return "\n".join(lines) + "\n"


def package_lines(recipe: Recipe, tool: dict[str, Any], subdir: str) -> list[str]:
    easybuilds = easybuilds_parameters(recipe.name, recipe.version, recipe.suffix)
    # What EasyBuild's module loads is needed, even if other versions of the software can do without it.
    needed = {dependency[0] for dependency in easybuilds.get("dependencies", [])}
    unwanted = [*(each for each in tool.get("omit", []) if each not in needed), *supplied_packages(recipe.dependencies)]
    pins = solve(recipe.specs, subdir, {package.format(subdir=subdir) for package in unwanted})
    only = tool.get("only", ["*"])
    pins = [(file, digest) for file, digest in pins if any(fnmatch(file.rsplit("-", 2)[0], each) for each in only)]
    lines = [
        f"conda_subdir = {subdir!r}",
        *listed("conda_specs", recipe.specs),
        "checksums = [",
        *(f"    {{{name!r}:\n     {digest!r}}}," for name, digest in pins),
        "]",
        "# The base's recipes share many packages, so they keep them in one folder.",
        "sources = [{'filename': list(local_pin)[0], 'alt_location': 'conda-forge'} for local_pin in checksums]",
        "",
    ]
    for key, parameter in PARAMETER_OF_KEY.items():
        if isinstance(tool.get(key), dict):
            lines += [f"{parameter} = {{", *(f"    {old!r}: {new!r}," for old, new in tool[key].items()), "}"]
        else:
            lines += listed(parameter, tool.get(key, []))
    if "offer" in tool and recipe.name not in (COMPILER, "binutils"):
        files = [pattern for pattern in tool["offer"] if re.fullmatch(r"(bin/[\w.+-]+|include/[\w.]+\.h)", pattern)]
        paths = {"files": files[:2], "dirs": ["conda"]}
        lines.append(f"sanity_check_paths = {paths!r}")
    return lines


def listed(name: str, items: list[Any]) -> list[str]:
    """Return the lines that assign a list, within the line length of EasyBuild's style check."""
    if len(line := f"{name} = {items!r}") <= LINE_LENGTH:
        return [line] if items else []
    lines = [f"{name} = ["]
    for item in items:
        if not isinstance(item, str):
            lines.append(f"    {item!r},")
            continue
        pieces = textwrap.wrap(item, LINE_LENGTH - 20, drop_whitespace=False, break_on_hyphens=False)
        lines.append("    " + " +\n    ".join(map(repr, pieces)) + ",")
    return [*lines, "]"]
