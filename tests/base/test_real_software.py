"""EasyBuild's unchanged recipes, and a site's own, on the real prebuilt base."""

import json
import os
from pathlib import Path

import pytest

from archstack.model import resources
from archstack.plumbing.elf import Linkage
from archstack.stack.records import Record
from scripts.registries.trial import LISTS
from tests import hosts, neighbours
from tests.base import TUNED, write_project
from tests.publishing import manifest_of
from tests.registries import from_registries
from tests.support import refused, require, run, succeeded, write_tool

GENERIC, COMMON = "x86_64/generic", "x86_64/common"


def test_five_of_easybuilds_recipes_build_from_the_archives_that_they_pin(real_software):
    trial, jobs = real_software
    assert [job["failure"] for job in jobs] == [None] * 5
    for job in jobs:
        record = trial.record(job)
        assert resources.is_easybuilds_recipe(Path(job["easyconfig"]))
        assert (record.evidence, record.audit, record.glibc_floor) == ("tested", "passed", "2.28")
        assert record.prebuilt_by is None
        # mm-common has no binary to audit.
        assert job["module"].startswith("mm-common") or trial.audit_findings(job) == []
        assert record.sources[0].sha256 in Path(job["easyconfig"]).read_text()


def test_they_are_published_with_their_floor_and_run_on_glibc_2_28(real_software, tmp_path):
    trial, jobs = real_software
    runnable = {job["module"]: job for job in jobs if Path(job["easyconfig"]).stem in LISTS["runs"]}
    published = trial.publish(list(runnable.values()), tmp_path / "publishing")
    assert len(runnable) == 4
    for job in runnable.values():
        succeeded(trial.run(job, LISTS["runs"][Path(job["easyconfig"]).stem], published))
    version = "old python -c 'import os; print(os.confstr(\"CS_GNU_LIBC_VERSION\"))'"
    assert trial.run(runnable["Greenlet/2.0.2-GCCcore-12.3.0"], version, published).stdout == "glibc 2.28\n"
    units = (unit for tarball in tmp_path.glob("publishing/tarballs/*.zst") for unit in manifest_of(tarball).units)
    results = {unit.build.place.module: unit.results for unit in units}
    assert results["jbigkit/2.1-GCCcore-12.3.0"]["glibc_floor"] == "2.28"
    assert results["GCCcore/12.3.0"]["prebuilt_by"] == "conda-forge"


def test_a_chain_of_real_libraries_builds_and_a_program_names_only_its_top(base_stack, downloads, tmp_path):
    # hwloc needs libxml2, which needs the base's zlib and XZ, and libpciaccess, which is built with X.Org's macros.
    hwloc = "hwloc/2.9.1-GCCcore-12.3.0"
    from_registries(base_stack, downloads, hwloc, target="generic")
    (tmp_path / "a.c").write_text("#include <hwloc.h>\nint main() { hwloc_topology_t t; hwloc_topology_init(&t); }")
    succeeded(base_stack.run("gcc a.c -lhwloc", modules=[hwloc], target="generic", cwd=tmp_path))
    succeeded(run([tmp_path / "a.out"]))
    libraries = succeeded(run(["ldd", tmp_path / "a.out"])).stdout
    assert all(f"/software/{name}/" in libraries for name in ("hwloc", "libpciaccess", "libxml2", "zlib", "XZ"))
    record = Record.load(base_stack.tree(COMMON), hwloc)
    assert (record.evidence, record.remarks) == ("rehearsed", "on Debian's source of hwloc 2.9.0")


def test_the_bill_of_materials_has_the_packages_inside_real_modules(base_stack):
    bill = json.loads(succeeded(base_stack.archstack("sbom", "Greenlet")).stdout)
    purls = {each["purl"] for each in bill["components"]}
    assert {"pkg:generic/greenlet@2.0.2", "pkg:pypi/greenlet@2.0.2"} <= purls
    assert {"pkg:conda/python", "pkg:conda/openssl", "pkg:pypi/pip"} <= {each.partition("@")[0] for each in purls}


def test_a_prebuilt_module_says_whose_build_it_is_and_the_stack_keeps_its_base(base_stack):
    text = base_stack.run("module whatis GCCcore/12.3.0 Ninja 2>&1", modules=[]).stdout
    assert text.count("Prebuilt by: conda-forge") == 2
    refused(base_stack.archstack("build", "zlib", "--base=source"), "holds a prebuilt GCC", "another root")


def test_a_tools_own_libraries_are_on_no_search_path(base_stack):
    script = "ls ${LIBRARY_PATH//:/ }; python -m sysconfig | grep -E '^\\s(LDSHARED|CFLAGS) ='"
    output = succeeded(base_stack.run(script, modules=["GCCcore", "CMake/3.26.3-GCCcore-12.3.0", "Python"])).stdout
    assert "libpython3.11.so" in output
    assert not {"libcurl.so.4", "libexpat.so.1", "libzstd.so.1"} & set(output.split())
    assert "/conda/" not in output


def test_a_system_recipe_is_compiled_by_the_base_with_its_perl_and_fortran(base_stack, tmp_path):
    makefile = "app: main.f90\n\tperl -e 'print $$^X' | grep /GCCcore/\n\tgfortran main.f90 -o app\n"
    files = {"Makefile": makefile, "main.f90": "print '(i0)', 6 * 7\nend\n"}
    base_stack.build(write_project(tmp_path, "Answer", files, toolchain="SYSTEM"))
    assert Record.load(base_stack.tree(COMMON), "Answer/1.0").dependencies == ["GCCcore/12.3.0"]
    assert run([base_stack.tree(COMMON).installation("Answer/1.0") / "bin/app"]).stdout == "42\n"


@pytest.mark.thorough
def test_cmake_finds_the_system_root_and_the_bases_verbs_but_nothing_of_the_hosts(base_stack, tmp_path):
    assert Path("/usr/include/infiniband/verbs.h").exists() or not os.environ.get("CI")
    project = """cmake_minimum_required(VERSION 3.20)
        project(p C)
        find_path(MPI mpi.h PATH_SUFFIXES mpich x86_64-linux-gnu/mpich)
        find_library(NL nl-route-3)
        find_library(MATH m REQUIRED)
        find_library(VERBS ibverbs REQUIRED)
        find_package(MPI)
        if(MPI OR MPI_C_COMPILER OR NL OR CMAKE_MAKE_PROGRAM MATCHES "^/usr/")
          message(FATAL_ERROR "found ${MPI} ${MPI_C_COMPILER} ${NL} ${CMAKE_MAKE_PROGRAM}")
        endif()
        add_executable(app main.c)
        target_link_libraries(app ${MATH} ${VERBS})
        install(TARGETS app)"""
    source = (
        "#include <infiniband/verbs.h>\n#include <stdio.h>\nint main() { puts(ibv_port_state_str(IBV_PORT_ACTIVE)); }"
    )
    body = "builddependencies = [('CMake', '3.26.3')]\nosdependencies = [OS_PKG_IBVERBS_DEV]"
    recipe = write_project(tmp_path, "Verbs", {"CMakeLists.txt": project, "main.c": source}, body, "CMakeMake")
    base_stack.build(recipe, "--target=generic")
    output = succeeded(base_stack.run("app && ldd $(which app)", modules=["Verbs"], target="generic")).stdout
    assert output.startswith("active\n")
    assert "/software/rdma-core/" in output
    assert "/sysroot/" not in output


@pytest.mark.thorough
def test_pkg_config_has_no_default_folder_to_read_or_to_install_into(base_stack, tmp_path):
    # ncurses installs its own files into the folder that this variable names.
    lines = ['test -z "$${PKG_CONFIG_LIBDIR-unset}"', "! pkg-config --exists libibverbs", "pkg-config --version >app"]
    files = {"Makefile": "app:\n" + "".join(f"\t{line}\n" for line in lines)}
    base_stack.build(write_project(tmp_path, "Asks", files, "builddependencies = [('pkgconf', '1.9.5')]"))


def test_no_program_searches_the_working_directory_for_libraries(base_stack, tmp_path):
    # CMake leaves such an empty entry when it installs a program, and Qhull's build sets such a relative one.
    files = {"Makefile": "app: main.c\n\t$(CC) main.c -Wl,-rpath,'$$ORIGIN/a::lib:$${ORIGIN}/b:../c' -o app\n"}
    base_stack.build(write_project(tmp_path, "Gap", {**files, "main.c": "int main() {}"}), "--target=generic")
    program = base_stack.tree(COMMON).installation("Gap/1.0-GCCcore-12.3.0") / "bin/app"
    entries = Linkage.read(program).search_path
    assert {"", "lib", "../c"}.isdisjoint(entries)
    assert {"$ORIGIN/a", "${ORIGIN}/b"} <= set(entries)
    succeeded(run([program]))


def test_a_program_that_needs_a_later_glibc_fails_the_audit(base_stack, tmp_path):
    # Without an RPATH, EasyBuild's own check would refuse the program before the audit sees it.
    command = f"PATH=/usr/bin {require('gcc')} main.c -Wl,--disable-new-dtags,-rpath,'$$ORIGIN' -o app"
    files = {"Makefile": f"app: main.c\n\t{command}\n", "main.c": "int main() {}"}
    findings = base_stack.audit_failure(write_project(tmp_path, "Hosts", files))
    assert "bin/app: wanted at most glibc 2.28; found a need for glibc 2.34" in findings
    succeeded(run(["make"], cwd=tmp_path))
    result = base_stack.archstack("audit", tmp_path / "app", "--target=generic", "--json")
    assert (result.returncode, json.loads(result.stdout)["glibc_needed"]) == (1, "2.34")


@pytest.mark.parametrize(("glibc", "is_too_old"), [("2.17", True), ("2.9", True), ("2.28", False)])
def test_init_and_module_load_tell_the_user_of_an_older_host(base_stack, tmp_path, glibc, is_too_old):
    files = {"Makefile": "app: main.c\n\t$(CC) main.c -o app\n"}
    files["main.c"] = "#include <threads.h>\nint main() { thrd_yield(); }"
    base_stack.build(write_project(tmp_path, "Threads", files), "--target=generic")
    write_tool(tmp_path / "bin", "getconf", f'[ "$1" = GNU_LIBC_VERSION ] && echo glibc {glibc}')
    variables = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "ARCHSTACK_SILENT": ""}
    result = base_stack.run("app", modules=["Threads"], target="generic", env=variables)
    said = " ".join(result.stderr.split())
    assert bool(result.returncode) == is_too_old
    assert (f"this stack needs glibc 2.28 or later, and this host has {glibc}" in said) == is_too_old
    assert ("GCCcore-12.3.0 needs glibc 2.28 or later" in said) == is_too_old


def test_a_build_runs_what_it_compiles_for_a_richer_cpu_under_qemu(base_stack, tmp_path):
    require("qemu-x86_64")
    # It succeeds only on a CPU that calls itself a Haswell, as the emulated one does. So must its child.
    source = """#include <cpuid.h>
        #include <stdlib.h>
        int main(int count, char **words) {
            unsigned a, b, c, d;
            __cpuid(1, a, b, c, d);
            return (a & 0xf0ff0) != 0x306c0 || (count > 1 && system(words[1]));
        }"""
    files = {"Makefile": "app: main.c\n\t$(CC) $(CFLAGS) main.c -o app\n\t./app ./app\n", "main.c": source}
    recipe = write_project(tmp_path, "SelfTest", files, TUNED)
    base_stack.build(recipe, "--target=haswell", "--rebuild", env=hosts.cpu(tmp_path, "linux-rhel7-ivybridge"))
    assert Record.load(base_stack.tree("x86_64/intel/haswell"), "SelfTest/1.0-GCCcore-12.3.0").audit == "passed"


@pytest.mark.parametrize("command", ["./app", "./app || true"])
@pytest.mark.thorough
def test_where_qemu_cannot_help_the_build_says_where_to_go_and_status_remembers(base_stack, tmp_path, command):
    # An illegal instruction on every CPU, as AVX-512 is on one without it.
    files = {
        "Makefile": f"app: main.c\n\t$(CC) main.c -o app\n\t{command}\n",
        "main.c": "int main() { __builtin_trap(); }",
    }
    recipe, host = write_project(tmp_path, "Wide", files, TUNED), hosts.cpu(tmp_path, "linux-rhel7-ivybridge")
    result = base_stack.archstack("build", recipe, "--target=icelake", env=host)
    assert result.returncode == 1
    assert "The build runs app, whose code for x86_64/intel/icelake this host cannot run" in result.stderr
    cells = json.loads(succeeded(base_stack.archstack("status", recipe, "--target=icelake", "--json")).stdout)["cells"]
    assert cells[-1]["state"] == "failed"
    assert "Build it on a node with that CPU" in cells[-1]["note"]


def test_only_a_module_that_is_for_compiling_replaces_the_hosts_tools(base_stack, tmp_path):
    before = neighbours.behaviour(base_stack, [], tmp_path, target="generic")
    replaced_by = {"Python": ["python3"], "pkgconf": ["pkg-config"], "GCCcore": ["gcc"], "binutils": ["gcc"]}
    # A library's module is there to be compiled against.
    replaced_by |= {name: ["gcc", "pkg-config"] for name in ("OpenSSL", "XZ", "libxml2", "zlib")}
    for module in (each for tree in (COMMON, GENERIC) for each in base_stack.tree(tree).installed_modules()):
        loaded = base_stack.run("echo $LOADEDMODULES", modules=[module], target="generic").stdout.strip().split(":")
        meant = {tool for each in loaded for tool in replaced_by.get(each.partition("/")[0], [])}
        after = neighbours.behaviour(base_stack, [module], tmp_path, neighbours.USES.keys() - meant, target="generic")
        assert not neighbours.changed_tools(before, after), module


def test_an_applications_compiler_stays_behind_the_hosts_until_a_library_is_loaded(base_stack, tmp_path):
    files = {"Makefile": "app: main.c\n\t$(CC) main.c -o app\n", "main.c": "int main(void) {}\n"}
    base_stack.build(write_project(tmp_path, "Plain", files, "dependencies = [('bzip2', '1.0.8')]"), "--target=generic")
    steps = ["module load Plain", "module load Zopfli", "module purge", "module load GCCcore Plain"]
    script = "".join(f"{step} && command -v gcc && " for step in steps) + "module purge && env | grep -c GCCcore"
    *found, left = base_stack.run(script, modules=[], target="generic").stdout.split()
    assert ["/GCCcore/" in path for path in found] == [False, True, False, True]
    assert left == "0"


@pytest.mark.parametrize(("compiler", "source"), [("gcc", "a.c"), ("g++ -fuse-ld=gold", "a.cpp"), ("f95", "a.f90")])
def test_a_program_that_is_linked_by_hand_starts_with_no_module(base_stack, tmp_path, compiler, source):
    (tmp_path / source).write_text("end\n" if source.endswith("f90") else "int main(void) {}\n")
    command = f"{compiler} -fopenmp {source} -Wl,--no-as-needed -lzopfli"
    succeeded(base_stack.run(command, modules=["Zopfli"], target="generic", cwd=tmp_path))
    succeeded(run([tmp_path / "a.out"]))
    libraries = succeeded(run(["ldd", tmp_path / "a.out"])).stdout
    assert all(f"/software/{name}/" in libraries for name in ("Zopfli", "GCCcore"))
    assert "/conda/" not in libraries
