"""The quick-gpu stack, built with the real compilers. Without a GPU, its kernels run on a stand-in for the driver."""

import json
import re
import shutil
from pathlib import Path

import pytest

from archstack.audit import Audit
from archstack.audit.device_code import device_code
from archstack.plumbing.files import remove_tree
from archstack.stack.records import Exceptions, Record
from tests import hosts
from tests.support import REPO, refused, run, succeeded, write_program_recipe

CUDA = "CUDA/12.9.86-prebuilt"
MODULE_OF_TARGET = {
    "accel/nvidia/cc80": "PairEnergy/1.0-clompi-15.0.7-CUDA-12.9.86",
    "accel/nvidia/cc120": "PairEnergy/1.0-clompi-15.0.7-CUDA-12.9.86",
    "accel/amd/gfx90a": "PairEnergy/1.0-clompi-15.0.7-HIP",
}
KERNEL = 'extern "C" __attribute__((global)) void kernel(int *out) { *out = 1; }'
FOR_NVPTX = "-x cuda --cuda-device-only -nocudainc -nocudalib --cuda-path=/none --cuda-gpu-arch=sm_70 -S"
TO_PTX = f"clang {FOR_NVPTX} kernel.cu -o kernel.ptx"
TO_AMDGPU = "clang -x hip --cuda-device-only -nogpuinc -nogpulib --offload-arch={} --no-gpu-bundle-output"
TO_AMDGPU += " -c kernel.cu -o kernel.bin"
EMBEDDING = '__asm__(".section .rodata; .incbin \\"kernel.bin\\"; .text"); int main() {}'


@pytest.fixture(scope="module")
def gpu_stack(quick_stack):
    targets = ",".join(f"generic/{target}" for target in MODULE_OF_TARGET)
    quick_stack.build("quick-gpu", "--target", targets, "--accept-eula-for", "CUDA")
    return quick_stack


@pytest.fixture(scope="module")
def driver(gpu_stack, tmp_path_factory):
    """A folder with the stand-in driver. Its kernels are Enzyme's output for NVPTX, compiled on for the host."""
    folder = tmp_path_factory.mktemp("driver")
    kernels = REPO / "benchmarks/pair-energy/kernels.cu"
    command = f'clang++ -std=c++17 -O3 --config "$ENZYME_CONFIG" {FOR_NVPTX} -emit-llvm {kernels} -o -'
    code = succeeded(gpu_stack.run(command, modules=["Enzyme"])).stdout
    code = re.sub(r'^target .*|"target-(cpu|features)"="[^"]*"', "", code, flags=re.MULTILINE)
    (folder / "kernels.ll").write_text(re.sub(r"llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x", r"fake_\1_x", code))
    stand_in = Path(__file__).parent / "stand_ins/gpu_runtime.cpp"
    succeeded(gpu_stack.run(f"clang++ -shared -fPIC kernels.ll {stand_in} -o libcuda.so.1", cwd=folder))
    shutil.copy(folder / "libcuda.so.1", folder / "libamdhip64.so.7")
    return folder


def program(stack, target):
    return stack.tree(f"x86_64/generic/{target}").installation(MODULE_OF_TARGET[target]) / "bin/pair-energy"


def audited(file, accelerator):
    """What the audit finds in place of code for that GPU."""
    return [each.found for each in Audit(f"x86_64/generic/accel/{accelerator}", []).check(file, Exceptions()).findings]


def has_real_gpu(stack):
    report = stack.archstack("detect", "--json", env={"ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": ""})
    return json.loads(report.stdout)["detected_accelerator"] is not None


@pytest.mark.parametrize("target", MODULE_OF_TARGET)
def test_without_a_gpu_the_benchmark_checks_the_host_and_says_so(gpu_stack, target):
    if has_real_gpu(gpu_stack):
        pytest.skip("this host has a GPU")
    result = run([program(gpu_stack, target), "-n", "2"])
    assert result.returncode == 77
    assert "no GPU" in result.stderr
    assert re.search("central differences .* PASSED", result.stdout)
    record = Record.load(gpu_stack.tree(f"x86_64/generic/{target}"), MODULE_OF_TARGET[target])
    assert record.evidence == "compiled"


def test_on_a_real_gpu_the_benchmark_agrees_with_the_host(gpu_stack):
    if not has_real_gpu(gpu_stack):
        pytest.skip("this host has no GPU")
    gpu_stack.build("quick-gpu", "--accept-eula-for", "CUDA")
    result = gpu_stack.run("pair-energy", modules=["PairEnergy"], env={"ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": ""})
    assert succeeded(result).stdout.count("PASSED") == 3


@pytest.mark.parametrize("target", ["accel/nvidia/cc80", "accel/amd/gfx90a"])
@pytest.mark.parametrize(
    ("device", "status", "phrase"),
    [
        ("", 0, r"GPU gradient against the host's +\S+ \(tolerance 1e-10\) PASSED"),
        ("lazy", 1, r"GPU gradient against the host's +-?nan .* FAILED"),
        ("none", 77, "no GPU: .* says ERROR_NO_DEVICE"),
        ("other", 1, "ERROR_NO_BINARY_FOR_GPU. This program was built for (sm_80|gfx90a)"),
    ],
)
def test_the_benchmark_drives_the_linked_driver_and_judges_its_results(
    gpu_stack, driver, target, device, status, phrase
):
    succeeded(gpu_stack.archstack("site link-drivers", "--from", driver))
    try:
        variables = {"ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": target, "ARCHSTACK_KFD_TOPOLOGY": "/", "FAKE_GPU": device}
        result = gpu_stack.run("pair-energy -n 100", modules=["PairEnergy"], env=variables)
    finally:
        for vendor in ("nvidia", "amd"):
            remove_tree(gpu_stack.layout.host_injections / vendor)
    assert result.returncode == status, result.stderr
    assert re.search(phrase, result.stdout + result.stderr)


def test_gpu_checks_run_on_a_build_host_that_has_the_targets_gpu(gpu_stack, tmp_path):
    extra = "gpu_vendor = 'nvidia'\nhost_code_only = True\ngpu_check_commands = ['false']"
    recipe = write_program_recipe(tmp_path, "ongpu", "int main() {}", extra=extra)
    on_gpu = hosts.nvidia_gpus(tmp_path, "8.6")
    assert (
        "sanity check command false" in gpu_stack.archstack("build", recipe, "--target=generic/cc80", env=on_gpu).stderr
    )
    assert "lacks the target's GPU" in gpu_stack.build(recipe, "--target=generic/cc120", env=on_gpu).stderr


@pytest.mark.parametrize("arguments", [["-n"], ["-n", "1"], ["-n", "3x"], ["-n", "99999999999"], ["--fast"]])
def test_the_benchmark_refuses_bad_arguments(gpu_stack, arguments):
    refused(run([program(gpu_stack, "accel/amd/gfx90a"), *arguments]), "Usage")


def test_the_stack_holds_only_cudas_redistributable_files(gpu_stack):
    installation = gpu_stack.tree("x86_64/common").installation(CUDA)
    paths = [path for path in installation.rglob("*") if not path.is_dir() and "easybuild" not in path.parts[-4:]]
    shipped = {path.name for path in paths if not path.is_symlink()}
    assert shipped == {"LICENSE", "libcudart.so.12.9.79", "libdevice.10.bc"}
    assert (installation / "bin/ptxas").resolve().is_relative_to(gpu_stack.layout.host_injections.resolve())
    assert (installation / "lib/libcudart.so.12").resolve().is_relative_to(installation.resolve())


def test_a_site_without_the_toolkit_is_told_how_to_add_it(gpu_stack):
    remove_tree(gpu_stack.layout.injected_software("x86_64"))
    assert "site install-cuda" in gpu_stack.run(":", modules=["CUDA"]).stderr
    variables = {"ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": "accel/nvidia/cc80", "ARCHSTACK_OVERRIDE_GPU_CHECK": "1"}
    succeeded(gpu_stack.run("pair-energy -n 8 --host-only", modules=["PairEnergy"], env=variables))
    refused(gpu_stack.archstack("site install-cuda"), "--accept-eula-for CUDA")
    succeeded(gpu_stack.archstack("site install-cuda", "--accept-eula-for", "CUDA"))
    assert "release 12.9" in succeeded(gpu_stack.run("ptxas --version", modules=["CUDA"])).stdout


@pytest.mark.parametrize(
    ("target", "compiling", "finding"),
    [
        (
            "cc80",
            f"{TO_PTX} && ptxas -arch=sm_70 kernel.ptx -o kernel.bin",
            "bin/k: wanted GPU code for cc80; found sm_70",
        ),
        ("gfx90a", TO_AMDGPU.format("gfx906"), "bin/k: wanted GPU code for gfx90a; found gfx906"),
        ("cc80", "echo > kernel.bin", "wanted GPU code for cc80; found none in any file"),
        ("", TO_AMDGPU.format("gfx90a"), "bin/k: wanted no GPU code outside an accel/ tree; found gfx90a"),
    ],
)
def test_field_case_13_code_for_the_wrong_gpu_fails_the_build(gpu_stack, tmp_path, target, compiling, finding):
    extra = {"cc80": "builddependencies = [('CUDA', '12.9.86', '-prebuilt', SYSTEM)]", "gfx90a": "gpu_vendor = 'amd'"}
    command = f"echo '{KERNEL}' > kernel.cu && {compiling} && $CC main.c -o k"
    recipe = write_program_recipe(tmp_path, "k", EMBEDDING, command, extra=extra.get(target, ""))
    assert finding in gpu_stack.audit_failure(recipe, f"generic/{target}")


@pytest.mark.parametrize("compression", ["--compress=false", "--compress-all"])
def test_the_audit_reads_a_fat_binary_as_cuobjdump_does(gpu_stack, tmp_path, compression):
    (tmp_path / "kernel.cu").write_text(KERNEL)
    command = f"{TO_PTX} && for sm in 90 100; do ptxas -arch=sm_$sm kernel.ptx -o $sm.cubin; done"
    command += f" && fatbinary --create=all.fatbin {compression} --image3=kind=ptx,sm=70,file=kernel.ptx"
    command += " --image3=kind=elf,sm=90,file=90.cubin --image3=kind=elf,sm=100,file=100.cubin"
    listing = gpu_stack.run(f"{command} && cuobjdump -lelf -lptx all.fatbin", modules=["LLVM", "CUDA"], cwd=tmp_path)
    assert sorted(re.findall(r"sm_\d+\.\w+", succeeded(listing).stdout)) == ["sm_100.cubin", "sm_70.ptx", "sm_90.cubin"]
    for target in ("cc70", "cc90", "cc100"):
        succeeded(gpu_stack.archstack("audit", tmp_path / "all.fatbin", "--target", target))
    result = gpu_stack.archstack("audit", tmp_path / "all.fatbin", "--target=cc80")
    assert "wanted GPU code for cc80; found PTX for sm_70, sm_100, sm_90\n" in result.stdout


def test_code_for_exactly_one_gpu_passes_only_where_no_later_gpu_gets_that_tree(gpu_stack, tmp_path):
    (tmp_path / "kernel.cu").write_text(KERNEL)
    command = f"{TO_PTX} && for sm in 90a 100a 100f 120a; do ptxas -arch=sm_$sm kernel.ptx -o $sm.cubin"
    command += " && fatbinary --create=$sm.fatbin --compress-all --image3=kind=elf,sm=$sm,file=$sm.cubin"
    command += ' && sed "s/^.target .*/.target sm_$sm/" kernel.ptx >$sm.ptx; done'
    succeeded(gpu_stack.run(command, modules=["LLVM", "CUDA"], cwd=tmp_path))
    for code, is_refused in {"90a": False, "100a": True, "100f": False, "120a": True}.items():
        for suffix in ("cubin", "fatbin", "ptx"):
            found = audited(tmp_path / f"{code}.{suffix}", f"nvidia/cc{code[:-1]}")
            assert [each.removeprefix("PTX for ") for each in found] == [f"sm_{code}"] * is_refused


def test_amd_code_must_run_in_the_mode_that_the_gpu_starts_in(gpu_stack, tmp_path):
    (tmp_path / "kernel.cu").write_text(KERNEL)
    for features, is_refused in {":sramecc+:xnack-": False, ":xnack+": True, ":sramecc-": True}.items():
        succeeded(gpu_stack.run(TO_AMDGPU.format(f"gfx90a{features}"), modules=["LLVM"], cwd=tmp_path))
        assert audited(tmp_path / "kernel.bin", "amd/gfx90a") == [f"gfx90a{features}"] * is_refused


def test_a_new_target_builds_only_its_own_tree(gpu_stack):
    arguments = ["quick", "quick-gpu", "--target=generic/cc80,generic/cc86,generic/cc89", "--accept-eula-for=CUDA"]
    built = [key for key, job in gpu_stack.build_report(*arguments).items() if job["result"] != "current"]
    trees = [gpu_stack.tree(f"x86_64/generic/accel/nvidia/cc{number}") for number in (86, 89)]
    assert built == [("PairEnergy", tree.subdir) for tree in trees]
    for tree, code in zip(trees, ("sm_86", "sm_89"), strict=True):
        assert code in device_code(next(tree.software.glob("PairEnergy/*/bin/pair-energy")).read_bytes())
    gpu_stack.keep_evidence()
    for tree in trees:
        remove_tree(tree.path)


def test_a_sites_extra_cpu_and_gpus_are_built_audited_and_chosen(gpu_stack, tmp_path):
    (tmp_path / "archstack.toml").write_text('format = 1\nextra_targets = ["broadwell", "cc75"]\n')
    cpu = gpu_stack.tree("x86_64/intel/broadwell")
    try:
        targets = "--target=broadwell/cc75,broadwell/gfx1100"
        gpu_stack.build("quick-gpu", targets, "--accept-eula-for=CUDA", "--repo", tmp_path)
        host = hosts.cpu(tmp_path, "linux-rhel7-broadwell") | hosts.nvidia_gpus(tmp_path, "7.5")
        variables = host | {"ARCHSTACK_OVERRIDE_GPU_CHECK": "1"}
        found = Path(
            succeeded(gpu_stack.run("which pair-energy", modules=["PairEnergy"], env=variables)).stdout.strip()
        )
        assert found.is_relative_to(cpu.path / "accel/nvidia/cc75")
        assert "sm_75" in device_code(found.read_bytes())
    finally:
        remove_tree(cpu.path)
        remove_tree(gpu_stack.layout.repository_copy)
        succeeded(gpu_stack.archstack("init"))
