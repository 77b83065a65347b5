"""Add a batch of images to a run, as a job."""

import uuid
from collections.abc import Sequence

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from gcd_app import launcher, library
from gcd_app.text import reporting
from gcd_app.widgets import typed_path
from gcd_core import jobs
from gcd_core.cli import commands
from gcd_core.errors import GCDError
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
    with st.form("add", border=False, clear_on_submit=True):
        folder = st.text_input("Folder on this computer", placeholder="~/photos/may")
        uploads = st.file_uploader("And any images, or zips of them", accept_multiple_files=True)
        beside = {}
        if len(run.frame_table):
            beside["boxes"] = st.text_input("Their boxes, on this computer", placeholder="~/may/detections.json")
        if len(run.extras.columns):
            beside["table"] = st.text_input("A table of their columns, such as the site", placeholder="Optional")
        name = st.text_input("Name of the new run", placeholder="Optional", width=300)
        asked = st.form_submit_button("Add the images", type="primary")
    if asked:
        with reporting():
            _start(run, folder, uploads, name, beside)
    launcher.job_list(lambda job: job.arguments[:2] == ["add", str(run.path)], "review")


def _start(run: Run, folder: str, uploads: Sequence[UploadedFile], name: str, beside: dict[str, str]) -> None:
    if not (uploads or folder.strip()):
        raise GCDError("There are no images to add. Name a folder, or upload some.")
    if not beside.get("boxes", "whole images").strip():
        raise GCDError("This run sorts boxes. Name the file or folder that holds those of the new images.")
    out = library.new_folder(name) if name else library.unused_folder(f"{run.path.name}-more")
    if out.exists():
        raise GCDError(f"There is a run named {out.name} already. Choose another name.")
    places = [typed_path(folder)] if folder.strip() else []
    if uploads:
        places.append(launcher.uploads_folder() / uuid.uuid4().hex / "uploads")
        launcher.gather_uploads(uploads, places[-1])
    flags = [f"--{flag}={typed_path(text)}" for flag, text in beside.items() if text.strip()]
    jobs.start(library.home(), ["add", str(run.path), *map(str, places), *flags, f"--out={out}"], out)
