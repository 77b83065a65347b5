"""Take the sorted collection away."""

import streamlit as st

from gcd_app import library
from gcd_app.sections.selection import zipped
from gcd_app.text import plain, reporting
from gcd_app.widgets import download, typed_path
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
    st.subheader("A folder per category", anchor=False)
    originals = library.originals(run)
    if not run.thumbnails:
        st.info("This run has no image files.")
        return
    if all(originals.find(row) is None for row in range(min(20, len(run.labels)))):
        st.info("The image files are not where the run found them.")
        _locate(run)
        return
    with st.expander("Have some of the images moved?"):
        _locate(run)
    nested = any("/" in source for source in run.sources)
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


def _locate(run: Run) -> None:
    with st.form("locate", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        place = st.text_input("Folder that holds them now", width=520)
        asked = st.form_submit_button("Look there")
    if asked and place.strip():
        with reporting(), st.spinner("Looking…", show_time=True):
            missing = Review(run).locate(typed_path(place))
            st.toast(f"{counted(missing, 'image')} still missing." if missing else "Found them all.")
            st.rerun()
