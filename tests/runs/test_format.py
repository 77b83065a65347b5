import json

import pandas as pd
import pytest

import gcd_core
from gcd_core import GCDError
from gcd_core.export import player
from gcd_core.review import cards
from gcd_core.runs import catalog
from gcd_core.runs.sweep import Sweep
from tests.support import QUICK, ROOT, write_images

FORMAT_1 = ROOT / "tests/fixtures/format-1"


def read_everything(path):
    run = gcd_core.open_run(path)
    rounds = [run.round(epoch) for epoch in run.rounds]
    snapshots = [run.snapshot(epoch) for epoch in run.epochs]
    return run.summary, player.pack({"run": run}), cards.overview(run.model, run.state), rounds, snapshots


def test_a_run_and_a_sweep_in_format_1_open_whole(tmp_path):
    """These folders stand for what users have stored. They must never be made again."""
    summary, _, overview, rounds, snapshots = read_everything(FORMAT_1 / "run")
    assert (summary["k"], summary["all"], len(rounds), len(snapshots)) == (4, 1.0, 3, 3)
    sizes = dict(zip(overview.table["category"], overview.table["images"], strict=True))
    assert sizes == {"blue": 13, "green": 12, "Tomato": 10, "Lemon": 11, "Odd one": 1}
    new = write_images(tmp_path, lambda colour, number: f"{colour}.png", per_class=1, seed=3)
    assert gcd_core.predict(FORMAT_1 / "run", new)["category"][1] == "green"
    assert Sweep(FORMAT_1 / "sweep").results["beta"].tolist() == [0, 1]


@pytest.mark.parametrize("keep", [0, 0.5])
@pytest.mark.parametrize(
    "name",
    [
        *("run.json", "summary.json", "categories.json", "edits.json", "images.parquet", "thumbnails.parquet"),
        *("embedding.npz", "features.npz", "epochs/00001.json", "epochs/00001.npz", "rounds/00000.npz"),
    ],
)
def test_a_damaged_file_is_named(run, name, keep):
    gcd_core.Review(run).rename(run.names[0], "x")
    content = (run.path / name).read_bytes()
    (run.path / name).write_bytes(content[: int(keep * len(content))])
    with pytest.raises(GCDError, match="damaged") as caught:
        read_everything(run.path)
    assert name in str(caught.value)


def test_a_newer_format_asks_for_an_upgrade(run):
    (run.path / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(GCDError, match="Upgrade"):
        gcd_core.open_run(run.path)


def test_runs_are_found_but_not_a_sweeps_cells(tmp_path):
    for name in ("a/run.json", "group/b/run.json", "s/sweep.json", "s/runs/c/run.json", ".uploads/d/run.json"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list(catalog.find(tmp_path)) == ["a", "group/b"]
    assert list(catalog.find(tmp_path, "sweep.json")) == ["s"]


def test_a_number_for_a_name_in_the_edits_is_damage(run):
    (run.path / "edits.json").write_text('{"format": 1, "edits": [{"action": "rename", "category": 0, "name": 7}]}')
    with pytest.raises(GCDError, match=r"edits\.json is damaged"):
        run.predictions()


def test_a_run_that_kept_only_measures_still_has_its_table(photos):
    labels = {"red00.png": "=1+1", "green00.png": "NA"}
    full, final = (gcd_core.discover(photos, labels=labels, k=2, record=each, **QUICK) for each in ("full", "final"))
    pd.testing.assert_frame_equal(final.predictions(), full.predictions().assign(confidence=float("nan")))
