"""Deploys that unpublish, and deploys to a mirror."""

from archstack.model.repository import ModuleRules
from archstack.stack.layout import Stack
from archstack.stack.module_rules import rules_of
from tests.binaries import mirror
from tests.support import succeeded


def test_a_pull_request_unpublishes_what_nothing_needs(site):
    lib = site.builder.install("Lib")
    succeeded(site.place.publish(site.builder.tarball(lib, site.builder.install("Old", needs=[lib]))))
    pull = site.open("modules = []")

    def comment_after_listing(*modules):
        site.github.push(pull, {"archstack.toml": f"format = 1\n[modules]\nremoved = {list(modules)}\n"})
        site.hear(pull)
        return site.finish(pull)

    assert "This software needs what is listed as removed" in comment_after_listing("Lib/1.0")
    assert "Nothing was deployed" in site.say(pull, "bot: deploy")
    assert "would unpublish these modules:**\n- `Old/1.0`" in comment_after_listing("Old/1.0")
    site.say(pull, "bot: deploy", author="contributor")
    site.finish(pull)
    assert site.place.tree().installed_modules() == ["Lib/1.0", "Old/1.0"]

    site.say(pull, "bot: deploy")
    assert "is published, as of revision 3" in site.finish(pull)
    assert site.place.tree().installed_modules() == ["Lib/1.0"]
    succeeded(site.place.rollback())
    assert site.place.tree().installed_modules() == ["Lib/1.0", "Old/1.0"]


def test_a_deploy_reaches_the_mirror_too(site):
    succeeded(mirror(site.folder / "mirror", site.signer, site.builder.tarball()))
    site.restart(mirror_to="mirror")
    site.build(pull := site.open())
    assert "The mirror is at revision 2" in site.say(pull, "bot: deploy arch:generic")
    assert "App/1.0" in (site.folder / "mirror/catalogue.json").read_text()


def test_a_deploy_changes_defaults_hidden_modules_and_notices(site):
    succeeded(site.place.publish(site.builder.tarball(*(site.builder.install(f"Lib/{n}") for n in (1, 2, 3)))))
    pull = site.open("modules = []")
    rules = "[modules]\ndefault = ['Lib/1']\nhidden = ['Lib/2']\n[modules.deprecated]\n'Lib/3' = 'Use \"Lib/1\".'\n"
    site.github.push(pull, {"archstack.toml": f"format = 1\n{rules}"})
    site.hear(pull)
    assert "would change these rules:**\n- `Lib/1 is now default." in site.finish(pull)
    site.say(pull, "bot: deploy")
    assert "is published, as of revision 3" in site.finish(pull)
    stack = Stack(site.place.seen)
    assert rules_of(stack) == ModuleRules(("Lib/1",), ("Lib/2",), (("Lib/3", 'Use "Lib/1".'),))
    assert 'hide_version("Lib/2")' in (stack.init / "lmod/modulerc.lua").read_text()
    assert (stack.init / "bash").read_text() == "# init\n"
    assert site.place.faults() == []


def test_jobs_on_a_cvmfs_publisher_make_way_for_a_deploy_and_then_go_on(repository, site):
    site.build(ready := site.open())
    site.say(slow := site.open(f"{site.waiting}modules = ['Slow/1.0']", number=8), "bot: build arch:generic")
    site.until_building(slow)
    site.say(ready, "bot: deploy arch:generic")
    site.until(lambda: "is published, as of revision 2" in "".join(site.github.bot_comments(ready)))
    assert repository.tree().installed_modules() == ["App/1.0"]
    site.open_gate()
    assert "**passed**" in site.finish(slow)
    (job,) = site.jobs(slow)
    assert (site.starts(job), job.restarts) == (2, 0)
