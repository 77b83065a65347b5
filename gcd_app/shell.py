"""Navigation, and the frame around every page."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import streamlit as st

from gcd_app import address, channel, components, library, view
from gcd_app.text import reporting
from gcd_core import jobs
from gcd_core.cli.verbs import is_loopback
from gcd_core.support import read_only
from gcd_core.support.files import ROOTS_VARIABLE, app_home, assets

# No icons: Streamlit would fetch a page's icon from the network, to use as the tab's.
_PAGES = {
    "Learn": {"tour": "Tour", "lab": "Lab"},
    "Explore": {name: name.title() for name in ("evolution", "categories", "geometry", "matching", "shortcuts")},
    "Study": {"papers": "The papers", "tradeoffs": "Trade-offs", "compare": "Compare"},
    "Your images": {"train": "Train", "review": "Review"},
}
_WITHOUT_A_RUN = ("tour", "lab", "papers", "tradeoffs", "train")
"""These are returned to as they were left."""


def navigation() -> Any:
    """The menu is drawn by `page`, since Streamlit's own links drop the address's parameters."""
    st.set_page_config("GCD Explorer", str(assets() / "icon.svg"), "wide", initial_sidebar_state=230)
    st.session_state["navigated"] = True
    pages = [
        st.Page(app_home() / "pages" / f"{name}.py", title=title, url_path=name)
        for section in _PAGES.values()
        for name, title in section.items()
        if is_served(name)
    ]
    # A default page has no address of its own, so a hidden one forwards to the first page.
    return st.navigation([*pages, st.Page(_forward, title="GCD Explorer", default=True)], position="hidden")


def is_served(name: str) -> bool:
    if name == "lab":
        return jobs.most_lab_workers() > 0
    return not (read_only.is_on() and name in _PAGES["Your images"])


@contextmanager
def page(name: str, title: str) -> Iterator[None]:
    """Set the page up, and show any error of the user's as one line instead of a traceback."""
    if not st.session_state.get("navigated"):  # A link straight to a page of a fresh server skips app.py.
        navigation()
        st.rerun()
    st.set_page_config(f"{title} · GCD Explorer")
    st.html(assets() / "app.css")
    if not is_loopback(st.get_option("server.address")):
        os.environ.setdefault(ROOTS_VARIABLE, str(library.home()))
    address.enter(name)
    with st.container(key="unseen"):
        components.viewer()
        channel.receive()
    _menu(name)
    st.title(title, anchor=False)
    with reporting(), suppress(view.NothingToShow):
        if name not in _WITHOUT_A_RUN:
            view.run_picker()
        yield
    with st.container(key="last"):
        channel.reply()


def _menu(here: str) -> None:
    if here not in _WITHOUT_A_RUN:
        st.session_state["shared"] = address.values(address.SHARED)
    with st.sidebar, st.container(key="menu", gap=None):
        for section, pages in _PAGES.items():
            if served := list(filter(is_served, pages)):
                st.caption(section)
            for name in served:
                as_left = name == here or name in _WITHOUT_A_RUN
                wanted = address.as_left(name) if as_left else st.session_state.get("shared", {})
                st.page_link(f"pages/{name}.py", label=pages[name], query_params=wanted, width="stretch")


def _forward() -> None:
    st.switch_page("pages/evolution.py", query_params=st.query_params.to_dict())
