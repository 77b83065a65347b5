"""What the first release promised: its Python names, flags and addresses, and the folders that users stored.

These tests passed against that release. They use public names alone, and change only with an upgrade step in the
changelog.
"""

import inspect
import io
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

import gcd_core
from gcd_core.cli import main
from tests.support import QUICK, ROOT, TINY, blobs, contents, flags

STORED = ROOT / "tests/fixtures/format-1"
INPUTS, EXPECTED = STORED / "inputs", STORED / "expected"
STORED_SETTINGS = {"epochs": 4, "hidden": 8, "batch_size": 16, "device": "cpu"}
COLUMNS = ["image", "category", "kind", "labelled", "score"]


def command(*words):
    assert main([str(word) for word in words]) == 0


def assert_same_table(found, expected):
    """Another processor rounds differently, which may move an image on a border."""
    found, expected = (pd.read_csv(table) for table in (found, expected))
    assert found["image"].tolist() == expected["image"].tolist()
    assert (found["category"] == expected["category"]).mean() >= 0.99
    assert (found["score"] - expected["score"]).abs().median() < 0.002


@pytest.mark.parametrize("name", ["auto", "run"])
def test_a_stored_result_opens_exactly_as_it_was_stored(name):
    run, table = gcd_core.open_run(STORED / name), pd.read_csv(STORED / name / "predictions.csv", dtype={"image": str})
    pd.testing.assert_frame_equal(run.predictions(edited=False)[COLUMNS], table, check_dtype=False)
    assert run.summary.items() >= json.loads((STORED / name / "summary.json").read_text()).items()


@pytest.fixture(params=["unfinished-images", "unfinished-vectors"])
def resumed(request, tmp_path):
    data, settings = ("wide", TINY) if request.param == "unfinished-images" else ("clothes.npz", {"k": "auto"})
    out = shutil.copytree(STORED / request.param, tmp_path / request.param)
    assert not gcd_core.open_run(out).finished
    command("train", INPUTS / data, "--out", out, *flags(STORED_SETTINGS | settings))
    return out


def test_a_stored_unfinished_run_keeps_its_epochs_and_is_finished(resumed):
    """Its checkpoint is of epoch 2, so training goes on from the read-out of that epoch."""
    for path, was in contents(STORED / resumed.name / "epochs").items():
        assert (resumed / "epochs" / path.name).read_bytes() == was or int(path.stem) == 2
    assert gcd_core.open_run(resumed).history["epoch"].tolist() == [0, 1, 2, 3, 4]
    found, expected = pd.read_csv(resumed / "predictions.csv"), pd.read_csv(EXPECTED / f"{resumed.name}.csv")
    assert found[["image", "labelled"]].equals(expected[["image", "labelled"]])


def test_what_is_trained_anew_is_close_to_what_the_release_trained(resumed):
    """The only comparison that allows a difference: the rounds that are left use the present clustering."""
    found, expected = pd.read_csv(resumed / "predictions.csv"), pd.read_csv(EXPECTED / f"{resumed.name}.csv")
    assert (found["category"] == expected["category"]).mean() >= 0.7


def test_a_stored_finished_run_is_left_alone_and_predicts_as_it_did(tmp_path, refusal):
    out = shutil.copytree(STORED / "auto", tmp_path / "auto")
    words = ["train", INPUTS / "clothes.npz", "--out", out, *flags(STORED_SETTINGS)]
    command(*words, "--k=auto")
    assert "k was auto" in refusal(*words)
    assert "alpha was 0.8" in refusal(*words, "--k=auto", "--set=alpha=0.5")
    assert "epochs was 4" in refusal(*(word for word in words if word != "--set=epochs=4"), "--k=auto")
    assert all(
        (out / path.relative_to(STORED / "auto")).read_bytes() == was for path, was in contents(STORED / "auto").items()
    )
    command("predict", out, INPUTS / "more-clothes.npy", "--out", tmp_path / "new.csv", "--device", "cpu")
    assert_same_table(tmp_path / "new.csv", EXPECTED / "more-clothes.csv")


def test_a_stored_unfinished_sweep_resumes_and_keeps_its_results_exactly(tmp_path):
    out, before = shutil.copytree(STORED / "unfinished-sweep", tmp_path / "sweep"), STORED / "unfinished-sweep"
    grid = ["--grid", "novelty=0,3", "--seeds", "0,1"]
    command("sweep", INPUTS / "clothes.npz", "--out", out, *grid, *flags(STORED_SETTINGS))
    found, stored = pd.read_csv(out / "results.csv"), pd.read_csv(before / "results.csv")
    assert found["cell"].tolist() == pd.read_csv(EXPECTED / "sweep.csv")["cell"].tolist()
    pd.testing.assert_frame_equal(found[stored.columns][: len(stored)], stored, check_dtype=False)
    for what, rows in (("summary", 2), ("results", 4)):
        command("export", out, "--what", what, "--out", tmp_path / "table.csv")
        assert len(pd.read_csv(tmp_path / "table.csv")) == rows


def test_the_python_names(photos, benchmark_folder, tmp_path):
    assert list(inspect.signature(gcd_core.discover).parameters)[:2] == ["data", "out"]
    stages = set()
    (tmp_path / "labels.csv").write_text("image,label\nred00.png,red\nblue00.png,blue\ngreen00.png,green\n")
    run = gcd_core.discover(
        data=photos,
        out=str(tmp_path / "run"),
        labels=tmp_path / "labels.csv",
        hide=["green"],
        progress=lambda stage, done, total: stages.add(stage),
        k=4,
        lambda_=0.3,
        **QUICK,
    )
    assert isinstance(run, gcd_core.Run)
    assert (run.path, run.finished, run.settings["lambda"], run.summary["k"]) == (tmp_path / "run", True, 0.3, 4)
    assert "Training" in stages
    assert run.history["epoch"].tolist() == [0, 1, 2, 3]
    assert {"method", "k_estimated", "prediction_rule", "images", "labelled", "skipped", "fingerprint"} < set(
        run.summary
    )
    assert list(gcd_core.open_run(path=str(run.path)).predictions(edited=False))[:5] == COLUMNS
    table = gcd_core.predict(run=run.path, images=photos / "red/red00.png", device="cpu", progress=lambda *_: None)
    assert (list(table)[:6], table["category"].tolist()) == ([*COLUMNS, "fits_nothing"], ["red"])

    (tmp_path / "split.json").write_text('{"known_classes": ["blue", "green"]}')
    by_file = gcd_core.discover(benchmark_folder, tmp_path / "a", split_file=tmp_path / "split.json", **QUICK)
    by_count = gcd_core.discover(benchmark_folder, tmp_path / "b", known_classes=2, corrections=by_file.path, **QUICK)
    assert by_file.summary["fingerprint"] == by_count.summary["fingerprint"]
    with pytest.raises(gcd_core.GCDError):
        gcd_core.open_run(tmp_path)


@pytest.mark.parametrize("name", json.loads((EXPECTED / "defaults.json").read_text()))
def test_every_setting_is_still_accepted(name, tmp_path, capsys):
    settings = json.loads((EXPECTED / "defaults.json").read_text())[name] | TINY
    settings = {name: value for name, value in settings.items() if name not in ("novelty", "diffusion")}
    command("train", INPUTS / "wide", "--out", tmp_path / "run", "--dry-run", *flags(settings))
    plan = json.loads(capsys.readouterr().out)
    assert {"skipped", "duplicates", "k", "device", "seconds", "cache_bytes", "notes"} < set(plan)
    assert (plan["images"], plan["unlabelled"], plan["labelled"]) == (32, 24, {"green": 4, "red": 4})


def test_the_flags_of_train_sweep_and_import(benchmark_folder, tmp_path):
    model = ["--method", "ncgcd", "--preset", "short", "--k", 4, "--epochs", 1, "--seed", 1, "--backbone", "test_vit"]
    model += ["--image-size", 32, "--views", 2, "--device", "cpu", "--set", "weights=random", "--set", "hidden=8"]
    (tmp_path / "split.json").write_text('{"known_classes": [0, 1, 2]}')
    command("train", benchmark_folder, "--out", tmp_path / "a", "--known-classes", 3, "--hide", "red", *model)
    labelling = ["--split-file", tmp_path / "split.json", "--corrections", tmp_path / "a"]
    command("sweep", benchmark_folder, "--out", tmp_path / "s", "--grid", "beta=0,1", *labelling, *model)
    assert pd.read_csv(tmp_path / "s/results.csv")[["beta", "seed"]].to_numpy().tolist() == [[0, 1], [1, 1]]

    points, truth, labels = blobs()
    np.savez(tmp_path / "mine.npz", embeddings=points)
    np.save(tmp_path / "data.npy", points)
    (tmp_path / "labels.csv").write_text(
        "image,label\n" + "".join(f"{row},c{truth[row]}\n" for row in np.flatnonzero(labels >= 0))
    )
    more = [
        "--data",
        tmp_path / "data.npy",
        "--labels",
        tmp_path / "labels.csv",
        "--k",
        4,
        "--seed",
        2,
        "--device",
        "cpu",
    ]
    command("import", tmp_path / "mine.npz", "--out", tmp_path / "i", *more, "--set", "map_points=50")
    assert gcd_core.open_run(tmp_path / "i").predictions()["category"].value_counts().tolist() == [30] * 4


def test_the_exports(tmp_path, refusal):
    def export(name, *what):
        command("export", STORED / "run", "--out", tmp_path / name, *what)
        return (tmp_path / name).read_bytes()

    for what, column in {
        "predictions": "score",
        "categories": "cohesion",
        "classes": "accuracy",
        "history": "nc1",
    }.items():
        assert column in pd.read_csv(io.BytesIO(export("a.csv", "--what", what)))
        assert rb"\toprule" in export("a.tex", "--what", what)
    assert export("a.gif").startswith(b"GIF")
    assert export("a.html").startswith(b"<!doctype html>")
    assert {*COLUMNS, "x", "y", "embedding", "thumbnail"} <= set(pd.read_parquet(io.BytesIO(export("a.parquet"))))
    figures = refusal("export", STORED / "run", "--out", tmp_path / "a.svg", "--what", "?")
    assert all(
        name in figures for name in ("map", "accuracy", "classes", "confusion", "cosines", "nc1", "nc2", "nc3", "nc4")
    )


def test_the_flags_of_app(tmp_path, monkeypatch):
    launched = []
    monkeypatch.setattr(
        os, "execve", lambda _, words, environment: launched.extend([*words, environment["GCD_EXPLORER_RUNS"]])
    )
    command("app", "--runs", tmp_path, "--port", 8765, "--host", "127.0.0.1", "--allow", tmp_path)
    assert {"--server.port=8765", "--server.address=127.0.0.1", str(tmp_path)} < set(launched)


@pytest.mark.parametrize(
    ("page", "address", "words"),
    [
        ("evolution", {"run": "run", "epoch": "1", "focus": "0,1", "colour": "truth"}, "48 images"),
        ("categories", {"run": "run", "tab": "Cards"}, "Cohesion"),
        ("geometry", {"run": "demo:ncgcd", "epoch": "4", "focus": "1,5,8"}, "2,000 images"),
        ("matching", {"run": "auto", "tab": "Kept or dropped"}, "300 images"),
        ("shortcuts", {"run": "demo:shortcuts-cleargcd", "with": "demo:shortcuts-simgcd"}, "ClearGCD"),
        ("tradeoffs", {"sweep": "unfinished-sweep", "setting": "novelty"}, "2 of 4 runs done"),
        ("compare", {"run": "demo:ncgcd", "with": "demo:ncgcd-no-scm"}, "2,000 images"),
        ("tour", {"step": "3"}, ""),
        ("train", {}, "Your images"),
    ],
)
def test_the_addresses(page, address, words, tmp_path, monkeypatch):
    monkeypatch.setenv("GCD_EXPLORER_RUNS", str(shutil.copytree(STORED, tmp_path / "runs")))
    monkeypatch.setattr(st, "get_option", {"server.address": "127.0.0.1"}.get)
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=60).switch_page(f"pages/{page}.py")
    app.query_params.update(address)
    app.run()
    assert not app.exception
    assert not app.error
    assert words in " ".join(caption.value.replace("\\", "") for caption in app.caption)
    assert all(app.query_params[name] in (value, [value]) for name, value in address.items())
