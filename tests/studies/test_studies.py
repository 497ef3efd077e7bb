"""Studies as data, how they are fitted to a machine, and how its cores are found."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archstack.errors import InputError
from archstack.studies.definition import Shape, built_in, find_study
from archstack.studies.machine import Machine
from archstack.studies.planning import fit
from archstack.studies.results import Host, Point, Results
from archstack.studies.tables import write_tables

SERIES = [series for name in built_in() for series in find_study(name).series]
MINE = "series:\n  - name: mine\n    codes: port\n    variant: omp-mpi\n    size: 4\n    cycles: 2\n"


def shapes(study, code, name=None):
    (series,) = (each for each in find_study(study).series if code in each.codes and name in (None, each.name))
    return series.shapes


def test_the_papers_matrices():
    assert shapes("omp-single", "cpp", "strong") == [Shape(1, threads, 96, 100) for threads in (1, *range(8, 65, 8))]
    assert [shape[1:3] for shape in shapes("ompOpt-single", "raja", "weak")] == [(1, 24), (8, 48), (27, 72), (64, 96)]
    assert shapes("omp-mpi", "raja") == [Shape(ranks, 2, 48, 100) for ranks in (1, 8, 27)]
    assert {shape.ranks * shape.size**3 for shape in shapes("ser-mpi-strong-scaling", "codipack")} == {192**3}
    assert [shapes("ser-mpi-weak-scaling", code)[-1].cycles for code in ("cpp", "lulesh.jl")] == [100, 10]
    assert len(shapes("thread-strong-scaling", "minibude.jl")) == 9
    assert all(any("port" in series.codes for series in find_study(name).series) for name in built_in())


@given(st.sampled_from(SERIES), st.integers(1, 300))
def test_a_fitted_series_fits_and_says_what_it_left_out(series, cores):
    fitted, reasons = fit(series, cores)
    assert all(shape.ranks * shape.threads <= cores for shape in fitted)
    assert len(set(fitted)) == len(fitted)
    assert bool(reasons) == bool(set(series.shapes) - set(fitted))
    if series.scaling == "strong":
        assert len({(shape.ranks * shape.size**3, shape.cycles) for shape in fitted}) == 1


def test_strong_scaling_over_threads_ends_at_the_machines_cores():
    assert [shape.threads for shape in fit(find_study("omp-single").series[0], 12)[0]] == [1, 2, 4, 8, 12]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (MINE + "    treads: 2\n", "line 7: unknown key 'treads'. Did you mean 'threads'"),
        (MINE + "    ranks: [1, 4]\n", "cannot run on 4 ranks"),
        (MINE + "    ranks: [1, 8]\n    threads: [1, 2, 3]\n", "Give them one length"),
        (MINE + "    threads: 2.5\n", "line 7: threads is '2.5'"),
        (MINE + "    threads: []\n", "at least one value"),
        (MINE.replace("omp-mpi", "ser-mpi") + "    threads: 2\n", "Choose another variant"),
        (MINE.replace("port", "codipack"), "codipack has no variant 'omp-mpi'"),
        (MINE.replace("mine", "../up"), "goes into file names"),
        (MINE.replace("    size: 4\n", ""), "size is missing"),
        (MINE + f"    threads: {list(range(1, 2002))}\n", "limit of 2000 points"),
        (MINE + MINE.removeprefix("series:\n"), "different names"),
        ("format: 2\n" + MINE, "Upgrade it"),
    ],
)
def test_a_bad_study_file_is_refused_with_its_cause(tmp_path, text, phrase):
    (tmp_path / "mine.yml").write_text(text)
    with pytest.raises(InputError) as caught:
        find_study(str(tmp_path / "mine.yml"))
    assert phrase in str(caught.value)


def test_one_thread_of_each_allowed_core_is_used_socket_by_socket(tmp_path):
    """Two sockets whose CPUs are numbered in turn, with the second hardware threads after all the first."""
    files = {"smt/active": "1", "intel_pstate/no_turbo": "1"}
    for cpu in range(8):
        files[f"cpu{cpu}/topology/physical_package_id"] = str(cpu % 2)
        files[f"cpu{cpu}/topology/thread_siblings_list"] = f"{cpu % 4},{cpu % 4 + 4}"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    machine = Machine.inspect(range(8), tmp_path)
    assert (machine.cpus, machine.host.cores, machine.host.smt, machine.host.turbo) == ([0, 2, 1, 3], 4, True, False)
    assert Machine.inspect([1, 5, 6], tmp_path).cpus == [6, 1]
    unknown = Machine.inspect([0, 1], tmp_path / "absent")
    assert (unknown.cpus, unknown.host.smt, unknown.host.turbo) == ([0, 1], None, None)


def test_results_txt_has_the_artifacts_rows_and_order_and_the_csv_no_formula(tmp_path):
    def point(code, series, mode, threads, seconds, **more):
        return Point(code, series, "strong", mode, 1, threads, 96, 8, seconds=seconds, **more)

    points = [
        point("cpp", "strong", "forward", 1, [5, 4, 9], flags="-march=x"),
        point("cpp", "strong", "gradient", 1, [220]),
        point("cpp", "strong", "forward", 8, [1], failure="=1+1"),
        point("cpp", "weak", "forward", 1, [2]),
        point("minibude", "strong", "forward", 1, [0.25]),
    ]
    write_tables(Results("omp-single", points), ["threads", "size"], tmp_path)
    assert (tmp_path / "cpp/results.txt").read_text() == "1,96, 5\n8,96,\n1,96, 220\n1,96, 2\n"
    assert (tmp_path / "minibude/results.txt").read_text() == "1,96, 250\n"
    assert all(cell in (tmp_path / "results.csv").read_text() for cell in (",'-march=x,", ",'=1+1,"))


@given(st.lists(st.floats(1e-6, 1e6), max_size=5), st.text(), st.none() | st.booleans())
def test_results_are_read_back_as_they_were_saved(tmp_path_factory, seconds, text, turbo):
    host = Host(text, text, 2, True, turbo)
    results = Results(text, [Point("port", text, "none", "forward", 1, 2, 3, 4, host=host, seconds=seconds)])
    path = tmp_path_factory.getbasetemp() / "results.json"
    results.save(path)
    assert Results.load(path) == results


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ('"format": 1', '"format": 2', "Upgrade archstack"),
        ('"format": 1', '"format": "1"', "its format is no number"),
        ('"ranks"', '"rank"', "it lacks 'points.0.ranks'"),
        ("0.5", "9" * 400, "holds no results"),
        ("0.5", "-1", "not positive"),
        ("0.5", "1e999", "not finite"),
    ],
)
def test_damaged_results_are_refused_with_the_cause(tmp_path, old, new, phrase):
    path = tmp_path / "results.json"
    Results("mine", [Point("port", "s", "none", "forward", 1, 1, 3, 4, seconds=[0.5])]).save(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=phrase):
        Results.load(path)


@pytest.mark.parametrize(
    ("program", "series", "phrase"),
    [
        ("{primal: a, time: 'took .*'}", "", "one pair of brackets"),
        ("{primal: a, time: '(took'}", "", "no regular expression"),
        ("{primal: 'a {sise}', time: '(.*)'}", "", "{sise} is no placeholder"),
        ("{primal: 'a | b', time: '(.*)'}", "", "no shell runs"),
        ("""{primal: 'a "b', time: '(.*)'}""", "", "no closing quotation"),
        ("{primal: 'a {size}', time: '(.*)'}", "", "Add `size`"),
        ("{primal: a, time: '(.*)'}", ", ranks: 3", "mpi: true"),
        ("{primal: a, time: '(.*)', unit: sec}", "", "ms"),
    ],
)
def test_a_mistake_in_a_users_own_program_is_named(tmp_path, program, series, phrase):
    (tmp_path / "mine.yml").write_text(f"programs:\n  mine: {program}\nseries:\n  - {{name: a, codes: mine{series}}}\n")
    with pytest.raises(InputError, match=re.escape(phrase)):
        find_study(str(tmp_path / "mine.yml"))
