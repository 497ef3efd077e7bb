"""Planning and running builds."""

from dataclasses import dataclass, field

from archstack.eb.failure import Failure


@dataclass(frozen=True)
class JobReport:
    """One job, as `build --json` prints it."""

    module: str
    easyconfig: str
    tree: str
    key: str
    result: str  # planned, kept, current, built, checked, failed or skipped
    reason: str | None = None  # to build it
    is_retest: bool = False
    outdated: str | None = None
    prebuilt_by: str | None = None
    flags: str | None = None
    known_problems: list[str] = field(default_factory=list)
    is_restricted: bool = False
    failure: Failure | None = None
