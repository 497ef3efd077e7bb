"""Trees of any size are split, and an installation with too many files to list is still checked file by file."""

import json
import tarfile
import tracemalloc
from dataclasses import replace

import pytest

from archstack.publishing import pack
from archstack.publishing.manifest import Extent, metadata_of
from tests.publishing import GENERIC, contents, manifest_of
from tests.publishing.test_refusals import APP, assert_refused, file, link
from tests.support import succeeded


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr("archstack.publishing.pack.METADATA_BUDGET", 20_000)


def packed(builder, records, max_gib=1):
    paths = pack.pack_tree(builder.layout, builder.tree(GENERIC), records, builder.out, builder.signer.key, max_gib)
    return [builder.signer.seal(path, replace(manifest_of(path), prefix=builder.prefix)) for path in paths]


def test_a_tree_is_split_by_its_size(builder):
    for name in "ABC":
        builder.install(name, {"big": name * 200_000})
    tarballs = succeeded(builder.pack("A", "B", "C", "--max-gib", "0.001")).stdout.split()
    assert [len(manifest_of(builder.out / path).units) for path in tarballs] == [2, 1]


def test_a_tree_is_split_by_its_metadata_and_a_large_installation_is_not_listed(builder, directory, small_limits):
    records = [builder.install(f"Small{n}", {f"share/{i}": "x" for i in range(30)}) for n in range(4)]
    records.insert(2, builder.install("Large", {f"lib/{i // 20}/{i}": str(i) for i in range(300)}))
    tarballs = packed(builder, records)
    assert [json.loads(metadata_of(path).read_text())["format"] for path in tarballs] == [1, 2, 1]
    succeeded(directory.publish(builder.tarball(), *tarballs))
    assert contents(directory.tree().software) == contents(builder.tree(GENERIC).software)
    assert directory.faults() == []


@pytest.mark.parametrize(
    ("extra", "phrase"),
    [
        ([file(f"{APP.folder}/../escaped")], "lies outside"),
        ([link(f"{APP.folder}/up", ".."), file(f"{APP.folder}/up/file")], "not a folder"),
        ([link(f"{APP.folder}/out", "/etc/passwd")], "outside the stack"),
        ([link(f"{APP.folder}/two", "bin"), file(f"{APP.folder}/two")], "twice"),
        ([(link(f"{APP.folder}/hard", "bin/tool")[0], tarfile.LNKTYPE, b"")], "in another form"),
        ([(file(f"{APP.folder}/swapped")[0], tarfile.REGTYPE, b"y")], "not the one that was signed"),
        ([(file(f"{APP.folder}/grown")[0], tarfile.REGTYPE, b"y" * 99)], "larger than its metadata says"),
    ],
)
def test_unlisted_members_meet_the_same_rules(builder, directory, extra, phrase):
    manifest = manifest_of(forged := builder.forged(builder.tarball(builder.install("App")), extra))
    unit = replace(manifest.units[0], members=[], unlisted=manifest.units[0].extent)
    assert_refused(directory, [builder.tarball(), builder.signer.seal(forged, replace(manifest, units=[unit]))], phrase)


def test_too_many_unlisted_members_are_refused_at_once(builder, directory):
    manifest = manifest_of(app := builder.tarball(builder.install("App")))
    unit = replace(manifest.units[0], members=[], unlisted=Extent(10**9, 0))
    assert_refused(directory, [builder.signer.seal(app, replace(manifest, units=[unit]))], "the limit is 5,000,000")


def test_the_memory_of_packing_does_not_grow_with_the_number_of_files(builder, small_limits):
    def peak(count):
        record = builder.install(f"Of{count}", {f"lib/{i // 100}/{i}": "" for i in range(count)})
        tracemalloc.start()
        packed(builder, [record])
        packing_peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return packing_peak

    # Python's table of interned names may grow once meanwhile, by megabytes, so the lesser of two counts.
    assert min(peak(4000), peak(4001)) < peak(400) + 4000 * 100


@pytest.mark.thorough
def test_an_installation_of_150000_files_is_packed_and_published(builder, directory):
    builder.install("Large")
    for number in range(1500):
        (folder := builder.tree(GENERIC).installation("Large/1.0") / f"lib/python3.11/package{number}/part").mkdir(
            parents=True
        )
        for name in range(100):
            (folder / f"module_{name}.cpython-311.py").touch()
    tarball = succeeded(builder.pack("Large")).stdout.strip()
    prefix = ["--prefix", builder.root]
    builder.prefix = str(builder.root)
    succeeded(directory.publish(builder.tarball(), tarball, *prefix))
    assert directory.faults() == []
