import shlex

import pytest

from archstack.eb.init_folder import write_init
from tests import hosts
from tests.shells import ENTRY_POINT, Shell, all_text, user_visible
from tests.support import succeeded

ZEN2, ZEN4, GENERIC = "x86_64/amd/zen2", "x86_64/amd/zen4", "x86_64/generic"


@pytest.fixture(params=ENTRY_POINT)
def shell(request, tmp_path, lmod):
    variables = {**hosts.zen4(tmp_path), "ARCHSTACK_LMOD_SEARCH_PATH": str(lmod)}
    return Shell(request.param, tmp_path, {**variables, "ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": "none"})


@pytest.fixture
def stack(stack):
    for tree in (ZEN2, ZEN4):
        hosts.add_module(stack, tree, "Lib/1.0")
        hosts.add_module(stack, tree, "App/1.0", 'depends_on("Lib/1.0")')
    hosts.add_module(stack, ZEN4, "Wide/1.0")
    hosts.add_module(stack, f"{ZEN4}/accel/nvidia/cc80", "Kernel/1.0")
    hosts.add_module(stack, "x86_64/common", "Tool/1.0")
    hosts.install_modules(stack, GENERIC)
    return stack


@pytest.fixture
def site(shell, lmod, tmp_path):
    """The steps that start a site's own Lmod and load one of its modules."""
    (tmp_path / "site/Site").mkdir(parents=True)
    (tmp_path / "site/Site/1.lua").write_text('setenv("SITE", "yes")\nprepend_path("PATH", "/opt/site")\n')
    shell.variables["MODULEPATH"] = str(tmp_path / "site")
    return [shell.start_lmod(lmod), "module load Site"]


def test_field_case_6_strict_mode_in_an_empty_environment(shell, stack):
    options = {"dash": ["-eu"], "tcsh": ["-e"], "fish": []}.get(shell.name, ["-euo", "pipefail"])
    show_options = "set +o" if shell.is_posix else "true"
    steps = [f"{show_options} > {shell.folder}/before", shell.init(stack), "module load App", shell.save("end")]
    steps.append(f"{show_options} > {shell.folder}/after")
    # Without a PATH, tcsh and fish find no command at all.
    emptied = {"HOME": None, "PATH": None} if shell.is_posix else {}
    succeeded(shell.run(*steps, options=options, env=emptied))
    assert shell.saved("end")["APP_TREE"] == ZEN4
    assert (shell.folder / "before").read_text() == (shell.folder / "after").read_text()


def test_field_case_7_every_shell_gets_the_same_through_a_symlink(shell, stack, tmp_path):
    (tmp_path / "link").symlink_to(stack.root / "latest/init" / ENTRY_POINT[shell.name])
    gpu = hosts.nvidia_gpus(tmp_path, "8.6")
    result = succeeded(
        shell.run(shell.source(tmp_path / "link"), "module load App Tool Kernel", shell.save("end"), env=gpu)
    )
    end, prefix = shell.saved("end"), stack.layout.prefix
    assert (result.stdout, result.stderr) == ("", f"archstack 2026.12: {ZEN4}, accel/nvidia/cc80\n")
    assert end["LOADEDMODULES"] == "Lib/1.0:App/1.0:Tool/1.0:Kernel/1.0"
    trees = [f"{ZEN4}/accel/nvidia/cc80", ZEN4, GENERIC, "x86_64/common"]
    assert end["MODULEPATH"].split(":") == [*(str(stack.tree(tree).modules) for tree in trees), f"{prefix}/init/extend"]
    assert end["ARCHSTACK_SOFTWARE_PATH"] == f"{prefix}/software/linux/{ZEN4}"
    assert (end["ARCHSTACK_ACCEL_SUBDIR"], end["ARCHSTACK_ACCELERATOR_TARGET"]) == (
        "accel/nvidia/cc86",
        "accel/nvidia/cc80",
    )


def test_sourcing_again_and_in_a_child_changes_nothing(shell, stack):
    child = shlex.join(shell.command(shell.init(stack), shell.save("child"), "module load Tool", shell.save("loaded")))
    steps = [shell.init(stack), "module load App", shell.save("once"), shell.init(stack), shell.save("twice"), child]
    result = succeeded(shell.run(*steps))
    assert user_visible(shell.saved("twice")) == user_visible(shell.saved("once"))
    for name in ("MODULEPATH", "PATH", "LMOD_RC", "LOADEDMODULES"):
        assert shell.saved("child")[name] == shell.saved("once")[name]
    assert shell.saved("loaded")["TOOL_TREE"] == "x86_64/common"
    assert result.stderr.count("archstack 2026.12") == 1


def test_field_case_8_on_top_of_a_sites_lmod(shell, stack, site):
    child = shlex.join(shell.command(shell.init(stack), shell.save("child")))
    steps = [*site, shell.save("start"), shell.init(stack), shell.save("once"), shell.init(stack), shell.save("twice")]
    steps += [child, "module load App", shell.save("loaded"), "module unload App archstack", shell.save("end")]
    succeeded(shell.run(*steps))
    assert shell.saved("loaded")["LOADEDMODULES"] == "Site/1:archstack/2026.12:Lib/1.0:App/1.0"
    assert user_visible(shell.saved("twice")) == user_visible(shell.saved("once"))
    assert shell.saved("child")["MODULEPATH"] == shell.saved("once")["MODULEPATH"]
    # The folder of the archstack module itself stays, so that it can be loaded again.
    start = user_visible(shell.saved("start"))
    start["MODULEPATH"] = f"{stack.layout.init}/modules:{start['MODULEPATH']}"
    assert user_visible(shell.saved("end")) == start


def test_a_site_may_choose_the_direct_route_which_survives_a_purge(shell, stack, site):
    steps = [*site, shell.init(stack), "module purge", "module load Site App", shell.save("end")]
    succeeded(shell.run(*steps, env={"ARCHSTACK_INIT_DIRECT": "1"}))
    assert shell.saved("end")["LOADEDMODULES"] == "Site/1:Lib/1.0:App/1.0"


def test_a_sites_lmod_with_nothing_loaded_keeps_its_modules(shell, stack, site):
    succeeded(shell.run(*site, "module purge", shell.init(stack), "module load Site App", shell.save("end")))
    assert shell.saved("end")["LOADEDMODULES"] == "Site/1:Lib/1.0:App/1.0"


def test_the_module_unloads_cleanly_on_another_kind_of_host(shell, stack, site, tmp_path):
    steps = [*site, f"module use {stack.layout.init}/modules", shell.save("start"), "module load archstack/2026.12"]
    succeeded(shell.run(*steps, shell.save("login"), env=hosts.nvidia_gpus(tmp_path, "8.0")))
    assert shell.saved("login")["ARCHSTACK_ACCELERATOR_TARGET"] == "accel/nvidia/cc80"
    elsewhere = {**shell.saved("login"), **hosts.zen2(tmp_path)}
    succeeded(shell.run(site[0], "module unload archstack", shell.save("end"), env=elsewhere))
    assert shell.saved("end")["MODULEPATH"] == shell.saved("start")["MODULEPATH"]
    assert "zen4" not in all_text(shell.saved("end"))


@pytest.mark.parametrize("on_site_lmod", [False, True])
def test_field_case_9_a_job_on_another_cpu_reloads_from_its_own_tree(shell, stack, site, tmp_path, on_site_lmod):
    steps = [
        *(site if on_site_lmod else []),
        shell.init(stack),
        "module load App Wide Kernel Tool",
        shell.save("login"),
    ]
    succeeded(shell.run(*steps, env=hosts.nvidia_gpus(tmp_path, "8.0")))
    assert shell.saved("login")["APP_TREE"] == ZEN4

    job = {**shell.saved("login"), **hosts.zen2(tmp_path), **hosts.nvidia_smi(tmp_path, "exit 9")}
    steps = [shell.init(stack), shell.save("job"), "module unload App", shell.save("unloaded")]
    result = succeeded(shell.run(*steps, env=job, options=["-eu"] if shell.is_posix else []))

    after = shell.saved("job")
    assert (after["APP_TREE"], after["LIB_TREE"], after["TOOL_TREE"]) == (ZEN2, ZEN2, "x86_64/common")
    assert "zen4" not in all_text(after)
    assert "cc80" not in all_text(after)
    assert ("SITE" in after) == on_site_lmod
    assert "dropped the module Wide/1.0" in result.stderr
    assert "dropped the module Kernel/1.0" in result.stderr
    assert result.stderr.count("dropped") == 2
    assert "LIB_TREE" not in shell.saved("unloaded")


@pytest.mark.parametrize("on_site_lmod", [False, True])
def test_a_job_keeps_the_users_own_module_ahead_of_the_stacks(shell, stack, site, tmp_path, on_site_lmod):
    (tmp_path / "mine/Lib").mkdir(parents=True)
    (tmp_path / "mine/Lib/1.0.lua").write_text('setenv("LIB_TREE", "mine")')
    steps = [*(site if on_site_lmod else []), shell.init(stack), f"module use {tmp_path}/mine", "module load App"]
    succeeded(shell.run(*steps, shell.save("login")))
    succeeded(shell.run(shell.init(stack), shell.save("job"), env={**shell.saved("login"), **hosts.zen2(tmp_path)}))
    assert (shell.saved("job")["APP_TREE"], shell.saved("job")["LIB_TREE"]) == (ZEN2, "mine")


def test_the_module_does_not_mix_its_trees_with_those_that_init_set_on_another_host(shell, stack, lmod, tmp_path):
    loading = [f"module use {stack.layout.init}/modules", "module load archstack"]
    succeeded(shell.run(shell.init(stack), shell.save("plain"), *loading, "module load App", shell.save("both")))

    result = shell.run(shell.start_lmod(lmod), *loading, env={**shell.saved("plain"), **hosts.zen2(tmp_path)})
    assert "trees of another host" in " ".join(result.stderr.split())

    succeeded(shell.run(shell.init(stack), shell.save("job"), env={**shell.saved("both"), **hosts.zen2(tmp_path)}))
    assert shell.saved("job")["APP_TREE"] == ZEN2
    assert "zen4" not in all_text(shell.saved("job"))


def test_init_fails_if_lmod_refuses_the_module(shell, stack, site, tmp_path):
    (tmp_path / "site/Site/1.lua").write_text('family("archstack")')
    result = shell.run(*site, shell.init(stack), f"echo status {shell.status}", env={"LMOD_AUTO_SWAP": "no"})
    assert result.stdout == "status 1\n"


@pytest.mark.parametrize("problem", ["override", "empty stack", "no lmod"])
def test_a_failure_returns_non_zero_and_changes_nothing(shell, stack, tmp_path, problem):
    variables, phrase = {
        "override": ({"ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE": f"$(touch {tmp_path}/run)"}, "is not an installed"),
        "empty stack": ({"ARCHSTACK_MACHINE_TYPE": "riscv64"}, "archstack build quick"),
        "no lmod": ({"ARCHSTACK_LMOD_SEARCH_PATH": ""}, "found no Lmod"),
    }[problem]
    steps = [shell.save("start"), shell.init(stack), f"echo status {shell.status}", shell.save("end")]
    result = succeeded(shell.run(*steps, env=variables))
    assert result.stdout == "status 1\n"
    assert phrase in result.stderr
    assert user_visible(shell.saved("end")) == user_visible(shell.saved("start"))
    assert not (tmp_path / "run").exists()


def test_a_hanging_tool_is_asked_once_and_leaves_cpu_modules(shell, stack, site, tmp_path):
    variables = hosts.nvidia_smi(tmp_path, f"echo asked >> {tmp_path}/calls; exec sleep 600")
    variables["ARCHSTACK_GPU_TIMEOUT"] = "0.3"
    result = shell.run(*site, shell.init(stack), f"echo status {shell.status}", "module load App", env=variables)
    assert succeeded(result).stdout == "status 0\n"
    assert result.stderr.count("did not answer") == 1
    assert (tmp_path / "calls").read_text() == "asked\n"


def test_a_users_module_path_stays_text(shell, stack, tmp_path):
    odd = f'/it\'s a "path"!x \\ $HOME `touch {tmp_path}/run` $(touch {tmp_path}/run);*'
    result = succeeded(
        shell.run(shell.init(stack), shell.save("end"), env={"MODULEPATH": odd, "ARCHSTACK_SILENT": "1"})
    )
    assert shell.saved("end")["MODULEPATH"].endswith(f"/init/extend:{odd}")
    assert result.stderr == ""
    assert not (tmp_path / "run").exists()


def test_switching_to_another_stack_leaves_nothing_of_the_first(shell, stack, tmp_path):
    other = type(stack)(tmp_path / "other")
    hosts.add_module(other, GENERIC)
    write_init(other.layout)
    succeeded(shell.run(shell.init(stack), "module load App", shell.init(other), shell.save("end")))
    assert shell.saved("end")["APP_TREE"] == GENERIC
    assert str(stack.root) not in all_text(shell.saved("end"))
