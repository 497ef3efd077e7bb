"""The part of GitHub's REST API that the bot uses, held to its documented contract, on loopback."""

import hashlib
import itertools
import json
import re
import secrets
import threading
import time
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

from tests.pull_requests import commit
from tests.support import git

TOKEN, APP_ID = "ghp_mock", "42"
REPOSITORY = r"/repos/([\w-]+/[\w-]+)"


class Refused(Exception):
    pass


class MockGitHub:
    def __init__(self, folder):
        self.folder, self.app_key = folder, None
        self.pulls, self.comments, self.events, self.statuses, self.installation_tokens = {}, {}, [], [], {}
        self.requests = []  # method, path, status and time
        self.faults = []  # for the next request that matches: pattern, status, headers, whether it takes effect
        self.writes, self.writes_per_hour = [], 500
        self.longest_comment, self._ahead, self._ids = 65_536, 0, itertools.count(1)
        self._lock = threading.RLock()
        handler = type("Handler", (_Handler,), {"github": self})
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    @property
    def now(self):
        return int(time.time() + self._ahead)

    def let_pass(self, seconds):
        self._ahead += seconds

    # What people do. Each takes a moment.

    def open(self, repository, number, base_files, author="contributor"):
        if not (clone := self.folder / repository).exists():
            clone.mkdir(parents=True)
            git(clone, "init", "-q", "-b", "main")
            commit(clone, base_files)
        base = {"ref": "main", "repo": {"clone_url": str(clone)}}
        content = {"number": number, "base": base, "user": {"login": author}, "state": "open", "merged_at": None}
        git(clone, "update-ref", f"refs/pull/{number}/head", "main")
        with self._lock:
            self.pulls[repository, number] = content | {"labels": [], "head": {"sha": git(clone, "rev-parse", "main")}}
            self._touch((repository, number))

    def push(self, pull, files):
        clone, reference = self.folder / pull[0], f"refs/pull/{pull[1]}/head"
        git(clone, "checkout", "-q", "--detach", reference)
        git(clone, "update-ref", reference, head := commit(clone, files))
        self.change(pull, head={"sha": head})
        return head

    def push_to_main(self, repository, files):
        git(self.folder / repository, "checkout", "-q", "main")
        commit(self.folder / repository, files)

    def change(self, pull, **fields):
        with self._lock:
            self.let_pass(2)
            self.pulls[pull].update(fields)
            self._touch(pull)

    def comment(self, pull, author, text):
        with self._lock:
            self.let_pass(2)
            return self._add_comment(pull, author, text)

    def edit(self, comment, text):
        self.let_pass(2)
        comment.update(body=text, updated_at=self._touch(comment["pull"]))

    def label(self, pull, author, name):
        with self._lock:
            self.change(pull, labels=[{"name": name}])
            event = {"id": next(self._ids), "event": "labeled", "actor": {"login": author}, "label": {"name": name}}
            self.events.append(event | {"pull": pull, "created_at": self._touch(pull)})

    def bot_comments(self, pull):
        with self._lock:
            mine = (each for each in self.comments.values() if each["pull"] == pull)
            return [each["body"] for each in mine if each["user"]["login"].startswith("stackbot")]

    def status_of(self, head):
        return {each["context"]: each["state"] for each in self.statuses if each["sha"] == head}

    # The API.

    def answer(self, method, target, headers, body):
        with self._lock:
            fault = next((each for each in self.faults if re.search(each[0], f"{method} {target}")), None)
            try:
                if method != "GET":
                    self._count_write()
                if not fault or fault[3]:
                    status, extra, content = self._route(method, urlsplit(target), headers, body)
                if fault:
                    self.faults.remove(fault)
                    status, extra, content = fault[1], fault[2], {"message": fault[2].get("message", "A fault")}
            except Refused as refusal:
                status, extra, content = refusal.args[0], {}, {"message": refusal.args[1]}
            data = json.dumps(content).encode()
            if method == "GET" and status == 200:
                # As at GitHub, it covers the body, and not the Link header.
                extra["ETag"] = f'"{hashlib.sha256(data).hexdigest()}"'
                if headers.get("If-None-Match") == extra["ETag"]:
                    status, extra, data = 304, {}, b""
            self.requests.append((method, target, status, time.monotonic()))
            return status, {**extra, "Date": formatdate(self.now, usegmt=True)}, data

    def _count_write(self):
        self.writes = [when for when in self.writes if when > time.monotonic() - 3600] + [time.monotonic()]
        if len(self.writes) > self.writes_per_hour:
            raise Refused(403, "You have exceeded a secondary rate limit")

    def _route(self, method, url, headers, body):
        request, query = f"{method} {url.path}", dict(parse_qsl(url.query))
        if not headers.get("User-Agent"):
            raise Refused(403, "Please make sure your request has a User-Agent header")
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        if re.fullmatch(rf"GET /app|GET {REPOSITORY}/installation|POST /app/installations/7/access_tokens", request):
            return self._as_app(request, token, body)
        found = re.fullmatch(rf"(\w+) {REPOSITORY}/(\D+?)/?(\d+|[0-9a-f]{{40}})?(/\w+)?", request)
        login = self._login(token, found and found[2])
        if request == "GET /user":
            return 200, {}, {"login": login}
        verb, repository, kind, number, rest = found.groups()
        pull = repository, int(number) if number and len(number) < 40 else None
        if kind in ("pulls", "issues") and number and pull not in self.pulls:
            raise Refused(404, "Not Found")
        match verb, kind, rest:
            case "GET", "pulls", None if number:
                return 200, {}, self.pulls[pull]
            case "GET", "pulls", None:
                listed = [each for (name, _), each in self.pulls.items() if name == repository]
                listed = [each for each in listed if query.get("state", "open") in ("all", each["state"])]
                key = "updated_at" if query.get("sort") == "updated" else "number"
                return self._page(
                    url, query, sorted(listed, key=lambda x: x[key], reverse=query.get("direction") == "desc")
                )
            case "GET", "issues", "/comments" | "/events":
                items = self.comments.values() if rest == "/comments" else self.events
                return self._page(url, query, [each for each in items if each["pull"] == pull])
            case "POST", "issues", "/comments":
                return 201, {}, self._add_comment(pull, login, self._text(body))
            case "PATCH", "issues/comments", None if pull[1] in self.comments:
                self.comments[pull[1]].update(
                    body=self._text(body), updated_at=self._touch(self.comments[pull[1]]["pull"])
                )
                return 200, {}, self.comments[pull[1]]
            case "POST", "statuses", None:
                if body["state"] not in ("error", "failure", "pending", "success") or len(body["description"]) > 140:
                    raise Refused(422, "Validation Failed")
                self.statuses.append({**body, "sha": number})
                return 201, {}, body
        raise Refused(404, "Not Found")

    def _as_app(self, request, token, body):
        try:
            claims = jwt.decode(token, self.app_key, ["RS256"], issuer=APP_ID, options={"require": ["exp", "iat"]})
        except jwt.PyJWTError as error:
            raise Refused(401, "A JSON web token could not be decoded") from error
        if claims["exp"] > time.time() + 600:
            raise Refused(401, "'Expiration time' claim ('exp') is too far in the future")
        if request.startswith("GET"):
            return 200, {}, {"id": 7, "slug": "stackbot"}
        self.installation_tokens[token := f"ghs_{secrets.token_hex(8)}"] = self.now + 3600, body["repositories"]
        return 201, {}, {"token": token, "expires_at": _stamp(self.now + 3600)}

    def _login(self, token, repository):
        if token == TOKEN:
            return "stackbot"
        expiry, names = self.installation_tokens.get(token, (0, []))
        if self.now >= expiry:
            raise Refused(401, "Bad credentials")
        if not repository or repository.partition("/")[2] not in names:
            raise Refused(403, "Resource not accessible by integration")
        return "stackbot[bot]"

    def _page(self, url, query, items):
        size, page = min(100, int(query.get("per_page", 30))), int(query.get("page", 1))
        link = f'<{self.url}{url.path}?{urlencode({**query, "page": page + 1})}>; rel="next"'
        return 200, {"Link": link} if len(items) > page * size else {}, items[(page - 1) * size : page * size]

    def _text(self, body):
        if len(body["body"]) > self.longest_comment:
            raise Refused(422, "Body is too long (maximum is 65536 characters)")
        return body["body"]

    def _add_comment(self, pull, author, text):
        times = dict.fromkeys(["created_at", "updated_at"], self._touch(pull))
        content = {"id": next(self._ids), "pull": pull, "user": {"login": author}, "body": text, **times}
        return self.comments.setdefault(content["id"], content)

    def _touch(self, pull):
        self.pulls[pull]["updated_at"] = _stamp(self.now)
        return _stamp(self.now)


def _stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, headers, data = self.github.answer(self.command, self.path, self.headers, body)
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PATCH = do_GET
