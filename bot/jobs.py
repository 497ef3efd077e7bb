"""Start, watch and end jobs. Every step may be repeated, so a restart needs no special case."""

import hashlib
import sys
import time

from archstack.errors import ArchstackError
from archstack.model.targets import parse_target
from archstack.publishing.cvmfs import CvmfsRepository
from archstack.schedulers import Handle, NotNow, ResultTimer, Scheduler, State, Status, Task, registry
from bot.checkout import Mirror
from bot.context import Context, log
from bot.forge.interface import TryLater
from bot.order import JobInstructions
from bot.results import Problem, Result
from bot.sandbox import remove_untrusted
from bot.store import PLAN, Job

MAX_RESTARTS = 2
SECONDS_TO_FETCH, SECONDS_BETWEEN_FETCHES = 900, 5
# Sites ask that their controller is not queried much more often.
SECONDS_BETWEEN_SLURM_POLLS = 10
SECONDS_AFTER_FULL_QUEUE = 30


class Jobs:
    def __init__(self, context: Context) -> None:
        self._context, self._config = context, context.config
        self._local = registry.create(registry.SchedulerName.LOCAL, detached=True)
        self._builder = self._local
        if self._config.scheduler != registry.SchedulerName.LOCAL:
            self._builder = registry.create(self._config.scheduler, self._config.site, detached=True)
        self._result_timer = ResultTimer()
        self._slurm_polled = 0.0
        self._first_miss: dict[int, float] = {}
        self._not_before: dict[int, float] = {}

    def advance(self) -> None:
        jobs = self._context.store.live_jobs()
        on_slurm = [job for job in jobs if self._scheduler(job) is not self._local]
        statuses = self._local.poll([self._handle(job) for job in jobs if job not in on_slurm])
        is_urgent = any(
            self._context.folder_of(job).result_file(job.stage).exists() if job.handle else self._may_start(job)
            for job in on_slurm
        )
        if on_slurm and (is_urgent or time.monotonic() - self._slurm_polled > SECONDS_BETWEEN_SLURM_POLLS):
            self._slurm_polled = time.monotonic()
            try:
                statuses |= self._builder.poll([self._handle(job) for job in on_slurm if job.handle])
            except ArchstackError as error:
                log.warning("%s", error)
        for job in jobs:
            before = vars(job).copy()
            try:
                self._advance(job, statuses.get(self._handle(job)), jobs)
            # One odd job must not stop the others.
            except (ArchstackError, OSError, ValueError, KeyError, TypeError) as error:
                self._end(job, Result(job.result.rows, [Problem.clipped(job.stage, error)]))
            if vars(job) != before:
                log.info("job %d of %s, %s: %s %s %s", job.id, job.pull, job.target, job.stage, job.state, job.detail)
                self._context.store.save_job(job)

    def make_way_for_deploy(self) -> bool:
        """Stop the stages that would keep CernVM-FS from publishing, and return whether they have all ended.

        They start again afterwards. To wait for them would hold up a deploy for as long as the longest build.
        """
        in_the_way = self._on_publisher()
        for job in in_the_way:
            marker = self._context.folder_of(job).made_way_file(job.stage)
            if marker.parent.exists() and not marker.exists():
                marker.touch()
                self._scheduler(job).cancel([self._handle(job)])
        return not in_the_way

    def _on_publisher(self) -> list[Job]:
        """Return the jobs that have an overlay on this host's CernVM-FS repository."""
        if not isinstance(self._context.destination, CvmfsRepository):
            return []
        started = [job for job in self._context.store.live_jobs() if job.handle]
        folder_of = self._context.folder_of
        return [job for job in started if job.handle == "local" or folder_of(job).on_publisher_file(job.stage).exists()]

    @property
    def _must_make_way(self) -> bool:
        is_cvmfs = isinstance(self._context.destination, CvmfsRepository)
        return is_cvmfs and any(pull.deploying for pull in self._context.store.unshown_pulls())

    def clean_up(self) -> None:
        for folder in self._config.jobs_folder.glob("[0-9]*"):
            job = None
            if folder.name.isdigit():
                job = self._context.store.job(int(folder.name))
            if job and not job.is_live and time.time() - job.ended > self._config.keep_days * 86400:
                remove_untrusted(folder)

    def _advance(self, job: Job, status: Status | None, jobs: list[Job]) -> None:
        folder, scheduler = self._context.folder_of(job), self._scheduler(job)
        # The bot may have been killed between starting a stage and noting that.
        if not job.handle:
            if scheduler is self._local and status and status.state == State.RUNNING:
                job.handle = self._handle(job).id
            elif found := scheduler.find(self._name(job)):
                job.handle = found.id
                return
        if job.state == "cancelling":
            if job.handle and status and status.state != State.ENDED:
                scheduler.cancel([self._handle(job)])
            elif status or not job.handle:
                self._end(job, job.result, "cancelled")
        elif folder.result_file(job.stage).exists():
            self._end_stage(job, Result.decode(folder.result_file(job.stage).read_text()))
        elif not job.handle:
            peers = (
                each
                for each in jobs
                if each.is_live and each.handle and (each.stage == "build") == (job.stage == "build")
            )
            if scheduler is not self._local or len(list(peers)) < self._config.local_jobs:
                self._start(job)
        elif status and status.state != State.ENDED:
            job.state, job.detail = status.state.value, status.detail
        elif status and self._result_timer.has_run_out(scheduler, self._handle(job), status):
            self._end_without_result(job, status)

    def _end_without_result(self, job: Job, status: Status) -> None:
        folder = self._context.folder_of(job)
        was_stopped = folder.stopped_file(job.stage).exists() and not status.was_cut_short
        if folder.made_way_file(job.stage).exists():
            job.state, job.handle, job.detail = "waiting", None, "stopped for a deploy, and starts again after it"
        elif was_stopped or "CANCELLED" in status.detail or not folder.path.exists():
            job.detail = "from outside the bot"
            self._end(job, job.result, "cancelled")
        elif not status.was_cut_short and job.restarts < MAX_RESTARTS:
            # As when the host has crashed.
            job.state, job.handle, job.restarts = "waiting", None, job.restarts + 1
        else:
            problem = Problem.clipped(job.stage, f"It ended with no result ({status.detail}). Build it again.")
            self._end(job, Result(job.result.rows, [problem]))

    def _start(self, job: Job) -> None:
        folder = self._context.folder_of(job)
        if not self._may_start(job) or self._must_make_way:
            return
        try:
            if job.stage != "build" and not folder.order_file.exists():
                self._prepare(job)
        except TryLater as error:
            self._not_before[job.id] = time.monotonic() + SECONDS_BETWEEN_FETCHES
            if self._seconds_without_commit(job) > SECONDS_TO_FETCH and not self._context.forge.is_paused:
                raise
            log.warning("job %d: %s", job.id, error)
            return
        (directory := self._handle(job).directory).mkdir(exist_ok=True)
        for left_over in (folder.stopped_file, folder.on_publisher_file, folder.made_way_file):
            left_over(job.stage).unlink(missing_ok=True)
        command = [sys.executable, "-P", "-m", "archstack", "bot", "work", str(folder.path), job.stage]
        node = None
        if job.stage == "build":
            node = parse_target(job.node or job.target)
        try:
            job.handle = self._scheduler(job).submit(Task(self._name(job), command, directory, node)).id
        except NotNow as error:
            job.detail, self._not_before[job.id] = str(error), time.monotonic() + SECONDS_AFTER_FULL_QUEUE

    def _may_start(self, job: Job) -> bool:
        return time.monotonic() >= self._not_before.get(job.id, 0)

    def _prepare(self, job: Job) -> None:
        config, forge, folder = self._config, self._context.forge, self._context.folder_of(job)
        remove_untrusted(folder.path)
        try:
            # That may remount the repository, which would wait for those jobs.
            if not self._on_publisher():
                self._context.destination.refresh()
        except ArchstackError as error:
            # A deploy finds out whether the job saw an earlier revision.
            log.warning("job %d: %s", job.id, error)
        mirror = Mirror(config.state_folder / "git" / job.pull.repository, forge.git_header(job.pull.repository))
        mirror.check_out(forge.pull_request(job.pull), job.commit, folder)
        order = JobInstructions(
            targets=[target.path for target in config.targets] if job.target == PLAN else [job.target],
            easystacks=config.easystacks,
            prefix=self._context.destination.prefix,
            published=str(self._context.destination.root_for_builds),
            commit=job.commit,
            time=int(time.time()),
            seconds=config.job_hours * 3600,
            licences=config.accept_eula_for,
            folders=list(map(str, config.readable_folders)),
            source_cache=str(config.source_cache) if config.source_cache else None,
            inherited=config.sandbox_variables,
            variables={name: value for name, _, value in (each.partition("=") for each in job.variables)},
            holds_only_recipes=mirror.holds_only_recipes(),
            download_hosts=[host.lower() for host in config.download_hosts],
            for_site=config.for_site,
            replacements=job.replacements,
        )
        folder.write_order(order)

    def _end_stage(self, job: Job, result: Result) -> None:
        job.detail = ""
        if job.stage == "fetch" and result.rows and not result.problems:
            job.stage, job.state, job.handle, job.encoded_result = "build", "waiting", None, result.encode()
        else:
            self._end(job, result)

    def _end(self, job: Job, result: Result, state: str | None = None) -> None:
        has_product = result.rows if job.target == PLAN else result.artefacts
        job.state = state or "failed"
        if not (state or result.problems):
            job.state = "passed" if has_product else "nothing"
        job.encoded_result, job.ended = result.encode(), time.time()

    def _seconds_without_commit(self, job: Job) -> float:
        return time.monotonic() - self._first_miss.setdefault(job.id, time.monotonic())

    def _scheduler(self, job: Job) -> Scheduler:
        """Return where the job's stage runs. Downloads need this host's network."""
        if job.stage == "build" and job.handle != "local":
            return self._builder
        return self._local

    def _handle(self, job: Job) -> Handle:
        return Handle(job.handle or "local", self._context.folder_of(job).path / job.stage)

    def _name(self, job: Job) -> str:
        """Another bot may share the account."""
        return f"archstack-bot-{job.id}-{hashlib.sha256(bytes(self._handle(job).directory)).hexdigest()[:8]}"
