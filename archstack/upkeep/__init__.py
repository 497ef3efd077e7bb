"""Living with a stack: finding and explaining what it holds, and taking software and old files away."""

from enum import StrEnum


class CleanKind(StrEnum):
    DOWNLOADS = "downloads"
    BUILDS = "builds"
    LOGS = "logs"
    DEPENDENCIES = "dependencies"
    REVISIONS = "revisions"
