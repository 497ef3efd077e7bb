"""What a dependant uses of a library, as read from binaries that the host's GCC has made."""

import shutil

import pytest

from archstack.audit.interface import Library
from archstack.plumbing.files import write_atomically
from tests.support import require, run, succeeded

BOTH = "int table[2]; int used(void) { return 1; } int unused(void) { return 2; }"
USER = "extern int table[2]; int used(void); int main(void) { return used() + table[0] - 1; }"
SHARED = "gcc -shared -fPIC a.c -Wl,-soname,libl.so.1 -o lib/libl.so.1 && ln -s libl.so.1 lib/libl.so"
STATIC = "gcc -c -fPIC a.c && ar rc lib/libl.a a.o"


def versioned(version):
    return f"echo '{version} {{ global: *; }};' > map && " + SHARED.replace("a.c", "a.c -Wl,--version-script=map")


@pytest.fixture
def made(tmp_path):
    """Return a function that installs a source file with a command, in place of what was there."""
    require("gcc")

    def make(name, source, command):
        shutil.rmtree(folder := tmp_path / name, ignore_errors=True)
        write_atomically(folder / "a.c", source)
        script = f"mkdir lib bin && {command} && rm -f a.c a.o"
        succeeded(run(["sh", "-c", script], cwd=folder, env={"L": tmp_path / "Lib/lib"}))
        return folder

    return make


@pytest.mark.parametrize(
    ("before", "source", "after", "lack"),
    [
        (SHARED, BOTH.replace("unused", "added"), SHARED, None),
        (SHARED, BOTH, versioned("V1"), None),
        (SHARED, BOTH.replace("int used", "static int used"), SHARED, "no longer has used, which bin/app of App"),
        (SHARED, BOTH.replace("table", "other"), SHARED, "no longer has table,"),
        (SHARED, BOTH, SHARED.replace(".so.1", ".so.2"), "lib/libl.so.1 is gone"),
        (versioned("V1"), BOTH, versioned("V2"), "no longer has used@V1"),
        (versioned("V1"), BOTH, SHARED, "no longer has used@V1"),
    ],
)
def test_a_new_build_must_have_what_is_used_and_nothing_else(made, before, source, after, lack):
    lib, uses = made("Lib", BOTH, before), {}
    app = made("App", USER, "gcc a.c -L$L -Wl,-rpath,$L -ll -o bin/app")
    Library(lib, lib).note_uses(app, "App", uses)
    lines = Library(made("Lib", source, after), lib).lacks(uses)
    assert any(lack in line for line in lines) if lack else lines == []
    # The loader agrees.
    result = run([app / "bin/app"], env={"LD_BIND_NOW": 1})
    assert bool(result.returncode or result.stderr) == bool(lack)


def test_a_plugin_uses_a_library_that_it_does_not_name(made):
    lib, uses = made("Lib", BOTH, SHARED), {}
    Library(lib, lib).note_uses(made("Plugin", USER, "gcc -shared -fPIC a.c -o lib/p.so"), "Plugin", uses)
    assert uses == {"lib/libl.so.1": dict.fromkeys(("used", "table"), "lib/p.so of Plugin")}


@pytest.mark.parametrize(
    ("linking", "is_direct", "is_copy"),
    [
        ("gcc a.c -L$L -Wl,-rpath,$L -ll -o bin/app", True, False),
        ("gcc -s a.c -L$L -Wl,-rpath,$L -ll -o bin/app", True, False),
        ("gcc -c a.c && ar rc lib/libown.a a.o", True, False),
        ("gcc a.c $L/libl.a -o bin/app", False, True),
        ("gcc -s a.c $L/libl.a -o bin/app", True, True),
        ("gcc -s -shared -fPIC a.c $L/libl.a -o lib/libown.so", False, True),
        ("cp $L/libl.a lib/libown.a", False, True),
    ],
)
def test_static_linking_is_found(made, linking, is_direct, is_copy):
    lib = made("Lib", BOTH, f"{SHARED} && {STATIC}")
    assert Library(lib, lib).is_copied_into(made("App", USER, linking), is_direct) == is_copy


def test_headers_with_no_library_are_compiled_into_their_users(made):
    lib = made("Lib", BOTH, "mkdir include && cp a.c include/l.h")
    assert Library(lib, lib).can_be_copied
    assert Library(lib, lib).is_copied_into(made("App", "int main(void) {}", "gcc a.c -o bin/app"), is_direct=True)
    assert not Library(made("Lib", BOTH, SHARED), lib).can_be_copied
