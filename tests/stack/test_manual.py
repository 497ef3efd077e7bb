"""The manual's commands, run as they are written."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from archstack.cli.help_pages import GROUPS
from archstack.cli.main import app
from tests.support import (
    MPI_ON_ANY_HOST,
    REPO,
    archstack,
    repository_of_working_tree,
    require,
    require_overlays,
    run,
    succeeded,
    write_recipe,
    write_tool,
)

PAGES = [*sorted(REPO.glob("*.md")), *sorted(REPO.glob("docs/**/*.md"))]


def commands_of(page):
    return "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", (REPO / page).read_text()))


@pytest.fixture
def follow(tmp_path):
    """Run a page in a clone, in a new home, and return what it printed."""
    (home := tmp_path / "home").mkdir()
    (clone := tmp_path / "clone").mkdir()
    repository_of_working_tree(clone)
    # In place of installing the same packages again.
    write_tool(clone / "scripts", "venv", f"echo {sys.executable}")
    (home / ".gitconfig").write_text("[user]\nname = test\nemail = test@localhost\n")
    write_tool(tmp_path / "bin", "archstack", f'exec {clone}/scripts/archstack "$@"')
    variables = {**MPI_ON_ANY_HOST, "HOME": home, "XDG_DATA_HOME": "", "PYTHONPATH": clone}
    variables["PATH"] = f"{tmp_path}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"

    def following(page, stack=None, replacing=()):
        script, start = commands_of(page), []
        for old, new in replacing:
            assert old in script
            script = script.replace(old, new)
        if stack:
            (home / ".local/share").mkdir(parents=True)
            (home / ".local/share/archstack").symlink_to(stack.root)
            variables["ARCHSTACK_ROOT"] = stack.root
            # What the page installs is gone afterwards.
            start = [
                require_overlays(),
                "--dev-bind",
                "/",
                "/",
                "--overlay-src",
                stack.root,
                "--tmp-overlay",
                stack.root,
            ]
        if os.geteuid() == 0:
            variables["EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES"] = "1"
        result = succeeded(run([*start, "bash", "-eo", "pipefail", "-c", script], cwd=clone, env=variables))
        return result.stdout + result.stderr

    return following


def test_the_readme(follow, quick_stack):
    output = follow("README.md", quick_stack, [("scripts/test ", ": "), ("build zlib", "build zlib --dry-run")])
    assert "zlib-1.2.13-GCCcore-12.3.0.eb" in output
    assert output.count("Verification PASSED") == 2
    assert "detected cpu:" in output


def test_a_cluster_user(follow, quick_stack):
    output = follow("docs/guides/using.md", quick_stack)
    assert "Verification PASSED" in output
    assert "pi = 3.14159265" in output


def test_a_researcher(follow, quick_stack):
    output = follow("docs/guides/researching.md", quick_stack)
    assert "rank 0: slope 2.53020434, exactly 2.53020434" in output
    assert "pi = 3.14159265" in output
    assert "report/report.html" in output


def test_the_enzyme_tutorial(follow, quick_stack, tmp_path):
    output = follow("docs/guides/enzyme.md", quick_stack)
    assert "reverse 12, forward 12" in output
    assert "d energy / d x[1] = 0.07700375, exactly 0.07700375" in output
    by_enzyme, by_difference = re.search(r"slope (\S+) by Enzyme, (\S+) by a central difference", output).groups()
    assert float(by_enzyme) == pytest.approx(float(by_difference), rel=1e-5)
    assert re.search(r"heat: threads \(strong scaling\)(.*\n)+gradient +1 ", output)
    kernel = (tmp_path / "clone/kernel.ptx").read_text()
    assert ".entry forces" in kernel
    assert "enzyme" not in kernel


@pytest.mark.thorough
def test_a_contributor(follow, quick_stack, tmp_path):
    assert "1 built" in follow("docs/guides/contributing.md", quick_stack)
    assert "| `Pi/1.0-clompi-15.0.7` | tested |" in (tmp_path / "clone/docs/packages/evidence.md").read_text()


def test_a_maintainer(follow, tmp_path):
    """With one small recipe; tests/publishing takes the whole quick stack the same way."""
    require_overlays()
    require("ssh-keygen")
    changes = [("/sw/stack", f"{tmp_path}/stack"), ("build quick", f"build {write_recipe(tmp_path, 'Small')}")]
    # It has one revision, and no CPU tree to export.
    output = follow(
        "docs/guides/publishing.md", replacing=[*changes, ("rollback", "rollback 1"), ("archstack export", ":")]
    )
    assert "is at revision 1" in output


def test_a_failed_build_is_mended_and_resumed(follow):
    output = follow("docs/guides/failed-builds.md", replacing=[("# fails", "|| echo status $?")])
    for phrase in ("FAILED Greet/1.0", "step: sanitycheck", "status 1", "1 built"):
        assert phrase in output


def test_next_years_version(follow, tmp_path):
    recipe = write_recipe(tmp_path, "Small")
    follow(
        "docs/guides/versions.md",
        replacing=[("archstack build quick", f"archstack build {recipe}; archstack build {recipe}")],
    )
    assert (tmp_path / "home/.local/share/archstack/latest").resolve().name == "2028.06"


@pytest.mark.parametrize(
    ("page", "replacing", "phrase"),
    [
        ("upgrading", [("git pull", ":")], "current  OpenMPI/4.1.6-prebuilt in x86_64/common"),
        ("upkeep", [], "GROMACS"),
        pytest.param("coming-from", [], "bzip2/1.0.8-GCCcore-12.3.0 in x86_64/", marks=pytest.mark.thorough),
        pytest.param(
            "adding-a-target", [], "passed   LULESH-Enzyme/1.0-clompi-15.0.7-port gradient", marks=pytest.mark.thorough
        ),
    ],
)
def test_a_guide_on_the_quick_stack(follow, quick_stack, page, replacing, phrase):
    assert phrase in follow(f"docs/guides/{page}.md", quick_stack, replacing)


@pytest.mark.thorough
def test_a_site_starts_its_repository(follow):
    assert "passed   Hello/1.0-GCCcore-12.3.0" in follow("docs/guides/repository.md")


def test_help_lists_every_command_in_one_group_and_gives_an_example():
    assert sorted(name for names in GROUPS.values() for name in names) == sorted(get_command(app).commands)
    assert "For researchers:\n  bench " in archstack("--help").stdout
    assert "For example:\n    archstack site inject-mpi /opt" in archstack("site", "inject-mpi", "--help").stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_that_a_page_shows_has_those_options_and_every_link_leads_somewhere(page):
    for line in re.findall(
        r"(?m)(?:^|[ /(])archstack ([a-z].*?)(?:$| [#|&>]|\))", commands_of(page).replace("\\\n", "")
    ):
        command, words = get_command(app), shlex.split(line)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {option for parameter in command.params for option in parameter.opts}
        assert command.name in ("eb", "overlay") or {word for word in words if re.match("--.", word)} <= known, line
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], (
            path,
            anchor,
        )


def test_the_command_reference_is_current():
    generated = succeeded(run([sys.executable, REPO / "scripts/command_reference.py"])).stdout
    assert generated == (REPO / "docs/reference/commands.md").read_text(), (
        "Run scripts/command_reference.py >docs/reference/commands.md"
    )


COMPLETING = {
    "bash": """source ~/.bash_completions/archstack.sh; COMP_WORDS=($0); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _archstack_completion archstack; echo ${COMPREPLY[@]}""",
    "zsh": """_arguments() { echo "$@"; }; compdef() { :; }; words=(${=0}); CURRENT=$#words
        source ~/.zfunc/_archstack; _archstack_completion""",
    "fish": "complete --do-complete $argv[1]",
}


@pytest.mark.parametrize("shell", COMPLETING)
def test_completion_offers_commands_recipes_and_targets(shell, tmp_path):
    write_tool(tmp_path / "bin", "archstack", f'exec {sys.executable} -P -m archstack "$@"')
    variables = {
        "HOME": tmp_path,
        "XDG_CONFIG_HOME": tmp_path / ".config",
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
    }
    # Not as the shell's last command, which would replace it before it could be recognised.
    succeeded(run([require(shell), "-c", "archstack --install-completion; true"], env=variables))
    for typed, offered in {
        "pub": "publish",
        "build LULESH-E": "LULESH-Enzyme",
        "build --target sapph": "sapphirerapids",
    }.items():
        assert offered in succeeded(run([shell, "-c", COMPLETING[shell], f"archstack {typed}"], env=variables)).stdout
