"""Take signed webhooks, and store each before it is acknowledged."""

import hmac
import json
import threading
from collections.abc import Callable

import flask
from flask import request
from waitress.server import create_server

from archstack.errors import InputError
from bot.store import PullId, Store

# GitHub sends no more.
MAX_BODY_BYTES = 25 * 2**20


def is_signed(secret: bytes, body: bytes, header: str) -> bool:
    expected = hmac.digest(secret, body, "sha256").hex()
    return hmac.compare_digest(header.removeprefix("sha256=").encode(), expected.encode())


def application(store: Store, secret: bytes, repositories: list[str], notify: Callable[[], None]) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    known = {name.lower(): name for name in repositories}

    @app.get("/health")
    def health() -> dict[str, object]:
        return {"format": 1, "status": "ok"}

    @app.post("/webhook")
    def webhook() -> tuple[str, int]:
        if not is_signed(
            secret, request.get_data(), _header("Hub-Signature-256", "Forgejo-Signature", "Gitea-Signature")
        ):
            return "The signature is wrong. Check the webhook's secret.\n", 401
        try:
            delivery = _header("GitHub-Delivery", "Forgejo-Delivery", "Gitea-Delivery")
            if not 0 < len(delivery) <= 200:
                raise ValueError("no delivery id")
            repository, number = _subject(_header("GitHub-Event", "Forgejo-Event", "Gitea-Event"), request.get_data())
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return "That is no event of a forge. Set the webhook's content type to application/json.\n", 400
        if repository not in known:
            return "Ignored.\n", 200
        if not store.add_event(delivery, PullId(known[repository], number)):
            return "Already stored.\n", 200
        notify()
        return "Stored.\n", 202

    return app


def start_server(app: flask.Flask, address: str) -> None:
    try:
        server = create_server(app, listen=address, max_request_body_size=MAX_BODY_BYTES, ident="archstack")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot listen on {address}: {error}. Change `listen`.") from error
    threading.Thread(target=server.run, daemon=True).start()


def _header(*names: str) -> str:
    return next(filter(None, (request.headers.get(f"X-{name}") for name in names)), "")


def _subject(event: str, body: bytes) -> tuple[str | None, int]:
    """The repository and number of the pull request that the event is about, if it is about one."""
    if event != "issue_comment" and not event.startswith("pull_request"):
        return None, 0
    content = json.loads(body)
    subject = content.get("pull_request") or (content["issue"].get("pull_request") and content["issue"])
    if not subject:
        return None, 0
    if type(number := subject["number"]) is not int or not 0 < number < 2**31:
        raise ValueError("no number")
    return content["repository"]["full_name"].lower(), number
