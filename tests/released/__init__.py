"""The two promises to users of a release, tested against the real code of each.

Programs that read its JSON keep working, and what users stored with it opens whole.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support import archstack, run, succeeded

COMMITS = ["2bf4ebc5744102b3714d7f639f93c90e5a15545b", "cc7b98bde87fef45d87a498b91981e351ef30647"]


@dataclass
class Release:
    folder: Path

    @property
    def has_base(self):
        """Return whether it has the prebuilt base, and with it mirrors and repositories."""
        return (self.folder / "base").is_dir()

    @property
    def on_source_base(self):
        return ["--base=source"] if self.has_base else []

    def archstack(self, *arguments):
        # Otherwise the release would ask an upstream host for config.guess.
        return succeeded(archstack(*arguments, env={"PYTHONPATH": self.folder, "ARCHSTACK_OFFLINE": "1"}))

    def python(self, *arguments):
        return succeeded(run([sys.executable, "-P", *arguments], env={"PYTHONPATH": self.folder}))
