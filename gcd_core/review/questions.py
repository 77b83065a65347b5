"""What to ask a person next, and what to show beside it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from gcd_core.cluster.model import CategoryModel
from gcd_core.review.labels import ReviewState

_SHEET, _OPTIONS, _EXAMPLES = 12, 4, 4


@dataclass(frozen=True)
class Question:
    rows: np.ndarray
    """The image that is asked about, and on a sheet, others that probably belong with it."""
    options: list[tuple[int, np.ndarray]]
    """The likeliest categories, each with the rows of a few examples."""
    confidence: float
    """That the first option is right; 0 if the image is in a category that has no name yet."""


def most_useful(model: CategoryModel, state: ReviewState, count: int, passed: Collection[int] = ()) -> np.ndarray:
    """Rows of the images whose answers would teach the most: in groups that have no name, and on doubtful borders."""
    return model.propagation.questions(state.evidence, 1 - state.confidence, _askable(state, passed), count)


def upcoming(
    model: CategoryModel, state: ReviewState, count: int, sheets: str, first: Sequence[int], passed: Collection[int]
) -> list[Question]:
    """Questions about different images, those of `first` singly. `sheets` is "always", "never" or "unnamed"."""
    askable = _askable(state, passed)
    found = [about(model, state, row) for row in dict.fromkeys(first) if askable[row]][:count]
    askable[list(first)] = False
    nameless: set[int] = set()
    for row in most_useful(model, state, 2 * count, {*passed, *first}):
        category, is_nameless = int(state.category[row]), not state.confidence[row]
        if len(found) < count and askable[row] and category not in nameless:
            as_sheet = sheets == "always" or (sheets == "unnamed" and is_nameless)
            found.append(about(model, state, row, askable & (state.category == category) if as_sheet else None))
            askable[found[-1].rows] = False
            nameless |= {category} if is_nameless else set()
    return found


def about(model: CategoryModel, state: ReviewState, row: int, similar: np.ndarray | None = None) -> Question:
    """With `similar`, a mask of images, it is a sheet of those that are most like this one."""
    similarity, rows = model.points @ model.points[row], np.array([row])

    def nearest_first(among: np.ndarray) -> np.ndarray:
        among = among[among != row]
        return among[np.argsort(-similarity[among], kind="stable")]

    if similar is not None:
        rows = np.append(rows, nearest_first(np.flatnonzero(similar))[: _SHEET - 1])
    evidence = nearest_first(np.flatnonzero((state.evidence.label >= 0) & state.named[state.label]))
    confidence = min(0.99, float(state.confidence[row]))
    own = [int(state.category[row])] if confidence else []
    options = []
    for index in list(dict.fromkeys([*own, *state.label[evidence].tolist()]))[:_OPTIONS]:
        examples = evidence[state.label[evidence] == index]
        if len(examples) < _EXAMPLES:  # Filled up with the surest of the rest.
            others = np.setdiff1d(np.flatnonzero(state.category == index), [*examples, *rows])
            examples = np.append(examples, others[np.argsort(-state.confidence[others], kind="stable")])
        options.append((index, examples[:_EXAMPLES]))
    return Question(rows, options, confidence)


def _askable(state: ReviewState, passed: Collection[int]) -> np.ndarray:
    """An image that was drawn for a spot check is never asked about otherwise."""
    askable = state.open & ~state.unsure & (state.drawn == 0)
    askable[list(passed)] = False
    return np.asarray(askable)
