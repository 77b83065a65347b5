"""The parts of a page that run in the browser, each with its data."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

import numpy as np
import streamlit as st

from gcd_app import address, controls, library
from gcd_app.mounting import mount
from gcd_core.export import lesson, photos
from gcd_core.export import player as packing
from gcd_core.runs import catalog
from gcd_core.runs.format import EDITS
from gcd_core.runs.reader import Run
from gcd_core.support import read_only
from gcd_core.support.files import digest
from gcd_core.support.text import data_url


def player(
    runs: Mapping[str, Run],
    opening: Mapping[str, str] | None = None,
    span: Sequence[int] = (),
    only: tuple[str, str] | None = None,
) -> None:
    """Play runs side by side. It reads its view from the address, with `opening` for what that does not say.

    `only` is a column and a value, which the images that are shown must have.
    """
    parts = (f"{name}{run.manifest.id}{run.epochs}{_edited(run)}" for name, run in runs.items())
    identity, lead = digest(*parts, repr([opening, span])), next(iter(runs.values()))
    for run in runs.values():
        library.pictured(run)
    reviews = lead.finished and not read_only.is_on()
    revisions = [catalog.revision(run.path) for run in runs.values()]
    packed = library.derived(lambda *_: packing.pack(runs, span), lead, identity, revisions)
    shown = {"id": identity, "opening": opening or {}, "linked": True, "reviews": reviews, "only": only}
    data = packing.with_view(packed, shown)
    if lasso := mount("player", data, "player", "player", "lasso").get("lasso"):
        address.go("review", {"run": library.name_of(lead.folder), "tab": "Find", "lasso": str(lasso)})


def _edited(run: Run) -> int:
    return run.store.read().revision if run.finished and run.has(EDITS) else 0


def tour() -> None:
    data = {"id": "tour", "lesson": library.constant(lesson.content)}
    mount("tour", data, "tour", "lesson")


def lab() -> None:
    data = {"id": "lab", "photos": library.constant(photos.for_lab), "maySave": not read_only.is_on()}
    mount("lab", data, "lab", "lesson")


def picker(run: Run, rows: np.ndarray, captions: Sequence[str], key: str, turn: str, editing: Any) -> list[int]:
    """Show images to tick, and return the ticked rows, those of other pages too. A new `turn` clears the ticks."""
    state, identity = st.session_state.get(key, {}).get("chosen") or {}, key + turn
    chosen = [int(row) for row in state["rows"]] if state.get("id") == identity else []
    data = {
        "id": identity,
        "run": library.pictured(run),
        "chosen": chosen,
        "single": False,
        "side": 96,
        "editing": editing,
    }
    mount("picker", data | {"tiles": tile_data(run, rows, captions)}, key, state="chosen")
    return chosen


def one_of(run: Run, rows: np.ndarray, captions: Sequence[str], name: str, default: int) -> int:
    """Show images of which one is chosen, and return its place. The address holds that, counted from 1."""
    at = (controls.whole_number(name, range(1, len(rows) + 1)) or default + 1) - 1
    key, places = f"{name}-{run.manifest.id}", {row: place for place, row in enumerate(rows.tolist(), 1)}
    data = {"id": key, "run": library.pictured(run), "chosen": [int(rows[at])], "single": True, "side": 56}
    mount("picker", data | {"tiles": tile_data(run, rows, captions)}, key, state="chosen")

    def take(state: Mapping[str, Any]) -> None:
        if chosen := state.get("chosen"):
            address.change({name: places.get(chosen["rows"][0])})

    address.watch(key, take)
    return at


@st.fragment
def viewer() -> None:
    """Enlarges any image on the page that is clicked."""
    wanted, url, link = st.session_state.get("viewer", {}).get("wanted") or {}, "", ""
    if (run := library.pictured_run(str(wanted.get("run")))) is not None and wanted != st.session_state.get("viewed"):
        st.session_state["viewed"] = wanted
        for row in np.flatnonzero(run.images["image"] == wanted["image"]).tolist():
            url, link = original(run, row, 1600, in_frame=True), _map_link(run, row, wanted.get("epoch"))
    mount("viewer", {"id": "viewer", "at": wanted.get("id"), "url": url, "link": link}, "viewer", state="wanted")


def _map_link(run: Run, row: int, epoch: str | None) -> str:
    """The address of an image's point, at the epoch on screen. A large run's map has only a sample."""
    if not (run.epochs and run.images["mapped"].iloc[row]):
        return ""
    name = library.name_of(run.folder)
    shown = {"run": name, "epoch": epoch or run.epochs[-1], **address.values(["colour"])}
    return "evolution?" + urlencode(shown | {"point": run.index[row]})


def original(run: Run, row: int, side: int, in_frame: bool = False) -> str:
    """A data URL, or nothing if the image is no longer at hand."""
    webp = library.originals(run).picture(row, side, in_frame)
    return "" if webp is None else data_url(webp)


def tile_data(run: Run, rows: np.ndarray, captions: Sequence[str] = ()) -> list[dict[str, Any]]:
    return [
        {
            "row": row,
            "name": run.index[row],
            "caption": captions[at] if captions else "",
            "url": data_url(run.thumbnails[row]) if run.thumbnails else "",
        }
        for at, row in enumerate(rows.tolist())
    ]
