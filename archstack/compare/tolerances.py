"""How far two runs may differ. docs/reference/compare.md gives the reasons."""

import math
from dataclasses import asdict, dataclass

from archstack.errors import InputError

PLAQUETTE = 1e-10
DH = 2e-3
LULESH_ENERGY = 1e-6
BUDE_ENERGY = 2.5e-4
GRADIENT = 1e-6

HELP = {
    "plaquette": f"tmLQCD: the absolute difference allowed in the plaquette and rectangle. Default: {PLAQUETTE:g}.",
    "dh": f"tmLQCD: the absolute difference allowed in dH. Default: {DH:g}.",
    "energy": f"The relative difference allowed. Default: {LULESH_ENERGY:g} for LULESH, {BUDE_ENERGY:g} for miniBUDE.",
    "gradient": f"LULESH: the relative difference allowed in derivatives. Default: {GRADIENT:g}.",
}


@dataclass(frozen=True)
class Tolerances:
    """What the user chose. None stands for the format's default."""

    plaquette: float | None = None
    dh: float | None = None
    energy: float | None = None
    gradient: float | None = None

    def __post_init__(self) -> None:
        for name, value in self.chosen.items():
            if not 0 <= value < math.inf:
                raise InputError(f"--{name} cannot be {value:g}. Give a finite number, 0 or more, such as 1e-6.")

    @property
    def chosen(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}
