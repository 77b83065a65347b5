"""The controls that take steps in a review. The steps themselves arrive through `channel`."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import streamlit as st

from gcd_app import library, once, view
from gcd_app.mounting import mount
from gcd_core.review.edits import Edit
from gcd_core.runs.reader import Run
from gcd_core.support import read_only
from gcd_core.support.text import counted

_LISTED = 200


@dataclass
class Turns:
    """The questions that this tab has put off or brought forward, by row."""

    skipped: set[int] = field(default_factory=set)
    first: list[int] = field(default_factory=list)


def turns(run: Run) -> Turns:
    return st.session_state.setdefault(f"turns-{run.folder}", Turns())


def seen(run: Run) -> dict[str, Any]:
    """What a step must say of the view that it was made on. Call it before reading the result to show."""
    return {
        "run": view.run_name(),
        "fingerprint": run.manifest.fingerprint,
        "preview": run.is_preview,
        "revision": run.store.read().revision,
    }


def undo_bar(run: Run) -> None:
    """It stands above whatever a step can empty, so that the last step can always be undone."""
    if not library.is_editable(run):
        return
    shown, log = seen(run), run.store.read()
    done, undone = (
        [{"id": step["id"], "by": step["by"], "text": describe(step)} for step in each[-_LISTED:]]
        for each in (log.edits, log.undone)
    )
    mount("steps", {"id": "steps", "view": shown, "done": done, "undone": undone}, "steps")


def button(
    run: Run, label: str, action: str, help: str = "", primary: bool = False, box: str = "", **details: Any
) -> None:
    """`box` is the label of the number box that holds its `count`."""
    data = {"view": seen(run), "label": label, "action": action, "help": help, "primary": primary, "details": details}
    mount("action", data | {"id": action, "box": box}, f"action-{action}", width="content")


def offer_copy(run: Run) -> None:
    if read_only.is_on():
        st.info("This app was started read-only, so you can look at the categories, but not name or export them.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("This run is bundled, and stays as it is. To try naming its categories:", width="content")
        if copy := once.button("Copy to my runs", lambda: _copied(run), type="primary"):
            view.choose(library.name_of(copy))
            st.rerun()


def _copied(run: Run) -> Path:
    return shutil.copytree(run.path, library.unused_folder(f"my-{run.path.name}"), copy_function=shutil.copyfile)


def describe(step: Edit) -> str:
    images = counted(len(step.get("answers") or step.get("images", [])), "image")
    names = ", ".join(list(dict.fromkeys((step.get("answers") or step.get("names", {})).values()))[:3])
    moved = f", which moved {counted(step['moved'], 'other image')}" if "moved" in step else ""
    return {
        "answer": f"named {images} {names}{moved}",
        "rename": f"named a category {step.get('name')}",
        "merge": "merged two categories" + (f" as {step['name']}" if "name" in step else ""),
        "split": f"split {images} off as {step.get('name')}",
        "move": f"moved {images}",
        "vouch": f"named {names} in the preview",
        "unsure": f"marked {images} as not sure",
        "exclude": f"excluded {images}",
        "check": f"drew {images} for a spot check",
        "cut": f"regrouped the images into {step.get('k')} groups",
        "refine": f"refined the model{moved.replace(' other ', ' ')}",
    }[step["action"]]
