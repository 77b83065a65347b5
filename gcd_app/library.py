"""The runs and sweeps that the app can show, and their cached reading."""

import re
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st

from gcd_app.site import home as home
from gcd_core import jobs
from gcd_core.analysis.columns import guesses
from gcd_core.errors import GCDError
from gcd_core.review.naming import Namer
from gcd_core.runs import catalog
from gcd_core.runs import format as layout
from gcd_core.runs.originals import Originals
from gcd_core.runs.reader import Run
from gcd_core.runs.sweep import Sweep
from gcd_core.support import read_only
from gcd_core.support.files import allowed, assets, digest, write_bytes

T = TypeVar("T")

_choosing = threading.Lock()

DEMO, CLEARGCD = "demo:photos", "demo:shortcuts-cleargcd"
_TITLES = {
    DEMO: "Demo photos: NC-GCD",
    "demo:grocery": "81 groceries: NC-GCD",
    "demo:ncgcd": "Clothes: NC-GCD",
    "demo:ncgcd-no-scm": "Clothes: SCM off",
    "demo:shortcuts-simgcd": "Shortcuts: SimGCD",
    CLEARGCD: "Shortcuts: ClearGCD",
    "demo:cleargcd": "Shortcuts: ClearGCD",
    "demo:butterflies": "Butterflies: NC-GCD",
    "demo:bloodcells": "Blood cells: NC-GCD",
}


def title(name: str) -> str:
    return _TITLES.get(name, name)


def runs() -> dict[str, Path]:
    return _bundled("runs", layout.MANIFEST) | catalog.find(home())


def sweeps() -> dict[str, Path]:
    return _bundled("sweeps", layout.SWEEP) | catalog.find(home(), layout.SWEEP)


def name_of(folder: Path) -> str:
    """A run's name in the address. One that the search does not reach, such as a sweep's cell, goes by its path."""
    for name, path in runs().items():
        if path == folder:
            return name
    return folder.relative_to(home()).as_posix() if folder.is_relative_to(home()) else str(folder)


def open_run(name: str) -> Run:
    folder = runs().get(name)
    if folder is None:
        folder = home() / name
        elsewhere = Path(name).is_absolute() and not read_only.is_on()
        within = allowed(folder) if elsewhere else folder.resolve().is_relative_to(home().resolve())
        if not (within and (folder / layout.MANIFEST).is_file()):
            raise GCDError(f"There is no run named '{name}'. Choose another in the sidebar.")
    run = _open(Run, folder, catalog.training_revision(folder))
    preview = run.preview
    return run if preview is None else _open(Run, preview.path, catalog.training_revision(preview.path))


def pictured(run: Run) -> str:
    """The name by which a page's images can ask for their originals."""
    st.session_state.setdefault("pictured", {})[run.manifest.id] = run.path
    return run.manifest.id


def pictured_run(name: str) -> Run | None:
    folder = st.session_state.get("pictured", {}).get(name)
    return None if folder is None else _open(Run, folder, catalog.training_revision(folder))


def originals(run: Run) -> Originals:
    return _beside(run, Originals, run)


def namer(run: Run) -> Namer:
    return _beside(run, _namer, run)


def _namer(run: Run) -> Namer:
    return Namer(run.path, guesses(run))


def open_sweep(name: str) -> Sweep:
    folder = sweeps()[name]
    return _open(Sweep, folder, catalog.revision(folder))


def runs_where(applies: Callable[[Run], bool]) -> dict[str, Run]:
    """The runs that open and pass a test, by name."""
    found = {}
    for name, folder in runs().items():
        with suppress(GCDError):
            run = open_run(name) if folder.is_relative_to(assets()) else Run(folder)  # Only those few stay open.
            if applies(run):
                found[name] = run
    return found


def is_bundled(run: Run) -> bool:
    return run.path.is_relative_to(assets())


def is_editable(run: Run) -> bool:
    return not is_bundled(run) and not read_only.is_on()


def new_folder(name: str) -> Path:
    """The place for a run that the user has named."""
    if not re.fullmatch(r"\w[\w .+=,()-]{0,99}", name.strip()):
        raise GCDError(f"'{name}' cannot name a folder. Use letters, digits, spaces, dashes and dots.")
    return home() / name.strip()


def unused_folder(stem: str, promised: Collection[Path] = ()) -> Path:
    """A running job has its folder, even if it has not made it yet."""
    taken = {*promised, *(job.out for job in jobs.list_jobs(home()) if job.state == "running")}
    folders = (home() / (f"{stem}-{number}" if number > 1 else stem) for number in range(1, 10_000))
    return next(folder for folder in folders if not folder.exists() and folder not in taken)


def folder_for(request: str, stem: str) -> Path:
    """An unused folder, and the same one again if the request is repeated, even after a restart of the server."""
    note = home() / ".requests" / digest(request)
    with _choosing:
        if not note.exists():
            promised = {home() / each.read_text(encoding="utf-8") for each in note.parent.glob("[!.]*")}
            write_bytes(note, unused_folder(stem, promised).name.encode())
    return home() / note.read_text(encoding="utf-8")


def derived(function: Callable[..., T], run: Run | Sweep, *arguments: Any) -> T:
    """`function(run, *arguments)`, kept until the run changes, or one among the arguments does."""
    revisions = [catalog.revision(each.path) for each in (run, *arguments) if isinstance(each, Run | Sweep)]
    key = (function.__module__, function.__qualname__, str(run.path), revisions, repr(arguments))
    return _remember(key, lambda: function(run, *arguments))


def constant(function: Callable[..., T], *arguments: Any) -> T:
    """`function(*arguments)`, for what is made from bundled files alone."""
    code = function.__code__
    return _remember((code.co_filename, code.co_firstlineno, arguments), lambda: function(*arguments))


def _beside(run: Run, kind: Callable[[Any], T], argument: object) -> T:
    """Kept while the run is edited."""
    return _remember((kind.__name__, str(run.path), catalog.training_revision(run.path)), lambda: kind(argument))


@cache
def _bundled(kind: str, marker: str) -> dict[str, Path]:
    found = {f"demo:{name}": path for name, path in catalog.find(assets() / "demo" / kind, marker).items()}
    return {name: found[name] for name in _TITLES if name in found}


def _open(kind: Callable[[Path], T], folder: Path, revision: tuple[int, ...]) -> T:
    return _opened((kind.__name__, str(folder), revision), lambda: kind(folder))


@st.cache_resource(max_entries=12, show_spinner=False)
def _opened(key: tuple[Any, ...], _make: Callable[[], Any]) -> Any:
    return _make()


@st.cache_resource(max_entries=128, show_spinner=False)
def _remember(key: tuple[Any, ...], _make: Callable[[], Any]) -> Any:
    return _make()
