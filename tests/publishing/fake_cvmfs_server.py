"""cvmfs_server 2.12, as it was seen to behave and as its source describes it, for machines that have no real one.

$ARCHSTACK_CVMFS_MOUNT/NAME is the publisher's mount, and ../spool/NAME/rdonly is what is committed. `umount` stands
for a reboot. A file in the spool folder sets each of these states: `gateway`, `expired-whitelist`, `fail-after-commit`,
`killed-in-rollback`, and `overtaken`, for a gateway to which another publisher has committed during this one's
transaction.
"""

import contextlib
import fcntl
import getopt
import glob
import json
import os
import shutil
import signal
import stat
import sys
import time
from pathlib import Path

OPTIONS = {"mkfs": "o:z", "rmfs": "f", "transaction": "", "publish": "a:m:f", "abort": "f", "tag": "lx", "list": ""}
OPTIONS |= {"rollback": "t:f", "umount": ""}
SECONDS_FOR_READERS = 60


def die(message, status=1):
    print(message, file=sys.stderr)
    sys.exit(status)


def copy(source, destination):
    """Large files are linked, since only small ones are ever written in place."""

    def copy_file(old, new):
        return os.link(old, new) if Path(old).stat().st_size > 4096 else shutil.copy2(old, new)

    empty(destination)
    shutil.copytree(source, destination, symlinks=True, copy_function=copy_file, dirs_exist_ok=True)


def empty(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def listing(top):
    paths = (Path(folder, name) for folder, folders, files in os.walk(top) for name in folders + files)
    return {str(path.relative_to(top)): path.lstat() for path in paths}


def signature(top):
    return {
        name: stat.S_ISREG(each.st_mode) and (each.st_size, each.st_mtime_ns) for name, each in listing(top).items()
    }


def is_in_use(top, writing):
    """By the text of the paths, whatever the mount namespace."""
    patterns = ["/proc/[0-9]*/fd/*"] if writing else ["/proc/[0-9]*/fd/*", "/proc/[0-9]*/cwd"]
    # Python 3.11's Path.glob fails if a process ends just as its folder is opened.
    for link in (Path(name) for pattern in patterns for name in glob.glob(pattern)):  # noqa: PTH207
        try:
            if link.readlink().is_relative_to(top) and (not writing or link.lstat().st_mode & stat.S_IWUSR):
                return True
        except OSError:
            continue
    return False


def has_overlay(mount):
    """In any mount namespace. The mount point stands for the layer under it, which the kernel may not name."""
    for name in glob.glob("/proc/[0-9]*/mounts"):  # noqa: PTH207
        with contextlib.suppress(OSError):
            if any(f" {each} overlay " in Path(name).read_text() for each in (mount, f"/cvmfs/{mount.name}")):
                return True
    return False


class Repository:
    def __init__(self, mounts, name):
        self.name, self.mount, self.spool = name, mounts / name, mounts.parent / "spool" / name
        self.is_open, self.clients, self.tags = (
            self.spool / "in_transaction.lock",
            self.spool / "rdonly",
            self.spool / "tags.json",
        )
        # It exists while the mount is empty, or behind the gateway's revision.
        self.needs_mounting, self.scratch = self.spool / "needs-mounting", self.spool / "scratch/current"

    def has(self, state):
        return (self.spool / state).exists()

    def mkfs(self, _):
        self.mount.mkdir(parents=True)
        (self.mount / "new_repository").write_text("New CernVM-FS repository\n")
        empty(self.scratch)
        self._commit([], "generic-0", "")

    def rmfs(self, _):
        shutil.rmtree(self.mount)
        shutil.rmtree(self.spool)

    def umount(self, _):
        empty(self.mount)
        empty(self.clients)
        self.needs_mounting.touch()

    def keep_changes(self):
        """What a transaction writes lies in the scratch folder. Only the top level is kept there."""
        for path in self.mount.iterdir() if self.is_open.exists() else ():
            old = self.clients / path.name
            if path.is_file() and not (old.is_file() and old.read_bytes() == path.read_bytes()):
                shutil.copy(path, self.scratch)
            elif path.is_dir() and signature(path) != signature(old):
                (self.scratch / path.name).mkdir(exist_ok=True)

    def transaction(self, _):
        self._repair()
        if self.has("expired-whitelist"):
            die(f"Repository whitelist for {self.name} is expired!", 22)
        if self.is_open.exists():
            die("another transaction is already open", 17)
        # On a real server, such a write fails as read-only.
        if written := signature(self.mount).items() ^ signature(self.clients).items():
            (self.spool / "read-only-writes").write_text(repr(sorted(name for name, _ in written)))
            copy(self.clients, self.mount)
        self.is_open.touch()

    def publish(self, options):
        tags = json.loads(self.tags.read_text())
        tag = options.get("-a", f"generic-{time.time_ns()}")
        self._repair()
        if not self.is_open.exists():
            die(f"Repository {self.name} is not in a transaction")
        if tag in [each["name"] for each in tags] or " " in tag:
            die(f"Tag name '{tag}' is in use, or has spaces")
        if is_in_use(self.mount, writing=True):
            die(f"Open writable file descriptors on {self.name}")
        deadline = time.monotonic() + SECONDS_FOR_READERS
        while is_in_use(self.mount, writing=False) and time.monotonic() < deadline:
            time.sleep(0.1)
        self._mark_catalogs()
        for name, status in listing(self.mount).items():
            if stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IROTH:
                (self.mount / name).chmod(status.st_mode | 0o044)
        message = options.get("-m", "")
        self._commit(tags, tag, message.partition(" ")[0] if self.has("gateway") else message)
        if self.has("fail-after-commit"):
            die("Failed to remount the repository")
        self._remount()
        if self.has("gateway"):
            for folder in (self.mount, self.clients):
                copy(self.spool / "tags" / tags[-1]["name"], folder)
            self.needs_mounting.touch()
        self._close()

    def abort(self, options):
        if not self.is_open.exists():
            die(f"Repository {self.name} is not in a transaction", 22)
        if "-f" not in options:
            die("Are you sure (y/N)?")
        self._remount()
        self._mount_latest()
        (self.spool / "overtaken").unlink(missing_ok=True)
        self._close()

    def tag(self, _):
        self._repair()
        if self.has("expired-whitelist"):
            die("failed to fetch manifest (8 - bad whitelist)")
        if self.has("overtaken") and self.is_open.exists():
            die("Root hash of the repository differs from that of the open transaction")
        tags = json.loads(self.tags.read_text())
        moving = [{**tags[-1], "name": "trunk"}]
        if tags[1:] and not tags[-1].get("was_restored"):
            moving.append({**tags[-2], "name": "trunk-previous"})
        for tag in sorted([*tags, *moving], key=lambda each: -each["revision"]):
            print(f"{tag['name']} {0:040} 4096 {tag['revision']} {tag['time']} (default) {tag['description']}")

    def rollback(self, options):
        tags = json.loads(self.tags.read_text())
        names = [tag["name"] for tag in tags]
        self._repair()
        if self.has("gateway"):
            die("Rollbacks are not supported through a gateway")
        if self.is_open.exists():
            die("Cannot rollback a repository in a transaction")
        if options.get("-t") not in names or "-f" not in options:
            die("Cannot rollback to a tag that does not exist, or unasked")
        self.is_open.touch()
        if self.has("killed-in-rollback"):
            os.kill(int(os.environ["PUBLISHER"]), signal.SIGKILL)
            os.killpg(0, signal.SIGKILL)
        self._remount()
        for folder in (self.mount, self.clients):
            copy(self.spool / "tags" / options["-t"], folder)
        *earlier, target = tags[: names.index(options["-t"]) + 1]
        self.tags.write_text(
            json.dumps([*earlier, {**target, "revision": tags[-1]["revision"] + 1, "was_restored": 1}])
        )
        self._close()

    def _remount(self):
        while has_overlay(self.mount):
            time.sleep(0.1)

    def _mount_latest(self):
        if self.needs_mounting.exists():
            copy(self.spool / "tags" / json.loads(self.tags.read_text())[-1]["name"], self.clients)
            self.needs_mounting.unlink()
        copy(self.clients, self.mount)

    def _repair(self):
        if self.needs_mounting.exists():
            if self.is_open.exists():
                die(f"Repository {self.name} is in a transaction and cannot be repaired.")
            self._mount_latest()

    def _mark_catalogs(self):
        dirtab = self.mount / ".cvmfsdirtab"
        for line in dirtab.read_text().split() if dirtab.exists() else ():
            folders = list(filter(Path.is_dir, self.mount.glob(line.lstrip("/"))))
            if not folders:
                print(f"WARNING: cannot apply pathspec {line}", file=sys.stderr)
            for marker in (folder / ".cvmfscatalog" for folder in folders):
                if not marker.exists():
                    marker.touch()

    def _commit(self, tags, name, description):
        for folder in (self.spool / "tags" / name, self.clients):
            copy(self.mount, folder)
        revision = tags[-1]["revision"] + 1 if tags else 1
        tag = {"name": name, "revision": revision, "time": int(time.time()), "description": description}
        self.tags.write_text(json.dumps([*tags, tag]))

    def _close(self):
        empty(self.scratch)
        self.is_open.unlink()


def main(command, *arguments):
    mounts = Path(os.environ["ARCHSTACK_CVMFS_MOUNT"])
    options, names = getopt.getopt(arguments, OPTIONS[command])
    if command == "list":
        for each in (Repository(mounts, path.name) for path in mounts.iterdir()):
            with contextlib.suppress(OSError):
                each.keep_changes()
            storage = "gw" if each.has("gateway") else "local"
            print(f"{each.name} (stratum0 / {storage}{' - in transaction' * each.is_open.exists()})")
        return
    (name,) = names
    repository = Repository(mounts, name)
    if command != "mkfs" and not repository.spool.exists():
        die(f"The repository {name} does not exist")
    if Path.cwd().is_relative_to(repository.mount) and command != "tag":
        die(f"Current working directory is in {repository.mount}")
    repository.spool.mkdir(parents=True, exist_ok=True)
    with (repository.spool / "is_publishing.lock").open("w") as publishing, (mounts.parent / "lock").open("w") as lock:
        try:
            fcntl.flock(publishing, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            die(f"Repository {name} is currently publishing. If that is not so, run: rm -f {publishing.name}")
        fcntl.flock(publishing, fcntl.LOCK_EX if command == "publish" else fcntl.LOCK_UN)
        fcntl.flock(lock, fcntl.LOCK_EX)
        if command != "mkfs":
            repository.keep_changes()
        getattr(repository, command)(dict(options))


if __name__ == "__main__":
    main(*sys.argv[1:])
