"""Make an action from the browser take effect exactly once, however often its request arrives.

Streamlit starts a new run of a page while the last one may still be at work, and a tab that reconnects gets a new
session. So the record of what was done belongs to the whole server.
"""

import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import streamlit as st

T = TypeVar("T")

_REMEMBERED = 5_000


@dataclass
class _Request:
    lock: threading.Lock = field(default_factory=threading.Lock)
    is_done: bool = False
    result: Any = None


_requests: OrderedDict[str, _Request] = OrderedDict()
_lock = threading.Lock()


def carry_out(request_id: str, action: Callable[[], T]) -> T:
    """Call `action`, unless that has been done for this request. A repeat waits for the first, and gets its result.

    `action` must draw nothing, since Streamlit may stop a run of the page wherever it draws.
    """
    with _lock:
        request = _requests.setdefault(request_id, _Request())
        while len(_requests) > _REMEMBERED:
            _requests.popitem(last=False)
    with request.lock:
        if not request.is_done:
            request.result = action()
            request.is_done = True
    return request.result


def button(label: str, action: Callable[[], T], key: str = "", **look: Any) -> T | None:
    """A button that stores something or starts a job. Returns what `action` did, in the run that follows the click.

    Once it has been used, the button gets a new key, so that a click that is still on its way finds no button.
    """
    name = f"turn-{key or label}"
    turn = st.session_state.setdefault(name, uuid.uuid4().hex)
    if turn in _requests and not st.session_state.get(f"once-{turn}"):
        turn = st.session_state[name] = uuid.uuid4().hex
    return carry_out(turn, action) if st.button(label, key=f"once-{turn}", **look) else None
