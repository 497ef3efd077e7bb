"""Marks are planted wherever a site has secrets or licensed bytes, and are looked for wherever outsiders can read."""

import hashlib
import os
import re
import tarfile

import pytest

from tests.binaries import Server, mirror
from tests.manual import Reader
from tests.publishing import COMMON, Signer
from tests.repositories import SiteRepository
from tests.secrecy import GROUP, GROUP_ID, as_user, marks_in, readable_marks
from tests.support import InstalledStack, archstack, require, run, succeeded

HOOK = """from easybuild.tools.environment import setvar
API_TOKEN = "DUMMY-HOOK"
def pre_install_hook(app):
    setvar("VENDOR_PASSWORD", "DUMMY-HOOK-VARIABLE")
"""
PRYING = """import os
local_key = os.path.expanduser('~/.ssh/key')
description = open(local_key).read() if os.path.exists(local_key) else 'Nothing.'
postinstallcmds = ['cp ~/.ssh/key %(installdir)s; echo using $MY_TOKEN; true']
modluafooter = 'whatis("found " .. capture("cat ' + local_key + ' 2>/dev/null"))'
"""


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def plant_licensed(repo, vault, name, body):
    """A recipe with a patch, whose archive lies in the vault."""
    mark = f"DUMMY-{name.upper()}"
    (vault / name).mkdir()
    (vault / name / "main").write_text(f"{mark}-ARCHIVE\nold\n")
    with tarfile.open(archive := vault / f"{name}.tar.gz", "w:gz") as file:
        file.add(vault / name, name)
    patch = f"--- a/main\n+++ b/main\n@@ -1,2 +1,2 @@\n {mark}-ARCHIVE\n-old\n+{mark}-PATCH\n"
    patch = repo.write(f"easyconfigs/{name[0].lower()}/{name}/{name}.patch", patch)
    body += f"\n# {mark}-RECIPE\nsources = ['{archive.name}']\npatches = ['{patch.name}']"
    body += f"\nchecksums = {[sha256(archive), sha256(patch)]}\nsanity_check_paths = {{'files': ['main'], 'dirs': []}}"
    repo.recipe(name, body, easyblock="Tarball")


@pytest.fixture
def web(tmp_path):
    (tmp_path / "web").mkdir()
    server = Server(tmp_path / "web")
    yield server
    server.stop()


def test_no_command_leaves_a_mark_where_an_outsider_can_read_it(open_folder, tmp_path, web, monkeypatch):
    # The site's own files lie in tmp_path, which no other user can enter.
    repo = SiteRepository(tmp_path / "site", InstalledStack(open_folder / "root"))
    (vault := tmp_path / "vault").mkdir()
    (tmp_path / "home/.ssh").mkdir(parents=True)
    (tmp_path / "home/.ssh/key").write_text("DUMMY-HOME")
    repo.write("hooks/policy.py", HOOK)
    repo.configure('hooks = ["hooks/policy.py"]')
    plant_licensed(repo, vault, "Group", f"group = '{GROUP}'")
    plant_licensed(repo, vault, "Site", "key = 'DUMMY-SITE-KEY'")
    copying = "postinstallcmds = ['cp $EBROOTGROUP/main %(installdir)s']"
    repo.recipe("Derived", f"builddependencies = [('Group', '1.0')]\n{copying}")
    address = web.url.replace("//", "//deploy:DUMMY-ADDRESS@")
    repo.recipe("Open", f"{PRYING}source_urls = ['{address}']")
    repo.recipe("Bad", "postinstallcmds = ['echo error: $MY_TOKEN is refused; false']")
    repo.recipe("Lost", f"source_urls = ['{address}']\nsources = ['lost.tar']", easyblock="Tarball")
    variables = {"HOME": tmp_path / "home", "ARCHSTACK_BUILD_ENV": "MY_TOKEN", "MY_TOKEN": "DUMMY-VARIABLE"}
    variables |= {"ftp_proxy": "http://me:DUMMY-PROXY@127.0.0.1:9", "no_proxy": "127.0.0.1", "TMPDIR": open_folder}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.delenv("EASYBUILD_SOURCEPATH")
    signer, out = Signer.create(tmp_path), open_folder / "out"
    publish = ["--allowed-signers", signer.allowed, "--prefix", repo.stack.root]

    results = [
        succeeded(repo.archstack("sources import", vault, "Group", "Site")),
        repo.build("Derived", "Site", "Open", "--jobs=2"),
        repo.archstack("build", "Bad", "Lost", "--json", "--verbose"),
        repo.archstack("sources fetch", "Lost", "--json"),
        *(succeeded(repo.archstack(*words)) for words in (["status"], ["list"], ["show", "Open"], ["log", "Open"])),
        succeeded(repo.archstack("log", "Bad")),
        succeeded(repo.archstack("catalogue", "--out", out / "pages")),
        succeeded(repo.archstack("pack", "--key", signer.key, "--out", out / "plain")),
        succeeded(repo.archstack("pack", "--for-site", "--key", signer.key, "--out", out / "all")),
        succeeded(mirror(out / "mirror", signer, *out.glob("plain/*.zst"))),
        succeeded(archstack("publish", *out.glob("all/*.zst"), "--to", open_folder / "published", *publish)),
        succeeded(archstack("export", tmp_path / "image", "--root", open_folder / "published")),
        succeeded(run([require("unsquashfs"), "-d", out / "image", tmp_path / "image"])),
    ]
    assert "error: [removed] is refused" in results[2].stderr
    assert re.findall(r".*DUMMY.*", "".join(each.stdout + each.stderr for each in results)) == []
    assert readable_marks(out) == {}
    assert (out / "image/latest/software/linux" / COMMON / "software/Open/1.0").is_dir()
    assert not any(map(marks_in, filter(os.path.isfile, out.glob("image/**/*"))))
    # The site's users may have the site's software, and the group's members theirs too.
    assert readable_marks(open_folder).keys() == {f"DUMMY-SITE-{each}" for each in ("ARCHIVE", "PATCH", "RECIPE")}
    of_group = readable_marks(open_folder / "published", GROUP_ID).keys()
    assert of_group > {f"DUMMY-GROUP-{each}" for each in ("ARCHIVE", "PATCH", "RECIPE")}


def test_the_guide_takes_a_licensed_program_from_its_archive_to_a_member_and_to_nobody_else(open_folder, tmp_path):
    bought = "unset EASYBUILD_SOURCEPATH\n"
    bought += "mkdir -p vault/Solver-6.4/bin; printf '#!/bin/sh\\necho solved\\n' >vault/Solver-6.4/bin/solve\n"
    bought += "touch vault/Solver-6.4/README; chmod +x vault/Solver-6.4/bin/solve\n"
    bought += "tar -C vault -czf vault/Solver-6.4.tar.gz Solver-6.4\n"
    bought += 'ssh-keygen -qt ed25519 -N "" -f key; echo "builder $(cat key.pub)" >allowed_signers'
    changes = [("/sw/stack", f"{open_folder}/stack"), ("solvers", GROUP)]
    Reader(tmp_path).follow("docs/guides/licensed.md", replacing=changes, before=bought)
    login = ["env", "-i", "HOME=/nonexistent", "PATH=/usr/bin:/bin", "bash", "-c"]
    script = f"source {open_folder}/stack/latest/init/bash && module load Solver && solve"
    assert succeeded(run([*as_user(GROUP_ID), *login, script], cwd="/")).stdout.endswith("solved\n")
    assert "not part of" in run([*as_user(), *login, script], cwd="/").stderr
    programs = list((open_folder / "stack").rglob("solve"))
    assert len(programs) > 1
    assert all(run([*as_user(), "cat", path], cwd="/").returncode for path in programs)
