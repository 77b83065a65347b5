"""The processes that the app starts: background commands, and the lab's trainers.

A command's job outlives the app, so all that is known of it is on disk.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import psutil
from filelock import FileLock

from gcd_core.errors import GCDError
from gcd_core.support import read_only
from gcd_core.support.files import INSTALLED_ONLY_VARIABLE, digest, read_json, write_json

JOB_VARIABLE = "GCD_EXPLORER_JOB"
"""Tells the command line to report into this job's folder instead of drawing bars."""

PROGRESS = "progress.json"
OUTCOME = "outcome.json"
LAB_WORKERS_VARIABLE = "GCD_EXPLORER_LAB_WORKERS"
_MOST_LAB_WORKERS = 4
_IDLE = 30
"""Seconds after which a tab that is not training may lose its worker to another. Its script restores it."""
_WARM = 600
"""Seconds for which an unused worker stays."""


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record: dict[str, Any] = read_json(folder / "job.json")
        self.arguments: list[str] = self.record["arguments"]
        self.out = Path(self.record["out"])

    @property
    def state(self) -> Literal["running", "finished", "failed", "stopped"]:
        running = self._process() is not None
        if (outcome := self._read(OUTCOME)) is not None:
            return "failed" if outcome["error"] else "finished"
        return "running" if running else "stopped"

    @property
    def error(self) -> str:
        return str((self._read(OUTCOME) or {}).get("error") or "")

    @property
    def progress(self) -> dict[str, Any]:
        return self._read(PROGRESS) or {"stage": "Starting", "done": 0, "total": 1, "seconds_left": None}

    def cancel(self) -> None:
        """Stop at once. That is safe, because a run survives being killed at any point."""
        if process := self._process():
            with suppress(psutil.Error):
                process.kill()
                process.wait(timeout=10)

    def resume(self) -> "Job":
        return start(self.folder.parent.parent, self.arguments, self.out)

    def forget(self) -> None:
        """Take the job off the list. Its run stays."""
        (self.folder / "job.json").unlink(missing_ok=True)

    def _process(self) -> psutil.Process | None:
        """The job's process, if its id still belongs to it."""
        with suppress(psutil.Error):
            process = psutil.Process(self.record["pid"])
            if abs(process.create_time() - self.record["created"]) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def _read(self, name: str) -> dict[str, Any] | None:
        with suppress(OSError, ValueError):
            return dict(read_json(self.folder / name))
        return None


class ProgressFile:
    """The latest report as a JSON file, for the app to poll."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stage, self._first, self._began, self._written = "", 0, 0.0, 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if stage != self._stage:
            self._stage, self._first, self._began = stage, done, now
        elif now - self._written < 0.5 and done < total:
            return
        left = (now - self._began) / (done - self._first) * (total - done) if done > self._first else None
        with suppress(GCDError):  # A report that cannot be written is no reason to end the work.
            write_json(self._path, {"stage": stage, "done": done, "total": total, "seconds_left": left})
        self._written = now


def start(home: Path, arguments: Sequence[str], out: Path) -> Job:
    """Run `gcd-explorer ARGUMENTS`, detached, unless a job is already writing to `out`."""
    read_only.refuse()
    folder = home / ".jobs" / digest(str(out.absolute()))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            if (folder / "job.json").exists() and Job(folder).state == "running":
                raise GCDError(f"A job is already writing to {out.name}. Wait for it, or choose another name.")
            for name in (PROGRESS, OUTCOME):
                (folder / name).unlink(missing_ok=True)
            with (folder / "log.txt").open("wb") as log:
                process = psutil.Popen(
                    _command(arguments),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env={**environment(), JOB_VARIABLE: str(folder.absolute())},
                    start_new_session=True,
                    creationflags=_windows_flags(),
                )
            record = {"arguments": list(arguments), "out": str(out.absolute()), "started": time.time()}
            write_json(folder / "job.json", {**record, "pid": process.pid, "created": process.create_time()})
    except OSError as error:
        raise GCDError(f"Could not start a job in {home}: {error.strerror}. Launch with another --runs.") from error
    return Job(folder)


def list_jobs(home: Path) -> list[Job]:
    """Newest first."""
    jobs = []
    for path in (home / ".jobs").glob("*/job.json"):
        with suppress(OSError, ValueError, KeyError):
            jobs.append(Job(path.parent))
    return sorted(jobs, key=lambda job: -job.record["started"])


def job_for(home: Path, out: Path) -> Job | None:
    return next((job for job in list_jobs(home) if job.out == out), None)


def dry_run(arguments: Sequence[str]) -> dict[str, Any]:
    """Run a command with --dry-run and wait for its plan. Its one-line error is raised here."""
    read_only.refuse()
    command = _command([*arguments, "--dry-run", "--previews"])
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment(), check=False)
    if done.returncode:
        raise GCDError((done.stderr.strip().splitlines() or ["The command was killed."])[-1].removeprefix("error: "))
    return dict(json.loads(done.stdout))


def _windows_flags() -> int:
    """A hidden console of its own. With none, a virtual environment's Python opens one, and closing it ends the job."""
    return getattr(subprocess, "CREATE_NO_WINDOW", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


def _command(arguments: Sequence[str]) -> list[str]:
    # -P keeps the working folder, which may hold a user's files, off the import path.
    return [sys.executable, "-P", "-m", "gcd_core", *arguments]


def environment() -> dict[str, str]:
    """A checkout need not be installed, so the child is told where this package is."""
    paths = [str(Path(__file__).resolve().parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths), "PYTHONUTF8": "1", INSTALLED_ONLY_VARIABLE: "1"}


def most_lab_workers() -> int:
    given = os.environ.get(LAB_WORKERS_VARIABLE, "")
    if given.isdecimal():
        return int(given)
    return 0 if read_only.is_on() else _MOST_LAB_WORKERS


class LabWorker:
    """A process in which the lab trains. It answers lines of JSON, and stays warm for the next tab."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import run_lab_worker; run_lab_worker()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment() | {"OMP_NUM_THREADS": "1"},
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


class LabPool:
    """One worker per tab, up to `most_lab_workers()`."""

    def __init__(self) -> None:
        self.workers: list[LabWorker] = []
        self._lock = threading.Lock()

    def of(self, tab: str) -> LabWorker:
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

    def _spare(self) -> LabWorker:
        for worker in self.workers:
            if worker.tab is None:
                return worker
        if len(self.workers) < most_lab_workers():
            self.workers.append(LabWorker())
            return self.workers[-1]
        for worker in sorted(self.workers, key=lambda worker: worker.used_at):
            if not worker.busy.locked() and time.monotonic() - worker.used_at > _IDLE:
                return worker
        raise GCDError("Every trainer of this lab is in use. Close another tab of it, or press Play in a minute.")


def run_lab_worker() -> None:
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
