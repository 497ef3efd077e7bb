"""Make this Python's build settings describe the module, and not the folder of conda-forge's packages.

Usage: python tidy_sysconfig.py PACKAGES_FOLDER
"""

import pprint
import re
import runpy
import sys
import sysconfig
from pathlib import Path

# Python's own default. The host's time zones are kept up to date, so the packages' come last.
HOSTS_TIME_ZONES = "/usr/share/zoneinfo:/usr/lib/zoneinfo:/usr/share/lib/zoneinfo:/etc/zoneinfo"

packages = sys.argv[1]
own_folder = re.compile(
    rf"(-B +|-isystem +|-I|-L|-Wl,-rpath(-link)?,){re.escape(packages)}/(\S*compiler_compat|include|lib)(?!\S)"
)
path = Path(sysconfig.get_path("stdlib"), f"{sysconfig._get_sysconfigdata_name()}.py")
settings = runpy.run_path(str(path))["build_time_vars"]
for name, value in settings.items():
    if isinstance(value, str):
        settings[name] = " ".join(own_folder.sub("", value).replace(packages, sys.prefix).split())
settings["TZPATH"] = f"{HOSTS_TIME_ZONES}:{packages}/share/zoneinfo"
# These name the static library that the interpreter was linked with, which the packages lack.
settings["LDLIBRARY"] = f"libpython{settings['LDVERSION']}.so"
settings["INSTSONAME"] = f"{settings['LDLIBRARY']}.1.0"
path.unlink()
path.write_text(f"build_time_vars = {pprint.pformat(settings)}\n")
