"""What `archstack compare` and `python -m archstack.compare` both do."""

from archstack.compare.formats import compare_files
from archstack.compare.report import as_json, as_text
from archstack.compare.tolerances import Tolerances


def run(a: str, b: str, tolerances: Tolerances, *, in_json: bool) -> int:
    """Print the report, and return the exit status."""
    comparison = compare_files(a, b, tolerances)
    print(as_json(comparison) if in_json else as_text(comparison))
    return 0 if comparison.agrees else 1
