"""The parts that run in the browser. Their scripts are in assets/."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any
from urllib.parse import urlencode

import numpy as np
import streamlit as st

from gcd_app import address, controls, library
from gcd_core.analysis.classes import category_names
from gcd_core.export import lesson, photos
from gcd_core.export import player as packing
from gcd_core.runs import catalog
from gcd_core.runs.reader import Run
from gcd_core.support import read_only
from gcd_core.support.files import digest, read_asset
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
    parts = (f"{name}{run.manifest.id}{run.epochs}{category_names(run)}" for name, run in runs.items())
    identity, lead = digest(*parts, repr([opening, span])), next(iter(runs.values()))
    for run in runs.values():
        library.pictured(run)
    reviews = lead.finished and not read_only.is_on()
    revisions = [catalog.revision(run.path) for run in runs.values()]
    packed = library.derived(lambda *_: packing.pack(runs, span), lead, identity, revisions)
    shown = {"id": identity, "opening": opening or {}, "linked": True, "reviews": reviews, "only": only}
    data = packing.with_view(packed, shown)
    component = st.components.v2.component("player", js=packing.script(), css=packing.stylesheet())
    if lasso := component(data=data, key="player", on_lasso_change=lambda: None).get("lasso"):
        address.go("review", {"run": library.name_of(lead.folder), "tab": "Find", "lasso": str(lasso)})


def bridge() -> list[dict[str, Any]]:
    """The messages that the tab has just sent."""
    return list(_mount("bridge", ["bridge.js"], {}, "bridge", "sent").get("sent") or [])


def replies(by_id: Mapping[str, Any]) -> None:
    _mount("replies", ["replies.js"], {"id": "replies", "replies": by_id}, "replier", styles=["review/review.css"])


def heaps() -> None:
    data = {"id": "heaps", "heaps": library.constant(photos.heaps, "Photos of unnamed kinds sorted right: {new:.0%}")}
    scripts = [*lesson.SHARED_SCRIPTS, "lesson/heaps.js", "lesson/home.js"]
    _mount("heaps", scripts, data, "heaps", styles=lesson.STYLES)


def tour() -> None:
    data = {"id": "tour", "lesson": library.constant(lesson.content)}
    _mount("tour", [*lesson.SCRIPTS, "lesson/page.js"], data, "tour", styles=lesson.STYLES)


def lab() -> None:
    data = {"id": "lab", "photos": library.constant(photos.for_lab), "maySave": not read_only.is_on()}
    _mount("lab", [*lesson.LAB_SCRIPTS, "lab/page.js"], data, "lab", styles=lesson.STYLES)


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
    mount("picker", data | {"tiles": tile_data(run, rows, captions)}, key, "chosen")
    return chosen


def one_of(run: Run, rows: np.ndarray, captions: Sequence[str], name: str, default: int) -> int:
    """Show images of which one is chosen, and return its place. The address holds that, counted from 1."""
    at = (controls.whole_number(name, range(1, len(rows) + 1)) or default + 1) - 1
    key, places = f"{name}-{run.manifest.id}", {row: place for place, row in enumerate(rows.tolist(), 1)}
    data = {"id": key, "run": library.pictured(run), "chosen": [int(rows[at])], "single": True, "side": 56}
    mount("picker", data | {"tiles": tile_data(run, rows, captions)}, key, "chosen")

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
            url, link = original(run, row, 1600, in_frame=True), _map_link(run, row)
    mount("viewer", {"id": "viewer", "at": wanted.get("id"), "url": url, "link": link}, "viewer", "wanted")


def _map_link(run: Run, row: int) -> str:
    """The address of an image's point, at the epoch on screen. A large run's map has only a sample."""
    if not (run.epochs and run.images["mapped"].iloc[row]):
        return ""
    name = library.name_of(run.folder)
    shown = address.values(["epoch", "colour"]) if address.get("run", name) == name else {}
    return "evolution?" + urlencode({"run": name, "epoch": run.epochs[-1], **shown, "point": run.index[row]})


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


def mount(name: str, data: Mapping[str, Any], key: str, state: str = "", width: Any = "stretch") -> None:
    """Draw one of assets/review/. Any `state` of its view arrives as `st.session_state[key][state]`."""
    scripts = ["review/tiles.js", "player/address.js", f"review/{name}.js"]
    _mount(name, scripts, data, key, state, ["app.css", "review/review.css"], width)


def _mount(
    name: str,
    scripts: Sequence[str],
    data: Mapping[str, Any],
    key: str,
    state: str = "",
    styles: Sequence[str] = (),
    width: Any = "stretch",
) -> Any:
    script, style = ("\n".join(map(_asset, paths)) for paths in (["player/dom.js", "channel.js", *scripts], styles))
    callbacks: dict[str, Any] = {f"on_{state}_change": lambda: None} if state else {}
    return st.components.v2.component(name, js=script, css=style or None)(data=data, key=key, width=width, **callbacks)


_asset = cache(read_asset)
