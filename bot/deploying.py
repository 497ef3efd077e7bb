"""Sign and publish the artefacts of a deploy that was granted. After a crash it is simply done again."""

import hashlib

from archstack.errors import ArchstackError
from archstack.plumbing.files import write_atomically
from archstack.publishing import DEFAULT_MAX_GIB, signing
from archstack.publishing.manifest import metadata_of, signature_of
from archstack.publishing.tarballs import Tarball
from bot.context import Context, log
from bot.store import Job, Pull


def deploy(context: Context, pull: Pull) -> None:
    if not (order := pull.deploying):
        return
    head, jobs = context.forge.pull_request(pull.id).head, list(filter(None, map(context.store.job, order["jobs"])))
    try:
        if head != order["commit"]:
            raise ArchstackError(f"The head is now {head[:12]}. Review and build that.")
        outcome = context.destination.publish([tarball for job in jobs for tarball in _signed(context, job)])
        for job in jobs:
            job.deployed = outcome.revision
        answer = f"{head[:12]} is published, as of revision {outcome.revision}."
    except (ArchstackError, OSError) as error:
        answer = f"Nothing was deployed. {error}"
    log.info("%s: %s", pull.id, answer)
    pull.answer(order["question"], answer)
    pull.deploying = None
    with context.store.transaction():
        for job in jobs:
            context.store.save_job(job)
        context.store.save_pull(pull)


def _signed(context: Context, job: Job) -> list[Tarball]:
    tarballs = []
    for name, digest in job.result.artefacts.items():
        path = context.folder_of(job).artefacts / name
        data = metadata_of(path).read_bytes() if metadata_of(path).exists() else b""
        if hashlib.sha256(data).hexdigest() != digest:
            raise ArchstackError(f"The files of job {job.id} have been cleaned up or changed. Build it again.")
        write_atomically(signature_of(path), signing.sign(data, context.config.signing_key))
        tarballs.append(Tarball.verified(path, context.config.allowed_signers, DEFAULT_MAX_GIB))
    return tarballs
