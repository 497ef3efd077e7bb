"""Which findings fail a build and which remain, whatever folder the recipe lies in."""

import hashlib

import pytest

from archstack.stack.records import CheckResults, Record
from tests.publishing import COMMON
from tests.support import refused, require, run, succeeded, write_recipe, write_tool

WIDE = '__attribute__((target("avx2"))) void wide(void) { __asm__("vpaddd %ymm0, %ymm0, %ymm0"); }\n'
ASKING = 'void _start(void) { __asm__("cpuid"); }\n'
SILENT = "void _start(void) {}\n"


def recipe_with(folder, files):
    """A recipe that installs the host compiler's output. `files` maps each path to its source and options."""
    commands = []
    for path, (source, *options) in files.items():
        name = path.replace("/", "-")
        succeeded(
            run([require("gcc"), "-nostdlib", "-xc", "-", "-xnone", *options, "-o", name], input=source, cwd=folder)
        )
        commands.append(f"install -D {name} %(installdir)s/{path}")
    names = [path.replace("/", "-") for path in files]
    checksums = [hashlib.sha256((folder / each).read_bytes()).hexdigest() for each in names]
    body = f"sources = {names}\nchecksums = {checksums}\n"
    body += f"install_cmd = {' && '.join(commands)!r}\nsanity_check_paths = {{'files': {list(files)}, 'dirs': []}}\n"
    return write_recipe(folder, "App", body + "skipsteps = ['sanitycheck']", "Binary")


def test_a_program_that_cannot_start_fails(stack, tmp_path):
    succeeded(run([require("gcc"), "-shared", "-xc", "-", "-o", tmp_path / "libgone.so"], input=""))
    recipe = recipe_with(tmp_path, {"bin/app": [SILENT, "-L.", "-Wl,--no-as-needed", "-lgone"]})
    assert "libgone.so" in stack.audit_failure(recipe)


@pytest.mark.parametrize(("start", "has_passed"), [(ASKING, True), (SILENT, False)], ids=["asking", "silent"])
def test_a_richer_cpus_instructions_pass_only_with_a_sign_of_checking_the_cpu(stack, tmp_path, start, has_passed):
    recipe = recipe_with(tmp_path, {"bin/app": [WIDE + start], "bin/other": [ASKING]})
    (job,) = stack.build_report(recipe).values()
    assert (job["failure"] is None) == has_passed
    assert not has_passed or Record.load(stack.tree(COMMON), "App/1.0").audit == "passed"


def test_a_finding_that_remains_is_shown_by_status_pack_and_the_catalogue(stack, signer, tmp_path):
    files = {"bin/app": [ASKING, "-Wl,--no-as-needed", "-lz"], "lib/app/wide.so": [WIDE, "-shared"]}
    stack.build(recipe := recipe_with(tmp_path, files))
    succeeded(stack.archstack("catalogue", "--out", tmp_path / "pages"))
    packing = stack.archstack("pack App", "--key", signer.key, "--out", tmp_path / "out")
    page = next(tmp_path.glob("pages/software/app-*")).read_text()
    for text in (succeeded(stack.archstack("status", recipe)).stdout, succeeded(packing).stderr, page):
        assert "bin/app: wanted libz.so.1 from the stack" in text
        assert "lib/app/wide.so: wanted only the instructions" in text


def test_a_failed_check_stands_until_it_passes_or_is_dismissed_by_name(stack, tmp_path):
    write_tool(tmp_path / "site/checks", "a.toml", "")
    (tmp_path / "site/archstack.toml").write_text("format = 1\n")
    stack.build(write_recipe(tmp_path, "App"))
    tree = stack.tree(COMMON)
    CheckResults(False, ["sum"]).save(tree, record := Record.load(tree, "App/1.0"))
    check = '[[check]]\nmodules = ["App/*"]\nname = "other"\nrun = "echo Sum = 1"\nnear = { "Sum" = 1 }\n'
    (tmp_path / "site/checks/a.toml").write_text(check)
    succeeded(stack.archstack("test App", "--repo", tmp_path / "site"))
    assert record.standing(tree).state == "failed"
    refused(stack.archstack("test App --dismiss other"), "Failed: sum")
    succeeded(stack.archstack("test App --dismiss sum"))
    assert record.standing(tree).state == "tested"
