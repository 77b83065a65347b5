"""Compare methods on one split: their own results, those before training, and those under one common read-out."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from gcd_core.analysis import tradeoffs
from gcd_core.errors import GCDError, option
from gcd_core.evaluate.common_readout import common_clusters
from gcd_core.evaluate.measures import accuracy
from gcd_core.runs.reader import Run
from gcd_core.support.files import digest

HEADINGS = {"all": "All", "old": "Old", "new": "New", "start": "All at epoch 0", "common": "All, common read-out"}

COMMON_READOUT = (
    "Accuracy is in percent, on the unlabelled images. Methods predict in different ways, so they differ even at "
    "epoch 0, before any training. The common read-out clusters every method's final embedding as auto does."
)


class Interval(NamedTuple):
    """A mean difference in points, with Student's 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        mean, low, high = (f"{round(each, 1) + 0:+.1f}" for each in self)  # Adding 0 turns -0.0 into 0.0.
        return mean if np.isnan(self.low) else f"{mean} ({low} to {high})"


def paired(differences: np.ndarray, weights: np.ndarray | None = None) -> Interval:
    """From the differences, as shares, of independent pairs: seeds, or classes that are weighted by their images."""
    count = len(differences)
    shares = np.full(count, 1 / count) if weights is None else weights / weights.sum()
    mean = 100 * float(shares @ differences)
    if count < 2:
        return Interval(mean, np.nan, np.nan)
    error = np.sqrt(count / (count - 1) * ((shares * (100 * differences - mean)) ** 2).sum())
    reach = float(stats.t.ppf(0.975, count - 1) * error)
    return Interval(mean, mean - reach, mean + reach)


def summarised(runs: pd.DataFrame) -> pd.DataFrame:
    """A line for each `method` of `Comparison.runs`, with mean ± sd in percent."""

    def printed(shares: pd.Series) -> str:
        values = 100 * shares.dropna().astype(float)
        return f"{values.mean():.1f} ± {values.std():.1f}" if len(values) > 1 else "".join(map("{:.1f}".format, values))

    groups = runs.groupby("method", sort=False)
    table = groups[list(HEADINGS)].agg(printed).rename(columns=HEADINGS)
    sizes = groups[["k", "epochs"]].median().round().astype(int).rename(columns={"k": "K", "epochs": "Epochs"})
    return table.join(sizes).assign(Runs=groups.size()).reset_index(names="Method")


class Comparison:
    """Runs on one split, as `compare` returns them.

    Attributes
    ----------
    runs : DataFrame
        One row per run: its `method`, `seed`, `split`, `k`, `epochs` and `path`; its own `all`, `old` and `new` at the
        last epoch; All at epoch 0 as `start`; and All under the common read-out as `common`. Accuracies are shares.
    table : DataFrame
        One row per method, with mean ± sd in percent.
    differences : DataFrame
        Paired differences of All in points: `method`, `against`, `readout` (own or common), `difference`, the 95%
        interval from `low` to `high`, and `paired_by`. Each method is set against the baseline and its own epoch 0.

    Examples
    --------
    >>> truth = np.repeat(["ant", "bee", "fly"], 20)
    >>> both = [discover(features, labels=truth, known_classes=1, method=name) for name in ("kmeans", "auto")]
    >>> compare(both).differences[["method", "against", "readout", "difference"]].to_numpy().tolist()
    [['Auto', 'k-means', 'own', 0.0], ['Auto', 'k-means', 'common', 0.0]]
    """

    def __init__(self, groups: Mapping[str, Sequence[Run]], against: str | None = None) -> None:
        _check(groups)
        self.baseline = _baseline(list(groups), against)
        lines = [{"method": name, **_line(run)} for name, runs in groups.items() for run in runs]
        self._lines = pd.DataFrame(lines)
        self.runs = self._lines.drop(columns=["by_class"])
        self.table = summarised(self.runs)

    def __repr__(self) -> str:
        shown = [self.table, self.printed_differences] if len(self.differences) else [self.table]
        return "\n\n".join(each.to_string(index=False) for each in shown)

    @cached_property
    def differences(self) -> pd.DataFrame:
        found, base = [], self._lines[self._lines["method"] == self.baseline]
        for method, own in self._lines.groupby("method", sort=False):
            pairs = [(self.baseline, base, "own", "all", "all"), (self.baseline, base, "common", "common", "common")]
            pairs = pairs if method != self.baseline else []
            if own["epochs"].any():
                pairs.append(("its epoch 0", own, "own", "all", "start"))
            for against, other, readout, ours, theirs in pairs:
                if own[ours].notna().all() and other[theirs].notna().all():
                    interval, basis = _difference(own, ours, other, theirs)
                    found.append((method, against, readout, *interval, basis))
        return pd.DataFrame(found, columns=["method", "against", "readout", "difference", "low", "high", "paired_by"])

    @property
    def printed_differences(self) -> pd.DataFrame:
        table = self.differences
        gains = [str(Interval(*row)) for row in table[["difference", "low", "high"]].to_numpy()]
        words = {"Method": table["method"], "Against": table["against"], "Read-out": table["readout"]}
        return pd.DataFrame({**words, "Difference in All (95% interval)": gains, "Paired by": table["paired_by"]})

    @property
    def whole_table(self) -> pd.DataFrame:
        """`table`, with a column for each kind of difference."""
        table = self.table.set_index("Method")
        for method, against, readout, gain, _ in self.printed_differences.to_numpy():
            table.loc[method, f"Against {against}{', common read-out' * (readout == 'common')}"] = gain
        return table.fillna("").reset_index()


def by_method(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Group the runs that differ only in a seed. A title has the settings in which one method's runs differ."""
    runs = list({run.path.resolve(): run for run in runs}.values())
    titles = [f"{run.path.resolve().name} (imported)" if _is_imported(run) else run.method_info.title for run in runs]
    table = pd.DataFrame({"title": titles, "settings": [run.settings for run in runs]})
    varied = tradeoffs.varied_settings(table) if runs else set()
    groups: dict[str, list[Run]] = {}
    for run, line in zip(runs, table.to_dict("records"), strict=True):
        groups.setdefault(tradeoffs.row_title(line, varied), []).append(run)
    return groups


def split_of(run: Run) -> str:
    """Equal for runs on images of the same names, labels and true classes, as an import of embeddings has them."""
    known, classes = (np.array([*names, ""], dtype=object) for names in (run.manifest.known, run.manifest.classes))
    return digest(*sorted(map(repr, zip(run.index, known[run.labels], classes[run.truth], strict=True))))


def _is_imported(run: Run) -> bool:
    return run.manifest.input in ("checkpoints", "embeddings")


def _check(groups: Mapping[str, Sequence[Run]]) -> None:
    """Every method must have run on the same splits. There may be several, if only their seed differs."""
    runs = [run for each in groups.values() for run in each]
    if not runs or not all(groups.values()):
        raise GCDError("There is nothing to compare. Give finished runs, or a sweep that still has its runs' folders.")
    for run in runs:
        run.require_finished()
        if not run.has_truth:
            raise GCDError(
                f"The run {run.path} has no true classes, so it has no accuracy to compare. "
                f"Train on a benchmark split, with {option('known_classes')} or {option('hold_out')}."
            )
    splits = {run.path: split_of(run) for run in runs}
    one_of_each = list({splits[run.path]: run for run in runs}.values())
    for group in groups.values():
        for run in one_of_each:
            is_missing = splits[run.path] not in {splits[each.path] for each in group}
            is_foreign = splits[run.path] != splits[group[0].path] and _unseeded(run) != _unseeded(group[0])
            if is_missing or is_foreign:
                raise GCDError(
                    f"{run.path} and {group[0].path} have different images, labels or true classes, so their "
                    "accuracies cannot be compared. Give every method's runs on the same split."
                )


def _unseeded(run: Run) -> dict[str, Any]:
    return run.manifest.origin | {"split_seed": 0}


def _baseline(names: list[str], against: str | None) -> str:
    """`against` is a row's title, in any letter case and with or without its hyphens."""
    plain = {name.casefold().replace("-", ""): name for name in names}
    if against is not None and against.casefold().replace("-", "") not in plain:
        raise GCDError(f"No row is named '{against}'. Give {option('against')} one of: {'; '.join(names)}.")
    return names[0] if against is None else plain[against.casefold().replace("-", "")]


def _line(run: Run) -> dict[str, Any]:
    """One run's scores. `by_class` has each true class's number of scored images, and its accuracies."""
    epochs, classes = run.history["epoch"].tolist(), run.manifest.classes
    last, first = run.measures(epochs[-1]), run.measures(0) if epochs[0] == 0 else {}
    sizes = np.bincount(run.truth[run.scored], minlength=len(classes))
    recalls = {"all": last["per_class"], "start": first.get("per_class"), "common": _common_recalls(run)}
    by_class = pd.DataFrame({"images": sizes, **recalls}, index=classes, dtype=float)[sizes > 0]
    return {
        "seed": run.settings["seed"],
        "split": split_of(run)[:6],
        **{score: last[score] for score in ("all", "old", "new")},
        "start": first.get("all"),
        "common": float(np.average(by_class["common"], weights=by_class["images"])),
        "k": run.summary["k"],
        "epochs": epochs[-1],
        "path": run.path,
        "by_class": by_class,
    }


def _common_recalls(run: Run) -> Any:
    """A run that kept no embedding stored these instead, unless an earlier release made it."""
    if run.settings["record"] != "full":
        return run.summary.get("common_per_class")
    clusters = common_clusters(run.embedding, run.labels, run.k)[run.scored]
    return accuracy(run.truth[run.scored], clusters, np.zeros(len(run.manifest.classes), bool)).per_class


def _difference(own: pd.DataFrame, ours: str, other: pd.DataFrame, theirs: str) -> tuple[Interval, str]:
    """Paired by seed and split if two or more such pairs exist. Otherwise the classes are the pairs."""
    first, second = (lines.groupby(["split", "seed"])[name].mean() for lines, name in ((own, ours), (other, theirs)))
    if len(gains := (first - second).dropna()) > 1:
        return paired(gains.to_numpy(float)), f"{len(gains)} seeds"
    means = [pd.concat(list(lines["by_class"])).groupby(level=0).mean() for lines in (own, other)]
    gains = means[0][ours] - means[1][theirs]
    return paired(gains.to_numpy(), means[0]["images"].to_numpy()), f"{len(gains)} classes"
