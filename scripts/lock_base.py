"""Write the prebuilt base's recipes and easystacks, from base/tools.toml, EasyBuild's recipes and conda-forge.

Usage: .venv/bin/python -m scripts.lock_base [--family aarch64] [SOFTWARE...]
"""

import argparse
import asyncio
import re
import textwrap
import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import rattler

from archstack.model import resources
from archstack.stack.base import COMPILER, EASYSTACK_PREFIX, GENERATIONS, GLIBC_FLOOR
from scripts.lock_conda import GATEWAY, solve

SUBDIR_OF_FAMILY = {"x86_64": "linux-64", "aarch64": "linux-aarch64", "ppc64le": "linux-ppc64le"}
# The compiler's module carries these for builds; libmagic needs zstd, and its package does not say so.
WITH_COMPILER = ["bzip2", "file", "libxcrypt", "make", "patch", "perl=5.32", "unzip", "xz", "zstd"]
NEVER_NEEDED = {"tzdata"}
LINE_LENGTH = 120


@dataclass
class Recipe:
    name: str
    version: str
    suffix: str
    specs: list[str]
    real_version: str
    dependencies: list[tuple[str, ...]] = field(default_factory=list)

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
def nearest_version(package: str, wanted: str, subdir: str) -> str:
    """Return that version if conda-forge has it; otherwise the next later one, or failing that the latest."""
    query = GATEWAY.query(["conda-forge"], [rattler.Subdir(subdir), "noarch"], [package], recursive=False)
    versions = sorted({record.version for records in asyncio.run(query) for record in records})
    if not versions:
        raise SystemExit(f"conda-forge has no {package} for {subdir}. Check its name in base/tools.toml.")
    return str(next((version for version in versions if version >= rattler.Version(wanted)), versions[-1]))


def recipes_of(name: str, tool: dict[str, Any], gcc: str, subdir: str) -> list[Recipe]:
    """Return one generation's recipes of a tool."""
    package, suffix = tool.get("package", name.lower()), f"-{COMPILER}-{gcc}"
    if "versions" in tool:
        named = ((*version.partition("-"), real) for version, real in tool["versions"].items())
        return [Recipe(name, version, dash + rest, [f"{package}={real}"], real) for version, dash, rest, real in named]
    (binutils,) = easybuilds_versions("binutils", gcc)
    real_binutils = nearest_version(f"binutils_impl_{subdir}", binutils, subdir)
    if name == COMPILER:
        specs = [f"{language}_impl_{subdir}=={gcc}" for language in ("gcc", "gxx", "gfortran")]
        specs += [f"binutils_impl_{subdir}=={real_binutils}", f"sysroot_{subdir}={GLIBC_FLOOR}", *WITH_COMPILER]
        return [Recipe(name, gcc, "", specs, gcc)]
    if name == "binutils":
        return [Recipe(name, binutils, suffix, [], real_binutils, [(COMPILER, gcc)])]
    recipes = []
    for version in easybuilds_versions(name, gcc):
        real = nearest_version(package, version, subdir)
        needs = [(other, easybuilds_versions(other, gcc)[0], suffix) for other in tool.get("needs", [])]
        recipe = Recipe(name, version, suffix, [f"{package}=={real}"], real, [*needs])
        if name == "Python":
            recipe.specs += python_packages(easybuilds_recipe(name, recipe.file_name), subdir)
        recipes.append(recipe)
    return recipes


def python_packages(easyconfig: Path, subdir: str) -> list[str]:
    """Return the packages that EasyBuild's Python comes with, on which its other recipes count."""
    extensions = easyconfig.read_text().partition("exts_list = [")[2]
    listed = re.findall(r"^    \('([\w-]+)', '([^']+)'", extensions, re.MULTILINE)
    names = {name: name if name == "typing_extensions" else name.replace("_", "-") for name, _ in listed}
    return [f"{names[name]}=={nearest_version(names[name], version, subdir)}" for name, version in listed]


def text_of(recipe: Recipe, tool: dict[str, Any], subdir: str) -> str:
    description = f"{tool['about']}. This is conda-forge's build of version {recipe.real_version}."
    lines = [
        "# Written by scripts/lock_base.py. Change base/tools.toml, and run that again.",
        f"easyblock = {tool.get('easyblock', 'BasePackages' if recipe.specs else 'Bundle')!r}",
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
        *listed("dependencies", recipe.dependencies),
        *(package_lines(recipe, tool, subdir) if recipe.specs else BINUTILS_LINES),
        *listed("sanity_check_commands", tool.get("check", [])),
        f"moduleclass = {'compiler' if recipe.name == COMPILER else 'tools'!r}",
    ]
    return "\n".join(lines) + "\n"


BINUTILS_LINES = [
    "postinstallcmds = ['mkdir %(installdir)s/bin && ln -s $EBROOTGCCCORE/libexec/binutils/* %(installdir)s/bin']",
    "modextrapaths = {'PATH': 'bin'}",
    "sanity_check_paths = {'files': ['bin/as', 'bin/ld'], 'dirs': []}",
]


def package_lines(recipe: Recipe, tool: dict[str, Any], subdir: str) -> list[str]:
    pins = solve(recipe.specs, subdir, NEVER_NEEDED)
    plain_paths = [pattern for pattern in tool["offer"] if re.fullmatch(r"(bin/[\w.+-]+|include/[\w.]+\.h)", pattern)]
    paths = {"files": plain_paths[:2], "dirs": ["conda"]}
    return [
        f"conda_subdir = {subdir!r}",
        *listed("conda_specs", recipe.specs),
        "checksums = [",
        *(f"    {{{name!r}:\n     {digest!r}}}," for name, digest in pins),
        "]",
        "# The base's recipes share many packages, so they keep them in one folder.",
        "sources = [{'filename': list(local_pin)[0], 'alt_location': 'conda-forge'} for local_pin in checksums]",
        "",
        *([f"command_links = {tool['links']!r}"] if "links" in tool else []),
        *listed("offer", tool["offer"]),
        *listed("prune", tool.get("prune", [])),
        *listed("host_libraries", tool.get("host_libraries", [])),
        *listed("runtime_dispatch", tool.get("dispatch", [])),
        *([] if recipe.name == COMPILER else [f"sanity_check_paths = {paths!r}"]),
    ]


def listed(name: str, items: list[Any]) -> list[str]:
    """Return the lines that assign a list, within the line length of EasyBuild's style check."""
    if len(line := f"{name} = {items!r}") <= LINE_LENGTH:
        return [line] if items else []
    lines = [f"{name} = ["]
    for item in items:
        pieces = textwrap.wrap(item, LINE_LENGTH - 20, drop_whitespace=False, break_on_hyphens=False)
        lines.append("    " + " +\n    ".join(map(repr, pieces)) + ",")
    return [*lines, "]"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", choices=SUBDIR_OF_FAMILY, default="x86_64")
    parser.add_argument("software", nargs="*", help="lock only these again")
    arguments = parser.parse_args()
    subdir, tools = SUBDIR_OF_FAMILY[arguments.family], tomllib.loads((resources.BASE / "tools.toml").read_text())
    texts: dict[Path, str] = {}
    for generation, gcc in GENERATIONS.items():
        easystack = [
            f"# The compiler and build tools of EasyBuild's generation {generation}. Written by scripts/lock_base.py.",
            "easyconfigs:",
            f"  - GCC-{gcc}.eb",
        ]
        for name, tool in tools.items():
            for recipe in recipes_of(name, tool, gcc, subdir):
                path = resources.BASE / arguments.family / name / recipe.file_name
                if path not in texts and (not arguments.software or name in arguments.software):
                    texts[path] = text_of(recipe, tool, subdir)
                # What stands in for the operating system is installed when a recipe asks for it.
                if "versions" not in tool:
                    easystack.append(f"  - {recipe.file_name}")
        texts[resources.EASYSTACKS / f"{EASYSTACK_PREFIX}{generation}.yml"] = "\n".join(easystack) + "\n"
    # Only now that all is solved: a family's folder means that it has a whole base.
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    print(f"wrote {len(texts)} files")


if __name__ == "__main__":
    main()
