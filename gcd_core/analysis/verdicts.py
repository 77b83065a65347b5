"""Why a class fails: what became of it and when, and whether the features, the clustering or K is to blame.

All of it reads the truth, so it explains a run and never steers one. docs/explanation/measures.md gives the rules.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import f1_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from gcd_core.analysis import classes
from gcd_core.analysis.names import categories_of
from gcd_core.cluster.geometry import unit
from gcd_core.cluster.matching import overlap
from gcd_core.cluster.model import FEATURES
from gcd_core.errors import GCDError, option
from gcd_core.runs.format import LINEAR_PROBE
from gcd_core.runs.reader import Run
from gcd_core.support.files import read_arrays

Kind = Literal["found", "split", "merged", "absorbed"]

_WHOLE = 2 / 3
"""A class is in one piece if a category holds this share of it."""
_PARTNER = 1 / 4
"""Classes are merged if each has most of its images in one category, and fills this share of it."""
_LOST = 3 / 4
"""A class is absorbed if more than this share of it is in other classes' categories."""
_PART = 0.15
"""A smaller share of a class is not named."""
_SEPARATES = 75
"""A probe's F1, in percent."""
_FOLDS, _COMPONENTS, _MOST_PROBED = 5, 256, 20_000

_ADVICE = {
    "features": "so mend the features",
    "training": "so training blurred what the backbone had",
    "clustering": "so the features will do: mend the clustering",
    "K": "so the features will do: K is {k}, for {classes} classes",
}


@dataclass(frozen=True)
class Fate:
    kind: Kind
    others: tuple[int, ...] = ()
    """The categories that it is split between; or the classes that it is merged with, or absorbed by."""
    share: float = 0
    """Of its unlabelled images: in other classes' categories if it is absorbed, and otherwise in its largest."""


def fates(counts: np.ndarray, class_of: np.ndarray, known: int) -> dict[int, Fate]:
    """From unlabelled images by class (rows) and category (columns). The first `known` categories have labels.

    A category belongs to the class that accuracy matches it to, in `class_of`, or else to its commonest.
    """
    sizes, holds_it = counts.sum(axis=1), counts[class_of, np.arange(len(class_of))] > 0
    owner = np.where((class_of >= 0) & holds_it, class_of, counts.argmax(axis=0))
    shares = counts / np.maximum(1, sizes)[:, None]
    partner = (shares > 1 / 2) & (counts >= _PARTNER * counts.sum(axis=0))
    found = {}
    for index in np.flatnonzero(sizes).tolist():
        own, main = shares[index], int(shares[index].argmax())
        taken = np.bincount(owner, own, len(counts)) * (np.arange(len(counts)) != index)
        partners = [other for other in np.flatnonzero(partner[:, main]).tolist() if other != index]
        is_guest = main < known and owner[main] != index
        if partner[index, main] and partners and not is_guest:
            found[index] = Fate("merged", tuple(partners), own[main])
        elif taken.sum() > _LOST:
            found[index] = Fate("absorbed", _largest(taken, at_least=1), taken.sum())
        elif own[main] < _WHOLE:
            found[index] = Fate("split", _largest(own, at_least=2), own[main])
        else:
            found[index] = Fate("found", (), own[main])
    return found


def _largest(shares: np.ndarray, at_least: int) -> tuple[int, ...]:
    return tuple(np.argsort(-shares, kind="stable")[: max(at_least, (shares >= _PART).sum())].tolist())


def fates_at(run: Run, epoch: int) -> dict[int, Fate]:
    shape = len(run.manifest.classes), len(run.names)
    counts = overlap(run.truth[run.scored], run.category_at(epoch)[run.scored], shape)
    return fates(counts, classes.class_of_prototype(run, epoch), len(run.manifest.known))


def probe(points: np.ndarray, truth: np.ndarray, count: int) -> np.ndarray:
    """Each of `count` classes' F1 in percent, under cross-validated linear discriminants. NaN below three images."""
    place = pd.Series(truth).groupby(truth).cumcount().to_numpy()
    rows = (np.bincount(truth)[truth] >= 3) & (place < max(_FOLDS, _MOST_PROBED // count))
    points, truth, scores = points[rows].astype(np.float64), truth[rows], np.full(count, np.nan)
    present = np.unique(truth)
    if len(present) > 1:
        width = min(_COMPONENTS, points.shape[1], max(2, len(points) // _FOLDS))
        # The noise stands in for a ridge: where a class has collapsed to a point, its covariance has no inverse.
        noise = np.random.default_rng(0).normal(0, 1e-4, (len(points), width))
        narrow = PCA(width, svd_solver="covariance_eigh").fit_transform(points) + noise
        model = LinearDiscriminantAnalysis(priors=np.full(len(present), 1 / len(present)))
        guess = cross_val_predict(model, narrow, truth, cv=PredefinedSplit(place[rows] % _FOLDS))
        scores[present] = (100 * f1_score(truth, guess, average=None)).round()
    return scores


def probes(run: Run) -> pd.DataFrame:
    """Before and after training, on the unlabelled images alone, since training has learned the others by heart."""
    if run.has(LINEAR_PROBE):  # A bundled run has this in place of its features.
        return pd.DataFrame(read_arrays(run.path, LINEAR_PROBE))

    def scores(points: np.ndarray) -> np.ndarray:
        return probe(points[run.scored], run.truth[run.scored], len(run.manifest.classes))

    after = scores(run.embedding)
    if len(run.epochs) == 1:
        before = after
    elif run.manifest.input in ("images", "vectors") and run.has(FEATURES):
        before = scores(unit(run.array(FEATURES, "vectors")))
    else:
        before = np.full_like(after, np.nan)
    return pd.DataFrame({"probe_before": before, "probe_after": after})


def table(run: Run, epoch: int | None = None, probed: pd.DataFrame | None = None) -> pd.DataFrame:
    """One row per class that has unlabelled images, indexed by class. `probed` is the run's `probes`."""
    run.require_full()
    if not run.has_truth:
        raise GCDError(f"The run {run.path} has no true classes, and so no verdicts. Try {option('hold_out', 0.5)}.")
    epoch = run.epochs[-1] if epoch is None else epoch
    if epoch not in run.epochs:
        raise GCDError(f"The run has no epoch {epoch}. Choose one from {run.epochs[0]} to {run.epochs[-1]}.")
    now = fates_at(run, epoch)
    categories, rows = categories_of(run).prototype_names, classes.accuracy_table(run, epoch)
    others = {
        at: [(categories if fate.kind == "split" else run.manifest.classes)[other] for other in fate.others]
        for at, fate in now.items()
    }
    rows["verdict"] = [now[at].kind for at in rows.index]
    rows["with"] = [", ".join(others[at]) for at in rows.index]
    rows = rows.assign(since=pd.Series(_since(run, epoch, now))).join(probes(run) if probed is None else probed)
    rows["mend"] = [_remedy(run, row) for row in rows.to_dict("records")]
    sentences = []
    for at, row in rows.to_dict("index").items():
        parts = _what(run, row, now[at], _listed(others[at])), _change(run, at, row["since"]), _why(run, row)
        sentences.append(" ".join(filter(None, parts)))
    rows["sentence"] = sentences
    return rows


def companions(run: Run, epoch: int, index: int) -> list[int]:
    """The class, and those that its verdict is about."""
    fate = fates_at(run, epoch)[index]
    others = classes.class_of_prototype(run, epoch)[list(fate.others)] if fate.kind == "split" else fate.others
    return list(dict.fromkeys([index, *(int(other) for other in others if other >= 0)]))


def _since(run: Run, epoch: int, now: dict[int, Fate]) -> dict[int, int]:
    """For each class, the first epoch of the unbroken stretch with its verdict."""
    since, unbroken = dict.fromkeys(now, epoch), set(now)
    for earlier in reversed(run.epochs[: run.epochs.index(epoch)]):
        then = fates_at(run, earlier)
        unbroken = {index for index in unbroken if then[index].kind == now[index].kind}
        if not unbroken:
            break
        since |= dict.fromkeys(unbroken, earlier)
    return since


def _remedy(run: Run, row: dict[Any, Any]) -> str:
    if row["verdict"] == "found" or np.isnan(row["probe_after"]):
        return ""
    if row["probe_after"] < _SEPARATES:
        return "training" if row["probe_before"] >= _SEPARATES else "features"
    spare = run.k - len(run.manifest.classes)
    if row["verdict"] == "split":  # Images with no truth may need the spare categories.
        return "K" if spare > 0 and (run.truth >= 0).all() else "clustering"
    return "K" if spare < 0 else "clustering"


def _what(run: Run, row: dict[Any, Any], fate: Fate, others: str) -> str:
    when = " from the start" if row["since"] == run.epochs[0] else f" from epoch {row['since']}"
    when = when if len(run.epochs) > 1 else ""
    what = {
        "found": f"found{when}: {fate.share:.0%} of it is in one category",
        "split": f"split{when}, between the categories {others}: the largest part is {fate.share:.0%}",
        "merged": f"merged with {others}{when}: {fate.share:.0%} of it is in the category that they share",
        "absorbed": f"absorbed by {others}{when}: {fate.share:.0%} of it is in other classes' categories",
    }
    return f"{row['class']} is {what[fate.kind]}."


def _change(run: Run, index: Any, since: int) -> str:
    if not (at := run.epochs.index(since)):
        return ""
    before, after = (run.measures(epoch)["per_class"][index] for epoch in run.epochs[at - 1 : at + 1])
    if before == after:
        return ""
    cause = f", as {_cause_of_fall(run, index, run.epochs[at - 1], since)}" if after < before else ""
    return f"In that epoch its accuracy went from {before:.0%} to {after:.0%}{cause}."


def _cause_of_fall(run: Run, index: int, earlier: int, epoch: int) -> str:
    """Either the class has lost its category, or its images have left that category."""
    was, now = classes.class_of_prototype(run, earlier), classes.class_of_prototype(run, epoch)
    if heirs := [run.manifest.classes[other] for other in now[was == index] if other not in (index, -1)]:
        return f"the category that had counted as its own went to {_listed(heirs)}"
    before, after = classes.predicted_class(run, earlier), classes.predicted_class(run, epoch)
    lost = after[run.scored & (run.truth == index) & (before == index) & (after != index)]
    taker = np.bincount(lost + 1).argmax() - 1
    place = "a category of no class" if taker < 0 else f"the category of {_listed([run.manifest.classes[taker]])}"
    return f"{np.count_nonzero(lost == taker):,} of its images moved to {place}"


def _why(run: Run, row: dict[Any, Any]) -> str:
    before, after = row["probe_before"], row["probe_after"]
    if np.isnan(after):
        return "It has too few images for a linear probe."
    once = len(run.epochs) == 1 or np.isnan(before)
    if row["verdict"] == "found":
        finding = f"scores {after:.0f}%" if once else f"scores {before:.0f}% before training and {after:.0f}% after"
    elif once:
        finding = f"{'separates' if after >= _SEPARATES else 'cannot separate'} it ({after:.0f}%)"
    else:
        finding = {
            (True, True): "separates it both before training ({:.0f}%) and after ({:.0f}%)",
            (True, False): "separates it before training ({:.0f}%) but not after ({:.0f}%)",
            (False, True): "cannot separate it before training ({:.0f}%) but can after ({:.0f}%)",
            (False, False): "separates it neither before training ({:.0f}%) nor after ({:.0f}%)",
        }[before >= _SEPARATES, after >= _SEPARATES].format(before, after)
    advice = _ADVICE.get(row["mend"], "").format(k=run.k, classes=len(run.manifest.classes))
    return f"A linear probe {finding}{advice and ', '}{advice}."


def _listed(names: list[str]) -> str:
    names = [f"“{name}”" for name in names]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
