"""Write out a pull request's commit, merged into its base branch. Git runs nothing that a repository holds."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from archstack.errors import ArchstackError
from bot.forge.interface import PullRequest, TryLater
from bot.order import JobFolder

MAX_ENTRIES, MAX_BYTES = 50_000, 512 * 2**20
GIT_SECONDS = 300


class Mirror:
    def __init__(self, folder: Path, header: str) -> None:
        self._folder = folder
        kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "SSL" in name}
        settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
        # Not as an argument, which every user of the host could read.
        settings |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": header}
        self._environment = {**kept, **settings, "GIT_DIR": str(folder.absolute())}

    def check_out(self, pull: PullRequest, commit: str, job: JobFolder) -> None:
        """With the base, so that a branch from last year does not bring back last year's recipes."""
        self._folder.mkdir(parents=True, exist_ok=True)
        # What a git that was killed has left. None that lives is so old.
        for lock in [*self._folder.glob("*.lock"), *self._folder.glob("refs/**/*.lock")]:
            if time.time() - lock.stat().st_mtime > GIT_SECONDS:
                lock.unlink()
        self._git("init", "--quiet", "--bare")
        head = f"refs/pull/{pull.id.number}/head"
        wanted = [f"+{head}:{head}", f"+refs/heads/{pull.base_branch}:refs/base"]
        fetched = self._git(
            "-c", "fetch.fsckObjects=true", "fetch", "--quiet", "--no-tags", "--", pull.clone_url, *wanted
        )
        # A forge may name a commit a moment before it serves it.
        if fetched.returncode or self._git("cat-file", "-e", f"{commit}^{{commit}}").returncode:
            raise TryLater(f"Cannot fetch {commit[:12]}. {fetched.stderr.decode(errors='replace').strip()}")
        self._check_size(commit)
        tree = self._merged(commit, pull.base_branch)
        changed = self._output(self._git("diff-tree", "-r", "-z", "--name-only", "refs/base", tree))
        # Its logs and tarballs may be of restricted software.
        job.path.mkdir(0o700, parents=True)
        job.changed.write_bytes(changed.replace(b"\0", b"\n"))
        self._write_out(tree, job.checkout)
        self._write_out("refs/base", job.base)

    def _merged(self, commit: str, base_branch: str) -> str:
        """Return the tree of the commit merged into the base. `git merge-tree` could, but not on Ubuntu 22.04."""
        ancestors = self._git("merge-base", "--all", "refs/base", commit).stdout.decode().split()
        if not ancestors:
            raise ArchstackError(f"It has no commit in common with {base_branch}. Rebase it, and push again.")
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "files").mkdir()
            places = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": f"{scratch}/files"}
            self._output(self._git("read-tree", "--reset", "-u", "refs/base", **places))
            merged = self._git(
                "-C", f"{scratch}/files", "merge-recursive", *ancestors, "--", "refs/base", commit, **places
            )
            if merged.returncode == 1:
                raise ArchstackError(f"It conflicts with {base_branch}. Merge that branch into it, and push again.")
            self._output(merged)
            return self._output(self._git("write-tree", **places)).decode().strip()

    def _write_out(self, tree: str, folder: Path) -> None:
        folder.mkdir()
        with tempfile.TemporaryDirectory() as scratch:
            places = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(folder)}
            self._output(self._git("read-tree", "--reset", "-u", tree, **places))

    def holds_only_recipes(self) -> bool:
        """Return whether the base branch, as last fetched, has no archstack. A pull request cannot change that."""
        return not self._output(self._git("ls-tree", "--name-only", "refs/base", "archstack/__main__.py"))

    def _check_size(self, commit: str) -> None:
        """A few objects can stand for billions of files, so the listing is read as it comes."""
        size, command = 0, ["git", "ls-tree", "-r", "-t", "--long", commit]
        with subprocess.Popen(command, env=self._environment, stdout=subprocess.PIPE) as listing:
            for number, line in enumerate(listing.stdout or ()):
                size += int(field) if (field := line.split()[3]).isdigit() else 0
                if number >= MAX_ENTRIES or size > MAX_BYTES:
                    listing.kill()
                    raise ArchstackError(f"It has over {MAX_ENTRIES:,} files or {MAX_BYTES >> 20} MiB. Remove some.")

    def _git(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess[bytes]:
        environment = self._environment | variables
        try:
            return subprocess.run(["git", *arguments], env=environment, capture_output=True, timeout=GIT_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise ArchstackError(f"git took longer than {GIT_SECONDS} s.") from error

    @staticmethod
    def _output(result: subprocess.CompletedProcess[bytes]) -> bytes:
        if result.returncode:
            raise ArchstackError(f"git {result.args[1]} failed: {result.stderr.decode(errors='replace').strip()}")
        return result.stdout
