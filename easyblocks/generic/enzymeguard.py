"""Build the guard, which stands between the compiler and Enzyme, and probe whether derivatives are right."""

import re
import shlex
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.filetools import mkdir, write_file
from easybuild.tools.run import run_shell_cmd

FILES = Path(__file__).resolve().with_suffix(".d")
PROBES = FILES / "probes.c"
SECONDS_FOR_A_PROBE = 120
# The guard spends its time in these. Optimising the rest too would double the time that its build takes.
OPTIMISED = ("data_flow", "data_flow_libraries", "facts", "ir", "memory_model")
FOR_PLUGIN = ["-std=c++17", "-fPIC", "-DNDEBUG", "-fno-exceptions", "-fno-rtti", "-fvisibility-inlines-hidden"]
# Enzyme differentiates these routines, and fails on many loops that are already unrolled or vectorised.
FOR_RUNTIME = ["-O2", "-fPIC", "-fno-exceptions", "-fno-math-errno", "-fno-vectorize", "-fno-slp-vectorize"]
FOR_RUNTIME += ["-fno-unroll-loops", "-emit-llvm", "-c"]


class EnzymeGuard(EasyBlock):
    def guard_command(self, plugin: Path, headers: Path, language_flags: list[str], link_flags: list[str]) -> str:
        """Return the command that builds the guard as `plugin`, and the bitcode that it reads."""
        work, share = Path(self.builddir, "guard"), Path(self.installdir, "share/enzyme")
        mkdir(share, parents=True)
        # Reading LLVM's headers takes most of the time, so the files are compiled as two large ones, side by side.
        sources = sorted(FILES.glob("plugin/*.cpp"))
        compiling: list[list[str | Path]] = []
        for level in ("-O0", "-O1"):
            chosen = [source for source in sources if (source.stem in OPTIMISED) == (level == "-O1")]
            whole = work / f"guard{level}.cpp"
            write_file(str(whole), "".join(f'#include "{source}"\n' for source in chosen))
            compiling.append(["clang++", level, *FOR_PLUGIN, f"-isystem{headers}", "-c", whole, "-o", f"{whole}.o"])
        as_bitcode = [*FOR_RUNTIME, *language_flags]
        runtime: list[list[str | Path]] = [
            ["clang", *as_bitcode, FILES / "runtime/support.c", "-o", share / "support.bc"],
            ["clang++", "-std=c++17", *as_bitcode, FILES / "runtime/routines.cpp", "-o", share / "routines.bc"],
        ]
        linking: list[str | Path] = [
            "clang++",
            "-shared",
            *(command[-1] for command in compiling),
            "-o",
            plugin,
            *link_flags,
        ]
        beside = " && ".join(_joined(command) for command in [compiling[1], *runtime])
        return f"{{ {beside}; }} & {_joined(compiling[0])}; first=$?; wait $! && [ $first = 0 ] && {_joined(linking)}"

    def probe(self, config: Path) -> dict[str, str]:
        """Map the name of each probe that is not right with these flags to "refused" or "wrong"."""
        failures = {}
        for number, name in re.findall(r"PROBE == (\d+) /\* (.*) \*/", PROBES.read_text()):
            program = Path(self.builddir, f"probe-{number}")
            building: list[str | Path] = [
                "clang",
                "-O2",
                "-fno-crash-diagnostics",
                "--config",
                config,
                f"-DPROBE={number}",
                PROBES,
            ]
            if _output_of([*building, "-lm", "-o", program]) is None:
                failures[name] = "refused"
            elif _output_of([program]) != "right\n":
                failures[name] = "wrong"
        return failures


def _joined(words: list[str | Path]) -> str:
    return shlex.join(map(str, words))


def _output_of(command: list[str | Path]) -> str | None:
    """Return what a command prints, or None if it fails or hangs."""
    result = run_shell_cmd(f"timeout {SECONDS_FOR_A_PROBE} {_joined(command)}", fail_on_error=False, hidden=True)
    return None if result.exit_code else str(result.output)
