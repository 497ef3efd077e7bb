"""Keep an application's module from bringing headers and compilers that its users did not ask for.

While an application loads its dependencies, the Lua global `archstack_for_application` is true, and they act on that.
"""

import re
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock

from archstack.eb.compilers import has_prebuilt_compiler
from archstack.stack import base

_LUA = Path(__file__).parent / "lua"
_CLASSES_FOR_DEVELOPERS = ("compiler", "debugger", "devel", "lang", "mpi", "perf", "toolchain")
_PATH_LINE = 'prepend_path("PATH", pathJoin(root, "bin"))\n'


def is_application(app: EasyBlock) -> bool:
    """Return whether the installation has programs, and nothing to compile against."""
    prefix = Path(app.installdir)
    has_only_programs = (
        (prefix / "bin").is_dir() and not any(prefix.glob("include/*")) and not any(prefix.glob("lib*/*"))
    )
    return has_only_programs and app.cfg["moduleclass"] not in _CLASSES_FOR_DEVELOPERS


def adapted(app: EasyBlock, module_text: str) -> str:
    """Return the module's text, with what it does for an application or as one."""
    if app.cfg["moduleclass"] == "mpi":
        # The MPI's wrappers, pkg-config and CMake still find its headers.
        module_text = _not_for_applications(module_text, "CPATH")
    if not has_prebuilt_compiler(app.cfg):
        return _as_application(module_text) if is_application(app) else module_text
    if app.name in (base.COMPILER, "binutils") and base.is_base_recipe(Path(app.cfg.path)):
        # The host's compiler stays in front for an application, and must not link with this one's libraries.
        module_text = _not_for_applications(module_text, "CMAKE_\\w+", "CPATH", "LIBRARY_PATH")
        return module_text.replace(_PATH_LINE, (_LUA / "compiler_path.lua").read_text())
    if is_application(app):
        return _as_application(module_text)
    forward = (_LUA / "compiler_forward.lua").read_text()
    if app.cfg["moduleclass"] == "mpi":
        # Its wrappers call the compilers by name, so they must not find the host's, for an application either.
        forward = forward.replace(" and not archstack_for_application", "")
    return module_text + forward if "depends_on(" in module_text else module_text


def _not_for_applications(module_text: str, *variables: str) -> str:
    """Return the text with its additions to these search paths left out while an application loads the module."""
    additions = rf'(?m)^prepend_path\("({"|".join(variables)})".*$'
    return re.sub(additions, r"if not archstack_for_application then \g<0> end", module_text)


def _as_application(module_text: str) -> str:
    loading = (
        "do\n"
        "    local before = archstack_for_application\n"
        "    archstack_for_application = true\n"
        r"    \g<0>" + "\n"
        "    archstack_for_application = before\n"
        "end"
    )
    return re.sub(r'(?m)^depends_on\(".*$', loading, module_text)
