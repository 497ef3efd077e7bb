"""Run a site's and a user's hooks beside ours, although EasyBuild takes only one file of hooks."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace

from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.hooks import KNOWN_HOOKS

from archstack.eb import placement
from archstack.eb.configuration import USERS_HOOKS_VARIABLE
from archstack.errors import did_you_mean

Hook = Callable[..., object]

_ENTRY = Path(__file__).with_name("entry.py")
# What these hooks return replaces the argument at this position, so the next hook must get it too.
_REPLACED_ARGUMENT = {"module_write_hook": 2, "pre_run_shell_cmd_hook": 0}


def combined_hooks(named: Path, load: Callable[[Path], ModuleType]) -> SimpleNamespace:
    """Return our hooks together with the repository's, those of EASYBUILD_HOOKS, and those of the named file."""
    repository = placement.repository()
    paths = []
    if repository:
        paths = list(repository.hooks)
    if users := os.environ.get(USERS_HOOKS_VARIABLE):
        paths.append(Path(users))
    ours = load(_ENTRY)
    others = []
    for path in dict.fromkeys(each.resolve() for each in (*paths, named)):
        if path == _ENTRY:
            continue
        module = _loaded(path, load)
        if path == named.resolve() and _calls_ours(module):
            ours = module
        else:
            others.append(module)
    hooks = {}
    for name in KNOWN_HOOKS:
        # Ours prepare each step, and have the last word on its result.
        modules = [ours, *others] if name.startswith(("start_", "pre_")) else [*others, ours]
        if functions := [getattr(module, name) for module in modules if callable(getattr(module, name, None))]:
            hooks[name] = _in_turn(name, functions)
    return SimpleNamespace(**hooks)


def _loaded(path: Path, load: Callable[[Path], ModuleType]) -> ModuleType:
    # A file of hooks may import those beside it.
    sys.path.append(str(path.parent))
    try:
        module = load(path)
    except Exception as error:
        raise EasyBuildError("The hooks in %s cannot be loaded: %r. Correct that file.", path, error) from error
    for name, value in vars(module).items():
        if name.endswith("_hook") and name not in KNOWN_HOOKS and getattr(value, "__module__", None) == module.__name__:
            raise EasyBuildError(
                "%s defines %s, which EasyBuild would never call.%s `archstack eb --avail-hooks` lists the names.",
                path,
                name,
                did_you_mean(name, KNOWN_HOOKS),
            )
    return module


def _calls_ours(module: ModuleType) -> bool:
    """Return whether the file imports our hooks to call them itself, so that they must not run a second time."""
    names = (getattr(value, "__module__", getattr(value, "__name__", None)) for value in vars(module).values())
    return "hooks.entry" in names


def _in_turn(name: str, functions: list[Hook]) -> Hook:
    def run(*arguments: object, **keywords: object) -> object:
        given, result = list(arguments), None
        for function in functions:
            if (returned := function(*given, **keywords)) is not None:
                result = returned
                if name in _REPLACED_ARGUMENT:
                    given[_REPLACED_ARGUMENT[name]] = returned
        return result

    return run
