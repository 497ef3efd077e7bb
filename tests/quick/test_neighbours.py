"""Modules of the quick stack beside the host's tools, and compiling by hand on top of them."""

import re
from pathlib import Path

import pytest

from tests import neighbours
from tests.support import REPO, require, run, succeeded, write_recipe, write_tool

FAULTS = REPO / "easyblocks/prebuiltllvm.d/faults.c"
SOURCES = {
    "main.c": """#include <mpi.h>
#include <omp.h>
#include <stdio.h>
int half(int);
int main(void) {
  int ranks, threads = 0;
  MPI_Init(0, 0);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#pragma omp parallel num_threads(3) reduction(+ : threads)
  threads++;
  printf("%d %d %d\\n", ranks, threads, half(8));
  return MPI_Finalize();
}
""",
    "main.f90": """program main
  use mpi
  interface
    integer function half(x) bind(c)
      integer, value :: x
    end function
  end interface
  integer :: ranks, error, threads = 0
  call mpi_init(error)
  call mpi_comm_size(mpi_comm_world, ranks, error)
  !$omp parallel num_threads(3) reduction(+:threads)
  threads = threads + 1
  !$omp end parallel
  print '(i0, 1x, i0, 1x, i0)', ranks, threads, half(8)
  call mpi_finalize(error)
end program
""",
    "Makefile": """all: c cxx fortran
c: main.c ; $(MPICC) $(CFLAGS) -fopenmp $< -lhalf -o $@
cxx: main.cpp ; $(CXX) $(CXXFLAGS) -fopenmp $< $(shell pkg-config --cflags --libs ompi-cxx) -lhalf -o $@
fortran: main.f90 ; $(MPIFC) $(FFLAGS) -fopenmp $< -lhalf -o $@
""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(mine C CXX Fortran)
find_package(MPI REQUIRED)
find_package(OpenMP REQUIRED)
find_library(HALF half REQUIRED)
# With a library of its own, CMake gives the programs an RPATH, and takes that out again when it installs them.
add_library(own SHARED own.c)
add_executable(c main.c)
add_executable(cxx main.cpp)
add_executable(fortran main.f90)
target_link_libraries(c MPI::MPI_C OpenMP::OpenMP_C ${HALF})
target_link_libraries(cxx MPI::MPI_CXX OpenMP::OpenMP_CXX ${HALF})
target_link_libraries(fortran MPI::MPI_Fortran OpenMP::OpenMP_Fortran ${HALF})
add_executable(with_own main.c)
target_link_libraries(with_own own MPI::MPI_C OpenMP::OpenMP_C ${HALF})
install(TARGETS c cxx fortran with_own DESTINATION .)
""",
    "own.c": "int own;\n",
}
SOURCES["main.cpp"] = "#include <string>\n" + SOURCES["main.c"].replace("int half(", 'extern "C" int half(')


def libraries_of(program):
    return dict(re.findall(r"(\S+) => (\S+)", succeeded(run(["ldd", program])).stdout))


def search_path_of(program):
    found = re.search(r"\((?:RPATH|RUNPATH)\).*\[(.*)\]", succeeded(run([require("readelf"), "-d", program])).stdout)
    return found[1].split(":") if found else []


@pytest.fixture(scope="module")
def half(quick_stack, tmp_path_factory):
    """The variables with which a module's library, in a folder of its own, can be loaded."""
    folder = tmp_path_factory.mktemp("half")
    (folder / "lib").mkdir()
    command = "echo 'int half(int x) { return x / 2; }' | clang -shared -fPIC -xc - -o lib/libhalf.so"
    succeeded(quick_stack.run(command, modules=["LLVM"], cwd=folder))
    (folder / "modules/Half").mkdir(parents=True)
    lines = f'prepend_path("LIBRARY_PATH", "{folder}/lib")\nprepend_path("CMAKE_PREFIX_PATH", "{folder}")\n'
    (folder / "modules/Half/1.lua").write_text(lines)
    return {"MODULEPATH": folder / "modules"}


def test_no_module_changes_what_the_hosts_tools_do(quick_stack, tmp_path):
    before = neighbours.behaviour(quick_stack, [], tmp_path, target="generic")
    trees = [quick_stack.tree("x86_64/common"), quick_stack.tree("x86_64/generic")]
    modules = [module for tree in trees for module in tree.installed_modules() if "/." not in module]
    # Not those that other tests have added.
    modules = [module for module in modules if any(REPO.glob(f"easyconfigs/*/{module.partition('/')[0]}"))]
    assert {"LLVM", "OpenMPI", "CMake", "buildenv", "LULESH-Enzyme"} <= {module.split("/")[0] for module in modules}
    for module in modules:
        after = neighbours.behaviour(quick_stack, [module], tmp_path, target="generic")
        # Under buildenv, pkg-config must not offer libraries whose headers the compiler cannot see.
        meant = {"pkg-config"} if module.startswith("buildenv/") else set()
        assert neighbours.changed_tools(before, after) == meant, (module, before, after)


def test_the_comparison_notices_a_leaked_header(quick_stack, tmp_path):
    before = neighbours.behaviour(quick_stack, [], tmp_path, ["gcc"])
    (tmp_path / "leak").mkdir()
    (tmp_path / "leak/zstd.h").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CPATH", str(tmp_path / "leak"))
        assert neighbours.changed_tools(before, neighbours.behaviour(quick_stack, [], tmp_path, ["gcc"])) == {"gcc"}


def test_an_application_brings_no_headers_until_its_mpi_is_asked_for(quick_stack, tmp_path):
    (tmp_path / "mpi.c").write_text("#include <mpi.h>\n")
    steps = 'echo "[$CPATH]"; mpicc -c mpi.c && module load OpenMPI && echo "$CPATH"'
    first, second = succeeded(quick_stack.run(steps, env={"CPATH": ""}, cwd=tmp_path)).stdout.splitlines()
    assert first == "[]"
    assert second.endswith("/OpenMPI/4.1.6-prebuilt/include")


@pytest.mark.parametrize(
    "build", ["make -j 2", "cmake -B b -DCMAKE_INSTALL_PREFIX=. && cmake --build b -j 2 && cmake --install b"]
)
def test_programs_that_are_compiled_by_hand_start_with_no_module_on_the_stacks_libraries(
    quick_stack, half, tmp_path, build
):
    if build.startswith("make"):
        require("pkg-config")
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)
    # Another MPI's wrappers are on the host's PATH.
    write_tool(tmp_path / "host", "mpifort", "exit 9")
    variables = {**half, "PATH": f"{tmp_path}/host:/usr/bin:/bin"}
    succeeded(quick_stack.run(build, modules=["buildenv", "Half"], env=variables, cwd=tmp_path))
    for program in ("c", "cxx", "fortran"):
        libraries = libraries_of(tmp_path / program)
        assert all(path.startswith(str(quick_stack.root)) for name, path in libraries.items() if "mp" in name), (
            libraries
        )
        assert succeeded(quick_stack.run(f"./{program}", modules=[], cwd=tmp_path)).stdout == "1 3 4\n"
    assert (
        succeeded(quick_stack.run("mpirun -n 2 ./fortran", modules=["OpenMPI"], cwd=tmp_path)).stdout == "2 3 4\n" * 2
    )
    if "cmake" in build:
        # An empty entry would stand for the working directory.
        assert all(
            Path(entry).is_absolute() and entry != f"{tmp_path}/b" for entry in search_path_of(tmp_path / "with_own")
        )


@pytest.mark.parametrize("flags", ["", "-fuse-ld=lld", "-flto", "-fopenmp", "-shared"])
def test_the_rpath_has_the_users_folders_then_the_modules_then_the_compilers(quick_stack, half, tmp_path, flags):
    command = (
        f"LIBRARY_PATH=$LIBRARY_PATH:/usr/lib64:/x/stubs:relative clang {flags} {FAULTS} -lpthread -Wl,-rpath,/mine"
    )
    succeeded(quick_stack.run(command, modules=["Half", "LLVM"], env=half, cwd=tmp_path))
    mine, module, compiler = search_path_of(tmp_path / "a.out")
    assert (mine, module) == ("/mine", str(half["MODULEPATH"].with_name("lib")))
    assert compiler.endswith("/LLVM/15.0.7-prebuilt/lib")


def test_the_rpath_can_be_left_out(quick_stack, tmp_path):
    succeeded(quick_stack.run(f"ARCHSTACK_NO_RPATH=1 clang {FAULTS} -lpthread", modules=["LLVM"], cwd=tmp_path))
    assert search_path_of(tmp_path / "a.out") == []


@pytest.mark.parametrize(
    ("sanitizer", "fault", "report"),
    [("address", "overrun", "heap-buffer-overflow"), ("leak", "leak", "leaked"), ("thread", "race", "data race")],
)
def test_each_sanitizer_finds_its_fault(quick_stack, tmp_path, sanitizer, fault, report):
    succeeded(quick_stack.run(f"clang -g -fsanitize={sanitizer} {FAULTS} -lpthread", modules=["LLVM"], cwd=tmp_path))
    # With more than 28 random bits in an address, these run-time libraries crash.
    program = [require("setarch"), "-R", tmp_path / "a.out"]
    succeeded(run(program))
    assert report in run([*program, fault]).stderr


def test_the_manuals_command_gives_a_host_program_the_modules_library(quick_stack):
    (prefix,) = re.findall(r"(?m)^(LD_LIBRARY_PATH=\S+) python3", (REPO / "docs/guides/using.md").read_text())
    program = "import ctypes; ctypes.CDLL('libmpi.so.40'); print(open('/proc/self/maps').read())"
    maps = succeeded(quick_stack.run(f'{prefix} python3 -c "{program}"', modules=["OpenMPI"])).stdout
    assert {path.startswith(str(quick_stack.root)) for path in re.findall(r"\S+/libmpi\.so\S*", maps)} == {True}


def test_every_name_of_a_tool_family_is_the_stacks(quick_stack):
    names = "mpicc mpicxx mpic++ mpiCC mpif77 mpif90 mpifort mpirun mpiexec clang clang++ clang++-15 cmake ctest cpack"
    found = succeeded(quick_stack.run(f"for name in {names}; do command -v $name; done", modules=["buildenv"])).stdout
    assert [path.startswith(str(quick_stack.root)) for path in found.split()] == [True] * len(names.split())


def test_a_sites_own_conda_recipe_exports_only_what_it_names(stack, tmp_path):
    text = (REPO / "easyconfigs/b/buildtools/buildtools-2026.12-prebuilt.eb").read_text()
    locked = text[text.index("conda_subdir") : text.index("sanity_check_paths")]
    locked = locked.replace("public_packages = []", "public_packages = ['zstd']")
    locked = (
        locked.replace("sources = [", "local_files = [") + "sanity_check_paths = {'files': ['bin/file'], 'dirs': []}\n"
    )
    sources = "sources = [{'filename': local_file, 'alt_location': 'buildtools'} for local_file in local_files]"
    stack.build(write_recipe(tmp_path, "Mine", locked + sources, "CondaPackages"))
    installation = stack.tree("x86_64/common").installation("Mine/1.0")
    assert {"include/zstd.h", "lib/libzstd.so", "lib/libmagic.so.1"} <= (
        files := {str(path.relative_to(installation)) for path in installation.rglob("*")}
    )
    assert not {"include/magic.h", "lib/libmagic.so", "lib/libstdc++.so", "lib/pkgconfig/libmagic.pc"} & files
