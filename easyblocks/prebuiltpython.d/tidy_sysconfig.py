"""Take conda's own folders out of the flags with which this Python compiles extensions.

Usage: python tidy_sysconfig.py LIBRARY_FOLDER, the folder in which the module offers libpython.
"""

import pprint
import re
import runpy
import sys
import sysconfig
from pathlib import Path

prefix = re.escape(sys.prefix)
own_folder = re.compile(rf"(-B +|-isystem +|-I|-L|-Wl,-rpath(-link)?,){prefix}/(\S*compiler_compat|include|lib)(?!\S)")
path = Path(sysconfig.get_path("stdlib"), f"{sysconfig._get_sysconfigdata_name()}.py")
settings = runpy.run_path(str(path))["build_time_vars"]
for name, value in settings.items():
    if isinstance(value, str):
        settings[name] = " ".join(own_folder.sub("", value).split())
settings["LIBDIR"] = sys.argv[1]
path.unlink()
path.write_text(f"build_time_vars = {pprint.pformat(settings)}\n")
