"""Tell one module's story: its recipe, its builds, what it needs and is needed by, and why it would be rebuilt."""

import difflib
from dataclasses import dataclass, field
from pathlib import Path

from archstack.build.easystack import Request
from archstack.build.evidence import Ledger
from archstack.build.failed import failed_builds
from archstack.build.lookup import default_easystacks, requests_for, requests_in, usual_folders
from archstack.build.plan import Job, plan
from archstack.errors import InputError, first_of
from archstack.model.repository import file_name_of, find_recipe, repositories
from archstack.model.targets import Target, generic_target, parse_target
from archstack.model.trees import TreeKind, is_common
from archstack.stack.graph import Installation, Installed, module_named
from archstack.stack.layout import Stack, Tree
from archstack.stack.module_rules import rules_of
from archstack.stack.records import DEPENDENCY, Record, Source
from archstack.upkeep.listing import marks_of, recipe_folders

MAX_DIFF_LINES = 40
_HOW_OFTEN = {
    TreeKind.COMMON: "once for all CPUs of the family",
    TreeKind.CPU: "for each CPU",
    TreeKind.ACCELERATOR: "for each CPU and GPU",
}


@dataclass
class BuildStory:
    """Of the module in one tree."""

    tree: str
    state: str  # tested, compiled, rehearsed, failed, missing, or unknown without a record
    folder: str | None = None
    size: int | None = None
    key: str | None = None
    flags: str = ""
    remarks: str = ""
    sources: list[Source] = field(default_factory=list)
    dependencies: list[str] = field(default_factory=list)
    build_dependencies: list[str] = field(default_factory=list)
    dependants: list[str] = field(default_factory=list)  # those that need it directly
    rebuild: list[str] | None = None  # why a build would build it; None if its recipe cannot be read
    outdated: str | None = None
    last_failure: str | None = None
    placement: str | None = None  # why it is in this tree


@dataclass
class Story:
    module: str
    recipe: str | None
    builds: list[BuildStory]
    evidence: str | None = None  # of the recipe
    licence: str | None = None
    marks: list[str] = field(default_factory=list)
    notice: str | None = None
    recipe_problem: str | None = None  # why it cannot be said whether it would be rebuilt


def story_of(stack: Stack, name: str, trees: list[Tree], default_target: Target) -> Story:
    """Return the story of an installed module in those trees; or of one that is not, for the default target."""
    installed = Installed(stack.installed_trees())
    here = {each.module for each in installed if each.tree in trees}
    try:
        module = module_named(name, here, f"in {stack.root}")
    except InputError as error:
        if any(each.partition("/")[0].lower() == name.lower() for each in here):
            raise
        return _story_of_recipe(stack, name, default_target, error)
    installations = [each for each in installed.builds_of(stack.version, module) if each.tree in trees]
    rules, records = rules_of(stack), list(filter(None, (each.record for each in installations)))
    recipe = _recipe_of(stack, module, records)
    builds = [_build_story(each, installed) for each in installations]
    story = Story(module, str(recipe) if recipe else None, builds)
    story.marks, story.notice = marks_of(module, rules), rules.notice_for(module)
    story.licence = records[0].spdx_license if records else None
    if recipe is None:
        story.recipe = next(map(str, filter(None, map(_recipe_as_built, installations))), None)
        story.recipe_problem = "Its recipe is in no folder of look-up. Name its repository with --repo."
        return story
    try:
        _add_plan(stack, story, _request_for(stack, recipe), [_target_of(each.tree) for each in installations])
    except InputError as error:
        story.recipe_problem = str(error)
    return story


def _story_of_recipe(stack: Stack, name: str, target: Target, not_installed: InputError) -> Story:
    try:
        requests = requests_in(stack, name)
    except InputError:
        raise not_installed from None
    planned = plan(stack, requests, [target])
    if len(planned.requested) != 1:
        reason = next((f": {each.reason}" for each in planned.unsupported), "")
        raise InputError(f"{name} is not one module for {target.path}{reason}. Name a module, or another --target.")
    (job,) = planned.requested
    if job.is_installed:
        return story_of(stack, job.recipe.module, [job.tree], target)
    flags = ""
    if job.tuning:
        flags = job.tuning.flags
    story = Story(job.recipe.module, job.recipe.path, [BuildStory(job.tree.subdir, "missing", flags=flags)])
    story.builds[0].dependencies = job.recipe.dependencies
    _add_job(stack, story, story.builds[0], job)
    return story


def _recipe_of(stack: Stack, module: str, records: list[Record]) -> Path | None:
    named = (Path(record.recipe_file) for record in records if record.recipe_file)
    return next(filter(Path.is_file, named), None) or find_recipe(file_name_of(module), recipe_folders(stack))


def _request_for(stack: Stack, recipe: Path) -> Request:
    """Return the request as an easystack has it, since its options count; or else the one for that file."""
    listed = (request for name in default_easystacks() for request in requests_for(name))
    if request := next((each for each in listed if Path(each.easyconfig).name == recipe.name), None):
        return request
    if recipe.is_relative_to(stack.init):
        raise InputError("Its recipe is a site's. Name that repository with --repo.")
    if find_recipe(recipe.name, usual_folders(stack)) == recipe:
        return Request(recipe.name)
    return Request.for_file(str(recipe), Path())


def _target_of(tree: Tree) -> Target:
    if is_common(tree.subdir):
        return generic_target()
    return parse_target(tree.subdir)


def _build_story(installation: Installation, installed: Installed) -> BuildStory:
    tree, record = installation.tree, installation.record
    story = BuildStory(tree.subdir, "unknown", str(tree.installation(installation.module)), installation.size)
    story.dependants = sorted({each.module for each in installed.direct_dependants_of([installation])})
    if record:
        standing = record.standing(tree)
        story.state, story.remarks, story.key = standing.state, standing.record.remarks, record.key
        story.flags, story.sources = record.inputs.get("flags", ""), record.sources
        story.dependencies = [module for module in record.dependencies if module not in installation.build_only]
        story.build_dependencies = installation.build_only
    return story


def _add_plan(stack: Stack, story: Story, request: Request, targets: list[Target]) -> None:
    planned = plan(stack, [request], targets)
    for build in story.builds:
        job = next((job for job in planned.requested if job.tree.subdir == build.tree), None)
        if job:
            _add_job(stack, story, build, job)
        else:
            build.rebuild = ["its recipe is now for another tree"]


def _add_job(stack: Stack, story: Story, build: BuildStory, job: Job) -> None:
    ledgers = (Ledger(repository.evidence) for repository in repositories())
    story.evidence = next(filter(None, (ledger.level(job.recipe) for ledger in ledgers)), None)
    build.rebuild, build.outdated = reasons_to_build(job), job.outdated
    build.placement = f"{_HOW_OFTEN[job.recipe.support.kind]}, because {job.recipe.support.reason}"
    if failure := failed_builds(stack).get((job.recipe.module, job.tree.subdir)):
        build.last_failure = failure.note


def reasons_to_build(job: Job, told: set[Job] | None = None) -> list[str]:
    """Return a line for each reason. Those of a dependency, and the changes to a recipe, follow it indented."""
    if told is None:
        told = set()
    if not (job.record and job.verdict.changed):
        if not job.verdict.staleness:
            return []
        return [job.verdict.staleness]
    lines = []
    for name in job.verdict.changed:
        before, now = job.record.inputs.get(name), job.wanted.inputs.get(name)
        dependency = next((each for each in job.dependencies if name == DEPENDENCY + each.recipe.module), None)
        if dependency and dependency.reason_to_build:
            lines.append(f"{dependency.recipe.module} would be built first, because:")
            reasons = ["see above"]
            if dependency not in told:
                reasons = reasons_to_build(dependency, told)
            lines += [f"  {line}" for line in reasons]
            told.add(dependency)
        elif dependency:
            lines.append(f"{dependency.recipe.module} has been rebuilt since")
        elif name == "recipe":
            lines += ["its recipe has changed:", *(f"  {line}" for line in _recipe_changes(job))]
        elif name in job.recipe.input_files:
            files = [path for path in job.recipe.input_files[name] if Path(path).exists()]
            lines.append(f"its {name} changed, which are now these files: {', '.join(files) or 'none'}")
        elif name.startswith("epoch"):
            lines.append("this archstack builds it in another way than the one that built it")
        else:
            lines.append(f"its {name} changed from {before or 'none'} to {now or 'none'}")
    return lines


def _recipe_as_built(installation: Installation) -> Path | None:
    return next(installation.tree.record_file(installation.module).parent.glob("*.eb"), None)


def _recipe_changes(job: Job) -> list[str]:
    if not (job.installation and (copy := _recipe_as_built(job.installation))):
        return ["(the installation has no copy of the earlier one)"]
    before, now = (path.read_text(errors="replace").splitlines() for path in (copy, Path(job.recipe.path)))
    lines = [line for line in list(difflib.unified_diff(before, now, n=0, lineterm=""))[2:] if line[0] != "@"]
    return first_of(lines, MAX_DIFF_LINES)
