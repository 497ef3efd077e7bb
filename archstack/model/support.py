"""Which targets a recipe can be built for."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from archstack.model.targets import Target, build_family
from archstack.model.trees import TreeKind

_EXAMPLE_ACCELERATOR = {"nvidia": "cc80", "amd": "gfx90a"}


@dataclass(frozen=True)
class Support:
    kind: TreeKind
    gpu_vendor: str | None
    cross_family: str | None  # what its toolchain compiles for, if not the build host's own family
    unsupported: dict[str, str]  # pattern of the end of a target's path: reason
    prebuilt_family: str | None = None  # set if it, or something that it needs, is unpacked for one family only
    is_shared: bool = False  # compiled for the family's generic target, although it has a toolchain
    reason: str = ""  # for its kind of tree

    @property
    def fits_any_target(self) -> bool:
        """Return whether it is a tool for the build host, whichever family the target is of."""
        return self.kind == TreeKind.COMMON and not self.is_shared

    def built_on(self, dependency: "Support", module: str) -> "Support":
        """Return which targets remain for a recipe that needs that module."""
        kind, reason = self.kind, self.reason
        if dependency.kind > kind:
            kind, reason = dependency.kind, f"it needs {module}, which is built for each target"
            if kind == TreeKind.ACCELERATOR:
                reason = f"it needs {module}, which is for GPUs"
        return replace(
            self,
            kind=kind,
            reason=reason,
            gpu_vendor=self.gpu_vendor or dependency.gpu_vendor,
            unsupported={**dependency.unsupported, **self.unsupported},
            prebuilt_family=self.prebuilt_family or dependency.prebuilt_family,
            is_shared=kind == TreeKind.COMMON and (self.is_shared or dependency.is_shared),
        )

    def is_meant_for(self, target: Target, host_family: str) -> bool:
        """Return False for another family's or GPU vendor's variant, whose absence is no hole in the matrix."""
        return self._mismatch(target, host_family) is None

    def objection(self, target: Target, host_family: str | None = None) -> str | None:
        """Return why the recipe cannot be built for the target, if it cannot."""
        if self.kind == TreeKind.COMMON:
            return self._mismatch(target, host_family)
        path = target.path if self.kind == TreeKind.ACCELERATOR else target.cpu.path
        declared = (reason for pattern, reason in self.unsupported.items() if fnmatchcase(f"/{path}", f"*/{pattern}"))
        return self._mismatch(target, host_family) or next(declared, None)

    def _mismatch(self, target: Target, host_family: str | None) -> str | None:
        host_family = host_family or build_family()
        if self.prebuilt_family not in (None, host_family):
            return f"it needs packages that are prebuilt for {self.prebuilt_family} hosts"
        family = self.cross_family or host_family
        if not self.fits_any_target and target.cpu.family != family:
            native = ""
            if not (self.cross_family or self.prebuilt_family):
                native = f", unless the host is {target.cpu.family}"
            return f"its toolchain compiles for {family} only{native}"
        if self.gpu_vendor and self.gpu_vendor != (target.accelerator and target.accelerator.vendor):
            example = _EXAMPLE_ACCELERATOR[self.gpu_vendor]
            return f"it is for {self.gpu_vendor} GPUs, so it needs a target such as {example}"
        return None
