"""The versions of EasyBuild whose internals archstack is known to fit."""

import os

from easybuild.tools import LooseVersion
from easybuild.tools.version import VERSION

OLDEST_TESTED, NEWEST_TESTED = "5.1.2", "5.4"
ANY_VERSION_VARIABLE = "ARCHSTACK_ANY_EASYBUILD"


def objection_to_version() -> str | None:
    """Return why this EasyBuild is refused, if it is. A series' later bug-fix releases count as tested."""
    is_tested = LooseVersion(OLDEST_TESTED) <= VERSION < LooseVersion(f"{NEWEST_TESTED}.999")
    if is_tested or os.environ.get(ANY_VERSION_VARIABLE):
        return None
    return (
        f"archstack works with EasyBuild {OLDEST_TESTED} to {NEWEST_TESTED}.x, and this is {VERSION}. "
        f"Run `pip install 'easybuild=={NEWEST_TESTED}.*'`, or set {ANY_VERSION_VARIABLE}=1 to try this one."
    )
