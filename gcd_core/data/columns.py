"""The columns by which images can be grouped: the user's own, and the folders that the images lie in."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gcd_core.data.reading import listed
from gcd_core.errors import GCDError, option
from gcd_core.support.labels import folded


def folder_level(name: str) -> int | None:
    """1 for `folder 1`, the outermost; -1 for the innermost; 0 for `folder`, the whole path; else None."""
    found = re.fullmatch(r"folder[ :_=]?(-?\d{1,3})?", folded(name))
    return None if found is None else int(found[1] or 0)


def folders_at(names: Sequence[str], level: int) -> list[str]:
    """An image that lies less deep has an empty name."""
    paths = [name.split("/")[:-1] for name in names]
    if not level:
        return ["/".join(path) for path in paths]
    return [path[level - (level > 0)] if abs(level) <= len(path) else "" for path in paths]


def with_folders(extras: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """And a column for each folder level at which the images differ."""
    levels = range(1, max((name.count("/") for name in names), default=0) + 1)
    folders = {f"folder {level}": folders_at(names, level) for level in levels}
    return extras.assign(**{name: own for name, own in folders.items() if len(set(own)) > 1 and name not in extras})


def spelt_alike(values: pd.Series) -> pd.Series:
    """Values that differ only by case or spacing all get their commonest spelling."""
    commonest = {folded(value): value for value in values.value_counts().index[::-1]}
    return values.map({value: commonest[folded(value)] for value in values.unique()})


def sites(extras: pd.DataFrame, names: Sequence[str], confounder: str) -> np.ndarray:
    return np.array([folded(value) for value in values(extras, names, confounder, "confounder")])


def find(extras: pd.DataFrame, given: str) -> str | None:
    return given if given in extras else next((name for name in extras if folded(name) == folded(given)), None)


def values(extras: pd.DataFrame, names: Sequence[str], given: str, argument: str) -> list[str]:
    """The column or folder level that the user gave as `argument`."""
    if (name := find(extras, given)) is not None:
        return list(extras[name])
    if (level := folder_level(given)) is not None:
        return folders_at(names, level)
    offered = listed(list(with_folders(extras, names)), 12)
    fix = f"Give one of {offered}." if offered else "Give a table that has it, or `folder` if each value has a folder."
    raise GCDError(f"{option(argument)} is '{given}', and there is no such column. {fix}")
