"""The commands that the app runs in the background. A job outlives the app, so all that is known of it is on disk."""

import json
import os
import subprocess
import sys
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
