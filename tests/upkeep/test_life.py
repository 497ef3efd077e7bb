"""A module's whole life, and what a user's shell gets at each step of it."""

import json
import socket

import pytest

from tests.later_lmod import SYSTEM_LMOD
from tests.publishing import Place
from tests.repositories import COMMON
from tests.support import require, run, succeeded

NOTICE = 'Use "Tool/1.0"; it\'s $(better) ]] \\ really.'


def seen_by_a_user(stack, lmod):
    """What a bare name loads, what `module avail` lists, and what the loading of 2.0 says."""
    script = """module -t avail Tool/ 2>&1 | grep '^Tool/.' | xargs
        (module load Tool 2>/dev/null; echo "${EBVERSIONTOOL:-}")
        (module load Tool/2.0 2>&1 | grep archstack:; module load Tool/2.0 2>/dev/null; echo "${EBVERSIONTOOL:-}")"""
    result = stack.run(script, modules=[], env={"ARCHSTACK_LMOD_SEARCH_PATH": lmod})
    listed, bare, *said, named = succeeded(result).stdout.splitlines()
    return {"listed": listed.split(), "bare": bare, "named": named, "said": "".join(said)}


@pytest.mark.parametrize(
    "any_lmod",
    ["system", *(pytest.param(name, marks=pytest.mark.thorough) for name in ("own", "later"))],
    indirect=True,
)
def test_from_search_to_rollback(repo, signer, tmp_path, any_lmod, own_lmod, later_lmod):
    """Each Lmod writes the stack's caches in turn, and all of them read those."""
    lmods = [each for each in (SYSTEM_LMOD, own_lmod, later_lmod) if each.is_dir()]
    stack, variables = repo.stack, {"env": {"ARCHSTACK_LMOD_SEARCH_PATH": any_lmod}}

    def expect(listed, bare, named="2.0", said=""):
        wanted = {"listed": [f"Tool/{version}" for version in listed], "bare": bare, "named": named, "said": said}
        for each in lmods:
            assert seen_by_a_user(stack, each) == wanted, each

    def found():
        recipes = json.loads(succeeded(repo.archstack("search", "tool-", "*.0.eb", "--json")).stdout)["recipes"]
        return {each["recipe"]: each["installed_in"] for each in recipes if each["origin"] == "site"}

    def configure(*lines):
        repo.configure("[modules]", *lines)
        succeeded(repo.archstack("init", **variables))

    for version in ("1.0", "2.0", "3.0"):
        repo.recipe("Tool", version=version)
    assert found() == {"Tool-1.0.eb": [], "Tool-2.0.eb": [], "Tool-3.0.eb": []}
    repo.build("Tool/1.0", "Tool/2.0", "Tool/3.0", **variables)
    assert list(found().values()) == [[COMMON]] * 3
    expect(["1.0", "2.0", "3.0"], "3.0")

    configure("default = ['Tool/1.0']")
    expect(["1.0", "2.0", "3.0"], "1.0")
    configure("default = ['Tool/1.0']", "hidden = ['Tool/3.0']", f"deprecated = {{'Tool/2.0' = {json.dumps(NOTICE)}}}")
    said = f"archstack: Tool/2.0 is deprecated. {NOTICE}"
    expect(["1.0", "2.0"], "1.0", said=said)

    succeeded(repo.archstack("pack", "--key", signer.key, "--out", tmp_path / "out"))
    stack.root.rename(tmp_path / "built")
    place = Place(str(stack.root), stack.root, stack.root, signer)
    succeeded(place.publish(*tmp_path.glob("out/*.tar.zst"), **variables))
    expect(["1.0", "2.0"], "1.0", said=said)
    listed = json.loads(succeeded(stack.archstack("list", "--json")).stdout)["modules"]
    assert [each["marks"] for each in listed] == [["default"], ["deprecated"], ["hidden"]]

    succeeded(stack.archstack("unpublish", "Tool/2.0", "--to", place.to, "--yes", **variables))
    expect(["1.0"], "1.0", named="")
    succeeded(place.rollback())
    expect(["1.0", "2.0"], "1.0", said=said)
    # A default that is gone leaves the highest version that is not hidden.
    succeeded(stack.archstack("unpublish", "Tool/1.0", "--to", place.to, "--yes", **variables))
    expect(["2.0"], "2.0", said=said)
    assert place.faults() == []


def test_the_bundled_defaults_hold_beside_other_variants(builder):
    for module in ("Enzyme/0-numba-enzyme-0.1.3", "Enzyme/0.0.280", "LULESH-Enzyme/2.0-clfork-2023a-sc22"):
        builder.install(module, subdir=COMMON)
    builder.install("LULESH-Enzyme/1.0-clompi-15.0.7-port")
    succeeded(builder.archstack("init"))
    loaded = succeeded(builder.run("echo $LOADEDMODULES", modules=["Enzyme", "LULESH-Enzyme"], target="generic")).stdout
    assert loaded.endswith("Enzyme/0-numba-enzyme-0.1.3:LULESH-Enzyme/1.0-clompi-15.0.7-port\n")


def test_loads_are_logged_only_once_the_site_asks(builder, tmp_path):
    builder.install("App", subdir=COMMON, needs=[builder.install("Lib", subdir=COMMON)])
    succeeded(builder.archstack("init"))
    sandbox = [require("bwrap"), "--dev-bind", "/", "/", "--dev", "/dev", "--bind", tmp_path / "log", "/dev/log"]

    def messages():
        script = f"source {builder.root}/latest/init/bash && module load App && module unload App"
        succeeded(run([*sandbox, "bash", "-c", script], env={"USER": "user"}))
        syslog.sendto(b"end", str(tmp_path / "log"))
        return [each.decode().partition("archstack: ")[2] for each in iter(lambda: syslog.recv(9999), b"end")]

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(tmp_path / "log"))
        assert messages() == []
        builder.layout.host_injections.mkdir(exist_ok=True)
        builder.layout.log_switch.touch()
        assert messages() == [
            f"user=user module={module} asked_for={asked} path={builder.tree(COMMON).module_file(module)}"
            for module, asked in (("Lib/1.0", "no"), ("App/1.0", "yes"))
        ]
