"""Build recipes or easystacks from Debian's source packages and PyPI's sdists.

The other arguments are those of `archstack build`. It needs Debian 12 or 13, and bubblewrap.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from archstack.errors import InputError
from archstack.stack.layout import Stack
from scripts.registries.building import RegistryBuild


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/from-registries", description=__doc__, allow_abbrev=False)
    parser.add_argument("--root", type=Path, help="the stack to build into; keep it apart from one that people use")
    parser.add_argument("--downloads", type=Path, help="keeps the archives; default: in the root")
    options, arguments = parser.parse_known_args()
    if not options.root or not arguments:
        parser.error("name a --root, and what to build")
    try:
        stack = Stack.locate(options.root)
    except InputError as error:
        parser.error(str(error))
    builder = RegistryBuild(stack, (options.downloads or stack.work / "registries").absolute())
    try:
        if "--dry-run" in arguments:
            print(builder.archstack("build", *arguments), end="")
            return 0
        builder.obtain(*arguments)
    except subprocess.CalledProcessError as error:
        return error.returncode
    jobs = builder.build(*arguments)
    surprises = builder.surprises(jobs)
    for line in surprises:
        print(line, file=sys.stderr)
    return int(bool(surprises) or any(job["result"] not in ("built", "current") for job in jobs))


if __name__ == "__main__":
    sys.exit(main())
