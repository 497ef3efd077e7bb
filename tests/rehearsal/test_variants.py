"""The recipes for a CPU that no easystack names."""

import pytest

from archstack.stack.records import Record
from tests.rehearsal import TARGET, replace_in
from tests.support import succeeded

pytestmark = pytest.mark.thorough


def install(rehearsal, module):
    rehearsal.install([f"{module.replace('/', '-')}.eb"])
    assert Record.load(rehearsal.stack.tree(rehearsal.jobs[module]["tree"]), module).evidence == "rehearsed"


def test_apollo_with_its_jit(apollo):
    install(apollo, "Apollo/2.0.0-GCC-12.3.0-JIT")
    assert apollo.configuration("Apollo/2.0.0/GCC-12.3.0-JIT")["ENABLE_JIT_DTREE"] == "ON"


def test_apollo_with_opencv(apollo):
    apollo.add_empty_dependency("FlexiBLAS", "3.3.1", "GCC-12.3.0", files={"bin/flexiblas": "#!/bin/sh"})
    apollo.add_empty_dependency("FFTW", "3.3.10", "GCC-12.3.0")
    apollo.add_empty_dependency("FFTW.MPI", "3.3.10", "gompi-2023a")
    apollo.add_empty_dependency("ScaLAPACK", "2.2.0", "gompi-2023a", "-fb")
    package = {"lib/cmake/opencv4/OpenCVConfig.cmake": "set(OpenCV_VERSION 4.8.1)"}
    apollo.add_empty_dependency("OpenCV", "4.8.1", "foss-2023a", "-contrib", package)
    install(apollo, "Apollo/2.0.0-foss-2023a-OpenCV")
    assert apollo.configuration("Apollo/2.0.0/foss-2023a-OpenCV")["ENABLE_OPENCV"] == "ON"


def test_lime_for_the_generation_of_rocm(lattice):
    install(lattice, "LIME/1.3.2-GCCcore-14.2.0-pic")
    (line,) = {
        call.text for call in lattice.commands("LIME/1.3.2/GCCcore-14.2.0-pic", "gcc") if call.output == "lime.o"
    }
    assert "-fPIC" in line


def test_the_llvm_fork_with_lld_and_the_gpu_back_ends(sc22):
    install(sc22, "LLVM/15.0.0-GCCcore-12.3.0-sc22-gpu")
    definitions = sc22.configuration("LLVM/15.0.0/GCCcore-12.3.0-sc22-gpu")
    assert definitions["LLVM_ENABLE_PROJECTS"] == "clang;lld;openmp"
    assert definitions["LLVM_TARGETS_TO_BUILD"] == "X86;NVPTX;AMDGPU"


def test_enzyme_for_easybuilds_clang(sc22):
    sc22.add_dependencies("Clang-*")
    install(sc22, "Enzyme/0.0.280-GCCcore-12.3.0")
    assert (sc22.prefix("Enzyme/0.0.280-GCCcore-12.3.0") / "lib/ClangEnzyme-16.so").is_file()


@pytest.mark.parametrize("toolchain", ["clfork-2023a", "clmpit-15.0.0"])
def test_the_port_with_the_llvm_fork(sc22, toolchain):
    module = f"LULESH-Enzyme/1.0-{toolchain}-port"
    install(sc22, module)
    output = succeeded(sc22.run("mpirun -n 8 omp-mpi-gradient.exe -s 3 -i 20 --verify", module)).stdout
    assert "Gradient dE/dE0 = 1.982252" in output


def test_lulesh_jl_on_open_mpi(sc22):
    module = "LULESH.jl/0.1.0-gompi-2023a-sc22"
    install(sc22, module)
    output = succeeded(sc22.run("mpiexecjl -n 2 lulesh.jl -s 3 --mpi --enzyme", module)).stdout
    assert f"Library: {sc22.prefix('OpenMPI/4.1.5-GCC-12.3.0')}/lib/libmpi" in output


def test_lulesh_jl_without_a_manifest_resolves_the_recipes_versions_and_records_them(sc22, julia_server, tmp_path):
    def without_manifest(tree):
        (tree / "Manifest.toml").unlink()
        replace_in(tree / "Project.toml", "NotInTheManifest", "# NotInTheManifest")

    name, module = "LULESH.jl-0.1.0-GCC-12.3.0-sc22.eb", "LULESH.jl/0.1.0-GCC-12.3.0-sc22"
    (packages,) = sc22.folder.glob("archives/l/LULESH.jl/*-packages-*")
    pinned = packages.read_bytes()
    packages.unlink()
    try:
        with sc22.changed("LULESH.jl-2338418.tar.gz", without_manifest):
            with julia_server.serving() as address:
                sc22.fetch([name], JULIA_PKG_SERVER=address)
            sc22.built([name], "--rebuild", "--target", TARGET, ARCHSTACK_OFFLINE="1")
        manifest = (sc22.prefix(module) / "source/Manifest.toml").read_text()
    finally:
        packages.write_bytes(pinned)
        sc22.built([name], "--rebuild", "--target", TARGET, ARCHSTACK_OFFLINE="1")
    assert 'version = "0.10.4"' in manifest
    assert 'version = "0.19.2"' in manifest
