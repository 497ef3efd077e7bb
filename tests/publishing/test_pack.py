import hashlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from archstack.publishing.manifest import metadata_of, signature_of
from archstack.stack.records import CheckResults, Source
from tests.publishing import COMMON, GENERIC, HASWELL, contents, manifest_of
from tests.support import refused, require, require_overlays, run, succeeded


def packed(result):
    return {manifest_of(path).target: path for path in map(Path, succeeded(result).stdout.split())}


def test_a_target_is_packed_with_common_and_init_and_no_other_target(builder, tmp_path):
    base = builder.install("Base", subdir=COMMON)
    app = builder.install("App", needs=[base])
    builder.install("Other", subdir=HASWELL)
    tarballs = packed(builder.pack())
    assert set(tarballs) == {COMMON, GENERIC, "init"}

    (unpacked := tmp_path / "unpacked").mkdir()
    succeeded(run(["tar", "-I", require("zstd"), "-xf", tarballs[GENERIC], "-C", unpacked]))
    metadata = json.loads(metadata_of(tarballs[GENERIC]).read_text())
    (unit,) = metadata["units"]
    assert {path: content for path, kind, _, _, content in unit["members"] if kind == "file"} == {
        path: hashlib.sha256(data).hexdigest()
        for path, data in contents(unpacked / "versions").items()
        if isinstance(data, bytes)
    }
    assert (metadata["prefix"], metadata["target"]) == (str(builder.root), GENERIC)
    assert (unit["key"], unit["commit"], unit["dependencies"]) == (app.key, app.commit, {base.module: base.key})
    assert (unit["results"]["audit"], unit["results"]["state"]) == ("passed", "tested")
    assert metadata["sbom"]["dependencies"] == [{"ref": app.module, "dependsOn": [base.module]}]
    assert metadata["sbom"]["components"][0]["licenses"] == [{"expression": "MIT"}]

    command = ["ssh-keygen", "-Y", "verify", "-f", builder.signer.allowed, "-I", "builder", "-n", "archstack"]
    with metadata_of(tarballs[GENERIC]).open() as data:
        subprocess.run([*command, "-s", signature_of(tarballs[GENERIC])], stdin=data, check=True)


def test_packing_again_gives_the_same_bytes_whatever_the_umask_and_folder_times(builder, tmp_path):
    builder.install("App", {"bin/a": "a", "lib/" + "long" * 40: "b" * 3_000_000})
    succeeded(builder.pack())
    first = contents(builder.out)
    builder.out.rename(tmp_path / "first")
    installation = builder.tree(GENERIC).installation("App/1.0")
    os.utime(installation / "bin", (5, 5))
    (installation / "bin/a").chmod(0o500)
    (installation / "lib").chmod(0o2770)
    succeeded(builder.pack())
    assert contents(builder.out) == first


def test_logs_stay_behind_since_they_hold_the_builders_environment(builder):
    private = ["easybuild/easybuild-App.log", "easybuild/App_test_report.md", "easybuild/reprod/App.env"]
    builder.install("App", dict.fromkeys([*private, "share/example.log"], "TOKEN=secret"))
    paths = [member.path for member in manifest_of(packed(builder.pack("App"))[GENERIC]).members]
    assert [name for name in [*private, "share/example.log"] if any(path.endswith(name) for path in paths)] == [
        "share/example.log"
    ]


def test_what_may_not_be_redistributed_is_left_out_with_what_needs_it(builder):
    closed = builder.install("Closed", publishable=False)
    builder.install("OnClosed", needs=[builder.install("Between", needs=[closed])])
    builder.install("CUDA/12.1.1", subdir=COMMON)
    builder.install("Open")
    result = builder.pack()
    tarballs = packed(result)
    assert COMMON not in tarballs
    assert [unit.build.place.module for unit in manifest_of(tarballs[GENERIC]).units] == ["Open/1.0"]
    assert "left out Closed/1.0: it may not be redistributed" in result.stderr
    assert "left out OnClosed/1.0: it was built with Closed/1.0" in result.stderr


@pytest.mark.parametrize(
    ("details", "phrase"),
    [
        ({"sources": [Source("a.tar", "0" * 64, False)]}, "archstack sources lock"),
        ({"audit": "failed"}, "has not passed the audit"),
        ({"audit": "skipped"}, "has not passed the audit"),
        ({"evidence": "rehearsed"}, "is only rehearsed"),
    ],
)
def test_an_unproved_build_is_refused(builder, details, phrase):
    builder.install("App", **details)
    result = builder.pack()
    assert (result.returncode, list(builder.out.iterdir())) == (1, [])
    assert phrase in result.stderr


def test_a_rehearsal_is_packed_on_request_and_its_tarball_says_what_it_is(builder):
    builder.install("App", evidence="rehearsed", evidence_note="on Debian's source of App 0.9")
    (unit,) = manifest_of(packed(builder.pack("--accept-rehearsed"))[GENERIC]).units
    assert (unit.results["state"], unit.results["note"]) == ("rehearsed", "on Debian's source of App 0.9")


def test_a_build_that_failed_its_tests_is_refused(builder):
    CheckResults(failed=["energy"]).save(builder.tree(GENERIC), builder.install("App"))
    assert "has failed a check (`archstack test` failed" in builder.pack().stderr


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (lambda folder: os.mkfifo(folder / "pipe"), "special file"),
        (lambda folder: (folder / "bin/tool").chmod(0o4755), "setuid"),
        (lambda folder: (folder / "link").symlink_to("/etc/passwd"), "outside the stack"),
    ],
)
def test_the_builder_hears_at_once_of_what_publish_would_refuse(builder, spoil, phrase):
    builder.install("App")
    spoil(builder.tree(GENERIC).installation("App/1.0"))
    result = builder.pack()
    assert (result.returncode, list(builder.out.iterdir())) == (1, [])
    assert phrase in result.stderr


def test_bad_usage_names_the_remedy(builder):
    refused(builder.pack(), "Nothing is installed")
    builder.install("App")
    refused(builder.pack("Apq"), "Did you mean 'App'")
    refused(builder.pack("--key", builder.signer.allowed), "Name a private key")


def test_a_root_with_only_common_software_is_packed_for_any_target(builder):
    builder.install("Base", subdir=COMMON)
    assert set(packed(builder.pack())) == {COMMON, "init"}


def test_a_refusal_in_one_tree_leaves_no_tarball_of_another(builder):
    builder.install("Base", subdir=COMMON)
    builder.install("App")
    os.mkfifo(builder.tree(GENERIC).installation("App/1.0") / "pipe")
    assert (builder.pack().returncode, list(builder.out.iterdir())) == (1, [])


def test_a_read_only_root_is_packed_whole_or_not_at_all(builder):
    builder.install("App")
    read_only = [require_overlays(), "--dev-bind", "/", "/", "--ro-bind", builder.root, builder.root]
    command = ["pack", "--target=generic", "--key", builder.signer.key, "--out", builder.out]
    refused(builder.archstack(command[0], *command[1:], wrapper=read_only), "Run `archstack init`")
    assert list(builder.out.iterdir()) == []
    succeeded(builder.archstack("init"))
    assert set(packed(builder.archstack(command[0], *command[1:], wrapper=read_only))) == {GENERIC, "init"}
