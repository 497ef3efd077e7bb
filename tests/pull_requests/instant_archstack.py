"""A pull request brings its own archstack. This one builds a module in no time, and runs the request's `recipe.py`."""

import json
import os
import sys
from pathlib import Path

step = "plan" if "--dry-run" in sys.argv else {"sources": "fetch"}.get(sys.argv[1], sys.argv[1])
trees = [word.removeprefix("--target=") for word in sys.argv if word.startswith("--target=")]
linux = Path(os.environ["ARCHSTACK_ROOT"], "versions/2026.12/software/linux")
modules, files, record, failure, verdict = ["App/1.0"], {"bin/tool": b"#!/bin/sh\necho tool\n"}, {}, None, "passed"
module_text, more = "", {}


def install(module, tree):
    content = {"format": 1, "module": module, "tree": tree, "inputs": {"recipe": repr(files)}, "evidence": "tested"}
    described = {**files, "easybuild/archstack.json": json.dumps({**content, "exceptions": {}, **record}).encode()}
    written = {linux / tree / "software" / module / name: data for name, data in described.items()}
    for path, data in {**written, linux / tree / "modules/all" / f"{module}.lua": module_text.encode()}.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


exec(Path(__file__).parents[1].joinpath("recipe.py").read_text())
jobs = [
    {"module": module, "tree": tree, "reason": "new", "failure": failure, **more}
    for module in modules
    for tree in trees
]
if step == "build" and not failure:
    for job in jobs:
        install(job["module"], job["tree"])
checks = [{**job, "check": "sum", "kind": "value", "result": verdict, "detail": "1 + 1", "output": "3"} for job in jobs]
print(json.dumps({"jobs": [{**job, "result": "failed" if failure else "built"} for job in jobs], "checks": checks}))
sys.exit(bool(failure) if step == "build" else step == "test" and verdict != "passed")
