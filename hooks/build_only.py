"""Keep a module from loading what only its build needed."""

import re

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.modules import get_software_root

from archstack.eb import placement


def keep_cuda_tools_for_checks(app: EasyBlock) -> None:
    """Keep CUDA's programs on the sanity check's PATH.

    EasyBuild's CUDA check runs cuobjdump in this environment, with only the new module loaded on top.
    """
    if cuda := get_software_root("CUDA"):
        # A new dictionary: EasyBuild's copy of os.environ would pass a change on to this process.
        app.initial_environ = {**app.initial_environ, "PATH": f"{app.initial_environ['PATH']}:{cuda}/bin"}


def without_build_tools(app: EasyBlock, module_text: str) -> str:
    """Return the module's text without the loading of what only its build needed.

    A cross compiler does not run on the target, and a node may have only CUDA's libraries, which RPATH finds.
    """
    names = ["CUDA", *map(re.escape, app.cfg["linked_only"])]
    if placement.support_of(app.cfg).cross_family:
        names.append(app.toolchain.name)
    return re.sub(rf'^depends_on\("({"|".join(names)})/.*\n', "", module_text, flags=re.MULTILINE)
