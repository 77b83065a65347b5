"""How accurate the current result is, from a stratified random sample that a person has answered.

Their answers spread like any other. So each drawn image is judged by the category that it would have without its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from gcd_core.cluster.model import CategoryModel
from gcd_core.review import true_classes
from gcd_core.review.edits import Edit, put
from gcd_core.review.labels import ReviewState
from gcd_core.review.true_classes import Sample

_TAILS = (0.025, 0.975)


@dataclass(frozen=True, eq=False)
class SpotCheck:
    model: CategoryModel
    state: ReviewState
    sample: Sample
    weights: np.ndarray
    """How many images each answered one stands for, in proportion."""
    unsure: int
    batch: int | None
    """The batch that it was drawn from, if not from all images. Its figures are then about that batch alone."""
    scope: np.ndarray
    """(n,) The images that its figures are about."""

    @property
    def table(self) -> pd.DataFrame:
        """One row per answered image, indexed by its row: `image`, `predicted`, `answer` and `right`."""
        names, (rows, predicted, _, answer) = np.array(self.state.names, dtype=object), self.sample
        columns = {"image": self.state.images[rows], "predicted": names[predicted], "answer": names[answer]}
        return pd.DataFrame(columns | {"right": predicted == answer}, rows)

    @cached_property
    def accuracy(self) -> tuple[float, float, float]:
        """The share of the images that have the right name, and its 95% interval."""
        estimate, most, fewest = (1 - share for share in self._share(self.sample.predicted != self.sample.answer))
        return estimate, fewest, most

    @cached_property
    def unfound(self) -> tuple[float, float]:
        """The share of the images that are of a class which nobody has named, and its upper bound at 97.5%.

        This is Good and Turing's estimate: such images are as common as drawn ones that alone stand for their class.
        """
        seen = np.bincount(self.state.evidence.label + 1, minlength=len(self.state.names) + 1)[1:]
        estimate, _, most = self._share(seen[self.sample.answer] == 1)
        return estimate, most

    @cached_property
    def counts(self) -> pd.DataFrame:
        """Per category: its `images` now, and the `estimate`, `low` and `high` of how many truly belong to it."""
        k, rows = len(self.state.names), np.arange(len(self.scope))
        drawn = [np.bincount(each[self.scope] + 1, minlength=k + 1)[1:] for each in self.draws(0 * rows, rows)]
        now = np.bincount(self.state.category[self.scope], minlength=k)
        table = pd.DataFrame({"category": self.state.names, "images": now, **with_interval(np.array(drawn))})
        return table[self.state.sizes > 0]

    def draws(self, site: np.ndarray, event: np.ndarray) -> Iterator[np.ndarray]:
        """See `true_classes.draws`."""
        return true_classes.draws(self.model, self.state, self.sample, site, event)

    def summary(self) -> str:
        (estimate, low, high), right = self.accuracy, self.table["right"]
        images = "the images" if self.batch is None else f"the images of batch {self.batch}"
        return (
            f"{estimate:.1%} of {images} have the right name (95% interval: {low:.1%} to {high:.1%}). "
            f"Of {len(right):,} drawn at random, {right.sum():,} were right. The estimate allows for the fact that "
            "small categories and doubtful images are drawn more often. Labelled and checked images count as right."
        )

    def unfound_summary(self) -> str:
        estimate, most = self.unfound
        likely = f"A class is probably still unfound: about {estimate:.1%} of the images belong to none that has a name"
        unlikely = "The check met no class for the first time, so a common class is unlikely to be unfound"
        return f"{likely if estimate else unlikely}. Unfound classes could hold up to {most:.1%} of the images."

    def _share(self, is_counted: np.ndarray) -> list[float]:
        """Of all images in scope, the likeliest, least and greatest share that is like these of the sample.

        Unequal weights count as the smaller sample that is as informative, following Korn and Graubard (1998).
        """
        weights = self.weights * self.weights.sum() / (self.weights**2).sum()
        rest = int((self.state.open & self.scope).sum())
        found = errors_among(rest, weights[is_counted].sum(), weights[~is_counted].sum(), self.unsure)
        return [float(count / self.scope.sum()) for count in found]


def draw(
    state: ReviewState, count: int, seed: int | None, among: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Rows at random from the images that have neither a label nor an answer, and each one's weight.

    A category's share of the draw grows with the root of its size, and a doubtful image is likelier to be drawn.
    Taking them at even steps along the categories gives each its share exactly.
    """
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(state.open if among is None else state.open & among))
    if count >= len(rows):
        return rows, np.ones(len(rows))
    rows = rows[np.argsort(state.category[rows], kind="stable")]
    odds = np.sqrt(
        (1.1 - state.confidence[rows].astype(float)) / np.bincount(state.category[rows])[state.category[rows]]
    )
    chance = np.zeros(len(rows))
    while not np.isclose(chance.sum(), count):  # A chance above 1 is cut, and the others share what is left.
        is_sure = chance == 1
        chance = np.where(is_sure, 1, np.minimum(1, odds * (count - is_sure.sum()) / odds[~is_sure].sum()))
    taken = np.searchsorted(np.cumsum(chance), rng.random() + np.arange(count), side="right").clip(max=len(rows) - 1)
    taken = rng.permutation(np.unique(taken))
    return rows[taken], 1 / chance[taken] / (1 / chance[taken]).mean()


def waiting(state: ReviewState) -> np.ndarray:
    """The drawn images that have no answer yet, in their turn."""
    rows = np.flatnonzero((state.drawn > 0) & ~state.checked & ~state.unsure & ~state.excluded)
    return rows[np.argsort(state.drawn[rows])]


def evaluate(model: CategoryModel, state: ReviewState, steps: Sequence[Edit], batches: np.ndarray) -> SpotCheck | None:
    """None until a drawn image has an answer. `batches` has each image's batch, counted from 1.

    An image that the person was not sure of widens the accuracy's interval.
    """
    drawn = (state.drawn > 0) & ~state.excluded
    rows, unsure = np.flatnonzero(drawn & state.checked), int((drawn & state.unsure & ~state.checked).sum())
    if not len(rows):
        return None
    predicted, margin = model.propagation.leave_one_out(state.evidence, rows)
    without = put(state.assigned, rows, predicted), put(state.margin, rows, margin), put(state.evidence.label, rows, -1)
    sample = Sample(rows, predicted, model.confidence(*without)[rows] * state.named[predicted], state.label[rows])

    checks, weight = [step for step in steps if step["action"] == "check"], dict[str, float]()
    for step in checks:  # Formats 1 to 3 drew every image with the same chance.
        weight |= dict(zip(step["images"], step.get("weights", [1.0] * len(step["images"])), strict=True))
    weights = np.array([weight.get(image, 1.0) for image in state.images[rows]])
    batch = checks[-1].get("batch") if checks else None
    return SpotCheck(model, state, sample, weights, unsure, batch, ~state.excluded & (batches == (batch or batches)))


def errors_among(rest: int, wrong: float, right: float, unsure: int = 0) -> tuple[float, float, float]:
    """The likeliest, fewest and most wrong names among `rest` images: Clopper and Pearson's, as a prediction."""
    if not rest:
        return 0, 0, 0
    fewest = stats.betabinom.ppf(_TAILS[0], rest, wrong, right + unsure + 1) if wrong else 0
    most = stats.betabinom.ppf(_TAILS[1], rest, wrong + unsure + 1, right) if right else rest
    likeliest = rest * wrong / (wrong + right)
    return likeliest, min(likeliest, float(fewest)), max(likeliest, float(most))


def with_interval(drawn: np.ndarray) -> dict[str, np.ndarray]:
    """The median and the 95% interval of counts, of which the first axis has the draws."""
    ways = {"estimate": (0.5, "nearest"), "low": (_TAILS[0], "lower"), "high": (_TAILS[1], "higher")}
    return {name: np.percentile(drawn, 100 * at, axis=0, method=way) for name, (at, way) in ways.items()}  # type: ignore[call-overload]
