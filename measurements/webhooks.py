"""A burst of deliveries on loopback, mixed with as many requests for the health route.

Usage: .venv/bin/python -m measurements.webhooks
"""

import contextlib
import hmac
import http.client
import json
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DELIVERIES, CONNECTIONS = 1000, 32
SECRET = b"secret"
# Of the size of GitHub's.
EVENT = {"repository": {"full_name": "org/stack"}, "padding": "x" * 25_000}


def start_bot(folder: Path, port: int, forge_port: int) -> subprocess.Popen[bytes]:
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    (folder / "secret").write_bytes(SECRET)
    settings = dict.fromkeys(["token_file", "webhook_secret_file", "allowed_signers"], "secret")
    settings |= {"forge": "github", "api_url": f"http://127.0.0.1:{forge_port}", "repositories": "org/stack"}
    settings |= {"targets": "generic", "easystacks": "quick", "publish_to": "stack", "signing_key": "key"}
    settings |= {"state_folder": "state", "jobs_folder": "jobs", "listen": f"127.0.0.1:{port}"}
    (folder / "bot.yml").write_text(json.dumps(settings))
    command = [sys.executable, "-P", "-m", "archstack", "bot", "serve", "--config", str(folder / "bot.yml")]
    return subprocess.Popen(command, stderr=subprocess.DEVNULL)


def ask(port: int, delivery: int | None) -> tuple[int, float]:
    """The status, and the seconds. With no delivery, of the health route."""
    body = json.dumps({**EVENT, "pull_request": {"number": 1 + (delivery or 0) % 50}}).encode()
    headers = {"X-GitHub-Event": "pull_request", "X-GitHub-Delivery": str(delivery)}
    headers["X-Hub-Signature-256"] = f"sha256={hmac.digest(SECRET, body, 'sha256').hex()}"
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        start = time.perf_counter()
        if delivery is None:
            connection.request("GET", "/health")
        else:
            connection.request("POST", "/webhook", body, headers)
        return connection.getresponse().status, time.perf_counter() - start


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # The forge is down: its port is held, and takes no connection.
    with tempfile.TemporaryDirectory(dir=".") as folder, socket.socket() as forge:
        forge.bind(("127.0.0.1", 0))
        with (
            start_bot(Path(folder).absolute(), port, forge.getsockname()[1]) as bot,
            ThreadPoolExecutor(CONNECTIONS) as pool,
        ):
            while bot.poll() is None:
                with contextlib.suppress(OSError):
                    ask(port, None)
                    break
                time.sleep(0.1)
            burst = [each for delivery in range(DELIVERIES) for each in (delivery, None)]
            answers = list(pool.map(lambda delivery: ask(port, delivery), burst))
            again = list(pool.map(lambda delivery: ask(port, delivery)[0], range(DELIVERIES)))
            bot.kill()
        stored = sqlite3.connect(Path(folder, "state/bot.sqlite")).execute("SELECT count(*) FROM events").fetchone()[0]
    taken = sum(status == 202 for status, _ in answers[::2])
    print(f"{taken} acknowledged, {again.count(200)} known when sent again, {stored} stored after kill -9")
    deliveries, health = ([seconds * 1000 for _, seconds in answers[start::2]] for start in (0, 1))
    slowest = {}
    for name, times in {"deliveries": deliveries, "health": health}.items():
        slowest[name] = statistics.quantiles(times, n=100)[98]
        print(f"{name:11} median {statistics.median(times):6.1f} ms, 99 % within {slowest[name]:6.1f} ms")
    print(f"99 % of deliveries take {slowest['deliveries'] / statistics.median(health):.1f} x the median of health")


if __name__ == "__main__":
    main()
