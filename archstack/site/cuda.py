"""Put the parts of CUDA that a published stack may not carry into host_injections."""

import subprocess
import tempfile
from pathlib import Path

from archstack.eb import configuration
from archstack.errors import ArchstackError, InputError
from archstack.model.targets import Target, cpu_named
from archstack.model.trees import TreeKind
from archstack.plumbing.console import say
from archstack.stack.layout import Stack
from archstack.stack.records import Record
from archstack.stack.selection import inspect_host


def install_cuda(stack: Stack) -> list[str]:
    """Run the recipe of each CUDA that the stack has in a scratch stack, which also fills host_injections."""
    target = Target(cpu_named("generic"))
    common = stack.trees(target).of_kind(TreeKind.COMMON)
    modules = []
    for module in common.installed_modules():
        # What NVIDIA's own installer has installed is whole.
        if module.startswith("CUDA/") and (record := Record.load(common, module)) and record.prebuilt_by:
            modules.append(module)
    if not modules:
        raise InputError(f"The stack in {stack.root} has no prebuilt CUDA to complete. Check --root.")
    say("Downloading and unpacking CUDA...")
    with tempfile.TemporaryDirectory() as folder:
        environment = configuration.environment(Stack(Path(folder), stack.version), target, inspect_host(stack).lmod)
        environment["ARCHSTACK_INSTALL_ROOT"] = str(stack.root)
        recipes = [f"{module.replace('/', '-')}.eb" for module in modules]
        command = configuration.eb_command("--accept-eula-for=CUDA", "--disable-trace", *recipes)
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode != 0:
        raise ArchstackError(f"CUDA was not installed. {result.stderr.strip().rpartition('ERROR: ')[2]}")
    return modules
