"""Sign and publish the artefacts of a deploy that was granted. After a crash it is simply done again."""

import hashlib

from archstack.binaries.mirror import Mirror
from archstack.errors import ArchstackError
from archstack.model.audience import ANYONE, SITE
from archstack.plumbing.files import remove_tree, write_atomically
from archstack.publishing import DEFAULT_MAX_GIB, signing
from archstack.publishing.changes import plan
from archstack.publishing.cvmfs_server import StillRunning
from archstack.publishing.manifest import metadata_of, signature_of
from archstack.publishing.rules import Conflict
from archstack.publishing.tarballs import Tarball
from archstack.stack.layout import Place
from bot import module_rules
from bot.context import Context, log
from bot.forge.interface import TryLater
from bot.store import PLAN, Job, Pull, latest_by_target

SECONDS_FOR_SERVER = 30


def deploy(context: Context, pull: Pull) -> None:
    if not (order := pull.deploying):
        return
    request = context.forge.pull_request(pull.id)
    head, jobs = request.head, list(filter(None, map(context.store.job, order["jobs"])))
    again: list[Job] = []
    try:
        if head != order["commit"]:
            raise ArchstackError(f"The head is now {head[:12]}. Review and build that.")
        tarballs = [tarball for job in jobs for tarball in _signed(context, job)]
        context.destination.refresh()
        _refuse_unseen_replacements(context, jobs, tarballs)
        tarballs += _with_changed_rules(context, jobs)
        outcome = context.destination.publish(tarballs, removed=_removed_places(jobs))
        for job in jobs:
            job.deployed = outcome.revision
        answer = f"{head[:12]} is published, as of revision {outcome.revision}."
        answer += _mirrored(context, tarballs, _removed_places(jobs))
    except StillRunning as error:
        raise TryLater(str(error), SECONDS_FOR_SERVER) from error
    except (ArchstackError, OSError) as error:
        answer = f"Nothing was deployed. {error}"
        if isinstance(error, Conflict):
            advice, again = _after_conflict(context, pull, jobs, request.is_open)
            answer = f"Nothing was deployed. {error.finding}\n{advice}"
    log.info("%s: %s", pull.id, answer)
    pull.answer(order["question"], answer)
    pull.deploying = None
    with context.store.transaction():
        for job in [*jobs, *again]:
            context.store.save_job(job)
        context.store.save_pull(pull)


def _mirrored(context: Context, tarballs: list[Tarball], removed: list[Place]) -> str:
    """Bring the mirror, if there is one, up to date too, and return a sentence on that."""
    config = context.config
    if not config.mirror_to:
        return ""
    is_closed = "mirror_to" in config.closed_to_outsiders
    mirror = Mirror(config.mirror_to, config.signing_key, config.allowed_signers, log.info, is_closed=is_closed)
    fitting = [each for each in tarballs if each.manifest.audience in (ANYONE, SITE if is_closed else ANYONE)]
    try:
        outcome = mirror.update(fitting, (), removed)
    except (ArchstackError, OSError) as error:
        return f" The mirror was not changed, so mend it and deploy again. {error}"
    return f" The mirror is at revision {outcome.revision}."


def _with_changed_rules(context: Context, jobs: list[Job]) -> list[Tarball]:
    """Return init files with the changes to the rules that the comment named, if the plan is among the jobs."""
    tarballs, destination = [], context.destination
    for job in (job for job in jobs if job.target == PLAN and job.result.rule_changes):
        folder = context.folder_of(job)
        remove_tree(scratch := folder.path / "init")
        change = job.result.version or "", job.result.rule_changes, folder.read_order().holds_only_recipes
        tarballs.append(module_rules.init_tarball(destination.published, destination.prefix, *change, scratch))
    return tarballs


def _removed_places(jobs: list[Job]) -> list[Place]:
    """Return the builds that the comment named for removal, if the plan is among the jobs."""
    results = [job.result for job in jobs if job.target == PLAN]
    return [
        Place(each.version or "", tree, module)
        for each in results
        for module in each.removes
        for tree in each.removes[module]
    ]


def _refuse_unseen_replacements(context: Context, jobs: list[Job], tarballs: list[Tarball]) -> None:
    """Refuse to replace a build that was published after these jobs began, which their comment could not name."""
    destination, results = context.destination, [job.result for job in jobs if job.target != PLAN]
    if all(result.revision in (None, destination.published.head["number"]) for result in results):
        return
    named = {pair for result in results for pair in result.replaces.items()}
    for change in plan(tarballs, destination.published, destination.prefix):
        before, after = change.before, change.after
        if before and (str(change.place), before.key) not in named and not (after and after.key == before.key):
            raise Conflict(f"It would replace {change.place}, which has been published since.", "")


def _after_conflict(context: Context, pull: Pull, jobs: list[Job], is_open: bool) -> tuple[str, list[Job]]:
    """Return what to do next, and the jobs that build again if the published stack has moved."""
    now = context.destination.published.head["number"]
    earlier = [job.result.revision for job in jobs if job.target != PLAN and job.result.revision != now]
    if not earlier:
        return "Build and deploy every target together, and merge any pull request that brings those recipes.", []
    since = ""
    if any(earlier):
        since = f" from revision {min(filter(None, earlier))}"
    moved = f"The published stack has moved{since} to revision {now} since this was built."
    if not is_open:
        return f"{moved} This pull request is closed, so build and publish from its base branch.", []
    # Also a target that had nothing to build, since new software may stand on what this changes.
    latest = latest_by_target(context.store.jobs_of(pull.id), pull.head).values()
    done = [job for job in latest if job.target != PLAN and job.state in ("passed", "nothing")]
    again = [
        Job(pull.id, pull.head, job.target, job.node, job.variables, replacements=job.replacements) for job in done
    ]
    targets = ", ".join(job.target for job in again)
    return f"{moved} It is being built again for {targets}. Review the result, and ask to deploy again.", again


def _signed(context: Context, job: Job) -> list[Tarball]:
    tarballs = []
    for name, digest in job.result.artefacts.items():
        path = context.folder_of(job).artefacts / name
        data = b""
        if metadata_of(path).exists():
            data = metadata_of(path).read_bytes()
        if hashlib.sha256(data).hexdigest() != digest:
            raise ArchstackError(f"The files of job {job.id} have been cleaned up or changed. Build it again.")
        write_atomically(signature_of(path), signing.sign(data, context.config.signing_key))
        tarballs.append(Tarball.verified(path, context.config.allowed_signers, DEFAULT_MAX_GIB).without_lists())
    return tarballs
