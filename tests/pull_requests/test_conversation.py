"""Who may do what, and to which commit."""

from bot.sandbox import MOUNT_POINTS
from tests.pull_requests import GENERIC, HASWELL
from tests.support import succeeded


def test_a_plan_is_posted_and_only_a_permitted_authors_push_is_built_unasked(site):
    site.restart(build_automatically=True)
    strangers, builders = site.open(), site.open(number=8, author="builder")
    assert "| `App/1.0` | planned | planned |" in site.finish(strangers)
    assert (site.jobs(strangers), [job.state for job in site.jobs(builders)]) == ([], ["passed"] * 2)
    head = site.jobs(builders)[0].commit
    assert site.github.status_of(head) == {f"archstack/{name}": "success" for name in ("plan", GENERIC, HASWELL)}


def test_an_unpermitted_user_gets_nowhere(site):
    pull = site.open()
    assert "stranger is not in command_permission" in site.say(pull, "bot: build", "stranger")
    assert "reader is not in build_permission" in site.say(pull, "bot: build", "reader")
    site.github.edit(site.github.comment(pull, "maintainer", "Thanks"), "bot: build")
    assert "unedited" in site.hear(pull)
    heard = site.github.comment(pull, "maintainer", "Thanks")
    site.hear(pull)
    site.github.edit(heard, "bot: build")
    site.hear(pull)
    assert site.jobs(pull) == []
    site.build(pull, "")
    assert "builder is not in deploy_permission" in site.say(pull, "bot: deploy", "builder")
    site.github.label(pull, "reader", "bot:deploy")
    assert "reader is not in deploy_permission" in site.hear(pull)
    assert not site.place.tree().is_installed
    site.github.label(pull, "maintainer", "bot:deploy")
    assert "is published, as of revision 2" in site.hear(pull)
    assert [site.place.tree(subdir).installed_modules() for subdir in (GENERIC, HASWELL)] == [["App/1.0"]] * 2


def test_a_command_is_obeyed_once_however_often_it_is_delivered(site):
    site.build(pull := site.open())
    for _ in range(3):
        site.hear(pull)
        site.restart()
    assert len(site.jobs(pull)) == 1


def test_polling_finds_a_command_whose_webhook_was_lost_but_none_from_before_the_bots_time(site):
    site.github.open("org/stack", 3, {})
    site.github.comment(old := ("org/stack", 3), "maintainer", "bot: help")
    site.github.let_pass(5)
    site.until(lambda: site.github.bot_comments(old))
    site.github.comment(old, "maintainer", "bot: show_config")
    site.until(lambda: f"target: {HASWELL}" in site.github.bot_comments(old)[0])
    assert "FILTER" not in site.github.bot_comments(old)[0]


def test_a_push_between_command_and_build_gets_nowhere(site):
    pull = site.open()
    site.github.comment(pull, "maintainer", "bot: build")
    head = site.github.push(pull, {"recipe.py": "# unreviewed"})
    assert "may have been pushed after you looked" in site.hear(pull)
    site.restart(seconds_to_see=600)
    assert "may have been pushed after you looked" in site.say(pull, "bot: build")
    assert "The head is now" in site.say(pull, f"bot: build commit:{'0' * 12}")
    assert site.jobs(pull) == []
    assert f"builds {head[:12]}" in site.say(pull, f"bot: build arch:generic commit:{head}")


def test_a_push_cancels_the_jobs_and_no_earlier_commit_can_be_deployed(site):
    site.build(pull := site.open())
    site.github.comment(pull, "maintainer", "bot: deploy arch:generic")
    head = site.github.push(pull, {"recipe.py": site.waiting})
    assert "may have been pushed" in site.hear(pull)
    assert f"{GENERIC}: not built" in site.say(pull, "bot: deploy arch:generic")
    site.say(pull, "bot: build arch:generic")
    site.until_building(pull)
    site.github.push(pull, {"recipe.py": ""})
    site.hear(pull)
    site.finish(pull)
    assert [job.state for job in site.jobs(pull)] == ["passed", "cancelled"]
    assert site.github.status_of(head)[f"archstack/{GENERIC}"] == "error"
    assert not site.place.tree().is_installed


def test_a_job_that_waits_for_its_turn_is_not_given_a_later_commit(site):
    pull = site.open("files['which'] = b'reviewed'")
    site.finish(pull)
    advance, site.engine._jobs.advance = site.engine._jobs.advance, lambda: None
    site.say(pull, "bot: build arch:generic")
    site.github.push(pull, {"recipe.py": "files['which'] = b'unreviewed'"})
    advance()
    (job,) = site.jobs(pull)
    assert "b'reviewed'" in (site.context.folder_of(job).checkout / "recipe.py").read_text()


def test_cancel_status_and_other_bots_commands(site):
    pull = site.open(site.waiting)
    assert site.say(pull, "bot: build instance:another") == site.say(pull, "bot: build repo:another") == ""
    assert "does not build x86_64/amd/zen4" in site.say(pull, "bot: build for:arch=zen4")
    assert "not in allowed_exportvars" in site.say(pull, "bot: build export:LD_PRELOAD=x")
    site.say(pull, "bot: build repo:published instance:archstack")
    assert "already building" in site.say(pull, "bot: build")
    first, second = site.jobs(pull)
    assert "No such job" in site.say(site.open(number=8), f"bot: cancel jobid:{first.id}")
    assert site.say(pull, f"bot: cancel jobid:{first.id}") == f"Cancelling job {first.id}."
    site.open_gate()
    site.finish(pull)
    assert [line.split()[-1] for line in site.say(pull, "bot: status").splitlines()] == ["cancelled", "passed"]
    assert f"{GENERIC}: cancelled" in site.say(pull, "bot: deploy")
    site.github.change(pull, state="closed")
    assert "closed without being merged" in site.say(pull, f"bot: deploy for:arch={second.target}")


def test_only_the_artefacts_of_that_repository_leave(site):
    """Field case 16."""
    ours, theirs = site.open("modules = ['Ours/1.0']"), site.open("modules = ['Theirs/1.0']", name="org/other")
    site.build(theirs)
    assert "not built" in site.say(ours, "bot: deploy arch:generic")
    site.build(ours)
    assert "is published" in site.say(ours, "bot: deploy arch:generic")
    assert site.place.tree().installed_modules() == ["Ours/1.0"]


def test_a_build_that_another_has_overtaken_is_refused(site):
    """Field case 17. What a pull request says of its own age does not count."""
    early = site.open("files['a'] = b'broken'; record['commit_time'] = 2**40")
    late = site.open("files['a'] = b'mended'", number=8)
    site.build(early)
    site.build(late)
    assert "is published" in site.say(late, "bot: deploy arch:generic")
    assert "is newer" in site.say(early, "bot: deploy arch:generic")
    assert (site.place.tree().installation("App/1.0") / "a").read_text() == "mended"


def test_a_pull_request_is_built_with_todays_base_branch(site):
    new, changed = f"{MOUNT_POINTS}/pull-request/new", f"{MOUNT_POINTS}/changed.txt"
    pull = site.open(f"files['base'] = Path({new!r}).read_bytes() + Path({changed!r}).read_bytes()")
    site.finish(pull)
    site.github.push_to_main(pull.repository, {"new": "today\n"})
    site.build(pull)
    site.say(pull, "bot: deploy arch:generic")
    assert (site.place.tree().installation("App/1.0") / "base").read_text().split() == ["today", "change", "recipe.py"]
    site.github.push_to_main(pull.repository, {"recipe.py": "# another"})
    assert "It conflicts with main" in site.build(pull)


def test_a_build_is_repeated_before_it_replaces_what_its_comment_did_not_name(site):
    first, second = site.open("files['a'] = b'first'"), site.open("files['a'] = b'second'", number=8)
    site.build(first)
    assert "would replace" not in site.build(second)
    site.say(first, "bot: deploy arch:generic")
    assert "has moved from revision 1 to revision 2" in site.say(second, "bot: deploy arch:generic")
    assert f"- `App/1.0 in {GENERIC}`" in site.finish(second)
    assert "is published" in site.say(second, "bot: deploy arch:generic")


def test_a_change_to_published_software_fails_whatever_the_pull_request_reports(site):
    succeeded(site.place.publish(site.builder.tarball(site.builder.install("Lib"))))
    writing = "if step == 'test': (linux / trees[0] / 'software/Lib/1.0/plug.so').touch()"
    text = site.build(site.open(writing))
    assert all(phrase in text for phrase in ("failed at pack", "Lib/1.0/plug.so")), text
