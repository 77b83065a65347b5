"""Text on a page: users' own, counts, and errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from gcd_core.errors import GCDError


def plain(text: object) -> str:
    """A user's text for anything that Streamlit reads as Markdown.

    Bare addresses become links even when escaped, so an invisible joiner breaks them up.
    """
    unlinked = re.sub(r"(?i)(www(?=\.)|:(?=//|\w)|@)", "\\1\u2060", str(text))
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", unlinked)


@contextmanager
def reporting() -> Iterator[None]:
    try:
        yield
    except GCDError as error:
        st.error(plain(error))
    except OSError as error:
        st.error(plain(f"{error}. Check the path, its permissions and the free disk."))
