"""Compile for the chosen target, whatever CPU, GPU and libraries the build host has."""

import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig.easyconfig import EasyConfig
from easybuild.tools.build_log import EasyBuildError, print_msg
from easybuild.tools.config import build_option, update_build_option
from easybuild.tools.environment import setvar
from easybuild.tools.modules import get_software_root
from easybuild.tools.toolchain.compiler import OPTARCH_GENERIC

from archstack.eb import patches, placement
from archstack.eb.compilers import compiler_of, has_prebuilt_compiler
from archstack.errors import InputError
from archstack.model.adaptations import setting_for
from archstack.model.tuning import Tuning, required_flags, tuning_for
from hooks import compilers

# Build systems call these whatever the toolchain is.
_USUAL_NAMES = ("cc", "c++", "gcc", "g++", "gfortran", "clang", "clang++")
# What every CPU of a family has. archspec lists none of it for a generic CPU.
_BASIC_FEATURES = {"x86_64": ("sse", "sse2"), "aarch64": ("fp", "asimd"), "ppc64le": ("altivec", "vsx")}


def _tuning(app: EasyBlock) -> Tuning | None:
    compiler = compiler_of(app.cfg)
    try:
        if not compiler:
            return None
        return tuning_for(placement.cpu_for(app.cfg), *compiler)
    except InputError as error:
        raise EasyBuildError(str(error)) from error


def set_target_flags(app: EasyBlock) -> None:
    tuning = _tuning(app)
    # Many easyblocks probe the host unless they find the word GENERIC in this option.
    is_generic = placement.cpu_for(app.cfg).is_generic
    update_build_option("optarch", tuning.flags if tuning and not is_generic else OPTARCH_GENERIC)
    if tuning:
        # This outranks both that option and whatever the recipe asks for.
        app.toolchain.options["optarch"] = tuning.flags
        if tuning.notice:
            print_msg(f"note: {tuning.notice}", log=app.log, silent=app.silent)


def module_lines(app: EasyBlock) -> str:
    facts = [f"Target: {placement.tree_for(app.cfg).subdir}"]
    if tuning := _tuning(app):
        facts.append(f"Target flags: {tuning.flags}")
        if tuning.notice:
            facts.append(f"Note: {tuning.notice}")
    return "".join(f'whatis("{fact}")\n' for fact in facts)


def flags(app: EasyBlock) -> str:
    tuning = _tuning(app)
    if not tuning:
        return ""
    return tuning.flags


def wrap_compilers(app: EasyBlock) -> None:
    """Put wrappers that drop -march=native ahead of the compilers.

    A compiler that is called by its full path escapes this, and is left to the audit.
    """
    template = Path(__file__).with_name("compiler_wrapper.sh").read_text()
    folder = tempfile.mkdtemp(prefix="target-flags-")
    c_compilers, fortran_compilers = app.toolchain.compilers()
    for name in filter(None, {*c_compilers, *fortran_compilers, *_USUAL_NAMES}):
        if compiler := shutil.which(name):
            script = template.replace("@TARGET_FLAGS@", compilers.flags(app))
            script = script.replace("@UNWRAPPED@", shlex.quote(_behind_rpath_wrapper(app, compiler)))
            Path(folder, name).write_text(script.replace("@COMPILER@", shlex.quote(compiler)))
            Path(folder, name).chmod(0o755)
    setvar("PATH", f"{folder}:{os.environ['PATH']}", verbose=False)


def _behind_rpath_wrapper(app: EasyBlock, compiler: str) -> str:
    """Return the program that EasyBuild's wrapper calls, if this is that wrapper and no cache stands behind it."""
    if build_option("use_ccache") or build_option("use_f90cache") or not app.toolchain.is_rpath_wrapper(compiler):
        return compiler
    folder, name = os.path.split(compiler)
    others = (shutil.which(name, path=each) for each in os.environ["PATH"].partition(f"{folder}:")[2].split(":"))
    return next(filter(None, others), compiler)


def set_cpu_features() -> None:
    """Show easyblocks the target's CPU. Those of FFTW, ELPA and OpenCV would choose their kernels by the host's."""
    cpu = placement.trees().target.cpu
    patches.report_cpu_features(sorted({*required_flags(cpu), *_BASIC_FEATURES.get(cpu.family, ())}))


def set_gpu_capabilities() -> None:
    accelerator = placement.trees().target.accelerator
    if accelerator and accelerator.vendor == "nvidia":
        number = accelerator.name.removeprefix("cc")
        update_build_option("cuda_compute_capabilities", [f"{number[:-1]}.{number[-1]}"])
    elif accelerator:
        update_build_option("amdgcn_capabilities", [accelerator.name])


def build_own_openssl(easyconfig: EasyConfig) -> None:
    """Have OpenSSL built from its source.

    Otherwise the installation is a set of links to the host's, which other hosts keep elsewhere, or lack.
    """
    if "wrap_system_openssl" in easyconfig:
        easyconfig["wrap_system_openssl"] = False


def keep_ucx_from_host(app: EasyBlock) -> None:
    """Tell UCX where the base's verbs are. It would look only in /usr for rdmacm, and in /opt for other libraries."""
    if app.name == "UCX" and (verbs := get_software_root("rdma-core")):
        options = [f"--with-verbs={verbs}", f"--with-rdmacm={verbs}"]
        with app.cfg.disable_templating():
            options += [f"--without-{name}" for name in ("knem", "rocm") if name not in app.cfg["configopts"]]
            app.cfg["configopts"] += f" {' '.join(options)}"


def keep_open_mpi_from_host(app: EasyBlock) -> None:
    """Leave out two file systems whose probes would put the host's /usr/local/include on every compile line."""
    if app.name == "OpenMPI" and has_prebuilt_compiler(app.cfg):
        with app.cfg.disable_templating():
            options = [f"--without-{name}" for name in ("ime", "pvfs2") if f"-{name}" not in app.cfg["configopts"]]
            app.cfg["configopts"] += f" {' '.join(options)}"


def configure_for_target(app: EasyBlock) -> None:
    if setting := setting_for(app.name, placement.cpu_for(app.cfg)):
        with app.cfg.disable_templating():
            if app.name == "OpenBLAS":
                _choose_openblas_kernels(app.cfg, setting)
            elif app.name == "BLIS":
                _choose_blis_kernels(app.cfg, setting)
            elif app.name == "SciPy-bundle":
                _add_flags_for_numpy(app, setting)
            else:
                app.cfg["configopts"] += f" {setting}"


def _add_flags_for_numpy(app: EasyBlock, flags: str) -> None:
    export = f'export CFLAGS="$CFLAGS {flags}" CXXFLAGS="$CXXFLAGS {flags}" && '
    for options in (extension["options"] for extension in app.exts if extension["name"] == "numpy"):
        for name in ("prebuildopts", "preinstallopts"):
            options[name] = export + options.get(name, "")


def _choose_openblas_kernels(easyconfig: EasyConfig, kernels: str) -> None:
    if not re.search(r"\bTARGET=", easyconfig["buildopts"]):
        easyconfig["buildopts"] += f" TARGET={kernels}"


def _choose_blis_kernels(easyconfig: EasyConfig, kernels: str) -> None:
    easyconfig["configopts"] = re.sub(r"(?<!\S)auto\s*$", kernels, easyconfig["configopts"])
    if easyconfig.get("cpu_architecture") == "auto":
        easyconfig["cpu_architecture"] = kernels
