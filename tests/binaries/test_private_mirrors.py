"""`pull` from a mirror that asks who is there."""

import base64
import email.utils
import ssl
import time

import pytest

from archstack.binaries.source import PassingError, Source
from tests.binaries import Server, mirror
from tests.support import require, run, succeeded

SECRET = "s3cr3t/w+rd"
QUOTED = "s3cr3t%2Fw%2Brd"
BASIC = "Basic " + base64.b64encode(f"reader:{SECRET}".encode()).decode()


@pytest.fixture(autouse=True)
def with_an_app(builder, server, signer):
    succeeded(mirror(server.folder, signer, builder.tarball(), builder.tarball(builder.install("App"))))


def answer(handler, status, **headers):
    handler.send_response(status)
    for name, value in headers.items():
        handler.send_header(name.replace("_", "-"), value)
    handler.end_headers()
    return True


def is_known(handler):
    return handler.headers["Authorization"] in (BASIC, f"Bearer {SECRET}") or handler.path.endswith(f"?e=1&s={QUOTED}")


@pytest.fixture(params=["netrc", "token", "query", "address"])
def credential(request, user):
    """Gives the user one kind of credential, and returns the variables that it needs."""
    if request.param == "netrc":
        (user.home / ".netrc").write_text(f"machine 127.0.0.1 login reader password {SECRET}\n")
    elif request.param == "query":
        user.url += f"/index.html?e=1&s={QUOTED}"
    elif request.param == "address":
        user.url = user.url.replace("://", f"://reader:{QUOTED}@")
    return {"no_proxy": "*", "ARCHSTACK_MIRROR_TOKEN": f"{SECRET}\n" if request.param == "token" else ""}


def test_a_credential_opens_the_mirror_and_reaches_no_other_host_and_no_file(server, user, credential):
    storage, seen = Server(server.folder), []
    storage.trouble = lambda handler, _: seen.append(f"{handler.path} {handler.headers['Authorization']}")

    def guard(handler, _):
        if not is_known(handler):
            return answer(handler, 401)
        elsewhere = f"http://localhost:{storage.server_port}{handler.path.partition('?')[0]}"
        return handler.path.startswith("/files/") and answer(handler, 302, Location=elsewhere)

    server.trouble = guard
    result = succeeded(user.pull("App", env=credential))
    storage.stop()
    assert seen
    assert all(line.endswith(" None") and "?" not in line for line in seen)
    kept = [path.read_bytes() for path in user.home.rglob("*") if path.is_file() and path.name != ".netrc"]
    assert not any(b"s3cr3t" in content for content in [*kept, (result.stdout + result.stderr).encode()])


@pytest.mark.parametrize("failure", ["refusal", "loop"])
def test_no_failure_prints_it(server, user, credential, failure):
    server.trouble = lambda handler, _: answer(handler, 403 if failure == "refusal" else 302, Location=handler.path)
    result = user.pull(env=credential)
    assert (result.returncode, "s3cr3t" in result.stderr) == (1, False)
    assert ("~/.netrc" in result.stderr) == (failure == "refusal")


def test_a_host_that_is_down_is_named_without_the_query(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    (gone := Server(server.folder)).stop()
    with pytest.raises(PassingError, match="refused") as caught, Source.named(f"{gone.url}?s={QUOTED}").open("a"):
        pass
    assert QUOTED not in str(caught.value)


@pytest.mark.parametrize(("later", "pause"), [(30, 30), (-30, 0), (10**6, 60)])
def test_retry_after_may_be_a_date(server, monkeypatch, later, pause):
    monkeypatch.setenv("no_proxy", "*")
    date = email.utils.formatdate(time.time() + later, usegmt=True)
    server.trouble = lambda handler, _: answer(handler, 429, Retry_After=date)
    with pytest.raises(PassingError) as caught, Source.named(server.url).open("index.signed"):
        pass
    assert caught.value.pause == pytest.approx(pause, abs=10)


def test_a_sites_own_certificate_is_trusted_as_the_host_trusts_it(server, user, tmp_path):
    key, certificate = tmp_path / "tls.key", tmp_path / "tls.pem"
    command = [require("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key, "-out", certificate]
    succeeded(run([*command, "-subj", "/CN=mirror", "-addext", "subjectAltName=IP:127.0.0.1"]))
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    user.url, unset = user.url.replace("http:", "https:"), {"REQUESTS_CA_BUNDLE": "", "CURL_CA_BUNDLE": ""}
    assert "SSL_CERT_FILE" in user.pull(env=unset).stderr
    succeeded(user.pull(env={**unset, "SSL_CERT_FILE": certificate}))
