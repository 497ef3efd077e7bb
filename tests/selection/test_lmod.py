import re
import shutil
from pathlib import Path

import pytest

from archstack.eb.init_folder import write_init
from tests import hosts
from tests.shells import Shell
from tests.support import run, succeeded, write_recipe

ZEN2, ZEN4, GENERIC = "x86_64/amd/zen2", "x86_64/amd/zen4", "x86_64/generic"


@pytest.fixture
def bash(tmp_path, lmod, monkeypatch):
    monkeypatch.setenv("ARCHSTACK_LMOD_SEARCH_PATH", str(lmod))
    variables = {**hosts.zen4(tmp_path), "ARCHSTACK_LMOD_SEARCH_PATH": str(lmod), "ARCHSTACK_SILENT": "1"}
    return Shell("bash", tmp_path, {**variables, "ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": "none"})


def available(bash, stack, env=None):
    """Not the terse form, for which Lmod reads no cache."""
    listing = succeeded(bash.run(bash.init(stack), "module avail 2>&1", env=env)).stdout
    return sorted(re.findall(r"\w+/1\.0", listing))


def test_each_module_is_listed_once_and_comes_from_the_best_tree(bash, stack, tmp_path):
    hosts.add_module(stack, GENERIC, "Plain/1.0")
    hosts.add_module(stack, f"{ZEN2}/accel/nvidia/cc80", "Kernel/1.0")
    hosts.install_modules(stack, GENERIC, ZEN2, ZEN4)
    assert available(bash, stack) == ["App/1.0", "Plain/1.0"]
    assert available(bash, stack, hosts.nvidia_gpus(tmp_path, "8.0")) == ["App/1.0", "Kernel/1.0", "Plain/1.0"]
    assert available(bash, stack, {"ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE": GENERIC}) == ["App/1.0", "Plain/1.0"]
    result = succeeded(bash.run(bash.init(stack), "module load App Plain", "echo $APP_TREE $PLAIN_TREE"))
    assert result.stdout == f"{ZEN4} {GENERIC}\n"


def test_an_administrators_alias_survives_init(bash, stack):
    hosts.add_module(stack, ZEN4, "App/2.0")
    (stack.tree(ZEN4).modules / ".modulerc.lua").write_text('module_alias("stable", "App/1.0")\n')
    hosts.install_modules(stack, GENERIC, ZEN4)
    write_init(stack.layout)
    assert succeeded(bash.run(bash.init(stack), "module load stable", "echo $LOADEDMODULES")).stdout == "App/1.0\n"


def test_lmod_reads_every_trees_cache_and_init_keeps_it_current(bash, stack, tmp_path):
    trees = [ZEN4, GENERIC, "x86_64/common", f"{ZEN4}/accel/nvidia/cc80"]
    gpu = hosts.nvidia_gpus(tmp_path, "8.0")
    for number, tree in enumerate(trees):
        hosts.add_module(stack, tree, f"Old{number}/1.0")
    write_init(stack.layout)
    for number, tree in enumerate(trees):
        hosts.add_module(stack, tree, f"New{number}/1.0")
    assert [module[:3] for module in available(bash, stack, gpu)] == ["Old"] * 4
    succeeded(stack.archstack("init"))
    assert len(available(bash, stack, gpu)) == 8


@pytest.mark.parametrize("cached_loads", ["yes", "no"])
@pytest.mark.parametrize("command", [["build"], ["eb"]])
def test_field_case_10_a_module_is_loadable_as_soon_as_it_is_built(bash, stack, tmp_path, command, cached_loads):
    hosts.install_modules(stack, "x86_64/common")
    succeeded(stack.archstack(*command, write_recipe(tmp_path, "Fresh")))
    assert "Fresh/1.0" in (stack.tree("x86_64/common").lmod / "cache/spiderT.lua").read_text()
    steps = [bash.init(stack), "module load Fresh", "echo $EBVERSIONFRESH"]
    assert succeeded(bash.run(*steps, env={"LMOD_CACHED_LOADS": cached_loads})).stdout == "1.0\n"


def test_the_entry_module_adds_no_trees_in_spider_mode(stack, lmod):
    hosts.install_modules(stack, GENERIC)
    cache = succeeded(run([lmod / "libexec/spider", "-o", "spiderT", stack.layout.init / "modules"])).stdout
    assert "archstack/2026.12" in cache
    assert "App/1.0" not in cache


@pytest.mark.parametrize(("vendor", "target"), [("nvidia", "accel/nvidia/cc80"), ("amd", "accel/amd/gfx90a")])
def test_a_gpu_module_is_marked_and_refuses_to_load_without_a_driver(bash, stack, tmp_path, vendor, target):
    if "libcuda.so.1" in run(["/sbin/ldconfig", "-p"]).stdout:
        pytest.skip("this host has a GPU driver")
    stack.build(write_recipe(tmp_path, "Kernel", f"gpu_vendor = {vendor!r}"), "--target", f"generic/{target}")
    bash.variables.update(ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE=target, ARCHSTACK_KFD_TOPOLOGY=str(tmp_path / "kfd"))
    loading = [bash.init(stack), "module load Kernel"]
    assert "Kernel/1.0 (g)" in bash.run(bash.init(stack), "module avail 2>&1").stdout

    link = stack.layout.injected_drivers("x86_64", "nvidia") / "libcuda.so.1"
    link.parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "libcuda.so.1")
    refusal = bash.run(*loading)
    assert refusal.returncode != 0
    assert "Use a GPU node" in refusal.stderr
    succeeded(bash.run(*loading, env={"ARCHSTACK_OVERRIDE_GPU_CHECK": "1"}))

    (tmp_path / "libcuda.so.1").touch()
    (tmp_path / "kfd").mkdir()
    succeeded(bash.run(*loading))


def test_the_stacks_own_lmod_serves_a_host_without_one(stack_with_own_lmod, tmp_path):
    bash = Shell("bash", tmp_path, {"ARCHSTACK_LMOD_SEARCH_PATH": ""})
    result = succeeded(bash.run(bash.init(stack_with_own_lmod), "module load archstack-extend && echo $LMOD_CMD"))
    assert result.stdout.startswith(f"{stack_with_own_lmod.root}/versions/")


def test_the_systems_lmod_comes_before_the_stacks_own(stack_with_own_lmod, bash, lmod):
    result = succeeded(bash.run(bash.init(stack_with_own_lmod), "echo $LMOD_CMD"))
    assert result.stdout == f"{lmod}/libexec/lmod\n"


def test_an_lmod_beyond_the_tested_ones_is_left_unpatched_and_named_by_doctor(stack, later_lmod, tmp_path):
    """No registry has Lmod 9, so 8.7.60 is given its number."""
    lmod = shutil.copytree(later_lmod, tmp_path / "lmod")
    for path in (lmod / "libexec/Version.lua", *filter(Path.is_file, (lmod / "init").iterdir())):
        path.write_text(path.read_text().replace(str(later_lmod), str(lmod)).replace('"8.7.60"', '"9.0.5"'))
    hosts.add_module(stack, GENERIC, "Probe/1.0", 'setenv("PATCHED", os.getenv("__ARCHSTACK_LISTS_NOTHING") or "no")')
    write_init(stack.layout)
    for folder, is_patched in ((later_lmod, "1"), (lmod, "no")):
        variables = {"ARCHSTACK_LMOD_SEARCH_PATH": folder}
        assert succeeded(stack.run("echo $PATCHED", modules=["Probe"], env=variables)).stdout == f"{is_patched}\n"
    assert "is 9.0.5; archstack has been tested with" in stack.archstack("doctor", env=variables).stdout
