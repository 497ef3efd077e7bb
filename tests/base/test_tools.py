"""The base's Python, CMake and Autoconf behave as EasyBuild's own builds of them do."""

import re
import shlex
import ssl
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from tests.support import missing, require, run, succeeded, write_tool

PYTHON, CMAKE = "Python/3.11.3-GCCcore-12.3.0", "CMake/3.26.3-GCCcore-12.3.0"
BUILDENV = "buildenv/default-GCC-12.3.0"


@pytest.fixture
def shell(base_stack, tmp_path):
    def output_of(command, *modules, **variables):
        result = base_stack.run(command, modules=modules, target="generic", env=variables, cwd=tmp_path)
        return succeeded(result).stdout

    return output_of


@pytest.fixture
def python(shell):
    return lambda code, **variables: shell(f"python -c {shlex.quote(code)}", PYTHON, **variables).strip()


def test_python_knows_the_time_zones(python):
    code = (
        "import datetime, zoneinfo; print(datetime.datetime(2024, 7, 1, tzinfo=zoneinfo.ZoneInfo('Europe/Brussels')))"
    )
    assert python(code) == "2024-07-01 00:00:00+02:00"


def test_python_has_tkinter(python):
    assert python("import tkinter; print(tkinter.Tcl().eval('expr 6 * 7'))") == "42"


def test_easyblocks_find_libpython_under_the_name_that_python_gives(shell):
    name = "$(python -c 'import sysconfig; print(sysconfig.get_config_var(\"LDLIBRARY\"))')"
    assert "shared object" in shell(f"{require('file')} -L $EBROOTPYTHON/lib/{name}", PYTHON)


def test_python_brings_the_compiler_and_the_headers_that_cffi_needs(shell, tmp_path):
    (tmp_path / "a.c").write_text("#include <ffi.h>\nint main(void) { return ffi_type_double.size != 8; }")
    assert "/software/GCCcore/" in shell("command -v gcc && gcc a.c -lffi && ./a.out", PYTHON)


def test_python_and_cmake_run_on_the_modules_of_the_small_libraries(python, shell):
    imports = "import bz2, ctypes, curses, lzma, readline, sqlite3, ssl, zlib"
    loaded = python(f"{imports}; print(open('/proc/self/maps').read())")
    modules = {"bz2": "bzip2", "ffi": "libffi", "lzma": "XZ", "ncursesw": "ncurses", "readline": "libreadline"}
    modules |= {"sqlite3": "SQLite", "ssl": "OpenSSL", "crypto": "OpenSSL", "z": "zlib"}
    for library, module in modules.items():
        assert re.search(rf"/software/{module}\S+/lib{library}\.so", loaded), library
    linked = shell("ldd $(command -v cmake)", CMAKE)
    for library in ("bz2", "lzma", "ssl", "z"):
        assert re.search(rf"/software/{modules[library]}\S+/lib{library}\.so", linked), library


@pytest.mark.parametrize("name", ["ctypes.util.find_library('seven')", "'libseven.so.1'"])
def test_ctypes_opens_a_loaded_modules_library(shell, python, tmp_path, name):
    (tmp_path / "seven.c").write_text("int seven(void) { return 7; }")
    (tmp_path / "lib").mkdir()
    shell("gcc -shared -fPIC -Wl,-soname,libseven.so.1 seven.c -o lib/libseven.so.1", PYTHON)
    (tmp_path / "lib/libseven.so").symlink_to("libseven.so.1")
    assert python(f"import ctypes.util; print(ctypes.CDLL({name}).seven())", LIBRARY_PATH=tmp_path / "lib") == "7"


def test_a_wheel_does_not_bring_in_the_hosts_older_libstdcxx(python, tmp_path):
    (tmp_path / "wheel.cpp").write_text('#include <string>\nextern "C" int size(char *s) { return std::stoi(s); }\n')
    succeeded(run([require("g++"), "-shared", "-fPIC", "wheel.cpp", "-o", "wheel.so"], cwd=tmp_path))
    loaded = python("import ctypes; ctypes.CDLL('./wheel.so'); print(open('/proc/self/maps').read())")
    (library,) = set(re.findall(r"\S+/libstdc\+\+\S+", loaded))
    assert "/software/GCCcore/12.3.0/" in library


def found_by_cmake(shell, folder, lines, *modules):
    (folder / "CMakeLists.txt").write_text("\n".join(["cmake_minimum_required(VERSION 3.15)", "project(a C)", *lines]))
    shell("cmake -B b .", *modules)
    return dict(re.findall(r"(?m)^FOUND_(\w+):\w+=(.*)", (folder / "b/CMakeCache.txt").read_text()))


def test_cmake_offers_no_project_its_private_libraries(shell, tmp_path):
    lines = [f"find_library(FOUND_{name} {name})" for name in ("z", "curl", "expat", "uv", "zstd")]
    found = found_by_cmake(shell, tmp_path, lines, CMAKE)
    assert "/software/zlib/" in found["z"]
    assert [path for path in found.values() if "/software/CMake/" in path] == []


def test_under_buildenv_cmake_and_pkg_config_find_only_what_the_compiler_sees(base_stack, shell, tmp_path):
    if not Path("/usr/include/infiniband/verbs.h").exists():
        missing("the host's libibverbs-dev")
    base_stack.build(BUILDENV, "--target=generic")
    lines = ["find_path(FOUND_verbs infiniband/verbs.h)", "find_path(FOUND_stdio stdio.h)"]
    found = found_by_cmake(shell, tmp_path, lines, BUILDENV, CMAKE)
    assert found["verbs"].endswith("NOTFOUND")
    assert "/sysroot/" in found["stdio"]
    assert shell("pkg-config --exists libibverbs || echo absent", BUILDENV) == "absent\n"


def test_cmake_and_python_trust_the_certificates_that_the_host_trusts(shell, tmp_path):
    certificate, key = tmp_path / "certs/ca-certificates.crt", tmp_path / "key.pem"
    certificate.parent.mkdir()
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-keyout", key]
    succeeded(run([require("openssl"), *request, "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate]))
    succeeded(run([require("openssl"), "rehash", certificate.parent]))
    (tmp_path / "served").write_text("content")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"https://127.0.0.1:{server.server_port}/served"
        (tmp_path / "get.cmake").write_text(f"file(DOWNLOAD {address} got TLS_VERIFY ON)")
        (tmp_path / "get.py").write_text(f"import urllib.request\nprint(urllib.request.urlopen({address!r}).read())")
        host = "env -u SSL_CERT_FILE -u SSL_CERT_DIR -u CURL_CA_BUNDLE"
        host += f" {require('bwrap')} --dev-bind / / --bind certs /etc/ssl/certs"
        try:
            output = shell(f"{host} cmake -P get.cmake && cat got && {host} python get.py", CMAKE, PYTHON)
        finally:
            server.shutdown()
    assert output == "contentb'content'\n"


def test_autoconf_runs_its_own_perl_however_long_the_path_is(base_stack, shell, tmp_path):
    autoconf = "Autoconf/2.71-GCCcore-12.3.0"
    base_stack.build(autoconf)
    # The kernel reads 127 bytes of a script's first line.
    if len(f"#!{base_stack.tree('x86_64/common').installation(autoconf).resolve()}/conda/bin/perl") <= 127:
        missing("a longer TEST_BASE_ROOT")
    write_tool(tmp_path / "bin", "perl", "exit 9")
    assert "2.71" in shell("PATH=$PWD/bin:$PATH autom4te --version", autoconf)
