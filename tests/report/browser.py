"""Headless browsers in dark mode, which open a page, run a script on it and press keys.

Each is driven by the protocol that it has built in, so the tests need no further driver.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import count

import pytest

from tests.support import unavailable

BROWSERS = ("chromium", "firefox-esr", "WebKitWebDriver")
# The code point in WebDriver, and the virtual key code.
_KEYS = {"Tab": ("\ue004", 9), "Enter": ("\ue007", 13), "ArrowRight": ("\ue014", 39)}
_FIREFOX_SETTINGS = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "widget.gtk.overlay-scrollbars.enabled": True,
    "layout.css.prefers-color-scheme.content-override": 0,
}


@contextmanager
def launch(name, folder):
    if name == "WebKitWebDriver" and not (shutil.which(name) and shutil.which("xvfb-run")):
        pytest.skip("needs Debian's webkit2gtk-driver and xvfb, which are too large for CI")
    if not (program := shutil.which(name)):
        unavailable(f"needs Debian's {name}, fonts-noto-core and fonts-noto-cjk")
    browser = {"chromium": Chromium, "firefox-esr": Firefox, "WebKitWebDriver": WebKit}[name]()
    with browser.start(program, folder) as process:
        try:
            browser.connect(process, folder)
            yield browser
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def _start(command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, start_new_session=True, **quiet | options)


def _when_ready(attempt):
    for _ in range(1200):
        try:
            return attempt()
        except (OSError, ValueError):
            time.sleep(0.05)
    return attempt()


class Chromium:
    """The DevTools protocol, over file descriptors 3 and 4."""

    def start(self, program, folder):
        options = [
            "--headless",
            "--no-sandbox",  # containers run as root, where the sandbox refuses to start
            "--disable-gpu",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--hide-scrollbars",  # as on a phone
            f"--user-data-dir={folder}",
            "--remote-debugging-pipe",
        ]
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null', "sh", program, *options]
        return _start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def connect(self, process, folder):
        self._process, self._ids, self._session = process, count(), {}
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        dark = {"name": "prefers-color-scheme", "value": "dark"}
        self.send("Emulation.setEmulatedMedia", features=[dark])
        self.send("Page.enable")

    def send(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        return self._wait_for("id", request["id"])["result"]

    def _wait_for(self, key, value):
        message = bytearray()
        while byte := self._process.stdout.read(1):
            if byte != b"\0":
                message += byte
            elif (parsed := json.loads(message)).get(key) == value:
                return parsed
            else:
                message.clear()
        raise ConnectionError("Chromium has ended")

    def open(self, file):
        self.send("Page.navigate", url=file.as_uri())
        self._wait_for("method", "Page.loadEventFired")

    def evaluate(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def press(self, key):
        event = {"key": key, "windowsVirtualKeyCode": _KEYS[key][1]}
        self.send("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **event)
        self.send("Input.dispatchKeyEvent", type="keyUp", **event)


class _WebDriver:
    def open(self, file):
        self.send(self.NAVIGATE, url=file.as_uri())

    def evaluate(self, expression):
        return self.send(self.EXECUTE, script=f"return ({expression})", args=[])

    def press(self, key):
        strokes = [{"type": kind, "value": _KEYS[key][0]} for kind in ("keyDown", "keyUp")]
        self.send(self.ACT, actions=[{"type": "key", "id": "keyboard", "actions": strokes}])


class Firefox(_WebDriver):
    """Marionette: WebDriver's commands as `LENGTH:JSON` on a loopback socket."""

    NAVIGATE, EXECUTE, ACT = "Navigate", "ExecuteScript", "PerformActions"

    def start(self, program, folder):
        settings = (f'user_pref("{k}", {json.dumps(v)});' for k, v in _FIREFOX_SETTINGS.items())
        (folder / "user.js").write_text("\n".join(settings))
        return _start([program, "--headless", "--marionette", "--no-remote", "--profile", folder])

    def connect(self, process, folder):
        port = _when_ready(lambda: int((folder / "MarionetteActivePort").read_text()))
        with socket.create_connection(("127.0.0.1", port), timeout=120) as connection:
            self._stream = process.stdin = connection.makefile("rwb")  # closed with the process
        self._receive()
        self.send("NewSession")

    def send(self, command, **params):
        request = json.dumps([0, 0, f"WebDriver:{command}", params]).encode()
        self._stream.write(b"%d:%s" % (len(request), request))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result.get("value")

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))


class WebKit(_WebDriver):
    """WebDriver over HTTP. WebKitGTK has no headless mode, so it gets a virtual screen."""

    NAVIGATE, EXECUTE, ACT = "/url", "/execute/sync", "/actions"

    def start(self, program, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        command = ["xvfb-run", "--auto-servernum", program, "--host=127.0.0.1"]
        settings = {"GTK_THEME": "Adwaita:dark", "HOME": str(folder), "TMPDIR": str(folder)}
        return _start([*command, f"--port={self._port}"], env=os.environ | settings)

    def connect(self, process, folder):
        self._path = "/session"
        self._path += "/" + _when_ready(lambda: self.send("", capabilities={}))["sessionId"]

    def send(self, command, **params):
        connection = HTTPConnection("127.0.0.1", self._port, timeout=120)
        try:
            connection.request("POST", self._path + command, json.dumps(params))
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        assert response.status == 200, value
        return value
