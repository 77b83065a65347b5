"""Some of a run's images, to tick, name, exclude or export."""

import io
from collections.abc import Callable

import numpy as np
import streamlit as st

from gcd_app import address, components, library, steps, view
from gcd_app.controls import page_of
from gcd_app.widgets import download
from gcd_core.export import folders
from gcd_core.runs.reader import Run
from gcd_core.support import read_only
from gcd_core.support.files import digest
from gcd_core.support.text import natural, to_csv

_PER_PAGE = 60


def show(
    run: Run,
    rows: np.ndarray,
    key: str,
    captions: Callable[[np.ndarray], list[str]] | None = None,
    one_category: bool = False,
) -> None:
    """Actions apply to the ticked images, or else to all. If the rows are `one_category`, the unticked stay in it."""
    seen, log, editing = steps.seen(run), run.store.read(), None
    if library.is_editable(run):
        names = sorted((log.state.names[index] for index in np.flatnonzero(log.state.sizes)), key=natural)
        editing = {"view": seen, "names": names, "rows": rows.tolist(), "oneCategory": one_category}
    with (actions := st.container(horizontal=True, vertical_alignment="bottom")):
        shown = page_of(rows, _PER_PAGE)
    marks = np.where(log.state.checked[shown], "✓ ", "")
    words = [mark + text for mark, text in zip(marks, (captions or log.state.name_of)(shown), strict=True)]
    turn = digest(np.sort(rows).tobytes(), log.state.checked[rows].tobytes(), *log.state.name_of(rows))
    ticked = components.picker(run, shown, words, f"pick-{key}", turn, editing)
    chosen = np.array(ticked) if ticked else rows
    with actions:
        if not read_only.is_on() and st.button("Find similar", disabled=len(ticked) != 1, help="Tick one image first."):
            address.go("review", {"run": view.run_name(), "tab": "Find", "like": run.index[ticked[0]]})
        download("CSV", lambda: to_csv(folders.table_of(run, chosen)), "selection.csv")
        if not read_only.is_on() and run.thumbnails and library.originals(run).find(chosen[0]) is not None:
            download("Zip", lambda: zipped(run, chosen), "selection.zip")
    st.caption("Click to tick, and ⤢ to enlarge. ✓ marks an image that was checked.")


def zipped(run: Run, rows: np.ndarray | None = None, subfolders: bool = False) -> bytes:
    stream = io.BytesIO()
    folders.write_zip(run, stream, rows, subfolders)
    return stream.getvalue()
