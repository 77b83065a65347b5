"""From no labels to all of them, on the command line."""

import pandas as pd

import gcd_core
from gcd_core.cli import main
from tests.support import QUICK, by_class, flags, write_images


def colours(table):
    return table["image"].str.extract(r"([a-z]+)\d")[0]


def test_no_labels(tmp_path, refusal):
    photos = write_images(tmp_path / "photos", lambda colour, number: f"{colour}{number}.png")
    assert main(["train", str(photos), f"--out={tmp_path}/run", *flags(QUICK)]) == 0
    table = gcd_core.open_run(tmp_path / "run").predictions()
    assert set(colours(table).groupby(table["category"]).nunique()) == {1}
    assert set(table["kind"]) == {"novel"}
    assert "auto" in refusal("train", photos, f"--out={tmp_path}/other", "--method=simgcd", *flags(QUICK))


def test_a_fully_labelled_folder_shows_its_mistake_and_sorts_new_images(tmp_path):
    photos, run = write_images(tmp_path / "photos", by_class), f"{tmp_path}/run"
    (photos / "red/red03.png").rename(photos / "blue/red03.png")
    later = write_images(tmp_path / "later", lambda colour, number: f"{colour}{number}.png", per_class=2, seed=1)
    assert main(["train", str(photos), f"--out={run}", "--class-level=1", *flags(QUICK)]) == 0
    assert main(["export", run, "--what=mistakes", f"--out={tmp_path}/mistakes.csv"]) == 0
    assert pd.read_csv(tmp_path / "mistakes.csv").iloc[:, :3].to_numpy().tolist() == [["blue/red03.png", "blue", "red"]]
    assert main(["predict", run, str(later), f"--out={tmp_path}/later.csv"]) == 0
    table = pd.read_csv(tmp_path / "later.csv")
    assert table["category"].tolist() == colours(table).tolist()
