"""The app on a free local port, for the benchmarks and tests that drive a browser."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]


@contextmanager
def serving(
    runs: Path,
    *more: str,
    port: int = 0,
    command: Sequence[str] = (sys.executable, "-m", "gcd_core"),
    **environment: str,
) -> Iterator[str]:
    """Start the app and yield its address. Give the `port` of an earlier one to restart that."""
    with socket.create_server(("127.0.0.1", port)) as free:
        port = free.getsockname()[1]
    environment = {**os.environ, "PYTHONPATH": str(_ROOT), "STREAMLIT_SERVER_HEADLESS": "true", **environment}
    words = [*command, "app", f"--runs={runs}", f"--port={port}", *more]
    server = subprocess.Popen(words, env=environment, cwd=runs, stdout=subprocess.DEVNULL)
    try:
        for _ in range(1200):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0 or server.poll() is not None:
                    break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()
