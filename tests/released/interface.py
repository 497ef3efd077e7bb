"""Print, as JSON, what the archstack on PYTHONPATH offers: each public name and option, with its parameters.

Given the names of modules, it looks only at those.
"""

import importlib.util
import inspect
import json
import pkgutil
import sys
from pathlib import Path

from typer.main import get_command

import archstack
from archstack.cli.main import app


def parameters(thing):
    if not (inspect.isfunction(thing) or (inspect.isclass(thing) and inspect.isfunction(thing.__init__))):
        return []
    listed = inspect.signature(thing).parameters.values()
    return [(each.name, each.kind.name, each.default is each.empty) for each in listed]


def names_in(module_name, only_its_own):
    module = importlib.import_module(module_name)
    for name, thing in inspect.getmembers(module):
        is_own = name.isupper() or getattr(thing, "__module__", None) == module_name
        if not name.startswith("_") and (is_own or not only_its_own):
            yield f"{module_name}.{name}", parameters(thing)
            for member, value in inspect.getmembers(thing) if inspect.isclass(thing) else ():
                if not member.startswith("_"):
                    yield f"{module_name}.{name}.{member}", parameters(value)


def options_of(command, words):
    yield words, []
    for option in (option for parameter in command.params for option in parameter.opts if option.startswith("-")):
        yield f"{words} {option}", []
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from options_of(subcommand, f"{words} {name}")


offered = dict(options_of(get_command(app), "archstack"))
top = Path(archstack.__file__).parents[1]
packages = ("archstack", "bot", "hooks")
own = [found.name for package in packages for found in pkgutil.walk_packages([str(top / package)], f"{package}.")]
for module in sys.argv[1:] or own:
    if module.endswith("__main__"):
        offered |= {module: []} if importlib.util.find_spec(module) else {}
    else:
        # A name that has moved may be imported in its old place.
        offered |= {module: [], **dict(names_in(module, only_its_own=not sys.argv[1:]))}
print(json.dumps({"modules": own, "offered": offered}))
