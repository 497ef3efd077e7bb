"""What the hooks know of the installation that EasyBuild is working on."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock

from archstack.eb.resumable import ResumableBuild
from archstack.eb.site_software import SiteSoftware
from archstack.plumbing.sandbox import Sandbox
from archstack.stack.audiences import Restrictions
from archstack.stack.graph import Installation, Installed
from archstack.stack.keys import Wanted
from archstack.stack.layout import Tree
from archstack.stack.transaction import OUTBOX_VARIABLE, Outbox, Transaction


@dataclass
class CheckPlan:
    """How this host runs a recipe's sanity check."""

    emulator: list[str] | None = None
    are_skipped: bool = False
    shortfall: str = ""  # why the installation is only "compiled"
    launchers: str = ""
    were_emulated: bool = False
    have_passed: bool | None = None  # None until they begin


@dataclass
class InstallationInProgress:
    app: EasyBlock | None = None
    # These two are None where nothing is installed, as in a dry run.
    transaction: Transaction | None = None
    steps: ResumableBuild | None = None
    installed: Installed = field(default_factory=lambda: Installed([]))  # the trees that the build sees
    dependencies: list[Installation] = field(default_factory=list)  # direct or not; they are held for reading
    unchecked_since: int | None = None  # from when on the build may have changed other files
    lost_before: set[tuple[Tree, str]] = field(default_factory=set)  # modules whose files were missing by then
    sandbox: Sandbox | None = None  # of the shell commands of a plain `eb`
    restrictions: Restrictions = field(default_factory=dict)
    wanted: Wanted | None = None
    site_software: SiteSoftware = field(default_factory=SiteSoftware)
    checks: CheckPlan = field(default_factory=CheckPlan)
    audit_verdict: str = "skipped"
    glibc_needed: str | None = None
    optional_flags: list[str] | None = None  # None until the audit has said which it uses
    illegal_instruction_report: Path | None = None  # which emulate.c writes
    becomes_default: bool = False  # by --set-default-module
    failed_command: str = ""
    failed_command_output: str = ""

    @property
    def resumed_at(self) -> str | None:
        if not self.steps:
            return None
        return self.steps.resumed_at


# Not an attribute of the easyblock, which the hooks for shell commands and failures are not given.
_current = InstallationInProgress()


def begin(app: EasyBlock) -> None:
    """Forget the previous installation of this process."""
    global _current
    _current = InstallationInProgress(app)


def current() -> InstallationInProgress:
    return _current


def outbox() -> Outbox | None:
    """Return the outbox, if all of this EasyBuild runs in a sandbox."""
    if OUTBOX_VARIABLE in os.environ:
        return Outbox(Path(os.environ[OUTBOX_VARIABLE]))
    return None
