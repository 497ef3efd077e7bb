"""The text of a pull request's one comment. Whatever came from outside is shown as code."""

import re

from archstack.model.targets import Target
from archstack.model.trees import is_common
from bot.results import Row
from bot.store import PLAN, Job, Pull

# GitHub refuses more than 65,536 characters.
MAX_BYTES = 60_000


def marker(name: str) -> str:
    return f"<!-- archstack bot {name} -->"


def summary(job: Job) -> str:
    if job.is_live:
        activity = {"plan": "planning", "fetch": "fetching sources", "build": "building"}[job.stage]
        return {"waiting": "waiting", "running": activity}.get(job.state, job.state)
    if job.state == "failed":
        return f"failed at {_plain(job.result.problems[0].step)}"
    if job.state == "nothing":
        if job.target == PLAN:
            return "nothing to build"
        return "nothing to deploy"
    if job.deployed:
        return f"deployed, revision {job.deployed}"
    return job.state


def render(name: str, pull: Pull, jobs: dict[str, Job], targets: list[Target], most: int = MAX_BYTES) -> str:
    """Each part has its share of the room, and says what it leaves out."""
    title = f"{marker(name)}\n### {name}: `{pull.head[:12]}`"
    if versions := sorted({_plain(job.result.version) for job in jobs.values() if job.result.version}):
        title += f"\nFor version {', '.join(versions)} of the stack."
    answers = [_code([f"> {question}", *text.splitlines()]) for question, text in reversed(pull.answers)]
    problems = [
        f"**Job {job.id}**, `{job.target}`: {_subject(each.module)} failed at `{_plain(each.step)}`\n"
        + _code([*each.message.splitlines(), *each.lines])
        for job in jobs.values()
        for each in job.result.problems
    ]
    parts = [title, _within(most * 3 // 10, _table(jobs, targets), "\n", "rows")]
    # A target's own job knows better than the plan, which may be older.
    knowing = [job for job in jobs.values() if job.target != PLAN and job.result.rows]
    if PLAN in jobs and len(knowing) < len(targets):
        knowing.append(jobs[PLAN])
    if replaced := sorted({place for job in knowing for place in job.result.replaces}):
        lines = ["**A deploy would replace these published modules:**", *(f"- `{_quoted(each)}`" for each in replaced)]
        parts.append(_within(most // 10, lines, "\n", "modules"))
    if PLAN in jobs and (removes := jobs[PLAN].result.removes):
        lines = [f"- `{_quoted(module)}` from {len(trees)} of the trees" for module, trees in removes.items()]
        parts.append(_within(most // 10, ["**A deploy would unpublish these modules:**", *lines], "\n", "modules"))
    if PLAN in jobs and (rules := jobs[PLAN].result.rule_changes):
        lines = ["**A deploy would change these rules:**", *(f"- `{_quoted(str(each)[:300])}`" for each in rules)]
        parts.append(_within(most // 20, lines, "\n", "rules"))
    if PLAN in jobs and (changed := jobs[PLAN].result.changed_checks):
        lines = ["**It changes these checks and exceptions:**", *(f"- `{_quoted(each)}`" for each in changed)]
        parts.append(_within(most // 10, lines, "\n", "changes"))
    parts.append(_within(most // 5, problems, "\n\n", "failures"))
    if answers:
        parts.append(_within(most // 6, ["#### Answers, the latest first", *answers], "\n\n", "answers"))
    return "\n\n".join(filter(None, [*parts, "`bot: help` lists the commands."]))


def _table(jobs: dict[str, Job], targets: list[Target]) -> list[str]:
    plan = jobs.get(PLAN)
    columns: list[dict[str, Row]] = []
    states = []
    for target in targets:
        job = jobs.get(target.path)
        rows = []
        if job:
            rows = job.result.rows
        if plan and not rows and not (job and job.ended):
            rows = plan.result.rows
        own = (row for row in rows if row.tree in (target.path, target.cpu.path) or is_common(row.tree))
        columns.append({row.module: row for row in own})
        if job:
            states.append(f"job {job.id}: **{summary(job)}**")
            if job.detail:
                states[-1] += f" ({_plain(job.detail)})"
        else:
            states.append("not built" if not plan or plan.state == "passed" else summary(plan))
    cells = {module: [_cell(column.get(module)) for column in columns] for column in columns for module in column}
    lines = [["Recipe", *(f"`{target.path}`" for target in targets)], ["---"] * (len(targets) + 1), ["", *states]]
    # If some must be left out, then not these.
    lines += [
        [f"`{_quoted(module)}`", *cells[module]]
        for module in sorted(cells, key=lambda each: "FAILED" not in str(cells[each]))
    ]
    return [f"| {' | '.join(line)} |" for line in lines]


def _cell(row: Row | None) -> str:
    if row is None or row.build == "planned":
        if row:
            return "planned"
        return ""
    results = {"build": row.build, "audit": row.audit, "test": row.test}
    words = ", ".join(f"{step} {word}" for step, word in results.items() if word).replace("FAILED", "**FAILED**")
    return words + (f" (`{_plain(row.note)}`)" if row.note else "")


def _plain(text: str) -> str:
    return re.sub(r"[^\w ./:,+-]", "", text, flags=re.ASCII)[:200]


def _quoted(name: str) -> str:
    """Return a module's name with a question mark for each character that might be markup or a mention."""
    return re.sub(r"[^\w ./:,+~=%^-]", "?", name, flags=re.ASCII)[:300]


def _code(lines: list[str]) -> str:
    """Indented, so that no line is a command to another bot; in a fence that nothing inside can close."""
    text = "\n".join(" " + "".join(each if each.isprintable() else " " for each in line) for line in lines)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"


def _within(most: int, pieces: list[str], separator: str, what: str) -> str:
    for number, piece in enumerate(pieces):
        if (most := most - len(piece.encode()) - len(separator)) < 0:
            return separator.join(pieces[:number]) + f"\n\n{len(pieces) - number} more {what} are left out."
    return separator.join(pieces)


def _subject(module: str) -> str:
    if not module:
        return "the job"
    return f"`{_quoted(module)}`"
