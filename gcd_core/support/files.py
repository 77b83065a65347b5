"""Where files live, which of them the app may read, writes that survive a crash, and reads that explain damage."""

import hashlib
import json
import os
import time
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from gcd_core.errors import GCDError, explaining
from gcd_core.support import read_only

PathLike = str | os.PathLike[str]
_READ_ERRORS = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)
ROOTS_VARIABLE = "GCD_EXPLORER_ROOTS"
"""Set by the app, and inherited by its jobs. Unset means no limit."""

INSTALLED_ONLY_VARIABLE = "GCD_EXPLORER_INSTALLED_ONLY"
"""Set for the app's jobs, so that nothing typed into a page or stored in a run can name a file of code."""


def app_home() -> Path:
    """The folder with `app.py` and `assets/`: inside the package in a wheel, above it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "_app" if (package / "_app").is_dir() else package.parent


def assets() -> Path:
    return app_home() / "assets"


def read_asset(name: str) -> str:
    return (assets() / name).read_text(encoding="utf-8")


def cache_home() -> Path:
    return Path(os.environ.get("GCD_EXPLORER_CACHE") or platformdirs.user_cache_dir("gcd-explorer"))


def digest(*parts: bytes | memoryview | str) -> str:
    """A short, stable name for some content."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part.encode() if isinstance(part, str) else part)
    return hasher.hexdigest()[:32]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explain a full disk, or a place that cannot be written to."""
    try:
        yield
    except OSError as error:
        raise GCDError(
            f"Could not write {path}: {error.strerror or error}. Free some disk space or choose another place, "
            "then try again; finished work is kept."
        ) from error


@contextmanager
def publishing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path, then rename it onto `path`, so readers see the whole file or the old one."""
    read_only.refuse()
    scratch = scratch or path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            with scratch.open("r+b") as stream:
                os.fsync(stream.fileno())
            rename(scratch, path)
    finally:
        if scratch.exists():
            scratch.unlink()


def rename(scratch: Path, path: Path) -> None:
    """Windows refuses while another process, such as a virus scanner, is reading a file, so that is waited out."""
    for pause in (0.01, 0.05, 0.2, 0.5, 1, 2):
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(pause)
    scratch.replace(path)


def write_bytes(path: Path, content: bytes) -> None:
    with publishing(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False).encode())


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_arrays(path: Path, arrays: dict[str, np.ndarray], compress: bool = True) -> None:
    with publishing(path) as scratch, scratch.open("wb") as stream:
        (np.savez_compressed if compress else np.savez)(stream, allow_pickle=False, **arrays)


def read_arrays(run: Path, name: str, keys: Sequence[str] | None = None) -> dict[str, np.ndarray]:
    with reading(run, name) as file, file.open("rb") as stream:
        arrays = np.load(stream)
        return {key: arrays[key] for key in keys or arrays}


@contextmanager
def reading(run: Path, name: str) -> Iterator[Path]:
    """Yield the path of one of a run's files, and explain any fault in reading it."""
    fix = "Restore that file, or train again into a new folder."
    with explaining(f"The run {run} is damaged: {name} could not be read", fix, *_READ_ERRORS):
        yield run / name


def roots() -> list[Path]:
    return [Path(root) for root in os.environ.get(ROOTS_VARIABLE, "").split(os.pathsep) if root]


def is_allowed(path: Path) -> bool:
    return not roots() or any(path.resolve().is_relative_to(root.resolve()) for root in [*roots(), assets()])


def allowed(path: Path) -> Path:
    if not is_allowed(path):
        raise GCDError(f"{path} is outside the folders that this app may read. Name it with --allow at launch.")
    return path
