"""GPI-2, GaspiCxx and ComprEx."""

import os

import pytest

from archstack.stack.records import Record
from tests.support import REPO, is_alive, run, succeeded, wait_for

GPI = "GPI-2/1.5.1-GCC-12.3.0-ethernet"
GASPICXX = "GaspiCxx/1.1.0-GCC-12.3.0-ethernet"
COMPREX = "ComprEx/0-GCC-12.3.0-ethernet"
WITH_TENSORFLOW = f"{COMPREX}-TensorFlow-2.13.0"
LAUNCHER = ["bash", REPO / "easyblocks/gpi2.d/gaspi_run_local.sh"]


@pytest.mark.parametrize("fabric", ["ethernet", "infiniband"])
def test_each_fabric_is_chosen_and_linked_whatever_the_build_host_has(comprex, fabric):
    calls = comprex.commands(f"GPI-2/1.5.1/GCC-12.3.0-{fabric}", "gcc")
    (line,) = {call.text for call in calls if call.output == "gaspi.o"}
    assert all(word in line.split() for word in (f"-DFABRIC_{fabric}", "-fPIC", "-march=haswell"))
    calls = comprex.commands(f"GaspiCxx/1.1.0/GCC-12.3.0-{fabric}", "g++")
    assert ("ibverbs" in next(call for call in calls if call.output == "libGaspiCxx.so").text) == (fabric != "ethernet")
    assert not any("-Werror" in call.arguments for call in calls if call.output.endswith("runtime.cpp.o"))
    assert comprex.configuration(f"ComprEx/0/GCC-12.3.0-{fabric}")["LINK_IB"] == (
        "OFF" if fabric == "ethernet" else "ON"
    )


def test_all_three_launchers_are_installed(comprex):
    names = ["gaspi_run", "gaspi_run.slurm", "slurm.env", "gaspi_run_local"]
    assert all(os.access(comprex.prefix(GPI) / "bin" / name, os.X_OK) for name in names)


def test_comprex_works_from_its_prefix_alone(comprex, tmp_path):
    examples = "$EBROOTCOMPREX/share/comprex/examples"
    command = f"""g++ {examples}/example.cpp -lGaspiCxx -lGPI2 -Wl,-rpath,$LIBRARY_PATH -o own
        gaspi_run_local 2 ./own && gaspi_run_local 2 python {examples}/comprEx.py"""
    assert succeeded(comprex.run(command, COMPREX, cwd=tmp_path)).stdout == "+++ PASSED +++\n+++PASSED+++\n"


def test_lenet_gets_an_optimiser_for_its_tensorflow_and_hides_no_keras(comprex, tmp_path):
    result = comprex.run("python $EBROOTCOMPREX/share/comprex/LeNet/main.py", WITH_TENSORFLOW, cwd=tmp_path)
    assert succeeded(result).stdout == "[('gradient', 'variable')]\n"
    assert not (comprex.prefix(WITH_TENSORFLOW) / "python/keras").exists()
    assert not (comprex.prefix(COMPREX) / "lib/libtfGPIOps.so").exists()


def test_comprex_alone_is_marked_as_not_to_be_published(comprex):
    tree = comprex.stack.tree("x86_64/intel/haswell")
    assert [Record.load(tree, module).publishable for module in (GPI, GASPICXX, COMPREX)] == [True, True, False]
    assert "not to be published" in Record.load(tree, COMPREX).remarks


@pytest.mark.parametrize(
    ("module", "fault"),
    [
        (GPI, "STAND_IN_IS_WRONG"),
        (GASPICXX, "STAND_IN_IS_WRONG"),
        (COMPREX, "STAND_IN_IS_WRONG"),
        (COMPREX, "BINDING_IS_WRONG"),
        (WITH_TENSORFLOW, "OPERATION_IS_WRONG"),
    ],
)
@pytest.mark.thorough
def test_a_wrong_value_fails_the_check_although_the_program_exits_with_0(comprex, module, fault):
    step, _ = comprex.failure(module, **{fault: "1"})
    assert step == "sanitycheck"


def test_the_local_launcher_keeps_arguments_environment_and_every_ranks_output():
    script = 'echo "$GASPI_RANK/$GASPI_NRANKS $(wc -l <"$GASPI_MFILE") $KEPT $1"'
    result = run([*LAUNCHER, 3, "sh", "-c", script, "sh", "a; b"], env={"KEPT": "kept"})
    assert sorted(succeeded(result).stdout.splitlines()) == [f"{rank}/3 3 kept a; b" for rank in range(3)]
    assert run([*LAUNCHER, "two", "true"]).returncode == 2


def test_a_failed_rank_ends_the_others_and_gives_its_status(tmp_path):
    script = "[ $GASPI_RANK = 0 ] && echo $$ >pid && exec sleep 600; until [ -s pid ]; do sleep 0.05; done; exit 7"
    assert run([*LAUNCHER, 2, "sh", "-c", script], cwd=tmp_path, timeout=300).returncode == 7
    wait_for(lambda: not is_alive(int((tmp_path / "pid").read_text())))
