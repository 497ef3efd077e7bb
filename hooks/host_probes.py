"""Keep the build host out of those of EasyBuild's recipes that would choose their code by what they find on it."""

import re

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig.easyconfig import EasyConfig
from easybuild.tools.modules import get_software_root

from archstack.eb import placement
from archstack.eb.compilers import has_prebuilt_compiler
from archstack.model.adaptations import setting_for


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
    if setting := setting_for(app.name, placement.trees().target.cpu):
        with app.cfg.disable_templating():
            if app.name == "OpenBLAS":
                _choose_openblas_kernels(app.cfg, setting)
            elif app.name == "BLIS":
                _choose_blis_kernels(app.cfg, setting)
            else:
                app.cfg["configopts"] += f" {setting}"


def _choose_openblas_kernels(easyconfig: EasyConfig, kernels: str) -> None:
    if not re.search(r"\bTARGET=", easyconfig["buildopts"]):
        easyconfig["buildopts"] += f" TARGET={kernels}"


def _choose_blis_kernels(easyconfig: EasyConfig, kernels: str) -> None:
    easyconfig["configopts"] = re.sub(r"(?<!\S)auto\s*$", kernels, easyconfig["configopts"])
    if easyconfig.get("cpu_architecture") == "auto":
        easyconfig["cpu_architecture"] = kernels
