"""The app's pages, and what each starts with. It imports little, so that the first screen comes quickly."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from gcd_app import address
from gcd_app.mounting import bundle
from gcd_core.cli.serving import RUNS_VARIABLE, is_loopback
from gcd_core.support.files import ROOTS_VARIABLE, app_home, assets


@dataclass(frozen=True)
class _Entrance:
    about: str
    pages: dict[str, str]
    """No icons: Streamlit would fetch a page's icon from the network, to use as the tab's."""


ENTRANCES = {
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
TITLES = {name: title for entrance in ENTRANCES.values() for name, title in entrance.pages.items()}


def home() -> Path:
    """Where the user's runs are found, and new ones are written."""
    return Path(os.environ.get(RUNS_VARIABLE, "runs")).absolute()


def navigation() -> Any:
    """The menu is drawn by `shell.page`, since Streamlit's own links drop the address's parameters."""
    st.set_page_config("GCD Explorer", str(assets() / "icon.svg"), "wide", initial_sidebar_state=230)
    st.session_state["navigated"] = True
    folder = app_home() / "pages"
    pages = [st.Page(folder / f"{name}.py", title=title, url_path=name) for name, title in TITLES.items()]
    return st.navigation([*pages, st.Page(folder / "home.py", title="GCD Explorer", default=True)], position="hidden")


def enter(name: str, title: str) -> None:
    if not st.session_state.get("navigated"):  # A link straight to a page of a fresh server skips app.py.
        navigation()
        st.rerun()
    st.set_page_config(title)
    st.html(f"<style>{bundle('app.css')}</style>")
    if not is_loopback(st.get_option("server.address")):
        os.environ.setdefault(ROOTS_VARIABLE, str(home()))
    address.enter(name)


def scheme() -> str:
    """Whether the page is "light" or "dark". Streamlit's own word on that lags, so the bridge corrects it."""
    return str(st.session_state.setdefault("scheme", st.context.theme.type or "light"))
