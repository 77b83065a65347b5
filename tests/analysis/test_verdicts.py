"""What is said of each class, from tables and features that are built to have one answer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linear_sum_assignment
from scipy.stats import norm

import gcd_core
from gcd_core import GCDError
from gcd_core.analysis import verdicts
from gcd_core.cli import main
from tests.support import ROOT, blobs


def fates(counts, known=0):
    counts = np.array(counts)
    class_of = np.full(counts.shape[1], -1)
    classes, categories = linear_sum_assignment(counts, maximize=True)
    class_of[categories] = classes
    return [(fate.kind, fate.others) for fate in verdicts.fates(counts, class_of, known).values()]


@pytest.mark.parametrize(
    ("counts", "known", "expected"),
    [
        ([[9, 1], [1, 9]], 0, [("found", ()), ("found", ())]),
        ([[6, 0, 4], [0, 10, 0]], 0, [("split", (0, 2)), ("found", ())]),
        ([[10], [9]], 0, [("merged", (1,)), ("merged", (0,))]),
        ([[10], [9]], 1, [("merged", (1,)), ("absorbed", (0,))]),
        ([[50], [3]], 0, [("found", ()), ("absorbed", (0,))]),
        ([[20, 0, 0], [0, 20, 0], [4, 5, 1]], 0, [("found", ()), ("found", ()), ("absorbed", (1, 0))]),
        ([[20, 0, 0], [0, 20, 0], [3, 3, 4]], 0, [("found", ()), ("found", ()), ("split", (2, 0, 1))]),
    ],
)
def test_each_fate(counts, known, expected):
    assert fates(counts, known) == expected


@given(arrays(np.int64, (4, 5), elements=st.integers(0, 9)), st.integers(0, 3))
def test_every_class_with_images_has_a_fate_about_others(counts, known):
    present = np.flatnonzero(counts.sum(axis=1))
    for index, (kind, others) in zip(present, fates(counts, known), strict=True):
        assert (kind == "found") == (not others)
        if kind == "found":
            assert counts[index].max() >= 2 / 3 * counts[index].sum()
        if kind in ("merged", "absorbed"):
            assert index not in others


def test_the_probe_reaches_the_bayes_rate_and_skips_tiny_classes():
    truth = np.array([0] * 2000 + [1] * 2000 + [2] * 2)
    points = np.random.default_rng(0).normal(size=(len(truth), 6)) + 2 * np.outer(truth, np.eye(6)[0])
    scores = verdicts.probe(points, truth, 3)
    assert scores[:2] == pytest.approx([100 * norm.cdf(1)] * 2, abs=2)
    assert np.isnan(scores[2])
    assert verdicts.probe(np.eye(3)[truth], truth, 3)[:2].tolist() == [100, 100]


def test_the_remedy_is_k_or_the_features():
    points, truth, _ = blobs(per_class=40)
    shared = {"known_classes": 1, "method": "kmeans"}
    for k, kind in ((3, "merged"), (5, "split")):
        table = gcd_core.verdicts(gcd_core.discover(points, labels=truth, k=k, **shared))
        failed = table[table["verdict"] != "found"]
        assert kind in set(failed["verdict"])
        assert set(failed["mend"]) == {"K"}
        assert f"K is {k}, for 4 classes" in failed["sentence"].iloc[0]
    truth[truth == 3] = np.tile([3, 4], 20)  # Two classes that no feature tells apart.
    table = gcd_core.verdicts(gcd_core.discover(points, labels=truth, **shared)).set_index("class")
    assert table.loc[["3", "4"], "mend"].tolist() == ["features", "features"]


def test_the_demos_shirts_are_absorbed_in_the_epoch_in_which_they_fall(tmp_path):
    run = gcd_core.open_run(ROOT / "assets/demo/runs/ncgcd")
    index = run.manifest.classes.index("Shirt")
    fell = next(epoch for epoch in run.epochs if not run.measures(epoch)["per_class"][index])
    assert main(["export", "demo", "--what=verdicts", f"--out={tmp_path}/v.csv"]) == 0
    shirt = pd.read_csv(tmp_path / "v.csv").set_index("class").loc["Shirt"]
    assert (shirt["verdict"], shirt["since"], shirt["mend"]) == ("absorbed", fell, "features")
    assert "Coat" in shirt["with"] and "before training" in shirt["sentence"]
    assert "from 40% to 0%, as the category that had counted as its own went to “Coat”" in shirt["sentence"]
    assert gcd_core.verdicts(run, fell - 1).set_index("class").at["Shirt", "verdict"] == "split"


def test_what_has_no_verdicts_says_why(finished_run):
    with pytest.raises(GCDError, match="no true classes"):
        gcd_core.verdicts(finished_run)
    with pytest.raises(GCDError, match="from 0 to 24"):
        gcd_core.verdicts(ROOT / "assets/demo/runs/ncgcd", 99)
