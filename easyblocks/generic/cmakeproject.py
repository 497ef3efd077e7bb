"""CMake and Ninja, with options that are data."""

import shlex
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.cmakeninja import CMakeNinja
from easybuild.framework.easyconfig import CUSTOM
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.modules import get_software_root

Definition = str | bool | Path | list[str]


class CMakeProject(CMakeNinja):
    """A subclass adds to `definitions`. The recipe's `cmake_definitions`, then its `configopts`, have the last word."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {"cmake_definitions": [{}, "CMake variables: name to text, truth value or list", CUSTOM]}
        return CMakeNinja.extra_options({**options, **(extra_vars or {})})

    def obtain_config_guess(self, *args: Any, **kwargs: Any) -> None:
        """EasyBuild would download it, although only Autoconf has a use for it."""

    def root_of(self, *names: str) -> Path:
        """The prefix of the first of these that is a dependency."""
        if root := next(filter(None, map(get_software_root, names)), None):
            return Path(root)
        raise EasyBuildError(f"{self.name} needs {' or '.join(names)}. Add it to the easyconfig's dependencies.")

    def definitions(self) -> dict[str, Definition]:
        return {}

    def configure_step(self, *args: Any, **kwargs: Any) -> Any:
        definitions = {**self.definitions(), **self.cfg["cmake_definitions"]}
        self.prepend_config_opts({name: shlex.quote(_as_text(value)) for name, value in definitions.items()})
        return super().configure_step(*args, **kwargs)

    def test_step(self) -> None:
        """Asked for no test, EasyBuild would run a bare `ninja`, and so build the targets that were left out."""
        if self.cfg["runtest"]:
            super().test_step()


def _as_text(value: Definition) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return ";".join(value) if isinstance(value, list) else str(value)
