"""The categories as cards: name, merge, split and open them, and make them coarser or finer."""

from typing import Any

import numpy as np
import streamlit as st

from gcd_app import address, components, controls, library, steps
from gcd_app.mounting import mount
from gcd_app.sections import columns, selection
from gcd_app.text import plain
from gcd_app.widgets import download, table
from gcd_core.review import cards as analysis
from gcd_core.review.cards import Overview
from gcd_core.runs.reader import Run
from gcd_core.support.labels import FITS_NOTHING, is_placeholder
from gcd_core.support.text import counted, natural, to_csv

_PER_PAGE, _PER_ROW = 24, 5
_ORDERS = {
    "New first": (["made", "kind", "images"], False),
    "Largest": (["images"], False),
    "Most mixed": (["cohesion"], True),
    "Likely merges": (["similarity"], False),
    "By name": (["name"], True),
}


def cards(run: Run) -> None:
    key, editable = f"cards-{run.manifest.id}", library.is_editable(run)
    view = steps.seen(run)
    seen = library.derived(lambda run: analysis.overview(run.model, run.state), run).among(columns.filtered(run))
    opened = address.get("category")
    steps.undo_bar(run)
    if opened.isdecimal() and int(opened) in seen.table.index:
        _opened(run, seen, int(opened))
        return
    if opened:
        controls.not_on_offer("category", "These are all the categories.")
    if seen.table.empty:
        st.info("No image is left to show: all are excluded, or filtered out.")
        return
    shown = _chosen(run, seen)
    data = {"id": f"{key}-{run.path}", "run": library.pictured(run), "editable": editable, "view": view}
    tree = library.derived(_tree, run) if editable else None
    mount("cards", data | {"cards": _packed(run, seen, shown), "tree": tree}, key)
    with st.expander("All categories as a table"):
        table(seen.table, "categories")
        st.caption("*Cohesion* is how alike a category's images look to the model, up to 1.")


def _tree(run: Run) -> dict[str, Any]:
    return analysis.tree_drawing(run.model, run.state)


def _chosen(run: Run, seen: Overview) -> list[int]:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        order = controls.select_title("Order", "sort", _ORDERS, width=160)
        wanted = controls.text("Name contains", "contains", width=180)
        rows = seen.table[seen.table["category"].str.contains(wanted, case=False, regex=False)]
        by, ascending = _ORDERS[order]
        made_in_review = np.where(rows.index >= len(run.store.start.names), rows.index, 0)
        rows = rows.assign(made=made_in_review, name=rows["category"].map(natural)).sort_values(
            by, ascending=ascending, kind="stable"
        )
        shown = controls.page_of(rows.index.to_numpy(), _PER_PAGE, "-card", "Cards")
        download("One row per image (CSV)", lambda: to_csv(run.predictions()), "predictions.csv")
    how = "Type a name on a card. Drag one card onto another to merge them. " if library.is_editable(run) else ""
    st.caption(f"{how}*Borderline* images look nearly as much like another category.")
    return shown.tolist()


def _opened(run: Run, seen: Overview, category: int) -> None:
    categories, members = run.state, seen.members(category)[::-1]

    def captions(rows: np.ndarray) -> list[str]:
        doubts = (f"or {categories.names[index]}?" for index in seen.runner_up[rows])
        return [doubt if is_open else "" for doubt, is_open in zip(doubts, categories.open[rows], strict=True)]

    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("All cards", icon=":material/arrow_back:", on_click=_close)
        st.markdown(
            f"**{plain(categories.names[category])}** · {counted(len(members), 'image')}, most borderline first"
        )
    selection.show(run, members, f"category-{category}", captions, one_category=True)


def _close() -> None:
    """Naming a gallery's page keeps the page of cards."""
    address.change({"category": None, address.PAGING: None})


def _packed(run: Run, seen: Overview, shown: list[int]) -> list[dict[str, Any]]:
    namer, is_open, packed = library.namer(run), run.state.open, []
    known = set(seen.table["category"][seen.table["kind"] == "known"])
    for index, row in seen.table.loc[shown].iterrows():
        members, name = seen.members(index), row["category"]
        badge = "unnamed" if is_placeholder(name) else "named"
        if name in known:
            badge = "known"
        checked = len(members) - int(is_open[members].sum())
        may_suggest = badge == "unnamed" and library.is_editable(run)
        packed.append(
            {
                "id": int(index),
                "name": name,
                "badge": badge,
                "figures": f"{counted(len(members), 'image')}, {checked:,} checked",
                "suggestions": namer.suggest(members) if may_suggest else [],
                "typical": components.tile_data(run, members[:_PER_ROW]),
                "borderline": components.tile_data(run, members[_PER_ROW:][::-1][:_PER_ROW]),
                "maySplit": len(members) > max(1, checked),
                "nearest": ""
                if row["nearest"] in (name, FITS_NOTHING) or {name, row["nearest"]} <= known
                else row["nearest"],
            }
        )
    return packed
