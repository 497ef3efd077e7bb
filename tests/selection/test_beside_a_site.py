"""Init and modules in a shell that a host or a site has already set up."""

import os
from pathlib import Path

import pytest

from hooks.module_file import DEFAULTS
from tests import hosts
from tests.shells import Shell, user_visible
from tests.support import InstalledStack, require, succeeded, write_recipe

GENERIC = "x86_64/generic"
NO_GPU = {"ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": "none"}


@pytest.fixture
def bash(tmp_path, any_lmod):
    return Shell("bash", tmp_path, {"ARCHSTACK_LMOD_SEARCH_PATH": str(any_lmod), **NO_GPU})


@pytest.fixture(scope="module")
def searching(tmp_path_factory):
    """A stack with two modules that add to every search path that has a default."""
    folder = tmp_path_factory.mktemp("searching")
    stack = InstalledStack(folder / "root")
    paths = {name: {"paths": "share", "delimiter": separator} for name, (_, separator) in DEFAULTS.items()}
    body = f"postinstallcmds = ['mkdir %(installdir)s/share && touch %(installdir)s/share/a']\nmodextrapaths = {paths}"
    stack.build(*(write_recipe(folder, name, body) for name in ("One", "Two")))
    return stack


def test_a_default_search_path_survives_for_as_long_as_any_module_adds_to_it(bash, searching, any_lmod):
    start = [bash.start_lmod(any_lmod), f"module use {searching.tree('x86_64/common').modules}", bash.save("start")]
    steps = ["module load One Two", "module unload One", bash.save("loaded"), f"{require('manpath')} -q"]
    result = succeeded(bash.run(*start, *steps, "module unload Two", bash.save("end")))
    loaded, own = bash.saved("loaded"), f"{searching.tree('x86_64/common').installation('Two/1.0')}/share"
    assert "/usr/share/man" in result.stdout.strip().split(":")
    assert loaded["XDG_DATA_DIRS"] == f"{own}:/usr/local/share:/usr/share"
    assert (loaded["CLASSPATH"], loaded["GOPATH"]) == (f"{own}:.", f"{own}:{bash.folder}/go")
    assert loaded["XML_CATALOG_FILES"] == f"{own} /etc/xml/catalog"
    assert loaded["INFOPATH"] in (f"{own}:", f"{own}::")
    assert ";;" in loaded["LUA_PATH"]
    assert user_visible(bash.saved("end")) == user_visible(bash.saved("start"))


def test_a_search_path_that_the_user_has_set_gets_no_default(bash, searching):
    result = bash.run(bash.init(searching), "module load One", "echo $CLASSPATH", env={"CLASSPATH": "/mine"})
    assert succeeded(result).stdout.endswith("/share:/mine\n")


def test_a_module_of_the_first_release_leaves_the_hosts_pages_too(bash, stack):
    require("manpath")
    hosts.add_module(
        stack, GENERIC, "Old/1.0", 'prepend_path("MANPATH", "/opt")\nprepend_path("XDG_DATA_DIRS", "/opt")'
    )
    hosts.install_modules(stack, GENERIC)
    pages, data = succeeded(
        bash.run(bash.init(stack), "module load Old", "manpath -q", "echo $XDG_DATA_DIRS")
    ).stdout.split()
    assert {"/opt", "/usr/share/man"} <= set(pages.split(":"))
    assert data == "/opt:/usr/local/share:/usr/share"


@pytest.mark.parametrize("is_marked", [False, True])
@pytest.mark.parametrize("plain", ["", "1"])
def test_a_bare_name_gives_the_stacks_version_although_the_site_has_a_later_one(
    bash, stack, tmp_path, is_marked, plain
):
    (site := tmp_path / "site/App").mkdir(parents=True)
    (site / "9.0.lua").write_text("")
    if is_marked:
        (site / "default").symlink_to("9.0.lua")
    hosts.add_module(stack, "x86_64/common", "App/1.10")
    hosts.add_module(stack, GENERIC, "App/main")
    hosts.install_modules(stack, GENERIC)
    steps = [bash.init(stack), "module load App", "echo $LOADEDMODULES", "module load App/9.0", "echo $LOADEDMODULES"]
    result = bash.run(*steps, env={"MODULEPATH": str(site.parent), "ARCHSTACK_PLAIN_LMOD": plain})
    assert succeeded(result).stdout.split() == ["App/1.10", "App/9.0"]


def test_a_sites_own_lmod_package_and_rules_still_act(bash, stack, tmp_path):
    hosts.install_modules(stack, GENERIC)
    (tmp_path / "SitePackage.lua").write_text(
        'require("Hook").register("load", function(t) io.stderr:write("site saw ", t.modFullName, "\\n") end)'
    )
    (tmp_path / "rc.lua").write_text('module_alias("favourite", "App/1.0")')
    variables = {"LMOD_PACKAGE_PATH": str(tmp_path), "LMOD_MODULERCFILE": str(tmp_path / "rc.lua")}
    result = succeeded(bash.run(bash.init(stack), bash.init(stack), "module load favourite", env=variables))
    assert result.stderr.count("site saw App/1.0") == 1


@pytest.fixture(scope="module")
def tcl_modules(tmp_path_factory):
    stack = InstalledStack(tmp_path_factory.mktemp("tcl") / "root")
    stack.build(*Path(__file__).parent.glob("EnvironmentModules-*.eb"))
    return next(stack.tree("x86_64/common").software.glob("EnvironmentModules/*"))


def with_some_lmod():
    """The variables with which init finds the system's Lmod, or the one that stands in for it."""
    return {**NO_GPU, "ARCHSTACK_LMOD_SEARCH_PATH": os.environ.get("ARCHSTACK_LMOD_SEARCH_PATH")}


def with_tcl_editor(shell, tcl_modules, rules=""):
    (site := shell.folder / "site/editor").mkdir(parents=True)
    (site / "2").write_text("#%Module\nsetenv SITE_EDITOR yes\n")
    (site / ".modulerc").write_text(f"#%Module\n{rules}\n")
    kind = {"dash": "sh", "tcsh": "tcsh"}.get(shell.name, shell.name)
    return [shell.source(tcl_modules / "init" / kind), f"module use {site.parent}", "module load editor"]


@pytest.mark.parametrize("name", ["bash", "dash", "zsh", "tcsh", "fish"])
def test_what_tcl_environment_modules_has_loaded_can_still_be_unloaded(name, tcl_modules, stack, tmp_path):
    hosts.install_modules(stack, GENERIC)
    shell = Shell(name, tmp_path, with_some_lmod())
    steps = [shell.init(stack), "module load App", shell.save("loaded"), "module unload editor", shell.save("end")]
    result = succeeded(shell.run(*with_tcl_editor(shell, tcl_modules), *steps))
    assert "takes over from Tcl Environment Modules, with editor/2" in result.stderr
    assert (shell.saved("loaded")["SITE_EDITOR"], shell.saved("loaded")["APP_TREE"]) == ("yes", GENERIC)
    assert "SITE_EDITOR" not in shell.saved("end")


@pytest.mark.parametrize(
    ("rules", "change", "remedy"),
    [("module-tag super-sticky editor/2", ":", "start a shell"), ("", "export MODULES_CMD= MODULE_VERSION=3", "purge")],
)
def test_init_stops_where_those_modules_cannot_be_taken_over(tcl_modules, stack, tmp_path, rules, change, remedy):
    hosts.install_modules(stack, GENERIC)
    shell = Shell("bash", tmp_path, with_some_lmod())
    steps = [change, shell.init(stack), "echo $? $SITE_EDITOR [$LMOD_CMD]"]
    result = shell.run(*with_tcl_editor(shell, tcl_modules, rules), *steps)
    assert result.stdout == "1 yes []\n"
    assert remedy in result.stderr
