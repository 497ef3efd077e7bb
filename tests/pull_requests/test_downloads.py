"""The bot downloads for a pull request, from servers of the tests' own on loopback."""

import time

import pytest

from archstack.errors import ArchstackError
from bot.downloading import Downloader
from tests.binaries import Server

LISTING = """
wanted = Path(os.environ["ARCHSTACK_ROOT"], ".work/sources/a/App/a.tar")
found = Path(os.environ["EASYBUILD_SOURCEPATH"].split(":")[1], "a/App/a.tar")
if step == "fetch" and not found.exists():
    print(json.dumps({{"recipes": [{{"files": [{{"path": str(wanted), "addresses": {addresses!r}}}]}}]}}))
    sys.exit(1)
if step == "build":
    files["source"] = found.read_bytes()
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    (tmp_path / "web").mkdir()
    (tmp_path / "web/a.tar").write_text("the source")
    made = Server(tmp_path / "web")
    yield made
    made.stop()


def obtain(folder, address, *allowed, path="a/App/a.tar"):
    Downloader(folder / "downloads", allowed, time.monotonic() + 60).obtain(path, [address])


def test_a_source_on_a_private_host_is_downloaded_only_if_the_site_allows_that(site, server):
    recipe = LISTING.format(addresses=[f"{server.url}/lost.tar", f"{server.url}/a.tar"])
    pull = site.open(recipe)
    assert "list it in download_hosts" in site.build(pull)
    assert server.requests == []
    site.restart(download_hosts=["127.0.0.0/8"])
    assert "build passed" in site.build(pull)
    site.say(pull, "bot: deploy arch:generic")
    assert (site.place.tree().installation("App/1.0") / "source").read_text() == "the source"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_no_spelling_of_this_host_is_reached(server, tmp_path, host):
    with pytest.raises(ArchstackError, match="is this host or a private one"):
        obtain(tmp_path, f"http://{host}:{server.server_port}/a.tar")
    assert server.requests == []


@pytest.mark.parametrize("scheme", ["http", "file"])
def test_an_allowed_host_cannot_redirect_to_another_place(server, tmp_path, scheme):
    def redirect(handler, _):
        handler.send_response(302)
        handler.send_header(
            "Location", f"{server.url}/a.tar" if scheme == "http" else (server.folder / "a.tar").as_uri()
        )
        handler.end_headers()
        return True

    server.trouble = redirect
    with pytest.raises(ArchstackError, match=r"private one|not allowed"):
        obtain(tmp_path, f"http://localhost:{server.server_port}/a.tar", "localhost")
    assert len(server.requests) == 1


def test_a_part_of_a_file_is_not_kept(server, tmp_path):
    server.trouble = lambda handler, content: handler.wfile.write(handler.begin(content)[:3])
    with pytest.raises(ArchstackError, match="only a part"):
        obtain(tmp_path, f"{server.url}/a.tar", "127.0.0.1")
    assert list((tmp_path / "downloads/a/App").iterdir()) == []


@pytest.mark.parametrize("path", ["../a.tar", "/a.tar", "a/.././../a.tar"])
def test_a_file_is_stored_only_among_the_downloads(server, tmp_path, path):
    with pytest.raises(ArchstackError, match="is no place"):
        obtain(tmp_path, f"{server.url}/a.tar", "127.0.0.1", path=path)


def test_a_file_of_the_bots_is_no_address(server, tmp_path):
    with pytest.raises(ArchstackError, match="only from http"):
        obtain(tmp_path, (server.folder / "a.tar").as_uri())
