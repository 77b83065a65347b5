"""Keep the cache within its budget, by deleting the shards that were used longest ago.

A job holds a lock file while it runs, and touches each shard that it opens. Nothing that was used since the oldest
running job began is deleted, and a job that was killed holds no lock.
"""

import math
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from gcd_core.errors import GCDError
from gcd_core.support.files import cache_home

VARIABLE = "GCD_EXPLORER_CACHE_GB"
DEFAULT_GB = 50

_OURS = re.compile(r"[0-9a-f]{32}(-[\w-]+)?/[0-9a-f]{32}\.safetensors")
"""The cache may be a folder that holds other things too, and those are never touched."""
_CLOCK_SLACK = 2
"""Seconds. Some file systems keep times no finer."""


class Shard(NamedTuple):
    used: float
    size: int
    path: Path


def gigabytes(text: str, name: str) -> float:
    with suppress(ValueError):
        if (value := float(text.upper().removesuffix("GB"))) >= 0:
            return value
    raise GCDError(f"{name} is '{text}'. Give it a number of gigabytes, such as 20.")


def budget() -> float:
    """In gigabytes."""
    return gigabytes(os.environ.get(VARIABLE) or str(DEFAULT_GB), VARIABLE)


def shards() -> list[Shard]:
    """The least recently used first."""
    found = []
    for path in cache_home().glob("*/*.safetensors"):
        if _OURS.fullmatch(f"{path.parent.name}/{path.name}"):
            with suppress(OSError):
                status = path.stat()
                found.append(Shard(status.st_mtime, status.st_size, path))
    return sorted(found)


def trim(most_gb: float) -> int:
    """Delete shards until at most this much is left, or only what running jobs use. Returns the bytes freed."""
    every = shards()
    excess, freed = sum(shard.size for shard in every) - most_gb * 1e9, 0
    in_use_since = _oldest_job() - _CLOCK_SLACK
    for shard in every:
        if freed >= excess:
            break
        with suppress(OSError):  # Another process was quicker, or the system keeps an open file.
            if shard.path.stat().st_mtime < in_use_since:
                shard.path.unlink()
                freed += shard.size
                shard.path.with_suffix(".lock").unlink(missing_ok=True)
    return freed


@contextmanager
def running_job() -> Iterator[None]:
    """Protect what is used meanwhile, and at the end trim the rest to the budget."""
    most_gb, path = budget(), cache_home() / ".jobs" / f"{uuid.uuid4().hex}.lock"
    with ExitStack() as stack:
        with suppress(OSError):  # A run on vectors needs no cache. One that does will say what is wrong with it.
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.parent / "door"):
                stack.enter_context(FileLock(path))
                path.with_suffix(".began").touch()
        yield
        with suppress(OSError):
            trim(most_gb)


def _oldest_job() -> float:
    """When the oldest running job began. The files of those that have ended are cleared away."""
    folder, began = cache_home() / ".jobs", math.inf
    if not folder.is_dir():
        return began
    with FileLock(folder / "door"):
        for mark in folder.glob("*.began"):
            try:
                with FileLock(mark.with_suffix(".lock"), timeout=0):
                    mark.unlink()
                mark.with_suffix(".lock").unlink(missing_ok=True)
            except Timeout:
                began = min(began, mark.stat().st_mtime)
    return began
