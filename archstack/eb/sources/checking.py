"""Unpack one recipe's sources, and try all that it relies on in them. This runs inside the fetcher."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter, defaultdict
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from unittest import mock

from easybuild.easyblocks.generic.cmakemake import CMakeMake
from easybuild.easyblocks.generic.configuremake import ConfigureMake
from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig.easyconfig import EasyConfig, get_easyblock_class
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import build_path, update_build_option
from easybuild.tools.modules import get_software_root_env_var_name, get_software_version_env_var_name
from easybuild.tools.run import RunShellCmdError

from archstack.eb import placement
from archstack.eb.sources import SourceReport, build_files, edits
from archstack.eb.sources.edits import SourceNeeds

_COMPLAINT_OF_PATCH = re.compile(r"^(?:Hunk .* FAILED|can't find file|No file to patch|patch: ).*", re.MULTILINE)
MAX_COMPLAINTS_SHOWN = 3


def has_something_to_check(easyconfig: EasyConfig) -> bool:
    """Return whether unpacking the recipe's sources could show a mismatch."""
    easyblock = get_easyblock_class(easyconfig["easyblock"], name=easyconfig.name)
    if issubclass(easyblock, ConfigureMake) or hasattr(easyblock, "source_needs") or "executables" in easyconfig:
        return True
    is_cloned = any("git_config" in source for source in easyconfig.get_ref("sources") if isinstance(source, dict))
    return is_cloned or any(easyconfig.get_ref(name) for name in ("patches", "source_edits", "expected_files"))


def check(app: EasyBlock, survey: SourceReport) -> None:
    """Add to the survey what was tried, and what was found. The app must have fetched its sources."""
    Path(build_path()).mkdir(parents=True, exist_ok=True)
    # An easyblock works its options out from dependencies and a GPU that need not be there yet. Only names matter.
    placeholders = {"ENZYME_PATH": "/not-installed"}
    for dependency in placement.closure(app.cfg.path).values():
        placeholders[get_software_root_env_var_name(dependency.name)] = "/not-installed"
        placeholders[get_software_version_env_var_name(dependency.name)] = dependency.version
    update_build_option("cuda_compute_capabilities", ["8.0"])
    update_build_option("amdgcn_capabilities", ["gfx90a"])
    folder = Path.cwd()
    with tempfile.TemporaryDirectory(prefix="check-", dir=build_path()) as scratch:
        app.builddir, app.installdir = f"{scratch}/source", f"{scratch}/installation"
        Path(app.builddir).mkdir()
        app.update_config_template_run_step()
        try:
            with mock.patch.dict(os.environ, placeholders):
                _Check(app, survey).run()
        except EasyBuildError as error:
            survey.mismatches.append(error.msg)
        finally:
            os.chdir(folder)


class _Check:
    def __init__(self, app: EasyBlock, survey: SourceReport) -> None:
        self._app, self._survey = app, survey
        self._tried: Counter[str] = Counter()

    def run(self) -> None:
        needs = edits.needs_of(self._app)
        if not self._unpack():
            return
        self._submodules()
        if not self._patches():
            return
        self._app.guess_start_dir()
        self._tried["source edits"] += sum(map(len, [*needs.edits.values(), *needs.optional_edits.values()]))
        self._tried["expected files"] += len(needs.files)
        self._survey.mismatches += needs.apply(Path(self._app.start_dir))
        if "configure" not in self._app.cfg["skipsteps"]:
            self._configuration(needs)
        self._make_targets()
        self._survey.tried = {kind: count for kind, count in self._tried.items() if count}

    def _unpack(self) -> bool:
        try:
            self._app.extract_step()
        except (EasyBuildError, RunShellCmdError, OSError) as error:
            # Only a warning, because a build has the base's xz and unzip, which this host may lack.
            self._survey.warnings.append(f"Its sources could not be unpacked here: {_last_words(error)}")
            return False
        edits.copy_bundled_source(self._app)
        self._tried["sources"] = len(self._app.src) or int(bool(self._app.cfg["bundled_source"]))
        return True

    def _submodules(self) -> None:
        listed = self._app.cfg.get_ref("sources")
        for entry, source in zip(listed, self._app.src, strict=False):
            top = Path(source["finalpath"] or self._app.builddir)
            clone = {}
            if isinstance(entry, dict):
                clone = entry.get("git_config", {})
            wanted = build_files.submodules_that_cmake_needs(top)
            if named := clone.get("recurse_submodules"):
                # git takes patterns and exclusions there too.
                wanted += [path for path in named if re.fullmatch(r"\w[\w./-]*", path)]
            elif clone.get("recursive"):
                wanted += build_files.declared_submodules(top)
            self._tried["submodules"] += len(set(wanted))
            for path in build_files.empty_submodules(top, sorted(set(wanted))):
                self._survey.mismatches.append(
                    f"The submodule {path} is missing from {Path(source['path']).name}. GitHub's archives hold none: "
                    "clone with git_config, and name it in recurse_submodules."
                )

    def _patches(self) -> bool:
        """Apply the patches. Return whether they could be tried, since all later checks are of the patched source."""
        patches = [patch for patch in self._app.patches if not patch["postinstall"]]
        if patches and not shutil.which("patch"):
            self._survey.warnings.append("It was not checked, because this host lacks `patch`. Install that.")
            return False
        # An easyblock with a step of its own decides where they apply, and takes them all at once.
        is_plain = type(self._app).patch_step is EasyBlock.patch_step
        for group in [[patch] for patch in patches] if is_plain or not patches else [patches]:
            self._app.patches = group
            self._tried["patches"] += len(group)
            try:
                self._app.patch_step()
            except (EasyBuildError, RunShellCmdError, OSError) as error:
                names = " or ".join(patch["name"] for patch in group)
                self._survey.mismatches.append(f"The patch {names} does not apply: {_last_words(error)}")
        return True

    def _configuration(self, needs: SourceNeeds) -> None:
        app = self._app
        if isinstance(app, CMakeMake):
            if _configures_with(app, "cmake"):
                self._expect(Path(needs.cmake_folder or app.cfg["srcdir"] or "", "CMakeLists.txt"))
            self._cmake_names(needs)
        elif type(app) is ConfigureMake and _configures_with(app, "./configure"):
            self._expect(Path("configure"))

    def _expect(self, file: Path) -> None:
        self._tried["expected files"] += 1
        if not Path(self._app.start_dir, file).is_file():
            self._survey.mismatches.append(f"There is no {file}. Correct start_dir or the easyblock.")

    @cached_property
    def _cmake_files(self) -> build_files.CMakeFiles:
        return build_files.CMakeFiles(Path(self._app.builddir))

    def _cmake_names(self, needs: SourceNeeds) -> None:
        """Look for the recipe's CMake options and targets in the source.

        CMake code can make up any name, so these findings are only warnings.
        """
        options = [name for name in self._cmake_options() if not _matches(name, needs.optional_cmake_options)]
        self._tried["CMake options"] += len(options)
        self._tried["CMake targets"] += len(needs.cmake_targets)
        for option in options:
            if not self._cmake_files.reads(option):
                self._survey.warnings.append(
                    f"No CMake file reads the option {option}.{self._cmake_files.suggestion(option)} "
                    "Correct it, or list it in optional_cmake_options."
                )
        for target in needs.cmake_targets:
            if not self._cmake_files.has(target):
                suggestion = self._cmake_files.suggestion(target)
                self._survey.warnings.append(f"No CMake file names the target {target}.{suggestion}")

    def _cmake_options(self) -> list[str]:
        configopts = self._app.cfg.get_ref("configopts")
        text = configopts
        if not isinstance(configopts, str):
            text = " ".join(configopts)
        # A -D inside quotes is a compiler's macro, in the value of another option.
        unquoted = re.sub(r"""(?<!\S)["'](?=-D)(\S+?=)[^"']*["']|"[^"]*"|'[^']*'""", r"\1", text)
        names = re.findall(r"(?<!\S)-D\s*(\w+)[:=]", unquoted)
        if "cmake_definitions" in self._app.cfg:
            names += self._app.cfg.get_ref("cmake_definitions")
            try:
                names += self._app.definitions()
            except Exception as error:  # A site's easyblock may read anything of its dependencies.
                self._survey.warnings.append(f"The easyblock's CMake options were not tried: {_last_words(error)}")
        return sorted({name.partition(":")[0] for name in names})

    def _make_targets(self) -> None:
        parameters, targets = self._app.cfg, defaultdict(list)
        if hasattr(self._app, "make_variables"):
            for executable in map(Path, parameters["executables"]):
                targets[executable.parent].append(executable.name)
        elif _has_ready_makefile(self._app):
            named = parameters["build_cmd_targets"] or []
            targets[Path()] = " ".join([named] if isinstance(named, str) else named).split()
        for folder, names in targets.items():
            if names and not shutil.which("make"):
                self._survey.warnings.append("Its make targets were not tried, because this host lacks `make`.")
            elif names:
                self._ask_make(folder, names)

    def _ask_make(self, folder: Path, targets: list[str]) -> None:
        self._tried["make targets"] += len(targets)
        place = Path(self._app.start_dir, folder)
        if not any((place / name).is_file() for name in ("GNUmakefile", "makefile", "Makefile")):
            self._survey.mismatches.append(f"There is no {folder / 'Makefile'}.")
            return
        try:
            missing = build_files.missing_make_targets(place, targets)
        except subprocess.TimeoutExpired as error:
            self._survey.warnings.append(f"make did not read {folder / 'Makefile'} within {error.timeout:.0f} s.")
            return
        self._survey.mismatches += [f"{folder / 'Makefile'}: {sentence}" for sentence in missing]


def _configures_with(app: EasyBlock, command: str) -> bool:
    """Return whether just that command is run. An easyblock for one software may first change the folder or files."""
    is_known = type(app).__module__.startswith("easybuild.easyblocks.generic.") or hasattr(app, "source_needs")
    is_prepared = app.cfg.get_ref("preconfigopts") or app.cfg["configure_cmd_prefix"]
    return is_known and not is_prepared and app.cfg["configure_cmd"] == command


def _has_ready_makefile(app: EasyBlock) -> bool:
    """Return whether plain make is run on the Makefile that the archive holds."""
    if type(app).__name__ not in ("MakeCp", "ConfigureMake") or app.cfg["build_cmd"] != "make":
        return False
    is_configured = app.cfg.get("with_configure", True) and "configure" not in app.cfg["skipsteps"]
    changes_makefile = app.cfg.get_ref("prebuildopts") or re.search(r"(?<!\S)-[Cf]", str(app.cfg.get_ref("buildopts")))
    return not is_configured and not changes_makefile


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _last_words(error: Exception) -> str:
    text = str(getattr(error, "output", None) or getattr(error, "msg", None) or repr(error)).strip()
    return " ".join(_COMPLAINT_OF_PATCH.findall(text)[:MAX_COMPLAINTS_SHOWN]) or text.rpartition("\n")[2][:300]
