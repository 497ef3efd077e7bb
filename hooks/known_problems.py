"""Tell those who build or load a module of its known problems."""

import json

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import print_warning

from archstack.eb import known_problems


def warn(app: EasyBlock) -> None:
    for problem in known_problems.of(app.cfg):
        print_warning("%s has a known problem. %s", app.full_mod_name, problem.text, silent=app.silent)


def module_lines(app: EasyBlock) -> str:
    """Return the Lua code that prints the module's known problems when it is loaded.

    A JSON string without \\u escapes is a Lua string too. LmodWarning would make `module load` fail.
    """
    texts = (f"{app.full_mod_name} has a known problem. {problem.text}" for problem in known_problems.of(app.cfg))
    return "".join(f'if mode() == "load" then LmodMessage({json.dumps(t, ensure_ascii=False)}) end\n' for t in texts)
