"""What the host's own tools do, to compare before and after a module is loaded."""

import re

from tests.support import require, succeeded

_C = """#include <iconv.h>
#include <omp.h>
#include <stdio.h>
int main(void) { printf("%zu %d\\n", sizeof(omp_nest_lock_t), iconv_open("UTF-8", "ASCII") != (iconv_t)-1); }
"""
_HEADERS = "zlib.h zstd.h magic.h bfd.h curl/curl.h openssl/ssl.h unicode/utypes.h ompt.h"
_TRACE = r"sed -n 's/^attempt to open \(.*\) succeeded$/\1/p' | xargs realpath"
# Each prints all that a user would notice of the tool, and fails if it does not work.
USES = {
    "man": "command -v man && manpath -q | tr : '\\n'",
    "git": "command -v git && git init -q repository && git -C repository hash-object --stdin </dev/null",
    "ssh": "command -v ssh && ssh -F none -G example",
    "python3": "command -v python3 && python3 -c 'import ctypes, ssl, sys, zlib; print(sys.path, ssl.OPENSSL_VERSION)'",
    "gcc": f"""command -v gcc && gcc -fopenmp -M use.c && gcc -fopenmp use.c -o use && ./use &&
        readelf -d use | grep 'NEEDED\\|PATH' &&
        gcc -O2 -flto -c use.c && ar rcs libuse.a use.o && gcc -O2 -flto libuse.a -o use && ./use &&
        g++ -xc++ -fopenmp use.c -Wl,--verbose -o use | {_TRACE} | grep -v 'libgcc_s.so.1\\|^/tmp/cc' &&
        for name in {_HEADERS}; do echo "#include <$name>" | gcc -E -xc - 2>/dev/null | grep -m 1 -F $name || :
        done""",
    "pkg-config": """command -v pkg-config && for name in zlib libzstd libxml-2.0 icu-uc openssl libcurl liblzma; do
        pkg-config --silence-errors --modversion --cflags --libs $name || echo no $name; done""",
}


def behaviour(stack, modules, folder, tools=USES, **options):
    """Map each tool to the lines that its use prints with those modules loaded."""
    for tool in tools:
        require(tool)
    (folder / "use.c").write_text(_C)
    script = "\n".join(f"echo '== {tool}'; {{ {USES[tool]}; }} || echo FAILED" for tool in tools)
    # The tests' own Python is no tool of the host's.
    variables = {"PATH": "/usr/bin:/bin", "TMPDIR": "/tmp", "MANPATH": "", "XDG_DATA_DIRS": ""}
    output = succeeded(stack.run(script, modules=modules, cwd=folder, env=variables, **options)).stdout
    parts = re.split(r"(?m)^== (\S+)\n", output)[1:]
    return {tool: text.splitlines() for tool, text in zip(parts[::2], parts[1::2], strict=True)}


def changed_tools(before, after):
    """Return the tools that behave differently. Manual pages may be added, but none may be lost."""
    assert not any("FAILED" in lines for lines in before.values()), before

    def is_same(tool):
        return set(before[tool]) <= set(after[tool]) if tool == "man" else before[tool] == after[tool]

    return {tool for tool in after if not is_same(tool)}
