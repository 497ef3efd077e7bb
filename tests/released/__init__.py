"""The two promises to users of a release, tested against the real code of the first one.

Programs that read its JSON keep working, and what users stored with it opens whole.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support import archstack, run, succeeded

COMMIT = "2bf4ebc5744102b3714d7f639f93c90e5a15545b"


@dataclass
class Release:
    folder: Path

    def archstack(self, *arguments):
        # Otherwise the release would ask an upstream host for config.guess.
        return succeeded(archstack(*arguments, env={"PYTHONPATH": self.folder, "ARCHSTACK_OFFLINE": "1"}))

    def python(self, *arguments):
        return succeeded(run([sys.executable, "-P", *arguments], env={"PYTHONPATH": self.folder}))
