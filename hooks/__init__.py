"""EasyBuild hooks. EasyBuild loads entry.py; each other file has one concern."""
