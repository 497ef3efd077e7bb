"""`archstack report` on outputs that are named and laid out as the artifact's scripts do it."""

import pytest

from archstack.errors import InputError
from archstack.report import inputs
from archstack.report.ratios import grouped
from archstack.studies.results import Results


def lulesh(code, seconds, ranks=1, size=48, cycles=100, energy="5.417664e+06"):
    grind = 1e6 * seconds / size**3 / cycles
    overall = grind / ranks if code in ("raja", "codipack") else seconds
    digits = {"cpp": ".2g", "port": ".9f"}.get(code, ".2f")
    return (
        f"Running problem size {size}^3 per domain until completion\nRun completed:\n   Problem size = {size}\n"
        f"   MPI tasks = {ranks}\n   Iteration count = {cycles}\n   Final Origin Energy = {energy}\n"
        f"        MaxRelDiff = -nan\n\nElapsed time = {seconds:{digits}} (s)\n"
        f"Grind time (us/z/c) = {grind:.8g} (per dom)  ( {overall:.8g} overall)\n"
        f"FOM = {1000 * ranks / grind:.8g} (z/s)\n"
    )


def bude(milliseconds, percent="0.003"):
    return f"Poses     : 884736\n- Average time:   {milliseconds} ms\n\nLargest difference was {percent}%.\n"


def read(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return inputs.read_studies([folder])


@pytest.mark.parametrize(
    ("code", "primal", "gradient", "numbers", "expected"),
    [
        ("cpp", "omp-single_forward", "omp-single_gradient", "8_100_48", (1, 8, 48, 100)),
        ("cpp", "ser-mpi_forward", "ser-mpi_gradient", "8_100_48", (8, 1, 48, 100)),
        ("cpp", "omp-mpi-forward", "omp-mpi-gradient", "27_2_100_48", (27, 2, 48, 100)),
        ("port", "omp-mpi-forward", "omp-mpi-gradient", "27_2_100_48", (27, 2, 48, 100)),
        ("codipack", "ser-mpi_forward", "ser-mpi_gradient", "8_10_96", (8, 1, 96, 10)),
        ("codipack", "ser-mpi_forward", "ser-mpi_gradient", "1_10_96", (1, 1, 96, 10)),
        ("raja", "omp-single", "omp-single-gradient", "8_100_96", (1, 8, 96, 100)),
        ("raja", "ompOpt-single", "ompOpt-single-gradient", "8_100_96", (1, 8, 96, 100)),
        ("raja", "omp-mpi", "omp-mpi-gradient", "8_2_100_48", (8, 2, 48, 100)),
        ("raja", "ser-mpi", "ser-mpi-grad", "8_100_48", (8, 1, 48, 100)),
        ("lulesh.jl", "ser-mpi", "ser-mpi--enzyme", "8_96", (8, 1, 96, 10)),
        ("minibude", "omp-single-forward", "omp-single-gradient", "8_100_96", (1, 8, 96, 100)),
        ("minibude.jl", "omp-single-false", "omp-single-true", "8_8", (1, 8, 0, 8)),
    ],
)
def test_every_name_gives_its_code_mode_and_arguments(tmp_path_factory, code, primal, gradient, numbers, expected):
    ranks, _, size, cycles = expected
    text = bude(217300.0) if "bude" in code else lulesh(code, 217.3, ranks, size, cycles)
    assert code != "cpp" or "2.2e+02" in text
    # Each is read alone, in a folder whose name gives no hint.
    for mode, stem in (("forward", primal), ("gradient", gradient)):
        ((point,),) = (study.points for study in read(tmp_path_factory.mktemp("x"), {f"{stem}_{numbers}.txt": text}))
        assert (point.code, point.mode, point.ranks, point.threads, point.size, point.cycles) == (code, mode, *expected)
        assert point.median == pytest.approx(217.3)


def test_one_folder_holds_a_strong_and_a_weak_series_that_share_a_run(tmp_path):
    runs = [(1, 96), (8, 96), (64, 96), (1, 24), (8, 48), (27, 72), (3, 11)]
    (study,) = read(tmp_path, {f"omp-single_forward_{t}_100_{s}.txt": lulesh("cpp", 5, size=s) for t, s in runs})
    series = grouped(study.points, lambda point: point.scaling)
    assert {scaling: sorted((each.threads, each.size) for each in points) for scaling, points in series.items()} == {
        "strong": [(1, 96), (8, 96), (64, 96)],
        "weak": [(1, 24), (8, 48), (27, 72), (64, 96)],
        "none": [(3, 11)],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no Final Origin Energy"),
        ("\0\0", "is not text"),
        (lulesh("raja", 9, 8, energy="-nan"), "gives nan"),
        (lulesh("raja", 9, 8).partition("Elapsed")[0], "no usable time"),
        (lulesh("raja", 9, 1), "reports 1 MPI tasks of size 48, unlike its name"),
    ],
)
def test_a_run_that_went_wrong_is_a_failed_point_of_its_neighbours_code(tmp_path, text, cause):
    files = {"omp-mpi-gradient_8_2_100_48.txt": text, "omp-mpi_8_2_100_48.txt": lulesh("raja", 3, 8)}
    failed, good = read(tmp_path, files)[0].points
    assert (failed.code, failed.median, good.failure) == ("raja", None, None)
    assert cause in failed.failure


def test_wrong_minibude_energies_fail_although_the_program_succeeds(tmp_path):
    (study,) = read(tmp_path, {"omp-single-forward_1_8_96.txt": bude(5.0, "12.500")})
    assert "12.5 % from the deck's energies" in study.points[0].failure


def test_a_tree_gives_one_study_for_each_experiment_and_counts_nothing_twice(tmp_path):
    Results("stored", []).save(tmp_path / "ours/results.json")
    files = {"ours/port/ser-mpi_forward_1_100_48.txt": lulesh("port", 1)}
    for code, folder in (("cpp", "LULESH-CPP"), ("codipack", "CODI-LULESH")):
        for ranks, size in ((1, 96), (8, 48)):
            for experiment, edge in (("strong", size), ("weak", 48)):
                name = f"{folder}/bench/ser-mpi-{experiment}-scaling/ser-mpi_forward_{ranks}_100_{edge}.txt"
                files[name] = lulesh(code, 2, ranks, edge)
    (tmp_path / "loop").symlink_to(tmp_path)
    studies = read(tmp_path, files)
    assert [(each.study, sorted((point.code, point.scaling) for point in each.points)) for each in studies] == [
        ("stored", []),
        ("ser-mpi-strong-scaling", [("codipack", "strong")] * 2 + [("cpp", "strong")] * 2),
        ("ser-mpi-weak-scaling", [("codipack", "weak")] * 2 + [("cpp", "weak")] * 2),
    ]


def test_the_summary_alone_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"results\.txt alone gives no modes"):
        read(tmp_path, {"results.txt": "1,2,48, 4\n"})


def test_outputs_past_the_limit_are_refused(tmp_path):
    with (tmp_path / "ser-mpi_1_48.txt").open("wb") as file:
        file.truncate(inputs.MAX_OUTPUT_BYTES + 1)
    with pytest.raises(InputError, match="limit of 16 MiB"):
        inputs.read_studies([tmp_path])
