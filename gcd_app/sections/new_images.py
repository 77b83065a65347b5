"""Add a batch of images to a run, as a job."""

import uuid
from collections.abc import Sequence
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from gcd_app import controls, launcher, library, once
from gcd_app.sections import folder_picker
from gcd_app.text import reporting
from gcd_app.widgets import typed_path
from gcd_core import jobs
from gcd_core.cli import commands
from gcd_core.errors import GCDError
from gcd_core.jobs import Job
from gcd_core.runs.reader import Run
from gcd_core.settings import catalogue


def add(run: Run) -> None:
    if run.is_preview:
        st.info("Images can be added when the run has finished.")
        return
    if not run.weights.is_file():
        st.info(
            "This run holds no model: bundled runs and imported embeddings leave it out. Train one on the Train page."
        )
        return
    if run.training(run.state.refinement).settings["method"] not in catalogue.installed():
        st.info("This run's method is not installed, and the app runs no other code. Name it on the command line:")
        words = ["add", str(run.path), "IMAGES", "--out=NEW", f"--method={run.method_info.reference}"]
        st.code(commands.shown(words), "bash", wrap_lines=True)
        return
    st.caption(
        "This makes a new run with all the images. The earlier ones keep their names. The new ones join a category, or "
        "form new ones where they fit none. This run stays as it is."
    )
    folder = folder_picker.field("Folder on this computer", "add-folder", placeholder="~/photos/may")
    uploads = st.file_uploader("And any images, or zips of them", accept_multiple_files=True)
    beside = {}
    if len(run.frame_table):
        beside["boxes"] = controls.text("Their boxes, on this computer", "add-boxes", placeholder="~/detections.json")
    if len(run.extras.columns):
        label = "A table of their columns, such as the site"
        beside["table"] = controls.text(label, "add-table", placeholder="Optional")
    name = controls.text("Name of the new run", "add-name", placeholder="Optional", width=300)
    with reporting():
        once.button("Add the images", lambda: _start(run, folder, uploads, name, beside), type="primary")
    launcher.job_list(lambda job: _adds_to(run, job), "review")


def _adds_to(run: Run, job: Job) -> bool:
    return job.arguments[:2] == ["add", str(run.path)]


def _start(run: Run, folder: Path | None, uploads: Sequence[UploadedFile], name: str, beside: dict[str, str]) -> None:
    if not (uploads or folder):
        raise GCDError("There are no images to add. Name a folder, or upload some.")
    if not beside.get("boxes", "whole images").strip():
        raise GCDError("This run sorts boxes. Name the file or folder that holds those of the new images.")
    out = library.new_folder(name) if name else library.unused_folder(f"{run.path.name}-more")
    if out.exists():
        raise GCDError(f"There is a run named {out.name} already. Choose another name.")
    places = [folder] if folder else []
    if uploads:
        places.append(launcher.uploads_folder() / uuid.uuid4().hex / "uploads")
        launcher.gather_uploads(uploads, places[-1])
    flags = [f"--{flag}={typed_path(text)}" for flag, text in beside.items() if text.strip()]
    for earlier in jobs.list_jobs(library.home()):
        if _adds_to(run, earlier) and earlier.state == "failed":
            earlier.forget()
    jobs.start(library.home(), ["add", str(run.path), *map(str, places), *flags, f"--out={out}"], out)
