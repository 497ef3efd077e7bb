"""Audit one installation for the hooks, which may not import this package. JSON comes in; findings go out."""

import json
import sys
from pathlib import Path

from archstack.audit import Audit
from archstack.records import Exceptions

request = json.load(sys.stdin)
audit = Audit(request["tree"], [Path(folder) for folder in request["stack_folders"]])
findings = audit.check(Path(request["path"]), Exceptions(**request["exceptions"])).findings
print("\n".join(map(str, findings)))
sys.exit(1 if findings else 0)
