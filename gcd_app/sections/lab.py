"""Carry requests from the lab in the browser to this tab's worker, and the frames back."""

import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any

import streamlit as st
from pydantic import BaseModel, Field, ValidationError

from gcd_app import components, library
from gcd_core.errors import GCDError
from gcd_core.export.figures import style
from gcd_core.jobs import LabPool
from gcd_core.settings import lab
from gcd_core.support import read_only

_DESCRIPTION = {
    "benches": {
        name: {
            "title": bench.title,
            "caption": bench.caption,
            "perEpoch": bench.steps_per_epoch,
            "trial": bench.trial,
            "controls": {name: asdict(control) for name, control in bench.controls.items()},
        }
        for name, bench in lab.BENCHES.items()
    },
    "experiments": {name: asdict(experiment) for name, experiment in lab.EXPERIMENTS.items()},
    "epochs": lab.EPOCHS,
    "colours": style.THEME,
}


class _Request(BaseModel):
    id: str
    script: Any
    step: int = Field(ge=0)
    count: int = Field(1, ge=1, le=30)
    images: bool = False
    side: int | None = Field(None, ge=0, le=1)
    """The side to save, if one is to be."""


@st.fragment
def bench() -> None:
    """The browser repeats a request until it has the reply, so the last one is kept."""
    asked, reply = st.session_state.get("lab", {}).get("request"), st.session_state.get("lab-reply", {})
    if asked and asked.get("id") != reply.get("id"):
        try:
            reply = _answer(_Request.model_validate(asked))
        except ValidationError:
            reply = {"error": "The lab cannot use this address. Press Start over."}
        except GCDError as error:
            reply = {"error": str(error)}
        st.session_state["lab-reply"] = reply = {**reply, "id": asked.get("id")}
    components.lab({"id": "lab", "maySave": not read_only.is_on(), "reply": reply, **_DESCRIPTION})


def _answer(request: _Request) -> dict[str, Any]:
    lab.Script.read(request.script)  # A faulty one need not wait for a worker.
    worker = _pool().of(_tab())
    if request.side is None:
        return worker.ask(request.model_dump())
    read_only.refuse()
    saved = worker.ask(request.model_dump() | {"folder": str(library.unused_folder("lab"))})
    return {"saved": library.name_of(Path(saved["folder"]))}


@st.cache_resource(show_spinner=False)
def _pool() -> LabPool:
    return LabPool()


@st.cache_resource(scope="session", show_spinner=False, on_release=lambda tab: _pool().release(tab))
def _tab() -> str:
    """Streamlit releases this when the tab closes."""
    return uuid.uuid4().hex
