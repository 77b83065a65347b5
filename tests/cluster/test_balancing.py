import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcd_core.cluster import fit as fitting
from gcd_core.cluster.balancing import balance
from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.params import Params
from gcd_core.evaluate.measures import accuracy
from tests.support import blobs


def fine_grained(sizes, seed=0, most_labels=1000):
    """Pairs of similar classes. Every second class is known, and half of its images have a label."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    centres = rng.normal(size=(len(sizes) // 2, 64)).repeat(2, axis=0) + 0.6 * rng.normal(size=(len(sizes), 64))
    rank = np.concatenate([np.arange(size) for size in sizes])
    labels = np.where((truth % 4 < 2) & (rank % 2 == 0) & (rank < 2 * most_labels), truth // 4 * 2 + truth % 2, -1)
    order = rng.permutation(len(truth))
    points = normalise(centres[truth] + 1.3 * rng.normal(size=(len(truth), 64))).astype(np.float32)
    return points[order], truth[order], labels[order]


def score(clusters, truth, labels):
    return accuracy(truth[labels < 0], clusters[labels < 0], np.zeros(truth.max() + 1, bool)).all


def test_a_merged_pair_is_split_and_a_split_class_is_merged():
    points, truth, labels = blobs(k=6)
    start = np.where(truth == 4, 3, truth)
    start[np.flatnonzero(truth == 5)[::2]] = 4
    assert score(start, truth, labels) < 0.7
    assert score(balance(points, start, labels), truth, labels) == 1


@given(st.integers(0, 999), st.integers(2, 12))
def test_labels_stay_and_no_cluster_is_lost(seed, k):
    rng = np.random.default_rng(seed)
    start = np.append(np.arange(k), rng.integers(k, size=rng.integers(1, 60)))
    labels = np.where((start < k // 2) & (rng.random(len(start)) < 0.5), start, -1)
    found = balance(normalise(rng.normal(size=(len(start), 5))).astype(np.float32), start, labels)
    assert (found[labels >= 0] == labels[labels >= 0]).all()
    assert np.unique(found).tolist() == list(range(k))


def test_even_classes_are_balanced_and_gain_by_it():
    gains = []
    for seed in range(3):
        points, truth, labels = fine_grained([30] * 24, seed)
        plain, even = (fitting.fit([points[:, None]], labels, Params(k=24, balancing=on)) for on in (False, True))
        assert (plain.estimate.balanced, even.estimate.balanced) == (False, True)
        gains.append(score(even.category, truth, labels) - score(plain.category, truth, labels))
    assert np.mean(gains) > 0.02


@pytest.mark.parametrize(
    ("sizes", "most_labels", "k"),
    [([120, 20, 60, 16] * 4, 8, 16), ([30] * 15 + [400], 15, 16), ([30] * 16, 3, 16), ([30] * 16, 15, "auto")],
    ids=["even labels of uneven classes", "a dominant novel class", "few labels", "K estimated"],
)
def test_other_collections_are_not(sizes, most_labels, k):
    points, _, labels = fine_grained(sizes, most_labels=most_labels)
    assert not fitting.fit([points[:, None]], labels, Params(k=k)).estimate.balanced


def test_hidden_labels_refuse_balancing_where_the_sizes_alone_would_allow_it(monkeypatch):
    monkeypatch.setattr("gcd_core.cluster.params.BALANCING_SPREAD", 99)
    points, _, labels = fine_grained([120, 20, 60, 16] * 4)
    assert not fitting.fit([points[:, None]], labels, Params(k=16)).estimate.balanced


def test_of_a_large_set_a_sample_is_balanced_and_the_rest_follow(monkeypatch):
    monkeypatch.setattr("gcd_core.cluster.params.GRAPH_NODES", 100)
    monkeypatch.setattr("gcd_core.cluster.sightings.find_clouds", lambda *given: None)
    monkeypatch.setattr("gcd_core.cluster.placing.find_clouds", lambda *given: None)
    points, truth, labels = fine_grained([150] * 8)
    model = fitting.fit([points[:, None]], labels, Params(k=8))
    assert (model.estimate.balanced, model.k, score(model.category, truth, labels) > 0.9) == (True, 8, True)
