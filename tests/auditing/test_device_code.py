"""The audit, on GPU code from compilers that are newer than the stack's."""

import struct
import zlib

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from archstack.audit import Audit
from archstack.audit.device_code import device_code
from archstack.stack.records import Exceptions
from tests.support import REPO

DATA = REPO / "tests/data/device_code"


@pytest.mark.parametrize(
    ("name", "target", "found"),
    [
        ("cuda13-sm_100a.cubin", "nvidia/cc100", "sm_100a"),
        ("generic.hsaco", "amd/gfx942", None),
        ("generic.hsaco", "amd/gfx90a", "gfx9-4-generic"),
        ("compressed-2.hipfb", "amd/gfx908", None),
        ("compressed-2.hipfb", "amd/gfx90a", "gfx908:sramecc+:xnack-, gfx90a:xnack+"),
        ("compressed-3.hipfb", "amd/gfx90a", None),
        ("compressed-3.hipfb", "amd/gfx942", None),
        ("compressed-3.hipfb", "amd/gfx908", "gfx9-4-generic, gfx90a"),
    ],
)
def test_code_passes_only_for_a_tree_on_all_of_whose_gpus_it_runs(name, target, found):
    report = Audit(f"x86_64/generic/accel/{target}", []).check(DATA / name, Exceptions())
    assert [finding.found for finding in report.findings] == ([found] if found else [])


def test_a_bundle_of_the_first_version_that_zlib_packed_is_read_inside_another_file():
    bundle = zstandard.decompress((DATA / "compressed-3.hipfb").read_bytes()[32:])
    packed = b"CCOB" + struct.pack("<HHIQ", 1, 0, len(bundle), 0) + zlib.compress(bundle)
    assert device_code(b"CCOB and other text" + packed + b"more") == {"gfx90a", "gfx9-4-generic"}


@given(st.sampled_from(sorted(DATA.glob("*.[ch]*"))), st.integers(0, 6000), st.binary(max_size=8), st.booleans())
def test_damaged_code_raises_nothing(path, at, noise, is_cut):
    content = path.read_bytes()
    damaged = content[:at] + noise + (b"" if is_cut else content[at + len(noise) :])
    assert all(name.startswith(("sm_", "gfx", "AMDGPU")) for name in device_code(damaged))
