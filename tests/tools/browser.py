"""Drives a headless Chromium through its debugging pipe. It can reach nothing but files and loopback."""

import base64
import contextlib
import fcntl
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--hide-scrollbars",
]
COMMAND_FD, ANSWER_FD = 3, 4
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
# A drawing is made one frame after it has got its width.
SETTLED = "(async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame); })()"


class Page:
    """One tab. `events` has what it has reported since it was loaded."""

    def __init__(self, commands, answers):
        self.commands, self.answers, self.unread = commands, answers, b""
        self.events, self.calls, self.session = [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.answers, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.calls += 1
        command = {"id": self.calls, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in message, message
        return message["result"]

    def reported(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def errors(self):
        logged = [each["entry"] for each in self.reported("Log.entryAdded") if each["entry"]["level"] == "error"]
        return self.reported("Runtime.exceptionThrown") + logged

    def requests(self):
        return [each["request"]["url"] for each in self.reported("Network.requestWillBeSent")]

    def load(self, place, width=1200, height=800, dark=False):
        """Takes a URL or a path."""
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self.events.clear()
        self.call("Page.navigate", url=place if ":" in str(place) else Path(place).resolve().as_uri())
        while not self.reported("Page.loadEventFired"):
            self.receive()
        self.evaluate(SETTLED)

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """Returns the value of the expression for each element `e` that matches."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def click(self, selector, text=""):
        """Clicks the middle of the first element that matches, and that has the text."""
        x, y = self.evaluate(
            f"""{{ const e = [...document.querySelectorAll({json.dumps(selector)})]
                    .find((e) => e.textContent.includes({json.dumps(text)}));
                e.scrollIntoView({{ block: 'center' }});
                const box = e.getBoundingClientRect();
                [box.x + box.width / 2, box.y + box.height / 2] }}"""
        )
        for kind in "mouseMoved", "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.evaluate(SETTLED)

    def press(self, *keys):
        for key in keys:
            text = key if len(key) == 1 else "\r" if key == "Enter" else ""
            for kind in "keyDown", "keyUp":
                code = KEY_CODES.get(key, 0)
                self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text, windowsVirtualKeyCode=code)
        self.evaluate(SETTLED)

    def screenshot(self, path, height=None):
        """Saves the top of the page, or all of it."""
        width, whole = self.evaluate("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height or whole, "scale": 1}
        picture = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        Path(path).write_bytes(base64.b64decode(picture["data"]))


@contextlib.contextmanager
def chromium():
    """Yields a Page. CHROMIUM can name the program."""
    (their_commands, commands), (answers, their_answers) = os.pipe(), os.pipe()

    def place_pipes():
        ends = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, ANSWER_FD + 1) for fd in (their_commands, their_answers)]
        os.dup2(ends[0], COMMAND_FD)
        os.dup2(ends[1], ANSWER_FD)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        command = [os.environ.get("CHROMIUM", "chromium"), *FLAGS, *as_root, f"--user-data-dir={profile}"]
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        process = subprocess.Popen(command, preexec_fn=place_pipes, close_fds=False, process_group=0, **quiet)
        os.close(their_commands)
        os.close(their_answers)
        try:
            yield Page(commands, answers)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            os.close(commands)
            os.close(answers)
