"""Unpack the pinned Lmod into a scratch folder: EasyBuild needs an Lmod to install the stack's own with.

A program of its own, like the resolver. Its arguments are Lmod's easyconfig and the folder.
"""

import sys
from pathlib import Path

from easybuild.framework.easyblock import get_easyblock_instance
from easybuild.framework.easyconfig.easyconfig import process_easyconfig
from easybuild.tools.build_log import EasyBuildError

from archstack.eb import failure_reports, patches
from archstack.eb.patches import configure_easybuild
from archstack.eb.sources import downloads


def main() -> None:
    easyconfig, folder = sys.argv[1:]
    configure_easybuild([])
    patches.make_downloads_atomic(downloads)
    app = get_easyblock_instance(process_easyconfig(easyconfig)[0])
    app.current_step = "fetch"
    try:
        app.fetch_step()
        app.checksum_step()
    except EasyBuildError as error:
        failure_reports.save_failure(app, error)
        sys.exit(1)
    app.link_packages(Path(folder, "prefix"), cache=Path(folder, "cache"))


if __name__ == "__main__":
    main()
