"""The packages inside an installation, by the names under which vulnerabilities are reported."""

import ast
import contextlib
import email
import re
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packageurl import PackageURL

from archstack.stack.graph import Installation

_CONDA_PACKAGE = re.compile(r"(.+)-([^-]+)-([^-]+)\.(?:conda|tar\.bz2)")
_WHEEL = re.compile(r"([^-]+)-([^-]+)-.*\.whl")
_PYTHON_METADATA = (".dist-info", ".egg-info", "EGG-INFO")


def own_package(installation: Installation) -> PackageURL:
    """Return the software itself, with the version that its makers gave it: no toolchain, and no suffix."""
    name, _, version = installation.module.partition("/")
    return PackageURL("generic", None, name.lower(), _variable(installation, "EBVERSION") or version.lstrip("."))


def packages_in(installation: Installation) -> list[PackageURL]:
    """Return its conda packages, Python and R packages, Rust crates, and all other extensions."""
    folder = installation.tree.installation(installation.module)
    found = {*_unpacked_packages(installation), *_installed_packages(folder), *_crates(folder)}
    known = {_plain(package.name) for package in found}
    for extension in filter(None, _variable(installation, "EBEXTSLIST").split(",")):
        # Both a name and a version may hold a dash.
        name, *version = re.split(r"-(?=v?\d+(?:[.-]|$))", extension.rstrip("-"), maxsplit=1)
        if _plain(name) not in known:
            found.add(PackageURL("generic", None, name, "".join(version)))
    return sorted(found, key=str)


def _variable(installation: Installation, beginning: str) -> str:
    """Return what the module sets one of EasyBuild's variables to."""
    text = installation.tree.module_file(installation.module).read_text(errors="replace")
    if found := re.search(rf'^setenv\("{beginning}\w+", "([^"]*)"\)', text, re.MULTILINE):
        return found[1]
    return ""


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _unpacked_packages(installation: Installation) -> Iterator[PackageURL]:
    """Yield the packages of which a prebuilt module was made."""
    if not (installation.record and installation.record.prebuilt_by):
        return
    for source in installation.record.sources:
        if installation.record.prebuilt_by == "conda-forge" and (found := _CONDA_PACKAGE.fullmatch(source.name)):
            yield PackageURL("conda", None, found[1], found[2], {"build": found[3], "channel": "conda-forge"})
        elif found := _WHEEL.fullmatch(source.name):
            yield PackageURL("pypi", None, _plain(found[1]), found[2])


def _installed_packages(folder: Path) -> Iterator[PackageURL]:
    """Yield the packages that Python and R have left their own records of."""
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError, ValueError, TypeError):
            if path.name.endswith(_PYTHON_METADATA):
                fields = metadata.Distribution.at(path).metadata
                if fields and "Name" in fields and "Version" in fields:
                    yield PackageURL("pypi", None, _plain(fields["Name"]), fields["Version"])
            elif path.name == "DESCRIPTION" and (path.parent / "Meta/package.rds").exists():
                description = email.message_from_bytes(path.read_bytes())
                yield PackageURL("cran", None, description["Package"], description["Version"])


def _crates(folder: Path) -> Iterator[PackageURL]:
    """Yield the crates that the installation's copy of its recipe lists. They are compiled in, and leave no file."""
    for recipe in folder.glob("easybuild/*.eb"):
        with contextlib.suppress(OSError, SyntaxError, ValueError):
            for listed in _values_named("crates", ast.parse(recipe.read_bytes())):
                for crate in ast.walk(listed):
                    match crate:
                        case ast.Tuple([ast.Constant(str(name)), ast.Constant(str(version)), *_]):
                            yield PackageURL("cargo", None, name, version)


def _values_named(name: str, recipe: ast.AST) -> Iterator[ast.AST]:
    """Yield the values of that parameter, of the recipe and of its extensions."""
    for node in ast.walk(recipe):
        match node:
            case ast.Assign([ast.Name(found)], value) if found == name:
                yield value
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                yield from (value for key, value in pairs if isinstance(key, ast.Constant) and key.value == name)
