import os
import signal
import subprocess

import pytest

from archstack.model.targets import CPUS
from archstack.publishing.cvmfs_files import dirtab_lines
from tests.publishing import COMMON, Builder
from tests.support import ARCHSTACK, archstack, refused, run, succeeded

PUBLIC_KEY = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n"


def test_one_transaction_brings_software_caches_catalogs_and_the_variant_link(builder, repository, tmp_path):
    succeeded(repository.server("transaction"))
    (repository.mount / ".cvmfsdirtab").write_text("/site/*\n")
    succeeded(repository.server("publish"))
    repository.before_each_call(f'echo "$1" >>{tmp_path}/calls')
    succeeded(repository.publish(builder.tarball(), builder.tarball(builder.install("App")), cwd=tmp_path))
    assert [call for call in (tmp_path / "calls").read_text().split() if call not in ("tag", "list")] == [
        "transaction",
        "publish",
    ]
    assert f"{repository.prefix}/versions" in (repository.tree().lmod / "cache/spiderT.lua").read_text()
    theirs, *ours = (repository.seen / ".cvmfsdirtab").read_text().splitlines()
    assert (theirs, set(ours) - set(dirtab_lines())) == ("/site/*", set())
    # The server warns of each line that matches nothing.
    assert [line for line in ours if not list(repository.seen.glob(line.lstrip("/")))] == []
    assert (repository.tree().installation("App/1.0") / ".cvmfscatalog").exists()
    # A real client has put in the variable's default.
    link = str((repository.seen / "host_injections").readlink())
    assert link in ("$(ARCHSTACK_HOST_INJECTIONS:-/opt/archstack)", "/opt/archstack")


def test_the_dirtab_gives_each_installation_of_each_target_a_catalog_and_nothing_inside_it(tmp_path, signer):
    builder, wanted = Builder(tmp_path, signer), set()
    for subdir in [COMMON, *(cpu.path + gpu for cpu in CPUS for gpu in ("", "/accel/nvidia/cc80"))]:
        builder.install("App", {"software/a/b/c": "", "modules/d": ""}, subdir=subdir)
        tree = builder.tree(subdir)
        wanted |= {tree.software, tree.installation("App/1.0"), tree.modules.parent}
    found = {path for line in dirtab_lines() for path in builder.root.glob(line.lstrip("/"))}
    assert found - {builder.layout.prefix} == wanted


def test_a_failed_publish_leaves_the_old_revision_and_no_transaction(builder, repository):
    """Field case 18. CernVM-FS refuses to publish while a file is open for writing."""
    succeeded(repository.publish(builder.tarball(), builder.tarball(builder.install("App", {"a": "", "b": ""}))))
    old, rebuild = repository.contents(), builder.tarball(builder.install("App", {"a": ""}))
    repository.before_each_call(f'[ "$1" != publish ] || exec 7>{repository.mount}/open')
    result = repository.publish(rebuild)
    assert (result.returncode, repository.contents(), repository.is_in_transaction) == (1, old, False)
    assert "`cvmfs_server publish" in result.stderr
    repository.before_each_call("")
    succeeded(repository.publish(rebuild))


@pytest.mark.parametrize("was_killed", [False, True])
def test_anothers_transaction_is_never_aborted(builder, repository, was_killed):
    """Nor after an administrator has aborted one that a killed publisher left, and has opened their own."""
    succeeded(repository.publish(builder.tarball()))
    app = builder.tarball(builder.install("App"))
    if was_killed:
        repository.before_each_call('[ "$1" != publish ] || { kill -9 "$PUBLISHER"; exit 1; }')
        killed = repository.publish(app, wrapper=["sh", "-c", 'PUBLISHER=$$ exec "$@"', "sh"])
        assert (killed.returncode, repository.is_in_transaction) == (-signal.SIGKILL, True)
        repository.before_each_call("")
        succeeded(repository.server("abort", "-f"))
    succeeded(repository.server("transaction"))
    (repository.mount / "theirs").write_text("")
    for result in (repository.publish(app, "--wait", "0"), repository.publish(app, "--wait", "0")):
        assert result.returncode == 1
        assert "Someone else has a transaction open" in result.stderr
    assert (repository.mount / "theirs").exists()

    waiting = subprocess.Popen([*ARCHSTACK, *repository.publish_command(app)], stderr=subprocess.PIPE, text=True)
    with waiting:
        assert "Waiting" in waiting.stderr.readline()
        succeeded(repository.server("publish"))
        waiting.communicate()
    assert waiting.returncode == 0
    assert (repository.seen / "theirs").exists()
    assert repository.tree().module_file("App/1.0").exists()


def test_a_busy_lease_is_tried_again(builder, repository, tmp_path):
    repository.before_each_call(f'[ "$1" != transaction ] || ! mkdir {tmp_path}/once 2>/dev/null || exit 16')
    assert "Waiting" in succeeded(repository.publish(builder.tarball(), "--wait", "30")).stderr


def test_a_daemon_that_the_server_starts_does_not_keep_the_lock(builder, repository, tmp_path):
    repository.before_each_call(f'[ "$1" != publish ] || {{ sleep 600 <&0 & echo $! >{tmp_path}/daemon; }}')
    succeeded(repository.publish(builder.tarball()))
    repository.before_each_call("")
    try:
        succeeded(repository.publish(builder.tarball(builder.install("App")), "--wait", "0"))
    finally:
        os.kill(int((tmp_path / "daemon").read_text()), signal.SIGTERM)


def test_a_name_that_is_no_repository_here(builder, repository):
    refused(repository.publish(builder.tarball(), "--to", "cvmfs:other.invalid"), "no publisher of other.invalid")
    refused(repository.publish(builder.tarball(), "--to", "cvmfs:-f ../x"), "is no repository")


def test_the_client_configuration_is_what_a_shell_reads_back(tmp_path):
    (key := tmp_path / "key.pub").write_text(PUBLIC_KEY)
    command = ["cvmfs-client", "sw.example.org", "--key", key, "--out", tmp_path, "--server", "http://a.example.org"]
    succeeded(archstack(*command, "--server", "http://b.example.org:8000/", "--proxy", "http://p:3128|http://q:3128"))
    script = f'. {tmp_path}/config.d/sw.example.org.conf; echo "$CVMFS_SERVER_URL $CVMFS_HTTP_PROXY $CVMFS_PUBLIC_KEY"'
    assert run(["sh", "-c", script]).stdout.split() == [
        "http://a.example.org/cvmfs/@fqrn@;http://b.example.org:8000/cvmfs/@fqrn@",
        "http://p:3128|http://q:3128",
        "/etc/cvmfs/keys/sw.example.org.pub",
    ]
    assert (tmp_path / "keys/sw.example.org.pub").read_text() == PUBLIC_KEY
    refused(archstack(*command, "--proxy", "$(id)"), "will not do")
    key.write_text(PUBLIC_KEY.replace("PUBLIC", "PRIVATE"))
    refused(archstack(*command), "no public key")


def test_the_guide(reader, builder, repository, signer, tmp_path):
    builder.tarball()
    builder.tarball(builder.install("App"))
    succeeded(repository.server("rmfs", "-f"))
    (reader.clone / f"{repository.prefix.name}.pub").write_text(PUBLIC_KEY)
    changes = [("sudo ", ""), ("software.example.org", repository.prefix.name), ("/etc/cvmfs", f"{tmp_path}/etc")]
    before = f"USER=$(id -un); cp {signer.allowed} .; ln -s {builder.out} tarballs"
    reader.follow("docs/guides/cvmfs.md", replacing=changes, before=before)
    assert repository.tree().module_file("App/1.0").exists()
