import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from gcd_core import Discoverer, GCDError
from tests.support import blobs, python

POINTS, TRUTH, LABELS = blobs()


@parametrize_with_checks([Discoverer()])
def test_scikit_learns_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("none", [None, np.nan, "", -1, pd.NA])
def test_names_are_kept_under_every_spelling_of_no_label(none):
    found = Discoverer().fit_predict(POINTS, [{0: "zebra", 1: "new 1"}.get(label, none) for label in LABELS])
    assert found[:60].tolist() == ["zebra"] * 30 + ["new 1"] * 30
    assert set(found[60:]) == {"new 2", "new 3"}
    assert adjusted_rand_score(TRUTH, found) == 1


@pytest.mark.parametrize("none", [np.nan, -1])
def test_numbers_are_kept_and_new_categories_follow_them(none):
    order = np.random.default_rng(0).permutation(120)
    model = Discoverer(k=4).fit(POINTS[order], np.array([70, 5, none])[LABELS][order])
    assert model.categories_.tolist() == [5, 70, 71, 72]
    assert model.labels_[np.argsort(order)][:60].tolist() == [70] * 30 + [5] * 30
    assert model.predict(blobs(seed=1)[0])[:60].tolist() == [70] * 30 + [5] * 30


def test_predict_is_nearly_as_good_as_the_true_centres_on_new_rows_of_overlapping_classes():
    (points, truth, labels), more = blobs(per_class=100, noise=0.3), blobs(per_class=100, noise=0.3, seed=1)[0]
    best = adjusted_rand_score(truth, more[:, :4].argmax(axis=1))
    assert adjusted_rand_score(truth, Discoverer(k=4).fit(points, labels).predict(more)) > best - 0.1


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda: Discoverer(clustering="typo").fit(POINTS), "clustering='typo'.*'communities'"),
        (lambda: Discoverer(seed=-5).fit(POINTS), "seed=-5.*0"),
        (lambda: Discoverer().fit(POINTS).cut(-3), "no cut at -3"),
        (lambda: Discoverer().cut(3), "not fitted"),
    ],
)
def test_misuse_is_explained(use, words):
    with pytest.raises(GCDError, match=words):
        use()


def test_numpys_numbers_are_parameters_too():
    assert Discoverer(np.int64(4), np.int64(1), whitening=np.True_).fit(POINTS).k_ == 4


@pytest.mark.parametrize(
    ("k", "labels", "words"),
    [(1, LABELS, "from 2 to 92"), (4, LABELS[1:], "120 rows"), (4, LABELS + 0.5, "cannot be a label")],
)
def test_bad_arguments(k, labels, words):
    with pytest.raises(GCDError, match=words):
        Discoverer(k).fit(POINTS, labels)


def test_it_needs_no_torch():
    done = python(
        "-c", "import sys, gcd_core; gcd_core.Discoverer(2).fit([[0, 1], [1, 0]]); assert 'torch' not in sys.modules"
    )
    assert done.returncode == 0, done.stderr
