"""The one owner of what is on screen: the page's address.

Every control, chart and player takes its value from here and reports changes to here. So a copied link, a reload and
Back all show the same view.
"""

import copy
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

SHARED = ("run", "epoch", "focus", "colour")
"""These carry over between the pages that show a run."""
PAGING = "from"
"""A parameter that starts with this turns a gallery's pages. Any other change turns them back."""


@dataclass
class _Address:
    page: str = ""
    values: dict[str, str] = field(default_factory=dict)
    earlier: deque[dict[str, str]] = field(default_factory=lambda: deque(maxlen=8))
    """What it has just been, which the browser may still send."""
    as_it_came: bool = True
    watched: dict[str, tuple[Any, Callable[[Any], None]]] = field(default_factory=dict)
    left: dict[str, dict[str, str]] = field(default_factory=dict)
    """Each page's address when it was last seen."""


def enter(name: str) -> None:
    """Start a run of a page: follow a link or Back, or else take in what the user did to the controls."""
    address, sent = _own(), st.query_params.to_dict()
    if name != address.page or (sent != address.values and sent not in address.earlier):
        address.page = name
        follow(sent)
    catch_up()
    _publish()


def follow(wanted: dict[str, str]) -> None:
    """Take the address that a link or Back has led to."""
    address = _own()
    address.values, address.as_it_came = wanted, True
    address.earlier.clear()
    address.watched.clear()
    _publish()


def page() -> str:
    return _own().page


def get(name: str, default: str = "") -> str:
    return _own().values.get(name, default)


def values(names: Collection[str] | None = None) -> dict[str, str]:
    return {name: value for name, value in _own().values.items() if names is None or name in names}


def as_left(name: str) -> dict[str, str]:
    return _own().left.get(name, {})


def change(changes: Mapping[str, object]) -> None:
    """None takes a parameter away."""
    kept = values()
    if not any(name.startswith(PAGING) for name in changes):
        kept = {name: value for name, value in kept.items() if not name.startswith(PAGING)}
    replace(kept | dict(changes))


def replace(wanted: Mapping[str, object]) -> None:
    address = _own()
    address.earlier.append(address.values)
    address.values = {name: str(value) for name, value in wanted.items() if value is not None}
    address.as_it_came = False
    _publish()


def go(name: str, wanted: Mapping[str, str]) -> None:
    if name == page():
        replace(wanted)
        st.rerun()
    st.switch_page(f"pages/{name}.py", query_params=dict(wanted))


def reject(name: str) -> str | None:
    """Note that a parameter's value is not on offer. Returns it if it came in a link, so that the page can say so.

    One that a later change has outdated is dropped.
    """
    address = _own()
    if address.as_it_came:
        return address.values.get(name)
    if name in address.values:
        replace(values() | {name: None})
    return None


def watch(key: str, on_change: Callable[[Any], None]) -> None:
    """Call `on_change` before the next run of the page, if the widget's value is no longer what it is now.

    Streamlit's own callbacks are lost when one run interrupts another.
    """
    _own().watched[key] = _snapshot(key), on_change


def is_watched(key: str) -> bool:
    return key in _own().watched


def catch_up() -> None:
    watched = _own().watched
    for key, (before, on_change) in list(watched.items()):
        if key in st.session_state and (now := _snapshot(key)) != before:
            on_change(now)
            watched[key] = now, on_change


def _snapshot(key: str) -> Any:
    value = st.session_state.get(key)
    return copy.deepcopy(dict(value) if isinstance(value, Mapping) else value)


def _publish() -> None:
    address = _own()
    address.left[address.page] = address.values
    if st.query_params.to_dict() != address.values:
        st.query_params.from_dict(address.values)


def _own() -> _Address:
    return st.session_state.setdefault("address", _Address())
