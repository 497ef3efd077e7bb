"""What a stack stands on: conda-forge's compilers and build tools, or a GCC that EasyBuild bootstraps."""

import json
from enum import StrEnum
from pathlib import Path

from archstack.errors import InputError
from archstack.model import resources
from archstack.model.repository import Repository
from archstack.model.targets import build_family
from archstack.model.trees import common_tree
from archstack.plumbing import stored
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import Record

FORMAT = 1
BASE_VARIABLE = "ARCHSTACK_INSTALL_BASE"
COMPILER = "GCCcore"
# That of RHEL 8. The prebuilt compilers compile against it.
GLIBC_FLOOR = "2.28"
# EasyBuild's generations that have a prebuilt base, each with its GCC.
GENERATIONS = {
    "2023a": "12.3.0",
    "2023b": "13.2.0",
    "2024a": "13.3.0",
    "2025a": "14.2.0",
    "2025b": "14.3.0",
    "2026.1": "15.2.0",
}
# That of archstack's own recipes. Its compiler also stands in for the host's, under the SYSTEM toolchain.
DEFAULT_GENERATION = "2023a"
EASYSTACK_PREFIX = "base-"


class Base(StrEnum):
    PREBUILT = "prebuilt"
    SOURCE = "source"


def recipe_folder() -> Path:
    """Return the folder of the prebuilt base's recipes for the build host's family, which may have none."""
    return resources.BASE / build_family()


def is_base_recipe(path: Path) -> bool:
    """Return whether the recipe is one of the prebuilt base: ours, or one that a site has locked."""
    return resources.lies_in(path, [resources.BASE]) or path.match(f"easyconfigs/base/{build_family()}/*/*.eb")


def generations_file(repository: Repository) -> Path:
    return repository.base_folder / "generations.json"


def generations(repository: Repository | None) -> dict[str, str]:
    """Map the generations that have a prebuilt base, ours or the site's, to their GCC, oldest first."""
    if not repository:
        return GENERATIONS
    remedy = "Delete it, and run `archstack site lock-base --generation` again."
    added = stored.read(generations_file(repository), FORMAT, lambda content: dict(content["generations"]), remedy)
    return dict(sorted((GENERATIONS | (added or {})).items()))


def locked_generations(repository: Repository | None) -> dict[str, str]:
    """Return those of the generations that are locked for the build host's family."""
    locked = {}
    for generation, gcc in generations(repository).items():
        if generation not in GENERATIONS or _has_compiler(gcc):
            locked[generation] = gcc
    return locked


def _has_compiler(gcc: str) -> bool:
    return (recipe_folder() / COMPILER / f"{COMPILER}-{gcc}.eb").exists()


def base_of(stack: Stack) -> Base:
    """Return the base that a build on this host uses."""
    if recipe_folder().is_dir():
        return chosen_base(stack)
    return Base.SOURCE


def glibc_floor(stack: Stack) -> str | None:
    """Return the latest glibc that the stack's programs may need. A bootstrapped GCC needs its build host's."""
    if base_of(stack) == Base.PREBUILT:
        return GLIBC_FLOOR
    return None


def chosen_base(stack: Stack) -> Base:
    """Return the base that the stack's compilers are of; before it has one, the base that was asked for."""
    # Where only later generations are locked, most recipes would bootstrap their GCC with a much newer one.
    is_partial = recipe_folder().is_dir() and not _has_compiler(GENERATIONS[DEFAULT_GENERATION])
    usual = Base.SOURCE if is_partial else Base.PREBUILT
    return _base_of_compilers(stack) or Base(stack.base or _remembered(stack) or usual)


def check_choice(stack: Stack) -> None:
    """Refuse a base that was asked for, if the stack already stands on the other one."""
    if stack.base and (present := _base_of_compilers(stack)) and present != stack.base:
        holds = "a prebuilt GCC"
        if present == Base.SOURCE:
            holds = "a bootstrapped GCC"
        raise InputError(
            f"{stack.root} holds {holds}, so it keeps the {present} base. "
            f"Leave out --base and the repository's `base`, or build that base into another root or version."
        )


def choice_file(stack: Stack) -> Path:
    """Return the file that remembers the stack's base. It lies among the init files, so it is published with them."""
    return stack.init / "base.json"


def encoded_choice(stack: Stack) -> str:
    return json.dumps({"format": FORMAT, "base": chosen_base(stack)}) + "\n"


def _remembered(stack: Stack) -> Base | None:
    remedy = "Delete it, and name the base with `build --base`."
    return stored.read(choice_file(stack), FORMAT, lambda content: Base(content["base"]), remedy)


def _base_of_compilers(stack: Stack) -> Base | None:
    common = Tree(stack.prefix, common_tree(build_family()))
    versions = [path.stem for path in common.modules.glob(f"{COMPILER}/[0-9]*.lua")]
    records = {version: Record.load(common, f"{COMPILER}/{version}") for version in versions}
    if any(record and record.prebuilt_by for record in records.values()):
        return Base.PREBUILT
    # A compiler whose record is lost says nothing, if the stack remembers its base.
    if any(records.values()) or (versions and not _remembered(stack)):
        return Base.SOURCE
    return None
