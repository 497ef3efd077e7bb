"""Keep secrets out of what EasyBuild writes and prints."""

import logging
import os
from pathlib import Path

from archstack.eb.build_environment import added_variables
from archstack.plumbing.files import write_atomically
from archstack.plumbing.redaction import secret_values, without_credentials, without_passwords, without_values
from archstack.stack.access import close_to_others

# Beside an installation's record. They hold the builder's environment and hooks.
PRIVATE_FILES = ("*.log", "*.log.*", "*_test_report.md", "reprod*")


def secrets_of_this_process() -> list[str]:
    return secret_values(os.environ, added_variables())


def keep_out_of_logs() -> None:
    """Have every line of every log lose the values of secret variables, and the passwords in addresses."""
    secrets: set[str] = set()
    names: set[str] = set()
    plain = logging.Formatter.format

    def format_(formatter: logging.Formatter, record: logging.LogRecord) -> str:
        # A hook or a module may set such a variable at any time.
        if not names.issuperset(os.environ):
            names.update(os.environ)
            secrets.update(secrets_of_this_process())
        return without_passwords(without_values(plain(formatter, record), secrets))

    logging.Formatter.format = format_  # type: ignore[assignment]


def close_records_of_build(folder: Path, is_for_team: bool) -> None:
    """Close the logs in an installation's `easybuild` folder to others, and take credentials out of its recipe."""
    for pattern in PRIVATE_FILES:
        for path in folder.glob(pattern):
            close_to_others(path, is_for_team)
    for path in folder.glob("*.eb"):
        content = path.read_bytes()
        if (cleaned := without_credentials(content)) != content:
            write_atomically(path, cleaned)
