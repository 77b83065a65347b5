"""Controls that each show one parameter of the address, and change it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from gcd_app import address
from gcd_app.text import plain, reporting


def chosen(name: str, options: Mapping[str, str], default: str | None = None) -> str:
    """The option that the address names. If it names another, the page says so and shows the default."""
    fallback, wanted = next(iter(options)) if default is None else default, address.get(name)
    if wanted and wanted not in options:
        not_on_offer(name, f"This is {options[fallback]}.")
    return wanted if wanted in options else fallback


def not_on_offer(name: str, instead: str) -> None:
    if (value := address.reject(name)) is not None:
        st.warning(plain(f"The address asks for {name} '{value[:80]}', which is not on offer here. {instead}"))


def select(
    label: str,
    name: str,
    options: Mapping[str, str],
    default: str | None = None,
    on_change: Callable[[str], None] | None = None,
    aside: bool = False,
    **look: Any,
) -> str:
    """`options` maps a value in the address to its title. `on_change` is for a choice that outdates others.

    `aside` puts the box in the sidebar, and leaves any warning on the page.
    """
    value = chosen(name, options, default)
    key = linked(name, value)
    if st.session_state.get(f"{key}-title") != options[value]:  # The box would keep its old words for the same value.
        st.session_state.update({key: value, f"{key}-title": options[value]})
    if on_change:
        address.watch(key, on_change)
    # Streamlit can lose a box's state when runs overlap. It then falls back on `index`, which must change nothing.
    index = list(options).index(value)
    (st.sidebar if aside else st).selectbox(label, options, index, options.__getitem__, key=key, **look)
    return value


def segments(label: str, name: str, options: Mapping[str, str], default: str | None = None, **look: Any) -> str:
    value = chosen(name, options, default)
    key = linked(name, value)
    st.segmented_control(label, options, format_func=options.__getitem__, key=key, required=True, wrap=True, **look)
    return value


def select_title(label: str, name: str, titles: Iterable[str], default: str | None = None, **look: Any) -> str:
    """Choose one of a few fixed titles."""
    options = _named(titles)
    return options[select(label, name, options, default and _name(default), **look)]


def text(
    label: str,
    name: str,
    default: str = "",
    lines: bool = False,
    on_change: Callable[[str], None] | None = None,
    **look: Any,
) -> str:
    value = address.get(name, default)
    key = linked(name, value, lambda typed: None if typed == default else typed)
    if on_change:
        address.watch(key, on_change)
    (st.text_area if lines else st.text_input)(label, key=key, **look)
    return value.strip()


def number(label: str, name: str, allowed: range, default: int, slider: bool = False, **look: Any) -> int:
    value = whole_number(name, allowed)
    value = default if value is None else value
    (st.slider if slider else st.number_input)(label, allowed[0], allowed[-1], key=linked(name, value), **look)
    return value


def optional_number(label: str, name: str, allowed: range, **look: Any) -> int | None:
    value = whole_number(name, allowed)
    st.number_input(label, allowed[0], allowed[-1], None, key=linked(name, value), **look)
    return value


def whole_number(name: str, allowed: range) -> int | None:
    wanted = address.get(name)
    if wanted.removeprefix("-").isdecimal() and len(wanted) < 12 and int(wanted) in allowed:
        return int(wanted)
    if wanted:
        not_on_offer(name, f"It takes {allowed[0]:,} to {allowed[-1]:,}.")
    return None


def cell(name: str, shape: Sequence[int]) -> tuple[int, ...] | None:
    """Indices such as "2,5", within `shape`."""
    parts = address.get(name).split(",")
    indices = tuple(int(part) for part in parts if part.isdecimal() and len(part) < 9)
    if len(indices) == len(parts) == len(shape) and all(at < size for at, size in zip(indices, shape, strict=True)):
        return indices
    if address.get(name):
        not_on_offer(name, "This is the fullest cell off the diagonal.")
    return None


def page_of(rows: np.ndarray, size: int, which: str = "", what: str = "Images") -> np.ndarray:
    """The rows of one page, with a control to turn it if there are more. `which` tells a page's galleries apart."""
    if len(rows) <= size:
        return rows
    pages = {
        str(at + 1): f"{at + 1} to {min(at + size, len(rows))} of {len(rows):,}" for at in range(0, len(rows), size)
    }
    first = int(select(what, address.PAGING + which, pages, width=170, label_visibility="collapsed"))
    return rows[first - 1 : first - 1 + size]


def sections(drawers: Mapping[str, Callable[[], None]]) -> None:
    """Tabs, of which only the open one is computed."""
    opened = chosen("tab", {name: name for name in drawers})
    for name, tab in zip(drawers, st.tabs(list(drawers), key=linked("tab", opened), on_change="rerun"), strict=True):
        if name == opened:
            with tab, reporting():
                drawers[name]()


def panel(title: str, names: Sequence[str]) -> DeltaGenerator:
    """An expander that starts open if the address sets any of the parameters that it holds."""
    key = f"panel-{title}"
    if key not in st.session_state:
        st.session_state[key] = bool(address.values(names))
    return st.expander(title, key=key, on_change="rerun")


def linked(name: str, value: Any, written: Callable[[Any], object] = lambda value: value) -> str:
    """The key for a widget that shows `value`. What the user then chooses goes to the address, as it is `written`."""
    key = f"at-{address.page()}-{name}"
    # Setting it would undo any typing. After Back, the run that last set it may have been interrupted.
    if key not in st.session_state or st.session_state[key] != value or not address.is_watched(key):
        st.session_state[key] = value
    address.watch(key, lambda new: address.change({name: written(new)}))
    return key


def _named(titles: Iterable[str]) -> dict[str, str]:
    return {_name(title): title for title in titles}


def _name(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower())
