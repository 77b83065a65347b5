"""Take the sorted collection away."""

import streamlit as st

from gcd_app import library
from gcd_app.sections.selection import zipped
from gcd_app.text import plain, reporting
from gcd_app.widgets import download, typed_path
from gcd_core.data.reading import listed
from gcd_core.errors import GCDError
from gcd_core.export import detections, folders, report
from gcd_core.runs.reader import Run
from gcd_core.support.text import counted, to_csv
from gcd_core.workflows.review import Review

_ZIP_UP_TO = 5_000
"""Images. The browser's download is made in memory."""


def exports(run: Run) -> None:
    name = f"{run.folder.name} preview" if run.is_preview else run.path.name
    st.subheader("Tables and a report", anchor=False)
    with st.container(horizontal=True):
        download("Excel workbook", lambda: report.workbook(run), f"{name}.xlsx")
        download("CSV", lambda: to_csv(run.predictions()), f"{name}.csv")
        download("Report", lambda: report.to_html(run), f"{name}.html")
        if len(run.frame_table):
            download("COCO", lambda: detections.coco(run), f"{name}-coco.json")
            download("MegaDetector, for Timelapse", lambda: detections.megadetector(run), f"{name}-megadetector.json")
    st.caption(
        "The tables have a row per image with your own columns, and mark those that a person checked. The report is "
        "one HTML file with the counts, the spot check and a contact sheet per category."
    )
    if run.weights.is_file() and not run.is_preview:
        _model(run, name)
    st.subheader("A folder per category", anchor=False)
    originals = library.originals(run)
    if not run.thumbnails:
        st.info("This run has no image files.")
        return
    if all(originals.find(row) is None for row in range(min(20, len(run.labels)))):
        st.info("The image files are not where the run found them.")
        _locate(run)
        return
    if gone := originals.gone():
        names = listed([run.index[row] for row in gone], 2)
        st.warning(plain(f"The folders would lack {counted(len(gone), 'image')} that the run cannot find: {names}."))
    with st.expander("Have some of the images moved?", expanded=bool(gone)):
        _locate(run)
    nested = any("/" in source for source in run.paths)
    keeps = nested and st.checkbox("Keep each image's own folders, such as its camera's, below its category")
    with st.form("folders", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        place = st.text_input("New folder on this computer", str(library.home() / f"{name} sorted"), width=520)
        links = st.selectbox("Fill it with", ["Copies", "Links"], width=130) == "Links"
        asked = st.form_submit_button("Write the folders", type="primary")
    if asked:
        with st.spinner("Writing…", show_time=True):
            missing = folders.export(run, typed_path(place), folders.Choices(links, keeps))
        st.success(plain(f"Wrote {typed_path(place)}. The originals are as they were."))
        if missing:
            st.warning(f"Left out {counted(missing, 'image')} that are gone or have changed.")
    if len(run.labels) <= _ZIP_UP_TO:
        download("The folders as a zip", lambda: zipped(run, None, keeps), f"{name}.zip")


def _model(run: Run, name: str) -> None:
    st.subheader("The model", anchor=False)
    with st.form("model", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        place = st.text_input("Model file on this computer", str(library.home() / f"{name}.gcd"), width=520)
        asked = st.form_submit_button("Save the model")
    if asked:
        with reporting():
            if (path := typed_path(place)).suffix.lower() != ".gcd":
                raise GCDError(f"{path.name} does not end in .gcd. Change the name.")
            Review(run).export(path)
            st.success(plain(f"Wrote {path}. To sort other images into its names, choose it on the Train page."))
    st.caption(
        "One file with the names and all that you taught, and no image. For other programs, `gcd-explorer export` also "
        "writes the model as ONNX."
    )


def _locate(run: Run) -> None:
    with st.form("locate", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        place = st.text_input("Folder that holds them now", width=520)
        asked = st.form_submit_button("Look there")
    if asked and place.strip():
        with reporting(), st.spinner("Looking…", show_time=True):
            missing = Review(run).locate(typed_path(place))
            st.toast(f"{counted(missing, 'image')} still missing." if missing else "Found them all.")
            st.rerun()
