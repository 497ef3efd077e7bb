"""`archstack compare` and `python -m archstack.compare`, as programs."""

import json
import shlex
import sys

import pytest

from tests.long_runs import COMPARE, measure, write_run
from tests.support import REPO, archstack, refused, run, succeeded

SAMPLES = REPO / "tests/data/tmlqcd"
GOOD = (SAMPLES / "nf211-force-on-gpu.data", SAMPLES / "nf211-force-on-host.data")
BROKEN = (SAMPLES / "nf2-broken-offload.data", SAMPLES / "nf2-good.data")
# -S hides every installed package.
PLAIN = [sys.executable, "-S", "-m", "archstack.compare"]


def shell(script):
    return run(["bash", "-c", script.replace("COMPARE", shlex.join(PLAIN)), "bash", *GOOD], cwd=REPO, timeout=120)


def test_the_offloaded_force_agrees_and_saves_time():
    report = json.loads(succeeded(archstack("compare", *GOOD, "--json", "--root", "/nonexistent")).stdout)
    assert (report["format"], report["kind"], report["verdict"]) == (1, "tmLQCD", "agree")
    assert report["overlap"]["common"] == 7
    largest = {each["quantity"]: each["difference"] for each in report["largest_differences"]}
    assert largest == pytest.approx({"plaquette": 5.7e-11, "dH": 1.138e-3, "rectangle": 0}, rel=1e-3, abs=0)
    assert (report["time"]["faster"], round(report["time"]["saved_percent"])) == ("a", 12)


def test_the_broken_offload_differs_from_its_first_trajectory():
    result = archstack("compare", *BROKEN)
    assert result.returncode == 1
    assert result.stdout.startswith("The tmLQCD runs differ from trajectory 1033: in 3 of 3 trajectories.")
    assert "3039327.26866" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (GOOD, 0),
        ((*BROKEN, "--json", "--root", "unused"), 1),
        ((*GOOD, "--plaquette", "1e-11"), 1),
        ((*GOOD, "--dh", "1e-3", "--energy", "1", "--gradient", "1"), 1),
        ((*GOOD, "--dh", "nan"), 2),
        ((GOOD[0], "missing"), 2),
    ],
)
def test_plain_python_gives_the_same(arguments, status):
    plain, full = run([*PLAIN, *arguments], cwd=REPO), archstack("compare", *arguments, cwd=REPO)
    assert plain.returncode == full.returncode == status
    assert (plain.stdout, plain.stderr) == (full.stdout, full.stderr)


@pytest.mark.parametrize("script", ['COMPARE <(cat "$1" "$1") <(cat "$2")', 'cat "$1" | COMPARE - "$2"'])
def test_pipes_are_read(script):
    assert "agree over 7 trajectories" in succeeded(shell(script)).stdout


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ('/dev/zero "$2"', "is not text"),
        ('<(yes | tr -d "\\n") "$2"', "longer than the limit"),
        ('<(yes) "$2"', "not recognised"),
        ('. "$2"', "Is a directory"),
        ("- -", "Only one of A and B"),
        ('"$1" "$2" --dh=-1', "0 or more"),
    ],
)
def test_endless_or_wrong_input_is_refused(arguments, phrase):
    refused(shell(f"COMPARE {arguments}"), phrase)


def test_a_full_temporary_folder_is_explained(tmp_path):
    long = write_run(tmp_path / "long", range(60_000), monomials=0)
    refused(shell(f"ulimit -f 1; COMPARE {long} {long}"), "Set TMPDIR")


def test_memory_does_not_grow_with_trajectories_or_reruns(tmp_path):
    def peak(count):
        # Backwards, every line starts a rerun.
        orders = {"a": range(count), "b": range(count, 0, -1)}
        return measure(COMPARE, *(write_run(tmp_path / name, orders[name], monomials=0) for name in orders))[1]

    # The shorter run already fills the cache. Holding the other's records, even packed, would take 8 MiB more.
    assert peak(120_000) - peak(30_000) < 2
