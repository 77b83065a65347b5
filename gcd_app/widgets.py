"""Small pieces that many pages draw."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from gcd_app import address, controls, library, site
from gcd_app.text import plain
from gcd_core.export import blocks
from gcd_core.export.figures.dark import darkened
from gcd_core.export.files import FIGURE_SUFFIXES, printed
from gcd_core.runs.reader import Run
from gcd_core.support import read_only
from gcd_core.support.files import allowed
from gcd_core.support.text import TABLE_WRITERS, counted

Point = dict[str, Any]


def typed_path(text: str) -> Path:
    """A path as pasted, perhaps with the quotes that a file manager adds."""
    read_only.refuse()
    return allowed(Path(os.path.expanduser(text.strip().strip("\"'"))).absolute())  # noqa: PTH111 - never raises


def chart(
    figure: go.Figure, how_to_read: str, key: str, on_click: Callable[[Point], Mapping[str, object]] | None = None
) -> None:
    """Draw a figure with a sentence and its downloads under it.

    `on_click` gives the changes to the address that a point stands for.
    """

    def clicked() -> None:
        assert on_click is not None
        if points := st.session_state[key].selection.points:
            st.session_state[f"point-{key}"] = dict(points[0])
        if point := st.session_state.get(f"point-{key}"):  # Plotly reports a second click on a point as none.
            address.change(on_click(point))

    config = {
        "displaylogo": False,
        "toImageButtonOptions": {"format": "svg", "filename": key.split(":")[0]},
        "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d", "zoomIn2d", "zoomOut2d"],
    }
    options: dict[str, Any] = {"on_select": clicked, "selection_mode": "points"} if on_click else {}
    st.plotly_chart(
        darkened(figure) if site.scheme() == "dark" else figure, theme=None, config=config, key=key, **options
    )
    with st.container(horizontal=True, wrap=False):
        st.caption(how_to_read)
        save_menu(lambda: figure, key)


def save_menu(make: Callable[[], go.Figure], key: str, label: str = "Save", **look: Any) -> None:
    options: dict[str, Any] = {"type": "tertiary", **look}
    with st.popover(label, icon=":material/download:", **options):
        figure_downloads(make, key)


def figure_downloads(make: Callable[[], go.Figure], key: str, **options: Any) -> None:
    """A figure as PDF, SVG or PNG. It is made and drawn only when it is asked for."""
    with st.container(horizontal=True):
        for suffix in FIGURE_SUFFIXES:
            name = key.split(":")[0] + suffix
            download(
                suffix[1:].upper(),
                partial(lambda end: printed(make(), end), suffix),
                name,
                key=f"get-{key}{suffix}",
                **options,
            )


def table(rows: pd.DataFrame, name: str, **options: Any) -> None:
    """A sortable table with its downloads."""
    decimals = {column: st.column_config.NumberColumn(format="%.4g") for column in rows.select_dtypes("float")}
    st.dataframe(rows, hide_index=True, column_config=decimals, **options)
    with st.container(horizontal=True):
        for (suffix, write), label in zip(TABLE_WRITERS.items(), ("CSV", "LaTeX"), strict=True):
            download(label, partial(write, rows), name + suffix, type="tertiary")


def download(label: str, make: Callable[[], bytes], file: str, **options: Any) -> None:
    """The file is made only when it is asked for."""
    options = {"key": f"get-{file}", **options}
    st.download_button(label, make, file, on_click="ignore", icon=":material/download:", **options)


def gallery(
    run: Run,
    rows: np.ndarray,
    heading: str,
    captions: Callable[[np.ndarray], list[str]] | None = None,
    most: int = 36,
    which: str = "",
    epoch: int | None = None,
) -> None:
    """`which` tells two galleries of a page apart. An image leads to the map of `epoch`, or else to the last one."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(heading)}** · {counted(len(rows), 'image')}", width="content")
        shown = controls.page_of(rows, most, which)
    pictures = blocks.of_rows(run, shown, captions(shown) if captions else ())
    st.html(blocks.as_html(pictures, run=library.pictured(run), epoch=epoch))
