"""`mirror` signs only what it has verified, and deletes only its own files."""

import os

import pytest

from archstack.binaries.index import INDEX_FILE
from tests.binaries import mirror
from tests.publishing import Signer
from tests.support import succeeded


@pytest.fixture
def folder(builder, signer, tmp_path):
    succeeded(mirror(tmp_path / "www", signer, builder.tarball(), builder.tarball(builder.install("App"))))
    return tmp_path / "www"


@pytest.fixture
def other_signer(tmp_path):
    (tmp_path / "other").mkdir()
    return Signer.create(tmp_path / "other")


def test_an_index_that_no_allowed_key_has_signed_is_not_signed_again(folder, signer, other_signer):
    before = (folder / INDEX_FILE).read_bytes()
    result = mirror(folder, other_signer)
    assert (result.returncode, (folder / INDEX_FILE).read_bytes()) == (1, before)
    assert "If an earlier key of yours signed it" in result.stderr
    # That is how keys are changed. The new one need not be among the signers of tarballs.
    for _ in range(2):
        succeeded(mirror(folder, Signer(other_signer.key, signer.allowed)))


def test_a_list_that_was_replaced_is_not_signed(folder, builder, signer):
    one, other, *_ = sorted(folder.glob("files/*.zst"), key=os.path.getmtime, reverse=True)
    one.write_bytes(other.read_bytes())
    assert "is not the one that was signed" in mirror(folder, signer, builder.tarball(builder.install("New"))).stderr


def test_of_old_files_only_its_own_go(folder, signer):
    paths = [folder / "files" / name for name in ("thesis.pdf", f"{'0' * 64}.zst")]
    for path in paths:
        path.touch()
        os.utime(path, (0, 0))
    succeeded(mirror(folder, signer))
    assert [path.exists() for path in paths] == [True, False]
