"""A host whose firmware has switched AES off keeps its tree, for as long as nothing in the tree uses AES."""

import json

import pytest

from archstack.audit import Audit
from archstack.eb.init_folder import write_init
from archstack.stack.records import Exceptions
from tests import hosts
from tests.support import require, succeeded, write_recipe

HASWELL, GENERIC = "x86_64/intel/haswell", "x86_64/generic"
USES_NONE = 'whatis("Optional instructions: none")'


def chosen(stack, host):
    return json.loads(succeeded(stack.archstack("detect", "--json", env=host)).stdout)["cpu"]


def haswell(folder, *without):
    return hosts.cpu(folder, "linux-rhel7-haswell", without=without)


def test_the_tree_is_kept_until_a_module_uses_what_is_switched_off(stack, tmp_path):
    require("gcc")
    for subdir in (GENERIC, HASWELL):
        hosts.add_module(stack, subdir, text=USES_NONE)
    write_init(stack.layout)
    assert chosen(stack, haswell(tmp_path, "aes", "pclmulqdq")) == HASWELL
    assert chosen(stack, haswell(tmp_path, "avx2")) == GENERIC

    compiling = (
        "echo 'aesenc %xmm0, %xmm1' | as -o a.o && mkdir %(installdir)s/lib && ar rc %(installdir)s/lib/liba.a a.o"
    )
    write_recipe(tmp_path, "GCCcore", version="12.3.0")
    toolchain = "{'name': 'GCCcore', 'version': '12.3.0'}"
    recipe = write_recipe(tmp_path, "Cipher", f"postinstallcmds = [{compiling!r}]", toolchain=toolchain)
    stack.build(recipe, "--target=haswell")
    assert chosen(stack, haswell(tmp_path, "aes")) == GENERIC
    assert chosen(stack, haswell(tmp_path, "pclmulqdq")) == HASWELL
    # As in a user's own tree, which selection does not look at.
    using = f"module use {stack.tree(HASWELL).modules} && module load Cipher"
    refusal = stack.run(using, modules=[], env=haswell(tmp_path, "aes"))
    assert refusal.returncode != 0
    assert "switched off" in refusal.stderr


@pytest.mark.parametrize("subdir", [HASWELL, f"{HASWELL}/accel/nvidia/cc80"])
def test_a_module_that_does_not_say_what_it_uses_needs_everything(stack, tmp_path, subdir):
    for each in (GENERIC, HASWELL):
        hosts.add_module(stack, each, text=USES_NONE)
    hosts.add_module(stack, subdir, "Old/1.0")
    write_init(stack.layout)
    assert (chosen(stack, haswell(tmp_path)), chosen(stack, haswell(tmp_path, "aes"))) == (HASWELL, GENERIC)


@pytest.mark.parametrize(
    ("target", "instruction", "flags"),
    [
        ("aarch64/neoverse_n1", "aese v0.16b, v1.16b; aesimc v2.16b, v3.16b", ["aes"]),
        ("aarch64/neoverse_n1", "pmull2 v0.1q, v1.2d, v2.2d", ["pmull"]),
        ("aarch64/neoverse_n1", "pmull v0.8h, v1.8b, v2.8b; add x0, x1, x2", []),
        ("aarch64/neoverse_n1", "sha1su0 v0.4s, v1.4s, v2.4s", ["sha1"]),
        ("aarch64/neoverse_n1", "sha1h s0, s1", ["sha1"]),
        ("aarch64/neoverse_n1", "sha256h2 q0, q1, v2.4s", ["sha2"]),
        ("aarch64/neoverse_n1", "sha256su0 v0.4s, v1.4s", ["sha2"]),
        ("x86_64/amd/zen3", "vaesenc %ymm0, %ymm1, %ymm2; sha1nexte %xmm0, %xmm1", ["sha_ni", "vaes"]),
    ],
)
def test_the_audit_notes_each_optional_instruction(quick_stack, tmp_path, target, instruction, flags):
    family = target.partition("/")[0]
    command = f"llvm-mc -triple={family} {'-mattr=+crypto' * (family == 'aarch64')} -filetype=obj -o {tmp_path}/a.o"
    succeeded(quick_stack.run(f"echo '{instruction}' | {command}", modules=["LLVM"]))
    report = Audit(target, []).check(tmp_path / "a.o", Exceptions())
    assert (report.optional_flags, report.findings) == (flags, [])
