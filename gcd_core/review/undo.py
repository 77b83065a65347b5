"""What a step changed, so that it can be taken back or made again, whatever others have done since."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from gcd_core.errors import GCDError
from gcd_core.review.edits import ABOUT_IMAGES, Edit, images_of, put
from gcd_core.review.labels import ReviewState
from gcd_core.support.files import digest

_SAID = ("label", "checked", "excluded", "unsure", "drawn")
_COLUMNS = (*_SAID, "group", "spreads", "follows", "assigned")
_NO_CATEGORY = ["", False]


class Side(NamedTuple):
    """The part of a state that a step changed, before it or after."""

    values: np.ndarray
    """(rows, columns)"""
    categories: list[list[Any]]
    """The name of each changed category, and whether it is live."""
    refinement: str
    cut: int | None
    digest: str
    """Of all labels and groups. Where it matches, nothing else has happened."""


class Change(NamedTuple):
    rows: np.ndarray
    categories: list[int]
    before: Side
    after: Side

    @classmethod
    def between(cls, *states: ReviewState) -> "Change":
        tables, catalogues = [_table(state) for state in states], [_catalogue(state) for state in states]
        rows = np.flatnonzero((tables[0] != tables[1]).any(axis=1))
        pairs = list(zip_longest(*catalogues, fillvalue=_NO_CATEGORY))
        ids = [index for index, (old, new) in enumerate(pairs) if old != new]
        before, after = (
            Side(table[rows], [pairs[index][side] for index in ids], state.refinement, state.cut, _digest(table))
            for side, (state, table) in enumerate(zip(states, tables, strict=True))
        )
        return cls(rows, ids, before, after)

    def reversed(self) -> "Change":
        return Change(self.rows, self.categories, self.after, self.before)

    def renamed(self, names: Mapping[str, str]) -> "Change":
        before, after = (
            side._replace(categories=[[names.get(name, name), live] for name, live in side.categories])
            for side in (self.before, self.after)
        )
        return Change(self.rows, self.categories, before, after)

    def touches(self, state: ReviewState) -> np.ndarray:
        """A mask of the images whose label, category or category's name it changed."""
        renamed = [index for index, (name, _) in zip(self.categories, self.before.categories, strict=True) if name]
        return put(np.isin(state.assigned, renamed), self.rows, True)

    def to_arrays(self) -> dict[str, np.ndarray]:
        header = np.array(json.dumps([self.categories, self.before[1:], self.after[1:]]).encode())
        return {"header": header, "rows": self.rows, "values": np.stack([self.before.values, self.after.values])}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Change":
        ids, before, after = json.loads(arrays["header"].item())
        return cls(arrays["rows"], ids, Side(arrays["values"][0], *before), Side(arrays["values"][1], *after))


def replay(state: ReviewState, change: Change, later: Sequence[Edit]) -> tuple[ReviewState, np.ndarray | None]:
    """Make a change again, or take it back if it is reversed. It must leave all that the `later` steps said.

    Returns the state to solve and, with no other step in between, the very categories that were seen.
    """
    table, old, new = _table(state), change.before, change.after
    is_exact, now, changed = _digest(table) == old.digest, table[change.rows], old.values != new.values
    overwritten = changed & (now != old.values) & (now != new.values)
    table[change.rows] = np.where(changed & ~overwritten, new.values, now)
    arrays: dict[str, Any] = {name: table[:, at].astype(getattr(state, name).dtype) for at, name in enumerate(_COLUMNS)}
    assigned = arrays.pop("assigned")
    if not is_exact:
        arrays["spreads"][change.rows] |= (arrays["label"] != arrays["group"])[change.rows]
        arrays["spreads"] &= arrays["label"] >= 0

    catalogue, used = _catalogue(state), set(np.union1d(arrays["label"], arrays["group"]).tolist())
    clashes = overwritten[~state.follows[change.rows], : len(_SAID)].any()
    for index, was, wanted in zip(change.categories, old.categories, new.categories, strict=True):
        clashes |= catalogue[index] not in (was, wanted)
        if wanted[1] or is_exact or index not in used:
            catalogue[index] = wanted
        else:  # Others use it now. A new category can stay, but a merge would be left half done.
            clashes |= wanted != _NO_CATEGORY
    live = [name for name, is_live in catalogue if is_live]
    result = replace(
        state,
        names=[name for name, _ in catalogue],
        retired=frozenset(index for index, (_, is_live) in enumerate(catalogue) if not is_live),
        refinement=new.refinement if old.refinement != new.refinement else state.refinement,
        cut=new.cut if old.cut != new.cut else state.cut,
        **arrays,
    )
    theirs = state.rows(image for step in later for image in images_of(step))
    clashes |= len(set(live)) < len(live) or _said(state, theirs) != _said(result, theirs)
    if not is_exact:  # It must not put images back into a category that is gone.
        clashes |= bool(result.retired & {*result.label[change.rows].tolist(), *result.group[change.rows].tolist()})
    if (old.refinement, old.cut) != (new.refinement, new.cut):
        clashes |= any(step["action"] not in (*ABOUT_IMAGES, "check") for step in later)
    if clashes:
        raise GCDError("A later step builds on this one, so it was left as it is. Correct it with a new step.")
    return result, assigned if is_exact else None


def _said(state: ReviewState, rows: np.ndarray) -> list[list[Any]]:
    names = np.array([*state.names, ""], dtype=object)[state.label[rows]]
    return [each.tolist() for each in (names, state.checked[rows], state.excluded[rows], state.unsure[rows])]


def _table(state: ReviewState) -> np.ndarray:
    return np.array([getattr(state, name) for name in _COLUMNS], np.int32).T


def _catalogue(state: ReviewState) -> list[list[Any]]:
    return [[name, index not in state.retired] for index, name in enumerate(state.names)]


def _digest(table: np.ndarray) -> str:
    return digest(table[:, :-1].T.tobytes())
