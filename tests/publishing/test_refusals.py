"""Whatever is refused leaves the destination as it was."""

import hashlib
import json
import tarfile
from dataclasses import replace

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from archstack.publishing import rules
from archstack.publishing.manifest import Build, Unit, digest_of, metadata_of, signature_of
from archstack.stack.inventory import Member
from archstack.stack.layout import INIT, Place
from tests.publishing import COMMON, GENERIC, HASWELL, Signer, manifest_of
from tests.support import refused, require, succeeded

APP = Place("2026.12", GENERIC, "App/1.0")


def file(path, mode=0o644, content=b"x"):
    return Member(path, "file", mode, len(content), hashlib.sha256(content).hexdigest()), tarfile.REGTYPE, content


def link(path, target):
    return Member(path, "link", 0o777, 0, target), tarfile.SYMTYPE, b""


def assert_refused(place, arguments, phrase):
    before = place.contents()
    result = place.publish(*arguments)
    assert result.returncode == 1, result.stderr
    assert phrase in result.stderr
    assert place.contents() == before
    assert not place.is_in_transaction


@pytest.mark.parametrize(
    ("extra", "phrase"),
    [
        ([file("/tmp/absolute")], "lies outside"),
        ([file(f"{APP.folder}/../../Other/1.0/file")], "lies outside"),
        ([file(f"{APP.folder}0/file")], "lies outside"),
        ([file(APP._replace(tree=HASWELL).module_file)], "lies outside"),
        ([file(f"{Place(APP.version, INIT, INIT).folder}/bash")], "lies outside"),
        ([link(f"{APP.folder}/up", ".."), file(f"{APP.folder}/up/file")], "not a folder"),
        ([link(f"{APP.folder}/out", "$(HOME)")], "clients would expand"),
        ([link(f"{APP.folder}/out", "lib/$(X:-../../..)/x")], "clients would expand"),
        ([link(f"{APP.folder}/out", "/etc/passwd")], "outside the stack"),
        ([link(f"{APP.folder}/out", "/etc/ssl/certs/../private")], "outside the stack"),
        ([link(f"{APP.folder}/certs", "/etc/ssl/certs"), file(f"{APP.folder}/certs/ca.pem")], "not a folder"),
        ([link(f"{APP.folder}/out", "../" * 9 + "x")], "outside the stack"),
        (
            [link(f"{APP.folder}/up", "../../../.."), link(f"{APP.folder}/out", "up/../../../../..")],
            "outside the stack",
        ),
        ([(Member(f"{APP.folder}/null", "device", 0o644, 0, ""), tarfile.CHRTYPE, b"")], "only files, folders"),
        ([(file(f"{APP.folder}/pipe", content=b"")[0], tarfile.FIFOTYPE, b"")], "in another form"),
        ([(link(f"{APP.folder}/hard", "bin/tool")[0], tarfile.LNKTYPE, b"")], "in another form"),
        ([file(f"{APP.folder}/su", 0o4755)], "setuid"),
        ([file(f"{APP.folder}/open", 0o666)], "has the mode 666"),
        ([file(f"{APP.folder}/bin/tool")], "listed twice"),
        ([(file(f"{APP.folder}/swapped")[0], tarfile.REGTYPE, b"y")], "is not the one that was signed"),
    ],
)
def test_a_signed_tarball_may_not_hold_this(builder, directory, extra, phrase):
    forged = builder.forged(builder.tarball(builder.install("App")), extra)
    assert_refused(directory, [builder.tarball(), forged], phrase)


def test_openssl_may_link_to_the_hosts_certificates(builder, place):
    record = builder.install("OpenSSL")
    (builder.tree(record.tree).installation(record.module) / "certs").symlink_to("/usr/lib/ssl/certs")
    succeeded(place.publish(builder.tarball(), builder.tarball(record)))
    assert str((place.tree().installation(record.module) / "certs").readlink()) == "/usr/lib/ssl/certs"


def test_members_that_the_metadata_does_not_list(builder, place):
    forged = builder.forged(builder.tarball(builder.install("App")), [file(f"{APP.folder}/more")], listed=False)
    assert_refused(place, [builder.tarball(), forged], "which its metadata does not list")


def test_a_header_of_gigabytes_is_not_read(builder, directory):
    manifest = manifest_of(tarball := builder.tarball(builder.install("App")))
    header = tarfile.TarInfo("x")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 4 * 2**30
    tarball.write_bytes(zstandard.compress(header.tobuf(tarfile.GNU_FORMAT)))
    assert_refused(directory, [builder.tarball(), builder.signer.seal(tarball, manifest)], "has a header of")


def test_signature_and_hash_are_checked_before_the_destination_is_touched(builder, directory, tmp_path):
    init, app = builder.tarball(), builder.tarball(builder.install("App"))
    metadata, content = metadata_of(app).read_bytes(), app.read_bytes()
    app.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    assert_refused(directory, [init, app], "its hash is not the one that was signed")
    app.write_bytes(content)
    metadata_of(app).write_bytes(metadata.replace(b"tested", b"tasted"))
    assert_refused(directory, [init, app], "its signature is not valid")
    Signer.create(tmp_path).sign(app, metadata)
    assert_refused(directory, [init, app], "not signed with a key")
    signature_of(app).unlink()
    assert_refused(directory, [init, app], "has no signature")
    metadata_of(app).unlink()
    assert_refused(directory, [init, app], "has no metadata")
    assert not directory.seen.exists()


def test_a_key_that_is_allowed_for_another_purpose(builder, directory, tmp_path):
    (allowed := tmp_path / "allowed").write_text(builder.signer.allowed.read_text().replace("archstack", "git"))
    assert_refused(directory, [builder.tarball(), "--allowed-signers", allowed], "not allowed for archstack")


def test_the_signers_file_may_come_from_windows(builder, directory, tmp_path):
    text = f"\ufeff{builder.signer.allowed.read_text().strip()}  \r\n\r\n# our builders\r\n"
    (allowed := tmp_path / "allowed").write_bytes(text.encode())
    succeeded(directory.publish(builder.tarball(), "--allowed-signers", allowed))


def test_sizes_past_the_limit(builder, directory):
    app = builder.tarball(builder.install("App", {"zeros": "\0" * 2**21}))
    assert_refused(directory, [builder.tarball(), app, "--max-gib", "0.001"], "the limit is 0.001 GiB")
    with metadata_of(app).open("wb") as metadata:
        metadata.truncate(2**40)
    assert_refused(directory, [app], "larger than the limit of 32 MiB")


def test_metadata_that_is_later_or_malformed(builder, directory):
    content = json.loads(metadata_of(tarball := builder.tarball(builder.install("App"))).read_text())
    for change, phrase in [
        ({"format": 4}, "Upgrade archstack"),
        ({"units": [{**content["units"][0], "place": ["2026.12", "../..", "App/1.0"]}]}, "no version, tree and module"),
        ({"units": [{**content["units"][0], "members": [[1]]}]}, "is no member"),
    ]:
        builder.signer.sign(tarball, json.dumps(content | change).encode())
        refused(directory.publish(tarball), phrase)
    builder.signer.sign(tarball, b"[" * 200_000)
    refused(directory.publish(tarball), "is no metadata")


def test_a_failed_audit_in_signed_metadata(builder, directory):
    manifest = manifest_of(app := builder.tarball(builder.install("App")))
    failed = replace(manifest.units[0], results={"audit": "failed", "state": "tested"})
    assert_refused(directory, [builder.signer.seal(app, replace(manifest, units=[failed]))], "not passed the audit")


def test_a_build_for_another_prefix(builder, place):
    builder.prefix = "/opt/elsewhere"
    assert_refused(place, [builder.tarball()], "it was built for /opt/elsewhere")


def test_a_build_of_an_earlier_commit_although_it_was_built_later(builder, place):
    """Field case 17."""
    succeeded(place.publish(builder.tarball(), builder.tarball(builder.install("App", {"a": "mended"}, commit_time=9))))
    assert_refused(place, [builder.tarball(builder.install("App", {"a": "broken"}, commit_time=8))], "is newer")


def test_init_files_of_an_earlier_commit(builder, directory):
    """Field case 17."""

    def init(text, time):
        (builder.layout.init / "sh").write_text(text)
        manifest = manifest_of(tarball := builder.tarball())
        unit = replace(manifest.units[0], build=replace(manifest.units[0].build, commit_time=time))
        return builder.signer.seal(tarball, replace(manifest, units=[unit]))

    builder.layout.init.mkdir(parents=True)
    succeeded(directory.publish(init("mended", 9)))
    assert_refused(directory, [init("broken", 8)], "is newer")


def test_a_module_whose_dependencies_would_be_missing(builder, place):
    base = builder.tarball(record := builder.install("Base", subdir=COMMON))
    app = builder.tarball(builder.install("App", needs=[record]))
    assert_refused(place, [base, app], "would have no init files")
    assert_refused(place, [builder.tarball(), app], "needs Base/1.0, which would be missing")
    other = builder.tarball(builder.install("Base", {"other": "build"}, subdir=COMMON))
    assert_refused(place, [builder.tarball(), other, app], "built on another build of Base/1.0")
    assert_refused(place, [builder.tarball(), other, base], "two different builds")


@given(st.lists(st.lists(st.sampled_from(["..", ".", "a", "b", "c", ""]), min_size=1, max_size=9), max_size=3))
def test_no_accepted_links_lead_out_of_the_stack(tmp_path_factory, targets):
    links = [link(f"{APP.folder}/{name}", "/".join(parts))[0] for name, parts in zip("abc", targets, strict=False)]
    members = [Member(APP.folder, "dir", 0o755, 0, ""), *links, file(APP.module_file)[0]]
    unit = Unit(Build(APP, digest_of(members), "", 0, None, None), members, {"audit": "passed", "state": "tested"})
    root = tmp_path_factory.mktemp("root").resolve()
    try:
        rules.check_units([unit], str(root), 1)
    except rules.Refusal:
        return
    (root / APP.folder).mkdir(parents=True)
    for member in links:
        (root / member.path).symlink_to(member.content)
    for path in filter(lambda path: path.exists(), (root / member.path for member in links)):
        assert path.resolve().is_relative_to(root / "versions" / APP.version)


def test_a_user_without_an_account_can_verify_although_ssh_keygen_cannot(builder, place):
    nameless = [require("unshare"), "--user", "--map-user=54321", "--map-group=54321"]
    succeeded(place.publish(builder.tarball(), wrapper=nameless))
