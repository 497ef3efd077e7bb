"""Recipes of a small library and of programs on it, which the host's GCC compiles."""

import hashlib

LIB = "int f(void) { return %d; }"
SHARED = "gcc -shared -fPIC Lib.c -o %(installdir)s/lib/libl.so"
# Without the start files, it needs no more of glibc than the stack's floor.
APP = 'int printf(const char *, ...); int f(void); void exit(int); void _start(void) { printf("%d", f()); exit(0); }'


def recipe(name, source, command, more):
    """Map the paths of the recipe and of its source, in a repository, to their texts."""
    text = f"""easyblock = 'Binary'
name = '{name}'
version = '1.0'
homepage = '(none)'
description = 'A test'
toolchain = SYSTEM
sources = ['{name}.c']
checksums = ['{hashlib.sha256(source.encode()).hexdigest()}']
install_cmd = 'mkdir -p %(installdir)s/bin %(installdir)s/lib && {command}'
sanity_check_paths = {{'files': [], 'dirs': [('bin', 'lib')]}}
{more}
"""
    folder = f"easyconfigs/{name[0].lower()}/{name}"
    return {f"{folder}/{name}.c": source, f"{folder}/{name}-1.0.eb": text}


def lib(value, source=LIB, command=SHARED):
    return recipe("Lib", source % value, command, "")


def app(name, before="", linking="-L$EBROOTLIB/lib -ll", more="dependencies = [('Lib', '1.0')]", program="app"):
    command = f"{before}gcc -nostartfiles -mstackrealign {name}.c {linking} -o %(installdir)s/bin/{program}"
    return recipe(name, APP, command, more)
