"""EasyBuild hooks. EasyBuild loads entry.py; each other file has one concern."""

import archstack  # noqa: F401 (it keeps this package's old names working)
