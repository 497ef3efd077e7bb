"""Failed builds that are taken up again, with the base's compiler, CMake and make."""

import signal
import tarfile

import pytest

from archstack.stack.records import Record
from tests.support import run, start_archstack, succeeded, wait_for, write_recipe

COMMON = "x86_64/common"
# Each step notes in DIARY that it ran, and stops if a file of its name lies beside that.
PROJECT = """cmake_minimum_required(VERSION 3.20)
project(app C)
execute_process(COMMAND sh ${CMAKE_SOURCE_DIR}/step configure COMMAND_ERROR_IS_FATAL ANY)
add_library(slow SHARED slow.c)
add_custom_command(TARGET slow POST_BUILD COMMAND sh ${CMAKE_SOURCE_DIR}/step library)
add_executable(app main.c)
target_link_libraries(app slow)
add_custom_command(TARGET app PRE_LINK COMMAND sh ${CMAKE_SOURCE_DIR}/step program)
install(CODE "execute_process(COMMAND sh ${CMAKE_SOURCE_DIR}/step install COMMAND_ERROR_IS_FATAL ANY)")
install(TARGETS app slow)
"""
STEP = 'echo "$1" >>FOLDER/diary\nif [ -e "FOLDER/wait-$1" ]; then sleep 100; fi\n[ ! -e "FOLDER/stop-$1" ]\n'


class Project:
    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder
        self.name = "Resumed" + "".join(filter(str.isalnum, folder.name[-12:]))
        self.module = f"{self.name}/1.0-GCCcore-12.3.0"
        self.pack(answer=41)
        self.write()

    def pack(self, answer):
        files = {"CMakeLists.txt": PROJECT, "step": STEP.replace("FOLDER", str(self.folder))}
        files["slow.c"] = f"int answer(void) {{ return {answer}; }}\n"
        files["main.c"] = '#include <stdio.h>\nint answer(void);\nint main(void) { printf("%d\\n", answer()); }\n'
        (self.folder / "app").mkdir(exist_ok=True)
        for name, text in files.items():
            (self.folder / "app" / name).write_text(text)
        with tarfile.open(self.folder / "app.tar.gz", "w:gz") as archive:
            archive.add(self.folder / "app", "app")

    def write(self, extra="", expected=42):
        # The edit would give another answer if it were made twice.
        body = f"""sources = ['app.tar.gz']
builddependencies = [('CMake', '3.26.3')]
source_edits = {{'slow.c': [('return', 'return 1 +')]}}
sanity_check_paths = {{'files': ['bin/app'], 'dirs': []}}
sanity_check_commands = ['app | grep -x {expected}']
{extra}"""
        toolchain = "{'name': 'GCCcore', 'version': '12.3.0'}"
        self.recipe = write_recipe(self.folder, self.name, body, "CMakeMake", toolchain, "-GCCcore-12.3.0")

    def build(self, *options):
        """Return the command's result, and the steps that ran."""
        (self.folder / "diary").write_text("")
        result = self.stack.archstack("build", self.recipe, "--target=generic", "--rebuild", *options)
        return result, (self.folder / "diary").read_text().split()

    def fail_in(self, step):
        (self.folder / f"stop-{step}").touch()
        result, _ = self.build()
        (self.folder / f"stop-{step}").unlink()
        assert result.returncode == 1
        return result.stderr

    @property
    def record(self):
        return Record.load(self.stack.tree(COMMON), self.module)


@pytest.fixture
def project(base_stack, tmp_path, signals):
    return Project(base_stack, tmp_path)


@pytest.mark.parametrize(
    ("stop", "step", "repeated"),
    [
        ("configure", "configure", ["configure", "library", "program", "install"]),
        ("program", "build", ["program", "install"]),
        ("install", "install", ["install"]),
    ],
)
def test_a_build_goes_on_from_its_failing_step_and_gives_a_whole_installation(project, stop, step, repeated):
    assert f"To carry on from the step {step}, add --resume" in project.fail_in(stop)
    result, steps = project.build("--resume")
    assert f"it was resumed at the step {step}" in succeeded(result).stderr
    assert steps == repeated
    assert (project.record.resumed_at, project.record.audit, project.record.evidence) == (step, "passed", "tested")
    assert run([project.stack.tree(COMMON).installation(project.module) / "bin/app"]).stdout == "42\n"
    assert not list(project.stack.layout.work.rglob(f"*{project.name}*/*/progress.json"))


@pytest.mark.thorough
def test_a_corrected_sanity_check_costs_no_compilation(project):
    project.write(expected=43)
    assert "step: sanity" in project.build()[0].stderr
    project.write(expected=42)
    result, steps = project.build("--resume")
    succeeded(result)
    assert steps == ["install"]


@pytest.mark.parametrize("change", ["options", "source", "no request"])
@pytest.mark.thorough
def test_nothing_is_kept_that_was_compiled_from_other_inputs(project, change):
    project.fail_in("install")
    if change == "options":
        project.write("configopts = '-DCMAKE_BUILD_TYPE=Debug'")
    elif change == "source":
        project.pack(answer=6)
        project.write(expected=7)
    result, steps = project.build(*([] if change == "no request" else ["--resume"]))
    assert ("it was built from the start, because" in succeeded(result).stderr) == (change != "no request")
    assert steps == ["configure", "library", "program", "install"]
    assert project.record.resumed_at is None


def test_an_interrupted_build_is_resumed_too(project, tmp_path):
    (tmp_path / "wait-program").touch()
    (tmp_path / "diary").touch()
    arguments = ["build", project.recipe, "--target=generic", "--rebuild", "--root", project.stack.root]
    process = start_archstack(*arguments, output=tmp_path / "output")
    wait_for(lambda: "program" in (tmp_path / "diary").read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 130
    (tmp_path / "wait-program").unlink()
    result, steps = project.build("--resume")
    succeeded(result)
    assert steps == ["program", "install"]
