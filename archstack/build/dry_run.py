"""EasyBuild's extended dry run, which goes through every step of an easyblock and runs no command."""

import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from archstack.eb import configuration
from archstack.eb.failure import relevant_lines
from archstack.eb.recipe import Recipe
from archstack.errors import ArchstackError
from archstack.model.targets import BUILD_HOST_VARIABLE, Target, build_family, parse_target
from archstack.stack.base import Base
from archstack.stack.layout import Stack

FAMILIES = ("x86_64", "aarch64")
ACCELERATORS_OF_VENDOR = {None: [""], "nvidia": ["/cc80", "/cc90"], "amd": ["/gfx90a"]}


def cases(recipes: list[Recipe]) -> dict[tuple[str, Target], list[Recipe]]:
    """Group the recipes by the build host's family and the target that each can be tried for."""
    grouped = defaultdict(list)
    for recipe in recipes:
        for host in FAMILIES:
            for accelerator in ACCELERATORS_OF_VENDOR[recipe.support.gpu_vendor]:
                target = parse_target(f"{recipe.support.cross_family or host}/generic{accelerator}")
                if not recipe.support.objection(target, host):
                    grouped[host, target].append(recipe)
    return grouped


def extended_dry_run(recipes: list[Recipe], host: str, target: Target, lmod: Path) -> str:
    """Run it in an empty root, where no error is ignored, and return what EasyBuild printed."""
    with tempfile.TemporaryDirectory() as root:
        # This host's prebuilt base is of no use to a host of another family.
        stack = Stack(Path(root), base=None if host == build_family() else Base.SOURCE)
        environment = configuration.environment(stack, target, lmod)
        # EasyBuild would break its lines at 80 columns, even within a word.
        environment |= {BUILD_HOST_VARIABLE: host, "COLUMNS": "100000"}
        options = ["--extended-dry-run", "--disable-extended-dry-run-ignore-errors", "--accept-eula-for=.*"]
        command = configuration.eb_command(*options, *(recipe.path for recipe in recipes))
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        lines = relevant_lines(result.stderr or result.stdout)
        raise ArchstackError("\n".join([f"A dry run for {target.path} failed:", *lines]))
    return result.stdout
