import os
import platform
import shutil
from array import array
from pathlib import Path

import pytest

from archstack.build.lookup import requests_for
from archstack.plumbing.files import remove_tree
from tests.rehearsal import GPU_TARGET, HERE, MPICH, NUMPY, OPEN_BLAS, OPEN_MPI, TARGET, Rehearsal
from tests.rehearsal.julia_server import JuliaServer
from tests.support import REPO, InstalledStack, missing, require, run, succeeded


def easyconfigs_of(easystack):
    return [request.easyconfig for request in requests_for(easystack)]


def with_lulesh(tree):
    shutil.copy(HERE / "sources" / "lulesh.cc", tree)


def with_raja_lulesh(tree):
    (tree / "lulesh-v2.0/RAJA").mkdir(parents=True)
    shutil.copy(HERE / "sources" / "lulesh.cc", tree / "lulesh-v2.0/RAJA/lulesh.cpp")


def with_executable_stack(tree):
    (tree / "lib/julia").mkdir(parents=True)
    command = ["-shared", "-z", "execstack", "-x", "c", os.devnull, "-o", tree / "lib/julia/libopenlibm.so"]
    succeeded(run([require("gcc"), *command]))


def compiled_port(folder):
    """Return the port's serial program, which computes the energies that the stand-ins for LULESH print."""
    copy = shutil.copytree(REPO / "benchmarks/lulesh-port", folder / "lulesh-port", dirs_exist_ok=True)
    program = "ser-single-forward.exe"
    succeeded(run([require("make"), program, f"CXX={require('g++')}", "CXXFLAGS=-std=c++17 -O1"], cwd=copy))
    return copy / program


def plugins_alone(software, folder):
    """Copy the prebuilt Enzyme without the guard and the library for old hosts, which upstream's plugins lack."""
    shutil.copytree(next(software.glob("Enzyme/0-*/lib")), folder / "lib", dirs_exist_ok=True)
    patchelf, plugin = next(software.glob("buildtools/*/bin/patchelf")), folder / "lib/LLVMEnzyme-15.so"
    succeeded(run([patchelf, "--remove-needed", "libenzyme-single-threaded.so", plugin]))
    llvm = next(software.glob("LLVM/*-prebuilt"))
    command = [llvm / "bin/clang++", "-shared", "-fPIC", REPO / "easyconfigs/e/Enzyme/clang_plugin.cpp"]
    command += [f"-L{plugin.parent}", f"-l:{plugin.name}", f"-Wl,--disable-new-dtags,-rpath,$ORIGIN:{llvm}/lib"]
    succeeded(run([*command, "-o", folder / "lib/ClangEnzyme-15.so"]))
    return folder


@pytest.fixture(scope="session")
def rehearsal(tmp_path_factory, downloads):
    """A stack with the prebuilt parts that stand-ins lead to. TEST_REHEARSAL_FOLDER keeps it between runs."""
    if platform.machine() != "x86_64":
        missing("an x86_64 host")
    kept = os.environ.get("TEST_REHEARSAL_FOLDER")
    folder = Path(kept) if kept else tmp_path_factory.mktemp("rehearsal")
    stack = InstalledStack(folder / "root")
    stack.build("Enzyme", *HERE.glob("dependencies/Julia-conda-*.eb"), "--target", TARGET)
    software = stack.tree("x86_64/common").software
    places = {"LLVM": "LLVM/*-prebuilt", "JULIA": "Julia-conda/*", "PATCHELF": "buildtools/*/bin/patchelf"}
    variables = {f"REHEARSAL_{name}": next(software.glob(pattern)) for name, pattern in places.items()}
    variables["REHEARSAL_ENZYME"] = plugins_alone(software, folder / "enzyme")
    rehearsal = Rehearsal(stack, folder, downloads, {**variables, "XDG_CACHE_HOME": folder / "cache"})
    rehearsal.add_dependencies("CUDA-*")
    yield rehearsal
    stack.keep_evidence()
    if not kept:
        remove_tree(folder)


@pytest.fixture(scope="session")
def julia_server(rehearsal):
    return JuliaServer(rehearsal.folder / "julia-server")


@pytest.fixture(scope="session")
def sc22(rehearsal, julia_server):
    """The whole easystack, built for TARGET. Julia's package server is gone by the time that any test runs."""

    def with_manifest(path, *names):
        return lambda tree: (tree / path).write_text(julia_server.manifest("Enzyme", "Enzyme_jll", *names))

    def with_deck_and_manifest(tree):
        with_manifest("miniBUDE.jl/Threaded/Manifest.toml")(tree)
        # As in the real deck, six arrays of 65,536 numbers describe the poses.
        (tree / "data/bm1/poses.in").write_bytes(array("f", range(6 * 65536)).tobytes())

    rehearsal.variables["REHEARSAL_LULESH"] = compiled_port(rehearsal.folder)
    rehearsal.stand_in("llvm-project-354c7f8.tar.gz", "llvm-project")
    rehearsal.stand_in("Enzyme-5c89a86.tar.gz", "Enzyme")
    rehearsal.stand_in("Enzyme-0.0.280.tar.gz", "Enzyme")
    rehearsal.stand_in("Enzyme-MPI-47e0a3e.tar.gz", "Enzyme-MPI", with_lulesh)
    rehearsal.stand_in("LULESH-MPI-RAJA-45146d3.tar.xz", "LULESH-MPI-RAJA", with_raja_lulesh)
    rehearsal.stand_in("CODI-LULESH-566b2ef.tar.gz", "CODI-LULESH", with_lulesh)
    rehearsal.stand_in("Enzyme-BUDE-28b6d6e.tar.gz", "Enzyme-BUDE", with_deck_and_manifest)
    rehearsal.stand_in("LULESH.jl-2338418.tar.gz", "LULESH.jl", with_manifest("Manifest.toml", "MPI"))
    rehearsal.stand_in("julia-1.7.3-linux-x86_64.tar.gz", "julia", with_executable_stack)
    rehearsal.stand_in("MPItrampoline-5.5.0.tar.gz", "MPItrampoline")
    rehearsal.stand_in("MPIwrapper-070c4e1.tar.gz", "MPIwrapper")
    if os.environ.get("TEST_PREBUILT_MPI"):
        # The two real chains take half an hour.
        rehearsal.add_dependencies("OpenMPI-*", "MPICH-*")
    else:
        rehearsal.install_from_registries(OPEN_MPI, MPICH)
    easyconfigs = easyconfigs_of("sc22")
    with julia_server.serving() as address:
        rehearsal.fetch(easyconfigs, JULIA_PKG_SERVER=address)
    rehearsal.install(easyconfigs)
    return rehearsal


@pytest.fixture(scope="session")
def cuda(rehearsal):
    rehearsal.fetch(["CUDA-12.1.1.eb"])
    return rehearsal


@pytest.fixture(scope="session")
def apollo(rehearsal, cuda):
    rehearsal.stand_in("Apollo-1d44e6b.tar.gz", "apollo")
    rehearsal.stand_in("RAJA-fe26744.tar.xz", "RAJA")
    rehearsal.install_from_registries(OPEN_MPI)
    rehearsal.install(easyconfigs_of("apollo"), GPU_TARGET)
    return rehearsal


@pytest.fixture(scope="session")
def comprex(rehearsal):
    rehearsal.stand_in("GPI-2-1.5.1.tar.gz", "GPI-2")
    rehearsal.stand_in("GaspiCxx-b4a1d5a.tar.gz", "GaspiCxx")
    rehearsal.stand_in("ComprEx-3f864f4.tar.gz", "Comprex")
    rehearsal.install_from_registries("gawk/5.3.0-GCC-12.3.0", NUMPY)
    rehearsal.install([*easyconfigs_of("comprex"), "ComprEx-0-GCC-12.3.0-ethernet-TensorFlow-2.13.0.eb"])
    return rehearsal


@pytest.fixture(scope="session")
def lattice(rehearsal, cuda):
    """Built as if on a GPU node: the stand-ins launch no kernel."""
    rehearsal.stand_in("lime-1.3.2.tar.gz", "lime")
    rehearsal.stand_in("lemon-e40cda1.tar.gz", "lemon")
    rehearsal.stand_in("QUDA-18bf43e.tar.gz", "quda")
    rehearsal.stand_in("tmLQCD-a0ac8a4.tar.gz", "tmLQCD")
    rehearsal.install_from_registries(OPEN_MPI, OPEN_BLAS, "Eigen/3.4.0-GCCcore-12.3.0")
    rehearsal.install(easyconfigs_of("lattice"), GPU_TARGET, **rehearsal.gpu_node)
    return rehearsal
