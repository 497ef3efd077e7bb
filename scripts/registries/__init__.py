"""Build recipes from the archives that Debian and PyPI have, where upstream's own cannot be reached."""
