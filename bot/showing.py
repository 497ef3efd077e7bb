"""Keep a pull request's comment and commit statuses current, writing only what has changed."""

import hashlib

from bot import comment
from bot.context import Context, log
from bot.forge.interface import Rejected
from bot.store import PLAN, Job, Pull, latest_by_target

_STATUS_OF_STATE = {"passed": "success", "nothing": "success", "failed": "failure", "cancelled": "error"}
SMALL_COMMENT = 8000


def show(context: Context, pull: Pull) -> None:
    jobs = context.store.jobs_of(pull.id)
    try:
        if jobs or pull.answers:
            _show_comment(context, pull, latest_by_target(jobs, pull.head))
        # Also of earlier commits, whose statuses would stay pending.
        for job in {(job.commit, job.target): job for job in jobs}.values():
            _show_status(context, pull, job)
    except BaseException:
        context.store.save_pull(pull)
        raise
    context.store.save_pull(pull, is_shown=True)


def _show_comment(context: Context, pull: Pull, jobs: dict[str, Job]) -> None:
    config = context.config
    text = comment.render(config.name, pull, jobs, config.targets)
    if pull.shown.get("comment") != (digest := hashlib.sha256(text.encode()).hexdigest()):
        # Should the answer be lost, nobody knows what the comment says.
        pull.shown.pop("comment", None)
        try:
            _write(context, pull, text)
        except Rejected as error:
            if error.status not in (413, 422):
                raise
            _write(context, pull, comment.render(config.name, pull, jobs, config.targets, SMALL_COMMENT))
        pull.shown["comment"] = digest


def _write(context: Context, pull: Pull, text: str) -> None:
    forge, marker = context.forge, comment.marker(context.config.name)
    if pull.comment:
        try:
            forge.edit_comment(pull.id, pull.comment, text)
            return
        except Rejected as error:
            if error.status != 404:
                raise
    # It may have been posted just before a crash. Anyone can copy the marker, but not the author.
    own = (each.id for each in forge.comments(pull.id) if each.author == forge.login and each.text.startswith(marker))
    if found := next(own, None):
        forge.edit_comment(pull.id, found, text)
    pull.comment = found or forge.add_comment(pull.id, text)


def _show_status(context: Context, pull: Pull, job: Job) -> None:
    key, description = f"{job.commit} {job.target}", f"Job {job.id}: {comment.summary(job)}"
    if job.target == PLAN and job.state == "passed":
        description = f"{len(job.result.rows)} installations to build"
    if pull.shown.get(key) != description:
        state = _STATUS_OF_STATE.get(job.state, "pending")
        try:
            context.forge.set_status(pull.id, job.commit, f"{context.config.name}/{job.target}", state, description)
        except Rejected as error:
            # The commit is gone, or has all the statuses that it may have.
            if error.status not in (404, 422):
                raise
            log.warning("%s", error)
        pull.shown[key] = description
