"""Mend the RPATHs that build systems and prebuilt packages leave behind."""

from importlib.util import find_spec
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock

from archstack.eb import placement
from archstack.stack.base import is_base_recipe


def tidy(app: EasyBlock) -> None:
    """Drop the entries through which anyone could give a program a library.

    CMake leaves an empty one, which means the working directory, when it takes its build folder out of an RPATH that
    EasyBuild has added to. Some builds set a relative one, which starts from the working directory too.
    Some of conda-forge's packages name the folder that they were built in.
    """
    # Through archstack-extend, these hooks may be running under a user's own EasyBuild.
    if app.dry_run or not find_spec("elftools"):
        return
    from archstack.plumbing.elf import drop_from_search_paths

    if is_base_recipe(Path(app.cfg.path)):
        inside = ("$ORIGIN", str(placement.trees().prefix), str(placement.stack().prefix))
        drop_from_search_paths(Path(app.installdir), lambda entry: not entry.startswith(inside))
    elif not app.cfg.get("conda_subdir"):
        drop_from_search_paths(Path(app.installdir), lambda entry: not entry.startswith(("/", "$ORIGIN", "${ORIGIN}")))
