"""Order comes from revisions: rollbacks, withdrawals, expiry and versions, for directories, mirrors and pulls."""

import os
import time
from dataclasses import replace

from archstack.binaries.index import INDEX_FILE, Index
from archstack.plumbing.files import write_atomically
from archstack.publishing.pack import write_tarball
from archstack.stack.layout import Stack
from archstack.stack.records import Record
from archstack.stack.transaction import Transaction
from tests.binaries import mirror
from tests.publishing import GENERIC, Builder, Place
from tests.support import InstalledStack, archstack, refused, succeeded

YEAR = 365 * 86_400


def edition(builder, word, **details):
    return builder.tarball(builder.install("App", {"word": word}, **details))


def word_in(root):
    return (InstalledStack(root).tree(GENERIC).installation("App/1.0") / "word").read_text()


def test_each_rollback_of_a_directory_goes_further_back(builder, signer, tmp_path):
    place = Place(str(tmp_path / "published"), builder.prefix, tmp_path / "published", signer)
    for word in ("first", "second", "third"):
        succeeded(place.publish("--prefix", builder.prefix, builder.tarball(), edition(builder, word)))
    for word in ("second", "first"):
        assert "In version 2026.12" in succeeded(place.rollback()).stderr
        assert word_in(place.seen) == word
    refused(place.rollback(), "already as it was at first")


def test_pull_follows_a_mirror_back_and_names_what_was_withdrawn(builder, signer, server, user):
    keeper = ["--to", server.folder, "--key", signer.key, "--allowed-signers", signer.allowed]
    succeeded(mirror(server.folder, signer, builder.tarball(), builder.tarball(builder.install("Other"))))
    for word in ("first", "second", "third"):
        succeeded(mirror(server.folder, signer, edition(builder, word)))
    succeeded(user.pull("--target=generic"))
    refused(archstack("rollback", "--to", server.folder), "--key and --allowed-signers")
    for word in ("second", "first"):
        succeeded(archstack("rollback", *keeper))
        succeeded(user.pull("--target=generic"))
        assert word_in(user.root) == word
    succeeded(mirror(server.folder, signer, "--remove", "App"))
    assert "The mirror has withdrawn App/1.0" in succeeded(user.pull("--target=generic")).stderr
    assert InstalledStack(user.root).tree(GENERIC).installed_modules() == ["Other/1.0"]


def test_a_second_mirror_is_no_replay_and_takes_nothing_of_the_first_away(builder, signer, server, user, tmp_path):
    succeeded(mirror(tmp_path / "earlier", signer, builder.tarball(), builder.tarball(builder.install("Other"))))
    succeeded(mirror(server.folder, signer, builder.tarball(), edition(builder, "first")))
    succeeded(user.pull("--target=generic"))
    result = succeeded(replace(user, url=str(tmp_path / "earlier")).pull("--target=generic"))
    assert f"does not have App/1.0 in {GENERIC}, which came from {server.url}" in result.stderr
    assert word_in(user.root) == "first"


def test_an_index_expires_unless_it_is_renewed_or_accepted(builder, signer, server, user):
    def age_by(seconds):
        index = Index.verified((server.folder / INDEX_FILE).read_bytes(), signer.allowed)
        (server.folder / INDEX_FILE).write_bytes(replace(index, time=index.time - seconds * 10**9).signed(signer.key))

    succeeded(mirror(server.folder, signer, builder.tarball(), edition(builder, "first")))
    age_by(YEAR)
    result = user.pull("--target=generic")
    assert (result.returncode, "--accept-expired" in result.stderr, user.root.exists()) == (1, True, False)
    succeeded(user.pull("--target=generic", "--accept-expired", "--dry-run"))
    succeeded(mirror(server.folder, signer, "--valid-days=800"))
    age_by(2 * YEAR)
    succeeded(user.pull("--target=generic"))


def test_a_first_pull_and_a_removal_mean_the_live_version(builder, signer, server, user, tmp_path):
    later = Stack(builder.root, "2028.06")
    write_atomically(later.init / "bash", "# init\n")
    tree = replace(builder.tree(GENERIC), prefix=later.prefix)
    write_atomically(tree.module_file("App/1.0"), "")
    (record := Record("App/1.0", GENERIC, {}, "tested")).save(tree)
    parts = [write_tarball(later, *each, builder.out, signer.key, 1) for each in ((None, []), (tree, [record]))]
    succeeded(mirror(server.folder, signer, builder.tarball(), edition(builder, "live")))
    succeeded(mirror(server.folder, signer, *map(builder.for_prefix, parts)))
    write_atomically(tmp_path / "site/archstack.toml", 'format = 1\nversion = "2028.06"\n')
    assert "Version 2026.12" in succeeded(user.pull("--target=generic", "--repo", tmp_path / "site")).stdout
    result = succeeded(mirror(server.folder, signer, "--remove=App", "--repo", tmp_path / "site"))
    assert (result.stdout.count("remove "), "In version 2026.12" in result.stderr) == (1, True)
    succeeded(
        archstack("promote", "2028.06", "--to", server.folder, "--key", signer.key, "--allowed-signers", signer.allowed)
    )
    assert "Version 2028.06" in succeeded(user.pull("--target=generic", "--root", user.home / "second")).stdout


def test_no_clock_decides_between_two_roots_and_a_replaced_build_does_not_come_back(signer, tmp_path):
    place = Place(str(tmp_path / "published"), tmp_path / "published", tmp_path / "published", signer)
    tarballs = {}
    for word, offset in (("ahead", YEAR), ("behind", -YEAR)):
        builder = Builder(tmp_path / word, signer, place.prefix)
        builder.layout.open_for_writing()
        record = builder.install("App", {"word": word}, commit_time=None)
        os.utime(builder.tree(GENERIC).record_file("App/1.0"), (time.time() + offset,) * 2)
        tarballs[word] = builder.tarball(record)
        succeeded(place.publish(builder.tarball(), tarballs[word]))
        assert word_in(place.seen) == word
    assert "is newer" in place.publish(tarballs["ahead"]).stderr


def test_a_rebuild_is_later_than_what_it_replaces_whatever_the_clock_said(builder):
    tree, record = builder.tree(GENERIC), builder.install("App")
    os.utime(tree.record_file("App/1.0"), (ahead := time.time() + YEAR,) * 2)
    transaction = Transaction(tree, "App/1.0")
    transaction.begin(on_wait=print)
    transaction.set_previous_aside()
    record.save(tree)
    transaction.staged_module_file.write_text("")
    transaction.commit()
    transaction.end()
    assert tree.record_file("App/1.0").stat().st_mtime > ahead
