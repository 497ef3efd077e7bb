"""The schedulers that a user can name. Every command, and the bot, gets its own from here."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from archstack.errors import InputError
from archstack.schedulers import Scheduler
from archstack.stack.layout import Stack

if TYPE_CHECKING:
    from archstack.schedulers.site_file import SiteFile


class SchedulerName(StrEnum):
    LOCAL = "local"
    SLURM = "slurm"


def create(name: str, site: SiteFile | None = None, slots: int = 1, detached: bool = False) -> Scheduler:
    """Return a new scheduler. A local one runs `slots` tasks at once.

    A detached one's tasks all outlive this process, so it holds none back, and its caller must expect NotNow.
    """
    # The command line imports this module for the names alone, and must start quickly.
    if name == SchedulerName.SLURM:
        from archstack.schedulers.site_file import SiteFile
        from archstack.schedulers.slurm import SlurmScheduler
        from archstack.schedulers.throttle import HoldingScheduler

        slurm = SlurmScheduler(site or SiteFile())
        if detached:
            return slurm
        return HoldingScheduler(slurm)
    from archstack.schedulers.detached import DetachedScheduler
    from archstack.schedulers.local import LocalScheduler

    if detached:
        return DetachedScheduler()
    return LocalScheduler(slots)


def scheduler_named(stack: Stack, name: SchedulerName, slots: int, site: Path | None) -> Scheduler:
    """Return the scheduler that a command's options ask for."""
    if name == SchedulerName.LOCAL:
        if site:
            raise InputError("A site file is for Slurm. Add --scheduler slurm, or leave --site out.")
        return create(name, slots=slots)
    from archstack.schedulers.site_file import SiteFile

    return create(name, SiteFile.chosen(site, stack.site_file))
