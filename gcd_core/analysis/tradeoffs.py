"""A sweep's results, sliced and averaged over seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

SCORES = ("all", "old", "new")
_PERCENT = (*SCORES, "best_all", "agrees", "conflicts", "churn")


def baseline(results: pd.DataFrame, varied: Sequence[str]) -> dict[str, Any]:
    """Each setting's commonest value, or the middle one among equals: the point that a sweep varies around."""
    modes = {name: results[name].mode().tolist() for name in varied}
    return {name: values[len(values) // 2] for name, values in modes.items() if values}


def hold(results: pd.DataFrame, held: Mapping[str, Any]) -> pd.DataFrame:
    """The cells with these settings. A cell whose method lacks a setting matches any value of it."""
    for name, value in held.items():
        results = results[(results[name] == value) | results[name].isna()]
    return results


def over_seeds(results: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Mean and sample standard deviation in percent, as `all`, `all_sd` and so on, with `seeds` and one `cell`."""
    measures = [name for name in _PERCENT if name in results]
    groups = results.assign(**{name: 100 * results[name].astype(float) for name in measures}).groupby(
        list(by), dropna=False
    )
    table = groups[measures].mean().join(groups[measures].std().add_suffix("_sd"))
    return table.assign(seeds=groups.size(), cell=groups["cell"].first()).reset_index()


def mean_and_sd(table: pd.DataFrame, by: Sequence[str], measures: Sequence[str] = SCORES) -> pd.DataFrame:
    """The result of `over_seeds` as it would be printed."""

    def cell(mean: float, sd: float) -> str:
        return "" if np.isnan(mean) else f"{mean:.1f}" if np.isnan(sd) else f"{mean:.1f} ± {sd:.1f}"

    columns = {name.title(): list(map(cell, table[name], table[f"{name}_sd"])) for name in measures if name in table}
    return table[list(by)].assign(**columns, seeds=table["seeds"])


def pareto_front(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Mark the points that no other beats on one axis without losing on the other."""
    at_least = (old[:, None] <= old) & (new[:, None] <= new)
    return ~np.asarray((at_least & ((old[:, None] < old) | (new[:, None] < new))).any(axis=1))
