"""The ReFrame test: one instance for each case of the order that archstack gives it."""

import os
from pathlib import Path

import reframe  # type: ignore[import-untyped]
from reframe.core import builtins  # type: ignore[import-untyped]
from reframe.core.exceptions import SanityError  # type: ignore[import-untyped]

from archstack.testing.cases import ORDER_VARIABLE, TreeChecks
from archstack.testing.commands import command_line
from archstack.testing.judging import WrongResult, judge

ORDER = TreeChecks.read(Path(os.environ[ORDER_VARIABLE]))
CASES = {case.name: case for case in ORDER.cases}


@reframe.simple_test
class InstalledModule(reframe.RunOnlyRegressionTest):
    case = builtins.parameter(list(CASES))
    observed = builtins.variable(str, value="")
    valid_systems = ["archstack"]  # noqa: RUF012
    valid_prog_environs = ["builtin"]  # noqa: RUF012
    sourcesdir = None

    @builtins.run_after("init")  # type: ignore[untyped-decorator]
    def set_command(self) -> None:
        self.executable = command_line(ORDER.stack, CASES[self.case])
        self.time_limit = ORDER.seconds

    @builtins.sanity_function  # type: ignore[untyped-decorator]
    def gives_the_right_values(self) -> bool:
        if self.job.exitcode != 0:
            raise SanityError(f"exit status {self.job.exitcode}" if self.job.exitcode else f"signal {self.job.signal}")
        try:
            self.observed = judge(CASES[self.case].check, Path(self.stagedir), self.job.stdout)
        except WrongResult as error:
            # ReFrame would repeat the cause's text.
            raise SanityError(str(error)) from None
        return True
