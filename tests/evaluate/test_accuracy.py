from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcd_core.cluster.matching import match_classes, match_rounds, name_clusters
from gcd_core.evaluate.measures import accuracy
from tests.support import REFERENCE


@pytest.mark.parametrize("case", REFERENCE["accuracy"]["cases"])
def test_accuracy_has_the_authors_values(case):
    result = accuracy(np.array(REFERENCE["accuracy"]["truth"]), np.array(case["predicted"]), np.array([1, 1, 0], bool))
    assert (result.all, result.old, result.new) == pytest.approx((case["all"], case["old"], case["new"]), abs=1e-6)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_accuracy_is_the_best_of_all_renamings(pairs):
    truth, predicted = np.array(pairs).T
    best = max((np.array(renaming)[predicted] == truth).mean() for renaming in permutations(range(4)))
    assert accuracy(truth, predicted, np.ones(4, bool), k=4).all == pytest.approx(best)


def test_a_missing_kind_or_class_is_not_available():
    result = accuracy(np.array([0, 0, 1]), np.array([1, 0, 0]), np.array([True, True, False]))
    assert result.new is None
    np.testing.assert_array_equal(result.per_class, [0.5, 1.0, np.nan])


@given(st.permutations(range(6)))
def test_scm_undoes_any_renumbering(shuffle):
    previous = np.repeat(np.arange(6), 5)
    current = np.array(shuffle)[previous]
    current[0] = current[-1]
    np.testing.assert_array_equal(match_rounds(current, previous, 6)[current][1:], previous[1:])


def test_two_classes_in_one_cluster_get_different_prototypes():
    clusters, labels = np.array([2, 2, 2, 2, 2, 0, 1]), np.array([0, 0, 0, 1, 1, 1, -1])
    assert match_classes(clusters, labels, 3).tolist() == [2, 0]


def test_novel_categories_are_numbered_by_size_and_then_keep_their_ids():
    clusters, labels = np.array([1, 0, 2, 2]), np.array([0, -1, -1, -1])
    assert name_clusters(clusters, labels, 3, None).tolist() == [2, 0, 1]
    assert name_clusters(clusters, labels, 3, previous=np.array([0, 1, 2, 2])).tolist() == [1, 0, 2]
