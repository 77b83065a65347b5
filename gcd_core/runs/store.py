"""A run's models and its review on disk: the steps so far, the result that they gave, and what each one changed.

A step is saved by the one rename that publishes `edits.json`. The files that it points to are written before.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple

from filelock import FileLock
from pydantic_core import from_json, to_json

from gcd_core.cluster.model import GEOMETRY, CategoryModel
from gcd_core.errors import GCDError
from gcd_core.review import disputes
from gcd_core.review.edits import Edit
from gcd_core.review.labels import ReviewState
from gcd_core.review.undo import Change
from gcd_core.runs import format as layout
from gcd_core.runs import migrate
from gcd_core.runs.folder import RunFolder
from gcd_core.support import read_only
from gcd_core.support.files import digest, read_arrays, read_json, reading, write_arrays, write_bytes, writing


class Log(NamedTuple):
    state: ReviewState
    edits: list[Edit]
    """The steps in force, oldest first. Each says who made it, as `by`, and at which `revision`."""
    undone: list[Edit]
    """Those that can be made again. `by` and `revision` are of the undoing."""
    requests: list[str]
    """The ids of the latest steps, undos and redos, so that one which is sent again is applied once."""
    revision: int
    is_old: bool = False
    """Whether it is still stored as a bare list of steps, as formats 1 and 2 had it."""
    format: int = layout.VERSION
    """The format in which the latest step was stored."""


class Store:
    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._model: tuple[str, CategoryModel] | None = None
        self._read: tuple[bytes, Log] | None = None

    def model(self, refinement: str) -> CategoryModel:
        """A retraining's model, or the run's own for "". Only the last one asked for stays in memory."""
        kept = self._model
        if kept is None or kept[0] != refinement:
            folder = self._run.model_folder(refinement)
            is_current = (folder / GEOMETRY).exists()
            model = CategoryModel.load(folder) if is_current else migrate.model(self._run, refinement)
            self._model = kept = refinement, model
        return kept[1]

    @cached_property
    def start(self) -> ReviewState:
        """Before any step."""
        self._run.require_full()
        return (
            self._state(layout.LABELS) if self._run.has(layout.LABELS) else migrate.replayed(self._run, [], self.model)
        )

    def read(self) -> Log:
        """The same object for as long as nobody takes a step."""
        content, kept = self._content(), self._read
        if kept is None or kept[0] != content:
            try:
                self._read = kept = content, self._parsed(content)
            except GCDError:
                if self._content() == content:
                    raise
                return self.read()  # A step has just replaced the result that was being read.
        return kept[1]

    def disputes(self, log: Log | None = None) -> disputes.Disputes:
        """The images that two reviewers have named differently, as of a log or of the latest one."""
        log = log or self.read()
        with reading(self._run.path, layout.DISPUTES) as file:
            return disputes.in_force(log.state, log.edits, read_json(file) if file.exists() else {})

    def change(self, step: Edit) -> Change:
        if not step.get("replayed"):
            with reading(self._run.path, _step_file(step["id"])):
                return Change.from_arrays(read_arrays(self._run.path, _step_file(step["id"])))
        with reading(self._run.path, layout.OLD_EDITS if self._run.has(layout.OLD_EDITS) else layout.EDITS) as file:
            log, at = read_json(file)["edits"], step["replayed"]
            return Change.between(*(migrate.replayed(self._run, log[:end], self.model) for end in (at - 1, at)))

    @contextmanager
    def locked(self) -> Iterator[Log]:
        """Every step is made under this lock, on the latest result, so reviewers add to each other's work."""
        read_only.refuse()
        with writing(self._run.path), FileLock(self._run.path / ".edits.lock"):
            yield self.read()

    def write(self, log: Log, changes: Mapping[str, Change], before: Log) -> None:
        """Save a log, and the changes of its new steps by their ids. Hold `locked` for it."""
        folder = self._run.path
        if before.is_old:
            write_bytes(folder / layout.OLD_EDITS, self._content())
        for step_id, change in changes.items():
            write_arrays(folder / _step_file(step_id), change.to_arrays())
        write_arrays(result := folder / _result_file(log.revision), log.state.to_arrays(), compress=False)
        steps = {"edits": log.edits, "undone": log.undone, "requests": log.requests}
        content = to_json({"format": layout.VERSION, "revision": log.revision, **steps})
        write_bytes(folder / layout.EDITS, content)
        dropped = {step["id"] for step in before.undone} - {step["id"] for step in (*log.edits[-1:], *log.undone)}
        self._read = content, log
        for path in {*result.parent.glob("result-*.npz"), *(folder / _step_file(each) for each in dropped)} - {result}:
            with suppress(OSError):
                path.unlink()

    def _content(self) -> bytes:
        with reading(self._run.path, layout.EDITS) as file:
            return file.read_bytes() if file.exists() else b""

    def _parsed(self, content: bytes) -> Log:
        if not content and not self._run.has(layout.EDITS):
            return Log(self.start, [], [], [], 0, format=self._run.manifest.format)
        try:
            stored = from_json(content)
            layout.require_readable(self._run.path, stored["format"])
            steps, format = list(stored["edits"]), int(stored["format"])
            if "revision" in stored:
                state = self._state(_result_file(int(stored["revision"])))
                return Log(state, steps, stored["undone"], stored["requests"], stored["revision"], format=format)
            steps = [edit | {"by": "", "revision": at, "replayed": at} for at, edit in enumerate(steps, 1)]
            state = migrate.replayed(self._run, steps, self.model)
            return Log(state, steps, [], [], len(steps), is_old=True, format=format)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise GCDError(
                f"{self._run.path / layout.EDITS} is damaged. Restore it, or move it away to start without edits."
            ) from error

    def _state(self, name: str) -> ReviewState:
        with reading(self._run.path, name):
            return ReviewState.from_arrays(self._run.index, read_arrays(self._run.path, name))


def _step_file(step_id: str) -> str:
    return f"{layout.REVIEW}/steps/{digest(step_id)}.npz"


def _result_file(revision: int) -> str:
    return f"{layout.REVIEW}/result-{revision}.npz"
