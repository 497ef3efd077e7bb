"""Give a recipe the project's own source code, which ships with archstack and has no archive."""

from shutil import ignore_patterns

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.filetools import copy_dir

from archstack.model import resources
from archstack.stack.records import BUILD_LEFTOVERS


def copy_to_build_directory(app: EasyBlock) -> None:
    if folder := app.cfg["bundled_source"]:
        leftovers = ignore_patterns(*(f"*{suffix}" for suffix in BUILD_LEFTOVERS))
        copy_dir(str(resources.BENCHMARKS / folder), app.builddir, dirs_exist_ok=True, ignore=leftovers)
