"""The pull-request bot: a thin layer over build, audit, test, pack and publish."""

import archstack  # noqa: F401 (it keeps this package's old names working)
