"""Floors on the bundled DINOv2 features of 1,000 Fashion-MNIST images, where flat colours would pass anything."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

import gcd_core
from gcd_core.review import cards
from tests.support import ROOT

FILE = ROOT / "tests/fixtures/fashion-features.npz"
FLOOR = 0.7


@pytest.fixture(scope="module")
def runs(cache):
    methods = ("kmeans", "ncgcd", "auto")
    return {method: gcd_core.discover(FILE, method=method, map_points=50) for method in methods}


def test_auto_and_ncgcd_pass_a_floor_that_kmeans_fails(runs):
    scores = {method: run.summary["all"] for method, run in runs.items()}
    assert scores["kmeans"] < FLOOR < min(scores["ncgcd"], scores["auto"]), scores


@pytest.mark.parametrize(("method", "floor"), [("kmeans", 0.6), ("ncgcd", 0.68), ("auto", 0.62), ("simgcd", 0.6)])
def test_predict_passes_a_floor_on_images_that_training_never_saw(method, floor):
    """Each category stands for the class that its training images were matched to."""
    with np.load(FILE) as arrays:
        features, labels, truth = (arrays[name] for name in ("features", "labels", "truth"))
    seen = np.random.default_rng(0).random(len(truth)) < 0.7
    rate = {"head_only_lr": 0.05} if method == "simgcd" else {}  # At the default, its classifier can collapse.
    run = gcd_core.discover(features[seen], labels=labels[seen], k=10, method=method, map_points=50, **rate)
    counts = pd.crosstab(run.predictions()["category"], truth[seen])
    rows, columns = linear_sum_assignment(counts, maximize=True)
    predicted = gcd_core.predict(run, features[~seen, 0])["category"]
    accuracy = (
        predicted.map(dict(zip(counts.index[rows], counts.columns[columns], strict=True))) == truth[~seen]
    ).mean()
    assert accuracy > floor


def test_review_uses_the_stored_model(runs):
    run = gcd_core.open_run(runs["auto"].path)
    members = run.model.points[run.category == 0]
    cohesion = np.linalg.norm(members.mean(axis=0))
    assert cards.overview(run.model, run.state).table["cohesion"][0] == pytest.approx(cohesion, abs=1e-4)
