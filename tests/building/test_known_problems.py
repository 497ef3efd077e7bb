"""Combinations that are known to be bad, and checks that need a device."""

import json

import pytest

from archstack.stack.records import Record
from tests.support import succeeded, write_recipe

BAD_TMLQCD, BAD_QUDA = "020dfa3632ec214a11c72905ff15da0b23ceadde", "c310d9c53431e2cf75a86e2cf0956ebcc2b9e12e"


def pair(folder, tmlqcd, quda):
    """tmLQCD reaches QUDA through another module."""
    write_recipe(folder, "QUDA", f"source_commit = {quda!r}")
    write_recipe(folder, "Between", "dependencies = [('QUDA', '1.0')]")
    return write_recipe(folder, "tmLQCD", f"source_commit = {tmlqcd!r}\ndependencies = [('Between', '1.0')]")


def test_building_and_loading_a_bad_pair_say_so_and_succeed(stack, tmp_path):
    recipe, phrase = pair(tmp_path, BAD_TMLQCD, BAD_QUDA[:7]), "tmLQCD/1.0 has a known problem. With this QUDA"
    assert f"warning: {phrase}" in stack.build(recipe).stderr
    plain = succeeded(stack.archstack("eb", recipe, "--rebuild", f"--robot={tmp_path}"))
    assert phrase in " ".join(plain.stderr.split())
    result = succeeded(stack.run("module unload tmLQCD; module load QUDA", modules=["tmLQCD"]))
    assert " ".join(result.stderr.split()).count(phrase) == 1
    assert "pull/549" in result.stderr
    assert "known problems" in Record.load(stack.tree("x86_64/common"), "tmLQCD/1.0").inputs
    assert "0 built, 3 up to date" in stack.build(recipe).stderr


@pytest.mark.parametrize(("tmlqcd", "quda"), [(BAD_TMLQCD, "18bf43e"), ("a0ac8a4", BAD_QUDA), (BAD_TMLQCD, None)])
def test_half_of_a_bad_pair_draws_no_warning(stack, tmp_path, tmlqcd, quda):
    assert "known problem" not in stack.build(pair(tmp_path, tmlqcd, quda), "--dry-run").stderr


def test_of_the_shipped_recipes_only_quda_on_rocm_has_one(stack):
    plan = json.loads(stack.build("lattice", "--dry-run", "--json", "--target", "zen3/cc80,zen3/gfx90a").stdout)
    assert [job["module"] for job in plan["jobs"] if job["known_problems"]] == ["QUDA/1.1.0.4597-rompi-2025a"]


def test_checks_that_need_a_device_run_only_where_it_is(stack, tmp_path):
    body = f"checks_need = {{'{tmp_path}/devices/*': 'adapter'}}\nsanity_check_commands = ['false']\n"
    body += "postinstallcmds = ['touch %(installdir)s/file']\nsanity_check_paths = {'files': ['file'], 'dirs': []}"
    recipe = write_recipe(tmp_path, "App", body)
    stack.build(recipe)
    record = Record.load(stack.tree("x86_64/common"), "App/1.0")
    assert (record.evidence, record.remarks) == ("compiled", "the build host has no adapter")
    (tmp_path / "devices/first").mkdir(parents=True)
    assert "sanity check command false" in stack.archstack("build", recipe, "--rebuild").stderr
