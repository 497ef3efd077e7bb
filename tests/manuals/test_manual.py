"""The manual's commands, run as they are written."""

import os
import re
import shlex
import shutil
import sys

import pytest
from typer.main import get_command

from archstack.cli.help_pages import GROUPS
from archstack.cli.main import app
from tests.binaries import Server
from tests.manual import commands_of, lines_missing_from
from tests.support import PORT, REPO, archstack, require, require_overlays, run, succeeded, write_recipe, write_tool

PAGES = [*sorted(REPO.glob("*.md")), *sorted(REPO.glob("docs/**/*.md"))]


def test_output_that_a_page_shows_must_have_been_printed():
    page = "```sh\nrun\n```\n\n```text\nbuilt  A/1.0 in x86_64/amd/zen5 in 3 s\nit passed\n```\n"
    assert lines_missing_from("built A/1.0 in x86_64/intel/haswell in 12 s\nit failed", page) == ["it passed"]


@pytest.mark.parametrize(
    ("shown", "printed", "agrees"),
    [
        ("Gradient = 1.982252830e-01", "Gradient = 1.982252829e-01", True),
        ("Gradient = 1.982252830e-01", "Gradient = 1.982253830e-01", False),
        ("Gradient = 1.982252830e-01", "Gradient = 1.982252830e-02", False),
        ("Sum = 5050", "Sum = 50500", False),
        ("Sum = 5050", "Sum = 5050.5", False),
        ("It is at revision 1.", "It is at revision 2.", False),
        ("add Tool/1.0", "add Tool/2.0", False),
        ("9 installations, 0 faults", "8 installations, 1 faults", False),
        ("9 installations, 1.05 GB", "8 installations, 900 MB", True),
    ],
)
def test_a_value_must_be_as_it_is_shown_unless_it_depends_on_the_machine(shown, printed, agrees):
    assert (lines_missing_from(printed, f"```sh\nrun\n```\n\n```text\n{shown}\n```\n") == []) == agrees


def test_the_readme(reader, quick_stack):
    output = reader.follow(
        "README.md", stack=quick_stack, replacing=[("scripts/test ", ": "), ("build LZO", "build LZO --dry-run")]
    )
    assert "LZO-2.10-GCCcore-12.3.0.eb" in output
    assert output.count("Verification PASSED") == 2
    assert "detected cpu:" in output


def test_a_cluster_user(reader, quick_stack):
    output = reader.follow("docs/guides/using.md", stack=quick_stack)
    assert "Verification PASSED" in output
    assert "pi = 3.14159265" in output


@pytest.mark.thorough
def test_a_researcher(reader, quick_stack, tuned):
    # Other tests may have added trees.
    changes = [("status quick", f"status quick --target {tuned},generic")]
    output = reader.follow("docs/guides/researching.md", stack=quick_stack, replacing=changes)
    assert "rank 0: slope 2.53020434, exactly 2.53020434" in output
    assert "pi = 3.14159265" in output
    assert "report/report.html" in output


def test_the_enzyme_tutorial(reader, quick_stack, tmp_path):
    output = reader.follow("docs/guides/enzyme.md", stack=quick_stack)
    assert "reverse 12, forward 12" in output
    assert "d energy / d x[1] = 0.07700375, exactly 0.07700375" in output
    assert output.count("the gradient agrees") == 5
    whole_tape, with_checkpoints = map(int, re.findall(r"du\[50\] = 0.486056, in (\d+) MiB", output))
    assert with_checkpoints < whole_tape / 4
    assert "the rule ran 2 times" in output
    assert re.search(r"heat: threads \(strong scaling\)(.*\n)+gradient +1 ", output)
    kernel = (tmp_path / "clone/kernel.ptx").read_text()
    assert ".entry forces" in kernel
    assert "enzyme" not in kernel


@pytest.mark.thorough
def test_a_contributor(reader, quick_stack, tmp_path):
    assert "1 built" in reader.follow("docs/guides/contributing.md", stack=quick_stack)
    assert "| `Pi/1.0-clompi-15.0.7` | tested |" in (tmp_path / "clone/docs/packages/evidence.md").read_text()


@pytest.mark.thorough
def test_a_maintainer_publishes_goes_back_and_promotes(reader, tmp_path):
    """With one small recipe; tests/publishing takes the whole quick stack the same way."""
    require_overlays()
    require("ssh-keygen")
    changes = [("/sw/stack", f"{tmp_path}/stack"), ("build quick", f"build {write_recipe(tmp_path, 'Small')}")]
    changes += [(f"{PORT} in x86_64/generic", "Small/1.0 in x86_64/common"), ("LULESH-Enzyme", "Small")]
    # As after an upgrade, the init files have changed by the time that they are published alone.
    changes += [("--in init-workspace init", "--in init-workspace $(echo >>init/select.sh) init")]
    # It has no CPU tree to export.
    changes += [("archstack export", ":")]
    reader.follow("docs/guides/publishing.md", "docs/guides/versions.md#In a published stack", replacing=changes)
    assert (tmp_path / "stack/latest").resolve().name == "2028.06"


@pytest.mark.thorough
def test_one_keeps_a_mirror_and_another_pulls_from_it(reader, quick_stack, signer, tmp_path):
    page = "docs/guides/mirrors.md"
    # What other tests have added to the stack has no checksums, so it could not be packed.
    wanted = {job["module"] for job in quick_stack.build_report("quick", "--dry-run").values()}
    installed = {module for tree in quick_stack.layout.installed_trees() for module in tree.installed_modules()}
    tidying = "".join(f"archstack remove {module} --yes --with-dependants || true\n" for module in installed - wanted)
    reader.follow(
        f"{page}#Keeping a mirror",
        f"{page}#The catalogue",
        stack=quick_stack,
        replacing=[("/srv/www", f"{tmp_path}/www")],
        before=f"{tidying}cp {signer.key} {signer.allowed} .",
    )
    assert "LULESH-Enzyme" in (reader.clone / "catalogue/index.html").read_text()
    server = Server(tmp_path / "www")
    try:
        reader.follow(f"{page}#In three commands", replacing=[("https://software.example.org", server.url)])
    finally:
        server.stop()


def test_a_site_connects_its_drivers_and_its_mpi(reader, quick_stack, tmp_path):
    require("mpirun.openmpi")
    # Any real library will do for a driver's.
    for name in ("libcuda.so.1", "libamdhip64.so.6"):
        shutil.copy("/usr/lib/x86_64-linux-gnu/libm.so.6", tmp_path / name)
    write_tool(
        reader.tools, "ldconfig", f'printf "1 libs\\n\\tlibcuda.so.1 (libc6,x86-64) => {tmp_path}/libcuda.so.1\\n"'
    )
    # test_gpu_stack.py installs CUDA.
    changes = [("/opt/rocm/lib", str(tmp_path)), ("archstack site install-cuda", ":")]
    changes += [("/opt/openmpi-4.1.8/", "/usr/..."), ("/usr/...lib/", "/usr/..."), ("/opt/openmpi-4.1.8", "/usr")]
    assert "libamdhip64.so.6" in reader.follow("docs/guides/site.md", stack=quick_stack, replacing=changes)


def test_a_failed_build_is_mended_and_resumed(reader):
    output = reader.follow("docs/guides/failed-builds.md", replacing=[("# fails", "|| echo status $?")])
    for phrase in ("FAILED Greet/1.0", "step: sanitycheck", "status 1", "1 built"):
        assert phrase in output


@pytest.mark.thorough
def test_next_years_version(reader, tmp_path):
    recipe = write_recipe(tmp_path, "Small")
    reader.follow(
        "docs/guides/versions.md#In the root where you build",
        replacing=[("archstack build quick", f"archstack build {recipe}; archstack build {recipe}")],
    )
    assert (tmp_path / "home/.local/share/archstack/latest").resolve().name == "2028.06"


@pytest.mark.parametrize(
    ("page", "replacing", "phrase"),
    [
        ("upgrading", [("git pull", ":")], "current  OpenMPI/4.1.6-prebuilt in x86_64/common"),
        ("upkeep", [], "GROMACS"),
        ("compiling", [], "pi = 3.14159265"),
        pytest.param("coming-from", [], "LZO/2.10-GCCcore-12.3.0 in x86_64/", marks=pytest.mark.thorough),
    ],
)
def test_a_guide_on_the_quick_stack(reader, quick_stack, page, replacing, phrase):
    assert phrase in reader.follow(f"docs/guides/{page}.md", stack=quick_stack, replacing=replacing)


@pytest.mark.thorough
def test_a_target_is_added(reader, quick_stack):
    # Another test may have built it already.
    tidying = "for name in buildenv LULESH-Enzyme; do archstack remove $name --target haswell --yes || true; done"
    assert f"passed   {PORT} gradient" in reader.follow(
        "docs/guides/adding-a-target.md", stack=quick_stack, before=tidying
    )


@pytest.mark.thorough
def test_a_site_starts_its_repository(reader):
    assert "passed   Hello/1.0-GCCcore-12.3.0" in reader.follow("docs/guides/repository.md")


def test_help_lists_every_command_in_one_group_and_gives_an_example():
    assert sorted(name for names in GROUPS.values() for name in names) == sorted(get_command(app).commands)
    assert "For researchers:\n  bench " in archstack("--help").stdout
    assert "For example:\n    archstack site inject-mpi /opt" in archstack("site", "inject-mpi", "--help").stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_that_a_page_shows_has_those_options_and_every_link_leads_somewhere(page):
    for line in re.findall(
        r"(?m)(?:^|[ /(])archstack ([a-z].*?)(?:$| [#|&>]|\))", commands_of(page.read_text()).replace("\\\n", "")
    ):
        command, words = get_command(app), shlex.split(line.partition(" -- ")[0])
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
