"""The real bot and the real archstack: no pull request, and no two of them, can break what is published."""

import hashlib

import pytest

from bot.store import PullId
from tests.publishing import COMMON, in_clean_namespace
from tests.pull_requests import GENERIC, commit
from tests.pull_requests.conftest import Site
from tests.support import archstack, git, require, require_overlays, succeeded

LIB = "int f(void) { return %d; }"
APP = 'int printf(const char *, ...); int f(void); int main(void) { printf("%d", f()); }'


def recipe(name, source, command, more):
    text = f"""easyblock = 'Binary'
name = '{name}'
version = '1.0'
homepage = '(none)'
description = 'A test'
toolchain = SYSTEM
sources = ['{name}.c']
checksums = ['{hashlib.sha256(source.encode()).hexdigest()}']
install_cmd = 'mkdir -p %(installdir)s/bin %(installdir)s/lib && {command}'
sanity_check_paths = {{'files': [], 'dirs': [('bin', 'lib')]}}
{more}
"""
    folder = f"easyconfigs/{name[0].lower()}/{name}"
    return {f"{folder}/{name}.c": source, f"{folder}/{name}-1.0.eb": text}


def lib(value):
    return recipe("Lib", LIB % value, "gcc -shared -fPIC Lib.c -o %(installdir)s/lib/libl.so", "")


def app(name, before=""):
    # Without the start files, it needs no more of glibc than the stack's floor.
    source = APP.replace("int main(void) {", "void exit(int); void _start(void) {").replace(
        "f()); }", "f()); exit(0); }"
    )
    command = f"{before}gcc -nostartfiles -mstackrealign {name}.c -L$EBROOTLIB/lib -ll -o %(installdir)s/bin/app"
    return recipe(name, source, command, "dependencies = [('Lib', '1.0')]")


@pytest.fixture
def site(tmp_path, signer):
    """It has published Lib, from a repository of recipes in which Lib alone is in an easystack."""
    require_overlays()
    require("gcc")
    site = Site(tmp_path, signer)
    (clone := tmp_path / "github/org/stack").mkdir(parents=True)
    git(clone, "init", "-q", "-b", "main")
    commit(clone, {"archstack.toml": "format = 1\n", "easystacks/tiny.yml": "easyconfigs: [Lib-1.0.eb]\n", **lib(1)})
    overlay = ["overlay", "--root", site.place.to, "--in", tmp_path / "workspace", "--repo", clone]
    succeeded(archstack(*overlay, "build", "tiny", "--target=generic"))
    packed = succeeded(archstack(*overlay, "pack", "--target=generic", "--key", signer.key, "--out", tmp_path / "out"))
    succeeded(site.place.publish(*packed.stdout.split()))
    site.restart(easystacks=["tiny"], targets=[GENERIC])
    yield site
    site.github.server.shutdown()
    site.github.server.server_close()


def built(site, number, files):
    """Return the pull request, and the bot's comment on it."""
    site.engine.round()
    site.github.open("org/stack", number, {})
    site.github.push(pull := PullId("org/stack", number), files)
    site.until(lambda: site.github.bot_comments(pull))
    return pull, site.build(pull)


def what_app_prints(site):
    return in_clean_namespace(site.place, f"source {site.place.to}/latest/init/bash && module load App && app").stdout


def test_two_green_pull_requests_do_not_break_production(site):
    adding, text = built(site, 1, app("App"))
    assert "**passed**" in text, text
    assert "would replace" not in text
    changing, text = built(site, 2, lib(2))
    assert f"would replace these published modules:**\n- `Lib/1.0 in {COMMON}`" in text
    assert "is published" in site.say(adding, "bot: deploy")
    site.github.push_to_main("org/stack", app("App"))

    answer = site.say(changing, "bot: deploy")
    assert all(phrase in answer for phrase in ("Nothing was deployed", "App/1.0", "has moved", "built again")), answer
    assert what_app_prints(site) == "1"
    # App is in no easystack, and is rebuilt because it is published.
    assert f"- `App/1.0 in {COMMON}`" in site.finish(changing)
    assert "is published" in site.say(changing, "bot: deploy")
    assert (what_app_prints(site), site.place.faults()) == ("2", [])


@pytest.mark.thorough
def test_a_recipe_that_writes_into_its_dependency_is_not_deployed(site):
    pull, text = built(site, 1, app("Plug", "touch $EBROOTLIB/lib/libplug.so && "))
    assert all(phrase in text for phrase in ("**FAILED**", "Lib/1.0/lib/libplug.so")), text
    assert "Nothing was deployed" in site.say(pull, "bot: deploy")
