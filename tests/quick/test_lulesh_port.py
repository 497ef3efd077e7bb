"""The LULESH port as installed: reference results, gradients, output and bad input, for tuned and generic builds."""

import itertools
import math
import re

import pytest

BOTH_TARGETS = pytest.mark.parametrize("target", [None, "generic"], ids=["tuned", "generic"])

# LULESH 2.0's results, by global edge: options, cycles, final origin energy.
REFERENCE_RUNS = {
    5: ("", "72", "7.853665e+03"),
    10: ("", "231", "2.720531e+04"),
    30: ("", "932", "2.025075e+05"),
    48: ("-i 100", "100", "5.417664e+06"),
}
# Central differences of an independent implementation, by global edge: cycles, final origin energy, dE/dE0.
REFERENCE_GRADIENTS = {
    6: (20, "3.504293e+04", 1.9822528e-01),
    10: (50, "8.104796e+04", 1.4179837e-01),
}
BUILDS = ["-".join(words) for words in itertools.product(["ser", "omp", "ompOpt"], ["single", "mpi"])]


def launch(stack, program, options, *, ranks=1, threads=1, target=None):
    mpirun = f"mpirun -n {ranks} --bind-to none " if "-mpi-" in program else ""
    # Ranks and threads outnumber the cores, so idle threads must sleep instead of spinning.
    variables = f"OMP_NUM_THREADS={threads} OMP_WAIT_POLICY=passive"
    return stack.run(f"{variables} {mpirun}{program}.exe {options}", target=target)


def output_of(stack, program, options, **how):
    result = launch(stack, program, options, **how)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def field(output, label):
    values = re.findall(rf"^\s*{re.escape(label)}\s*[=:]\s*(\S+)", output, re.MULTILINE)
    assert len(values) == 1, f"expected one {label!r} in:\n{output}"
    return values[0]


def number(output, label):
    return float(field(output, label))


def outcome(output):
    return field(output, "Iteration count"), field(output, "Final Origin Energy")


def the_error(result, status):
    assert result.returncode == status, result.stdout + result.stderr
    assert "Run completed" not in result.stdout
    messages = re.findall(r"^lulesh-port: error: (.*)$", result.stderr, re.MULTILINE)
    assert len(messages) == 1, result.stderr
    return messages[0]


@BOTH_TARGETS
@pytest.mark.parametrize("edge", REFERENCE_RUNS)
def test_reference_energies(quick_stack, target, edge):
    options, cycles, energy = REFERENCE_RUNS[edge]
    output = output_of(quick_stack, "ser-single-forward", f"-s {edge} {options}", target=target)
    assert outcome(output) == (cycles, energy)
    assert number(output, "MaxRelDiff") < 1e-8


@BOTH_TARGETS
@pytest.mark.parametrize("build", BUILDS)
def test_every_primal_gives_the_reference_on_eight_ranks_or_one(quick_stack, target, build):
    ranks, size = (8, 5) if "mpi" in build else (1, 10)
    output = output_of(quick_stack, f"{build}-forward", f"-s {size}", ranks=ranks, threads=2, target=target)
    assert outcome(output) == REFERENCE_RUNS[10][1:]
    assert field(output, "MPI tasks") == str(ranks)


@BOTH_TARGETS
@pytest.mark.thorough
def test_27_ranks_equal_one(quick_stack, target):
    # To the stop time, so that the blast crosses the middle rank, which has a neighbour on every side.
    alone = output_of(quick_stack, "ser-single-gradient", "-s 9 --verify", target=target)
    primal = output_of(quick_stack, "ser-mpi-forward", "-s 3", ranks=27, target=target)
    gradient = output_of(quick_stack, "ser-mpi-gradient", "-s 3 --verify", ranks=27, target=target)
    assert outcome(primal) == outcome(gradient) == outcome(alone)
    assert number(gradient, "Gradient dE/dE0") == pytest.approx(number(alone, "Gradient dE/dE0"), rel=1e-8)


@pytest.mark.parametrize("size", [1, 8, 9], ids=["one-zone", "full-lanes", "padded-lanes"])
@pytest.mark.thorough
def test_ranks_meet_correctly_wherever_a_row_ends(quick_stack, size):
    alone = output_of(quick_stack, "ser-single-gradient", f"-s {2 * size} --verify")
    split = output_of(quick_stack, "ser-mpi-gradient", f"-s {size} --verify", ranks=8)
    assert outcome(split) == outcome(alone)
    assert number(split, "Gradient dE/dE0") == pytest.approx(number(alone, "Gradient dE/dE0"), rel=1e-8)


@pytest.mark.parametrize(("size", "threads"), [(16, 2), (25, 3)])
@pytest.mark.thorough
def test_threads_that_run_as_waves_meet_correctly(quick_stack, size, threads):
    # The blast crosses every seam. With one thread more, the slabs are too thin, and the stages run one by one.
    alone, waves, stages = (
        output_of(quick_stack, "omp-single-gradient", f"-s {size}", threads=count)
        for count in (1, threads, threads + 1)
    )
    for output in (waves, stages):
        assert outcome(output) == outcome(alone)
        assert number(output, "Adjoint checksum") == pytest.approx(number(alone, "Adjoint checksum"), rel=1e-8)
        assert number(output, "MaxAbsDiff") < 1e-8


def test_the_adjoint_crosses_the_seam_between_two_waves(quick_stack):
    alone, waves = (output_of(quick_stack, "omp-single-gradient", "-s 16 --verify", threads=count) for count in (1, 2))
    assert number(waves, "Gradient dE/dE0") == pytest.approx(number(alone, "Gradient dE/dE0"), rel=1e-8)


@BOTH_TARGETS
@pytest.mark.parametrize("build", ["omp", "ompOpt"])
def test_thread_counts_agree(quick_stack, target, build):
    # 16 threads are more than there are planes.
    one, *others = (
        output_of(quick_stack, f"{build}-single-gradient", "-s 11 --verify", threads=threads, target=target)
        for threads in (1, 2, 16)
    )
    assert [field(output, "Num threads") for output in (one, *others)] == ["1", "2", "16"]
    for output in others:
        assert outcome(output) == outcome(one)
        assert number(output, "Gradient dE/dE0") == pytest.approx(number(one, "Gradient dE/dE0"), rel=1e-8)


@BOTH_TARGETS
@pytest.mark.parametrize("edge", REFERENCE_GRADIENTS)
@pytest.mark.parametrize("build", BUILDS)
def test_reference_gradients(quick_stack, target, edge, build):
    cycles, energy, derivative = REFERENCE_GRADIENTS[edge]
    ranks, size = (8, edge // 2) if "mpi" in build else (1, edge)
    options = f"-s {size} -i {cycles} --verify"
    output = output_of(quick_stack, f"{build}-gradient", options, ranks=ranks, threads=2, target=target)
    assert outcome(output) == (str(cycles), energy)
    assert re.search(r"^Gradient dE/dE0 = \d\.\d{9}e[-+]\d\d$", output, re.MULTILINE)
    assert number(output, "Gradient dE/dE0") == pytest.approx(derivative, rel=1e-6)
    assert number(output, "Central difference") == pytest.approx(derivative, rel=1e-6)


@pytest.mark.parametrize(("program", "ranks"), [("ser-single-gradient", 1), ("ser-mpi-gradient", 8)])
def test_verify_fails_when_the_difference_disagrees(quick_stack, program, ranks):
    coarse = "-s 3 -i 20 -q --verify --verify-step 0.5"
    result = launch(quick_stack, program, coarse, ranks=ranks)
    assert result.returncode == 1
    assert "Verification FAILED" in result.stdout
    assert number(result.stdout, "Relative difference") > 1e-6
    assert "Verification PASSED" in output_of(quick_stack, program, f"{coarse} --verify-tolerance 0.5", ranks=ranks)


def test_verify_shortens_a_step_that_crosses_a_jump_in_the_method(quick_stack):
    assert launch(quick_stack, "ser-single-gradient", "-s 14 --verify --verify-step 1e-6").returncode == 1
    assert "(relative step 1e-07)" in output_of(quick_stack, "ser-single-gradient", "-s 14 --verify")


def test_nan_never_verifies(quick_stack):
    # Too small a step to change E0 makes the difference 0 / 0.
    options = "-s 3 -i 5 --verify --verify-step 1e-30 --verify-tolerance 0.9"
    result = launch(quick_stack, "ser-single-gradient", options)
    assert math.isnan(number(result.stdout, "Central difference"))
    assert result.returncode == 1


def test_the_gradient_benchmark_runs_a_real_adjoint(quick_stack):
    serial = output_of(quick_stack, "ser-single-gradient", "-s 10")
    hybrid = output_of(quick_stack, "omp-mpi-gradient", "-s 5", ranks=8, threads=2)
    shorter = output_of(quick_stack, "ser-single-gradient", "-s 10 -i 230")
    assert outcome(serial) == outcome(hybrid) == REFERENCE_RUNS[10][1:]
    checksum = number(serial, "Adjoint checksum")
    assert number(hybrid, "Adjoint checksum") == pytest.approx(checksum, rel=1e-8)
    assert number(shorter, "Adjoint checksum") != pytest.approx(checksum, rel=1e-8)


def test_output_names_the_port_and_its_timings_are_consistent(quick_stack):
    output = output_of(quick_stack, "omp-mpi-forward", "-s 4 -i 3 -p", ranks=8)
    assert output.startswith("archstack LULESH port")
    assert re.findall(r"^cycle = (\d+),", output, re.MULTILINE) == ["1", "2", "3"]
    assert "nan" not in output
    assert (field(output, "Problem size"), field(output, "Num processors")) == ("4", "8")
    seconds, zone_cycles = number(output, "Elapsed time"), 4**3 * 3
    assert number(output, "Grind time (us/z/c)") == pytest.approx(1e6 * seconds / zone_cycles, rel=1e-3)
    assert number(output, "FOM") == pytest.approx(8 * zone_cycles / (1000 * seconds), rel=1e-3)


def test_quiet_prints_only_the_verification(quick_stack):
    assert output_of(quick_stack, "ser-single-gradient", "-s 3 -q -p") == ""
    assert output_of(quick_stack, "ser-single-gradient", "-s 3 -q --verify").startswith("Gradient dE/dE0 = ")


def test_region_options_are_ignored_and_help_says_so(quick_stack):
    assert outcome(output_of(quick_stack, "ser-single-forward", "-s 5 -r 11 -b 0 -c 2")) == REFERENCE_RUNS[5][1:]
    assert re.search(r"-r N, -b N, -c N +accepted and ignored", output_of(quick_stack, "ser-single-forward", "-h"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-x", "unknown option '-x'; -h lists"),
        ("-s", "-s needs a value; give an integer from 1 to 1000"),
        ("-s ten", "-s cannot be 'ten'; give an integer from 1 to 1000"),
        ("-s 5x", "-s cannot be '5x'"),
        ("-s 0", "-s cannot be '0'"),
        ("-s -4", "-s cannot be '-4'"),
        ("-s 1001", "from 1 to 1000"),
        ("-s 99999999999999999999", "from 1 to 1000"),
        ("-i 0", "-i cannot be '0'"),
        ("-r many", "-r cannot be 'many'"),
        ("--q-limit nan", "--q-limit cannot be 'nan'"),
        ("--verify", "run a *-gradient.exe"),
        ("--verify-step 1e-4", "add --verify"),
    ],
)
def test_bad_options(quick_stack, options, message):
    assert message in the_error(launch(quick_stack, "ser-single-forward", options), 2)


@pytest.mark.parametrize(
    ("ranks", "options", "message"),
    [(2, "-s 4", "must be a cube, and 2 is not; use 1 or 8"), (8, "-s 0", "-s cannot be '0'")],
)
def test_bad_input_is_reported_once_for_all_ranks(quick_stack, ranks, options, message):
    assert message in the_error(launch(quick_stack, "ser-mpi-forward", options, ranks=ranks), 2)


@pytest.mark.parametrize("size", [200, 1000])
def test_memory_that_cannot_be_had(quick_stack, size):
    message = the_error(quick_stack.run(f"ulimit -v 500000; ser-single-forward.exe -s {size} -i 1"), 2)
    assert "not enough memory" in message
    assert "use a smaller -s" in message


@pytest.mark.parametrize(("program", "ranks"), [("ser-single-forward", 1), ("omp-mpi-gradient", 8)])
def test_too_much_viscosity_ends_every_rank(quick_stack, program, ranks):
    result = launch(quick_stack, program, "-s 5 --q-limit 1", ranks=ranks, threads=2)
    assert "artificial viscosity" in the_error(result, 1)
