"""The frame and the menu around every page but the front door."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import streamlit as st

from gcd_app import address, channel, components, site, view
from gcd_app.text import reporting

_WITHOUT_A_RUN = ("home", "tour", "lab", "papers", "tradeoffs", "train")
"""These are returned to as they were left, but for the tour and the lab, whose address the server does not follow."""


@contextmanager
def page(name: str, title: str) -> Iterator[None]:
    """Set the page up, and show any error of the user's as one line instead of a traceback."""
    site.enter(name, f"{title} · GCD Explorer")
    with st.container(key="unseen"):
        components.viewer()
        channel.receive()
    if name == "review":
        view.open_latest()
    _menu(name)
    st.title(title, anchor=False)
    with reporting(), suppress(view.NothingToShow):
        if name not in _WITHOUT_A_RUN:
            view.run_picker()
        yield
    with st.container(key="last"):
        channel.reply()


def _menu(here: str) -> None:
    """The three entrances, and under the present one its pages."""
    if here not in _WITHOUT_A_RUN:
        view.remember()
    with st.sidebar, st.container(key="menu", gap=None):
        with st.container(key="name"):
            _link("home", "**GCD Explorer**")
        for title, entrance in site.ENTRANCES.items():
            if here not in entrance.pages:
                _link(next(iter(entrance.pages)), f"**{title}**")
                continue
            st.html(f'<p class="entrance">{title}</p>')
            with st.container(key="pages", gap=None):
                for name, label in entrance.pages.items():
                    _link(name, label)


def _link(name: str, label: str) -> None:
    if name in ("home", "tour", "lab"):
        wanted = {}
    elif name == address.page() or name in _WITHOUT_A_RUN:
        wanted = address.as_left(name)
    else:
        wanted = view.carried_to(name)
    st.page_link(f"pages/{name}.py", label=label, query_params=wanted, width="stretch")
