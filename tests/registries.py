"""Build from real source, as scripts/from-registries does."""

import json
from pathlib import Path

from scripts.registries.building import RegistryBuild
from scripts.registries.table import entry_for
from tests.support import require


def from_registries(stack, downloads, *modules, target):
    """Build the modules and all that they need, and map each of those to its job's part of `build --json`."""
    require("apt-get"), require("bwrap")
    builder = RegistryBuild(stack.layout, downloads)
    arguments = [*(f"{module.replace('/', '-')}.eb" for module in modules), "--target", target]
    builder.obtain(*arguments)
    jobs = builder.build(*arguments, "--jobs=2")
    failures = {job["module"]: job["failure"] for job in jobs if job["failure"]}
    assert not failures, json.dumps(failures, indent=1)
    surprises = builder.surprises(jobs)
    assert not surprises, "\n".join(surprises)
    stack.keep_evidence(*(Path(job["easyconfig"]).name for job in jobs if entry_for(job["easyconfig"])))
    return {job["module"]: job for job in jobs}
