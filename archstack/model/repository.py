"""Repositories: where recipes, easystacks, easyblocks, hooks and checks come from."""

from pathlib import Path

from archstack.model import resources


def own_easyconfigs() -> list[Path]:
    return sorted(resources.EASYCONFIGS.glob("*/*/*.eb"))
