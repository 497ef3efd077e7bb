import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.building.forge import Upstream


@pytest.fixture
def upstream(tmp_path):
    project = Upstream(tmp_path / "forge")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=project.folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        project.address = f"http://127.0.0.1:{server.server_port}"
        yield project
        server.shutdown()
