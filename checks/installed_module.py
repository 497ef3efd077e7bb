"""The checks of an installed stack as ReFrame tests, for any ReFrame configuration.

    ARCHSTACK_ROOT=/path/to/stack reframe -C site.py -c checks/installed_module.py -r

There is a test for each check of each installed module. docs/reference/checks.md describes its variables.
"""

import shlex
from pathlib import Path
from typing import Any

import reframe
from reframe.core import builtins
from reframe.core.backends import getlauncher
from reframe.core.environments import ProgEnvironment
from reframe.core.runtime import runtime
from reframe.utility import sanity

from archstack.model.launchers import ON_ANY_HOST, ON_ONE_NODE, Launch, LauncherName
from archstack.testing import commands
from archstack.testing.choosing import checks_by_name, stack_under_test
from archstack.testing.judging import observations

STACK = stack_under_test()
CHECKS = checks_by_name(STACK)


@reframe.simple_test
class InstalledModule(reframe.RunOnlyRegressionTest, special=True):  # type: ignore[call-arg]
    case = builtins.parameter(list(CHECKS))
    tree = builtins.variable(str, value="")  # by default, the one that init chooses on the node
    nodes = builtins.variable(int, value=1)  # to spread a check's ranks over
    launcher = builtins.variable(str, value="")  # mpirun or srun, in place of the partition's
    observed = builtins.variable(str, value="")
    valid_systems = ["*"]  # noqa: RUF012
    valid_prog_environs = ["*"]  # noqa: RUF012
    sourcesdir = None
    time_limit = "15m"

    @builtins.run_after("init")
    def describe(self) -> None:
        self.module, self.check = CHECKS[self.case]
        self.descr = f"{self.module}: {self.check.name}"
        self.tags = {"archstack", self.module.partition("/")[0], self.check.name}
        self.tags |= {tag for tag, applies in (("mpi", self.check.ranks), ("gpu", self.check.needs_gpu)) if applies}
        self.num_tasks = self.check.ranks or 1
        if self.check.needs_gpu:
            self.num_gpus_per_node = 1
        if self.check.ranks and self.nodes > 1:
            self.num_tasks_per_node = Launch("", self.num_tasks, self.nodes).ranks_per_node

    def setup(self, partition: Any, environ: Any, **options: Any) -> None:
        """Have the job source init before ReFrame loads any module, so that the node itself chooses its trees."""
        with_init = ProgEnvironment(
            environ.name,
            environ.modules_detailed,
            dict(environ.env_vars),
            dict(environ.extras),
            list(environ.features),
            [*environ.prepare_cmds, *commands.preparation(STACK, self.tree, self.check)],
            resources=environ.resources,
        )
        super().setup(partition, with_init, **options)

    @builtins.run_before("run")
    def load_the_module(self) -> None:
        # To resolve conflicts, ReFrame loads a module where it runs itself, and that host may have no build of it.
        if runtime().modules_system.name == "lmod" and not runtime().get_option("general/0/resolve_module_conflicts"):
            self.modules.append(shlex.quote(self.module))
        else:
            self.prerun_cmds.insert(0, f"module load {shlex.quote(self.module)}")

    @builtins.run_before("run")
    def set_the_command(self) -> None:
        launch = Launch(self.launcher or LauncherName.MPIRUN, self.num_tasks, self.nodes)
        if not self.launcher and self.job.launcher.command(self.job):
            launcher = self._launcher_of_the_partition()
            # Without a scheduler, nothing has made room for the ranks.
            variables = ON_ANY_HOST if self.job.scheduler.is_local else {}
        elif self.job.scheduler.is_local or self.launcher:
            launcher, variables = shlex.join(launch.command), launch.variables
        else:
            launcher, variables = shlex.join(launch.command), {}
        if not self.check.ranks or variables == ON_ONE_NODE:
            # A launcher that sees a job asks Slurm for more tasks than the job has.
            self.prerun_cmds.append('unset "${!SLURM_@}"')
            variables = ON_ONE_NODE
        variables = {**variables, "OMP_NUM_THREADS": "1", "launch": launcher, "nodes": str(launch.nodes_used)}
        for name, value in variables.items():
            self.env_vars.setdefault(name, shlex.quote(value))
        # A check is a script, which starts its own ranks with $launch.
        self.job.launcher = getlauncher("local")()
        self.executable = commands.on_node(STACK, self.tree, self.module, self.check)

    def _launcher_of_the_partition(self) -> str:
        # ReFrame tells the job its size only when it submits it.
        self.job.num_tasks, self.job.num_tasks_per_node = self.num_tasks, self.num_tasks_per_node
        return str(self.job.launcher.run_command(self.job))

    @builtins.sanity_function
    def gives_the_right_values(self) -> bool:
        folder = Path(self.stagedir)
        if (folder / commands.SKIP_FILE).exists():
            self.skip((folder / commands.SKIP_FILE).read_text().strip())
        sanity.evaluate(sanity.assert_false(self.job.exitcode, msg=f"exit status {self.job.exitcode}"))
        # Not every scheduler reports an exit status.
        ending = f"signal {self.job.signal}" if getattr(self.job, "signal", None) else "it did not run to its end"
        sanity.evaluate(sanity.assert_true(sanity.path_isfile(str(folder / commands.DONE_FILE)), msg=ending))
        self.observed = observations(self.check, folder, self.job.stdout)
        return True
