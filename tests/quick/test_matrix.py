"""The quick stack for CPUs other than this one's, run on emulated ones."""

import os
import shutil
import signal

import pytest

from archstack.stack.records import Record
from tests import hosts
from tests.support import PORT, require, run, succeeded, write_program_recipe

CROSS_PORT = "LULESH-Enzyme/1.0-clcross-15.0.7-port"
ENERGY = "Final Origin Energy = 2.720531e+04"


def primal(stack, tree, module=PORT):
    return stack.tree(tree).installation(module) / "bin/ser-single-forward.exe"


def test_the_generic_port_runs_on_a_nehalem(quick_stack):
    result = run([require("qemu-x86_64"), "-cpu", "Nehalem", primal(quick_stack, "x86_64/generic"), "-s", "10"])
    assert ENERGY in succeeded(result).stdout


@pytest.mark.thorough
def test_the_haswell_port_runs_on_a_haswell_and_on_nothing_less(quick_stack, tmp_path):
    compiler = quick_stack.tree("x86_64/common").module_file("LLVM/15.0.7-prebuilt")
    installed_at = compiler.stat().st_mtime_ns
    quick_stack.build("quick", "--target", "haswell")
    assert compiler.stat().st_mtime_ns == installed_at
    command = [primal(quick_stack, "x86_64/intel/haswell"), "-s", "10"]
    assert ENERGY in succeeded(run([require("qemu-x86_64"), "-cpu", "Haswell", *command])).stdout
    assert run(["qemu-x86_64", "-cpu", "Nehalem", *command], cwd=tmp_path).returncode == -signal.SIGILL


@pytest.mark.parametrize(
    ("tree", "model"),
    [("aarch64/generic", "cortex-a53"), pytest.param("aarch64/neoverse_v1", "max", marks=pytest.mark.thorough)],
)
@pytest.mark.thorough
def test_the_cross_built_port_runs_on_aarch64(quick_stack, tree, model):
    qemu = require("qemu-aarch64")
    quick_stack.build("quick", "--target", tree)
    record = Record.load(quick_stack.tree(tree), CROSS_PORT)
    assert (record.evidence, record.evidence_note) == ("tested", f"under QEMU, as {model}")
    sysroot = next(quick_stack.tree("x86_64/common").software.glob("aarch64-sysroot/*/*/sysroot"))
    result = run([qemu, "-cpu", model, "-L", sysroot, primal(quick_stack, tree, CROSS_PORT), "-s", "10"])
    assert ENERGY in succeeded(result).stdout


@pytest.mark.thorough
def test_an_aarch64_node_loads_the_port_without_the_cross_compiler(quick_stack, tmp_path):
    quick_stack.build("quick", "--target", "neoverse_v1")
    node = hosts.cpu(tmp_path, "linux-amazon-neoverse_v1")
    assert succeeded(quick_stack.run("echo $LOADEDMODULES", env=node)).stdout == f"{CROSS_PORT}\n"


@pytest.mark.thorough
def test_a_cross_build_that_hard_codes_sve_is_refused_for_generic_aarch64(quick_stack, tmp_path):
    # Never called, so that the check under QEMU passes and only the audit can object.
    source = "void twice(double *a, long n) { for (long i = 0; i < n; i++) a[i] *= 2; }\nint main() {}"
    recipe = write_program_recipe(tmp_path, "sve", source, "$CC -O3 -mcpu=a64fx main.c -o sve", toolchain="clcross")
    assert "found sve (an SVE instruction at 0x" in quick_stack.audit_failure(recipe, "aarch64/generic")
    quick_stack.build(recipe, "--target=neoverse_v1")


@pytest.mark.parametrize(
    ("target", "has_qemu", "evidence", "note"),
    [
        ("x86_64/intel/haswell", True, "tested", "under QEMU, as Haswell"),
        ("x86_64/intel/haswell", False, "compiled", "qemu-x86_64 is not installed"),
        ("x86_64/intel/icelake", True, "compiled", "neither can QEMU"),
    ],
)
def test_a_host_that_cannot_run_the_target_emulates_it_or_says_compiled(
    quick_stack, tmp_path, target, has_qemu, evidence, note
):
    require("qemu-x86_64")
    # The check passes only on a CPU that calls itself a Haswell, as the emulated one does.
    source = """#include <cpuid.h>
        int main() { unsigned a, b, c, d; __cpuid(1, a, b, c, d); return (a & 0xf0ff0) != 0x306c0; }"""
    variables = hosts.cpu(tmp_path, "linux-rhel7-ivybridge")
    if not has_qemu:
        shutil.copytree(
            "/usr/bin",
            tmp_path / "bin",
            copy_function=os.symlink,
            ignore=shutil.ignore_patterns("qemu*", "X11"),
            ignore_dangling_symlinks=True,
        )
        variables["PATH"] = tmp_path / "bin"
    quick_stack.build(write_program_recipe(tmp_path, "probe", source), "--target", target, "--rebuild", env=variables)
    record = Record.load(quick_stack.tree(target), "probe/1.0-clompi-15.0.7")
    assert record.evidence == evidence
    assert note in record.evidence_note


def test_a_recipe_with_nothing_to_run_under_qemu_is_only_compiled(quick_stack, tmp_path):
    recipe = write_program_recipe(tmp_path, "unchecked", "int main() {}", extra="sanity_check_commands = []")
    assert (
        "(compiled: "
        in quick_stack.build(
            recipe, "--target=haswell", "--rebuild", env=hosts.cpu(tmp_path, "linux-rhel7-ivybridge")
        ).stderr
    )


def test_a_check_that_fails_under_qemu_fails_the_build(quick_stack, tmp_path):
    require("qemu-x86_64")
    recipe = write_program_recipe(tmp_path, "wrong", "int main() { return 1; }")
    result = quick_stack.archstack(
        "build", recipe, "--target=haswell", env=hosts.cpu(tmp_path, "linux-rhel7-ivybridge")
    )
    assert result.returncode == 1
    assert "step: sanitycheck" in result.stderr
