"""Plan every recipe of EasyBuild's that has a prebuilt base or the SYSTEM toolchain, beside plain EasyBuild.

Usage: .venv/bin/python -m measurements.planning [--target T]

It needs Lmod on the host. Each recipe that only one of the two resolves is printed with the other's reason.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from archstack.build.easystack import Request
from archstack.build.plan import plan
from archstack.model import resources
from archstack.model.targets import parse_target
from archstack.stack.base import GENERATIONS
from archstack.stack.layout import Stack
from archstack.stack.selection import inspect_host

_TOOLCHAIN = re.compile(r"(?m)^toolchain = (?:SYSTEM|\{.*'version': '([^']+)')")
# The vendors' compilers of those generations, whose toolchains are named by their own versions.
_VENDORS = re.compile(r"202[3-6]\.\d.*|2[3-6]\.\d+(-.*)?|(1[89]|2[0-2])\.\d\.\d(-.*)?")
_PLAIN_EASYBUILD = """
import json, sys
from easybuild.framework.easyconfig.easyconfig import process_easyconfig, robot_find_easyconfig
from easybuild.tools.module_naming_scheme.utilities import det_full_ec_version
from easybuild.tools.options import set_up_configuration
set_up_configuration(args=["--robot", "--allow-use-as-root-and-accept-consequences", "--ignore-osdeps"], silent=True)
resolved, problems = set(), {}
def resolve(path):
    if path not in resolved:
        for dependency in process_easyconfig(path)[0]["ec"].all_dependencies:
            if not dependency.get("external_module"):
                found = robot_find_easyconfig(dependency["name"], det_full_ec_version(dependency))
                if not found:
                    raise LookupError(dependency["full_mod_name"])
                resolve(found)
        resolved.add(path)
for path in json.load(sys.stdin):
    try:
        resolve(path)
    except Exception as error:
        problems[path] = str(error)
json.dump(problems, open(sys.argv[1], "w"))
"""


def recipes() -> list[str]:
    """Return EasyBuild's recipes of those generations, and of the SYSTEM toolchain."""
    versions = {None, *GENERATIONS, *GENERATIONS.values()}
    found = []
    for path in sorted(resources.easybuilds_recipe_folders()[0].glob("?/*/*.eb")):
        toolchain = _TOOLCHAIN.search(path.read_text())
        if toolchain and (toolchain[1] in versions or _VENDORS.fullmatch(toolchain[1])):
            found.append(str(path))
    return found


def problems_of_easybuild(paths: list[str], stack: Stack) -> dict[str, str]:
    """Map each recipe that plain EasyBuild cannot parse, or find the dependencies of, to the reason."""
    result = stack.root / "plain.json"
    variables = {"LMOD_CMD": str(inspect_host(stack).lmod), "EASYBUILD_PREFIX": str(stack.root)}
    variables["EB_SCRIPT_PATH"] = str(Path(sys.executable).with_name("eb"))
    command = [sys.executable, "-c", _PLAIN_EASYBUILD, str(result)]
    subprocess.run(command, input=json.dumps(paths), text=True, env=os.environ | variables, check=True)
    return dict(json.loads(result.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--target", default="zen3/cc80")
    target, paths = parse_target(parser.parse_args().target), recipes()
    with tempfile.TemporaryDirectory() as root:
        stack = Stack(Path(root))
        planned = plan(stack, [Request(Path(path).name) for path in paths], [target], goes_on=True)
        theirs = {Path(path).name: problem for path, problem in problems_of_easybuild(paths, stack).items()}
    ours = {Path(name).name: problem for name, problem in planned.problems.items()}
    for name in sorted(ours.keys() ^ theirs.keys()):
        print(f"{name}: {ours.get(name) or f'only EasyBuild fails: {theirs[name]}'}")
    for item in planned.unsupported:
        print(f"{Path(item.recipe.path).name} is for another target: {item.reason}")
    print(f"Of {len(paths)} recipes, archstack plans {len(paths) - len(ours)}", end=" ")
    print(f"({len(planned.unsupported)} for other targets), and EasyBuild resolves {len(paths) - len(theirs)}.")


if __name__ == "__main__":
    main()
