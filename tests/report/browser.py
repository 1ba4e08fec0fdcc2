"""Headless Chromium, asked questions about a page that itself runs no script."""

import html
import json
import re
import shutil
import subprocess

from tests.support import unavailable

_HARNESS = """<!doctype html><meta charset="utf-8">%s<pre></pre><script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(frame => (%s)(frame.contentDocument)));
</script>"""


def ask(page, function, widths, folder):
    """What a JavaScript function of the document returns, with the page at each width."""
    if not (chromium := shutil.which("chromium")):
        unavailable("needs Debian's chromium and fonts-noto-core")
    frames = "".join(f'<iframe src="{page.as_uri()}" width="{w}"></iframe>' for w in widths)
    harness = folder / "harness.html"
    harness.write_text(_HARNESS % (frames, function), encoding="utf-8")
    command = [
        chromium,
        "--headless",
        "--no-sandbox",  # containers run as root, where the sandbox refuses to start
        "--disable-gpu",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
        f"--user-data-dir={folder / 'profile'}",
        "--dump-dom",
        harness.as_uri(),
    ]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", done.stdout, re.S)[1]))
