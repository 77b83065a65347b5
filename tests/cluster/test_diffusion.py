import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.graph import NeighbourGraph, Neighbours, labelling_rate
from gcd_core.cluster.kmeans import semi_supervised_ward
from gcd_core.cluster.select_k import estimate_k, k_by_size
from gcd_core.cluster.space import fit_whitening
from tests.support import blobs


def test_the_map_has_the_angles_of_a_dense_eigendecomposition():
    points, _, labels = blobs(noise=0.2)
    weights = np.zeros((120, 120))
    for row, similarities in enumerate(points @ points.T):
        for rank, other in enumerate(np.argsort(-similarities)[1:21]):
            clash = min(labels[row], labels[other]) >= 0 and labels[row] != labels[other]
            weights[row, other] = (0.001 if clash else 1) / (rank + 2)
    weights /= weights.sum(axis=1, keepdims=True)
    weights = (weights + weights.T) / 2 + 3 / 15 * ((labels[:, None] == labels) & (labels >= 0))
    values, vectors = np.linalg.eigh(weights / np.sqrt(np.outer(weights.sum(axis=1), weights.sum(axis=1))))
    expected = normalise(vectors[:, -8:] * values[-8:] ** 3)

    found = NeighbourGraph(Neighbours(points, k=4, seed=0), labels).diffusion_map(4)
    assert np.abs(found @ found.T - expected @ expected.T).mean() < 0.01


def broad_and_tight():
    """One broad class, and two tight ones that differ less than its own points do."""
    rng, truth = np.random.default_rng(0), np.arange(300) % 3
    centres = np.eye(16)[[0, 1, 1]] + [[0], [0], [0.1]] * np.eye(16)[2]
    points = centres[truth] + rng.normal(size=(300, 16)) * np.where(truth == 0, 0.15, 0.005)[:, None]
    return normalise(points).astype(np.float32), truth


def test_look_alike_classes_are_parted_where_ward_splits_a_broad_one():
    points, truth = broad_and_tight()
    labels = np.where((truth == 1) & (np.arange(300) < 30), 0, -1)
    mapped = NeighbourGraph(Neighbours(points, k=3, seed=0), labels).diffusion_map(3)
    assert adjusted_rand_score(truth, semi_supervised_ward(points, labels, 3, 0)) < 0.6
    assert adjusted_rand_score(truth, semi_supervised_ward(mapped, labels, 3, 0)) == 1


def test_a_graph_on_a_sample_places_every_point(monkeypatch):
    monkeypatch.setattr("gcd_core.cluster.graph.GRAPH_UP_TO", 200)
    points, truth, labels = blobs(per_class=200)
    graph = NeighbourGraph(Neighbours(points, k=4, seed=0), labels)
    assert adjusted_rand_score(truth, semi_supervised_ward(graph.diffusion_map(4), labels, 4, 0)) == 1
    assert graph.labelled_share()[truth >= 2].max() < 0.01
    assert graph.labelled_share()[truth < 2].min() > 0.3


@pytest.mark.parametrize("mutual", [False, True])
def test_a_sampled_graph_loses_nothing_in_single_precision(monkeypatch, mutual):
    monkeypatch.setattr("gcd_core.cluster.graph.GRAPH_UP_TO", 200)
    points, _, labels = blobs(per_class=200)
    graph = NeighbourGraph(Neighbours(points, k=4, seed=0), labels, mutual)
    single = graph.diffusion_map(10)
    graph.edges = graph.edges.astype(np.float64)
    double = graph.diffusion_map(10)
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    np.testing.assert_allclose(single @ single.T, double @ double.T, atol=1e-3)


@given(st.integers(0, 999), st.integers(2, 30), st.integers(2, 40))
def test_the_map_is_finite_for_copies_and_for_more_categories_than_points(seed, count, k):
    rng = np.random.default_rng(seed)
    labels = np.append(0, rng.integers(-1, 2, count - 1))
    points = rng.integers(0, 2, (count, 2)).astype(np.float32)
    points = fit_whitening(points, labels)(points)
    graph = NeighbourGraph(Neighbours(points, k, seed=0), labels)
    np.testing.assert_allclose(np.linalg.norm(graph.diffusion_map(k), axis=1), 1, atol=1e-4)
    assert 0 <= labelling_rate(graph.labelled_share(), labels, 0.5) <= 1 + 1e-6


@pytest.mark.parametrize("every", [2, 4])
def test_the_labelling_rate_and_the_k_that_it_implies_ignore_the_novel_classes(every):
    points, truth, _ = blobs(k=8, per_class=120)
    labels = np.where((truth < 2) & (np.arange(len(truth)) % every == 0), truth, -1)
    share = NeighbourGraph(Neighbours(points, k=8, seed=0), labels).labelled_share()
    assert labelling_rate(share, labels, 0.5) == pytest.approx(1 / every, abs=0.03)
    assert k_by_size(points, labels) == pytest.approx(8, abs=0.8)


def test_k_is_not_held_down_by_a_broad_known_class():
    points, truth = broad_and_tight()
    labels = np.where((truth == 0) & (np.arange(300) % 2 == 0), 0, -1)
    assert estimate_k(points, labels).k == 3


def test_one_huge_novel_class_at_most_doubles_k():
    points, truth, labels = blobs(k=3, per_class=30)
    huge = blobs(k=3, per_class=900, noise=0.01)[0][-900:]
    labels = np.concatenate([np.where((truth < 2) & (np.arange(90) % 2 == 0), truth, -1), np.full(900, -1)])
    assert k_by_size(np.vstack([points, huge]), labels) > 20
    assert estimate_k(np.vstack([points, huge]), labels).k <= 6


def test_whitening_shrinks_what_varies_within_the_labelled_classes():
    """Within the class only y varies, by v. The mean variance is v/3, so y shrinks by √((v/6) / (v + v/6))."""
    vectors = np.array([[0.8, 0.6, 0], [0.8, -0.6, 0], [-0.8, 0.6, 0], [-0.8, -0.6, 0]])
    white = fit_whitening(vectors, np.array([0, 0, -1, -1]))(vectors)
    assert white[0] @ white[1] == pytest.approx((0.64 - 0.36 / 7) / (0.64 + 0.36 / 7))
