"""Navigation, and the frame around every page."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import streamlit as st

from gcd_app import address, channel, components, library, view
from gcd_app.text import reporting
from gcd_core.cli.verbs import is_loopback
from gcd_core.support.files import ROOTS_VARIABLE, app_home, assets


@dataclass(frozen=True)
class _Entrance:
    about: str
    pages: dict[str, str]
    """No icons: Streamlit would fetch a page's icon from the network, to use as the tab's."""


_ENTRANCES = {
    "Learn": _Entrance(
        "How it works, from the first photo on, and a lab that trains in your browser.", {"tour": "Tour", "lab": "Lab"}
    ),
    "Inspect runs": _Entrance(
        "Watch a model train, see what it gets wrong, and compare methods and settings.",
        {
            "evolution": "Map over time",
            "categories": "Accuracy by class",
            "geometry": "Geometry",
            "matching": "Cluster matching",
            "shortcuts": "Shortcuts",
            "tradeoffs": "Trade-offs",
            "compare": "Compare",
            "papers": "The papers",
        },
    ),
    "Sort my images": _Entrance(
        "Choose a folder, with a few labels or none. Name what it finds, and export the result.",
        {"train": "Train", "review": "Review"},
    ),
}
_TITLES = {name: title for entrance in _ENTRANCES.values() for name, title in entrance.pages.items()}
_WITHOUT_A_RUN = ("home", "tour", "lab", "papers", "tradeoffs", "train")
"""These are returned to as they were left, but for the tour and the lab, whose address the server does not follow."""


def navigation() -> Any:
    """The menu is drawn by `page`, since Streamlit's own links drop the address's parameters."""
    st.set_page_config("GCD Explorer", str(assets() / "icon.svg"), "wide", initial_sidebar_state=230)
    st.session_state["navigated"] = True
    folder = app_home() / "pages"
    pages = [st.Page(folder / f"{name}.py", title=title, url_path=name) for name, title in _TITLES.items()]
    return st.navigation([*pages, st.Page(folder / "home.py", title="GCD Explorer", default=True)], position="hidden")


@contextmanager
def page(name: str, title: str) -> Iterator[None]:
    """Set the page up, and show any error of the user's as one line instead of a traceback."""
    if not st.session_state.get("navigated"):  # A link straight to a page of a fresh server skips app.py.
        navigation()
        st.rerun()
    if name == "home" and st.query_params.keys() & set(address.SHARED):
        st.switch_page("pages/evolution.py", query_params=st.query_params.to_dict())
    st.set_page_config(title if name == "home" else f"{title} · GCD Explorer")
    st.html(assets() / "app.css")
    if not is_loopback(st.get_option("server.address")):
        os.environ.setdefault(ROOTS_VARIABLE, str(library.home()))
    address.enter(name)
    with st.container(key="unseen"):
        components.viewer()
        channel.receive()
    if name == "review":
        view.open_latest()
    if name != "home":
        _menu(name)
    st.title(title, anchor=False)
    with reporting(), suppress(view.NothingToShow):
        if name not in _WITHOUT_A_RUN:
            view.run_picker()
        yield
    with st.container(key="last"):
        channel.reply()


def entrances() -> None:
    for at, (title, entrance) in enumerate(_ENTRANCES.items()):
        with st.container(border=True, key=f"door-{at}", gap=None):
            _link(next(iter(entrance.pages)), f"**{title} →**")
            st.markdown(entrance.about)


def _menu(here: str) -> None:
    """The three entrances, and under the present one its pages."""
    if here not in _WITHOUT_A_RUN:
        st.session_state["shared"] = address.values(address.SHARED)
    with st.sidebar, st.container(key="menu", gap=None):
        with st.container(key="name"):
            _link("home", "**GCD Explorer**")
        for title, entrance in _ENTRANCES.items():
            if here not in entrance.pages:
                _link(next(iter(entrance.pages)), f"**{title}**")
                continue
            st.html(f'<p class="entrance">{title}</p>')
            with st.container(key="pages", gap=None):
                for name, label in entrance.pages.items():
                    _link(name, label)


def _link(name: str, label: str) -> None:
    wanted = st.session_state.get("shared", {})
    if name in ("home", "tour", "lab"):
        wanted = {}
    elif name == address.page() or name in _WITHOUT_A_RUN:
        wanted = address.as_left(name)
    elif name == "review" and wanted.get("run", library.DEMO).startswith("demo:"):
        wanted = {}  # It then opens the user's own latest run.
    st.page_link(f"pages/{name}.py", label=label, query_params=wanted, width="stretch")
