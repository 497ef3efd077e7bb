"""What a pull costs beside curl, zstd and tar, and how much of a mirror it takes.

Usage: .venv/bin/python -m measurements.pulling MIRROR ALLOWED_SIGNERS [NAME], with a mirror of the quick stack
"""

import http.server
import statistics
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path
from typing import ClassVar

from archstack.binaries.mirror import Mirror
from archstack.plumbing.files import remove_tree
from measurements.publishing import ARCHSTACK, measure

ROUNDS = 5
PLAIN = 'cd "$0" && for address; do curl -fsS "$address" | zstd -d | tar -x; done'


class Handler(http.server.SimpleHTTPRequestHandler):
    asked: ClassVar[list[str]] = []

    def log_message(self, format: str, *args: object) -> None:
        self.asked.append(self.path.lstrip("/"))


def main() -> None:
    folder, allowed, name = Path(sys.argv[1]), sys.argv[2], next(iter(sys.argv[3:]), "LULESH-Enzyme")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=str(folder)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    entries = {
        entry.archive.name: entry for entry in Mirror(folder, Path(), Path(allowed), print).read()[1].entries.values()
    }
    with tempfile.TemporaryDirectory() as work:
        root = Path(work, "root")
        pull = ["env", f"XDG_CACHE_HOME={work}", *ARCHSTACK, "pull", url, name, "--allowed-signers", allowed]
        pull += ["--root", str(root)]
        measure(*pull)
        taken = [each for each in Handler.asked if each in entries]
        Handler.asked.clear()
        measure(*pull)
        print(f"requests of a pull with nothing new: {len(Handler.asked)}")
        for title, names in {name: taken, "the whole mirror": list(entries)}.items():
            packed = sum(entries[each].archive.size for each in names) / 1e6
            unpacked = sum(entries[each].unit.extent.size for each in names) / 1e6
            print(f"{title}: {len(names)} builds, {packed:.0f} MB to download, {unpacked:.0f} MB unpacked")

        addresses = [f"{url}/{each}" for each in taken]
        commands = {
            "pull": pull,
            "curl | zstd | tar": ["sh", "-c", PLAIN, str(root), *addresses],
            "the same, then sync": ["sh", "-c", f"{PLAIN} && sync -f .", str(root), *addresses],
        }
        samples: dict[str, list[tuple[float, float]]] = {title: [] for title in commands}
        for title in [*commands] * ROUNDS:
            remove_tree(root)
            root.mkdir()
            samples[title].append(measure(*commands[title]))
    medians = {title: statistics.median(seconds for seconds, _ in each) for title, each in samples.items()}
    for title, seconds in medians.items():
        peak = max(megabytes for _, megabytes in samples[title])
        print(f"{title:22}{seconds:7.2f} s{peak:6.0f} MB{medians['pull'] / seconds:7.2f} x")


if __name__ == "__main__":
    main()
