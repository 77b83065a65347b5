import zipfile

import numpy as np

import gcd_core
from gcd_core.data.source import Source
from gcd_core.export import photos
from gcd_core.runs.reader import Run
from gcd_core.runs.sweep import Sweep
from gcd_core.support.files import read_json
from tests.support import ROOT, python

DEMO = ROOT / "assets/demo"


def test_the_assets_stay_under_25_mb():
    assert sum(path.stat().st_size for path in (ROOT / "assets").rglob("*")) < 25e6


def test_the_bundled_run_is_of_the_bundled_images_and_collapses():
    run = Run(DEMO / "runs/ncgcd")
    assert run.manifest.fingerprint == Source("demo").load().fingerprint
    assert run.history["nc1"].iloc[0] >= 5 * run.summary["nc1"]
    nc1 = [run.measures(frame)["nc1"] for frame in run.frames]
    assert max(-np.diff(nc1)) < (nc1[0] - nc1[-1]) / 5


def test_the_photos_run_sweep_and_features_are_of_the_bundled_photos():
    sweep, run = Sweep(DEMO / "sweeps/photos"), Run(DEMO / "runs/photos")
    assert run.manifest.fingerprint == sweep.manifest["fingerprint"] == Source("demo-photos").load().fingerprint
    assert np.load(DEMO / "photo-features.npz")["images"].tolist() == run.index.tolist()


def test_training_on_the_demo_photos_features_raises_new_and_tightens_the_classes(tmp_path):
    stored = np.load(DEMO / "photo-features.npz")
    np.savez(tmp_path / "photos.npz", **{**stored, "features": stored["features"].astype(np.float32)})
    history = gcd_core.sweep(tmp_path / "photos.npz", method="ncgcd", clustering="ward", epochs=12).history
    means = history.groupby("epoch")[["new", "nc1"]].mean()
    assert means.at[12, "new"] > means.at[0, "new"] + 0.05
    assert means.at[12, "nc1"] < means.at[0, "nc1"] / 2


def test_the_front_doors_picture_is_of_the_bundled_run():
    stored, made = read_json(DEMO / "front-door.json"), photos.front_door()
    np.testing.assert_allclose(stored.pop("places"), made.pop("places"), atol=2e-3)
    assert stored == made, "Run `make generated`."


def test_the_sweeps_hold_only_tables_and_no_path():
    for folder in (DEMO / "sweeps").iterdir():
        assert {path.name for path in folder.iterdir()} == {"sweep.json", "history.parquet", "results.csv"}
        assert Sweep(folder).results.filter(["by_name", "balanced"]).notna().all(axis=None)
        assert Sweep(folder).finished and Sweep(folder).origin["data"].replace("-", "").isalpha()


def test_the_shortcut_set_ties_four_fifths_of_its_backgrounds():
    dataset = Source("shortcuts").load()
    table = dataset.table()
    assert 0.77 < (table["extra:shortcut"] == "agrees").mean() < 0.83
    tied = table[table["extra:shortcut"] == "agrees"]
    assert set(tied.groupby("truth")["extra:background"].nunique()) == {1}
    assert set(tied.groupby("extra:background")["truth"].nunique()) == {2}


def test_a_wheel_carries_the_app_and_finds_it(tmp_path):
    built = python(
        "-c", f"import os, hatchling.build as b; os.chdir({str(ROOT)!r}); print(b.build_wheel({str(tmp_path)!r}))"
    )
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(tmp_path / built.stdout.strip()) as wheel:
        wheel.extractall(tmp_path / "site")
    script = (
        "import gcd_app, gcd_core.support.files as f, gcd_core.data.source as s\n"
        "print(f.app_home(), len(s.Source('demo').load()))"
    )
    home, count = python("-P", "-c", script, env={"PYTHONPATH": str(tmp_path / "site")}).stdout.split()
    assert (home, count) == (str(tmp_path / "site/gcd_core/_app"), "2000")
    for name in ("app.py", "pages/tour.py", ".streamlit/config.toml", "assets/demo/runs/ncgcd/summary.json"):
        assert (tmp_path / "site/gcd_core/_app" / name).is_file()
