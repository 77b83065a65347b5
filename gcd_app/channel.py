"""The server's end of web/shared/channel.js. It carries out each message once, and replies when the page is drawn."""

from functools import partial
from typing import Any

import streamlit as st

from gcd_app import address, once, site
from gcd_app.mounting import mount

_REMEMBERED = 500


def receive() -> None:
    """Call it on every page and outside any fragment, since a server that was restarted knows none."""
    replies: dict[str, dict[str, Any]] = st.session_state.setdefault("replies", {})
    data = {"scheme": site.scheme(), "pages": list(site.TITLES)}
    for message in mount("bridge", data, "bridge", style="", state="sent").get("sent") or []:
        if message["id"] not in replies:
            replies[message["id"]] = _reply(message)
    for old in list(replies)[:-_REMEMBERED]:
        replies.pop(old, None)
    if st.session_state.pop("scheme has changed", False):
        st.rerun()  # The bridge above was drawn with the old scheme.


def reply() -> None:
    """Call it last, so that a step counts as saved only once the page shows its result."""
    mount("replies", {"id": "replies", "replies": dict(st.session_state.get("replies", {}))}, "replier")


def _reply(message: dict[str, Any]) -> dict[str, Any]:
    if "changes" in message:
        if message["run"] == address.get("run"):
            address.change(dict(message["changes"]))
    elif "returned" in message:
        address.follow({name: str(value) for name, value in dict(message["returned"]).items()})
    elif "scheme" in message:
        st.session_state.update({"scheme": message["scheme"], "scheme has changed": True})
    else:
        from gcd_app import actions  # It brings in most of the core, which the first screen does without.

        action = actions.save_lab if "lab" in message else actions.take_step
        return once.carry_out(message["id"], partial(action, message))
    return {}
