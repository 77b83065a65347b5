"""How accurate the current result is, from a random sample that a person has answered.

Their answers spread like any other. So each drawn image is judged by the category that it would have without its own.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from gcd_core.cluster.model import CategoryModel
from gcd_core.review.labels import ReviewState

_TAILS = (0.025, 0.975)


@dataclass(frozen=True)
class SpotCheck:
    table: pd.DataFrame
    """One row per answered image, indexed by its row: `image`, `predicted`, `answer` and `right`."""
    unsure: int
    estimate: float
    low: float
    high: float
    counts: pd.DataFrame
    """Per category: its `images` now, and the `estimate`, `low` and `high` of how many truly belong to it."""

    def summary(self) -> str:
        return (
            f"{self.estimate:.1%} of the images have the right name (95% interval: {self.low:.1%} to {self.high:.1%}). "
            f"Of {len(self.table):,} drawn at random, {self.table['right'].sum():,} were right. "
            "Labelled and checked images count as right."
        )


def draw(state: ReviewState, count: int, seed: int | None) -> np.ndarray:
    """Rows at random, from the images that have neither a label nor an answer."""
    return np.random.default_rng(seed).permutation(np.flatnonzero(state.open))[:count]


def waiting(state: ReviewState) -> np.ndarray:
    """The drawn images that have no answer yet, in their turn."""
    rows = np.flatnonzero((state.drawn > 0) & ~state.checked & ~state.unsure & ~state.excluded)
    return rows[np.argsort(state.drawn[rows])]


def evaluate(model: CategoryModel, state: ReviewState) -> SpotCheck | None:
    """None until a drawn image has an answer. An image that the person was not sure of widens the interval."""
    drawn = (state.drawn > 0) & ~state.excluded
    rows, unsure = np.flatnonzero(drawn & state.checked), int((drawn & state.unsure & ~state.checked).sum())
    if not len(rows):
        return None
    predicted, answer = model.propagation.leave_one_out(state.evidence, rows), state.label[rows]
    right, names = predicted == answer, np.array(state.names, dtype=object)
    table = pd.DataFrame(
        {"image": state.images[rows], "predicted": names[predicted], "answer": names[answer], "right": right}, rows
    )
    errors = errors_among(int(state.open.sum()), int((~right).sum()), int(right.sum()), unsure)
    estimate, high, low = (1 - float(count / state.sizes.sum()) for count in errors)
    return SpotCheck(table, unsure, estimate, low, high, true_counts(state, predicted, answer))


def errors_among(rest: int, wrong: int, right: int, unsure: int = 0) -> tuple[float, float, float]:
    """The likeliest, fewest and most wrong names among `rest` images: Clopper and Pearson's, as a prediction."""
    if not rest:
        return 0, 0, 0
    fewest = stats.betabinom.ppf(_TAILS[0], rest, wrong, right + unsure + 1) if wrong else 0
    most = stats.betabinom.ppf(_TAILS[1], rest, wrong + unsure + 1, right) if right else rest
    likeliest = rest * wrong / max(1, wrong + right)
    return likeliest, min(likeliest, float(fewest)), max(likeliest, float(most))


def true_counts(state: ReviewState, predicted: np.ndarray, answer: np.ndarray) -> pd.DataFrame:
    """Each category loses its wrong images and gains its missing ones, by as few or as many as the sample allows.

    It cannot lose or gain more than are wrong in all. With no sample, every image must have been checked.
    """
    rows, wrong, rest = {}, predicted != answer, int(state.open.sum())
    most_wrong = errors_among(rest, int(wrong.sum()), int((~wrong).sum()))[2]
    for index in np.flatnonzero(state.sizes):
        now, inside, sampled = (
            state.sizes[index],
            int((state.open & (state.category == index)).sum()),
            predicted == index,
        )
        lost, gained = int((wrong & sampled).sum()), int((wrong & (answer == index)).sum())
        _, fewest_lost, most_lost = errors_among(inside, lost, int(sampled.sum()) - lost)
        _, fewest_gained, most_gained = errors_among(rest - inside, gained, int((~sampled).sum()) - gained)
        low, high = now - min(most_lost, most_wrong) + fewest_gained, now - fewest_lost + min(most_gained, most_wrong)
        estimate = np.clip(now + rest * (gained - lost) / max(1, len(wrong)), low, high)
        rows[index] = (state.names[index], now, round(estimate), round(low), round(high))
    return pd.DataFrame.from_dict(rows, "index", columns=["category", "images", "estimate", "low", "high"])
