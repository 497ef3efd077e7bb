"""A mirror on a web server of the tests' own, and an ordinary user who pulls from it."""

import http.server
import os
import re
import threading
from dataclasses import dataclass
from pathlib import Path

from tests.publishing import Signer
from tests.support import archstack, require


class Server(http.server.ThreadingHTTPServer):
    """Serves a folder, with ranges, and as a proxy too. `trouble(handler, content)` may answer in its place."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.requests, self.trouble = folder, [], lambda handler, content: False
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        path = self.server.folder / re.sub(r"^(http://[^/]*)?/|\?.*", "", self.path)
        if not path.is_file():
            self.send_error(404)
        elif not self.server.trouble(self, content := path.read_bytes()):
            self.wfile.write(self.begin(content))

    def begin(self, content):
        """Send the head of the answer, and return its body."""
        start = int(re.search(r"\d+", self.headers["Range"] or "0")[0])
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        return content[start:]

    def log_message(self, *_):
        pass


def mirror(folder, signer, *arguments):
    return archstack("mirror", "--to", folder, "--key", signer.key, "--allowed-signers", signer.allowed, *arguments)


@dataclass
class User:
    """With an empty home, and no privilege even if the tests run as root."""

    home: Path
    url: str
    signer: Signer

    @property
    def root(self):
        return self.home / ".local/share/archstack"

    @property
    def variables(self):
        return {"HOME": self.home, "XDG_DATA_HOME": "", "XDG_CACHE_HOME": "", "no_proxy": "127.0.0.1"}

    @property
    def wrapper(self):
        return [require("unshare"), "--user", "--map-user=daemon", "--map-group=daemon"] if os.getuid() == 0 else []

    def archstack(self, *arguments, env=None, wrapper=(), **options):
        return archstack(*arguments, env=self.variables | (env or {}), wrapper=[*wrapper, *self.wrapper], **options)

    def pull_command(self, *arguments):
        return ["pull", self.url, "--allowed-signers", self.signer.allowed, *arguments]

    def pull(self, *arguments, **options):
        return self.archstack(*self.pull_command(*arguments), **options)
