"""Bring what the bot knows of a pull request up to date, and obey its new commands.

An event only says where to look. What is done follows from the forge's own answers, so the order of events does not
matter, and one that is lost, repeated or replayed does no harm.
"""

from pathlib import Path

from archstack.errors import InputError
from archstack.model.targets import Target
from bot import commands
from bot.commands import Command
from bot.context import Context
from bot.forge.interface import DEPLOY_LABEL, PullRequest, Remark
from bot.store import PLAN, Job, PullId, latest_by_target

MAX_JOBS_SHOWN = 40


def catch_up(context: Context, id: PullId, first_seen: float) -> None:
    """Remarks from before `first_seen` were not meant for this bot."""
    forge, started = context.forge, context.forge.now
    remarks = [("comment", each) for each in forge.comments(id) if each.author != forge.login]
    # After the comments, so that it cannot be older than any of them.
    request = forge.pull_request(id)
    if DEPLOY_LABEL in request.labels:
        remarks += [("label", each) for each in forge.labellings(id) if each.text == DEPLOY_LABEL][-1:]
        request = forge.pull_request(id)
    with context.store.transaction():
        conversation = _Conversation(context, request)
        conversation.follow_head()
        for kind, remark in sorted(remarks, key=lambda each: each[1].created):
            if remark.created >= first_seen and context.store.claim_command(id.repository, f"{kind} {remark.id}"):
                conversation.hear(kind, remark)
        conversation.pull.synced = started
        context.store.save_pull(conversation.pull)


class _Conversation:
    def __init__(self, context: Context, request: PullRequest) -> None:
        self._config, self._store, self._request = context.config, context.store, request
        self._stack_name = Path(context.destination.prefix).name
        self.pull = context.store.pull(request.id)

    def follow_head(self) -> None:
        pull, request = self.pull, self._request
        is_new = pull.head != request.head
        if is_new or not request.is_open:
            for job in self._jobs:
                if job.is_live and job.state != "cancelling":
                    job.cancel("a new push" if is_new else "the pull request was closed")
                    self._store.save_job(job)
        if is_new:
            pull.head, pull.head_seen = request.head, request.seen
        if request.is_open and (is_new or not pull.is_open):
            self._store.save_job(Job(pull.id, pull.head, PLAN, stage="plan"))
            if is_new and self._config.build_automatically and self._config.permits(request.author, "build"):
                self._build(Command("build"))
        pull.is_open = request.is_open

    def hear(self, kind: str, remark: Remark) -> None:
        lines = ["bot: deploy"]
        if kind != "label":
            lines = commands.command_lines(remark.text)
        for line in lines[: commands.MAX_COMMANDS]:
            question = f"{remark.author} set {DEPLOY_LABEL}" if kind == "label" else f"{remark.author}: {line[:200]}"
            try:
                if kind == "comment":
                    self._require(remark, "command")
                if remark.is_edited or len(lines) > commands.MAX_COMMANDS:
                    raise InputError(
                        f"The bot obeys only unedited comments of at most {commands.MAX_COMMANDS} commands."
                    )
                answer = self._obey(commands.parse(line), remark, question)
            except InputError as error:
                answer = str(error)
            if answer:
                self.pull.answer(question, answer)

    @property
    def _jobs(self) -> list[Job]:
        return self._store.jobs_of(self.pull.id)

    def _obey(self, command: Command, remark: Remark, question: str) -> str | None:
        if not (command.passes("instance", self._config.name) and command.passes("repository", self._stack_name)):
            return None
        if command.verb in ("build", "cancel", "deploy"):
            self._require(remark, "deploy" if command.verb == "deploy" else "build")
        if command.verb in ("build", "deploy"):
            self._require_head_was_seen(command, remark)
        if command.verb == "deploy":
            return self._deploy(command, question)
        actions = {
            "build": self._build,
            "cancel": self._cancel,
            "status": self._status,
            "show_config": self._show_config,
        }
        if command.verb in actions:
            return actions[command.verb](command)
        return commands.HELP

    def _require(self, remark: Remark, action: str) -> None:
        if not self._config.permits(remark.author, action):
            raise InputError(f"{remark.author} is not in {action}_permission. Ask a maintainer to do this.")

    def _require_head_was_seen(self, command: Command, remark: Remark) -> None:
        """A comment names no commit. Its author can only have seen one that the bot knew of before."""
        head = self.pull.head
        if command.commit and not head.startswith(command.commit):
            raise InputError(f"The head is now {head[:12]}. Review that, and ask again.")
        if not command.commit and remark.created <= self.pull.head_seen + self._config.seconds_to_see:
            raise InputError(f"{head[:12]} may have been pushed after you looked. Review it, and ask again.")

    def _targets(self, command: Command) -> list[Target]:
        known = ", ".join(target.path for target in self._config.targets)
        if strange := [target for target in command.targets if target not in self._config.targets]:
            raise InputError(f"This bot does not build {strange[0].path}. It builds {known}.")
        if not (targets := list(filter(command.selects, self._config.targets))):
            raise InputError(f"No target matches. This bot builds {known}.")
        return targets

    def _build(self, command: Command) -> str:
        if not self._request.is_open:
            raise InputError("This pull request is closed. Open it again to build it.")
        if strange := [each for each in command.variables if each not in self._config.allowed_exportvars]:
            raise InputError(f"{strange[0]} is not in allowed_exportvars.")
        latest, lines = latest_by_target(self._jobs, self.pull.head), []
        for target in self._targets(command):
            job = latest.get(target.path)
            if job and job.is_live and job.state != "cancelling":
                lines.append(f"Job {job.id} is already building {target.path}.")
                continue
            node = None
            if command.node:
                node = command.node.path
            job = Job(self.pull.id, self.pull.head, target.path, node, command.variables)
            job.replacements = command.replacements
            self._store.save_job(job)
            lines.append(f"Job {job.id} builds {job.commit[:12]} for {target.path}.")
        if command.node and self._config.scheduler == "local":
            lines.append("on: has no effect, since this bot builds on its own host.")
        return "\n".join(lines)

    def _cancel(self, command: Command) -> str:
        paths = [target.path for target in self._targets(command)]
        jobs = [job for job in self._jobs if job.is_live and job.target in paths and command.passes("job", str(job.id))]
        for job in jobs:
            job.cancel("by a command")
            self._store.save_job(job)
        return "\n".join(f"Cancelling job {job.id}." for job in jobs) or "No such job of this pull request is running."

    def _deploy(self, command: Command, question: str) -> str | None:
        if not (self._request.is_open or self._request.is_merged):
            raise InputError("This pull request was closed without being merged.")
        if self.pull.deploying:
            raise InputError("Another deploy is under way. Ask again when it has been answered.")
        latest = latest_by_target(self._jobs, self.pull.head)
        jobs = {target.path: latest.get(target.path) for target in self._targets(command)}
        states = {path: job.state if job else "not built" for path, job in jobs.items()}
        plan = latest.get(PLAN)
        # Removals and rules are for every target, so a deploy of only some leaves them out.
        is_for_all = len(jobs) == len(self._config.targets)
        for_all = []
        if (
            plan
            and plan.state in ("passed", "nothing")
            and (plan.result.removes or plan.result.rule_changes)
            and is_for_all
        ):
            for_all = [plan.id]
        if plan and for_all and not plan.result.rows:
            states = {}
        if unfit := [f"{path}: {state}" for path, state in states.items() if state not in ("passed", "nothing")]:
            advice = "Build these, or name the others, as in `bot: deploy for:arch=zen3`."
            raise InputError(
                "\n".join([f"Nothing was deployed, since not all has passed at {self.pull.head[:12]}.", *unfit, advice])
            )
        if not (passed := [*for_all, *(job.id for job in jobs.values() if job and job.state == "passed")]):
            raise InputError("There is nothing to deploy.")
        self.pull.deploying = {"question": question, "commit": self.pull.head, "jobs": passed}
        return None

    def _status(self, command: Command) -> str:
        jobs = [job for job in self._jobs if job.target != PLAN and command.passes("job", str(job.id))]
        if command.only_last:
            jobs = list({job.target: job for job in jobs}.values())
        lines = [f"job {job.id}  {job.commit[:12]}  {job.target}  {job.state}" for job in jobs[-MAX_JOBS_SHOWN:]]
        return "\n".join(lines) or "Nothing has been built for this pull request."

    def _show_config(self, _: Command) -> str:
        config = self._config
        lines = [f"instance: {config.name}", f"repository: {self._stack_name}", f"scheduler: {config.scheduler}"]
        lines += [f"easystacks: {' '.join(config.easystacks)}", *(f"target: {each.path}" for each in config.targets)]
        return "\n".join([*lines, *(f"exportvariable: {each}" for each in config.allowed_exportvars)])
