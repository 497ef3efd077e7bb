"""Which targets a recipe can be built for."""

import platform
from dataclasses import dataclass
from fnmatch import fnmatchcase

from archstack.layout import TreeKind
from archstack.targets import Target

_EXAMPLE_ACCELERATOR = {"nvidia": "cc80", "amd": "gfx90a"}


@dataclass(frozen=True)
class Support:
    kind: TreeKind
    gpu_vendor: str | None
    cross_family: str | None  # what its toolchain compiles for, if not the build host's own family
    unsupported: dict[str, str]  # pattern of the end of a target's path: reason

    def is_meant_for(self, target: Target) -> bool:
        """False for another family's or another vendor's variant, whose absence is no hole in the matrix."""
        return self._mismatch(target) is None

    def objection(self, target: Target) -> str | None:
        """Why the recipe cannot be built for the target, if it cannot."""
        if self.kind == TreeKind.COMMON:
            return None
        path = target.path if self.kind == TreeKind.ACCELERATOR else target.cpu.path
        declared = (reason for pattern, reason in self.unsupported.items() if fnmatchcase(f"/{path}", f"*/{pattern}"))
        return self._mismatch(target) or next(declared, None)

    def _mismatch(self, target: Target) -> str | None:
        family = self.cross_family or platform.machine()
        if self.kind != TreeKind.COMMON and target.cpu.family != family:
            return f"its toolchain compiles for {family} only"
        if self.gpu_vendor and self.gpu_vendor != (target.accelerator and target.accelerator.vendor):
            example = _EXAMPLE_ACCELERATOR[self.gpu_vendor]
            return f"it is for {self.gpu_vendor} GPUs, so it needs a target such as {example}"
        return None
