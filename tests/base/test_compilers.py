"""Compiling and linking on the base, in recipes and by hand, with its GCC and with a real Clang."""

import re
from pathlib import Path

import pytest

from archstack.plumbing.elf import Linkage
from tests.base import GCCCORE, write_project
from tests.support import REPO, require, run, succeeded, write_recipe

# The driver is the host's real one. These two flags do what DEFAULT_SYSROOT and its place of installation would.
DRIVER = '#!/bin/sh\nexec @DRIVER@ --sysroot=@DEFAULT_SYSROOT@ -ccc-install-dir @CMAKE_INSTALL_PREFIX@/bin "$@"\n'
CLANG_PROJECT = """cmake_minimum_required(VERSION 3.20)
    project(clang NONE)
    foreach(name clang clang++)
      set(DRIVER ${HOSTS_PROGRAMS}/${name})
      configure_file(driver.in ${name} @ONLY)
      install(PROGRAMS ${CMAKE_BINARY_DIR}/${name} DESTINATION bin)
    endforeach()"""
CHAIN = [
    ("Low", "", "int low(void) { return 42; }", "-shared -fPIC -o lib/liblow.so"),
    ("Mid", "Low", "int low(void); int mid(void) { return low(); }", "-shared -fPIC -o lib/libmid.so -llow"),
    ("Top", "Mid", "int mid(void); int main(void) { return mid() != 42; }", "-o bin/answer -lmid"),
]
CALLER = "int call(void); int main(void) { return call() != 42; }"


@pytest.fixture(scope="module")
def clang(base_stack, tmp_path_factory):
    body = f"builddependencies = [('CMake', '3.26.3')]\nconfigopts = '-DHOSTS_PROGRAMS={Path(require('clang')).parent}'"
    files = {"CMakeLists.txt": CLANG_PROJECT, "driver.in": DRIVER}
    recipe = write_project(tmp_path_factory.mktemp("clang"), "Clang", files, body, "CMakeMake", program="clang")
    base_stack.build(recipe, "--target=generic")
    return "Clang/1.0-GCCcore-12.3.0"


@pytest.fixture(params=["gcc", "clang"])
def shell(request, base_stack, clang, tmp_path):
    """Run a command in the test's folder, with $CC and $CXX naming one of the compilers."""
    module, names = {"gcc": ("GCCcore/12.3.0", ("gcc", "g++")), "clang": (clang, ("clang", "clang++"))}[request.param]
    variables = dict(zip(("CC", "CXX"), names, strict=True))

    def run_with(command, *modules):
        return base_stack.run(command, modules=[module, *modules], target="generic", env=variables, cwd=tmp_path)

    return run_with


@pytest.fixture(scope="module")
def chain(base_stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chain")
    for name, below, source, arguments in CHAIN:
        command = f"cd %(installdir)s && mkdir lib bin && echo '{source}' | $CC $CFLAGS $LDFLAGS -x c - {arguments}"
        body = f"dependencies = {[(below, '1.0')] if below else []}\npostinstallcmds = [{command!r}]"
        recipe = write_recipe(folder, name, body, toolchain=GCCCORE, suffix="-GCCcore-12.3.0")
    base_stack.build(recipe, "--target=generic")
    return base_stack.tree("x86_64/common").installation("Top/1.0-GCCcore-12.3.0")


def test_a_library_may_need_another_modules_library(shell, chain, tmp_path):
    succeeded(run([chain / "bin/answer"]))
    (tmp_path / "a.c").write_text(CHAIN[-1][2])
    succeeded(shell("$CC a.c -lmid", "Mid"))
    succeeded(run([tmp_path / "a.out"]))


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("g++ -x c++", '#include <string>\nextern "C" int call() { return std::stoi("42"); }'),
        ("gcc -fopenmp -x c", "#include <omp.h>\nint call(void) { return 42 + omp_get_thread_num(); }"),
        ("gfortran -ffree-form -x f95", "integer function call() bind(c)\nprint *\ncall = 42\nend"),
    ],
    ids=["libstdc++", "libgomp", "libgfortran"],
)
def test_a_c_program_links_a_library_that_needs_the_compilers_run_time(shell, tmp_path, command, source):
    (tmp_path / "source").write_text(f"{source}\n")
    (tmp_path / "a.c").write_text(CALLER)
    succeeded(shell(f"{command} -shared -fPIC source -o libcall.so && $CC a.c -L. -Wl,-rpath,$PWD -lcall"))
    succeeded(run([tmp_path / "a.out"]))


def test_cpp_is_compiled_against_the_bases_headers_and_runs_on_its_libraries(shell, tmp_path):
    (tmp_path / "a.cpp").write_text('#include <iostream>\nint main() { std::cout << "glibc " << __GLIBC_MINOR__; }\n')
    headers = re.findall(r"(?m)^\.+ (\S+)", succeeded(shell("$CXX -H a.cpp")).stderr)
    assert [each for each in headers if "/GCCcore/12.3.0/" not in each and "/lib/clang/" not in each] == []
    assert succeeded(run([tmp_path / "a.out"])).stdout == "glibc 28"
    assert re.search(r"libstdc\+\+.so.6 => \S+/GCCcore/12.3.0/", run(["ldd", tmp_path / "a.out"]).stdout)


def test_fast_maths_calls_the_usual_functions(shell, tmp_path):
    (tmp_path / "a.c").write_text("#include <math.h>\ndouble f(double x) { return exp(x) + sqrt(x); }\n")
    code = succeeded(shell("$CC -O3 -ffast-math -S a.c -o -")).stdout
    assert "sqrtsd" in code
    assert not re.search(r"__\w+_finite", code)


def test_a_sites_library_that_needs_the_hosts_later_glibc_can_be_linked(shell, tmp_path):
    (tmp_path / "site.c").write_text("#include <dlfcn.h>\nint call(void) { return dlopen(0, RTLD_NOW) ? 42 : 0; }\n")
    (tmp_path / "a.c").write_text(CALLER)
    succeeded(run([require("gcc"), "-shared", "-fPIC", "site.c", "-o", "libsite.so"], cwd=tmp_path))
    assert b"GLIBC_2.34" in (tmp_path / "libsite.so").read_bytes()
    succeeded(shell("$CC a.c -L$PWD -Wl,-rpath,$PWD -lsite"))
    succeeded(run([tmp_path / "a.out"]))


def test_a_library_that_really_lacks_a_symbol_still_fails_the_link(shell, tmp_path):
    (tmp_path / "broken.c").write_text("int absent(void); int call(void) { return absent(); }")
    (tmp_path / "a.c").write_text(CALLER)
    result = shell("$CC -shared -fPIC broken.c -o libbroken.so && $CC a.c -L. -lbroken")
    assert "undefined reference to `absent'" in result.stderr
    assert result.returncode == 1
    assert not (tmp_path / "a.out").exists()


@pytest.mark.parametrize("flags", ["-static", "-static-pie -fPIE", "-static-pie -fPIE -Wl,-rpath,/opt/lib"])
def test_a_static_program_starts(shell, tmp_path, flags):
    (tmp_path / "a.c").write_text("int main(void) { return 0; }")
    succeeded(shell(f"$CC {flags} a.c"))
    succeeded(run([tmp_path / "a.out"]))


def test_a_link_from_a_response_file_gets_the_modules_rpath(shell, chain, tmp_path):
    (tmp_path / "a.c").write_text(CHAIN[-1][2])
    (tmp_path / "arguments").write_text('a.c -lmid -o "a program"\n')
    succeeded(shell("$CC @arguments", "Mid"))
    assert any("/software/Mid/" in each for each in Linkage.read(tmp_path / "a program").search_path)
    succeeded(run([tmp_path / "a program"]))


def test_gdb_prints_the_elements_of_a_vector(base_stack, tmp_path):
    source = "#include <vector>\nvoid stop(std::vector<int> &v) {}\nint main() { std::vector<int> v{1, 2}; stop(v); }"
    (tmp_path / "a.cpp").write_text(source)
    debug = f"{require('gdb')} -q -batch -iex 'set auto-load safe-path /' -ex 'break stop' -ex run -ex 'print v' a.out"
    result = base_stack.run(f"g++ -g a.cpp && {debug}", modules=["GCCcore/12.3.0"], cwd=tmp_path)
    assert "= {1, 2}" in succeeded(result).stdout


def test_a_profiler_can_link_libbfd(base_stack, tmp_path):
    (tmp_path / "a.c").write_text('#define PACKAGE "a"\n#include <bfd.h>\nint main(void) { return !bfd_init(); }')
    succeeded(base_stack.run("gcc a.c -lbfd", modules=["binutils/2.40-GCCcore-12.3.0"], cwd=tmp_path))
    succeeded(run([tmp_path / "a.out"]))


def test_the_wrapper_of_a_builds_compiler_does_not_start_itself_through_ccache(tmp_path):
    # ccache is linked under the compiler's name, and runs the next program of that name on PATH.
    for folder in ("wrapper", "ccache"):
        (tmp_path / folder).mkdir()
    (tmp_path / "ccache/gcc").symlink_to(require("ccache"))
    text = re.sub("@COMPILER@|@UNWRAPPED@", f"{tmp_path}/ccache/gcc", (REPO / "hooks/compiler_wrapper.sh").read_text())
    guard = '[ -z "$HAS_RUN" ] || exit 9\nexport HAS_RUN=1\n'
    wrapper = tmp_path / "wrapper/gcc"
    wrapper.write_text(text.replace("@TARGET_FLAGS@", "-march=haswell").replace("\n", f"\n{guard}", 1))
    wrapper.chmod(0o755)
    variables = {"PATH": f"{wrapper.parent}:{tmp_path}/ccache:/usr/bin:/bin", "CCACHE_DIR": tmp_path / "cache"}
    result = run([wrapper, "-march=native", "-dM", "-E", "-xc", "-"], env=variables, input="")
    assert "__haswell__" in succeeded(result).stdout
