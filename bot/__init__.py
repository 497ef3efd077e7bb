"""The pull-request bot: a thin layer over build, audit, test, pack and publish."""
