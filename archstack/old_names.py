"""Keep every released name working after it has moved. Today's code uses none of them.

`import archstack.layout` gives the very module that is now `archstack.stack.layout`, and `python -m` runs it.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType

# Each module that has moved, and where it is now.
MODULES = {
    "archstack.archives": "archstack.plumbing.archives",
    "archstack.build.fetcher": "archstack.eb.fetcher",
    "archstack.build.first_lmod": "archstack.eb.first_lmod",
    "archstack.build.recipe": "archstack.eb.recipe",
    "archstack.build.resolver": "archstack.eb.resolver",
    "archstack.cli.progress": "archstack.build.progress",
    "archstack.doctor": "archstack.site.doctor",
    "archstack.ebconfig": "archstack.eb.configuration",
    "archstack.elf": "archstack.plumbing.elf",
    "archstack.failure": "archstack.eb.failure",
    "archstack.files": "archstack.plumbing.files",
    "archstack.initfiles": "archstack.stack.initfiles",
    "archstack.layout": "archstack.stack.layout",
    "archstack.lmodcache": "archstack.stack.lmodcache",
    "archstack.mpi_settings": "archstack.model.mpi_settings",
    "archstack.origin": "archstack.model.origin",
    "archstack.records": "archstack.stack.records",
    "archstack.resources": "archstack.model.resources",
    "archstack.selection": "archstack.stack.selection",
    "archstack.support": "archstack.model.support",
    "archstack.targets": "archstack.model.targets",
    "archstack.transaction": "archstack.stack.transaction",
    "archstack.tuning": "archstack.model.tuning",
    "archstack.yamlfile": "archstack.plumbing.yamlfile",
    "bot.detached": "archstack.schedulers.detached",
    "hooks.bundled_source": "archstack.eb.bundled_source",
    "hooks.downloads": "archstack.eb.downloads",
    "hooks.inputs": "archstack.eb.inputs",
    "hooks.placement": "archstack.eb.placement",
    "hooks.provenance": "archstack.eb.provenance",
    "hooks.source_edits": "archstack.eb.source_edits",
}

# By today's name of a module: each name that it no longer has, and where that is now.
NAMES = {
    "archstack.build.sources": {"Survey": "archstack.eb.source_reports.SourceReport"},
    "archstack.build.worker": {"Order": "archstack.build.worker.BuildInstructions"},
    "archstack.cli.build": {
        "chosen_requests": "archstack.build.requests.chosen_requests",
        "jobs_for_lmod": "archstack.build.building.jobs_for_lmod",
        "report_unsupported": "archstack.build.requests.report_unsupported",
        "run_jobs": "archstack.build.building.run_jobs",
    },
    "archstack.cli.status": {
        "ACCELERATORS": "archstack.model.targets.ACCELERATORS",
        "CPUS": "archstack.model.targets.CPUS",
    },
    "archstack.eb.downloads": {"make_atomic": "archstack.eb.patches.make_downloads_atomic"},
    "archstack.publishing.changes": {"CPUS": "archstack.model.targets.CPUS"},
    "archstack.publishing.choosing": {"Selection": "archstack.publishing.choosing.PackingList"},
    "archstack.publishing.cvmfs": {"Repository": "archstack.publishing.cvmfs.CvmfsRepository"},
    "archstack.stack.initfiles": {
        "PACKAGES_OF_HOOKS": "archstack.eb.init_folder.PACKAGES_OF_HOOKS",
        "RECIPE_FOLDERS": "archstack.eb.init_folder.RECIPE_FOLDERS",
        "write_init": "archstack.eb.init_folder.write_init",
    },
    "archstack.stack.lmodcache": {"CPUS": "archstack.model.targets.CPUS"},
    "archstack.stack.records": {
        "Findings": "archstack.stack.records.CheckResults",
        "Standing": "archstack.stack.records.InstallationState",
    },
    "archstack.testing.cases": {"Order": "archstack.testing.cases.TreeChecks"},
    "archstack.testing.keeping": {"Keeper": "archstack.testing.keeping.ResultRecorder"},
    "bot.forge": {
        "ABC": "abc.ABC",
        "DEPLOY_LABEL": "bot.forge.interface.DEPLOY_LABEL",
        "Forge": "bot.forge.rest.RestForge",
        "PullRequest": "bot.forge.interface.PullRequest",
        "Remark": "bot.forge.interface.Remark",
        "login_of": "bot.forge.rest.login_of",
        "seconds": "bot.forge.rest.seconds",
    },
    "bot.order": {"Order": "bot.order.JobInstructions"},
    "hooks.compiler_flags": {"ARCHSPEC_NAME_OF_FAMILY": "archstack.eb.compilers.ARCHSPEC_NAME_OF_FAMILY"},
    "hooks.dry_runs": {
        "EASYCONFIG_CONSTANTS": "easybuild.framework.easyconfig.constants.EASYCONFIG_CONSTANTS",
        "adopt_build_family": "archstack.eb.patches.adopt_build_family",
        "prepare": "archstack.eb.patches.mend_dry_runs",
    },
    "hooks.failures": {
        "FAILURE_FILE_VARIABLE": "archstack.eb.failure.FAILURE_FILE_VARIABLE",
        "OFFLINE_VARIABLE": "archstack.eb.downloads.OFFLINE_VARIABLE",
        "missing_source": "archstack.eb.failure_reports.missing_source",
        "wrong_checksum": "archstack.eb.failure_reports.wrong_checksum",
    },
    "hooks.host_injections": {"injected_wrapper": "archstack.eb.placement.injected_wrapper"},
    "hooks.known_problems": {
        "Condition": "archstack.eb.known_problems.Condition",
        "Problem": "archstack.eb.known_problems.Problem",
        "of": "archstack.eb.known_problems.of",
    },
    "hooks.parameters": {
        "BUILD": "easybuild.framework.easyconfig.default.BUILD",
        "DEFAULT_CONFIG": "easybuild.framework.easyconfig.default.DEFAULT_CONFIG",
    },
}


class _MovedModule(SourceFileLoader):
    """Stands for the module's new file, which `python -m` reads through it."""

    def get_code(self, fullname: str) -> CodeType | None:
        return super().get_code(self.name)

    def exec_module(self, module: ModuleType) -> None:
        # Python's import returns whatever is in sys.modules afterwards.
        sys.modules[module.__name__] = import_module(self.name)


class _ModuleWithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        moved = NAMES[self.name]

        def look_up(name: str) -> object:
            if name not in moved:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            home, _, new_name = moved[name].rpartition(".")
            return getattr(import_module(home), new_name)

        vars(module).update(__getattr__=look_up, __dir__=lambda: [*vars(module), *moved])


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in MODULES:
            package = import_module(MODULES[name].rpartition(".")[0])
            if (new := PathFinder.find_spec(MODULES[name], package.__path__)) and new.origin:
                return ModuleSpec(name, _MovedModule(MODULES[name], new.origin), origin=new.origin)
        elif name in NAMES and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _ModuleWithOldNames(name, spec.origin)
            return spec
        return None


def install() -> None:
    sys.meta_path.insert(0, _Finder())
