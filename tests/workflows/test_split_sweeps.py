"""A sweep over the benchmark's split, and its learning curves."""

import numpy as np
import pytest

import gcd_core
from gcd_core import GCDError
from gcd_core.cli import main
from gcd_core.export import sweeps
from tests.support import blobs, write_vectors

POINTS, TRUTH, _ = blobs(k=6, per_class=20, noise=0.3)
QUICK = {"labels": TRUTH, "method": "simgcd", "epochs": 2, "hidden": 8}


def test_each_cell_has_its_own_split_and_a_splits_seed_is_a_repeat(tmp_path):
    grid = {"known_classes": [2, 4], "labelled_share": [0.25, 0.5], "split_seed": [0, 1]}
    done = gcd_core.sweep(POINTS, tmp_path, grid=grid, seeds=[0], **QUICK)
    assert (done.varied, len(done.results)) == (["known_classes", "labelled_share"], 8)
    runs = [gcd_core.open_run(done.run_folder(cell)) for cell in done.results["cell"]]
    expected = (20 * done.results["known_classes"] * done.results["labelled_share"]).tolist()
    assert [run.summary["labelled"] for run in runs] == expected
    assert len({run.manifest.fingerprint for run in runs}) == 8

    alone = gcd_core.discover(POINTS, known_classes=4, labelled_share=0.25, split_seed=1, **QUICK)
    assert alone.summary["all"] == done.results.query("known_classes == 4 & labelled_share == 0.25")["all"].iloc[1]
    assert alone.manifest.known != list("0123")

    chosen = done.results.query("known_classes == 2 & labelled_share == 0.5")["all"]
    line, _, band, _ = sweeps.curves(done, "known_classes", "all", {"labelled_share": 0.5}).data
    assert (line.name, line.x, line.y[-1]) == ("known_classes = 2", (0, 1, 2), pytest.approx(100 * chosen.mean()))
    assert band.y[2] - band.y[3] == pytest.approx(200 * chosen.std())
    with pytest.raises(GCDError, match="different images, labels"):
        gcd_core.compare(done)


def test_a_new_grid_adds_splits_and_repeats_nothing(tmp_path):
    data, out = write_vectors(tmp_path / "data.npz"), tmp_path / "sweep"
    words = ["sweep", str(data), f"--out={out}", "--seeds=0", "--known-classes=2", "--grid=method=kmeans,ss-kmeans"]
    assert main(words) == 0
    first = list(gcd_core.Sweep(out).cells)
    assert main([*words, "--grid=split_seed=1,0,2"]) == 0
    done = gcd_core.Sweep(out)
    assert (len(done.cells), list(done.cells)[:2], done.finished) == (6, first, True)
    assert gcd_core.compare(done).differences["paired_by"].tolist() == ["3 seeds"] * 2
    assert main(["export", str(out), f"--out={tmp_path}/curves.png", "--what=curves"]) == 0
    assert main([*words, "--grid=split_seed=1", "--dry-run"]) == 0


def test_the_published_split_is_seed_0_and_smaller_shares_are_nested():
    def labelled(**split):
        run = gcd_core.discover(POINTS, labels=TRUTH, known_classes=3, method="kmeans", record="final", **split)
        return set(np.flatnonzero(run.predictions()["labelled"]))

    assert labelled(labelled_share=0.2) < labelled() == labelled(split_seed=0, labelled_share=0.5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"split_seed": 1}, "this data has none"),
        ({"known_classes": 2, "labelled_share": 50}, "share above 0 and up to 1"),
        ({"known_classes": 2, "split_seed": -1}, "whole number from 0"),
        ({"known_classes": 2, "split_seed": "first"}, "whole number"),
    ],
)
def test_a_bad_split_is_refused(options, words):
    with pytest.raises(GCDError, match=words):
        gcd_core.discover(POINTS, labels=TRUTH, **options)
