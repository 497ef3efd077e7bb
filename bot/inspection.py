"""Audit and pack what a build left in its overlay. Nothing there is run, and no verdict there is believed."""

import hashlib
import sys
from dataclasses import asdict, replace
from pathlib import Path

from archstack.audit import Audit
from archstack.audit.finding import heading
from archstack.errors import ArchstackError
from archstack.model.targets import Target, parse_target
from archstack.publishing import DEFAULT_MAX_GIB, pack
from archstack.publishing.manifest import metadata_of
from archstack.publishing.overlay import refuse_outside_changes
from archstack.publishing.pack import choose
from archstack.stack.base import glibc_floor
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import HOST_COMPILER, Record
from bot.results import Problem, Result, Row


def inspect(
    stack: Stack,
    target: Target,
    commit: str,
    time: int,
    new_files: Path,
    out: Path,
    for_site: bool,
    replacements: list[str],
) -> Result:
    result = Result()
    for tree in stack.trees(target).visible:
        new = Tree(Stack(new_files, stack.version).prefix, tree.subdir)
        for module in new.installed_modules():
            # Otherwise it is the kernel's mark for a twin that was retired.
            if not new.module_file(module).is_char_device():
                result.rows.append(_audit(stack, tree, module, result.problems))
    try:
        if not result.problems:
            refuse_outside_changes(stack, new_files, in_whole_root=True)
            selection = choose(stack, target, [], new_files, for_site=for_site)
            reasons = dict(line.split(": ", 1) for line in selection.left_out)
            for row in result.rows:
                if row.module in reasons:
                    row.note = f"left out: {reasons[row.module]}"
            for (tree, audience), records in selection.records.items():
                bound = [_as_the_bot_knows_it(record, commit, time, replacements) for record in records]
                for tarball in pack.pack_tree(stack, tree, bound, out, None, DEFAULT_MAX_GIB, audience):
                    result.artefacts[tarball.name] = hashlib.sha256(metadata_of(tarball).read_bytes()).hexdigest()
    except ArchstackError as error:
        result.problems.append(Problem.clipped("pack", error))
    return result


def _as_the_bot_knows_it(record: Record, commit: str, time: int, replacements: list[str]) -> Record:
    """Return the record with the job's commit. Only a maintainer's command can make it stand in for another build."""
    if record.module not in replacements:
        record = replace(record, stands_in_for=[])
    return replace(record, commit=commit, commit_time=time, repository_commit=None, repository_commit_time=None)


def _audit(stack: Stack, tree: Tree, module: str, problems: list[Problem]) -> Row:
    record = Record.load(tree, module)
    if not record or record.module != module:
        problems.append(Problem.clipped("audit", "It has no record of its own.", (), module))
        return Row(module, tree.subdir, audit="FAILED")
    floor = None
    if HOST_COMPILER not in record.site_parts:
        floor = glibc_floor(stack)
    audit = Audit(tree.subdir, stack.software_folders, glibc_floor=floor)
    report = audit.check(tree.installation(module), record.exceptions)
    findings = report.findings
    # They are the pull request's word, so its reviewer must hear of them.
    declared = ", ".join(name for name, value in asdict(record.exceptions).items() if value)
    row = Row(module, tree.subdir, audit="passed", note=declared and f"with exceptions: {declared}")
    if record.site_parts:
        row.note = "with exceptions, and only for this site"
    if findings and record.audit == "warned" and all(finding.kind != "fault" for finding in findings):
        row.audit = "warned"
    elif findings:
        row.audit = "FAILED"
        lines = [str(finding).replace(f"{tree.installation(module)}/", "") for finding in findings]
        problems.append(Problem.clipped("audit", heading(findings, tree.subdir), lines, module))
    return row


if __name__ == "__main__":
    prefix, target, commit, time, new_files, out, *flags = sys.argv[1:]
    places = Path(new_files), Path(out)
    modules = [word for word in flags if word != "--for-site"]
    found = inspect(
        Stack.locate(prefix), parse_target(target), commit, int(time), *places, "--for-site" in flags, modules
    )
    print(found.encode())
