"""The reference results that both a recipe's sanity check and `archstack test` hold programs to."""

import re

EXPECTED_VALUES = {
    # LULESH 2.0's final origin energy: for 10^3 zones to the end, and for 6^3 zones after 20 cycles.
    "LULESH_ENERGY": 2.720531e4,
    "LULESH_ENERGY_AFTER_20_CYCLES": 3.504293e4,
    # The derivative of the second of those by the initial energy.
    "LULESH_GRADIENT": 1.982252830e-1,
}


def patterns() -> dict[str, str]:
    """Return variables with which `grep -E` finds each value: EXPECTED_ has seven of its digits, and ROUGHLY_ six."""
    variables = {}
    for name, value in EXPECTED_VALUES.items():
        mantissa, exponent = f"{value:.12e}".split("e")
        for prefix, digits in (("EXPECTED", 7), ("ROUGHLY", 6)):
            variables[f"{prefix}_{name}"] = f"{re.escape(mantissa[: digits + 1])}[0-9]*e[{exponent[0]}]{exponent[1:]}"
    return variables
