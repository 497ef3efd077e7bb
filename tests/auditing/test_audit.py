"""The audit, on binaries that the real toolchain made."""

import json

import pytest

from archstack.audit import instructions
from archstack.plumbing.elf import Linkage
from tests.support import PORT, refused, succeeded, write_program_recipe

LOOP = """
double a[1024], b[1024];
int main(int count, char **unused) { for (int i = 0; i < 1024; i++) a[i] += b[i] * count; return a[count] != 0; }
"""
MAKE_NATIVE = "printf 'CFLAGS += -O3 -march=native\\nmain: main.c\\n' > Makefile && make && mv main {name}"
DISPATCH = """
__attribute__((target("avx2"))) int wide(int x) { __asm__("vpaddd %ymm0, %ymm0, %ymm0"); return x; }
int main(int count, char **unused) { return __builtin_cpu_supports("avx2") ? wide(count) - 1 : 0; }
"""
UNGUARDED = DISPATCH.replace('__builtin_cpu_supports("avx2")', "count > 1")


def findings(stack, path, target):
    result = stack.archstack("audit", path, "--target", target, "--json")
    found = json.loads(result.stdout)["findings"]
    assert result.returncode == bool(found)
    return [f"wanted {finding['wanted']}; found {finding['found']}" for finding in found]


def assembled(stack, folder, triple, text):
    (folder / "code.s").write_text(text + "\n")
    arch = "-march=armv8.4-a+sve+dotprod" if triple == "aarch64" else ""
    succeeded(stack.run(f"clang --target={triple}-linux-gnu {arch} -c code.s", cwd=folder))
    return folder / "code.o"


def test_everything_installed_passes(quick_stack):
    report = json.loads(succeeded(quick_stack.archstack("audit", "--json")).stdout)
    assert report["files"] > 100
    assert report["bytes_decoded"] > 10**7


def test_a_folder_of_installations_keeps_their_exceptions(quick_stack):
    assert findings(quick_stack, quick_stack.tree("x86_64/common").software / "OpenMPI", "generic") == []


def test_field_case_11_a_library_of_the_host_fails_the_build_unless_declared(quick_stack, tmp_path):
    source = "int omp_get_max_threads(void); int main() { return !omp_get_max_threads(); }"
    command = "$CC main.c /usr/lib/x86_64-linux-gnu/libselinux.so.1 -lomp -Wl,--allow-shlib-undefined -o {name}"
    lines = quick_stack.audit_failure(write_program_recipe(tmp_path, "leaky", source, command))
    assert lines.startswith("bin/leaky: wanted libselinux.so.1 from the stack")
    assert "libomp" not in lines
    declared = write_program_recipe(tmp_path, "declared", source, command, extra="host_libraries = ['libselinux.so.*']")
    quick_stack.build(declared, "--target=generic")


def test_a_plugin_may_need_the_gpus_driver_by_the_name_of_its_stub(quick_stack, tmp_path):
    stub = "echo 'int cuInit() { return 0; }' | $CC -shared -x c - -o libcuda.so"
    command = f"{stub} && $CC -shared main.c -L. -lcuda -o plugin.so"
    (tmp_path / "main.c").write_text("int cuInit(); int start() { return cuInit(); }")
    succeeded(quick_stack.run(f"CC=clang; {command}", cwd=tmp_path))
    succeeded(quick_stack.run("patchelf --remove-rpath plugin.so", cwd=tmp_path))
    assert "libcuda.so" in Linkage.read(tmp_path / "plugin.so").needed
    assert findings(quick_stack, tmp_path / "plugin.so", "generic") == []


def test_field_case_11_an_rpath_into_the_build_directory_and_a_foreign_loader(quick_stack, tmp_path):
    (tmp_path / "loader").symlink_to("/lib64/ld-linux-x86-64.so.2")
    command = "$CC main.c -o {name} && patchelf --force-rpath --set-rpath %(builddir)s/lib {name}"
    command += f" && patchelf --set-interpreter {tmp_path}/loader {{name}}"
    lines = quick_stack.audit_failure(write_program_recipe(tmp_path, "stray", "int main() {}", command))
    assert f"bin/stray: wanted an RPATH inside the stack; found {quick_stack.layout.work}/build/" in lines
    assert f"bin/stray: wanted the host's standard loader; found {tmp_path}/loader" in lines


def test_field_case_12_a_makefiles_march_native_is_neutralised(quick_stack, tmp_path):
    recipe = write_program_recipe(tmp_path, "tamed", LOOP, MAKE_NATIVE)
    quick_stack.build(recipe, "--target=generic")
    program = quick_stack.tree("x86_64/generic").installation("tamed/1.0-clompi-15.0.7") / "bin/tamed"
    listing = succeeded(quick_stack.run(f"llvm-objdump -d {program}")).stdout
    assert "mulpd" in listing
    assert "ymm" not in listing
    assert "zmm" not in listing


def test_field_case_12_march_native_that_slips_past_the_wrappers_fails_the_audit(quick_stack, tmp_path):
    recipe = write_program_recipe(
        tmp_path,
        "native",
        LOOP,
        "$EBROOTLLVM/bin/clang -O3 -march=native main.c -o {name}",
        extra="check_readelf_rpath = False",
    )
    assert "bin/native: wanted only the instructions of x86_64/generic; found avx (`v" in quick_stack.audit_failure(
        recipe
    )


def test_field_case_12_run_time_dispatch_passes_and_a_hidden_one_is_a_declared_exception(quick_stack, tmp_path):
    quick_stack.build(write_program_recipe(tmp_path, "dispatch", DISPATCH), "--target=generic")
    assert "avx2 (`vpaddd ymm0" in quick_stack.audit_failure(write_program_recipe(tmp_path, "hidden", UNGUARDED))
    recipe = write_program_recipe(tmp_path, "excused", UNGUARDED, extra="runtime_dispatch = ['bin/*']")
    quick_stack.build(recipe, "--target=generic")
    program = quick_stack.tree("x86_64/generic").installation("excused/1.0-clompi-15.0.7") / "bin/excused"
    assert findings(quick_stack, program, "generic") == []


@pytest.mark.thorough
def test_a_user_may_go_on_past_findings_and_the_record_says_so(quick_stack, tmp_path):
    recipe = write_program_recipe(tmp_path, "tolerated", UNGUARDED)
    tree = quick_stack.tree("x86_64/generic")
    try:
        result = quick_stack.build(recipe, "--target=generic", env={"ARCHSTACK_AUDIT": "warn"})
        assert "(tested: audit failed)" in result.stderr
        assert "audit failed" in quick_stack.archstack("status").stdout
        assert "(its audit failed)" in quick_stack.build(recipe, "--target=generic", "--dry-run").stdout
        assert quick_stack.archstack("audit", "--target=generic").returncode == 1
    finally:
        tree.module_file("tolerated/1.0-clompi-15.0.7").unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("instruction", "flag", "lacks", "has"),
    [
        ("popcnt %eax, %eax", "popcnt", "generic", "haswell"),
        ("lzcnt %eax, %eax", "abm", "generic", "zen2"),
        ("vaddpd %zmm0, %zmm0, %zmm0", "avx512f", "zen3", "skylake_avx512"),
        ("vpdpbusd %zmm0, %zmm0, %zmm0", "avx512_vnni", "skylake_avx512", "cascadelake"),
        ("vpermb %zmm0, %zmm0, %zmm0", "avx512vbmi", "cascadelake", "zen4"),
        ("extrq %xmm0, %xmm0", "sse4a", "sapphirerapids", "zen2"),
        ("sha1msg1 %xmm0, %xmm0", "sha_ni", "haswell", "zen2"),
        ("vaddph %zmm0, %zmm0, %zmm0", "avx512_fp16", "zen5", "sapphirerapids"),
        ("rdseed %eax", "rdseed", "zen5", None),
    ],
)
def test_x86_instruction_sets(quick_stack, tmp_path, instruction, flag, lacks, has):
    code = assembled(quick_stack, tmp_path, "x86_64", f"endbr64; tzcnt %eax, %eax; {instruction}")
    assert f"; found {flag} (`{instruction.split()[0]} " in findings(quick_stack, code, lacks)[0]
    assert has is None or findings(quick_stack, code, has) == []


@pytest.mark.parametrize(
    ("instruction", "flag", "lacks", "has"),
    [
        ("fadd z0.d, z0.d, z1.d", "sve", "neoverse_n1", "a64fx"),
        ("ldaddal w0, w1, [x2]", "atomics", "aarch64/generic", "neoverse_n1"),
        ("swpb w0, w1, [x2]", "atomics", "aarch64/generic", "neoverse_n1"),
        ("casal x0, x1, [x2]", "atomics", "aarch64/generic", "neoverse_n1"),
        ("casp x0, x1, x2, x3, [x4]", "atomics", "aarch64/generic", "neoverse_n1"),
        ("ldapr x0, [x1]", "lrcpc", "a64fx", "neoverse_n1"),
        ("udot v0.4s, v1.16b, v2.16b", "asimddp", "a64fx", "grace"),
    ],
)
def test_aarch64_instruction_sets(quick_stack, tmp_path, instruction, flag, lacks, has):
    harmless = "ldaxr x0, [x1]; stlxp w0, x1, x2, [x3]; ldr x0, [x1, x2]; cbz w16, 1f; ldadd w0, w0, [x1]; 1: nop"
    code = assembled(quick_stack, tmp_path, "aarch64", f"{harmless}; {instruction}")
    assert findings(quick_stack, code, lacks)[0].count(" at 0x") == 1
    assert f"; found {flag} (" in findings(quick_stack, code, lacks)[0]
    assert findings(quick_stack, code, has) == []


def test_batches_end_between_instructions():
    # The constant of this ten-byte MOV reads as POPCNT to a decoder that starts in the middle of it.
    move, popcnt = bytes.fromhex("48b8f30fb8c0f30fb8c0"), bytes.fromhex("f30fb8c0")
    code = b"\x90" + move * (3 * instructions.BATCH)
    assert instructions.x86_uses(memoryview(code), 0, set()) == {}
    assert instructions.x86_uses(memoryview(code + popcnt), 0, set()) == {
        "popcnt": f"`popcnt eax,eax` at {len(code):#x}"
    }


def test_another_familys_binary_and_a_damaged_one_are_findings(quick_stack, tmp_path):
    program = quick_stack.tree("x86_64/generic").installation(PORT) / "bin/ser-single-forward.exe"
    assert findings(quick_stack, program, "aarch64/generic") == ["wanted code for aarch64; found x86_64"]
    for size in (5, 100, 5000):
        (tmp_path / "cut").write_bytes(program.read_bytes()[:size])
        assert findings(quick_stack, tmp_path / "cut", "generic")[0].startswith("wanted a readable binary")


def test_a_binary_without_a_section_table_is_still_decoded(quick_stack, tmp_path):
    (tmp_path / "main.c").write_text(LOOP)
    succeeded(quick_stack.run("clang -O3 -mavx2 main.c && llvm-objcopy --strip-sections a.out", cwd=tmp_path))
    assert "found avx (" in findings(quick_stack, tmp_path / "a.out", "generic")[0]


def test_an_audit_of_nothing_is_no_success(quick_stack, tmp_path):
    refused(quick_stack.archstack("audit", tmp_path), "nothing was checked")
    refused(quick_stack.archstack("audit", tmp_path / "absent"), "Cannot read")
    refused(quick_stack.archstack("audit", "--target=a64fx"), "Nothing is installed for aarch64/a64fx")
