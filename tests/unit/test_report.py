"""`archstack report` on a study's results: the ratios, the table, the page and the program."""

import base64
import html.parser
import io
import json
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from archstack.errors import InputError
from archstack.plumbing.console import printable
from archstack.report import inputs, paper
from archstack.report.document import write_files
from archstack.report.page import report_files
from archstack.report.panels import panels_of
from archstack.report.ratios import rows_of
from archstack.report.table import table_text, tables
from archstack.report.text import number
from archstack.studies.results import MODES, Host, Point, Results
from tests.support import REPO, archstack, run

HOST = Host("node1", "Some CPU", 2, smt=True, turbo=False)
GENERIC, ZEN = "x86_64/generic", "x86_64/amd/zen3"
HOSTILE = "$\\frac{$ <script>alert(1)</script> \x1b[2J\n\u202e\ud800 _\u4e2d"


def point(*seconds, **fields):
    usual = Point("port", "threads", "strong", "forward", 1, 1, 10, 100, ZEN, "LULESH/1", flags="-O3", host=HOST)
    return replace(usual, seconds=list(seconds), **fields)


def values(points, ratio):
    return [found and pytest.approx(found.value) for row in rows_of(points) for found in [getattr(row, ratio)]]


def port_study():
    points = []
    for mode, cost in zip(MODES, (1, 4), strict=True):
        flat = {"mode": mode, "scaling": "none", "peak_kib": 1000 * cost}
        points += [point(cost * t, series="targets", target=tree, **flat) for tree, t in ((ZEN, 1), (GENERIC, 3))]
        points += [point(cost / threads, cost, mode=mode, threads=threads) for threads in (1, 2)]
        points += [point(cost * size, series="sizes", size=size, **flat) for size in (30, 48, 65)]
        points += [point(cost * cycles, series="cycles", cycles=cycles, **flat) for cycles in (10, 100)]
    return Results("port", points)


def saved(folder, results):
    results.save(folder / "results.json")
    return folder


def test_strong_scaling_divides_the_times():
    points = [point(8), point(1, 2, 9, ranks=8, size=5)]
    assert (values(points, "speedup"), values(points, "efficiency")) == ([1, 4], [1, 0.5])


@pytest.mark.parametrize("larger", [{"ranks": 8}, {"threads": 8, "size": 20}])
def test_weak_scaling_counts_the_added_work(larger):
    points = [point(3, scaling="weak"), point(4, scaling="weak", **larger)]
    assert (values(points, "speedup"), values(points, "efficiency")) == ([1, 6], [1, 0.75])


def test_a_curve_without_its_first_point_starts_at_the_next_and_says_so():
    points = [point(1, failure="exit 137"), point(3, threads=8), point(4, threads=4)]
    assert values(points, "efficiency") == [None, 2 / 3, 1]
    text = table_text(Results("s", points))
    assert "are over 4 cores" in text
    assert f"FAILED: primal, {ZEN}, 1 rank, 1 thread, size 10: exit 137" in text


def test_a_gradient_is_divided_by_the_primal_of_its_own_tree_and_problem():
    gradients = [point(9, mode="gradient", **other) for other in ({}, {"target": GENERIC}, {"threads": 2})]
    assert values([point(2), *gradients], "overhead") == [None, 4.5, None, None]


def test_trees_are_compared_with_generic_or_not_at_all():
    points = [point(t, series="targets", scaling="none", target=tree) for tree, t in ((ZEN, 2), (GENERIC, 5))]
    assert (values(points, "over_generic"), values(points, "speedup")) == ([2.5, 1], [None, None])
    points[1].failure = "crashed"
    assert values(points, "over_generic") == [None, None]
    assert "The generic tree has no time" in table_text(Results("targets", points))


POINTS = st.builds(
    lambda seconds, **fields: point(*seconds, **fields),
    st.lists(st.floats(1e-6, 1e6), max_size=3),
    code=st.sampled_from(["port", "minibude"]),
    scaling=st.sampled_from(["strong", "weak", "none"]),
    mode=st.sampled_from(MODES),
    ranks=st.sampled_from([1, 8]),
    size=st.sampled_from([0, 10]),
    target=st.sampled_from([GENERIC, ZEN]),
    oversubscribed=st.booleans(),
    failure=st.none() | st.text(min_size=1),
)


@given(st.lists(POINTS, max_size=12))
def test_failed_points_change_no_ratio_and_each_has_a_printable_row(points):
    rows = rows_of(points)
    assert [row for row in rows if row.point.median] == rows_of([each for each in points if each.median])
    assert not any(row.speedup or row.overhead or row.over_generic for row in rows if not row.point.median)
    results = Results("ser-mpi-weak-scaling", points)
    assert sum(len(table.cells) for table in tables(results) if not table.is_paper) == len(points)
    assert table_text(results).replace("\n", "").isprintable()
    marks = [mark for panel in panels_of(results) for trace in panel.traces for mark in trace.marks]
    assert all(mark.value is None or mark.value > 0 for mark in marks)


def test_the_table_gives_grind_times_marks_and_context():
    points = [point(0.9, 1, 1.1), point(0.5, threads=4, oversubscribed=True), point(threads=8)]
    results = Results("s", points, repetitions=3, left_out=["64 ranks: too few cores"])
    (table,) = tables(results)
    assert table.headings == ["mode", "threads", "seconds", "spread", "grind ns", "speed-up", "efficiency", "note"]
    assert table.cells == [
        ["primal", "1", "1.00", "20%", "10000", "1.00", "100%", ""],
        ["primal", "4", "0.500", "", "5000", "*2.00", "*50%", "oversubscribed, 1 of 3 runs"],
        ["primal", "8", "not run", "", "", "", "", ""],
    ]
    text = table_text(results)
    for fact in ("Some CPU, 2 cores, SMT on, turbo off", ZEN, "LULESH/1", "-O3", "too few cores", "nor LLNL's"):
        assert fact in text


def test_the_papers_ratios_follow_from_its_seconds_and_are_labelled():
    def overheads(code):
        return [number(row.overhead.value) for row in paper.rows_for("ser-mpi-weak-scaling", code) if row.overhead]

    assert overheads("cpp") == overheads("port") == ["4.63", "4.30", "4.00", "3.44"]
    assert overheads("raja") == ["6.78", "6.37", "6.02", "4.22"]
    assert overheads("lulesh.jl") == ["6.90", "4.86", "5.72", "5.37"]
    assert overheads("codipack") == ["11.3", "10.2", "7.88", "4.38"]
    points = [point(t, mode=mode, scaling="weak", ranks=8) for mode, t in zip(MODES, (1, 2), strict=True)]
    ours, theirs = tables(Results("ser-mpi-weak-scaling", points))
    assert (ours.headings[-2:], ours.cells[1][-2:]) == (["overhead", "paper"], ["2.00", "4.30"])
    assert "another machine and code" in theirs.title


def test_the_table_needs_no_installed_package():
    program = "from archstack.report.table import *; print(table_text(Results('none', [])))"
    assert "No point was measured" in run([sys.executable, "-S", "-c", program], cwd=REPO).stdout


def test_the_port_study_fits_one_small_picture():
    panels = panels_of(port_study())
    assert [panel.title for panel in panels[:2]] == ["Speed-up over the generic tree", "Gradient overhead"]
    assert panels[0].categories == ["generic", "zen3"]
    assert [(mark.place, mark.label) for mark in panels[0].traces[0].marks] == [
        (1, "3.00 (10000 ns)"),
        (0, "1.00 (30000 ns)"),
    ]
    assert [panel.title for panel in panels[6:]] == ["Grind time", "Peak memory"] * 2
    assert panels[-1].traces[0].marks[0].value == 1024
    files = report_files([port_study()])
    assert list(files) == ["report.html", "port.png"]
    assert len(files["port.png"]) < 150_000


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_foreign_text_stays_text_with_no_home_and_a_foreign_matplotlibrc(tmp_path):
    named = dict.fromkeys(["code", "series", "module", "flags"], HOSTILE) | {
        "host": Host(HOSTILE, HOSTILE, 1, None, None)
    }
    points = [point(2, target=HOSTILE, **named), point(1, **named), point(threads=2, failure=HOSTILE, **named)]
    points += [point(2, scaling="none", target=HOSTILE, **named)]
    saved(tmp_path, Results(f"../{HOSTILE}", points, left_out=[HOSTILE]))
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\n")
    unusable = tmp_path / "results.json/home"
    env = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"], unusable)
    env |= {"MPLCONFIGDIR": "", "DISPLAY": "", "MPLBACKEND": "nonsense", "PYTHONIOENCODING": "ascii"}
    result = archstack("report", ".", "--out", "out", env=env, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.replace("\n", "").isprintable()
    assert sorted(path.suffix for path in (tmp_path / "out").iterdir()) == [".html", ".png"]
    page = Page((tmp_path / "out/report.html").read_text())
    assert not page.tags & {"script", "link", "iframe"}
    assert printable(HOSTILE) in page.text
    images = [
        Image.open(io.BytesIO(base64.b64decode(link.removeprefix("data:image/png;base64,")))) for link in page.links
    ]
    assert [image.format for image in images] == ["PNG"] * 4


def test_json_has_the_ratios_and_nothing_is_written_without_out(tmp_path):
    saved(tmp_path, Results("s", [point(4), point(1, threads=8), point(10, mode="gradient")]))
    report = json.loads(archstack("report", tmp_path, "--json", "--root", "/nonexistent", cwd=tmp_path).stdout)
    _, parallel, gradient = report["studies"][0]["points"]
    assert (report["format"], report["files"]) == (1, [])
    assert (parallel["speedup"], parallel["efficiency"], gradient["overhead"]) == (4, 0.5, 2.5)
    assert [path.name for path in tmp_path.iterdir()] == ["results.json"]


def test_only_an_earlier_report_is_replaced(tmp_path):
    files = report_files([Results(name, [point(1, scaling="none")]) for name in ("a", "A")])
    assert list(files) == ["report.html", "a.png", "A-2.png"]
    (tmp_path / "a.png").write_text("a holiday")
    with pytest.raises(InputError, match=r"a\.png is not from an earlier report"):
        write_files(tmp_path, files)
    with pytest.raises(InputError, match="Choose another --out"):
        write_files(tmp_path / "a.png", files)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.png", "a holiday")]
    (tmp_path / "a.png").unlink()
    write_files(tmp_path, files)
    paths = write_files(tmp_path, {name: content + b"!" for name, content in files.items()})
    assert all(path.read_bytes().endswith(b"!") for path in paths)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([point(1, size=10**400)], "negative or above"),
        ([point(1, cycles=-1)], "negative or above"),
        ([point(1e-320)], "a time outside"),
        ([point(1, scaling="Strong")], "not strong, weak or none"),
        ([point(1)] * (inputs.MAX_POINTS + 1), "at most 2,000 points"),
    ],
)
def test_impossible_results_are_refused(tmp_path, points, message):
    content = {"format": 1, "study": "s", "points": [vars(each) | {"host": None} for each in points]}
    (tmp_path / "results.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        inputs.read_studies([tmp_path])


def test_a_users_study_is_not_called_the_artifacts_and_shows_its_memory_and_load():
    points = [point(2, peak_kib=512 * 1024, load=0.25), point(1, threads=2, peak_kib=640 * 1024, load=3.5)]
    results = Results("mine", points, paper=True)
    text = table_text(results)
    assert "full matrix" in text
    assert "artifact" not in text
    assert "0.2 to 3.5 busy processes" in text
    (table,) = tables(results)
    assert [row[table.headings.index("MiB")] for row in table.cells] == ["512", "640"]


def test_every_plot_marks_a_failed_point_and_seconds_are_labelled_in_seconds():
    panels = panels_of(Results("s", [point(8), point(5, threads=2), point(threads=4, failure="exit 1")]))
    marks = {panel.title: panel.traces[0].marks for panel in panels}
    assert marks.keys() == {"Run time", "Speed-up", "Parallel efficiency"}
    assert all([mark.place for mark in each if mark.value is None] == [4] for each in marks.values())
    assert [float(mark.label) for mark in marks["Run time"][:2]] == [8, 5]


def test_two_runs_of_a_study_have_their_own_titles_and_a_later_report_leaves_no_old_picture(tmp_path):
    results = Results("s", [point(8), point(5, threads=2)])
    write_files(tmp_path, report_files([results, results]))
    page = (tmp_path / "report.html").read_text()
    assert "s, run 1" in page
    assert "s, run 2" in page
    Image.new("RGB", (1, 1)).save(tmp_path / "photo.png")
    write_files(tmp_path, report_files([results]))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["photo.png", "report.html", "s.png"]


def test_too_many_plots_are_refused():
    with pytest.raises(InputError, match="over 120 plots"):
        report_files([Results("s", [point(1, series=str(index)) for index in range(50)])])
    with pytest.raises(InputError, match="at most 40 curves or rows"):
        report_files([Results("s", [point(1, scaling="none", size=size) for size in range(1, 50)])])


def test_a_missing_path_is_bad_usage(tmp_path):
    result = archstack("report", tmp_path / "absent")
    assert (result.returncode, result.stdout) == (2, "")
    assert "No such file or directory. Name a results.json" in result.stderr


@pytest.mark.parametrize(
    ("ranks", "is_full_size", "with_paper"),
    [
        ([1], False, set()),
        ([1], True, set()),
        ([1, 8], False, {"Scaled speed-up", "Parallel efficiency", "Gradient overhead"}),
        ([1, 8], True, {"Run time", "Scaled speed-up", "Parallel efficiency", "Gradient overhead"}),
    ],
)
def test_the_papers_curves_stand_only_beside_ours_and_its_seconds_only_beside_a_full_run(
    ranks, is_full_size, with_paper
):
    modes = {"forward": 1.0, "gradient": 3.0}
    points = [
        Point("port", "weak", "weak", mode, count, 1, 48, 20, seconds=[modes[mode]])
        for count in ranks
        for mode in modes
    ]
    panels = panels_of(Results("ser-mpi-weak-scaling", points, is_full_size))
    assert {panel.title for panel in panels if any(trace.is_paper for trace in panel.traces)} == with_paper
