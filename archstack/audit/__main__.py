"""Audit one installation for the hooks, which may not import this package. JSON comes in; findings go out."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from archstack.audit import Audit
from archstack.audit.finding import heading
from archstack.stack.records import Exceptions

request = json.load(sys.stdin)
folders = [Path(folder) for folder in request["stack_folders"]]
audit = Audit(request["tree"], folders, glibc_floor=request.get("glibc_floor"))
report = audit.check(Path(request["path"]), Exceptions(**request["exceptions"]))
if "report_to" in request:
    summary = heading(report.findings, request["tree"])
    Path(request["report_to"]).write_text(json.dumps({**asdict(report), "heading": summary}))
print("\n".join(map(str, report.findings)))
sys.exit(1 if report.findings else 0)
