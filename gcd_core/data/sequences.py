"""Which images were taken in one go, by their sequence ids or else by their capture times.

Folders are not consulted, since a folder's name may be the class.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from gcd_core.data import headings

PAUSE = pd.Timedelta(seconds=60)
"""A longer pause at one place starts a new sequence."""


def find_sequences(extras: pd.DataFrame, taken: Collection[str], sites: np.ndarray | None) -> np.ndarray | None:
    """Each image's sequence as a number from 0, or -1. None if no image has an id or a time.

    `extras` holds the user's columns, `taken` the capture times in the files, and `sites` any confounder.
    """
    count = len(taken)
    ids, times = _column(extras, headings.SEQUENCE, count), moments(extras, taken)
    if not (ids.any() or times.notna().any()):
        return None
    table = pd.DataFrame(
        {"place": places(extras, count, sites), "id": ids.str.casefold(), "time": times.where(ids == "")}
    )
    with_id = table[ids != ""].groupby(["place", "id"]).ngroup()
    timed = table.dropna().sort_values(["place", "time"])
    starts = ~(timed.groupby("place")["time"].diff() <= PAUSE)
    sequence = np.full(count, -1)
    sequence[with_id.index], sequence[timed.index] = with_id, len(with_id) + starts.cumsum()
    return sequence


def moments(extras: pd.DataFrame, taken: Collection[str]) -> pd.Series:
    """When each image was taken, by the user's column or else by its file. A date alone says too little."""
    times = _column(extras, headings.MOMENT, len(taken))
    times = times.where(times != "", pd.Series(list(taken), dtype=object))
    return pd.to_datetime(times.where(times.str.contains(":")), errors="coerce", utc=True, format="mixed")


def places(extras: pd.DataFrame, count: int, sites: np.ndarray | None) -> pd.Series:
    """Where each image was taken: the confounder, a column such as `camera`, or else empty texts."""
    return (_column(extras, headings.PLACE, count) if sites is None else pd.Series(sites)).str.casefold()


def _column(extras: pd.DataFrame, pattern: str, count: int) -> pd.Series:
    """The first column whose heading fits, or empty texts."""
    name = next((name for name in extras if headings.matches(pattern, name)), None)
    return pd.Series([""] * count if name is None else extras[name].str.strip().tolist(), dtype=object)
