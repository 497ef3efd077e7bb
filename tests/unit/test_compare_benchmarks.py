"""Comparing LULESH and miniBUDE runs. The texts follow those programs' layouts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archstack.compare.formats import compare_files
from archstack.compare.report import as_text
from archstack.compare.tolerances import Tolerances
from archstack.errors import InputError


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")

    def compare(a, b, **tolerances):
        (folder / "a").write_text(a)
        (folder / "b").write_text(b)
        return compare_files(str(folder / "a"), str(folder / "b"), Tolerances(**tolerances))

    return compare


def failures(comparison):
    return [each.quantity for each in comparison.first]


def lulesh(size=48, ranks=1, cycles=100, energy="5.417664e+06", asymmetry="1.139172e-09", elapsed="4", fom=2740.6758):
    return f"""Running problem size {size}^3 per domain until completion
To run other sizes, use -s <integer>.
Run completed:
   Problem size        =  {size}
   MPI tasks           =  {ranks}
   Iteration count     =  {cycles}
   Final Origin Energy = {energy}
   Testing Plane 0 of Energy Array on rank 0:
        MaxAbsDiff   = 2.328306e-10
        TotalAbsDiff = {asymmetry}
        MaxRelDiff   =         -nan

Elapsed time         = {elapsed:>10} (s)
FOM                  = {fom:10.8g} (z/s)
"""


def verified(gradient="1.417983673e-01", verdict="PASSED"):
    return f"Gradient dE/dE0 = {gradient}\nRelative difference = 4.447e-10 (tolerance 1e-06)\nVerification {verdict}\n"


@pytest.mark.parametrize(
    ("change", "tolerances", "expected"),
    [
        ({}, {}, []),
        ({"size": 24, "ranks": 8}, {}, []),
        ({"energy": "5.417665e+06", "asymmetry": "7.000000e-08"}, {}, []),
        ({"energy": "5.417674e+06"}, {}, ["Final Origin Energy"]),
        ({"energy": "5.417674e+06"}, {"energy": 1e-5}, []),
        ({"energy": "-nan"}, {}, ["Final Origin Energy"]),
        ({"asymmetry": "NaN"}, {}, ["TotalAbsDiff"]),
        ({"asymmetry": "1.000000e+02"}, {}, ["TotalAbsDiff"]),
        ({"cycles": 101}, {}, ["Iteration count"]),
    ],
)
def test_lulesh_verdicts(compare, change, tolerances, expected):
    assert failures(compare(lulesh(), lulesh(**change), **tolerances)) == expected


def test_a_two_digit_time_is_refined_only_by_a_matching_figure_of_merit(compare):
    assert compare(lulesh(), lulesh(elapsed="2.2e+02", fom=49.5)).seconds == pytest.approx((4.0352092, 223.41818))
    assert compare(lulesh(elapsed="9.25"), lulesh(fom=0)).seconds == (9.25, 4)


def test_derivatives_are_compared_where_both_runs_give_them(compare):
    checksum = "Adjoint checksum     = -2.42{}077039e+00\n".format
    assert failures(compare(lulesh() + checksum(5), lulesh() + checksum(6))) == ["Adjoint checksum"]
    assert compare(lulesh() + checksum(5), lulesh() + checksum(6), gradient=1e-3).agrees
    primal = compare(lulesh(), lulesh() + checksum(5))
    assert primal.agrees
    assert "only B gives Adjoint checksum" in primal.notes
    assert not compare(lulesh(), lulesh() + "Adjoint checksum = nan\n").agrees
    assert compare(verified(), lulesh() + verified()).agrees
    assert failures(compare(verified(), verified("1.418983673e-01"))) == ["Gradient dE/dE0"]
    assert failures(compare(verified(verdict="FAILED"), verified(verdict="FAILED"))) == ["Verification FAILED"]


def test_the_last_run_of_a_job_log_counts(compare):
    log = "loading modules\n3.14\n" + lulesh(energy="1.000000e+00") + verified(verdict="FAILED") + lulesh()
    result = compare(log.replace("\n", "\n[1,0]<stdout>:") + "\n", lulesh())
    assert result.agrees
    assert "A: holds 2 runs; the last one counts" in result.notes


def test_lulesh_cut_anywhere_never_differs(compare):
    whole = lulesh()
    energy_ends = whole.index("e+06") + 4
    for length in range(len(whole)):
        if length < energy_ends:
            with pytest.raises(InputError):
                compare(whole[:length], whole)
        else:
            assert compare(whole[:length], whole).agrees
    assert "line 14 is cut off" in as_text(compare(whole[:-9], whole))


def listed(*energies, prefix=""):
    return "".join(f"{prefix}{energy:7.2f}\n" for energy in energies)


def bude(percent="0.003", poses=1024, milliseconds=250, energies=()):
    printed = f"\nEnergies:\n{listed(*energies)}" if energies else ""
    return f"""
Poses     : {poses}
Iterations: 8
Ligands   : 26
Proteins  : 938
- Average time:   {milliseconds:7.3f} ms
{printed}
Largest difference was {percent}%.
"""


def bude_2(*percents):
    head = "miniBUDE:  2.0\ndeck:\n  poses:   65536\n  ligands:  26\nconfig:\n  poses:   1024\nresults:\n"
    result = " - outcome: {{ valid: true, max_diff_%: {} }}\n   avg_ms:  125.000\n   energies:  \n".format
    return head + "".join(result(percent) + listed(865.52, -25.07, prefix="     - ") for percent in percents)


@pytest.mark.parametrize(
    ("a", "b", "agrees"),
    [
        (bude(), bude("-0.000"), True),
        (bude(), bude("0.030"), False),
        (bude("5.000"), bude("5.000"), False),
        (bude("nan"), bude("nan"), False),
        # What the C code prints when every energy is NaN.
        (bude("-10000.000"), bude(), False),
        (bude(energies=[865.52, -25.07]), bude(energies=[865.55, -25.08]), True),
        (bude(energies=[865.52, -25.07]), bude(energies=[865.52, 25.07]), False),
        (bude(energies=[865.52, -25.07]), listed(865.52, -25.07, 3), True),
        (bude("9.000") + bude(), bude(), True),
        (bude_2("0.002", "0.003"), bude(energies=[865.52, -25.07]), True),
        (bude_2("0.002"), listed(865.52, 25.07), False),
        (bude_2("7.000", "0.003"), bude(), False),
        (bude_2("0.003", "nan", "0.004"), bude(), False),
        (listed(1, float("nan")), listed(1, float("nan")), False),
    ],
    ids=lambda value: "" if isinstance(value, str) else None,
)
def test_minibude_verdicts(compare, a, b, agrees):
    assert compare(a, b).agrees == compare(b, a).agrees == agrees


def test_pasted_or_coloured_output_reads_the_same(compare):
    for text in (lulesh(), bude("0.500", energies=[1, 2])):
        pasted = text.replace(" ", "\xa0").replace("\n", "\x1b[0m\n\x1b[1;32m")
        assert as_text(compare(pasted, text)) == as_text(compare(text, text))


def test_minibude_times_and_options(compare):
    result = compare(bude("0.500"), bude_2("0.002"), energy=0.01, dh=1)
    assert (result.agrees, result.seconds) == (True, (0.25, 0.125))
    assert "--dh does not apply to miniBUDE" in result.notes


@given(st.lists(st.floats(-1e4, 1e4), min_size=1, max_size=40), st.data())
def test_the_first_wrong_pose_is_found(compare, energies, data):
    wrong = data.draw(st.sets(st.integers(0, len(energies) - 1)))
    result = compare(listed(*energies), listed(*(each + 5 * (at in wrong) for at, each in enumerate(energies))))
    assert [each.at for each in result.first] == [at + 1 for at in sorted(wrong)[:1]]
    assert result.overlap.differing == len(wrong)


def test_a_cut_energy_is_reported(compare):
    whole = listed(865.52, -125.07)
    assert compare(whole[:-1], whole).notes == []
    for lost in range(2, 8):
        result = compare(whole[:-lost], whole)
        assert (result.agrees, result.overlap.common) == (True, 1)
        assert result.notes[0].startswith("A: line 2 is cut off")


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (lulesh(), lulesh(size=30), r"different problems: .* 1 x 48\^3 zones, and .* 1 x 30\^3"),
        (lulesh(), lulesh(ranks=8), "different problems"),
        (lulesh(), verified(), "only an energy"),
        (lulesh() + lulesh()[:70], lulesh(), "no Final Origin Energy in its last run"),
        (lulesh(energy="5,4e+06"), lulesh(), "line 7: '5,4e.06' is no value"),
        (lulesh(), bude(), "is LULESH output, but .* is miniBUDE output"),
        (bude(), bude(poses=2048), "has 1024 poses, and .* has 2048"),
        (bude(), listed(1), "no energies in common"),
        (bude()[:-5], bude(), "neither energies nor .* cut off"),
        (listed(1) + "two\n", listed(1), "line 2: 'two' is not an energy"),
    ],
    ids=range(10),
)
def test_runs_that_cannot_be_compared_are_refused(compare, a, b, message):
    with pytest.raises(InputError, match=message):
        compare(a, b)
