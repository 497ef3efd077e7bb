"""The real bot and the real archstack: no pull request, and no two of them, can break what is published."""

import pytest

from bot.store import PullId
from tests.linked import app, lib
from tests.publishing import COMMON, in_clean_namespace
from tests.pull_requests import GENERIC, commit
from tests.pull_requests.conftest import Site
from tests.support import archstack, git, require, require_overlays, succeeded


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


def built(site, number, files, arguments="arch:generic"):
    """Return the pull request, and the bot's comment on it."""
    site.engine.round()
    site.github.open("org/stack", number, {})
    site.github.push(pull := PullId("org/stack", number), files)
    site.until(lambda: site.github.bot_comments(pull))
    return pull, site.build(pull, arguments)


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


def test_a_maintainer_has_a_library_replaced_under_published_software(site):
    assert "is published" in site.say(built(site, 1, app("App"))[0], "bot: deploy")
    site.github.push_to_main("org/stack", app("App"))
    pull, text = built(site, 2, lib(2), "replacement:Lib/1.0")
    assert f"would replace these published modules:**\n- `Lib/1.0 in {COMMON}`\n\n" in text, text
    assert "is published" in site.say(pull, "bot: deploy")
    assert (what_app_prints(site), site.place.faults()) == ("2", [])
