"""A pull request brings its own archstack. This one builds a module in no time, and runs the request's `recipe.py`.

It writes its records and answers with the real archstack's types, so it cannot drift from them.
"""

import json
import os
import sys
from dataclasses import asdict, replace
from pathlib import Path

from archstack.build import JobReport
from archstack.eb.failure import Failure
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import Record, Source  # noqa: F401 (for `recipe.py`)

step = "plan" if "--dry-run" in sys.argv else {"sources": "fetch"}.get(sys.argv[1], sys.argv[1])
trees = [word.removeprefix("--target=") for word in sys.argv if word.startswith("--target=")]
stack = Stack(Path(os.environ["ARCHSTACK_ROOT"]))
linux = Tree(stack.prefix, "").path
modules, files, record, failure, verdict = ["App/1.0"], {"bin/tool": b"#!/bin/sh\necho tool\n"}, {}, None, "passed"
module_text, more = "", {}


def install(module, subdir):
    tree = Tree(stack.prefix, subdir)
    written = {tree.installation(module) / name: data for name, data in files.items()}
    for path, data in {**written, tree.module_file(module): module_text.encode()}.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    Record(module, subdir, {"recipe": repr(files)}, "tested", **record).save(tree)


def checks_of(jobs):
    from archstack.testing.cases import Case
    from archstack.testing.catalogue import Check
    from archstack.testing.results import Result, Verdict

    check = Check("sum", "echo 3", lines=["2"])
    return [Result(Case(job.tree, job.module, check), Verdict(verdict), "1 + 1", output="3").as_json() for job in jobs]


exec(Path(__file__).parents[1].joinpath("recipe.py").read_text())
ending = {"result": "failed", "failure": Failure(**failure, log="")} if failure else {"result": "built"}
jobs = [
    replace(JobReport(module, f"{module}.eb", tree, "key", reason="new", **ending), **more)
    for module in modules
    for tree in trees
]
if step == "build" and not failure:
    for job in jobs:
        install(job.module, job.tree)
print(json.dumps({"checks": checks_of(jobs)} if step == "test" else {"jobs": list(map(asdict, jobs))}))
sys.exit(bool(failure) if step == "build" else step == "test" and verdict != "passed")
