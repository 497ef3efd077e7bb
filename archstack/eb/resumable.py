"""Take a failed build up again at the step in which it failed, in the build folder that it left.

An easyblock's steps hand values on to later ones, in its attributes, its parameters and the environment. So each
step's changes to those are saved, and a resumed build makes the same changes in place of running the step.
"""

import ast
import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildError, print_msg
from easybuild.tools.config import build_path
from easybuild.tools.filetools import remove_dir

from archstack.eb import patches, placement
from archstack.eb.configuration import build_folder_of
from archstack.eb.failure import NOTE_PREFIX, RESUME_VARIABLE
from archstack.plumbing import stored
from archstack.plumbing.files import remove_tree
from archstack.stack.keys import hooks_digest
from archstack.stack.records import OPTIONS_VARIABLE, key_of

FORMAT = 1
# A failed installation is not kept, so a failure in any later step is resumed at the last of these.
STEPS = ("extract", "patch", "configure", "build", "test", "install")
# The recipe's parameters that no step reads before the given one. Any other may have shaped the configuration.
_FIRST_READ_IN = {
    "extract": ("source*", "patches", "optional_source_edits", "start_dir", "unpack_options", "bundled_source"),
    "build": ("buildopts", "prebuildopts", "build_cmd*"),
    "test": ("runtest", "testopts", "pretestopts", "test_cmd"),
    "install": ("installopts", "preinstallopts", "install_cmd*"),
}
# These leave no mark on the build folder.
_WITHOUT_EFFECT = (
    *("maxparallel", "max_parallel", "files_to_copy", "postinstall*", "fix_*_shebang_for"),
    *("sanity_check_*", "gpu_check_commands", "checks_need", "required_flags", "skipsteps", "checksums"),
    *("runtime_dispatch", "host_libraries", "foreign_files", "host_code_only", "optional_cmake_options"),
    *("mod*", "description", "homepage", "usage", "spdx_license", "publishable"),
)

Values = dict[str, dict[str, str]]  # by kind and name, each as Python's literal


@dataclass
class _Progress:
    inputs: str  # a digest of all that went into the build besides the recipe's text
    parameters: dict[str, str]  # digests, since the values may be secret
    changes: dict[str, Values] = field(default_factory=dict)  # that each finished step made
    temporary_folder: str = ""  # in which the configuration found the compilers' wrappers
    step: str = ""  # at which it can be resumed


class ResumableBuild:
    """Follows the steps of one build. `recipe` holds its parameters as they were parsed."""

    def __init__(self, app: EasyBlock, recipe: dict[str, Any], inputs: dict[str, str]) -> None:
        self.folder = build_folder_of(build_path(), app.name) / f".unfinished-{Path(app.full_mod_name).name}"
        self.resumed_at: str | None = None
        self.progress = _Progress("", {name: key_of({name: repr(value)}) for name, value in recipe.items()})
        self.is_resumable = True
        self._app, self._inputs = app, {name: value for name, value in inputs.items() if name != "recipe"}
        self._run_step: Callable[[str, Any], None] = app.run_step
        app.run_step = self._run_or_repeat

    def _run_or_repeat(self, step: str, methods: Any) -> None:
        app = self._app
        if step == "ready" and not self.progress.inputs:
            self._start()
        if not self.is_resumable:
            self._run_step(step, methods)
        elif step in self.progress.changes:
            _restore(app, self.progress.changes[step])
        elif step in STEPS[:-1]:
            if step in ("build", "test"):
                self.save(step)
            before = _values(app)
            self._run_step(step, methods)
            self._note_changes(step, before, _values(app))
        elif step == "install" and app.cfg.get_ref("exts_list"):
            # Extensions are unpacked and patched as they are installed, which cannot be done twice.
            self._give_up()
            self._run_step(step, methods)
        elif step == "cleanup":
            # The audit must not find the build folder, and may yet fail.
            with patches.removing_folders_with(self._set_aside):
                self._run_step(step, methods)
        else:
            if step == "install":
                self.save(step)
            self._run_step(step, methods)

    def _start(self) -> None:
        app = self._app
        archives = {file["name"]: file.get("sha256", "") for file in (*app.src, *app.patches)}
        self.progress.inputs = key_of({**self._inputs, **archives, "settings": repr(_settings())})
        self.is_resumable = app.iter_cnt == 1 and not app.build_in_installdir and not app.cfg.get("components")
        if os.environ.get(RESUME_VARIABLE) and self.is_resumable and (earlier := self._load()):
            self._take_up(earlier)
        if not self.resumed_at:
            remove_tree(self.folder)

    def _load(self) -> _Progress | None:
        return stored.read(self.folder / "progress.json", FORMAT, lambda content: _Progress(**content))

    def _take_up(self, earlier: _Progress) -> None:
        app, now = self._app, self.progress
        step = _step_to_resume(earlier, now)
        if (self.folder / "build").is_dir() and not Path(app.builddir).exists():
            Path(app.builddir).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / "build").rename(app.builddir)
        if not Path(app.builddir).is_dir():
            _tell(app, f"it was built from the start, because {app.builddir} was gone")
            return
        if not step:
            _tell(app, "it was built from the start, because its sources, dependencies or configuration had changed")
            return
        wrappers = Path(earlier.temporary_folder)
        if step != "configure" and not (wrappers.is_dir() and wrappers.stat().st_uid == os.geteuid()):
            self.is_resumable = False
            raise EasyBuildError(
                f"It cannot be resumed without {wrappers}, which holds its compilers' wrappers. "
                "Resume it on the host where it failed, or leave out --resume to build it from the start."
            )
        now.changes = {name: earlier.changes[name] for name in STEPS[: STEPS.index(step)] if name in earlier.changes}
        now.temporary_folder = earlier.temporary_folder if step != "configure" else ""
        self.resumed_at = step
        app.make_builddir = lambda: None
        _tell(app, f"it was resumed at the step {step}")

    def _note_changes(self, step: str, before: Values, after: Values) -> None:
        changes = {kind: dict(after[kind].items() - before[kind].items()) for kind in after}
        changes["environment"] |= dict.fromkeys(before["environment"].keys() - after["environment"].keys(), "None")
        changes["process"] = after["process"]
        if all(_is_literal(text) for values in changes.values() for text in values.values()):
            self.progress.changes[step] = changes
        else:
            self._give_up()

    def save(self, step: str) -> None:
        self.progress.step = step
        self.progress.temporary_folder = self.progress.temporary_folder or tempfile.gettempdir()
        stored.write(self.folder / "progress.json", FORMAT, asdict(self.progress))

    @property
    def resumable_at(self) -> str | None:
        if self.is_resumable and self.progress.step:
            return self.progress.step
        return None

    def note_edited_source(self) -> None:
        """Make the build resumable. Until its source is edited, there is nothing worth keeping."""
        if self.is_resumable:
            self.save("configure")

    def finish(self) -> None:
        """Remove all that was kept for resuming."""
        remove_tree(self.folder)
        if self.progress.temporary_folder not in ("", tempfile.gettempdir()):
            remove_tree(Path(self.progress.temporary_folder))

    def _give_up(self) -> None:
        self.is_resumable = False
        remove_tree(self.folder)

    def _set_aside(self, path: str) -> None:
        if path == self._app.builddir and self.folder.is_dir():
            Path(path).rename(self.folder / "build")
        else:
            remove_dir(path)


def _settings() -> list[object]:
    """Return what shapes a build without being in its key: the repository's hooks, and an easystack's options."""
    return [hooks_digest(placement.repository()), os.environ.get(OPTIONS_VARIABLE)]


def _step_to_resume(earlier: _Progress, now: _Progress) -> str | None:
    """Return the failed step, or an earlier one that reads a changed parameter. None if the work done is void."""
    if earlier.inputs != now.inputs:
        return None
    step = earlier.step
    for name in {name for name, _ in earlier.parameters.items() ^ now.parameters.items()}:
        reader = next((each for each, names in _FIRST_READ_IN.items() if _matches(name, names)), "configure")
        if _matches(name, _WITHOUT_EFFECT):
            reader = "install"
        # make would keep the objects that it compiled with other settings, also those of the step that failed.
        elif STEPS.index(reader) <= STEPS.index(earlier.step) and reader != "test":
            return None
        if any(name in changes["parameters"] for changes in earlier.changes.values()):
            return None
        step = min(step, reader, key=STEPS.index)
    return step


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _values(app: EasyBlock) -> Values:
    with app.cfg.disable_templating():
        parameters = app.cfg.asdict()
    kinds = {"attributes": vars(app), "parameters": parameters, "environment": os.environ}
    kinds["process"] = {"folder": str(Path.cwd())}
    return {kind: {name: repr(value) for name, value in values.items()} for kind, values in kinds.items()}


def _is_literal(text: str) -> bool:
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return False
    return True


def _restore(app: EasyBlock, changes: Values) -> None:
    values = {kind: {name: ast.literal_eval(text) for name, text in each.items()} for kind, each in changes.items()}
    vars(app).update(values["attributes"])
    for name, value in values["parameters"].items():
        app.cfg[name] = value
    for name, value in values["environment"].items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    os.chdir(values["process"]["folder"])


def _tell(app: EasyBlock, note: str) -> None:
    print_msg("%s", NOTE_PREFIX + note, log=app.log, silent=app.silent)
