"""The processes in which the lab trains. Each answers lines of JSON, and stays warm for the next tab."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from gcd_core import jobs
from gcd_core.errors import GCDError
from gcd_core.support import read_only

VARIABLE = "GCD_EXPLORER_LAB_WORKERS"
_MOST = 4
_IDLE = 30
"""Seconds after which a tab that is not training may lose its worker to another. Its script restores it."""
_WARM = 600
"""Seconds for which an unused worker stays."""


def most() -> int:
    given = os.environ.get(VARIABLE, "")
    if given.isdecimal():
        return int(given)
    return 0 if read_only.is_on() else _MOST


class Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import work; work()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=jobs.environment() | {"OMP_NUM_THREADS": "1"},
            encoding="utf-8",
        )
        self.tab: str | None = None
        self.used_at = time.monotonic()
        self.busy = threading.Lock()
        self._timer = threading.Timer(0, self.stop)

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        assert self.process.stdin is not None and self.process.stdout is not None
        with self.busy:
            self._timer.cancel()
            line = ""
            with suppress(OSError, ValueError):
                print(json.dumps(request), file=self.process.stdin, flush=True)
                line = self.process.stdout.readline()
            self.used_at, self._timer = time.monotonic(), threading.Timer(_WARM, self.stop)
            self._timer.daemon = True
            self._timer.start()
        if not line:
            self.stop()
            raise GCDError("The lab's trainer stopped, perhaps for lack of memory. Press Play to start another.")
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise GCDError(reply["error"])
        return reply

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


class Pool:
    """One worker per tab, up to `most()`."""

    def __init__(self) -> None:
        self.workers: list[Worker] = []
        self._lock = threading.Lock()

    def of(self, tab: str) -> Worker:
        with self._lock:
            self.workers = [worker for worker in self.workers if worker.process.poll() is None]
            own = [worker for worker in self.workers if worker.tab == tab]
            worker = own[0] if own else self._spare()
            worker.tab, worker.used_at = tab, time.monotonic()
            return worker

    def release(self, tab: str) -> None:
        """One freed worker is kept warm, which makes a reload quick."""
        with self._lock:
            for worker in self.workers:
                if worker.tab == tab:
                    worker.tab = None
            for worker in [worker for worker in self.workers if worker.tab is None][1:]:
                worker.stop()

    def _spare(self) -> Worker:
        for worker in self.workers:
            if worker.tab is None:
                return worker
        if len(self.workers) < most():
            self.workers.append(Worker())
            return self.workers[-1]
        for worker in sorted(self.workers, key=lambda worker: worker.used_at):
            if not worker.busy.locked() and time.monotonic() - worker.used_at > _IDLE:
                return worker
        raise GCDError("Every trainer of this lab is in use. Close another tab of it, or press Play in a minute.")


def work() -> None:
    """The worker's side. It ends when the app does, since its input then closes."""
    from gcd_core.settings.lab import Script
    from gcd_core.workflows import lab

    bench, replies = lab.Lab(), sys.stdout
    sys.stdout = sys.stderr

    def answer(request: dict[str, Any]) -> dict[str, Any]:
        script = Script.read(request["script"])
        if "folder" in request:
            bench.save(script, request["step"], request["side"], Path(request["folder"]))
            return {"folder": request["folder"]}
        frames = bench.frames(script, request["step"], request["count"])
        return frames | {"images": lab.images(script.setup)} if request["images"] else frames

    reply: dict[str, Any] = {}
    for request in map(json.loads, sys.stdin):
        if request["id"] != reply.get("id"):  # A page that was interrupted asks again.
            try:
                reply = answer(request) | {"id": request["id"]}
            except GCDError as error:
                reply = {"error": str(error)}
        try:
            print(json.dumps(reply), file=replies, flush=True)
        except BrokenPipeError:  # The app was stopped meanwhile.
            os._exit(0)
