"""A run class by class: accuracy, confusion, and how near the classes and their prototypes are to a simplex ETF.

Where there is no truth, the model's categories stand in for the classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from gcd_core.analysis.names import Categories, categories_of
from gcd_core.cluster.geometry import even_sample, ideal_cosine, majority, simplex_etf, span_coordinates
from gcd_core.cluster.matching import overlap
from gcd_core.evaluate.measures import mean_or_none
from gcd_core.runs.reader import Run

MOST_SHOWN = 200
"""A matrix with more classes than this has cells too small to see."""

ERROR_KINDS = ("old→old", "old→new", "new→old", "new→new")
_POINTS_PER_CLASS = 150

Epoch = TypeVar("Epoch", int, float)


@dataclass(frozen=True)
class Classes:
    names: list[str]
    known: int
    """How many of them, from the start, are known."""

    @property
    def kinds(self) -> np.ndarray:
        return np.where(np.arange(len(self.names)) < self.known, "known", "novel")

    def sample(self, count: int) -> list[int]:
        """Evenly spread classes, about half of them known."""
        total = len(self.names)
        novel = min(total - self.known, max(count // 2, count - self.known))
        spans = ((0, self.known, min(self.known, count - novel)), (self.known, total, novel))
        return [int(index) for start, stop, size in spans for index in np.linspace(start, stop, size, endpoint=False)]


def classes_of(run: Run) -> Classes:
    if run.has_truth:
        return Classes(run.manifest.classes, run.manifest.old)
    categories = categories_of(run)
    return Classes(categories.names, categories.known)


def measured_classes(run: Run) -> Classes:
    """The groups whose means each snapshot has compared: the true classes, or else each prototype's images."""
    return classes_of(run) if run.has_truth else Classes(categories_of(run).prototype_names, len(run.manifest.known))


def membership(run: Run) -> np.ndarray:
    """Each image's class, or its latest category where there is no truth."""
    return run.truth if run.has_truth else categories_of(run).result


def class_of_prototype(run: Run, epoch: float) -> np.ndarray:
    """The class that each prototype stands for, or -1.

    Accuracy matches prototypes to classes one to one, and so pairs off the leftovers too. A prototype that holds no
    image of its partner stands for no class.
    """
    if not run.has_truth:
        return categories_of(run).of_prototype
    matched, found = np.array(run.measures(epoch)["class_of"]), run.category_at(epoch)
    holds_its_class = np.isin(np.arange(len(matched)), found[matched[found] == run.truth])
    return np.where(holds_its_class, matched, -1)


def class_of_category(categories: Categories, epoch: float) -> np.ndarray:
    """The class that each category stands for, or -1. One that has no prototype stands for its commonest class."""
    run, count = categories.run, len(categories.names)
    if not run.has_truth:
        return np.arange(count)
    by_prototype = class_of_prototype(run, epoch)[categories.prototype]
    return np.where(categories.prototype >= 0, by_prototype, majority(categories.result, run.truth, count))


def predicted_class(run: Run, epoch: int) -> np.ndarray:
    """The class that the model took each image for, or -1."""
    return class_of_prototype(run, epoch)[run.category_at(epoch)]


def accuracy_table(run: Run, epoch: int) -> pd.DataFrame:
    """One row per class that has unlabelled images, indexed by class."""
    classes = classes_of(run)
    columns = {
        "class": classes.names,
        "kind": classes.kinds,
        "images": np.bincount(run.truth[run.scored], minlength=len(classes.names)),
        "accuracy": 100 * np.array(run.measures(epoch)["per_class"], dtype=float),
    }
    table = pd.DataFrame(columns)
    return table[table["images"] > 0]


def accuracy_history(run: Run) -> pd.DataFrame:
    """Classes down, epochs across, in percent."""
    epochs = run.history["epoch"].tolist()
    return 100 * pd.DataFrame({epoch: run.measures(epoch)["per_class"] for epoch in epochs}, dtype=float)


def confusion(run: Run, epoch: int) -> np.ndarray:
    """Unlabelled images by true class (rows) and matched class (columns). The last column is for no match."""
    count = len(run.manifest.classes)
    return overlap(run.truth[run.scored], predicted_class(run, epoch)[run.scored] % (count + 1), (count, count + 1))


def worst_confusion(table: np.ndarray) -> tuple[int, int]:
    """The fullest cell off the diagonal, or the first cell if there are no mistakes."""
    row, column = np.unravel_index((table * (1 - np.eye(*table.shape))).argmax(), table.shape)
    return int(row), int(column)


def images_of(run: Run, epoch: int, true_class: int, predicted: int | None = None) -> np.ndarray:
    """The unlabelled images of one class, mistakes first; with `predicted`, one cell of the confusion table."""
    guess = predicted_class(run, epoch) % (len(run.manifest.classes) + 1)
    rows = np.flatnonzero(run.scored & (run.truth == true_class) & (predicted is None or guess == predicted))
    return rows[np.argsort(guess[rows] == true_class, kind="stable")]


def captions(run: Run, epoch: int, rows: np.ndarray) -> list[str]:
    """A caption for each image: a tick, or the class that it was taken for."""
    names, guess = [*run.manifest.classes, "no class"], predicted_class(run, epoch)
    return [f"{'✓' if guess[row] == run.truth[row] else '✗'} {names[guess[row]]}" for row in rows]


def error_kinds(run: Run, epoch: int) -> dict[str, float]:
    """Mistakes by the kind of the true class and of the predicted one, in percent of the unlabelled images.

    A category that matches no class counts as new.
    """
    truth, guess, old = run.truth[run.scored], predicted_class(run, epoch)[run.scored], run.manifest.old
    kind = 2 * (truth >= old) + ((guess >= old) | (guess < 0))
    return dict(zip(ERROR_KINDS, 100 * np.bincount(kind[truth != guess], minlength=4) / len(truth), strict=True))


def class_differences(first: Run, second: Run) -> pd.DataFrame:
    """Final accuracy of the classes that both runs have, indexed by the first run's, the largest change first."""
    tables = [accuracy_table(run, int(run.history["epoch"].iloc[-1])) for run in (first, second)]
    table = tables[0].rename(columns={"accuracy": "first"})
    table["second"] = table["class"].map(tables[1].set_index("class")["accuracy"])
    table["difference"] = table["second"] - table["first"]
    return table.dropna().sort_values("difference", key=abs, ascending=False, kind="stable")


def purity(clusters: np.ndarray, truth: np.ndarray, chosen: np.ndarray) -> float | None:
    """The share of the chosen images that are of their cluster's commonest true class."""
    known = truth >= 0
    commonest = overlap(clusters[known], truth[known], (clusters.max() + 1, truth.max() + 1)).argmax(axis=1)
    return mean_or_none((commonest[clusters] == truth)[chosen & known])


def prototype_of_class(run: Run) -> dict[int, int]:
    """For the classes that have a prototype at the last epoch, in their order."""
    if run.has_truth:
        pairs = [(index, number) for number, index in enumerate(class_of_prototype(run, run.epochs[-1]).tolist())]
    else:
        pairs = list(enumerate(categories_of(run).prototype.tolist()))
    return {index: number for index, number in sorted(pairs) if min(index, number) >= 0}


def spans(run: Run, chosen: Sequence[int], epochs: Sequence[float]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three classes in 2-D or four in 3-D: some of their rows, and those and the prototypes at each epoch.

    Each class keeps the prototype that it is matched to at the last epoch.
    """
    categories = np.array([prototype_of_class(run)[index] for index in chosen])
    member = membership(run)
    sampled = even_sample(len(member), len(run.snapshot(run.epochs[-1]).dots))
    shown = np.concatenate([np.flatnonzero(member[sampled] == index)[:_POINTS_PER_CLASS] for index in chosen])
    points, corners = [], []
    for snapshot in map(run.snapshot, epochs):
        gram = snapshot.prototype_cosines[np.ix_(categories, categories)].astype(np.float64)
        points.append(span_coordinates(snapshot.dots[np.ix_(shown, categories)], gram, len(chosen) - 1))
        corners.append(span_coordinates(gram, gram, len(chosen) - 1))
    return sampled[shown], np.stack(points), np.stack(corners)


def key_epochs(epochs: Sequence[Epoch], most: int) -> list[Epoch]:
    """At most `most` epochs, evenly spaced, with the first and the last."""
    return [epochs[at] for at in np.linspace(0, len(epochs) - 1, min(len(epochs), most)).round().astype(int)]


def pair_angles(cosines: np.ndarray) -> np.ndarray:
    """The angle of each distinct pair, in degrees."""
    pairs = cosines[np.triu_indices(len(cosines), 1)].astype(np.float64)
    return np.degrees(np.arccos(np.clip(pairs[~np.isnan(pairs)], -1, 1)))


def ideal_angle(k: int) -> float:
    return float(np.degrees(np.arccos(ideal_cosine(k))))


def ideal_cosines(k: int) -> np.ndarray:
    return np.where(np.eye(k, dtype=bool), 1.0, ideal_cosine(k))


def etf_distance(cosines: np.ndarray) -> float:
    """The mean distance of the pairwise cosines from -1/(K-1)."""
    pairs = cosines[np.triu_indices(len(cosines), 1)].astype(np.float64)
    return float(np.nanmean(np.abs(pairs - ideal_cosine(len(cosines)))))


def sandbox(k: int) -> tuple[np.ndarray, np.ndarray]:
    """A real K-simplex: its cosines, and its vertices in 3-D, which is exact up to K = 4 and a shadow beyond."""
    frame = simplex_etf(k, k).astype(np.float64)
    turn = 2 * np.pi * np.arange(k) / k
    waves = np.stack([np.cos(turn), np.sin(turn), np.cos(2 * turn)], axis=1)[:, : min(3, k - 1)]
    axes = np.linalg.qr(frame.T @ waves)[0]
    return frame @ frame.T, np.pad(frame @ axes, ((0, 0), (0, 3 - axes.shape[1])))
