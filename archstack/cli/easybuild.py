"""`archstack eb`."""

import os
import shlex
import shutil
import sys
from typing import Annotated

import typer

from archstack.cli.options import OneTarget, Root, chosen_target, require_known
from archstack.errors import ArchstackError
from archstack.stack.layout import Stack

PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}


def eb(
    context: typer.Context,
    target: OneTarget = None,
    env: Annotated[bool, typer.Option("--env", help="Print the settings for a plain `eb`, as shell code.")] = False,
    root: Root = None,
) -> None:
    """Run EasyBuild, configured for the stack. All other arguments go to it; -H lists them."""
    from archstack.build.building import run_jobs
    from archstack.build.plan import jobs_for_lmod
    from archstack.eb import configuration
    from archstack.eb.init_folder import write_init
    from archstack.schedulers import registry
    from archstack.stack.selection import inspect_host

    stack = Stack.locate(root)
    chosen = chosen_target(stack, target)
    require_known(stack, [chosen])
    write_init(stack)
    if jobs := jobs_for_lmod(stack, chosen):
        run_jobs(stack, jobs, registry.create(registry.SchedulerName.LOCAL))
    lmod = inspect_host(stack).lmod
    if lmod is None:
        raise ArchstackError("EasyBuild needs Lmod, which could not be installed.")
    hooks = {configuration.USERS_HOOKS_VARIABLE: configuration.users_hooks()}
    if not env:
        environment = configuration.environment(stack, chosen, lmod) | hooks
        arguments = configuration.adding_to_ours(context.args, environment)
        os.execve(sys.executable, configuration.eb_command(*arguments), environment)
    for name, value in (configuration.stack_variables(stack, chosen, lmod) | hooks).items():
        print(f"export {name}={shlex.quote(value)}")
    if shutil.which("eb") is None:
        print(f'export PATH="$PATH":{shlex.quote(str(configuration.eb_script().parent))}')
