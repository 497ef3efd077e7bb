"""`archstack compare` for a Python that has no packages, such as the one in a recipe's sanity check."""

import argparse
import signal
import sys

from archstack.compare.report import print_comparison
from archstack.compare.tolerances import HELP, Tolerances
from archstack.errors import ArchstackError


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m archstack.compare",
        description="Check that two tmLQCD, LULESH or miniBUDE runs agree numerically.",
        epilog="Exit 0: they agree. 1: they differ. 2: unreadable, or nothing in common.",
    )
    parser.add_argument("a", metavar="A", help="A run's output, or - for standard input.")
    parser.add_argument("b", metavar="B", help="The other run's.")
    for name, text in HELP.items():
        parser.add_argument(f"--{name}", type=float, metavar="X", help=text)
    parser.add_argument("--root", metavar="DIR", help="Not used.")
    parser.add_argument("--json", action="store_true", help="Print JSON.")
    given = parser.parse_args()
    try:
        return print_comparison(
            given.a, given.b, Tolerances(**{name: getattr(given, name) for name in HELP}), in_json=given.json
        )
    except ArchstackError as error:
        print(f"archstack: {error}", file=sys.stderr)
        return error.exit_status


if __name__ == "__main__":
    # There is nothing to clean up, so Ctrl-C and a closed pipe can end the process without a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(main())
