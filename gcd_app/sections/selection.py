"""Some of a run's images, to tick, name, exclude or export."""

import io
from collections.abc import Callable

import numpy as np
import streamlit as st

from gcd_app import address, components, editing, library, view
from gcd_app.controls import page_of
from gcd_app.text import counted, plain, reporting
from gcd_app.widgets import download
from gcd_core.export import folders
from gcd_core.review import cards
from gcd_core.runs.reader import Run
from gcd_core.support import read_only
from gcd_core.support.files import digest
from gcd_core.support.text import to_csv
from gcd_core.workflows.review import Review

_PER_PAGE = 60


def show(
    run: Run,
    rows: np.ndarray,
    key: str,
    captions: Callable[[np.ndarray], list[str]] | None = None,
    category: int | None = None,
) -> None:
    """Actions apply to the ticked images, or else to all. If the rows are one `category`, the unticked stay in it."""
    categories, editable = run.categories(), library.is_editable(run)
    with (actions := st.container(horizontal=True, vertical_alignment="bottom")):
        shown = page_of(rows, _PER_PAGE)
    marks = np.where(categories.checked[shown], "✓ ", "")
    words = [mark + text for mark, text in zip(marks, (captions or categories.name_of)(shown), strict=True)]
    turn = digest(np.sort(rows).tobytes(), str(len(run.edits.entries())))
    ticked = components.picker(run, shown, words, f"pick-{key}", turn=turn)
    chosen = np.array(ticked) if ticked else rows
    which = f"{len(ticked):,} ticked" if ticked else f"all {len(rows):,}"
    with actions:
        if editable:
            _edit(run, chosen, which, f"{key}-{turn}", category if ticked else None)
        if not read_only.is_on() and st.button("Find similar", disabled=len(ticked) != 1, help="Tick one image first."):
            address.go("review", {"run": view.run_name(), "tab": "Find", "like": categories.images[ticked[0]]})
        download("CSV", lambda: to_csv(folders.table_of(run, chosen)), "selection.csv")
        if not read_only.is_on() and run.thumbnails and library.originals(run).find(chosen[0]) is not None:
            download("Zip", lambda: zipped(run, chosen), "selection.zip")
    st.caption("Click to tick, and ⤢ to enlarge. ✓ marks an image that was checked.")
    if editable:
        editing.undo_bar(run)


def zipped(run: Run, rows: np.ndarray | None = None) -> bytes:
    stream = io.BytesIO()
    folders.write_zip(run, stream, rows)
    return stream.getvalue()


def _edit(run: Run, rows: np.ndarray, which: str, key: str, leaving: int | None) -> None:
    categories = run.categories()
    images = categories.images[rows].tolist()
    names = sorted((categories.names[index] for index in np.flatnonzero(categories.sizes)), key=str.casefold)
    name = st.selectbox(
        "Name", names, index=None, key=f"name-{key}", accept_new_options=True, placeholder="Pick or type…", width=220
    )
    with reporting():
        if st.button(f"Name {which}", type="primary", disabled=name is None, key=f"answer-{key}"):
            exceptions = {} if leaving is None else {"typical": cards.stand_ins(run, leaving, rows)}
            run.edits.add("answer", answers=dict.fromkeys(images, name), **exceptions)
            moved = run.categories().moved_since(categories)
            st.toast(plain(f"Named {counted(len(images), 'image')}. That moved {counted(moved, 'other image')}."))
            st.rerun()
        if st.button(f"Exclude {which}", key=f"exclude-{key}"):
            Review(run).exclude(images)
            st.rerun()
