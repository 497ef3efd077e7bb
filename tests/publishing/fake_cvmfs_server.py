"""cvmfs_server, as its manual and source describe it, for machines that have no real one.

$ARCHSTACK_CVMFS_MOUNT/NAME is the publisher's mount, and ../spool/NAME/rdonly is what clients see.
"""

import fcntl
import getopt
import json
import os
import shutil
import stat
import sys
from pathlib import Path

OPTIONS = {"mkfs": "o:", "rmfs": "f", "transaction": "", "publish": "a:m:f", "abort": "f", "tag": "lx", "list": ""}
OPTIONS |= {"rollback": "t:f"}


def die(message, status=1):
    print(message, file=sys.stderr)
    sys.exit(status)


def copy(source, destination):
    """Large files are linked, since only small ones are ever written in place."""

    def copy_file(old, new):
        return os.link(old, new) if Path(old).stat().st_size > 4096 else shutil.copy2(old, new)

    shutil.rmtree(destination, ignore_errors=True)
    shutil.copytree(source, destination, symlinks=True, copy_function=copy_file)


def listing(top):
    paths = (Path(folder, name) for folder, folders, files in os.walk(top) for name in folders + files)
    return {str(path.relative_to(top)): path.lstat() for path in paths}


def signature(top):
    return {
        name: stat.S_ISREG(each.st_mode) and (each.st_size, each.st_mtime_ns) for name, each in listing(top).items()
    }


def is_open_for_writing(top):
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        try:
            if link.readlink().is_relative_to(top) and link.lstat().st_mode & stat.S_IWUSR:
                return True
        except OSError:
            continue
    return False


class Repository:
    def __init__(self, mounts, name):
        self.name, self.mount, self.spool = name, mounts / name, mounts.parent / "spool" / name
        self.is_open, self.clients, self.tags = self.spool / "open", self.spool / "rdonly", self.spool / "tags.json"

    def mkfs(self, _):
        self.mount.mkdir(parents=True)
        (self.mount / "new_repository").write_text("New CernVM-FS repository\n")
        self._commit([], "initial")

    def rmfs(self, _):
        shutil.rmtree(self.mount)
        shutil.rmtree(self.spool)

    def transaction(self, _):
        if self.is_open.exists():
            die("another transaction is already open", 17)
        if signature(self.mount) != signature(self.clients):
            die("the repository was written to outside a transaction, where it is read-only", 99)
        self.is_open.touch()

    def publish(self, options):
        tags = json.loads(self.tags.read_text())
        tag = options.get("-a", f"generic-{len(tags)}")
        if not self.is_open.exists():
            die(f"Repository {self.name} is not in a transaction")
        if tag in tags or " " in tag:
            die(f"Tag name '{tag}' is in use, or has spaces")
        if is_open_for_writing(self.mount):
            die(f"Open writable file descriptors on {self.name}")
        if private := [name for name, each in listing(self.mount).items() if not each.st_mode & stat.S_IROTH]:
            die(f"{private[0]} is not world-readable")
        self._commit(tags, tag)
        self.is_open.unlink()

    def abort(self, options):
        if not self.is_open.exists():
            die(f"Repository {self.name} is not in a transaction", 22)
        if "-f" not in options:
            die("Are you sure (y/N)?")
        copy(self.clients, self.mount)
        self.is_open.unlink()

    def tag(self, _):
        print(
            *(f"{tag} {0:040} 0 {number} 0" for number, tag in enumerate(json.loads(self.tags.read_text()))), sep="\n"
        )

    def rollback(self, options):
        tags = json.loads(self.tags.read_text())
        if self.is_open.exists() or options.get("-t") not in tags or "-f" not in options:
            die("Cannot rollback a repository in a transaction, to a tag that does not exist, or unasked")
        for folder in (self.mount, self.clients):
            copy(self.spool / "tags" / options["-t"], folder)
        self.tags.write_text(json.dumps(tags[: tags.index(options["-t"]) + 1]))

    def _commit(self, tags, tag):
        for folder in (self.spool / "tags" / tag, self.clients):
            copy(self.mount, folder)
        self.tags.write_text(json.dumps([*tags, tag]))


def main(command, *arguments):
    mounts = Path(os.environ["ARCHSTACK_CVMFS_MOUNT"])
    options, names = getopt.getopt(arguments, OPTIONS[command])
    if command == "list":
        for each in (Repository(mounts, path.name) for path in mounts.iterdir()):
            print(f"{each.name} (stratum0 / local{' - in transaction' * each.is_open.exists()})")
        return
    (name,) = names
    repository = Repository(mounts, name)
    if command != "mkfs" and not repository.spool.exists():
        die(f"The repository {name} does not exist")
    if Path.cwd().is_relative_to(repository.mount) and command != "tag":
        die(f"Current working directory is in {repository.mount}")
    with (mounts.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        getattr(repository, command)(dict(options))


if __name__ == "__main__":
    main(*sys.argv[1:])
