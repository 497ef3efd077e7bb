"""Helpers that know nothing of stacks: files, archives, ELF, settings files and messages."""
