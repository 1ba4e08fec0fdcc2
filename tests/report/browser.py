"""Headless browsers, asked questions about a page that itself runs no script."""

import html
import json
import re
import shutil
import subprocess

from tests.support import unavailable

BROWSERS = ("chromium", "firefox-esr")
# Chromium prints the document when asked to, and Firefox prints what is passed to `dump`.
_HARNESS = """<!doctype html><meta charset="utf-8">%s<pre></pre><script>
onload = () => {
  const answers = [...document.querySelectorAll("iframe")].map(f => (%s)(f.contentDocument));
  const out = document.querySelector("pre");
  out.textContent = JSON.stringify(answers);
  window.dump?.(out.outerHTML);
  document.body.replaceChildren(out);
};
</script>"""
_FIREFOX_SETTINGS = """user_pref("browser.dom.window.dump.enabled", true);
user_pref("network.dns.disabled", true);
user_pref("widget.gtk.overlay-scrollbars.enabled", true);
"""


def ask(browser, page, function, widths, folder):
    """Return what a JavaScript function of the document returns, with the page at each width."""
    if not (program := shutil.which(browser)):
        unavailable(f"needs Debian's {browser}, fonts-noto-core and fonts-noto-cjk")
    frames = "".join(f'<iframe srcdoc="{html.escape(page)}" width="{w}"></iframe>' for w in widths)
    harness, profile = folder / "harness.html", folder / "profile"
    harness.write_text(_HARNESS % (frames, function), encoding="utf-8")
    profile.mkdir()
    if browser == "chromium":
        options = [
            "--no-sandbox",  # containers run as root, where the sandbox refuses to start
            "--disable-gpu",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--hide-scrollbars",  # as on a phone
            f"--user-data-dir={profile}",
            "--dump-dom",
        ]
    else:
        (profile / "user.js").write_text(_FIREFOX_SETTINGS)
        options = ["--no-remote", "--profile", profile, "--screenshot", folder / "unused.png"]
    command = [program, "--headless", *options, harness.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", done.stdout, re.S)[1]))
