"""The form that starts a run, a sweep or an import."""

import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import streamlit as st

from gcd_app import address, controls, launcher, library, once
from gcd_app.sections import folder_picker, reading
from gcd_app.text import plain, reporting
from gcd_app.widgets import table, typed_path
from gcd_core import jobs
from gcd_core.cli import commands
from gcd_core.data.benchmarks import BUNDLED
from gcd_core.data.boxes import KNOWN
from gcd_core.data.reading import CLASSES_OR_PLACES
from gcd_core.data.source import Source
from gcd_core.errors import GCDError, explaining
from gcd_core.runs import format as layout
from gcd_core.settings import catalogue, schema
from gcd_core.support.text import counted

_TRAIN, _SWEEP, _IMPORT = "train", "sweep", "import"
_TASKS = {_TRAIN: "Train a model", _SWEEP: "Sweep settings", _IMPORT: "Load a checkpoint"}
_IMAGES = {"folder": "A folder", "zip": "Upload a zip", "demo-photos": "Demo photos", "demo": "Demo clothes"}
_LABELS = {
    "folders": "From the subfolders' names",
    "none": "None",
    "table": "A table on this computer",
    "upload": "Upload a table",
    "split": "Benchmark split: hide some labels, and score",
}
_MORE = ("task", "method", "k", "epochs", "size", "backbone", "more", "name")
_TABLE_TYPES = ["csv", "tsv", "txt", "xlsx", "jsonl", "json", "parquet"]
_ANY = 1_000_000


def page() -> None:
    """The form, and beside it all that it sets going, so that a click's result is in view."""
    left, right = st.columns([5, 6], gap="large")
    with left, reporting():
        source = _with_model(_objects_and_sites(_source()))
        with controls.panel("More settings", _MORE):
            task = controls.segments("What to do", "task", _TASKS)
            overrides = _settings(trains=task != _IMPORT)
            more = []
            if task == _SWEEP:
                more = _grid(overrides)
                source = _scored_on(source)
            elif task == _IMPORT:
                more = _checkpoints()
            name = controls.text("Name", "name", placeholder="Optional")
        with right, reporting():
            _launch(task, source, overrides, more, name)
    with right:
        launcher.job_list()


def _launch(task: str, source: Source | None, overrides: dict[str, Any], more: list[str], name: str) -> None:
    if source is None or (task != _TRAIN and not more):
        missing = "images" if source is None else {_SWEEP: "values", _IMPORT: "checkpoint files"}[task]
        if address.get("labels") in ("table", "upload") and source is None:
            missing = "images and the table"
        st.info(f"Choose the {missing} to go on. You will see how they were read before anything starts.")
        return
    stem = (
        Path(address.get("zip-name") if address.get("images") == "zip" else source.data).stem[:40].lstrip(".") or "run"
    )
    out = library.new_folder(name) if name else library.unused_folder(stem if task == _TRAIN else f"{stem}-{task}")
    _check_name(out, task)
    words = commands.arguments(task, source, overrides, out, *more)
    if task == _IMPORT:
        words[1] = f"--data={words[1]}"

    asked = commands.arguments(task, source, overrides, "unused", *more)
    actions = st.container(horizontal=True)
    checked = st.session_state.get("checked", {}).get(tuple(asked))
    again = st.session_state.pop("check again", False)
    if task != _IMPORT and (actions.button("Check the images", type="secondary" if checked else "primary") or again):
        with st.spinner("Reading the images and timing the backbone…", show_time=True):
            st.session_state["checked"] = {tuple(asked): _check(asked)}
        st.rerun()
    if checked and "question" in checked:
        _ask_about_folders(checked["question"])
        return
    ready = bool(checked) or task == _IMPORT
    look: Literal["primary", "secondary"] = "primary" if ready else "secondary"
    with actions:
        job = once.button("Start", lambda: jobs.start(library.home(), words, out), type=look, disabled=not ready)
    if job:
        st.session_state["checked"] = {}
        address.change({"name": None})
        st.rerun()
    if checked and task == _SWEEP and not checked["has_truth"]:
        st.warning(
            "These images have no true classes, so the sweep will have no accuracy. Score it on *Held-out labels*."
        )
    if checked and task != _IMPORT:
        _report(checked, each=task == _SWEEP)
    with actions, st.popover("The same from a terminal", type="tertiary"):
        st.code(commands.shown(words), "bash", wrap_lines=True)


def _check_name(out: Path, task: str) -> None:
    """A sweep can be added to, and an unfinished run resumed. Nothing else is written over."""
    is_sweep, is_run = (out / layout.SWEEP).exists(), (out / layout.MANIFEST).exists()
    if (is_run if task == _SWEEP else is_sweep) or (out / layout.SUMMARY).exists():
        raise GCDError(f"There is a {'sweep' if is_sweep else 'run'} named {out.name} already. Choose another name.")


def _check(words: list[str]) -> dict[str, Any]:
    try:
        return jobs.dry_run(words)
    except GCDError as error:
        if CLASSES_OR_PLACES in str(error):
            return {"question": str(error)}
        raise GCDError(reading.in_the_forms_words(launcher.as_uploaded(str(error)))) from error


def _ask_about_folders(question: str) -> None:
    level = re.findall(r"--class-level[ =](-?\d+)", question)[-2]
    st.info(plain(question.partition(CLASSES_OR_PLACES)[0] + CLASSES_OR_PLACES))
    answers = {
        "Classes: look for mistakes in them": {"class-level": level},
        "Places: ignore their look": {"class-level": "0", "confounder": address.get("confounder") or f"folder {level}"},
        "Neither": {"class-level": "0"},
    }
    with st.container(horizontal=True):
        for label, changes in answers.items():
            st.button(label, on_click=_answer, args=(changes,))


def _answer(changes: dict[str, str]) -> None:
    address.change(changes)
    st.session_state["check again"] = True


def _objects_and_sites(source: Source | None) -> Source | None:
    if address.get("images") in BUNDLED:
        return source
    with controls.panel("Boxes, sites and plates", ["boxes", "box-file", "box-threshold", "confounder"]):
        text = controls.text("Boxes on this computer", "boxes", placeholder="~/detections.json", help=f"{KNOWN}.")
        uploaded = launcher.uploader("Or upload them", "box-file", ["json", "csv", "xml", "zip"])
        st.caption("With boxes, the objects in them are sorted, and not the whole frames.")
        least = controls.text("Least confidence of a box", "box-threshold", placeholder="The format's usual one")
        why = "Such as the site, plate or scanner. Write `folder 1` for the outermost folders."
        confounder = controls.text("A column for the categories to ignore", "confounder", placeholder="site", help=why)
    boxes = typed_path(text) if text else uploaded
    with explaining(f"'{least}' is not a confidence", "Give a number from 0 to 1.", ValueError):
        threshold = float(least.replace(",", ".")) if least else None
    return source and replace(
        source, boxes=str(boxes) if boxes else None, box_threshold=threshold, confounder=confounder or None
    )


def _with_model(source: Source | None) -> Source | None:
    with controls.panel("Start from a saved model", ["model"]):
        text = controls.text("Model file on this computer", "model", placeholder="~/birds.gcd")
        st.caption(
            "The images get that model's names, and new categories where they fit none. Review's *Export* saves one."
        )
    return replace(source, model=str(typed_path(text))) if source and text else source


def _source() -> Source | None:
    origin = controls.segments("Images", "images", _IMAGES)
    if origin in BUNDLED:
        return Source(origin)
    if origin == "folder":
        others = "Or a Parquet file of images, or a NumPy file."
        data = folder_picker.field("Folder on this computer", "folder", placeholder="~/photos", help=others)
    else:
        data = launcher.uploader("Zip of images", "zip", ["zip"])

    kind = controls.select("Labels (optional)", "labels", _LABELS)
    labels, known = None, None
    if kind == "folders":
        st.caption("A subfolder's name labels the images in it. Loose images, and those in *unlabelled*, get none.")
    elif kind == "split":
        halved = "The first by name. Half of their images keep a label."
        known = controls.number("Known classes", "known", range(_ANY), 1, help=halved)
    elif kind != "none":
        if kind == "table":
            text = controls.text("Table on this computer", "table", placeholder="~/labels.csv")
            labels = typed_path(text) if text else None
        else:
            labels = launcher.uploader("Label table", "sheet", _TABLE_TYPES)
        st.caption("CSV, TSV, xlsx, JSONL or Parquet, with an *image* and a *label* column. Others can colour the map.")
        data = data if labels else None
    choices = reading.choices(by_table=kind in ("table", "upload"))
    if kind == "none" and data is not None and data.is_dir():
        choices = replace(choices, class_level=0)
    return None if data is None else Source(str(data), str(labels) if labels else None, known, **asdict(choices))


def _settings(trains: bool) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    with st.container(horizontal=True):
        if trains:
            methods = {name: catalogue.info(name).title for name in catalogue.installed()}
            chosen["method"] = controls.select("Method", "method", methods, catalogue.DEFAULT_METHOD)
        chosen["k"] = controls.optional_number(
            "K, the number of categories", "k", range(2, _ANY), placeholder="Estimate it"
        )
    if trains:
        with st.container(horizontal=True):
            chosen["epochs"] = controls.optional_number("Epochs", "epochs", range(1, _ANY), placeholder="Default")
            chosen["image_size"] = controls.optional_number(
                "Image size", "size", range(28, _ANY), step=14, placeholder="Default"
            )
            chosen["backbone"] = controls.text(
                "Backbone", "backbone", placeholder="Default", help="dinov2-small alone is the light choice."
            )
        others = controls.text(
            "Any other setting, one NAME=VALUE per line", "more", lines=True, placeholder="alpha=0.8\nseed=1"
        )
        chosen |= schema.parse_assignments([line for line in others.splitlines() if line.strip()])
    return {name: value for name, value in chosen.items() if value}


def _grid(overrides: dict[str, Any]) -> list[str]:
    text = controls.text(
        "Values to try, one setting per line",
        "grid",
        lines=True,
        placeholder="alpha=0.5,0.8,1\nbeta=0.5,1,2",
        help="A benchmark's split can vary too, by `split_seed`, `known_classes` and `labelled_share`.",
    )
    seeds = controls.text("Seeds", "seeds", "0,1,2")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if lines:
        st.caption(counted(len(schema.expand_grid(schema.parse_grid([*lines, f"seed={seeds}"]), (), overrides)), "run"))
    return [*(f"--grid={line}" for line in lines), f"--seeds={seeds}"] if lines else []


def _scored_on(source: Source | None) -> Source | None:
    why = (
        "To tune, hold labels out: half of the known classes then stand for novel ones. The true classes of the "
        "unlabelled images are left for the result that you report."
    )
    held = controls.segments("Score it on", "scored", {"truth": "True classes", "held": "Held-out labels"}, help=why)
    return replace(source, hold_out=0.5) if source and held == "held" else source


def _checkpoints() -> list[str]:
    text = controls.text(
        "Checkpoint files, one per line",
        "files",
        lines=True,
        placeholder="~/simgcd/checkpoints/model.pt",
        help="From SimGCD's, LegoGCD's or CMS's code, or one .npz file of embeddings. Only weights are read.",
    )
    paths = [typed_path(line) for line in text.splitlines() if line.strip()]
    for path in paths:
        if not path.is_file():
            raise GCDError(f"There is no file at {path}. Check the path.")
    return [str(path) for path in paths]


def _report(plan: dict[str, Any], each: bool) -> None:
    figures = {
        "Boxes" if "boxes" in plan else "Images": f"{plan['images']:,}",
        "Unlabelled": f"{plan['unlabelled']:,}",
        "Skipped": f"{len(plan['skipped']):,}",
        "Duplicates": f"{sum(len(names) - 1 for names in plan['duplicates']):,}",
        "First run, about" if each else "Time, about": launcher.duration(plan["seconds"]),
        "Disk": f"{plan['cache_bytes'] / 1e9:.1f} GB",
    }
    with st.container(horizontal=True):
        for label, value in figures.items():
            st.metric(label, value, width="content")
    reading.report(plan)
    for note in plan["notes"]:
        st.info(plain(note))
    left, right = st.columns(2)
    if counts := plan["labelled"]:
        with left:
            table(pd.DataFrame(counts.items(), columns=["known class", "labelled images"]), "counts", height=220)
    faults = [
        *plan["skipped"],
        *((name, f"a copy of {first}; both are used") for first, *rest in plan["duplicates"] for name in rest),
    ]
    if faults:
        with right if counts else left:
            table(pd.DataFrame(faults, columns=["file or row", "remark"]), "remarks", height=220)
