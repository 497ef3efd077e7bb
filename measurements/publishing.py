"""What packing and publishing cost beside tar and zstd, and whether that grows with the published stack.

Usage: .venv/bin/python -m measurements.publishing ROOT, where the quick stack is built for generic
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from archstack.model.targets import Target, cpu_named
from archstack.plumbing.files import remove_tree, size_of, write_atomically
from archstack.publishing.pack import LEVEL, THREADS, write_tarball
from archstack.stack.layout import Stack
from archstack.stack.records import DEPENDENCY, Record

ROUNDS = 7
GENERIC = Target(cpu_named("generic"))
ARCHSTACK = [sys.executable, "-P", "-m", "archstack"]


def measure(*command: object) -> tuple[float, float]:
    """Seconds, and the peak resident MB of its largest process. Earlier writes are not charged to it."""
    os.sync()
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def pack(keys: Path, stack: Stack, out: Path) -> tuple[float, float]:
    options = ["--root", stack.root, "--target", GENERIC.path, "--key", keys / "key", "--out", out]
    return measure(*ARCHSTACK, "pack", *options)


def publish(keys: Path, stack: Stack, to: Path, *tarballs: Path) -> tuple[float, float]:
    options = ["--to", to, "--prefix", stack.root, "--allowed-signers", keys / "allowed"]
    return measure(*ARCHSTACK, "publish", *tarballs, *options)


def whole_stack(stack: Stack, keys: Path, work: Path) -> dict[str, tuple[float, float]]:
    folders = [stack.init, *(each for tree in stack.trees(GENERIC).visible for each in (tree.software, tree.modules))]
    names = [folder.relative_to(stack.root) for folder in folders]
    (work / "unpacked").mkdir(parents=True)
    compress = f'tar -C "$0" -c "$@" | zstd -q -{LEVEL} -T{THREADS} >{work}/all.tar.zst'
    found = {
        "tar | zstd": measure("sh", "-c", compress, stack.root, *names),
        "pack": pack(keys, stack, work / "out"),
        "zstd -d | tar -x": measure("sh", "-c", f"zstd -dc {work}/all.tar.zst | tar -C {work}/unpacked -x"),
        "publish": publish(keys, stack, work / "published", *(work / "out").iterdir()),
    }
    remove_tree(work)
    return found


def print_sizes(stack: Stack, keys: Path, work: Path) -> None:
    """Print how large each part of the stack is, and how large its tarball."""
    pack(keys, stack, work)
    for tarball in sorted(work.glob("*.tar.zst")):
        (unpacked := work / "unpacked").mkdir()
        measure("sh", "-c", 'zstd -dc "$0" | tar -C "$1" -x', tarball, unpacked)
        paths, size = list(unpacked.rglob("*")), size_of(unpacked)
        print(f"{tarball.name}: {size / 1e6:.1f} MB, {tarball.stat().st_size / 1e6:.2f} MB packed, {len(paths)} paths")
        remove_tree(unpacked)
    remove_tree(work)


def print_memory_for_many_files(keys: Path, work: Path) -> None:
    """Print the peak memory of each command, for one installation of 500,000 empty files in 10,000 folders."""
    stack = Stack(work / "builder")
    write_atomically(stack.init / "bash", "")
    tree = stack.trees(GENERIC).visible[0]
    for folder in (tree.installation("Many/1.0") / str(number) for number in range(10_000)):
        folder.mkdir(parents=True)
        for number in range(50):
            (folder / str(number)).touch()
    write_atomically(tree.module_file("Many/1.0"), "")
    Record("Many/1.0", tree.subdir, {"recipe": "many"}, "tested").save(tree)
    peaks = {
        "pack": pack(keys, stack, work / "out")[1],
        "publish": publish(keys, stack, work / "published", *(work / "out").iterdir())[1],
        "audit --stack": measure(*ARCHSTACK, "audit", "--stack", "--root", work / "published")[1],
    }
    print("500,000 files:", ", ".join(f"{command} {peak:.0f} MB" for command, peak in peaks.items()))


def small_modules(stack: Stack, keys: Path, names: list[str], edition: int = 0) -> Path:
    """Return a tarball of the module Base, or of modules that are built on it."""
    tree, records = stack.trees(GENERIC).visible[0], []
    base = Record.load(tree, "Base/1.0")
    for name in names:
        inputs = {"recipe": f"{name} {edition}"}
        if base:
            inputs[DEPENDENCY + base.module] = base.key
        record = Record(f"{name}/1.0", tree.subdir, inputs, "tested")
        for number in range(20):
            write_atomically(tree.installation(record.module) / f"share/{number}", name * 100)
        write_atomically(tree.module_file(record.module), f'whatis("{name}")\n')
        record.save(tree)
        records.append(record)
    return write_tarball(stack, tree, records, keys, keys / "key", 1)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", work / "key"], check=True)
        (work / "allowed").write_text(f"builder {(work / 'key.pub').read_text()}")
        rounds = [whole_stack(Stack.locate(sys.argv[1]), work, work / "round") for _ in range(ROUNDS)]
        seconds = {name: statistics.median(each[name][0] for each in rounds) for name in rounds[0]}
        for name, value in seconds.items():
            print(f"{name:20}{value:7.2f} s{max(each[name][1] for each in rounds):7.0f} MB")
        ours = seconds["pack"] + seconds["publish"]
        print(f"pack and publish take {ours / (sum(seconds.values()) - ours):.2f} x the other two\n")

        stack = Stack(work / "builder")
        write_atomically(stack.init / "bash", "")
        init = write_tarball(stack, None, [], work, work / "key", 1)
        base, sizes = small_modules(stack, work, ["Base"]), (100, 1000)
        for size in sizes:
            old = small_modules(stack, work, [f"Old{n}" for n in range(size)])
            publish(work, stack, work / str(size), init, base, old)
        samples: dict[tuple[str, int], list[float]] = {(kind, size): [] for kind in ("New", "Old") for size in sizes}
        for number in range(3 * ROUNDS):
            tarballs = {kind: small_modules(stack, work, [f"{kind}{number}"], edition=1) for kind in ("New", "Old")}
            for (kind, size), times in samples.items():
                times.append(publish(work, stack, work / str(size), tarballs[kind])[0])
        for (kind, size), times in samples.items():
            median, mean = statistics.median(times), statistics.mean(times)
            change = "added to" if kind == "New" else "replaced among"
            print(f"one module {change} {size}: median {median:.3f} s, mean {mean:.3f} s")
        print_memory_for_many_files(work, work / "many")
        print_sizes(Stack.locate(sys.argv[1]), work, work / "sizes")


if __name__ == "__main__":
    main()
