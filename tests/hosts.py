"""Stand-ins for hosts that are not here: their /proc/cpuinfo, their nvidia-smi and their KFD topology."""

import os
import re

from archstack.eb.init_folder import write_init
from tests.support import CPU_DESCRIPTIONS, write_tool

ZEN2_LACKS = ("vaes", "vpclmulqdq", "pku", "ospke", "erms", "invpcid")
ZEN5_GUEST_LACKS = ("rdseed", "pku", "flush_l1d", "movdiri", "movdir64b")
NVIDIA_SMI_QUERY = "--query-gpu=uuid,compute_cap --format=csv,noheader"


def description(name):
    return (CPU_DESCRIPTIONS / name).read_text()


def flags_of(text):
    match = re.search(r"^(?:flags|Features)\s*:(.*)$", text, re.MULTILINE)
    return set(match[1].split()) if match else set()


def family_of(text):
    for family, mark in {"x86_64": "vendor_id", "aarch64": "CPU implementer", "riscv64": "isa"}.items():
        if re.search(rf"^{mark}\s*:", text, re.MULTILINE):
            return family
    return "ppc64le"


def with_flags(text, flags):
    return re.sub(r"^((?:flags|Features)\s*:).*$", rf"\1 {' '.join(sorted(flags))}", text, flags=re.MULTILINE)


def cpu(folder, name, without=(), text=None):
    """The variables that make the selector see one of archspec's CPU descriptions."""
    text = text or description(name)
    if without:
        text = with_flags(text, flags_of(text) - set(without))
    path = folder / f"cpuinfo-{name}-{len(without)}"
    path.write_text(text)
    return {"ARCHSTACK_PROC_CPUINFO": str(path), "ARCHSTACK_MACHINE_TYPE": family_of(text)}


def zen2(folder):
    return cpu(folder, "linux-ubuntu20.04-zen3", without=ZEN2_LACKS)


def zen4(folder):
    return cpu(folder, "linux-rocky8.5-zen4")


def nvidia_smi(folder, script):
    """Like the real one, it rejects a query that it does not know."""
    write_tool(folder / "tools", "nvidia-smi", f'[ "$*" = "{NVIDIA_SMI_QUERY}" ] || exit 2\n{script}')
    return {"PATH": f"{folder / 'tools'}:{os.defpath}", "ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": ""}


def nvidia_gpus(folder, *capabilities):
    rows = (f"GPU-{index:x}abcdef0-1111-2222-3333-444455556666, {value}" for index, value in enumerate(capabilities))
    return nvidia_smi(folder, "\n".join(f"echo '{row}'" for row in rows))


def nvidia_gpus_with_an_old_driver(folder, name):
    script = f"""case "$*" in
    "{NVIDIA_SMI_QUERY}") echo 'Field "compute_cap" is not a valid field to query.'; exit 2 ;;
    "{NVIDIA_SMI_QUERY.replace("compute_cap", "name")}") echo 'GPU-0abcdef0-1111-2222-3333-444455556666, {name}' ;;
    *) exit 2 ;;
    esac"""
    variables = nvidia_smi(folder, ":")
    write_tool(folder / "tools", "nvidia-smi", script)
    return variables


def amd_gpus(folder, *versions):
    """Node 0 is the CPU, as in the kernel's topology."""
    for number, version in enumerate((0, *versions)):
        node = folder / "topology" / "nodes" / str(number)
        node.mkdir(parents=True)
        lines = [f"cpu_cores_count {0 if version else 64}", f"simd_count {440 if version else 0}"]
        lines += [f"gfx_target_version {version}", f"unique_id {2**63 + number if version else 0}"]
        lines += [f"drm_render_minor {127 + number if version else 0}"]
        (node / "properties").write_text("\n".join(lines) + "\n")
    return {**nvidia_smi(folder, "exit 9"), "ARCHSTACK_KFD_TOPOLOGY": str(folder / "topology")}


def add_module(stack, subdir, module="App/1.0", text=""):
    """A module that says which tree it came from."""
    path = stack.tree(subdir).module_file(module)
    path.parent.mkdir(parents=True, exist_ok=True)
    name = module.partition("/")[0].upper()
    path.write_text(f'{text}\nsetenv("{name}_TREE", "{subdir}")\nprepend_path("PATH", "/opt/{subdir}/{name}")\n')


def install_trees(stack, *subdirs):
    for subdir in subdirs:
        stack.tree(subdir).modules.mkdir(parents=True)


def install_modules(stack, *subdirs):
    for subdir in subdirs:
        add_module(stack, subdir)
    write_init(stack.layout)
