"""Run one job's EasyBuild in a sandbox, where it installs beside the stack, and then swap the result in.

The worker holds the locks and changes the stack. It takes from the sandbox only plain files and one folder.
"""

import contextlib
import hashlib
import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from archstack.build.instructions import FAILURE_FILE, BuildInstructions
from archstack.eb import configuration, confinement, site_software
from archstack.eb.failure import FAILURE_FILE_VARIABLE, NOTE_PREFIX, RESUME_VARIABLE, Failure
from archstack.eb.showing import show
from archstack.errors import ArchstackError, first_of
from archstack.model import origin
from archstack.model.targets import parse_target
from archstack.plumbing.files import copy_atomically, remove_tree
from archstack.plumbing.sandbox import Sandbox
from archstack.stack import superseded
from archstack.stack.access import close_to_others, give_to_group, make_build_folder
from archstack.stack.audiences import audience_of_record
from archstack.stack.graph import Installation, Installed
from archstack.stack.keys import judge
from archstack.stack.layout import RECORD_FILE, RETEST_FILE, Place
from archstack.stack.records import HOST_COMPILER, KEEP_VARIABLE, Record
from archstack.stack.transaction import OUTBOX_VARIABLE, Outbox, Transaction, put_back_abandoned

# With these, EasyBuild works on what is installed, so it gets a copy.
_OPTIONS_FOR_INSTALLED = ("--module-only", "--sanity-check-only", "--skip")


class BuildAside:
    def __init__(self, order: BuildInstructions, environment: dict[str, str], folder: Path) -> None:
        self._order, self._environment, self._folder = order, environment, folder
        self._stack, self._tree, self._lmod = order.stack, order.tree, Path(environment["LMOD_CMD"])
        self._outbox = Outbox(folder / "outbox")
        self._transaction = Transaction(self._tree, order.module, self._lmod, _tell)

    def run(self, command: list[str], directory: Path, on_start: Callable[[], object]) -> int:
        """Build the module unless it is current by now, and return EasyBuild's exit status."""
        order, transaction = self._order, self._transaction
        trees = self._stack.trees(parse_target(order.target)).visible
        for tree in trees:
            put_back_abandoned(tree, self._lmod)
        transaction.begin(on_wait=lambda: _tell("waiting for another build of this module..."))
        try:
            # Before the sandbox is made, which shows the folders that are there at that moment.
            dependencies = transaction.locks.read_with_dependencies(Installed(trees), order.dependencies)
            if not self._is_wanted():
                return 0
            if "--sanity-check-only" not in order.arguments:
                transaction.check_replaceable()
            on_start()
            transaction.announce()
            with self._folder_for_installation(), self._temporary_folder() as temporary:
                sandbox = self._sandbox(dependencies, temporary, directory)
                words, environment = sandbox.command(command, self._variables(temporary), directory)
                status = subprocess.call(words, env=environment, stdin=subprocess.DEVNULL)
                self._take_logs_and_failure()
                status = status or self._refuse_if_incompatible()
                if status == 0:
                    self._swap_in()
                    remove_tree(temporary)
        finally:
            transaction.end()
        # Only now: a reader of a twin may have been waiting for this installation.
        if transaction.is_committed:
            superseded.retire_twins(self._tree, order.module, self._lmod, _tell_user)
        return status

    def _is_wanted(self) -> bool:
        order = self._order
        if not self._tree.has_module_file(order.module):
            return True
        if KEEP_VARIABLE in order.variables:
            return False
        graph = Installed(self._stack.installed_trees())
        installation = graph.build_at(Place(order.version, order.subdir, order.module))
        return order.forced or bool(judge(graph, installation, order.wanted).staleness)

    @contextlib.contextmanager
    def _folder_for_installation(self) -> Iterator[None]:
        installation, aside = self._transaction.directory, self._tree.aside(self._order.module)
        aside.mkdir()
        close_to_others(aside, self._stack.is_shared)
        if installation.exists() and set(self._order.arguments) & set(_OPTIONS_FOR_INSTALLED):
            shutil.copytree(installation, aside / installation.name, symlinks=True)
        # The sandbox would lose its mount if another command removed this folder for being empty.
        anchor = installation.with_name(f".{installation.name}.partial")
        anchor.parent.mkdir(parents=True, exist_ok=True)
        anchor.touch()
        try:
            yield
        finally:
            anchor.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                anchor.parent.rmdir()

    @contextlib.contextmanager
    def _temporary_folder(self) -> Iterator[Path]:
        """Yield the build's TMPDIR. A resumed build needs the compilers' wrappers in it, so its name is fixed."""
        identity = hashlib.sha256(f"{os.geteuid()} {self._tree.path} {self._order.module}".encode()).hexdigest()
        folder = Path(self._environment.get("EASYBUILD_TMPDIR") or tempfile.gettempdir(), f"as-{identity[:10]}")
        if os.path.lexists(folder) and folder.lstat().st_uid != os.geteuid():
            raise ArchstackError(f"{folder} is another user's. Set TMPDIR to a folder of your own.")
        if RESUME_VARIABLE not in self._order.variables or folder.is_symlink():
            remove_tree(folder)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        yield folder.absolute()

    def _sandbox(self, dependencies: list[Installation], temporary: Path, directory: Path) -> Sandbox:
        order, environment, software = self._order, self._environment, self._order.module.partition("/")[0]
        sandbox = confinement.sandbox_for(self._stack, environment, order.arguments, directory)
        confinement.let_compile(sandbox, environment, software)
        confinement.replace_versions(sandbox, self._transaction.directory, self._tree.aside(order.module))
        records = filter(None, (each.record for each in dependencies))
        external = {*order.external_modules, *(part for record in records for part in record.site_parts)}
        for folder in site_software.of_modules(external - {HOST_COMPILER}, self._lmod, environment).folders:
            show(sandbox, Path(folder))
        build_folder = configuration.build_folder_of(environment["EASYBUILD_BUILDPATH"], software)
        make_build_folder(build_folder, self._stack.is_shared)
        remove_tree(self._outbox.folder)
        self._outbox.logs.mkdir(parents=True)
        self._stack.logs.mkdir(exist_ok=True)
        sandbox.writable += [build_folder, temporary, self._outbox.folder]
        sandbox.replaced[self._stack.logs] = self._outbox.logs
        # Our CUDA keeps there what NVIDIA does not let a stack carry. Its easyblock says so if it cannot.
        if software == "CUDA":
            with contextlib.suppress(OSError):
                toolkits = self._stack.injected_software(platform.machine()) / software
                toolkits.mkdir(parents=True, exist_ok=True)
                sandbox.writable.append(toolkits)
        return sandbox

    def _variables(self, temporary: Path) -> dict[str, str]:
        environment = self._environment | {
            OUTBOX_VARIABLE: str(self._outbox.folder),
            FAILURE_FILE_VARIABLE: str(self._outbox.folder / FAILURE_FILE),
            "TMPDIR": str(temporary),
            "EASYBUILD_TMPDIR": str(temporary),
            "XDG_CACHE_HOME": str(temporary / "cache"),
            # The source cache is read-only, so whatever is downloaded only now lasts for this build.
            "EASYBUILD_SOURCEPATH": f"{temporary}/sources:{self._environment['EASYBUILD_SOURCEPATH']}",
        }
        repository = configuration.repository_in(environment)
        environment |= origin.as_variable(repository.folder if repository else None)
        return {name: value for name, value in environment.items() if name not in ("SSH_AUTH_SOCK", "XDG_RUNTIME_DIR")}

    def _take_logs_and_failure(self) -> None:
        """Move them to where the command looks. Nothing runs in the sandbox any more."""
        self._outbox.drop_links()
        if (retest := self._outbox.folder / RETEST_FILE).is_file():
            copy_atomically(retest, self._tree.retest_file(self._order.module))
        logs = []
        for path in self._outbox.logs.glob("easybuild-*"):
            if path.is_file():
                close_to_others(path, self._stack.is_shared)
                logs.append(str(shutil.move(path, self._stack.logs / path.name)))
        with contextlib.suppress(OSError, ValueError, TypeError):
            failure = Failure.load(self._outbox.folder / FAILURE_FILE)
            replace(failure, log=failure.log if failure.log in logs else "").save(self._folder / FAILURE_FILE)

    def _refuse_if_incompatible(self) -> int:
        """Fail, before any user can get the new build, if it lacks what the dependants of the old one use."""
        if not self._order.used:
            return 0
        # Importing the readers of binaries would slow every other worker down.
        from archstack.audit.interface import Library

        known_as = self._transaction.directory
        lines = Library(self._tree.aside(self._order.module) / known_as.name, known_as).lacks(self._order.used)
        if not lines:
            return 0
        message = "The new build is not compatible. Leave out --accept-replacement, to rebuild its dependants too."
        Failure("replacement", message, first_of(lines, 20), "").save(self._folder / FAILURE_FILE)
        return 1

    def _swap_in(self) -> None:
        installation = self._tree.aside(self._order.module) / self._transaction.directory.name
        # An option such as --stop ends EasyBuild with nothing to install.
        if not self._outbox.module_file.is_file():
            return
        record = None
        if not installation.is_symlink():
            record = Record.read(installation / "easybuild" / RECORD_FILE)
        if record is None:
            raise ArchstackError("The build has left no installation with a record. Correct its recipe.")
        give_to_group(installation, audience_of_record(record))
        self._transaction.swap_in(self._outbox.module_file.read_bytes(), self._outbox.default_mark.exists())


def _tell(text: str) -> None:
    """Print a line as EasyBuild does, which is how the command learns of a job's progress."""
    print(f"== {text}", flush=True)


def _tell_user(text: str) -> None:
    if not text.endswith("..."):
        text = NOTE_PREFIX + text
    _tell(text)
