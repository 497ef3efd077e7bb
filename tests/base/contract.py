"""Judge a stack's prebuilt modules by EasyBuild's recipes of the same names, with plain EasyBuild and no hooks.

Usage: python contract.py TREE SCRATCH RECIPE...
It writes to SCRATCH/report.json what each module breaks of its contract.
"""

import json
import os
import re
import sys
from pathlib import Path

from easybuild.framework.easyblock import get_easyblock_instance
from easybuild.framework.easyconfig.easyconfig import process_easyconfig
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.environment import restore_env
from easybuild.tools.options import set_up_configuration


def breaches(recipe, tree):
    app = get_easyblock_instance(process_easyconfig(recipe, validate=False)[0])
    app.update_config_template_run_step()
    ours = (tree / "modules/all" / f"{app.full_mod_name}.lua").read_text()
    expected = app.make_module_dep() + app.make_module_req() + app.make_module_extra()
    statements = re.findall(r"(?m)^\s*((?:depends_on|load|setenv|prepend_path|append_path)\(.*)$", expected)
    assert statements
    found = [f"module lacks {statement}" for statement in statements if statement not in ours]
    try:
        app.sanity_check_step()
    except EasyBuildError as error:
        found += app.sanity_check_fail_msgs or [str(error)]
    return found


def main():
    tree, scratch, *recipes = sys.argv[1:]
    options = [
        f"--prefix={scratch}",
        f"--installpath-software={tree}/software",
        f"--installpath-modules={tree}/modules",
    ]
    options += ["--filter-env-vars=LD_LIBRARY_PATH", "--sanity-check-only", "--disable-rpath", "--disable-trace"]
    options += ["--allow-use-as-root-and-accept-consequences", "--robot", "--ignore-osdeps"]
    set_up_configuration(args=options, silent=True)
    environment, report = dict(os.environ), {}
    for recipe in recipes:
        restore_env(environment)
        report[Path(recipe).stem] = breaches(recipe, Path(tree))
    Path(scratch, "report.json").write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
