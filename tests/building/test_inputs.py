"""All that a build reads is in its key or makes it outdated, and what it downloads is whole."""

import json

import pytest

from archstack.plumbing.files import write_atomically
from tests.binaries import Server
from tests.publishing import COMMON, faults_of
from tests.support import require, succeeded, write_recipe

COPYING = "extract_sources = True\nsanity_check_paths = {'files': ['data'], 'dirs': []}\n"
EXTENSION = """import shutil
from easybuild.framework.extensioneasyblock import ExtensionEasyBlock
class Copying(ExtensionEasyBlock):
    def install_extension(self, *args, **kwargs):
        shutil.copy(self.src, self.installdir + '/one')
    def sanity_check_step(self, *args, **kwargs):
        return True, ''
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    write_atomically(tmp_path / "site/archstack.toml", "format = 1\n")
    (tmp_path / "site/easyconfigs").mkdir()
    monkeypatch.setenv("ARCHSTACK_REPO", str(tmp_path / "site"))
    return tmp_path / "site"


def job_of(stack, recipe, **options):
    return stack.build_report(recipe, "--dry-run", **options)["App", COMMON]


def test_a_patch_in_another_folder_of_recipes(stack, site, tmp_path):
    require("patch")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/data").write_text("one\n")
    body = "sources = [{'filename': 'data', 'extract_cmd': 'cp %s .'}]\npatches = [('fix.patch', 1)]\n"
    recipe, patch = (
        write_recipe(tmp_path / "mine", "App", COPYING + body, "Binary"),
        site / "easyconfigs/a/App/fix.patch",
    )
    assert job_of(stack, recipe)["reason"] == "not installed"
    write_atomically(patch, "--- a/data\n+++ b/data\n@@ -1 +1 @@\n-one\n+two\n")
    stack.build(recipe)
    assert job_of(stack, recipe)["reason"] is None
    patch.write_text(patch.read_text().replace("two", "three"))
    assert job_of(stack, recipe)["reason"] == "changed: files elsewhere"


def test_an_extensions_easyblock_and_its_source_without_a_checksum(stack, site, signer, tmp_path):
    write_atomically(site / "easyblocks/generic/copying.py", EXTENSION)
    write_atomically(source := tmp_path / "cache/a/App/part.txt", "one")
    body = (
        "exts_defaultclass = 'Copying'\nexts_list = [('part', '1', {'source_tmpl': 'part.txt', 'modulename': False})]"
    )
    body += "\nsanity_check_paths = {'files': ['one'], 'dirs': []}"
    recipe, cache = write_recipe(site / "easyconfigs", "App", body), {"EASYBUILD_SOURCEPATH": tmp_path / "cache"}
    stack.build(recipe, env=cache)
    packing = stack.archstack("pack App", "--key", signer.key, "--out", tmp_path / "out")
    assert "built from part.txt, with no checksum" in packing.stderr
    source.write_text("two")
    assert "its source part.txt has changed" in job_of(stack, recipe, env=cache)["outdated"]
    write_atomically(site / "easyblocks/generic/copying.py", EXTENSION.replace("/one", "/two"))
    assert job_of(stack, recipe)["reason"] == "changed: easyblocks of parts"
    succeeded(stack.archstack("sources lock", recipe, env=cache))
    assert "part.txt" in json.loads((site / "easyconfigs/checksums.json").read_text())


def test_an_external_module_and_a_hooks_data(stack, site, tmp_path):
    write_atomically(module := tmp_path / "modules/fabric/2.1.lua", "setenv('ABI', '1')\n")
    write_atomically(site / "hooks/policy.py", "")
    settings = f'format = 1\nhooks = ["hooks/policy.py"]\nexternal_modules = ["{tmp_path}/modules"]\n'
    write_atomically(site / "archstack.toml", settings)
    recipe = write_recipe(site / "easyconfigs", "App", "dependencies = [('fabric/2.1', EXTERNAL_MODULE)]")
    stack.build(recipe)
    assert (job_of(stack, recipe)["outdated"], faults_of(stack.root)) == (None, [])
    module.write_text("setenv('ABI', '2')\n")
    (site / "flags.json").write_text("[]")
    assert "fabric/2.1 has changed; built with other hooks" in job_of(stack, recipe)["outdated"]
    module.unlink()
    assert ["fabric/2.1 is gone" in fault for fault in faults_of(stack.root)] == [True]


@pytest.mark.parametrize("change", ["buildopts", "hook", "nothing"])
def test_a_resumed_build_starts_afresh_if_what_shaped_it_has_changed(stack, site, tmp_path, signals, change):
    easyblock = """from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.run import run_shell_cmd
class EB_App(EasyBlock):
    def configure_step(self): pass
    def build_step(self): run_shell_cmd(f"echo run >>runs; test -e {self.cfg['buildopts']}")
    def install_step(self): run_shell_cmd(f"mkdir -p {self.installdir} && cp runs {self.installdir}/data")
"""
    write_atomically(site / "easyblocks/app.py", easyblock)
    write_atomically(site / "hooks/policy.py", "")
    write_atomically(site / "archstack.toml", 'format = 1\nhooks = ["hooks/policy.py"]\n')
    body = f"sanity_check_paths = {{'files': ['data'], 'dirs': []}}\nbuildopts = '{tmp_path}/go'"
    recipe = write_recipe(site / "easyconfigs", "App", body, "EB_App")
    assert stack.archstack("build", recipe).returncode == 1
    (tmp_path / "go").touch()
    if change == "buildopts":
        write_recipe(site / "easyconfigs", "App", body.replace("/go", "/./go"), "EB_App")
    elif change == "hook":
        write_atomically(site / "hooks/policy.py", "LEVEL = 2\n")
    stack.build(recipe, "--resume")
    runs = (stack.tree(COMMON).installation("App/1.0") / "data").read_text().split()
    assert len(runs) == (2 if change == "nothing" else 1)


def test_a_download_that_is_cut_short_is_tried_again(stack, tmp_path):
    def cut_the_first(handler, content):
        if len(server.requests) == 1:
            handler.wfile.write(handler.begin(content)[:100])
        return len(server.requests) == 1

    write_atomically(tmp_path / "served/data", "x" * 100_000)
    server = Server(tmp_path / "served")
    server.trouble = cut_the_first
    body = f"source_urls = ['{server.url}']\nsources = ['data']\nsanity_check_paths = {{'files': ['data'], 'dirs': []}}"
    (tmp_path / "recipes").mkdir()
    variables = {"EASYBUILD_SOURCEPATH": tmp_path / "cache", "no_proxy": "127.0.0.1"}
    stack.build(write_recipe(tmp_path / "recipes", "App", body, "Binary"), env=variables)
    server.stop()
    assert (stack.tree(COMMON).installation("App/1.0") / "data").stat().st_size == 100_000
