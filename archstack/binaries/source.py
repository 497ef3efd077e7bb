"""Where a mirror is, and how to open one of its files: in a folder, or on a web server that may ask for a login."""

import contextlib
import os
import re
import ssl
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import requests
import urllib3

from archstack import __version__
from archstack.binaries.index import INDEX_FILE
from archstack.errors import ArchstackError, InputError
from archstack.plumbing.console import printable

TOKEN_VARIABLE = "ARCHSTACK_MIRROR_TOKEN"
SECONDS_OF_SILENCE = 30
MAX_RETRY_AFTER = 60
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_LOG_IN = f"Give a valid login in ~/.netrc, a token in {TOKEN_VARIABLE}, or the whole signed address in quotes."


class PassingError(Exception):
    """Another try may succeed."""

    def __init__(self, cause: str, pause: float | None = None) -> None:
        super().__init__(printable(cause, 200))
        self.pause = pause


@dataclass(frozen=True)
class Body:
    start: int  # where in the file it begins. A server may ignore a range, and send all of it.
    read: Callable[[int], bytes]  # returns what has arrived, so that a connection that is cut loses none of it
    has_length: bool = True  # otherwise a cut looks like the end


@dataclass(frozen=True)
class Source:
    """The usual variables, such as https_proxy and no_proxy, choose a proxy."""

    address: str  # of the mirror's folder. It holds no credential, so it may be shown and stored.
    query: str = field(default="", repr=False)
    login: tuple[bytes, bytes] | None = field(default=None, repr=False)

    @classmethod
    def named(cls, text: str) -> "Source":
        """Read what the user gave: an address, also that of the catalogue, or a path."""
        text = text.strip()
        if "://" not in text and Path(text).is_dir():
            return cls(Path(text).absolute().as_uri())
        try:
            parts = urllib.parse.urlsplit(text)
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            is_valid = is_web or parts.scheme == "file"
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InputError(
                "That is not a mirror's address. Give a folder, or an http:// or https:// one. "
                "In a password, write # as %23, / as %2F and ? as %3F."
            )
        login = None
        if parts.username:
            decoded = urllib.parse.unquote_to_bytes
            login = decoded(parts.username), decoded(parts.password or "")
        path = parts.path.removesuffix("/index.html").removesuffix(f"/{INDEX_FILE}").rstrip("/")
        host = parts.netloc.rpartition("@")[2]
        return cls(f"{parts.scheme}://{host}{urllib.parse.quote(path, safe='/%:@+')}", parts.query, login)

    @contextlib.contextmanager
    def open(self, name: str, start: int = 0) -> Iterator[Body]:
        """Open the file, from that byte if possible."""
        if self.address.startswith("file:"):
            folder = Path(urllib.request.url2pathname(urllib.parse.urlsplit(self.address).path))
            try:
                file = (folder / name).open("rb")
            except OSError as error:
                raise self._failure(name, str(error.strerror)) from error
            with file:
                yield Body(0, file.read)
            return
        # The libraries' own messages repeat the address with its query, so none of them is passed on.
        try:
            with _session() as session, self._get(session, name, start) as response:
                self._check(name, response)
                if not response.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                    start = 0
                yield Body(start, response.raw.read1, "Content-Length" in response.headers)
        except (requests.TooManyRedirects, requests.exceptions.InvalidSchema, requests.exceptions.InvalidURL):
            raise self._failure(name, "the server or the proxy leads to no usable address") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            cause = _systems_error(error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise self._failure(name, str(cause), "If you trust its issuer, name that in SSL_CERT_FILE.") from None
            raise PassingError(str(cause or "the connection was cut")) from None

    def _get(self, session: requests.Session, name: str, start: int) -> requests.Response:
        """Ask for the file. Requests reads .netrc, and keeps a credential from any other host that it is sent to."""
        headers = {"User-Agent": f"archstack/{__version__}", "Accept-Encoding": "identity"}
        if start:
            headers["Range"] = f"bytes={start}-"
        if name == INDEX_FILE:
            # A proxy's old copy would look like an attack.
            headers["Cache-Control"] = "no-cache"
        if self.login:
            session.auth = requests.auth.HTTPBasicAuth(*self.login)
        elif token := os.environ.get(TOKEN_VARIABLE, "").strip():
            session.auth = _Bearer(token)
        address = f"{self.address}/{name}"
        return session.get(address, params=self.query, headers=headers, stream=True, timeout=SECONDS_OF_SILENCE)

    def _check(self, name: str, response: requests.Response) -> None:
        cause = f"the server answers {response.status_code}"
        if response.status_code in _PASSING_STATUSES:
            raise PassingError(cause, _pause_asked_for(response))
        if response.status_code in (401, 403):
            raise self._failure(name, cause, _LOG_IN)
        if not response.ok:
            raise self._failure(name, cause)

    def _failure(self, name: str, cause: str, advice: str = "") -> ArchstackError:
        if not advice and name == INDEX_FILE:
            advice = "Check the address."
        advice = advice or "Try again, and then tell the mirror's keeper."
        return ArchstackError(f"Cannot download {self.address}/{name}: {cause}. {advice}")


class _Bearer(requests.auth.AuthBase):
    def __init__(self, token: str) -> None:
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError(f"{TOKEN_VARIABLE} holds a space or a special character. Give it the token alone.")
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def _session() -> requests.Session:
    """Return a session that trusts what the host does, such as a site's own certificate authority."""
    session, hosts = requests.Session(), ssl.get_default_verify_paths()
    session.verify = hosts.cafile or hosts.capath or True
    return session


def _pause_asked_for(response: requests.Response) -> float | None:
    try:
        return min(urllib3.Retry().parse_retry_after(response.headers["Retry-After"]), MAX_RETRY_AFTER)
    except (KeyError, urllib3.exceptions.InvalidHeader):
        return None


def _systems_error(error: BaseException) -> BaseException | None:
    """Return the error of the socket or of TLS that led to this one."""
    cause: BaseException | None = error
    while cause and (isinstance(cause, requests.RequestException) or not isinstance(cause, OSError)):
        cause = cause.__cause__ or cause.__context__
    return cause
