"""The `app` command, which hands this process over to Streamlit."""

import importlib.util
import ipaddress
import os
import subprocess
import sys
from argparse import Namespace
from contextlib import suppress
from urllib.parse import urlsplit

from gcd_core.errors import GCDError
from gcd_core.support import read_only
from gcd_core.support.files import ROOTS_VARIABLE, app_home

RUNS_VARIABLE = "GCD_EXPLORER_RUNS"


def is_loopback(address: str | None) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False


def _host_name(proxy: str) -> str:
    """People paste the whole address."""
    with suppress(ValueError):
        if name := urlsplit(proxy if "//" in proxy else f"//{proxy}").hostname:
            return name
    raise GCDError(f"--proxy-host is '{proxy}'. Give the host name in the browser's address, such as hub.example.org.")


def launch(options: Namespace) -> None:
    """Replace this process with Streamlit, safely set up. It reads `.streamlit/config.toml` from beside `app.py`."""
    runs, host, port, readable, proxies = options.runs, options.host, options.port, options.allow, options.proxy_host
    if importlib.util.find_spec("streamlit") is None:
        raise GCDError("The app needs Streamlit. Install it with: pip install streamlit plotly")
    if not 0 < port < 65536:
        raise GCDError(f"{port} is not a port. Use a number from 1 to 65535, such as 8501.")
    for folder in readable:
        if not folder.is_dir():
            raise GCDError(f"--allow names {folder}, which is not a folder. Check the path.")
    environment = {**os.environ, RUNS_VARIABLE: str(runs.absolute())}
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(app_home() / "app.py")]
    command += [f"--server.address={host}", f"--server.port={port}", "--browser.gatherUsageStats=false"]
    if options.read_only:
        environment[read_only.VARIABLE] = "1"
        command += ["--server.maxUploadSize=0", "--client.showErrorDetails=none"]
    if options.read_only or readable or proxies or not is_loopback(host):
        environment[ROOTS_VARIABLE] = os.pathsep.join(str(folder.absolute()) for folder in [runs, *readable])
    if not is_loopback(host):
        command.append("--server.allowedHosts=*")
    elif proxies:
        names = ["localhost", "127.0.0.1", "[::1]", *map(_host_name, proxies)]
        command += [f"--server.allowedHosts={name}" for name in names]
    if sys.platform == "win32":
        raise SystemExit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)
