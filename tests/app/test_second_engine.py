"""A link to the lab gives the same scores in Firefox as in Chromium."""

import http.server
import json
import queue
import shutil
import subprocess
import threading

import pytest

from gcd_core.export import lesson

LINKS = ["step=lab&at=120&set=30-0-beta-10", "step=lab&setup=ten&sides=2&seed=3&at=60&set=0-1-scm-0"]
_REPORT = """<script>
const timer = setInterval(() => {
  const step = new URLSearchParams(location.hash.slice(1)).get("at");
  if (!document.querySelector(".clock")?.textContent.includes(`step ${step} `)) return;
  clearInterval(timer);
  const shown = [...document.querySelectorAll(".figures, .round")].map((node) => node.textContent);
  fetch("/", { method: "POST", body: JSON.stringify(shown) });
}, 100);
</script>"""
_NO_OTHER_HOST = 'user_pref("network.dns.disabled", true);'


@pytest.fixture
def served():
    """The address of the lesson, and a queue of the scores that browsers have seen in it."""
    reports, page = queue.Queue(), lesson.to_html() + _REPORT.encode()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(page)

        def do_POST(self):
            reports.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", reports
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("link", LINKS)
def test_firefox_and_chromium_agree(link, served, page, tmp_path):
    firefox = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("no Firefox on PATH")
    address, reports = served
    (tmp_path / "user.js").write_text(_NO_OTHER_HOST)
    with subprocess.Popen(
        [firefox, "--headless", "--no-remote", "--profile", tmp_path, f"{address}#{link}"]
    ) as process:
        try:
            in_firefox = reports.get(timeout=120)
        finally:
            process.terminate()
    with page.expect_request(lambda request: request.method == "POST"):
        page.goto(f"{address}#{link}")
    assert in_firefox == reports.get(timeout=120)
    assert "All" in "".join(in_firefox)
