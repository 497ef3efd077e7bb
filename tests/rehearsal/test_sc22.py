"""The compilers and the C and C++ benchmarks of the sc22 easystack."""

import json
import shutil

import pytest

from archstack.stack.records import Record
from tests.rehearsal import replace_in
from tests.support import REPO, run, succeeded

LLVM = "LLVM/15.0.0-GCCcore-12.3.0-sc22"
ENZYME = "Enzyme/0.0-GCCcore-12.3.0-sc22"
LULESH = "LULESH-Enzyme/2.0-clfork-2023a-sc22"
RAJA = "LULESH-RAJA/2.0-clfork-2023a-sc22"
CODIPACK = "LULESH-CoDiPack/2.0-clfork-2023a-sc22"
BUDE = "miniBUDE-Enzyme/1.0-clfork-2023a-sc22"


def compile_lines(sc22, software, compiler="clang++"):
    return {call.output: call for call in sc22.commands(software, compiler) if call.output}


def assert_tuned_and_differentiated(sc22, call):
    assert {word for word in call.arguments if word.startswith("-march=")} == {"-march=haswell"}
    assert f"-flegacy-pass-manager -Xclang -load -Xclang {sc22.prefix(ENZYME)}/lib/ClangEnzyme-15.so" in call.text
    assert "/home/author" not in call.text


def test_llvm_is_configured_as_in_the_artifact_and_with_the_stacks_gcc(sc22):
    folder = "LLVM/15.0.0/GCCcore-12.3.0-sc22"
    definitions = sc22.configuration(folder)
    assert definitions["LLVM_ENABLE_PROJECTS"] == "clang;lld;openmp"
    assert definitions["LLVM_TARGETS_TO_BUILD"] == "X86"
    assert definitions["CMAKE_BUILD_TYPE"] == "Release"
    assert definitions["GCC_INSTALL_PREFIX"] == str(sc22.prefix("GCCcore/12.3.0"))
    assert definitions["DEFAULT_SYSROOT"] == str(sc22.prefix("GCCcore/12.3.0") / "sysroot")
    (call,) = {call.text for call in sc22.commands(folder, "g++") if call.output.endswith("basic.cpp.o")}
    assert "-march=haswell" in call


def test_a_users_openmp_program_starts_on_the_libraries_that_it_was_linked_with(sc22, tmp_path):
    succeeded(sc22.run(f"clang++ -fopenmp {REPO}/easyblocks/llvmfork.d/threads.cpp -o threads", LLVM, cwd=tmp_path))
    libraries = succeeded(run(["ldd", tmp_path / "threads"])).stdout
    assert f"libstdc++.so.6 => {sc22.prefix('GCCcore/12.3.0')}/" in libraries
    assert f"libomp.so => {sc22.prefix(LLVM)}/" in libraries


def test_enzyme_is_built_against_its_llvm_and_only_as_plugins(sc22):
    definitions = sc22.configuration("Enzyme/0.0")
    assert definitions["LLVM_DIR"] == f"{sc22.prefix(LLVM)}/lib/cmake/llvm"
    assert definitions["Clang_DIR"] == f"{sc22.prefix(LLVM)}/lib/cmake/clang"
    builds = [call.text for call in sc22.commands("Enzyme/0.0", "ninja") if "Enzyme-15" in call.text]
    assert builds
    assert all(line.endswith("LLVMEnzyme-15 ClangEnzyme-15 LLDEnzyme-15") for line in builds)


def test_a_skipped_clang_plugin_fails_the_build(sc22):
    def skip_plugin(tree):
        replace_in(tree / "enzyme/CMakeLists.txt", "DEFINED Clang_DIR", "FALSE")

    with sc22.changed("Enzyme-5c89a86.tar.gz", skip_plugin):
        step, text = sc22.failure(ENZYME)
    assert step == "configure"
    assert "skipped ClangEnzyme-15" in text


def test_an_enzyme_from_source_gets_the_guard_and_keeps_upstreams_plugin(sc22, tmp_path):
    script = f"""clang -O2 --config "$ENZYME_CONFIG" {REPO}/examples/checked.c -o guarded && ./guarded
        clang -O2 -Xclang -no-opaque-pointers -fpass-plugin="$ENZYME_PATH" {REPO}/examples/checked.c && ./a.out"""
    guarded, upstreams = sc22.run(script, "Enzyme/0.0.280", cwd=tmp_path).stdout.splitlines()
    assert guarded.startswith("the gradient agrees")
    assert upstreams.startswith("the gradient is wrong")


def test_an_enzyme_that_is_wrong_on_a_probe_offers_no_flag_and_says_why(sc22):
    result = succeeded(sc22.run('echo "${ENZYME_CONFIG-none} ${ENZYME_LTO_CONFIG-none}"; ls $ENZYME_PATH', ENZYME))
    assert result.stdout.startswith("none none\n")
    assert "a loop that updates an array in place (wrong)" in " ".join(result.stderr.split())
    assert not list(sc22.prefix(ENZYME).rglob("EnzymeConfig.cmake"))


def test_lulesh_gets_the_targets_flags_beside_the_plugins_and_no_debugging_output(sc22):
    lines = compile_lines(sc22, "LULESH-Enzyme/2.0")
    assert set(lines) == {path.name for path in (sc22.prefix(LULESH) / "bin").iterdir()}
    assert len(lines) == 16
    for name, call in lines.items():
        assert_tuned_and_differentiated(sc22, call)
        assert f"-I {sc22.prefix(LLVM)}/lib/clang/15.0.7/include" in call.text
        assert f"-I {sc22.prefix('OpenMPI/4.1.5-GCC-12.3.0')}/include" in call.text
        assert ("-DUSE_MPI=1" in call.arguments) == ("-mpi-" in name)
        assert not {"-debug-only=openmp-opt", "-enzyme-print", "-openmp-opt-print-module"} & set(call.arguments)
        assert "-mllvm -enzyme-print-perf=0" in call.text


def test_raja_gets_the_targets_flags_beside_the_plugins(sc22):
    lines = [call for name, call in compile_lines(sc22, "LULESH-RAJA").items() if name.endswith("/lulesh.cpp.o")]
    assert len(lines) == 10
    for call in lines:
        assert_tuned_and_differentiated(sc22, call)
        assert "-O3 -ffast-math" in call.text


def test_raja_fails_if_upstream_drops_the_plugins_flags(sc22):
    def drop_plugin(tree):
        replace_in(tree / "CMakeLists.txt", "${includes} ${plugin}", "${includes}")

    with sc22.changed("LULESH-MPI-RAJA-45146d3.tar.xz", drop_plugin):
        step, text = sc22.failure(RAJA)
    assert step == "configure"
    assert "would be compiled without" in text


def test_codipack_keeps_mpi_and_both_of_its_programs(sc22):
    calls = [call for call in sc22.commands("LULESH-CoDiPack", "clang++") if call.output == "lulesh.o"]
    assert {call.definitions["ADJOINT_MODE"] for call in calls} == {"0", "1"}
    for call in calls:
        assert {"-DUSE_MPI=1", "-march=haswell"} <= set(call.arguments)
        assert "Enzyme" not in call.text
    output = succeeded(sc22.run_sealed("lulesh2.0-forward && lulesh2.0-gradient", CODIPACK)).stdout
    assert output.index("Adjoint mode: 0") < output.index("Adjoint mode: 1")


def test_bude_is_compiled_for_the_target_and_not_the_build_host(sc22):
    lines = compile_lines(sc22, "miniBUDE-Enzyme", "clang")
    assert len(lines) == 6
    for call in lines.values():
        assert_tuned_and_differentiated(sc22, call)
        assert call.definitions["WGSIZE"] == "256"
        assert "-enzyme-print" not in call.arguments


@pytest.mark.parametrize(
    ("module", "command", "expected"),
    [
        (LULESH, "OMP_NUM_THREADS=2 mpirun -n 8 omp-mpi-gradient.exe -s 5 -r 1", "MPI tasks           =  8"),
        (RAJA, "mpirun -n 8 lulesh-v2.0-RAJA-seq-mpi-grad.exe -s 5 -r 1", "2.720531e+04"),
        (BUDE, "omp-single-gradient.exe", "sc22/share/data/bm1\n\nLargest difference was 0.0"),
    ],
)
def test_programs_run_from_any_folder_of_a_read_only_system(sc22, module, command, expected):
    assert expected in succeeded(sc22.run_sealed(command, module)).stdout


@pytest.mark.parametrize("module", [LULESH, RAJA, CODIPACK, BUDE])
@pytest.mark.thorough
def test_a_wrong_value_fails_the_check_although_the_program_exits_with_0(sc22, module):
    step, _ = sc22.failure(module, STAND_IN_IS_WRONG="1")
    assert step == "sanitycheck"


@pytest.mark.thorough
def test_bude_fails_if_enzymes_call_does_nothing(sc22):
    step, text = sc22.failure(BUDE, STAND_IN_IS_WRONG="call")
    assert step == "sanitycheck"
    assert "gradient.exe" in text


def test_an_edit_that_does_not_match_fails_the_build(sc22):
    with sc22.changed("Enzyme-BUDE-28b6d6e.tar.gz", lambda tree: replace_in(tree / "openmp/bude.h", "bm1", "bm2")):
        step, text = sc22.failure(BUDE)
    assert step == "configure"
    assert "Nothing in openmp/bude.h matches" in text


def test_programs_of_the_same_name_are_never_loaded_together(sc22):
    result = succeeded(sc22.run("type -ap omp-single-forward.exe", LULESH, BUDE))
    assert result.stdout == f"{sc22.prefix(BUDE)}/bin/omp-single-forward.exe\n"


def test_a_rehearsal_is_recorded_as_one_and_so_is_what_stands_on_it(sc22):
    tree = sc22.stack.tree("x86_64/intel/haswell")
    record = Record.load(tree, LULESH)
    assert (record.evidence, record.sources[0].name) == ("rehearsed", "stand-in-Enzyme-MPI.tar.gz")
    port = Record.load(tree, "LULESH-Enzyme/1.0-clmpit-15.0.7-port")
    assert (port.evidence, port.remarks) == ("rehearsed", "from its real source, on rehearsed dependencies")


def test_a_users_command_refuses_a_stand_in(sc22, stack, tmp_path):
    shutil.copy(sc22.folder / "archives/stand-in-MPIwrapper.tar.gz", tmp_path / "source.tar.gz")
    recipe = tmp_path / "App-1.eb"
    recipe.write_text(
        "easyblock = 'Tarball'\nname = 'App'\nversion = '1'\nhomepage = ''\ndescription = ''\ntoolchain = SYSTEM\n"
        "sources = ['source.tar.gz']\nsanity_check_paths = {'files': ['wrapper.cpp'], 'dirs': []}\n"
    )
    (job,) = json.loads(stack.archstack("build", recipe, "--json").stdout)["jobs"]
    assert "is a stand-in from archstack's tests" in json.dumps(job["failure"])
    assert stack.layout.installed_trees() == []
