"""Adapt the text of a module file: what it loads, what it adds to search paths, and what it tells its users."""

import json
import platform
import re
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import print_warning
from easybuild.tools.modules import get_software_root

from archstack.eb import known_problems, placement
from archstack.eb.compilers import has_prebuilt_compiler
from archstack.model.launchers import PLUGIN_OF_FAMILY
from archstack.stack import base

_LUA = Path(__file__).parent / "lua"
_CLASSES_FOR_DEVELOPERS = ("compiler", "debugger", "devel", "lang", "mpi", "perf", "toolchain")
_PATH_LINE = 'prepend_path("PATH", pathJoin(root, "bin"))\n'
_LAST_SECTION = "\nMore information\n================\n"
_TRAMPOLINE = "MPItrampoline"
_KEEP_DEFAULT = Path(__file__).parent / "lua" / "keep_default.lua"
# For these, an empty entry stands for the default.
_BY_EMPTY_ENTRY = (
    *("MANPATH", "INFOPATH", "TERMINFO_DIRS", "TEXINPUTS", "BIBINPUTS", "BSTINPUTS"),
    *("GEM_PATH", "JULIA_DEPOT_PATH", "JULIA_LOAD_PATH"),
)
# By variable: what it means while it is unset, as Lua code, and what separates its entries.
DEFAULTS = {
    **dict.fromkeys(_BY_EMPTY_ENTRY, ('":"', ":")),
    **dict.fromkeys(("LUA_PATH", "LUA_CPATH"), ('";;"', ";")),
    "AWKPATH": ('".:/usr/local/share/awk:/usr/share/awk"', ":"),
    "CLASSPATH": ('"."', ":"),
    "GOPATH": ('(os.getenv("HOME") or "") .. "/go"', ":"),
    "XDG_CONFIG_DIRS": ('"/etc/xdg"', ":"),
    "XDG_DATA_DIRS": ('"/usr/local/share:/usr/share"', ":"),
    "XML_CATALOG_FILES": ('"/etc/xml/catalog"', " "),
}


def keep_cuda_tools_for_checks(app: EasyBlock) -> None:
    """Keep CUDA's programs on the sanity check's PATH.

    EasyBuild's CUDA check runs cuobjdump in this environment, with only the new module loaded on top.
    """
    if cuda := get_software_root("CUDA"):
        # A new dictionary: EasyBuild's copy of os.environ would pass a change on to this process.
        app.initial_environ = {**app.initial_environ, "PATH": f"{app.initial_environ['PATH']}:{cuda}/bin"}


def without_build_tools(app: EasyBlock, module_text: str) -> str:
    """Return the module's text without the loading of what RPATH finds, or of a cross compiler."""
    names = list(map(re.escape, app.cfg["linked_only"]))
    if placement.support_of(app.cfg).cross_family:
        names.append(app.toolchain.name)
    if not names:
        return module_text
    return re.sub(rf'^depends_on\("({"|".join(names)})/.*\n', "", module_text, flags=re.MULTILINE)


def with_cuda_where_complete(module_text: str) -> str:
    """Return the text, so that it loads a prebuilt CUDA only at a site that has added the toolkit.

    Elsewhere that module refuses to load, and the programs find CUDA's libraries through their RPATH.
    """
    for line, module in re.findall(r'(?m)^ *(depends_on\("(CUDA/[^"]+)"\))$', module_text):
        toolkit = placement.stack().injected_software(platform.machine()) / module
        if toolkit.is_dir():
            module_text = module_text.replace(line, f'if isDir("{toolkit}/bin") then {line} end')
    return module_text


def is_application(app: EasyBlock) -> bool:
    """Return whether the installation has programs, and nothing to compile against."""
    prefix = Path(app.installdir)
    has_only_programs = (
        (prefix / "bin").is_dir() and not any(prefix.glob("include/*")) and not any(prefix.glob("lib*/*"))
    )
    return has_only_programs and app.cfg["moduleclass"] not in _CLASSES_FOR_DEVELOPERS


def adapted_for_applications(app: EasyBlock, module_text: str) -> str:
    """Return the module's text, so that an application brings no headers and compilers that nobody asked for.

    While an application loads its dependencies, the Lua global `archstack_for_application` is true. They act on that.
    """
    if app.cfg["moduleclass"] == "mpi":
        # The MPI's wrappers, pkg-config and CMake still find its headers.
        module_text = _not_for_applications(module_text, "CPATH")
    if not has_prebuilt_compiler(app.cfg):
        if is_application(app):
            return _as_application(module_text)
        return module_text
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
    if "depends_on(" in module_text:
        return module_text + forward
    return module_text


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


def with_launcher_advice(app: EasyBlock, text: str) -> str:
    """Return the module's text, with a section on launchers in its help if it is an MPI or is built on one."""
    family = app.name if app.name in (*PLUGIN_OF_FAMILY, _TRAMPOLINE) else app.toolchain.mpi_family()
    if family in PLUGIN_OF_FAMILY:
        srun = f"with `srun --mpi={PLUGIN_OF_FAMILY[family]}`"
    elif family == _TRAMPOLINE:
        srun = "with `srun --mpi=pmix` if MPItrampoline runs on Open MPI, and `srun --mpi=pmi2` if on MPICH"
    else:
        return text
    section = (
        "\nStarting MPI programs\n=====================\n"
        f"Start them with `mpirun`, also inside a Slurm job, or {srun}.\n"
        "With any other --mpi they abort, or run as separate programs of one rank each.\n"
        "If `srun --mpi=list` does not name that one, use mpirun.\n\n"
    )
    return text.replace(_LAST_SECTION, section + _LAST_SECTION, 1)


def allow_any_text(app: EasyBlock) -> None:
    """Choose brackets for Lua's long strings that the recipe does not contain. EasyBuild refuses a text that does."""
    text, signs = Path(app.cfg.path).read_text(errors="replace"), "=="
    while f"[{signs}" in text or f"]{signs}" in text:
        signs += "="
    app.module_generator.START_STR, app.module_generator.END_STR = f"[{signs}[", f"]{signs}]"


def search_default_lines(module_text: str) -> str:
    """Return the Lua code that must run before the module, or any of its dependencies, adds to those variables."""
    changed = re.findall(r"""(?m)^\s*(?:prepend|append)_path\s*[({]\s*["'](\w+)["']""", module_text)
    lines = []
    for name in sorted(DEFAULTS.keys() & changed):
        default, separator = DEFAULTS[name]
        code = _KEEP_DEFAULT.read_text().replace("@NAME@", name)
        lines.append(code.replace("@DEFAULT@", default).replace("@SEPARATOR@", separator))
    return "".join(lines)


def warn_of_known_problems(app: EasyBlock) -> None:
    for problem in known_problems.of(app.cfg):
        print_warning("%s has a known problem. %s", app.full_mod_name, problem.text, silent=app.silent)


def known_problem_lines(app: EasyBlock) -> str:
    """Return the Lua code that prints the module's known problems when it is loaded.

    A JSON string without \\u escapes is a Lua string too. LmodWarning would make `module load` fail.
    """
    texts = (f"{app.full_mod_name} has a known problem. {problem.text}" for problem in known_problems.of(app.cfg))
    return "".join(f'if mode() == "load" then LmodMessage({json.dumps(t, ensure_ascii=False)}) end\n' for t in texts)
