import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gcd_core
from gcd_core import GCDError
from gcd_core.analysis.comparison import Interval, paired
from gcd_core.cli import main
from tests.support import blobs, write_vectors

QUICK = {"epochs": 2, "hidden": 16, "batch_size": 32}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_vectors(tmp_path_factory.mktemp("data") / "blobs.npz", k=6, noise=0.3)


@pytest.fixture(scope="module")
def swept(data, tmp_path_factory):
    return gcd_core.sweep(data, tmp_path_factory.mktemp("sweep") / "s", grid={"method": ["simgcd", "ncgcd"]}, **QUICK)


def test_an_interval_is_students():
    gains = np.array([0.02, 0.05, -0.01, 0.03])
    assert paired(gains) == pytest.approx((2.25, *stats.ttest_1samp(100 * gains, 0).confidence_interval()))
    assert paired(np.array([0.1, 0.0]), np.array([1, 3])).mean == pytest.approx(2.5)
    assert str(Interval(-0.04, -1, 0.96)) == "+0.0 (-1.0 to +1.0)"


def test_a_sweeps_methods_are_paired_by_seed(swept):
    found = gcd_core.compare(swept)
    by_epoch = swept.history.merge(swept.results[["cell", "method", "seed"]]).set_index(["method", "epoch", "seed"])
    scores = 100 * by_epoch["all"].sort_index()
    assert found.table["Method"].tolist() == ["SimGCD", "NC-GCD"]
    assert found.table.at[1, "All at epoch 0"] == f"{scores['ncgcd', 0].mean():.1f} ± {scores['ncgcd', 0].std():.1f}"
    differences = found.differences.set_index(["method", "against", "readout"])
    own = differences.loc["NC-GCD", "SimGCD", "own"]
    expected = stats.ttest_rel(scores["ncgcd", 2], scores["simgcd", 2]).confidence_interval()
    assert (own["low"], own["high"]) == pytest.approx(expected)
    assert own["paired_by"] == "3 seeds"
    trained = differences.at[("SimGCD", "its epoch 0", "own"), "difference"]
    assert trained == pytest.approx((scores["simgcd", 2] - scores["simgcd", 0]).mean())
    assert gcd_core.compare(swept, against="ncgcd").baseline == "NC-GCD"


def test_the_common_readout_is_the_same_whatever_a_run_keeps(data, swept):
    runs = {
        record: gcd_core.discover(data, method="simgcd", record=record, **QUICK) for record in ("full", "ends", "final")
    }
    found = gcd_core.compare(runs).runs
    assert found["common"].tolist() == pytest.approx([gcd_core.compare(swept).runs.at[0, "common"]] * 3, abs=1e-4)
    assert found["start"].notna().tolist() == [True, True, False]


def test_an_import_with_a_poor_readout_of_the_same_embedding_ties_under_the_common_one(tmp_path, capsys):
    points, truth, labels = blobs(k=6)
    names = np.array([f"image {at}" for at in range(len(truth))])
    shared = {"images": names, "truth": truth, "labels": labels}
    np.savez(tmp_path / "ours.npz", features=points, **shared)
    np.savez(
        tmp_path / "theirs.npz", embeddings=points, predictions=np.where(np.arange(180) % 30 < 15, truth, 5), **shared
    )
    ours = gcd_core.discover(tmp_path / "ours.npz", tmp_path / "ours")
    assert main(["import", str(tmp_path / "theirs.npz"), f"--out={tmp_path}/theirs"]) == 0
    own, common = gcd_core.compare([ours, tmp_path / "theirs"]).differences.to_dict("records")
    assert (own["method"], own["paired_by"], own["high"] < 0) == ("theirs (imported)", "6 classes", True)
    assert own["difference"] == pytest.approx(-100 * (3 * 8 + 2 * 15) / (3 * 15 + 3 * 30), abs=0.01)
    assert common["difference"] == 0

    assert main(["compare", str(ours.path), str(tmp_path / "theirs"), f"--out={tmp_path}/table.csv"]) == 0
    assert "common read-out" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "table.csv")["All, common read-out"].tolist() == [100, 100]


def test_runs_that_cannot_be_compared_are_refused(data, swept, run, refusal):
    other = gcd_core.discover(data, known_classes=2, record="final")
    with pytest.raises(GCDError, match="different images, labels or true classes"):
        gcd_core.compare([swept, other])
    with pytest.raises(GCDError, match="nothing to compare"):
        gcd_core.compare([])
    assert "no true classes" in refusal("compare", run.path)
    assert "SimGCD; NC-GCD" in refusal("compare", swept.path, "--against=selex")
    assert ".csv or .tex" in refusal("compare", swept.path, "--out=table.pdf")
