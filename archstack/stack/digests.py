"""Digest the files of a recipe by what they say, and tell what shapes its build from what only checks it.

Recipes, easyblocks and toolchains count by their syntax, so comments, layout, docstrings and the place of an import
change nothing. Every other file counts by its bytes.
"""

import ast
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from archstack.model import resources

ELSEWHERE = "files elsewhere"
# The groups of input files that hold Python.
CODE_GROUPS = ("recipe", "easyblock", "easyblocks of parts")
# What Python, or a developer who ran make, leaves in a source folder.
BUILD_LEFTOVERS = (".pyc", ".o", ".exe")
# How the names of the parameters and methods begin that only a sanity check uses.
_CHECKS = ("sanity_", "_sanity_check", "enhance_sanity_check", "gpu_check_commands", "checks_need", "required_flags")


@dataclass(frozen=True)
class Digests:
    """Each of these maps the name of a group of a recipe's input files to a digest."""

    of_build: dict[str, str]
    own: dict[str, str]  # the same, without the files that came with EasyBuild, which an upgrade of it changes
    of_checks: dict[str, str]  # also without those files
    of_bytes: dict[str, str]


@dataclass(frozen=True)
class _Statement:
    """One statement of a module or a class, or one imported name."""

    text: str
    binds: str  # a name, if that is all that it does
    uses: frozenset[str]
    is_helper: bool = False  # so it serves whoever uses its name


def digests_of(files: dict[str, list[str]]) -> Digests:
    """Return the digests of a recipe's input files, which are given by group."""
    digests = Digests({}, {}, {}, {})
    for group, paths in files.items():
        digests.of_bytes[group] = digests.of_build[group] = digest(paths)
        if group in CODE_GROUPS:
            digests.of_build[group], _ = meaning_of(paths)
            digests.own[group], digests.of_checks[group] = meaning_of(own_files(paths))
        else:
            digests.own[group] = digest(own_files(paths))
    return digests


def own_files(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not resources.came_with_easybuild(Path(path))]


def sha256_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def digest(paths: Iterable[str], hash_of: Callable[[Path], str] = sha256_of) -> str:
    """Hash files and folders by name and bytes, wherever they lie: a checkout and a wheel give the same."""
    total = hashlib.sha256()
    for top in map(Path, paths):
        if top.is_file():
            total.update(f"{top.name}\0".encode() + bytes.fromhex(hash_of(top)))
        for file in sorted(top.rglob("*")):
            if file.is_file() and file.suffix not in BUILD_LEFTOVERS:
                total.update(f"{file.relative_to(top.parent)}\0".encode() + bytes.fromhex(hash_of(file)))
    return total.hexdigest()


def meaning_of(paths: list[str]) -> tuple[str, str]:
    """Return the digests of what these files of code say of a build, and of its checks.

    A folder goes with the file of the same stem, and holds checks if only that file's checks ask where it lies.
    """
    code = {path: _statements(path.read_bytes()) for path in map(Path, paths) if path.is_file()}
    of_checks = _serving_only_checks([each for statements in code.values() for each in statements])
    build, checks = hashlib.sha256(), hashlib.sha256()
    check_folders = set()
    for path, statements in code.items():
        for each in statements:
            (checks if each in of_checks else build).update(each.text.encode())
        build.update(b"\0")
        asking = {each for each in statements if "__file__" in each.uses}
        if asking and asking <= of_checks:
            check_folders.add(path.stem)
    for folder in filter(Path.is_dir, map(Path, paths)):
        (checks if folder.stem in check_folders else build).update(digest([str(folder)]).encode())
    return build.hexdigest(), checks.hexdigest()


def _serving_only_checks(statements: list[_Statement]) -> set[_Statement]:
    """Return the checks, with the constants, private functions and imports that nothing else uses."""
    by_name = defaultdict(list)
    for each in statements:
        if each.is_helper or each.binds.startswith(_CHECKS):
            by_name[each.binds].append(each)

    def reached_from(pending: list[_Statement]) -> set[_Statement]:
        reached = set(pending)
        while pending:
            new = {each for name in pending.pop().uses for each in by_name.get(name, ())} - reached
            reached |= new
            pending += new
        return reached

    checks = reached_from([each for each in statements if each.binds.startswith(_CHECKS)])
    return checks - reached_from([each for each in statements if each not in checks])


@cache
def _statements(source: bytes) -> list[_Statement]:
    """Return a file's imports, sorted, and then its other statements. What is no Python counts by its bytes."""
    try:
        module = ast.parse(source)
        return [*_take_imports(module), *_take_checks_of_parts(module), *_flattened(module.body)]
    except (SyntaxError, ValueError, RecursionError):
        return [_Statement(source.hex(), "", frozenset())]


def _take_imports(module: ast.Module) -> Iterator[_Statement]:
    """Take the imports out of the syntax, except those whose failure a `try` waits for."""
    origins: dict[str, dict[str, None]] = defaultdict(dict)

    class Taker(ast.NodeTransformer):
        def visit_Try(self, node: ast.Try) -> ast.AST:
            return node

        def visit_Import(self, node: ast.Import) -> None:
            for alias in node.names:
                origins[alias.asname or alias.name.partition(".")[0]][alias.name] = None

        def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
            for alias in node.names:
                origin = f"{'.' * node.level}{node.module} {alias.name}"
                # archstack's own code is in no key, so it does not matter where in it a name lives.
                origins[alias.asname or alias.name]["" if origin.startswith("archstack") else origin] = None

    Taker().visit(module)
    for name in sorted(origins):
        yield _Statement(json.dumps(["import", name, *origins[name]]), name, frozenset(), is_helper=True)


def _take_checks_of_parts(module: ast.Module) -> Iterator[_Statement]:
    """Take the checks out of the options of a recipe's extensions and components."""
    lists = [each for each in module.body if _name_bound_by(each) in ("exts_list", "components")]
    for options in [node for each in lists for node in ast.walk(each) if isinstance(node, ast.Dict)]:
        for index, key in reversed(list(enumerate(options.keys))):
            if isinstance(key, ast.Constant) and isinstance(key.value, str) and key.value.startswith(_CHECKS):
                del options.keys[index]
                yield _statement(options.values.pop(index), key.value, key.value)


def _flattened(body: list[ast.stmt], owner: str = "") -> Iterator[_Statement]:
    """Yield the statements, with those of each class after its heading."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            members, node.body = node.body, []
            yield _statement(node, owner)
            yield from _flattened(members, f"{owner}.{node.name}")
        elif not _says_nothing(node):
            yield _statement(node, owner, _name_bound_by(node))


def _statement(node: ast.AST, owner: str, binds: str = "") -> _Statement:
    uses = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    uses |= {each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute)}
    # EasyBuild itself reads parameters, public methods, and the constants of a class.
    is_helper = binds.startswith(("local_", "_")) or (binds.isupper() and not owner)
    is_helper = is_helper and not binds.startswith("__") and not isinstance(node, ast.AugAssign)
    return _Statement(json.dumps([owner, _plain(node)]), binds, frozenset(uses), is_helper)


def _name_bound_by(node: ast.stmt) -> str:
    match node:
        case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) | ast.AugAssign(ast.Name(name)):
            return name
        case ast.AnnAssign(ast.Name(name)):
            return name
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))) if name.startswith(_CHECKS):
            return name
    return ""


def _plain(node: object) -> object:
    """Return syntax as plain data. `ast.dump` would give other text under each version of Python."""
    if isinstance(node, list):
        return [_plain(each) for each in node if not _says_nothing(each)]
    if isinstance(node, ast.JoinedStr):
        return ["JoinedStr", [_plain(each) for each in node.values if getattr(each, "value", None) != ""]]
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = {name: _plain(value) for name, value in ast.iter_fields(node) if name not in ("ctx", "kind")}
    return [type(node).__name__, {name: value for name, value in fields.items() if value not in ("None", [])}]


def _says_nothing(node: object) -> bool:
    """Return whether it is `pass` or a docstring."""
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
