"""The benchmarks draw the conditions that the manual describes, and print their tables for any class folders."""

import re

import numpy as np
import pandas as pd
import pytest

from benchmarks import accuracy, conditions, confidence, field, paper, probe, review, sets, teach
from gcd_core.analysis import reproduction
from gcd_core.cluster.score import MergeScore
from gcd_core.data import benchmarks
from gcd_core.data.source import Source
from gcd_core.runs.sweep import Sweep
from gcd_core.workflows import train
from gcd_core.workflows.sweep import resolve_cells
from tests.support import COLOURS, QUICK, ROOT, blobs, picture


@pytest.mark.parametrize(
    ("condition", "sizes", "labels"),
    [("half", [12] * 4, 12), ("few", [12] * 4, 6), ("none", [12] * 4, 0), ("tail", [4, 4, 5, 12], None)],
)
def test_conditions(benchmark_folder, condition, sizes, labels):
    dataset = field.under(condition, Source(str(benchmark_folder)).load(), seed=0)
    assert sorted(np.unique([item.truth for item in dataset.items], return_counts=True)[1]) == sizes
    assert len(dataset.known) == (0 if condition == "none" else 2)
    assert labels in (None, (dataset.labels >= 0).sum())


@pytest.mark.parametrize("seed", range(5))
def test_the_uneven_conditions(seed):
    truth = np.repeat(np.arange(10), 200)
    rows, labels = conditions.split(truth, "dominant", seed)
    sizes = np.bincount(truth[rows])
    assert sorted(sizes[sizes > 0]) == [7, 8, 10, 13, 20, 40, 200]
    assert (np.bincount(labels[labels >= 0]).tolist(), sizes.argmax() in truth[rows][labels >= 0]) == ([3] * 4, True)
    rows, labels = conditions.split(truth, "handful-none", seed)
    assert (len(rows) in (400, 600, 800, 1000), labels.max()) == (True, -1)


def test_the_scores_of_a_clustering():
    """The cluster with the label holds 2 of its class's other 3 images. Class 1 is whole."""
    found = field.scored(np.array([1, 1, 1, 2, 0, 0]), np.array([0, 0, 0, 0, 1, 1]), np.array([0, -1, -1, -1, -1, -1]))
    assert found == pytest.approx({"all": 4 / 5, "by_name": 2 / 3, "balanced": 5 / 6, "k": 3})


def test_the_table(benchmark_folder, tmp_path, monkeypatch, capsys):
    settings = [f"--set={name}={value}" for name, value in QUICK.items()]
    choice = ["--rows", "One category", "Ward", "HDBSCAN", "ncgcd", "--splits", "0"]
    monkeypatch.setattr("sys.argv", ["field", str(benchmark_folder), f"--out={tmp_path}", *settings, *choice])
    field.main()
    _, of_all, by_name, _ = capsys.readouterr().out.strip().split("\n\n")
    rows = {name: cells for name, *cells in (line[2:-2].split(" | ") for line in of_all.splitlines())}
    assert rows["All"] == [f"`{each}`" for each in conditions.CONDITIONS]
    assert list(rows)[2:] == ["auto", "One category", "Ward", "HDBSCAN", "ncgcd"]
    assert (float(rows["auto"][1]) > 80, rows["One category"][3], rows["ncgcd"][3]) == (True, "25.0", "")
    assert ("`few`" in by_name, "`none`" in by_name) == (True, False)


@pytest.fixture
def stored_features(tmp_path):
    points, truth, _ = blobs(k=8, per_class=20, noise=0.2)
    for name in sets.PASSES:
        np.savez(tmp_path / f"blobs.{name}.npz", points[:, None], points[:, None, ::-1], truth=truth)
    return tmp_path


def test_a_score_that_is_taught_anew_finds_the_classes(stored_features, monkeypatch):
    words = ["sets", f"--out={stored_features}", "--names=blobs", "--lessons=6", f"--to={stored_features}/score.npz"]
    monkeypatch.setattr("sys.argv", ["teach", *words])
    monkeypatch.setattr(teach, "STEPS", 150)
    teach.main()
    taught, (points, truth, labels) = MergeScore.from_arrays(np.load(stored_features / "score.npz")), blobs(seed=1)
    merges, *_ = teach.lesson(sets.Collection([points[:, None]], truth), labels, "half")
    assert len(set(teach.score.pruned(merges, taught(merges, None), None))) == 4


def test_the_weights_of_confidence_are_fitted_for_every_term(stored_features, monkeypatch, capsys):
    monkeypatch.setattr(
        "sys.argv", ["confidence", "blobs", f"--out={stored_features}", "--splits=0", "--fit", "--refine"]
    )
    confidence.main()
    *_, refining, weights = capsys.readouterr().out.strip().splitlines()
    assert (refining.startswith("Refining gains"), weights.count(",") + 1) == (True, len(teach.params.CONFIDENCE))


def test_calibration_error():
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([1, 0, 1, 1])
    assert review.calibration_error(confidence, right) == pytest.approx((0.9 + 0.9) / 4)


def test_a_papers_table_on_a_small_cub_tree(tmp_path, monkeypatch, capsys):
    folder, rng = tmp_path / "data/CUB_200_2011", np.random.default_rng(0)
    classes = [benchmarks.CUB[0], benchmarks.CUB[1], min(set(range(200)) - set(benchmarks.CUB))]
    rows = [(index, colour) for index, colour in zip(classes, COLOURS, strict=False) for _ in range(6)]
    (folder / "images").mkdir(parents=True)
    for number, (_, colour) in enumerate(rows, 1):
        picture(colour, rng).save(folder / f"images/{number}.jpg")
    lists = {
        "classes": [f"{number:03d}.bird" for number in range(1, 201)],
        "images": [f"{number}.jpg" for number in range(1, len(rows) + 1)],
        "image_class_labels": [index + 1 for index, _ in rows],
        "train_test_split": [1] * len(rows),
    }
    for name, values in lists.items():
        (folder / f"{name}.txt").write_text("".join(f"{at} {value}\n" for at, value in enumerate(values, 1)))
    settings = [f"--set={name}={value}" for name, value in (QUICK | {"epochs": 1}).items()]

    def table(out, *words):
        monkeypatch.setattr("sys.argv", ["paper", "cub", str(folder.parent), f"--out={out}", *settings, *words])
        paper.main()
        return pd.read_csv(out / "measures.csv")

    own = ["--add", f"{ROOT}/examples/my_method.py:MyMethod"]
    assert table(tmp_path / "t", "--seeds=1", *own)["method"].tolist() == [*paper.ROWS, "My method"]
    assert all(title in (tmp_path / "t/table.csv").read_text() for title in ("SelEx", "My method", "common"))
    trained, alone = [], train.train_alone
    monkeypatch.setattr(train, "train_alone", lambda *given: trained.append(given[1].settings.seed) or alone(*given))
    table(tmp_path / "t", "--seeds=2", "--rows", "NC-GCD", "NC-GCD, no SCM")
    assert trained == [1, 1] and "| SCM helps | All |" in capsys.readouterr().out

    table(tmp_path / "fresh", "--seeds=1", "--set=views=fresh", "--set=blocks=1", "--rows", "SelEx", "ClearGCD")
    assert {(cell["views"], cell["preset"]) for cell in Sweep(tmp_path / "fresh").cells.values()} == {
        ("fresh", "paper")
    }


@pytest.mark.parametrize(
    ("gains", "verdict", "printed"),
    [
        ([1, 2, 3], "Does not show", "+2.0 (-0.5 to +4.5)"),
        ([5, 6, 7], "Shows", "+6.0 (+3.5 to +8.5)"),
        ([-3, -4, -5], "The opposite shows", "-4.0 (-6.5 to -1.5)"),
    ],
)
def test_a_claim_is_judged_by_gains_paired_by_seed(gains, verdict, printed):
    """Student's t for two degrees of freedom is 4.303, so a deviation of 1 gives ±2.48."""
    without = [("NC-GCD, no SCM", seed, 0.6 + seed / 10) for seed in (2, 1, 0, 3)]
    with_it = [("NC-GCD", seed, 0.6 + seed / 10 + gain / 100) for seed, gain in enumerate(gains)]
    runs = pd.DataFrame(without + with_it, columns=["method", "seed", "all"]).assign(old=0, new=0, common=0.5)
    claims = reproduction.claims(runs)
    assert reproduction.claims_as_printed(claims).to_numpy().tolist() == [
        ["SCM helps", "All", printed, "+0.0 (+0.0 to +0.0)", "+5.4", verdict]
    ]
    assert ("lies inside" in claims["evidence"][0]) == (verdict == "Shows")


@pytest.mark.parametrize(
    ("module", "known", "words", "rows"),
    [
        (accuracy, 2, ["--out=t", "--seeds=1", "--rows", "ss-kmeans"], ["ss-kmeans"]),
        (probe, 4, [], ["3", "6"]),
    ],
)
def test_the_other_tables(benchmark_folder, tmp_path, monkeypatch, capsys, module, known, words, rows):
    frozen = {name: QUICK[name] for name in ("backbone", "weights", "image_size")}
    settings = [f"--set={name}={value}" for name, value in frozen.items()]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["benchmark", f"{benchmark_folder}:{known}", *settings, *words])
    module.main()
    printed = capsys.readouterr().out
    assert set(rows) <= set(re.findall(r"^\| (.+?) \| [-+]?\d", printed, re.MULTILINE))


def test_the_default_trains_nothing_in_the_papers_table_although_other_rows_vary_their_training():
    cells = [paper.cell_of(row, "cub", False, {}) for row in paper.ROWS.values()]
    recipes = [recipe for recipe in resolve_cells(cells) if recipe.settings.method == "auto"]
    assert [recipe.settings.epochs for recipe in recipes] == [0, 0]
