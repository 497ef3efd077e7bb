"""Let an extended dry run go to its end in an empty root, and keep its settings out of real builds."""

import os
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildError

from archstack.model.targets import BUILD_HOST_VARIABLE, build_family


def begin(app: EasyBlock) -> None:
    if app.dry_run:
        # Unless this scratch folder exists, EasyBuild reads the module file of each dependency.
        Path(app.installdir_mod).mkdir(parents=True, exist_ok=True)
        # This check insists on a loaded module, and a dry run loads none.
        if "sanity_pip_check" in app.cfg:
            app.cfg["sanity_pip_check"] = False
    elif build_family() != os.uname().machine and app.cfg["stop"] != "fetch":
        raise EasyBuildError(f"{BUILD_HOST_VARIABLE}={build_family()} is for dry runs. Unset it, or add -x.")
