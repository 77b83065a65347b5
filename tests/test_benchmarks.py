"""The benchmarks draw the conditions that the manual describes, and print their tables for any class folders."""

import re

import numpy as np
import pandas as pd
import pytest

from benchmarks import accuracy, claims, field, paper, probe, review
from gcd_core.data import benchmarks
from gcd_core.data.source import Source
from gcd_core.runs.sweep import Sweep
from tests.support import COLOURS, QUICK, picture


@pytest.mark.parametrize(
    ("condition", "sizes", "labels"),
    [("half", [12] * 4, 12), ("few", [12] * 4, 6), ("none", [12] * 4, 0), ("tail", [4, 4, 5, 12], None)],
)
def test_conditions(benchmark_folder, condition, sizes, labels):
    dataset = field.under(condition, Source(str(benchmark_folder)).load(), seed=0)
    assert sorted(np.unique([item.truth for item in dataset.items], return_counts=True)[1]) == sizes
    assert len(dataset.known) == (0 if condition == "none" else 2)
    assert labels in (None, (dataset.labels >= 0).sum())


def test_the_table(benchmark_folder, tmp_path, monkeypatch, capsys):
    settings = [f"--set={name}={value}" for name, value in QUICK.items()]
    choice = ["--rows", "auto", "Ward", "HDBSCAN", "ncgcd", "--conditions", "few", "none", "--splits", "0"]
    monkeypatch.setattr("sys.argv", ["field", str(benchmark_folder), f"--out={tmp_path}", *settings, *choice])
    field.main()
    few, none = capsys.readouterr().out.strip().split("\n\n")
    rows = [dict(re.findall(r"^\| (\w+) \| ([\d.]+) \(", table, re.MULTILINE)) for table in (few, none)]
    assert list(map(list, rows)) == [["auto", "Ward", "HDBSCAN", "ncgcd"], ["auto", "Ward", "HDBSCAN"]]
    assert min(float(each["auto"]) for each in rows) > 80
    assert ("By name" in few, "By name" in none) == (True, False)


def test_calibration_error():
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([1, 0, 1, 1])
    assert review.calibration_error(confidence, right) == pytest.approx((0.9 + 0.9) / 4)


def test_a_papers_table_on_a_small_cub_tree(tmp_path, monkeypatch):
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
    monkeypatch.setattr("sys.argv", ["paper", "cub", str(folder.parent), f"--out={tmp_path}/t", "--seeds=1", *settings])
    paper.main()
    table = (tmp_path / "t/table.tex").read_text()
    assert all(title in table for title in ("CMS", "NC-GCD", "SimGCD", "LegoGCD", "ClearGCD"))
    assert {cell["views"] for cell in Sweep(tmp_path / "t").cells.values() if cell["epochs"] and "lr" in cell} == {
        "fresh"
    }


def test_a_claims_interval():
    assert claims.gain(pd.Series([0.61, 0.72, 0.83]), pd.Series([0.6, 0.7, 0.8])) == "+2.0 (-0.5 to +4.5)"


@pytest.mark.parametrize(
    ("module", "known", "words", "rows"),
    [
        (accuracy, 2, ["--out=t", "--seeds=1", "--rows", "ss-kmeans"], ["ss-kmeans"]),
        (claims, 2, ["--out=t", "--seeds=2", "--rows", "NC-GCD", "NC-GCD, no SCM"], ["NC-GCD", "SCM raises All"]),
        (probe, 4, [], ["3", "6"]),
    ],
)
def test_the_other_tables(benchmark_folder, tmp_path, monkeypatch, capsys, module, known, words, rows):
    frozen = {name: QUICK[name] for name in ("backbone", "weights", "image_size")}
    small = QUICK | {"views": 2, "int8": False, "epochs": 1} if module is claims else frozen
    settings = [f"--set={name}={value}" for name, value in small.items()]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["benchmark", f"{benchmark_folder}:{known}", *settings, *words])
    module.main()
    printed = capsys.readouterr().out
    assert set(rows) <= set(re.findall(r"^\| (.+?) \| [-+]?\d", printed, re.MULTILINE))
