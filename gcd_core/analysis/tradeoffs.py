"""Sweeps' results, averaged over seeds: each setting's effect, and a paper's table of several sweeps.

A difference counts as a finding only if the variation between seeds would not explain it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from gcd_core.errors import GCDError
from gcd_core.evaluate.measures import SCORES
from gcd_core.runs.sweep import Sweep
from gcd_core.settings.schema import SYMBOLS

_PERCENT = (*SCORES, "best_all", "agrees", "conflicts", "churn")
TITLES = SCORES | {"conflicts": "Background conflicts"}
_OWN_TITLES = {
    "method": "Method",
    "k": "K, the number of categories (and its error)",
    "known_classes": "Number of known classes",
    "labelled_share": "Share of the known classes' images that have a label",
}
_CHANCE = 0.05
_SMALL = 1.5
"""Points."""
_NOT_RESULTS = ["seed", "split_seed", "device", "record", "map_points", "cache_gb"]


def shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def setting_title(sweep: Sweep, name: str) -> str:
    if name in _OWN_TITLES:
        return _OWN_TITLES[name]
    meanings = (sweep.method_info(cell["method"]).meanings for cell in sweep.cells.values())
    meaning = next((each[name] for each in meanings if name in each), "").rstrip(".")
    starts_with_symbol = meaning[1:2] == ","
    return meaning if starts_with_symbol else f"{name}: {meaning}".removesuffix(": ")


def tick(sweep: Sweep, name: str, value: Any) -> str:
    """A setting's value, for an axis."""
    if name == "k" and sweep.manifest["classes"] and str(value).isdecimal():
        return f"{value} ({int(value) / sweep.manifest['classes'] - 1:+.0%})"
    if name == "T" and all(value >= cell["epochs"] for cell in sweep.cells.values()):
        return f"{shown(value)} (once)"
    return sweep.method_info(value).title if name == "method" else shown(value)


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
    in_percent = results.assign(**{name: 100 * results[name].astype(float) for name in measures})
    groups = in_percent.groupby(list(by), dropna=False)
    table = groups[measures].mean().join(groups[measures].std().add_suffix("_sd"))
    table = table.assign(seeds=groups.size(), cell=groups["cell"].first()).reset_index()
    return table.sort_values(list(by), key=_numbers_first, kind="stable", ignore_index=True)


def values_of(results: pd.DataFrame, name: str) -> list[Any]:
    """A setting's values, in order."""
    values = results[name].dropna().drop_duplicates().sort_values()
    return list(values.sort_values(key=_numbers_first, kind="stable").tolist())


def _numbers_first(values: pd.Series) -> pd.Series:
    """A setting with words and numbers is held as text, in which 10 would come before 3."""
    return pd.to_numeric(values, errors="coerce")


def held_text(held: Mapping[str, Any]) -> str:
    return ", ".join(f"{SYMBOLS.get(name, name)} = {shown(value)}" for name, value in held.items())


def along(results: pd.DataFrame, name: str) -> pd.DataFrame:
    """`over_seeds` for each value of one setting."""
    return over_seeds(results[results[name].notna()], [name])


def learning_curves(sweep: Sweep, runs: pd.DataFrame, name: str | None, score: str) -> dict[str, pd.DataFrame]:
    """For each value of a setting among `runs`: a score's `mean` and `std` over seeds in percent, by epoch."""
    groups = {"All runs": runs}
    if name is not None:
        prefix = "" if name == "method" else f"{SYMBOLS.get(name, name)} = "
        groups = {prefix + tick(sweep, name, value): runs[runs[name] == value] for value in values_of(runs, name)}
    history = sweep.history.assign(percent=100 * sweep.history[score].astype(float))
    return {
        title: history[history["cell"].isin(own["cell"])]
        .groupby("epoch")["percent"]
        .agg(["mean", "std"])
        .fillna({"std": 0})
        for title, own in groups.items()
    }


def mean_and_sd(table: pd.DataFrame, by: Sequence[str], measures: Iterable[str] = TITLES) -> pd.DataFrame:
    """The result of `over_seeds` as it would be printed."""

    def cell(mean: float, sd: float) -> str:
        if np.isnan(mean):
            return ""
        return f"{mean:.1f}" if np.isnan(sd) else f"{mean:.1f} ± {sd:.1f}"

    columns = {TITLES[name]: list(map(cell, table[name], table[f"{name}_sd"])) for name in measures if name in table}
    return table[list(by)].assign(**columns, seeds=table["seeds"])


def pareto_front(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Mark the points that no other beats on one axis without losing on the other."""
    at_least = (old[:, None] <= old) & (new[:, None] <= new)
    return ~np.asarray((at_least & ((old[:, None] < old) | (new[:, None] < new))).any(axis=1))


def effect(results: pd.DataFrame, names: Sequence[str], score: str = "all") -> str:
    """How a score depends on some settings, by a one-way analysis of variance over their combinations."""
    results = results.dropna(subset=[score])
    means, title = over_seeds(results, names), SCORES[score]
    if len(means) < 2:
        return "Only one value was run with these other settings, so there is nothing to compare."
    best, worst = means[score].idxmax(), means[score].idxmin()
    high, low = means.at[best, score], means.at[worst, score]
    ends = f"from {low:.1f} at {_where(means, worst, names)} to {high:.1f} at {_where(means, best, names)}"
    if np.isclose(low, high):
        return f"No effect: {title} is {low:.1f} at every value."
    if means["seeds"].max() < 2:
        return f"{title} goes {ends}. With one seed each, that may be chance."
    if not _differs(means[score], means[f"{score}_sd"], means["seeds"]):
        return f"No clear effect: {title} stays between {low:.1f} and {high:.1f}, as seeds alone could make it."
    size = "A small effect" if high - low < _SMALL else "A clear effect"
    return f"{size}: {title} goes {ends}."


def overshoot(means: pd.DataFrame) -> str:
    """`means` comes from `over_seeds`."""
    gap = (means["best_all"] - means["all"]).max()
    if gap < _SMALL:
        return f"Training does not overshoot: the best epoch would add at most {gap:.1f} points of All."
    return f"The best epoch would add up to {gap:.1f} points of All."


def trade_off(results: pd.DataFrame, varied: Sequence[str]) -> str:
    means = over_seeds(results, varied).dropna(subset=["old", "new"])
    old, new = means["old"].idxmax(), means["new"].idxmax()
    usual = baseline(results, varied)

    def where(row: int) -> str:
        departures = [name for name in varied if means.at[row, name] != usual.get(name)]
        return _where(means, row, departures) or "the usual settings"

    if ties := [SCORES[score] for score in ("old", "new") if np.isclose(np.ptp(means[score]), 0)]:
        return f"No trade-off: the settings have no effect on {' or '.join(ties)}."
    if old == new:
        tied = np.isclose(means[["old", "new"]], means.loc[old, ["old", "new"]].astype(float)).all(axis=1).sum() - 1
        if tied:
            return f"No trade-off: {tied + 1} combinations tie for the highest Old and New."
        return f"No trade-off: both Old and New are highest at {where(old)}."
    gain, loss = (means.at[new, score] - means.at[old, score] for score in ("new", "old"))
    sentence = f"New is highest at {where(new)}, and Old at {where(old)}. "
    ends = means.loc[[old, new]]
    if not all(_differs(ends[score], ends[f"{score}_sd"], ends["seeds"]) for score in ("old", "new")):
        return sentence + "No clear trade-off: seeds alone could explain at least one of the two differences."
    return sentence + f"Between them, {gain:.1f} points of New cost {-loss:.1f} of Old."


def _differs(means: pd.Series, sds: pd.Series, counts: pd.Series) -> bool:
    groups, freedom = len(means), counts.sum() - len(means)
    between = (counts * (means - np.average(means, weights=counts)) ** 2).sum() / (groups - 1)
    if not freedom:
        return False
    within = ((counts - 1) * sds.fillna(0) ** 2).sum() / freedom
    return bool(stats.f.sf(between / max(within, 1e-12), groups - 1, freedom) < _CHANCE)


def _where(means: pd.DataFrame, row: int, names: Sequence[str]) -> str:
    return held_text({name: means.at[row, name] for name in names if pd.notna(means.at[row, name])})


@dataclass(frozen=True)
class PaperTable:
    cells: pd.DataFrame
    """Such as "82.9 ± 0.6", with a column for each data set and score."""
    best: pd.DataFrame
    """Whether a cell has its column's highest mean, as printed."""
    labels: pd.DataFrame
    """What goes before each row's cells: `Method`, and a column of ticks for each switch that varies."""
    seeds: tuple[int, int]
    """The fewest and the most behind a cell."""


def paper_table(sweeps: Sequence[Sweep], scores: Sequence[str] = ("all", "old", "new")) -> PaperTable:
    """Sweeps on the same images and labels share columns. Rows name the settings that vary within a data set."""
    groups: dict[str, list[Sweep]] = {}
    for sweep in sweeps:
        if "all" not in sweep.results:
            raise GCDError(f"{sweep.path} has no accuracy: no run has finished, or its data has no true classes.")
        groups.setdefault(sweep.manifest["fingerprint"], []).append(sweep)
    runs = [_runs(group) for group in groups.values()]
    varied = {(method, name) for table in runs for method, name in varied_settings(table)}
    titles = _titles([group[0] for group in groups.values()])
    named = (
        table.assign(data=title, row=[row_title(run, varied) for run in table.to_dict("records")])
        for title, table in zip(titles, runs, strict=True)
    )
    results = pd.concat(named).drop_duplicates(["data", "row", "seed", "split_seed"])
    means = over_seeds(results, ["data", "row"])
    scores = [key for key in scores if key in means]
    columns = pd.MultiIndex.from_product([titles, [SCORES[key] for key in scores]])

    def across(table: pd.DataFrame) -> pd.DataFrame:
        wide = table.pivot(index="row", columns="data").swaplevel(axis=1)
        return wide.reindex(index=results["row"].unique(), columns=columns)

    values = across(means[["data", "row", *scores]].rename(columns=SCORES)).astype(float).round(1)
    cells = across(mean_and_sd(means, ["data", "row"], scores)).fillna("")
    by_row = {run["row"]: _row_labels(run, varied) for run in results.to_dict("records")}
    labels = pd.DataFrame(list(by_row.values()), index=list(by_row)).fillna("")
    return PaperTable(cells, values == values.max(), labels, (means["seeds"].min(), means["seeds"].max()))


def _runs(sweeps: list[Sweep]) -> pd.DataFrame:
    """One row per finished run, with its scores, its method's title and all its settings."""
    rows = []
    for sweep in sweeps:
        for result in sweep.results.to_dict("records"):
            settings = sweep.settings_of(result["cell"])
            scores = {key: result[key] for key in ("cell", "seed", *SCORES) if key in result}
            scores["split_seed"] = sweep.split_of(result["cell"])["split_seed"]
            rows.append({**scores, "title": sweep.method_info(settings["method"]).title, "settings": settings})
    return pd.DataFrame(rows)


def varied_settings(runs: pd.DataFrame) -> set[tuple[str, str]]:
    """Pairs of a method's title and a setting in which its runs differ."""
    pairs = set()
    for title, group in runs.groupby("title"):
        settings = pd.DataFrame(list(group["settings"])).drop(columns=_NOT_RESULTS, errors="ignore").astype(str)
        pairs |= {(str(title), str(name)) for name in settings if settings[name].nunique() > 1}
    return pairs


def row_title(run: dict[Any, Any], varied: set[tuple[str, str]]) -> str:
    shown = {name: value for name, value in run["settings"].items() if (run["title"], name) in varied}
    return f"{run['title']} ({held_text(shown)})" if shown else str(run["title"])


def _row_labels(run: dict[Any, Any], varied: set[tuple[str, str]]) -> dict[str, str]:
    """A switch is ticked for every method that has it on, and left out of the row's title."""
    switches = {name: on for name, on in run["settings"].items() if isinstance(on, bool)}
    anywhere = {name for _, name in varied}
    ticks = {_heading(name): "✓" * on for name, on in switches.items() if name in anywhere}
    return {"Method": row_title(run, {pair for pair in varied if pair[1] not in switches}), **ticks}


def _heading(name: str) -> str:
    return name.upper() if len(name) <= 3 else name.replace("_", " ").capitalize()


def _titles(sweeps: list[Sweep]) -> list[str]:
    """The data sets' names, or the sweeps' where those do not tell them apart."""
    for names in (
        [Path(sweep.origin["data"]).name.removesuffix(".npz").removesuffix(".npy") for sweep in sweeps],
        [sweep.path.resolve().name for sweep in sweeps],
    ):
        if len(set(names)) == len(names) and not any(name.startswith("(") for name in names):
            return names
    return [str(sweep.path) for sweep in sweeps]
