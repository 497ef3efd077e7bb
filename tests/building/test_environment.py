"""What of the caller's shell reaches a build."""

import os

from tests.support import refused, write_recipe, write_tool

POLLUTION = ["F90", "LD", "CMAKE_ARGS", "CMAKE_TOOLCHAIN_FILE", "CONFIG_SITE", "DESTDIR", "host_alias", "OMPI_CC"]
POLLUTION += ["PIP_PREFIX", "PERL5LIB", "PYTHONPATH", "LD_LIBRARY_PATH", "NOBODY_HAS_THOUGHT_OF_THIS"]


def seen_by_build(stack, folder, variables):
    recipe = write_recipe(folder, "App", "postinstallcmds = ['(env; tar --version) > %(installdir)s/seen']")
    stack.build(recipe, env=variables)
    return (stack.tree("x86_64/common").installation("App/1.0") / "seen").read_text()


def test_only_listed_variables_and_the_systems_programs_reach_a_build(stack, tmp_path):
    write_tool(tmp_path / "conda", "tar", "echo /leak")
    variables = dict.fromkeys(POLLUTION, "/leak") | {"PATH": f"{tmp_path}/conda:{os.environ['PATH']}"}
    seen = seen_by_build(stack, tmp_path, variables | {"https_proxy": "http://127.0.0.1:9"})
    assert "/leak" not in seen
    assert "GNU tar" in seen
    assert "https_proxy=http://127.0.0.1:9\n" in seen


def test_a_site_adds_names_patterns_and_its_path(stack, tmp_path):
    write_tool(tmp_path / "site", "tar", "echo the tar of the site")
    variables = {"LM_LICENSE_FILE": "27000@licences", "SITE_A": "a", "SITE_B": "b", "OTHER": "/leak"}
    variables |= {"PATH": f"{tmp_path}/site:{os.environ['PATH']}"}
    seen = seen_by_build(stack, tmp_path, variables | {"ARCHSTACK_BUILD_ENV": " LM_LICENSE_FILE, SITE_* PATH,"})
    assert {"LM_LICENSE_FILE=27000@licences", "SITE_A=a", "SITE_B=b", "the tar of the site"} <= set(seen.splitlines())
    assert "/leak" not in seen


def test_an_assignment_in_the_list_is_refused(stack, tmp_path):
    result = stack.archstack("build", write_recipe(tmp_path, "App"), env={"ARCHSTACK_BUILD_ENV": "CC=gcc"})
    refused(result, "'CC=gcc', which is not the name of a variable")
