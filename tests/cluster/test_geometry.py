import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from gcd_core.cluster import geometry, neighbours


def ideal(k):
    return (k * np.eye(k) - 1) / (k - 1)


@given(st.integers(2, 40), st.integers(0, 20), st.integers(0, 99))
def test_a_simplex_has_unit_rows_at_equal_angles(k, spare, seed):
    frame = geometry.simplex_etf(k, k + spare, seed)
    np.testing.assert_allclose(frame @ frame.T, ideal(k), atol=1e-5)


def test_the_nearest_simplex_to_a_shifted_simplex_is_itself():
    frame = geometry.simplex_etf(6, 9, seed=3)
    np.testing.assert_allclose(geometry.nearest_etf(0.5 * frame + 0.3), frame, atol=1e-5)


def test_the_nearest_simplex_is_one_even_when_centres_coincide():
    frame = geometry.nearest_etf(np.ones((5, 5)))
    np.testing.assert_allclose(frame @ frame.T, ideal(5), atol=1e-5)


@pytest.mark.parametrize("count", [3, 4])
def test_span_coordinates_are_an_orthogonal_projection(count):
    rng = np.random.default_rng(0)
    prototypes, points = rng.normal(size=(count, 12)), rng.normal(size=(20, 12))
    basis = np.linalg.qr((prototypes[1:] - prototypes[0]).T)[0]
    found = geometry.span_coordinates(points @ prototypes.T, prototypes @ prototypes.T, count - 1)
    np.testing.assert_allclose(pdist(found), pdist(points @ basis), atol=1e-6)


@pytest.mark.parametrize("count", [1, 4])
def test_neighbours_in_blocks_equal_a_full_sort(monkeypatch, count):
    monkeypatch.setattr(neighbours, "_BLOCK", 100)
    points = geometry.normalise(np.random.default_rng(0).normal(size=(50, 5)))
    nearest, similarity = neighbours.other_neighbours(points, count)
    np.testing.assert_array_equal(nearest, np.argsort(-points @ points.T)[:, 1 : count + 1])
    np.testing.assert_allclose(similarity, -np.sort(-points @ points.T)[:, 1 : count + 1])


@pytest.mark.parametrize("size", [400, 415, 1001])
@pytest.mark.parametrize("decimals", [0, 9], ids=["ties", "distinct"])
def test_neighbours_among_many_points_equal_a_full_sort(size, decimals):
    points = np.random.default_rng(size).normal(size=(size, 5)).round(decimals)
    table = points @ points.T
    nearest, similarity = neighbours.neighbours(points, points, 5)
    np.testing.assert_allclose(similarity, -np.sort(-table)[:, :5])
    np.testing.assert_allclose(np.take_along_axis(table, nearest, axis=1), similarity)
    assert all(len(set(row)) == 5 for row in nearest.tolist())


def test_a_point_is_not_its_own_neighbour_among_copies():
    nearby = neighbours.other_neighbours(np.ones((9, 3)), 2)[0]
    assert (nearby != np.arange(9)[:, None]).all()
