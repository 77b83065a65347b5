"""What the unanswered images may truly be, given a spot check: prediction-powered inference in its Bayesian form.

The model's categories and confidences are the predictions, and the sample corrects them (Angelopoulos et al., 2023;
Hofer et al., 2024). Each draw from the posterior names every image, so any count has an interval over the draws.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit, log_expit, logit, softmax

from gcd_core.cluster import params
from gcd_core.cluster.geometry import group_means, normalise
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.neighbours import row_blocks
from gcd_core.review.labels import ReviewState

_GRID = np.linspace(-6, 6, 41)
"""The values of a random effect that are tried, in units of its spread."""
_LOG_PRIOR = stats.t.logpdf(_GRID, 3)
"""The tails are heavy, since a category that has swallowed a class is far worse than its confidence says."""
_DRAWS = (100, 400)
_WORK = 200_000_000
"""The draws are cut back, to the least of `_DRAWS`, once wrong images × categories × draws would pass this."""


class Sample(NamedTuple):
    """The answered images of a spot check. Each is judged as it would stand without its own answer."""

    rows: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    answer: np.ndarray


def draws(
    model: CategoryModel, state: ReviewState, sample: Sample, site: np.ndarray, event: np.ndarray
) -> Iterator[np.ndarray]:
    """Each draw has every image's true category, or -1 for an excluded image or a class that has no name.

    `site` and `event` are ids of shape (n,). Errors are likelier to go to a class that is common at the image's site,
    and the images of one event are right or wrong together.
    """
    rng, k = np.random.default_rng(0), len(state.names)
    rows = np.flatnonzero(state.open)
    category, doubt = state.category[rows], _log_odds_of_error(state.confidence[rows])
    is_wrong = sample.predicted != sample.answer
    pull = params.CONFUSION_PRIOR * _likely_confusions(model, state, rows)
    np.add.at(pull, (sample.predicted[is_wrong], sample.answer[is_wrong]), 1)
    presence = _presence(state, site)

    count = int(np.clip(_WORK / (k * expit(doubt).sum() + 1), *_DRAWS))
    for shift in _error_shifts(sample, k, count, rng):
        at_site = params.ERROR_SPREADS[2] * rng.standard_normal(len(presence)) * (len(presence) > 1)
        first, second = rng.random((2, event.max() + 1))[:, event[rows]]
        wrong = np.flatnonzero(first < expit(doubt + shift[category] + at_site[site[rows]]))
        confusions, named = rng.gamma(pull) + 1e-30 * (pull > 0), state.category.copy()
        for block in (wrong[each] for each in row_blocks(len(wrong), k + 1)):
            odds = np.cumsum(confusions[category[block]] * presence[site[rows[block]]], axis=1)
            named[rows[block]] = (odds < second[block, None] * odds[:, -1:]).sum(axis=1)
        yield np.where(named == k, -1, named)


def _log_odds_of_error(confidence: np.ndarray) -> np.ndarray:
    """Only a category that has no name has a confidence of 0. It keeps its images, for all that is known of it."""
    return np.asarray(logit(np.where(confidence > 0, np.clip(1 - confidence, params.LEAST_DOUBT, 0.95), 0.3)))


def _error_shifts(sample: Sample, k: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, k) How far the log odds of an error lie from what `confidence` says, in the run and its categories."""
    shared, own = (spread * _GRID for spread in params.ERROR_SPREADS[:2])
    sign = np.where(sample.predicted != sample.answer, 1, -1)[:, None, None]
    each = log_expit(sign * (_log_odds_of_error(sample.confidence)[:, None, None] + shared[:, None] + own))
    joint = np.tile(_LOG_PRIOR, (k, len(_GRID), 1))  # By category, shared effect and own effect.
    np.add.at(joint, sample.predicted, each)
    of_shared = softmax(np.logaddexp.reduce(joint, axis=2).sum(axis=0) + _LOG_PRIOR)
    chosen = rng.choice(len(_GRID), count, p=of_shared)
    return np.array(
        [shared[at] + own[(joint[:, at] + rng.gumbel(size=joint[:, at].shape)).argmax(axis=1)] for at in chosen]
    )


def _likely_confusions(model: CategoryModel, state: ReviewState, rows: np.ndarray) -> np.ndarray:
    """(k, k + 1) Where each category's errors go before any is seen: to the categories near its doubtful images.

    The last column is for a class that has no name.
    """
    k = len(state.names)
    centres, is_live = normalise(group_means(model.points, state.category, k)), state.sizes > 0
    shares = np.zeros((k, k))
    for block in (rows[each] for each in row_blocks(len(rows), k)):
        own = state.category[block]
        logits = np.where(is_live, model.points[block] @ centres.T / params.CONFUSION_TEMPERATURE, -1e4)
        logits[np.arange(len(block)), own] = -1e3
        np.add.at(shares, own, softmax(logits, axis=1) * (1.01 - state.confidence[block, None]))
    shares = (shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-12) + 0.1 * is_live / is_live.sum()) * (
        1 - np.eye(k)
    )
    return np.column_stack([shares, np.full(k, params.UNNAMED_SHARE)])


def _presence(state: ReviewState, site: np.ndarray) -> np.ndarray:
    """(sites, k + 1) How much commoner each category is at each site than in the whole run."""
    kept, counts = ~state.excluded, np.zeros((site.max() + 1, len(state.names) + 1))
    np.add.at(counts, (site[kept], state.category[kept]), 1)
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum()
    return np.asarray((counts + 1) / (expected + 1))
