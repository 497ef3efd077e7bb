"""A real Gitea on loopback."""

import getpass
import socket
import subprocess

import requests

from tests.support import git, run, succeeded, wait_for

SETTINGS = """
RUN_USER = {user}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 2
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_up(url):
    try:
        return requests.get(url, timeout=5).ok
    except requests.RequestException:
        return False


class Gitea:
    def __init__(self, program, folder):
        port, self.tokens = free_port(), {}
        self.url = f"http://127.0.0.1:{port}"
        (folder / "app.ini").write_text(SETTINGS.format(user=getpass.getuser(), port=port))
        command = [program, "--work-path", folder, "--config", folder / "app.ini"]
        succeeded(run([*command, "migrate"]))
        for name in ("maintainer", "contributor", "stackbot"):
            account = ["--username", name, "--email", f"{name}@example.org", "--random-password", "--access-token"]
            made = succeeded(run([*command, "admin", "user", "create", *account, "--must-change-password=false"]))
            self.tokens[name] = made.stdout.partition("Access token was successfully created...")[2].split()[0]
        with (folder / "log.txt").open("w") as log:
            self.process = subprocess.Popen([*command, "web"], stdout=log, stderr=log)

    def create_repository(self, clone, name="archstack"):
        wait_for(lambda: is_up(f"{self.url}/api/healthz"))
        self.clone, self.repository = clone, f"maintainer/{name}"
        self.call("POST", "/user/repos", name=name, private=True)
        for account in ("contributor", "stackbot"):
            self.call("PUT", f"collaborators/{account}", permission="write")
        self._push("main", "maintainer")

    def call(self, method, path, user="maintainer", **content):
        url = f"{self.url}/api/v1" + (path if path.startswith("/") else f"/repos/{self.repository}/{path}")
        response = requests.request(method, url, json=content, headers={"Authorization": f"token {self.tokens[user]}"})
        assert response.ok, response.text
        return response.content and response.json()

    def push(self, branch, change):
        """`change` edits the clone."""
        git(
            self.clone,
            "checkout",
            "-q",
            *([branch] if git(self.clone, "branch", "-l", branch) else ["-b", branch, "main"]),
        )
        change(self.clone)
        git(self.clone, "add", "-A")
        git(self.clone, "commit", "-qm", "A change")
        self._push(branch, "contributor")
        return git(self.clone, "rev-parse", "HEAD")

    def open(self, branch, change):
        head = self.push(branch, change)
        return self.call("POST", "pulls", "contributor", title=branch, head=branch, base="main")["number"], head

    def bot_comments(self, number):
        return [
            each["body"]
            for each in self.call("GET", f"issues/{number}/comments")
            if each["user"]["login"] == "stackbot"
        ]

    def status_of(self, head, context):
        pages = (self.call("GET", f"commits/{head}/status?page={page}")["statuses"] or [] for page in (1, 2))
        return next(
            (each["status"] for page in pages for each in page if each["context"] == f"archstack/{context}"), None
        )

    def _push(self, branch, user):
        git(
            self.clone,
            "push",
            "-q",
            f"{self.url.replace('//', f'//{user}:{self.tokens[user]}@')}/{self.repository}",
            branch,
        )
