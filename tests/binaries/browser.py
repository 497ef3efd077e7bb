"""Headless Chromium, driven over the WebDriver protocol on loopback."""

import base64
import re
import subprocess

import requests

from tests.support import require

TAB, ENTER = "\ue004", "\ue007"
_FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
_FLAGS.append("--host-resolver-rules=MAP * ~NOTFOUND")


class Browser:
    def __init__(self, folder):
        self._driver = subprocess.Popen([require("chromedriver"), "--port=0"], stdout=subprocess.PIPE, text=True)
        port = next(
            found[1] for line in self._driver.stdout if (found := re.search(r"successfully on port (\d+)", line))
        )
        self._url, self._http = f"http://127.0.0.1:{port}/session", requests.Session()
        self._http.trust_env = False
        options = {"binary": require("chromium"), "args": [*_FLAGS, f"--user-data-dir={folder}"]}
        self._url += "/" + self.call("", capabilities={"alwaysMatch": {"goog:chromeOptions": options}})["sessionId"]

    def call(self, path, method="POST", **body):
        answer = self._http.request(method, self._url + path, json=body if method == "POST" else None, timeout=120)
        assert answer.ok, answer.text
        return answer.json()["value"]

    def open(self, path, width=1100, height=640):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=size)
        self.call("/url", url=path.as_uri())

    def type(self, text):
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.call("/actions", actions=[{"type": "key", "id": "keyboard", "actions": keys}])

    def value(self, expression):
        return self.call("/execute/sync", script=f"return {expression}", args=[])

    def picture(self):
        return base64.b64decode(self.call("/screenshot", "GET"))

    def close(self):
        try:
            self.call("", "DELETE")
        finally:
            self._driver.terminate()
            self._driver.communicate()
