"""What the pages draw, against values worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist

import gcd_core
from gcd_core.analysis import classes, columns, rounds, tradeoffs, tsne
from gcd_core.cli import main
from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.neighbours import other_neighbours
from gcd_core.cluster.outcomes import Round
from gcd_core.evaluate.measures import measure_collapse
from gcd_core.export.figures import charts, matrices
from gcd_core.review import cards
from gcd_core.runs.reader import Run
from tests.support import blobs

TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / np.sqrt(3)


@pytest.fixture(scope="module")
def collapsed(tmp_path_factory):
    """Four classes of ten on a tetrahedron. In epoch 0, classes 0, 2 and 3 lose 1, 2 and 3 unlabelled images."""
    folder, truth = tmp_path_factory.mktemp("collapsed"), np.repeat(np.arange(4), 10)
    early = truth.copy()
    early[9], early[20:22], early[30:33] = 1, 0, 2
    labels = np.where((truth < 2) & (np.arange(40) % 10 < 5), truth, -1)
    arrays = {"embeddings": TETRAHEDRON[[early, truth],], "predictions": [early, truth], "prototypes": TETRAHEDRON}
    np.savez(folder / "data.npz", **arrays, truth=truth, labels=labels)
    assert main(["import", str(folder / "data.npz"), "--out", str(folder / "run")]) == 0
    return Run(folder / "run")


def test_a_perfectly_collapsed_run_shows_equal_angles(collapsed):
    cosines = collapsed.snapshot(1).class_cosines
    np.testing.assert_allclose(classes.pair_angles(cosines), [109.47] * 6, atol=0.02)
    np.testing.assert_allclose(matrices.cosines(cosines, list("abcd")).data[0].z, (4 * np.eye(4) - 1) / 3, atol=1e-3)
    assert max(charts.angles({"a": (classes.pair_angles(cosines), "#000000")}, 109.47).data[0].y) == 100
    assert [collapsed.summary[f"nc{number}"] for number in (1, 2, 3, 4)] == pytest.approx([0] * 4, abs=1e-5)


@pytest.mark.parametrize("chosen", [[0, 2, 3], [0, 1, 2, 3]])
def test_collapsed_classes_sit_on_their_corners(collapsed, chosen):
    rows, points, corners = classes.spans(collapsed, chosen, [0, 1])
    assert collapsed.truth[rows].tolist() == np.repeat(chosen, 10).tolist()
    np.testing.assert_allclose(pdist(corners[-1]), np.sqrt(8 / 3), atol=1e-3)
    np.testing.assert_allclose(points[-1], np.repeat(corners[-1], 10, axis=0), atol=1e-3)


def test_known_mistakes_show_in_every_table(collapsed):
    assert classes.confusion(collapsed, 0).tolist() == [
        [4, 1, 0, 0, 0],
        [0, 5, 0, 0, 0],
        [2, 0, 8, 0, 0],
        [0, 0, 3, 7, 0],
    ]
    assert classes.accuracy_table(collapsed, 0)["accuracy"].tolist() == pytest.approx([80, 100, 80, 70])
    assert list(classes.error_kinds(collapsed, 0).values()) == pytest.approx([100 / 30, 0, 200 / 30, 300 / 30])
    assert sorted(collapsed.images["image"][classes.images_of(collapsed, 0, 2, 0)]) == ["20", "21"]


def test_collapse_measures_on_four_points():
    points = np.array([[3.0, 1], [3, -1], [-3, 2], [-3, -2]])
    prototypes = np.array([[0.0, 1], [0, -1]])
    found = measure_collapse(points, np.array([0, 0, 1, 1]), np.array([True, False]), prototypes, np.arange(2)).measures
    expected = {"nc1": 2.5 / 9, "nc1_known": 1 / 9, "nc1_novel": 4 / 9, "nc2": 0, "nc3": 1, "nc4": 0.5}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_known_permutation_shows_in_the_scm_tables():
    kept, identity = np.ones(9, bool), np.arange(3)
    previous = Round(np.array([0, 0, 0, 0, 1, 1, 1, 2, 2]), identity, kept, identity[:1])
    current = Round(np.array([2, 2, 2, 0, 0, 0, 0, 1, 1]), np.array([1, 2, 0]), kept, identity[:1])
    before, after = rounds.overlaps(current, previous)
    assert before.tolist() == [[1, 3, 0], [0, 0, 2], [3, 0, 0]]
    assert after.tolist() == [[3, 0, 0], [1, 3, 0], [0, 0, 2]]
    assert rounds.permutation_table(current, previous)["had it last round"].tolist() == [3, 2, 3]
    cells = matrices.counts(after, list("012"), list("012"), "y", "x").data[1]
    assert (cells.y[3:6], cells.x[3:6], cells.text[3:6]) == ((1, 1, 1), (0, 1, 2), ("1", "3", ""))

    run = SimpleNamespace(rounds=[0, 5], round={0: previous, 5: current}.get, names="abc")
    assert rounds.churn(run).iloc[0].tolist() == pytest.approx([5, 100 / 9, 800 / 9, 100 / 9])
    assert matrices.flow_diagram(rounds.flows(run, [0, 5], kept), [0, 5]).data[0].link.value == (3, 1, 3, 2)
    assert classes.purity(previous.clusters, np.array([0, 0, 0, 1, 1, 1, 1, 2, -1]), kept) == 7 / 8


@pytest.mark.parametrize(("k", "angle"), [(2, 180), (3, 120), (4, 109.47)])
def test_the_sandbox_is_exact_up_to_four(k, angle):
    cosines, vertices = classes.sandbox(k)
    np.testing.assert_allclose(classes.pair_angles(cosines), angle, atol=0.05)
    np.testing.assert_allclose(vertices @ vertices.T, cosines, atol=1e-5)


def test_sweep_means_and_the_pareto_front():
    results = pd.DataFrame({"cell": list("abcd"), "alpha": [1, 1, 1, 2], "all": [0.5, 0.6, 0.7, 0.9]})
    table = tradeoffs.mean_and_sd(tradeoffs.over_seeds(results, ["alpha"]), ["alpha"])
    assert table.to_numpy().tolist() == [[1, "60.0 ± 10.0", 3], [2, "90.0", 1]]
    assert tradeoffs.pareto_front(np.array([1, 2, 3, 2, 3]), np.array([3, 2, 1, 1, 1])).tolist() == [1, 1, 1, 0, 1]


def test_words_follow_numbers_and_every_series_has_a_column():
    results = pd.DataFrame({"cell": list("abc"), "k": ["auto", "10", "3"], "all": 0.5, "conflicts": 0.25})
    table = tradeoffs.mean_and_sd(tradeoffs.over_seeds(results, ["k"]), ["k"])
    assert table["k"].tolist() == tradeoffs.values_of(results, "k") == ["3", "10", "auto"]
    assert table["Background conflicts"].tolist() == ["25.0"] * 3


def test_a_category_that_holds_none_of_its_matched_class_stands_for_no_class():
    run = SimpleNamespace(
        has_truth=True,
        truth=np.array([0, 0, 0, 1, 2, 1]),
        category_at=lambda epoch: np.array([0, 0, 2, 1, 1, 1]),
        measures=lambda epoch: {"class_of": [0, 1, 2]},
    )
    assert classes.predicted_class(run, 0).tolist() == [0, 0, -1, 1, 1, 1]


def test_warm_frames_keep_neighbours_and_do_not_jump():
    points, truth, _ = blobs(k=6, per_class=50)
    first = tsne.next_frame(points, None)
    moved = normalise(points + np.random.default_rng(1).normal(0, 0.02, points.shape))
    moved[0] = points[-1]
    second = tsne.next_frame(moved, first)
    assert procrustes(first[1:], second[1:])[2] < 0.02
    assert np.median(np.linalg.norm(second - first, axis=1)) < 0.15 * first.std()
    nearest = np.linalg.norm(second[:, None] - second, axis=2).argsort(axis=1)[:, 1]
    assert (truth[nearest] == truth[other_neighbours(moved, 1)[0][:, 0]]).mean() > 0.98
    assert truth[nearest[0]] == truth[-1]


def test_cards_and_a_category_that_mirrors_a_column(run):
    edited = run.state
    colour = run.images["image"].str.extract("(red|green|blue|yellow)")[0]
    extras = pd.DataFrame({"site": np.where(colour == "blue", "lake", np.arange(48) % 3), "camera": "one"})
    blue = edited.names[edited.category[colour == "blue"][0]]
    assert columns.confounds(extras, edited).to_numpy().tolist() == [[blue, "site", "lake", 100, 0]]

    reds = np.flatnonzero(colour == "red")
    gcd_core.Review(run).answer({run.index[row]: "also red" if at < 5 else "red" for at, row in enumerate(reds)})
    seen = cards.overview(run.model, run.state)
    assert seen.table["images"].tolist() == [12, 7, 12, 12, 5]
    assert seen.table["nearest known"][4] == "red"
    assert seen.table.nlargest(2, "similarity")["nearest"].sort_values().tolist() == ["also red", "red"]
    assert set(cards.similar(run.model, reds[0], 12)[0]) == set(reds)
