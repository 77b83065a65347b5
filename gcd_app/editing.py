"""Carry out what the review's components send, and offer undo."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from gcd_app import library, view
from gcd_app.text import counted, plain, reporting
from gcd_core.errors import GCDError
from gcd_core.runs.ledger import Edit
from gcd_core.runs.reader import Run

Command = dict[str, Any]


@dataclass
class Inbox:
    """A component sends each command until it finds the id in `done`."""

    done: list[str] = field(default_factory=list)
    message: str = ""
    error: str = ""

    def reply(self) -> dict[str, Any]:
        return {"done": self.done[-200:], "message": self.message, "error": self.error}


def receive(key: str, carry_out: Callable[[Command], str | None]) -> Inbox:
    """Carry out each new command of a component once. `carry_out` says what happened."""
    inbox: Inbox = st.session_state.setdefault(f"inbox-{key}", Inbox())
    commands = [each for each in st.session_state.get(key, {}).get("outbox") or [] if each["id"] not in inbox.done]
    if commands:
        inbox.error = ""
    for command in commands:
        try:
            inbox.message = carry_out(command) or ""
        except GCDError as error:
            inbox.error = str(error)
        inbox.done.append(command["id"])
    return inbox


def offer_copy(run: Run) -> None:
    st.info("The bundled runs stay as they are. Make a copy to review one, or train on your own images.")
    if st.button("Copy to my runs", type="primary"):
        copy = library.unused_folder(f"my-{run.path.name}")
        shutil.copytree(run.path, copy, copy_function=shutil.copyfile)
        view.choose(library.name_of(copy))
        st.rerun()


def undo_bar(run: Run) -> None:
    def undo(edit: Edit) -> None:
        with reporting():
            run.edits.undo(edit["id"])

    last = run.edits.entries()[-1:]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Undo", disabled=not last, on_click=undo, args=tuple(last), icon=":material/undo:")
        st.caption(plain(f"Last step: {describe(last[0], run)}." if last else "Every step can be undone."))


def describe(edit: Edit, run: Run) -> str:
    names, images = run.edits.replay().names, counted(len(edit.get("answers") or edit.get("images", [])), "image")
    match edit["action"]:
        case "answer":
            return f"named {images} {', '.join(list(dict.fromkeys(edit['answers'].values()))[:3])}"
        case "rename":
            return f"named a category {edit['name']}"
        case "merge":
            return f"merged two categories as {edit.get('name', names[edit['into']])}"
        case "split":
            return f"split {images} off as {edit['name']}"
        case "move":
            return f"moved {images} to {names[edit['into']]}"
        case "vouch":
            return f"named {', '.join(list(dict.fromkeys(edit['names'].values()))[:3])} in the preview"
        case "unsure":
            return f"marked {images} as not sure"
        case "exclude":
            return f"excluded {images}"
        case "check":
            return f"drew {images} for a spot check"
        case "cut":
            return f"cut the tree into {edit['k']}"
    return "refined the model"
