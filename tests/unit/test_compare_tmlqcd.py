"""Comparing tmLQCD runs, and reading text however it was saved."""

import gzip
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archstack.compare.formats import MAX_PREAMBLE, compare_files
from archstack.compare.report import as_json, as_text
from archstack.compare.text import MAX_LINE_LENGTH
from archstack.compare.tolerances import Tolerances
from archstack.errors import InputError
from tests.support import REPO

GPU, HOST = ((REPO / f"tests/data/tmlqcd/nf211-force-on-{place}.data").read_text() for place in ("gpu", "host"))


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")

    def compare(a, b, **tolerances):
        for name, content in (("a", a), ("b", b)):
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return compare_files(str(folder / "a"), str(folder / "b"), Tolerances(**tolerances))

    return compare


def line(number, plaquette=0.5, dh=0.1, accepted=1, seconds=10.0, monomials=2, rectangle=0.3, count=100):
    ending = "" if rectangle is None else f" {rectangle:e}"
    counts = f"{count} {count} " * monomials
    return f"{number:08d} {plaquette:14.12f} {dh:14.12f} 9.048374e-01 {counts}{accepted} {seconds:e}{ending}\n"


def failures(comparison):
    return [(each.quantity, each.at) for each in comparison.first]


@given(st.integers(0, 30), st.integers(0, 30), st.booleans(), st.booleans(), st.integers(-1, 10**6))
def test_monomials_and_solver_counts_do_not_matter(compare, in_a, in_b, rectangle_a, rectangle_b, count):
    a = line(3, monomials=in_a, rectangle=0.3 if rectangle_a else None, count=count, seconds=5)
    result = compare(a, line(3, monomials=in_b, rectangle=0.3 if rectangle_b else None))
    assert result.agrees
    assert result.seconds == (5, 10)
    assert len(result.notes) == (in_a != in_b) + (rectangle_a != rectangle_b)


RUNS = st.lists(st.tuples(st.integers(0, 12), st.sampled_from([0.5, 0.6, 0.75])), min_size=1, max_size=30)


@given(RUNS, RUNS)
def test_the_last_line_of_each_trajectory_counts(compare, run_a, run_b):
    a, b = dict(run_a), dict(run_b)
    texts = ["".join(line(*record) for record in run) for run in (run_a, run_b)]
    if not (common := sorted(a.keys() & b.keys())):
        with pytest.raises(InputError, match="no trajectory in common"):
            compare(*texts)
        return
    result, differing = compare(*texts), [number for number in common if a[number] != b[number]]
    assert failures(result) == [("plaquette", number) for number in differing[:1]]
    assert (result.overlap.common, result.overlap.differing) == (len(common), len(differing))
    assert (result.overlap.only_in_a, result.overlap.only_in_b) == (len(a) - len(common), len(b) - len(common))
    assert result.largest[0].difference == max(abs(a[number] - b[number]) for number in common)
    assert result.seconds == (10 * len(common), 10 * len(common))
    assert any(note.startswith("A: reruns") for note in result.notes) == (len(a) < len(run_a))


@pytest.mark.parametrize(
    ("change", "tolerances", "expected"),
    [
        ({"plaquette": 0.5 + 1e-10}, {}, []),
        ({"plaquette": 0.5 + 1.01e-10}, {}, ["plaquette"]),
        ({"plaquette": 0.50001, "rectangle": 0.30001}, {"plaquette": 1e-4}, []),
        ({"plaquette": 0.5 + 1e-12}, {"plaquette": 0}, ["plaquette"]),
        ({"dh": 0.102}, {}, []),
        ({"dh": 0.103}, {}, ["dH"]),
        ({"dh": 0.103}, {"dh": 0.01}, []),
        ({"accepted": 0}, {}, ["accepted"]),
        ({"rectangle": 0.3000001}, {}, []),
        ({"rectangle": 0.3000002}, {}, ["rectangle"]),
    ],
)
def test_tolerances(compare, change, tolerances, expected):
    assert failures(compare(line(1), line(1, **change), **tolerances)) == [(name, 1) for name in expected]


@pytest.mark.parametrize("spelling", ["nan", "-nan", "NaN", "-nan(ind)"])
@pytest.mark.parametrize(("column", "name"), [(1, "plaquette"), (2, "dH"), (3, "exp(-dH)"), (-1, "rectangle")])
def test_nan_does_not_even_agree_with_itself(compare, spelling, column, name):
    fields = line(1).split()
    fields[column] = spelling
    text = " ".join(fields) + "\n" + line(2)
    result = compare(text, text, plaquette=1e9, dh=1e9)
    assert failures(result) == [(name, 1)]
    assert json.loads(as_json(result))["first_difference"][0]["a"] == "nan"


def test_only_the_weight_may_be_infinite(compare):
    overflow = line(1, dh=-800).replace("9.048374e-01", "inf")
    assert compare(overflow, overflow).agrees
    assert not compare(line(1, dh=math.inf), line(1, dh=math.inf)).agrees


@pytest.mark.parametrize("seconds", [0, math.nan])
def test_a_useless_time_is_left_out(compare, seconds):
    result = compare(line(1, seconds=seconds), line(1))
    assert (result.agrees, result.seconds) == (True, None)


@given(
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([" ", "\t", "   "]),
    st.sampled_from(["\n", "\n\n \n", "  # größer\n", f"\n#{'x' * 9000}\n", "\n\ufeff"]),
    st.booleans(),
)
def test_how_a_file_was_saved_does_not_matter(compare, encoding, newline, blank, between, is_ended):
    text = between.join(GPU.replace(" ", blank).splitlines()) + "\n" * is_ended
    assert as_json(compare(f"\ufeff{text}".replace("\n", newline).encode(encoding), HOST)) == as_json(
        compare(GPU, HOST)
    )


def test_a_comment_in_another_encoding_does_no_harm(compare):
    assert compare(f"# größer\n{GPU}".encode("latin-1"), HOST).overlap.common == 7


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_refused_with_the_remedy(compare, encoding):
    with pytest.raises(InputError, match="UTF-16 without a byte-order mark, save it as UTF-8"):
        compare(GPU.encode(encoding), HOST)


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize("rectangle", [0.3, None])
def test_a_last_line_cut_anywhere_is_reported_and_left_out(compare, ending, rectangle):
    first, last = (line(number, rectangle=rectangle, count=1) for number in (1, 2))
    for length in range(1, len(last) - 1):
        result = compare(first + last[:length] + ending, first + last)
        assert (result.agrees, result.overlap.common) == (True, 1), last[:length]
        assert result.notes[0].startswith("A: line 2 is cut off")


def test_a_rerun_may_continue_a_cut_line(compare):
    whole = line(1032) + line(1033)
    for length in range(1, len(line(1033))):
        result = compare(line(1032) + line(1033, plaquette=0.9)[:length] + line(1033), whole)
        assert (result.agrees, result.overlap.common) == (True, 2), length


def test_a_heading_is_skipped_with_a_note(compare):
    result = compare(f"Run 5\ntraj plaq dH\n{line(1)}", line(1))
    assert (result.agrees, result.notes) == (True, ["A: the text before line 3 is taken as a heading"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("# nothing\n\n", "only comments"),
        ("hello\n", "not recognised.*'hello'"),
        ("x\n" * MAX_PREAMBLE + line(1), "first 10,000 lines"),
        (line(1)[:30], "no whole trajectory. Its line 1 is cut off"),
        (line(7), "has 7 to 7, and .* has 1 to 1"),
        (line(1) + "00000002 0.5\n" + line(3), "line 2: a trajectory has at least 6 columns"),
        (line(1) + line(2).replace("0.1", "O.1"), "line 2: 'O.100000000000' is not a number"),
        (line(1, accepted=2) + line(2), "line 1: columns 5 and up"),
        (line(1) + line(-2) + line(2), "line 2: .* is not a trajectory number"),
        ("00000000 oops\n" + line(1), "line 1: this is no trajectory"),
        (line(1) + "9" * (MAX_LINE_LENGTH + 1) + "\n", "line 2: longer than the limit of 65,536"),
        (line(1) + "\0" * 100, "not text: line 2"),
        (gzip.compress(line(1).encode(), mtime=0), "compressed.*zcat"),
        ("Run completed:\n", "is LULESH output, but .* is tmLQCD output"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_bad_input_is_refused_with_its_cause(compare, content, message):
    with pytest.raises(InputError, match=message):
        compare(content, line(1))


@given(st.integers(0, len(GPU)), st.integers(0, 40), st.binary(max_size=8) | st.text("0-.e \n#n").map(str.encode))
def test_damage_gives_a_report_or_a_message(compare, at, lost, noise):
    try:
        result = compare(GPU.encode()[:at] + noise + GPU.encode()[at + lost :], HOST)
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert json.loads(as_json(result))["verdict"] in as_text(result).splitlines()[0]
