"""What the browser can ask the server to store: a step in a review, or a training from the lab."""

from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from gcd_app import library, steps
from gcd_core import jobs
from gcd_core.errors import ConflictError, GCDError
from gcd_core.review import spot_check
from gcd_core.runs.format import REFINED, SUMMARY
from gcd_core.runs.reader import Run
from gcd_core.support import read_only
from gcd_core.support.labels import is_placeholder
from gcd_core.support.text import counted
from gcd_core.workflows import lab
from gcd_core.workflows.review import Review


class _View(BaseModel):
    run: str
    fingerprint: str
    preview: bool
    revision: int


class _Step(BaseModel):
    id: str
    reviewer: str
    view: _View
    action: Literal[
        "answer", "unsure", "exclude", "skip", "rename", "merge", "split", "cut", "check", "refine", "undo", "redo"
    ]
    rows: list[int] = []
    later: list[int] = []
    """A sheet's exceptions, which are asked about next."""
    exceptions: bool = False
    name: str = ""
    category: str = ""
    into: str = ""
    count: int = 0
    batch: int = 0
    step: str = ""


def save_lab(message: dict[str, Any]) -> dict[str, Any]:
    try:
        read_only.refuse()
        folder = library.folder_for(message["id"], "lab")
        if not (folder / SUMMARY).exists():
            lab.save(message["lab"], folder)
    except GCDError as error:
        return {"error": str(error)}
    return {"saved": library.name_of(folder)}


def take_step(message: dict[str, Any]) -> dict[str, Any]:
    try:
        step = _Step.model_validate(message)
        run = _run_of(step)
        words = _carry_out(Review(run, step.reviewer).for_request(step.id, step.view.revision), step)
        return {"message": words, "run": step.view.run, "revision": run.store.read().revision}
    except ValidationError:
        return {"error": "This page is from another version of the app. Reload it."}
    except ConflictError as error:
        return {"error": str(error), "conflict": True, "revision": run.store.read().revision}
    except GCDError as error:
        return {"error": str(error)}


def _run_of(step: _Step) -> Run:
    read_only.refuse()
    run = library.open_run(step.view.run)
    rows_fit = all(0 <= row < run.manifest.images for row in (*step.rows, *step.later))
    if not (library.is_editable(run) and run.manifest.fingerprint == step.view.fingerprint and rows_fit):
        raise GCDError(f"'{step.view.run}' is no longer the run that this page showed. Reload it.")
    by_number = step.action == "cut" or any(map(is_placeholder, (step.name, step.category, step.into)))
    if step.view.preview and not run.is_preview and by_number:
        raise GCDError("The full run has just replaced the preview, and has other groups. Look at them, and try again.")
    return run


def _carry_out(review: Review, step: _Step) -> str:
    """Returns what happened, unless the step's own description says it all."""
    run, turns = review.run, steps.turns(review.run)
    images, log = list(run.index[step.rows]), run.store.read()
    match step.action:
        case "answer":
            review.answer(dict.fromkeys(images, step.name), exceptions=step.exceptions)
        case "unsure":
            review.not_sure(images)
        case "exclude":
            review.exclude(images)
        case "skip":
            turns.skipped |= set(step.rows)
        case "rename":
            review.rename(step.category, step.name)
        case "merge":
            review.merge(step.category, step.into)
        case "split":
            review.split(step.category)
        case "cut":
            review.cut(step.count)
        case "check" if not len(spot_check.waiting(log.state)):
            review.spot_check(step.count, batch=step.batch or None)
        case "refine":
            since = [each for each in log.edits if each["revision"] > step.view.revision]
            job = jobs.job_for(library.home(), run.path / REFINED)
            if not ((job and job.state == "running") or any(each["action"] == "refine" for each in since)):
                jobs.start(library.home(), ["refine", str(run.path), f"--reviewer={step.reviewer}"], run.path / REFINED)
        case "undo" | "redo":
            (review.undo if step.action == "undo" else review.redo)(step.step)
    turns.first = [row for row in (*step.later, *turns.first) if row not in turns.skipped or row in step.later]
    return _outcome(review.run, step)


def _outcome(run: Run, step: _Step) -> str:
    log = run.store.read()
    made = next((each for each in reversed([*log.edits, *log.undone]) if each["id"] == (step.step or step.id)), None)
    if made is None:
        return "Skipped." if step.action == "skip" else ""
    words, live = steps.describe(made), int((log.state.sizes > 0).sum())
    if step.step:
        return f"{'Undone' if step.action == 'undo' else 'Redone'}: {words}."
    if step.action == "cut" and live != step.count:
        why = (
            "Groups near your answers take those names; Split divides one"
            if live < step.count
            else "Named ones stay apart"
        )
        words += f", which make {counted(live, 'category', 'categories')}. {why}"
    return f"{words[0].upper()}{words[1:]}."
