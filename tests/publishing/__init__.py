"""Small stacks that are written without EasyBuild, their tarballs, and tarballs that `pack` would never write."""

import hashlib
import io
import json
import os
import tarfile
from dataclasses import dataclass, replace
from pathlib import Path

import zstandard

from archstack.plumbing.files import remove_tree, write_atomically
from archstack.publishing import pack, signing
from archstack.publishing.manifest import Manifest, digest_of, metadata_of, signature_of
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import DEPENDENCY, Record, Source
from tests.support import InstalledStack, archstack, require, require_overlays, run, succeeded

GENERIC, COMMON, HASWELL = "x86_64/generic", "x86_64/common", "x86_64/intel/haswell"


@dataclass
class Signer:
    key: Path
    allowed: Path

    @classmethod
    def create(cls, folder):
        signer = cls(folder / "key", folder / "allowed_signers")
        succeeded(run([require("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", signer.key]))
        signer.allowed.write_text(f'builder namespaces="archstack" {(folder / "key.pub").read_text()}')
        return signer

    def seal(self, tarball, manifest):
        content = tarball.read_bytes()
        data = replace(manifest, size=len(content), sha256=hashlib.sha256(content).hexdigest()).encode()
        self.sign(tarball, data)
        return tarball

    def sign(self, tarball, data):
        metadata_of(tarball).write_bytes(data)
        signature_of(tarball).write_bytes(signing.sign(data, self.key))


def manifest_of(tarball):
    return Manifest.decode(metadata_of(tarball).read_bytes(), tarball)


class Builder(InstalledStack):
    """Its tarballs are for `prefix`, as if its root were an overlay there."""

    def __init__(self, folder, signer, prefix=None):
        super().__init__(folder / "builder")
        self.signer, self.out, self.prefix = signer, folder / "tarballs", str(prefix or self.root)
        self.out.mkdir(parents=True)
        self._commits = 0

    def install(self, name, files=None, subdir=GENERIC, needs=(), **details):
        """Each build is of a later commit than the last."""
        tree, module = self.tree(subdir), name if "/" in name else f"{name}/1.0"
        files = files or {"bin/tool": f"#!/bin/sh\necho {name}\n"}
        remove_tree(tree.installation(module))
        for path, text in files.items():
            write_atomically(tree.installation(module) / path, text)
            (tree.installation(module) / path).chmod(0o755 if path.startswith("bin/") else 0o644)
        home = Tree(Stack(Path(self.prefix)).prefix, subdir).installation(module)
        loads = "".join(f'depends_on("{other.module}")\n' for other in needs)
        write_atomically(tree.module_file(module), f'{loads}prepend_path("PATH", "{home}/bin")\n')
        self._commits += 1
        inputs = {"recipe": json.dumps(files), "flags": "-O2", **{DEPENDENCY + each.module: each.key for each in needs}}
        details = {"commit": f"{self._commits:040x}", "commit_time": self._commits, **details}
        details = {"evidence": "tested", "sources": [Source("a.tar", "0" * 64, True)], "spdx_license": "MIT", **details}
        (record := Record(module, subdir, inputs, **details)).save(tree)
        return record

    def tarball(self, *records):
        """Of those installations; with none, of a stand-in for the init files."""
        if not records:
            write_atomically(self.layout.init / "bash", "# init\n")
        return self.packed(self.tree(records[0].tree) if records else None, list(records))

    def packed(self, tree, records):
        return self.for_prefix(pack.write_tarball(self.layout, tree, records, self.out, self.signer.key, 1))

    def for_prefix(self, tarball):
        return self.signer.seal(tarball, replace(manifest_of(tarball), prefix=self.prefix))

    def pack(self, *arguments, target="generic"):
        return self.archstack("pack", "--target", target, "--key", self.signer.key, "--out", self.out, *arguments)

    def forged(self, tarball, extra, listed=True):
        """With more members, given as (Member, tar type, content), and signed by an allowed key."""
        manifest = manifest_of(tarball)
        data = zstandard.ZstdDecompressor().stream_reader(tarball.read_bytes()).read()[: -2 * tarfile.BLOCKSIZE]
        with tarfile.open(fileobj=(tail := io.BytesIO()), mode="w", format=tarfile.GNU_FORMAT) as archive:
            for member, kind, content in extra:
                header = tarfile.TarInfo(member.path)
                header.type, header.mode, header.size = kind, member.mode, len(content)
                header.linkname = member.content if kind in (tarfile.SYMTYPE, tarfile.LNKTYPE) else ""
                archive.addfile(header, io.BytesIO(content))
        (path := self.out / "forged.tar.zst").write_bytes(zstandard.compress(data + tail.getvalue()))
        unit = manifest.units[-1]
        members = unit.members + [member for member, _, _ in extra if listed]
        unit = replace(unit, members=members, build=replace(unit.build, digest=digest_of(members)))
        return self.signer.seal(path, replace(manifest, units=[*manifest.units[:-1], unit]))


@dataclass
class Place:
    """A directory to publish to, and what its users see."""

    to: str
    prefix: Path
    seen: Path
    signer: Signer

    def publish(self, *arguments, **options):
        return archstack(*self.publish_command(*arguments), **options)

    def publish_command(self, *arguments):
        return ["publish", "--to", self.to, "--allowed-signers", self.signer.allowed, *arguments]

    def rollback(self, *arguments):
        return archstack("rollback", "--to", self.to, *arguments)

    def faults(self):
        return faults_of(self.seen)

    def tree(self, subdir=GENERIC):
        return Tree(Stack(self.seen).prefix, subdir)

    def contents(self):
        return contents(self.seen / "versions") | contents(self.seen / "latest")

    @property
    def is_in_transaction(self):
        return False


def faults_of(root):
    """What `audit --stack` finds, as lines."""
    result = archstack("audit", "--stack", "--root", root, "--json")
    found = [f"{each['kind']} {each['where']}: {each['detail']}" for each in json.loads(result.stdout)["faults"]]
    assert result.returncode == bool(found)
    return found


def contents(top):
    found = {}
    for folder, folders, files in os.walk(top):
        for path in (Path(folder, name) for name in folders + files):
            found[str(path.relative_to(top.parent))] = (
                path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()
            )
    return found


def in_clean_namespace(place, script, hidden=(), also=(), env=None):
    """Bash, with nothing but the system's /usr and /etc, and the published tree read-only at its prefix."""
    mounts = ["--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc", "--ro-bind", "/sys", "/sys"]
    mounts += [word for name in ("bin", "lib", "lib64") for word in ("--ro-bind", f"/{name}", f"/{name}")]
    mounts += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--ro-bind", place.seen, place.prefix]
    mounts += [word for folder in hidden if folder.exists() for word in ("--tmpfs", folder)]
    mounts += [word for folder in also for word in ("--ro-bind", folder, folder)]
    variables = {"PATH": os.defpath, "HOME": "/tmp", "ARCHSTACK_SILENT": "1", **(env or {})}
    settings = [word for pair in variables.items() for word in ("--setenv", *pair)]
    return run([require_overlays(), "--unshare-all", "--clearenv", *settings, *mounts, "bash", "-c", script])
