"""Choose a folder on the computer that runs the app. A browser's own picker would upload it, and hide its path."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import streamlit as st

from gcd_app import address, controls
from gcd_app.text import plain, reporting
from gcd_app.widgets import typed_path
from gcd_core.data.images import SUFFIXES
from gcd_core.errors import GCDError
from gcd_core.support.files import is_allowed, roots
from gcd_core.support.text import counted

_MOST_FOLDERS = 200


def field(label: str, name: str, **look: Any) -> Path | None:
    """A path that is typed or browsed to. The address holds it under `name`."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text = controls.text(label, name, **look)
        if st.button("Browse…", key=f"browse-{name}"):
            _enter(_start(text))
            _browse(name)
    return typed_path(text) if text else None


def _start(text: str) -> Path:
    with suppress(GCDError, OSError):
        if text and typed_path(text).is_dir():
            return typed_path(text)
    return roots()[-1] if roots() else Path.home()


def _enter(folder: Path) -> None:
    st.session_state["browsing"] = folder


@st.dialog("Choose a folder")
def _browse(name: str) -> None:
    here: Path = st.session_state["browsing"]
    with st.container(horizontal=True, vertical_alignment="center"):
        at_top = here == here.parent or not is_allowed(here.parent)
        st.button("Up", icon=":material/arrow_upward:", disabled=at_top, on_click=_enter, args=(here.parent,))
        if st.button("Use this folder", type="primary"):
            address.change({name: here})
            st.rerun()
    st.markdown(f"**{plain(here)}**")
    with reporting():
        entries = [entry for entry in os.scandir(here) if not entry.name.startswith(".")]
        folders = sorted((Path(entry) for entry in entries if entry.is_dir()), key=lambda path: path.name.casefold())
        pictures = sum(Path(entry).suffix.lower() in SUFFIXES for entry in entries)
        more = f", of which the first {_MOST_FOLDERS} are listed" if len(folders) > _MOST_FOLDERS else ""
        st.caption(f"{counted(pictures, 'image')} and {counted(len(folders), 'folder')}{more}")
        others = [root for root in roots() if at_top and root != here]
        with st.container(height=300, gap=None):
            for folder in filter(is_allowed, [*folders[:_MOST_FOLDERS], *others]):
                label = plain(folder if folder in others else os.fsencode(folder.name).decode(errors="replace"))
                key = f"folder-{os.fsencode(folder).hex()}"
                st.button(label, key, icon=":material/folder:", type="tertiary", on_click=_enter, args=(folder,))
