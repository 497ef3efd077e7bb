"""Have EasyBuild obtain and verify the sources of recipes, going on past each one that it cannot have.

A program of its own, like the resolver. It reads a request as JSON on standard input, and its arguments are the
result file and eb options. Standard output carries only the progress of the downloads.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic import configuremake
from easybuild.framework.easyblock import CHECKSUMS_JSON, EasyBlock, get_easyblock_instance
from easybuild.framework.easyconfig.easyconfig import letter_dir_for, process_easyconfig
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import source_paths
from easybuild.tools.filetools import compute_checksum
from easybuild.tools.run import RunShellCmdError
from easybuild.tools.systemtools import check_os_dependency

from archstack.eb import audience, compilers, failure_reports, patches
from archstack.eb.build_environment import inherited
from archstack.eb.failure import relevant_lines
from archstack.eb.sources import VERBOSE_VARIABLE, SourceFile, SourceReport, checking, downloads, provenance
from archstack.eb.sources.downloads import DownloadLine
from archstack.model import resources
from archstack.model.audience import ANYONE
from archstack.model.repository import base_easyconfigs, own_easyconfigs
from archstack.plumbing.files import copy_atomically
from archstack.plumbing.redaction import without_passwords

SHA256 = re.compile(r"\b[0-9a-f]{64}\b")
# What EasyBuild's recipes take for granted while they bootstrap a compiler.
BOOTSTRAP_COMMANDS = ("gcc", "g++", "make", "patch", "file", "perl", "bzip2", "xz")


def files_in(folder: str | None) -> dict[str, Path]:
    """Map names to the files in a folder and its subfolders. A second file of one name goes by its whole path."""
    if not folder:
        return {}
    walked = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    found: dict[str, Path] = {}
    for path in sorted(path for path in walked if path.is_file()):
        found[str(path) if path.name in found else path.name] = path
    return found


class Offers:
    def __init__(self, by_name: dict[str, Path]) -> None:
        self.by_name = by_name

    @cached_property
    def by_checksum(self) -> dict[str, Path]:
        found = {}
        for path in self.by_name.values():
            # A folder of downloads may hold other people's files.
            with contextlib.suppress(OSError), path.open("rb") as file:
                found[hashlib.file_digest(file, "sha256").hexdigest()] = path
        return found

    def with_checksum(self, checksum: object) -> Path | None:
        """Return the file that has a recipe's checksum, which may be nested in tuples and dictionaries."""
        return next(filter(None, map(self.by_checksum.get, SHA256.findall(repr(checksum)))), None)

    def with_name(self, name: str, addresses: list[str]) -> Path | None:
        """Return the file of that name, or of the name under which wget or a browser saved it."""
        patterns = [re.escape(name), *(re.escape(address.rpartition("/")[2]) for address in addresses)]
        for address in addresses:
            if found := re.search(r"/([^/]+)/archive/(?:refs/tags/)?v?([^/]+)\.tar\.gz$", address):
                patterns.append(rf"{re.escape(found[1])}-{re.escape(found[2])}[0-9a-f]*\.tar\.gz")
        matches = (path for pattern in patterns for each, path in self.by_name.items() if re.fullmatch(pattern, each))
        return next(matches, None)

    def recipes(self) -> list[str]:
        """Return one recipe for each software that pins one of the files, out of all of ours and EasyBuild's."""
        paths = [*own_easyconfigs(), *base_easyconfigs()]
        paths += [path for folder in set(resources.easybuilds_recipe_folders()) for path in folder.glob("?/*/*.eb")]
        chosen = {}
        for path in sorted(paths):
            for checksum in self.by_checksum.keys() & SHA256.findall(path.read_text(errors="replace")):
                # A patch comes with its recipe, and need not be imported.
                if not (path.parent / self.by_checksum[checksum].name).exists():
                    chosen[path.parent.name, checksum] = str(path)
        return list(dict.fromkeys(chosen.values()))


class Fetch:
    """The fetch step of one recipe."""

    def __init__(self, easyconfig: str, offers: Offers, archive: str | None = None) -> None:
        self._archive = archive
        self._app = get_easyblock_instance(process_easyconfig(easyconfig)[0])
        self._offers = offers
        self._audience = audience.of_own_software(self._app)
        self._pins = _pinned_files(easyconfig) if self._offers.by_name else {}
        self._files: dict[str, SourceFile] = {}
        self._obtain: Callable[..., str | None] = self._app.obtain_file
        self._app.obtain_file = self._obtain_or_note

    def may_take_an_offer(self) -> bool:
        """Return whether an offered file may be one of the recipe's. Looking for files that are missing is slow."""
        return any(
            not SHA256.search(repr(pin)) or self._offers.with_checksum(pin) or self._offers.with_name(name, [])
            for name, pin in self._pins.items()
        )

    def run(self) -> SourceReport:
        downloads.wants_config_guess = False
        provenance.fetch(self._app)
        for index, entry in enumerate([*self._app.src, *self._app.patches]):
            if (file := self._files.get(entry["name"])) and not file.problem:
                self._verify(file, entry, is_first=index == 0)
        files = list(self._files.values())
        if self._app.cfg.get_ref("exts_list") and not any(file.problem for file in files):
            try:
                self._app.collect_exts_file_info(fetch_files=True, verify_checksums=True)
                for entry in provenance.files_of_extensions(self._app):
                    if (file := self._files.get(entry["name"])) and not provenance.is_locked(entry):
                        file.is_locked, file.sha256 = False, compute_checksum(file.path, "sha256")
            except EasyBuildError as error:
                files.append(SourceFile("an extension", "", problem=[error.msg, "Delete that file, and try again."]))
        return SourceReport(self._app.full_mod_name, self._app.cfg.path, files, self._lacking_on_host())

    def check(self, survey: SourceReport) -> None:
        """Unpack what `run` has obtained, and add to its survey how that fits the recipe."""
        checking.check(self._app, survey)

    def _obtain_or_note(self, filename: str, **options: Any) -> str | None:
        if filename == CHECKSUMS_JSON:
            return self._obtain(filename, **options)
        if self._archive:
            archive, self._archive = self._archive, None
            return archive
        location = options.get("alt_location") or self._app.name
        folder = Path(source_paths()[0], letter_dir_for(location), location, "extensions" * options.get("extension", 0))
        destination = folder / filename.rpartition("/")[2]
        was_there, reason = destination.exists(), ""
        downloads.attempts.clear()
        try:
            path = self._obtain(filename, **options)
        except EasyBuildError as error:
            path, reason = None, error.msg
        except RunShellCmdError as error:
            path, reason = None, without_passwords(error.output)
        addresses = list(downloads.attempts)
        downloads.wants_config_guess |= bool(path and addresses)
        # An easyblock may have used a client of its own, such as pip.
        if path and addresses and "://" not in addresses[-1]:
            downloads.mark(Path(path))
        if not path and (offer := self._offer_for(filename, addresses)):
            copy_atomically(offer, destination, mode=None if self._audience == ANYONE else 0o640)
            path = str(destination)
        # EasyBuild has another name to try.
        if not path and options.get("warning_only"):
            return None
        problem = []
        if not path:
            problem = failure_reports.missing_source(destination, addresses, reason)
        is_new = not was_there and path == str(destination)
        if is_new:
            audience.protect_source(destination, self._audience)
        file = SourceFile(filename, path or str(destination), is_new, problem, addresses=[] if path else addresses)
        self._files.setdefault(filename, file)
        return path or os.devnull

    def _offer_for(self, name: str, addresses: list[str]) -> Path | None:
        """Return the offered file for this source, if there is one.

        A file of the right name but other content is taken too, so that the user is told what is wrong with it.
        """
        return self._offers.with_checksum(self._pins.get(name)) or self._offers.with_name(Path(name).name, addresses)

    def _verify(self, file: SourceFile, entry: dict[str, Any], is_first: bool) -> None:
        file.is_locked = provenance.is_locked(entry)
        file.problem = failure_reports.wrong_checksum(self._app, entry, was_deleted=file.is_new)
        if is_first and not file.problem and (objection := provenance.commit_objection(self._app, file.path)):
            file.problem = [objection, "It was not kept." if file.is_new else f"Delete {file.path}, and try again."]
        if not file.problem and not file.is_locked:
            file.sha256 = compute_checksum(file.path, "sha256")
        if is_first and not file.problem:
            file.commit = provenance.whole_commit(self._app, file.path)
        if file.problem and file.is_new:
            Path(file.path).unlink()

    def _lacking_on_host(self) -> list[str]:
        needed = [[each] if isinstance(each, str) else each for each in self._app.cfg["osdependencies"]]
        lacking = [" or ".join(names) for names in needed if not any(map(cache(check_os_dependency), names))]
        is_easybuilds = resources.is_easybuilds_recipe(Path(self._app.cfg.path))
        if is_easybuilds and self._app.toolchain.is_system_toolchain() and self._app.src:
            path = inherited()["PATH"]
            if not compilers.has_prebuilt_compiler(self._app.cfg):
                lacking += [command for command in BOOTSTRAP_COMMANDS if not shutil.which(command, path=path)]
        return lacking


def _pinned_files(easyconfig: str) -> dict[str, object]:
    """Map the name of each of a recipe's files to its checksum, by a fetch step that fetches nothing."""
    app = get_easyblock_instance(process_easyconfig(easyconfig)[0])
    obtain = app.obtain_file
    app.obtain_file = lambda name, **options: obtain(name, **options) if name == CHECKSUMS_JSON else name
    # Not an easyblock's own step, which may go on to use the files.
    EasyBlock.fetch_step(app, skip_checksums=True)
    pins = {entry["name"]: entry["checksum"] for entry in (*app.src, *app.patches)}
    for extension in (each for each in app.exts if each.get("src")):
        name = Path(extension["src"]).name
        pins[name] = app.get_checksum_for(extension["checksums"], filename=name, index=0)
    return pins


def _fetch_all(
    request: dict[str, Any], offers: Offers, surveys: list[SourceReport]
) -> list[tuple[Fetch, SourceReport]]:
    """Add each recipe's survey to `surveys`. Return those that are to be checked, and have all their files."""
    to_check = []
    for easyconfig in request["easyconfigs"]:
        fetch = Fetch(easyconfig, offers, request["archive"])
        if request["for_any_recipe"] and not fetch.may_take_an_offer():
            continue
        surveys.append(fetch.run())
        if easyconfig in request["to_check"] and not surveys[-1].problems:
            to_check.append((fetch, surveys[-1]))
    if request["for_any_recipe"]:
        for easyconfig in offers.recipes():
            # It was chosen only because it pins an offered file, and may be one that this host cannot even read.
            with contextlib.suppress(EasyBuildError):
                surveys.append(Fetch(easyconfig, offers).run())
    return to_check


def main() -> None:
    result_file, *options = sys.argv[1:]
    request = json.load(sys.stdin)
    progress, sys.stdout = sys.stdout, sys.stderr
    patches.configure_easybuild(options)
    patches.make_downloads_atomic(downloads)
    line = DownloadLine(progress, lists_addresses=bool(os.environ.get(VERBOSE_VARIABLE)))
    downloads.on_download = line.start
    offers = Offers(files_in(request["import_from"]))
    if (guess := offers.by_name.get("config.guess")) and configuremake.check_config_guess(str(guess)):
        place = Path(source_paths()[0], "generic", f"eb_v{configuremake.EASYBLOCKS_VERSION}", "ConfigureMake")
        copy_atomically(guess, place / guess.name, mode=0o755)
    result: dict[str, object]
    surveys: list[SourceReport] = []
    try:
        try:
            to_check = _fetch_all(request, offers, surveys)
        finally:
            new = {file.path for survey in surveys for file in survey.files if file.is_new and not file.problem}
            line.finish(len(new), sum(Path(path).stat().st_size for path in new))
        if to_check:
            print(f"checking the sources of {len(to_check)} of the recipes", file=progress, flush=True)
        for fetch, survey in to_check:
            fetch.check(survey)
        result = {"surveys": list(map(asdict, surveys))}
    except EasyBuildError as error:
        result = {"error": error.msg}
    except RunShellCmdError as error:
        summary = "A command that fetches sources has failed. Check the network, and what it printed:"
        result = {"error": without_passwords("\n".join([summary, *relevant_lines(error.output)]))}
    except OSError as error:
        result = {"error": f"Cannot store a source in {source_paths()[0]}: {error}. Set EASYBUILD_SOURCEPATH."}
    Path(result_file).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
