"""Unpublishing through a pull request."""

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
