"""Draw the components that run in the browser. Their sources are in web/, and their bundles in assets/web."""

from functools import cache
from typing import Any

import streamlit as st

from gcd_core.support.files import read_asset


def mount(name: str, data: Any, key: str, style: str = "review", state: str = "", width: Any = "stretch") -> Any:
    """Any `state` that the component sends arrives as `st.session_state[key][state]`, and in the result."""
    callbacks: dict[str, Any] = {f"on_{state}_change": lambda: None} if state else {}
    component = st.components.v2.component(name, js=bundle(f"{name}.js"), css=bundle(f"{style}.css") if style else None)
    return component(data=data, key=key, width=width, **callbacks)


@cache
def bundle(name: str) -> str:
    return read_asset(f"web/{name}")
