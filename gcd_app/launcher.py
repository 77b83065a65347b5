"""Start jobs, follow them, and keep what users upload."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from gcd_app import address, controls, library
from gcd_app.text import plain, reporting
from gcd_app.widgets import chart
from gcd_core import jobs
from gcd_core.cli import commands
from gcd_core.data import folders
from gcd_core.data.source import Source
from gcd_core.errors import GCDError
from gcd_core.export.figures import charts
from gcd_core.jobs import Job
from gcd_core.runs.reader import Run
from gcd_core.settings import catalogue
from gcd_core.support.files import digest, write_bytes

_JOBS_SHOWN = 2
_STATES = {
    "running": ":blue-badge[running]",
    "finished": ":green-badge[finished]",
    "failed": ":red-badge[failed]",
    "stopped": ":orange-badge[stopped]",
}


def train(source: Source, overrides: Mapping[str, Any], out: Path) -> Job:
    return jobs.start(library.home(), commands.arguments("train", source, overrides, out), out)


def has_command(run: Run) -> bool:
    trained = run.manifest.input in ("images", "vectors") and not run.manifest.added and not run.is_preview
    return trained and Source.from_origin(run.manifest.origin).on_disk


def can_repeat(run: Run) -> bool:
    return has_command(run) and run.method in catalogue.installed()


def repeated(run: Run) -> tuple[Source, dict[str, Any]]:
    """The data and settings of a run like this one, as it has been corrected."""
    settings, source = commands.departures(run.settings, run.method_info), library.originals(run).source()
    if source.corrections or run.store.read().edits:
        source = replace(source, corrections=str(run.path))
        del settings["k"]  # The corrections imply it.
    return source, settings


def job_list(only: Callable[[Job], bool] = bool, opens: str | None = "review") -> None:
    """The jobs, newest first, refreshing while any runs. `opens` is the page to which a finished run leads."""

    def listed() -> list[Job]:
        return [job for job in jobs.list_jobs(library.home()) if only(job)]

    running = [job.out for job in listed() if job.state == "running"]

    @st.fragment(run_every=1.0 if running else None)
    def draw() -> None:
        every = listed()
        earlier = [job for job in every[_JOBS_SHOWN:] if job.state != "running"]
        for job in every:
            if job not in earlier:
                _card(job, opens)
        if earlier:
            with st.expander("Earlier jobs"):
                for job in earlier:
                    _card(job, opens)
        if [job.out for job in listed() if job.state == "running"] != running:
            st.rerun()  # Only now, so that a click made as a job ends is not lost.

    draw()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def uploads_folder() -> Path:
    folder = library.home() / ".uploads"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def uploader(label: str, name: str, types: list[str]) -> Path | None:
    """Where the upload is kept. The address names it, so that it outlasts a reload."""
    upload, taken = st.file_uploader(label, type=types), st.session_state.setdefault("uploads", set())
    if upload and upload.file_id not in taken:
        kept = _keep(upload).relative_to(uploads_folder()).as_posix()
        taken.add(upload.file_id)
        address.change({name: kept, f"{name}-name": _file_name(upload)})
    if not address.get(name):
        return None
    path = (uploads_folder() / address.get(name)).resolve()
    if not (path.is_relative_to(uploads_folder().resolve()) and path.exists()):
        controls.not_on_offer(name, "Upload the file again.")
        return None
    if not upload:
        st.caption(plain(f"Using {address.get(f'{name}-name')}, which you uploaded earlier."))
    return path


def _keep(upload: UploadedFile) -> Path:
    """Save an upload under the runs folder, and unpack it if it is a zip."""
    path = uploads_folder() / digest(upload.getbuffer()) / _file_name(upload)
    if path.suffix.lower() == ".zip":
        return folders.unpack(upload, path)
    write_bytes(path, upload.getvalue())
    return path


def as_uploaded(message: str) -> str:
    """A message with the names that uploads have on the user's side, in place of where the app keeps them."""
    return re.sub(re.escape(str(library.home() / ".uploads")) + r"[/\\]\w+[/\\](uploads[/\\])?", "", message)


def gather_uploads(uploads: Sequence[UploadedFile], folder: Path) -> None:
    """Put images, and the contents of zips, in one folder. Files of the same name are all kept."""
    for number, upload in enumerate(uploads, 1):
        path = folder / _file_name(upload)
        path = folder / str(number) / path.name if path.exists() else path
        if path.suffix.lower() == ".zip":
            folders.unpack(upload, path)
        else:
            write_bytes(path, upload.getvalue())


def _file_name(upload: UploadedFile) -> str:
    return upload.name.replace("\\", "/").rsplit("/", 1)[-1].lstrip(".") or "upload"


def _card(job: Job, opens: str | None) -> None:
    with st.container(border=True), reporting():
        _job(job, opens)


def _job(job: Job, opens: str | None) -> None:
    state, key = job.state, job.folder.name
    run = None
    with suppress(GCDError):
        run = Run(job.out)
    with st.container(horizontal=True, vertical_alignment="center"):
        title = f"Refining {job.out.parent.name}" if job.arguments[0] == "refine" else job.out.name
        st.markdown(f"**{plain(title)}** {_STATES[state]}", width="stretch")
        if opens and run and (run.epochs or run.preview):
            label, page = ("See the categories", opens) if run.finished else ("See the map so far", "evolution")
            if run.finished and run.has_truth:
                label, page = "See the run", "evolution"
            if run.preview:
                label, page = "Review the preview", "review"
            # A link, since a page that is switched to from a refreshing fragment can come up blank.
            wanted = {"run": library.name_of(job.out)}
            st.page_link(f"pages/{page}.py", label=f":primary[**{label} →**]", query_params=wanted)
        if job.arguments[0] == "sweep" and state == "finished":
            st.page_link("pages/tradeoffs.py", label="See the trade-offs", query_params={"sweep": job.out.name})
        actions = {"Cancel": job.cancel} if state == "running" else {"Resume": job.resume, "Dismiss": job.forget}
        for label, action in actions.items():
            if (label, state) != ("Resume", "finished") and st.button(label, key=f"{label}-{key}"):
                action()
                st.rerun()
    if state == "failed":
        st.error(plain(as_uploaded(job.error)))
    if state == "running":
        progress = job.progress
        left = f", about {duration(progress['seconds_left'])} left" if progress["seconds_left"] else ""
        counted = f": {progress['done']:,} of {progress['total']:,}{left}" if progress["total"] > 1 else "…"
        st.progress(progress["done"] / max(1, progress["total"]), plain(progress["stage"] + counted))
        if opens and run and len(run.history) > 1:
            _live_curves(run, key)


def _live_curves(run: Run, key: str) -> None:
    if run.has_truth:
        chart(charts.accuracy(run.history), "Accuracy on the unlabelled images.", f"accuracy:{key}")
    else:
        chart(charts.collapse(run.history, "nc1"), "NC1 falls as each category draws together.", f"nc1:{key}")
    chart(charts.losses(run.history), "The terms of the objective. Lower is better.", f"losses:{key}")
