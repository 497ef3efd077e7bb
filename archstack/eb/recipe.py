"""What planning needs to know of an easyconfig."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from archstack.errors import InputError
from archstack.model import resources
from archstack.model.support import Support
from archstack.stack.base import is_base_recipe
from archstack.stack.digests import Digests


@dataclass(frozen=True)
class Recipe:
    module: str
    path: str
    dependencies: list[str]  # modules: toolchain, build and run-time dependencies
    compiler: tuple[str, str] | None  # archspec's name, and the version
    support: Support
    licence_to_accept: str | None
    input_files: dict[str, list[str]]
    digests: Digests
    has_parts: bool = False  # extensions or components, whose sources EasyBuild may name by itself
    known_problems: list[str] = field(default_factory=list)
    easybuild_version: str | None = None  # that read it
    prebuilt_by: str | None = None
    has_source_needs: bool = False  # so `sources check` has something to try
    external_modules: list[str] = field(default_factory=list)

    @cached_property
    def software(self) -> str:
        return self.module.partition("/")[0]

    @cached_property
    def is_base(self) -> bool:
        return is_base_recipe(Path(self.path))

    @cached_property
    def is_easybuilds(self) -> bool:
        return resources.is_easybuilds_recipe(Path(self.path))

    @cached_property
    def is_shipped(self) -> bool:
        """Return whether it came with archstack or with EasyBuild."""
        folders = [resources.EASYCONFIGS, resources.BASE, *resources.easybuilds_recipe_folders()]
        return resources.lies_in(Path(self.path), folders)

    def refuse_rival(self, other: Recipe) -> None:
        """Refuse another recipe of this module, when a command has named both."""
        if other.digests.of_build["recipe"] != self.digests.of_build["recipe"]:
            files = " and ".join(sorted([self.path, other.path]))
            raise InputError(f"{files} are both recipes of {self.module}. Name only one of them.")

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Recipe:
        return cls(**{**fields, "support": Support(**fields["support"]), "digests": Digests(**fields["digests"])})
