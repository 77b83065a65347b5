import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import gcd_core
from gcd_core import GCDError
from gcd_core.data.dataset import TrainingSet
from gcd_core.learn import trainer
from gcd_core.learn.encoders import build_encoder
from gcd_core.learn.methods import cms
from gcd_core.learn.methods.base import Batch, Task
from gcd_core.learn.registry import BUILT_IN, resolve
from gcd_core.learn.trainer import draw_batches, steps_per_epoch
from gcd_core.support.progress import silent
from tests.support import QUICK, TINY, blobs, contents, write_images, write_vectors

TRAINED = [name for name in BUILT_IN if "lr" in BUILT_IN[name].Settings.by_name()]


def train(data, out, method="ncgcd", **settings):
    return gcd_core.discover(data, out, method=method, **{**(QUICK if method in TRAINED else TINY), **settings})


@pytest.mark.parametrize("method", BUILT_IN)
def test_every_method_sorts_four_colours_and_repeats_itself(method, benchmark_folder, tmp_path):
    first, again = (train(benchmark_folder, tmp_path / name, method, known_classes=2) for name in "ab")
    # Here the whole image is the class, so SVA's patches are no background, and mislead by design.
    scored = (
        train(benchmark_folder, tmp_path / "c", method, known_classes=2, sva=False) if method == "cleargcd" else first
    )
    assert scored.summary["all"] > 0.8
    assert first.epochs == list(range(first.settings["epochs"] + 1))
    assert (first.path / "predictions.csv").read_bytes() == (again.path / "predictions.csv").read_bytes()
    np.testing.assert_array_equal(
        first.snapshot(first.epochs[-1]).positions, again.snapshot(first.epochs[-1]).positions
    )


@pytest.mark.parametrize("method", TRAINED)
def test_scrambled_truth_changes_no_prediction(method, tmp_path):
    points, truth, labels = blobs(noise=0.35)
    scrambled = np.where(labels < 0, np.random.default_rng(0).integers(0, 7, len(truth)), truth)
    runs = []
    for name, hidden in (("true", truth), ("scrambled", scrambled)):
        np.savez(tmp_path / f"{name}.npz", features=points, labels=labels, truth=hidden)
        patching = {"sva": False} if method == "cleargcd" else {}
        runs.append(train(tmp_path / f"{name}.npz", tmp_path / name, method, k="auto", **patching))
    pd.testing.assert_frame_equal(*(run.predictions() for run in runs))
    assert runs[0].summary["all"] > runs[1].summary["all"]


@pytest.mark.parametrize("method", ["ncgcd", "cleargcd"])
def test_moving_novel_images_between_class_folders_changes_no_prediction(method, tmp_path):
    def scrambled(colour, number):
        folder = colour if colour in ("blue", "green") else ("red", "yellow")[number % 2]
        return f"{folder}/{colour}{number:02d}.png"

    tables = []
    for name, place in (("true", lambda colour, number: f"{colour}/{colour}{number:02d}.png"), ("mixed", scrambled)):
        run = train(write_images(tmp_path / name, place), tmp_path / f"{name}-run", method, known_classes=2)
        tables.append(run.predictions().assign(image=lambda table: table["image"].str.split("/").str[1]))
    pd.testing.assert_frame_equal(*(table.sort_values("image", ignore_index=True) for table in tables))


def test_the_order_and_names_of_the_input_do_not_matter(tmp_path):
    points, _, labels = blobs(noise=0.35)
    tables = []
    for name, order in (("sorted", np.arange(120)), ("shuffled", np.random.default_rng(0).permutation(120))):
        np.savez(tmp_path / f"{name}.npz", features=points[order], labels=labels[order])
        table = train(tmp_path / f"{name}.npz", tmp_path / name, k=4).predictions()
        tables.append(table.assign(image=order[table["image"].astype(int)]).sort_values("image", ignore_index=True))
    pd.testing.assert_frame_equal(*tables)


def test_the_two_output_files(photos, tmp_path):
    before = contents(photos)
    run = train(photos, tmp_path / "run")
    table, summary = pd.read_csv(run.path / "predictions.csv"), json.loads((run.path / "summary.json").read_text())
    assert list(table) == ["image", "category", "kind", "labelled", "score"]
    assert table.set_index("image").loc["unlabelled/red11.png"].tolist()[:3] == ["red", "known", False]
    assert set(table["kind"][table["image"].str.contains("blue|yellow")]) == {"novel"}
    assert table["labelled"].sum() == 12
    assert [summary[name] for name in ("k", "k_estimated", "all", "old", "new")] == [4, True, None, None, None]
    assert contents(photos) == before


def test_what_is_recorded_does_not_change_what_is_learned(tmp_path):
    data = write_vectors(tmp_path / "data.npz", noise=0.4)
    runs = [train(data, tmp_path / record, record=record) for record in ("full", "measures", "final")]
    assert len({(run.summary["all"], round(run.summary["nc1"], 6)) for run in runs}) == 1
    assert [len(run.history) for run in runs] == [4, 4, 1]


def test_alignment_collapses_classes_and_its_switches_work(tmp_path):
    data = write_vectors(tmp_path / "data.npz", noise=0.2)
    on = train(data, tmp_path / "on", epochs=12, warmup=2)
    off = train(data, tmp_path / "off", epochs=12, unsupervised_alignment=False, supervised_alignment=False)
    assert on.summary["nc1"] < min(on.history["nc1"][0] / 5, off.summary["nc1"])
    assert (on.history["loss_etf_unsupervised"][1:] > 0).tolist() == [False] * 2 + [True] * 10
    assert not off.history.filter(like="loss_etf").iloc[1:].to_numpy().any()


def test_k_above_the_feature_width_still_has_a_simplex(tmp_path):
    run = train(write_vectors(tmp_path / "data.npz", width=4), tmp_path / "run", k=9)
    np.testing.assert_allclose(run.snapshot(3).prototype_cosines, (9 * np.eye(9) - 1) / 8, atol=2e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"views": "fresh", "blocks": 2},
        {"views": "fresh", "method": "cleargcd", "base": "legogcd"},
        {"views": 1},
        {"blocks": 2, "method": "cleargcd", "int8": True},
        {"blocks": 0, "method": "simgcd"},
        {"preset": "paper", "readout": "prototypes", "epochs": 6},
    ],
)
def test_other_ways_to_train(settings, benchmark_folder, tmp_path):
    run = train(benchmark_folder, tmp_path / "run", known_classes=2, **settings)
    assert run.summary["all"] > 0.6
    table = gcd_core.predict(run, write_images(tmp_path / "new", lambda colour, at: f"{colour}{at}.png", 3, seed=5))
    assert table["category"][table["image"].str.startswith("blue")].mode().tolist() == ["blue"]


@pytest.mark.parametrize(
    ("settings", "words"), [({"cache_gb": 0}, "over the budget"), ({"backbone": "test_resnet"}, "no plain")]
)
def test_a_head_only_run_says_so(settings, words, photos, tmp_path):
    assert words in train(photos, tmp_path / "run", k=4, **settings).manifest.notes[0]


def test_the_papers_estimate_of_k_is_the_largest_of_six(photos, tmp_path):
    run = train(photos, tmp_path / "run", k_estimator="paper", batch_size=48, record="final")
    best = run.k_evidence.loc[run.k_evidence.groupby("epoch")["score"].idxmax()]
    assert best["epoch"].tolist() == [5, 10, 15, 20, 25, 30]
    assert run.summary["k"] == best["k"].max()


def test_a_long_tail_one_labelled_image_and_no_novel_class(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    for path in [*data.glob("*/blue*"), *data.glob("*/yellow*"), *data.glob("*/green0[1-9]*")]:
        path.unlink()
    run = train(data, tmp_path / "run", k=2)
    table = run.predictions()
    assert (table["category"] == table["image"].str.extract("(red|green)")[0]).all()
    assert set(table["kind"]) == {"known"}


@pytest.mark.parametrize("method", TRAINED)
@pytest.mark.parametrize("rows", [[1, 3, 70, 100], [0, 2, 30, 32], [70, 71, 100, 101], [0, 0]])
def test_batches_that_lack_a_kind_of_image_give_finite_gradients(method, rows):
    points, _, labels = blobs()
    model = resolve({"method": method, "hidden": 16}).build(Task(labels, 4, 16, True))
    with torch.no_grad():
        model.observe(0, torch.tensor(points))
    ids = torch.tensor(rows * 2)
    features = torch.tensor(points[ids], requires_grad=True)
    total = sum(model.losses(Batch(ids, features, torch.tensor(labels[ids]), epoch=50)).values())
    total.backward()
    assert total.isfinite()
    assert features.grad.isfinite().all()


def test_a_nan_stops_the_run_names_the_term_and_keeps_the_last_epoch(photos, tmp_path, monkeypatch):
    real, calls = cms.supervised_contrastive, iter(range(99))
    monkeypatch.setattr(cms, "supervised_contrastive", lambda *given: real(*given) * (1 if next(calls) < 7 else np.nan))
    with pytest.raises(GCDError, match=r"'contrastive_supervised' became NaN or infinite in epoch 3"):
        train(photos, tmp_path / "run", k=4)
    assert gcd_core.open_run(tmp_path / "run").epochs == [0, 1, 2]


def test_half_of_a_batch_is_labelled():
    labels = np.where(np.arange(10_000) < 500, 0, -1)
    batches = draw_batches(labels, 78, 128, np.random.default_rng(0))
    assert batches.shape == (78, 128)
    assert (labels[batches] >= 0).mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("method", ["auto", "simgcd"])
def test_frames_within_an_epoch_change_nothing_that_is_learned(method, tmp_path):
    points, _, labels = blobs()
    settings = {"labels": labels, "method": method, "k": 4, "epochs": 2, "batch_size": 15, "hidden": 16}
    plain, framed = (gcd_core.discover(points, tmp_path / str(n), frames=n, **settings) for n in (1, 4))
    assert (plain.frames, framed.frames, framed.epochs) == ([0, 1, 2], [0, 0.25, 0.5, 0.75, 1, 1.5, 2], [0, 1, 2])
    np.testing.assert_array_equal(plain.embedding, framed.embedding)
    assert len({framed.measures(frame)["nc1"] for frame in framed.frames}) == 7


def test_a_large_set_is_sampled_and_its_cheaper_read_outs_change_no_result(tmp_path, monkeypatch):
    assert [steps_per_epoch(resolve({}).settings, images) for images in (100, 2_000, 70_000)] == [8, 15, 128]
    assert steps_per_epoch(resolve({"method": "ncgcd"}).settings, 70_000) == 546
    points, _, labels = blobs()
    settings = {"labels": labels, "k": 4, "epochs": 2, "hidden": 16}
    usual = gcd_core.discover(points, tmp_path / "usual", **settings)
    monkeypatch.setattr("gcd_core.learn.methods.auto._LARGE", 10)
    large = gcd_core.discover(points, tmp_path / "large", **settings)
    assert large.predictions().equals(usual.predictions())
    assert (large.category_at(1) == usual.category_at(1)).mean() > 0.95


def test_a_first_step_that_overflows_leaves_no_momentum(monkeypatch):
    """As in float16, where the loss scale starts too high and the first steps are skipped."""
    monkeypatch.setattr(trainer, "loss_scaler", lambda device: torch.amp.GradScaler("cpu", init_scale=float("inf")))
    points, _, labels = blobs()
    recipe = resolve({"method": "simgcd", "hidden": 8, "device": "cpu"})
    data = TrainingSet([None] * 120, list(map(str, range(120))), labels, points[:, None])
    encoder, _ = build_encoder(data, recipe.settings, torch.device("cpu"), silent)
    encoder.start()
    method = recipe.build_on(encoder, 4)
    with torch.no_grad():
        method.observe(0, encoder.frozen)
    training = trainer.Trainer(encoder, method, recipe.settings)
    before = [tensor.clone() for tensor in training.parameters.values()]
    encoder.prepare(4, patched=False)
    training.train_epoch(0)
    assert all(map(torch.equal, before, training.parameters.values()))
    assert not any(state.get("momentum_buffer") is not None for state in training.optimiser.state.values())


def test_selex_is_the_same_whatever_the_order_of_the_files():
    points, _, labels = blobs(noise=0.4)
    order = np.random.default_rng(0).permutation(len(points))
    settings = {"method": "selex", "k": 4, "epochs": 3, "level_epochs": 1, "hidden": 16, "record": "final"}
    sorted_, shuffled = (gcd_core.discover(points[rows], labels=labels[rows], **settings) for rows in (..., order))
    assert sorted_.predictions()["category"][order].tolist() == shuffled.predictions()["category"].tolist()


def test_simgcd_keeps_its_classes_where_frozen_features_lie_in_a_narrow_cone():
    points, truth, _ = blobs(k=8, per_class=40, width=64, noise=0.15)
    views = 0.5 + points[:, None] + np.random.default_rng(0).normal(0, 0.03, (len(points), 2, 64))
    settings = {"labels": truth, "known_classes": 4, "method": "simgcd", "record": "final", "hidden": 256}
    centred, plain = (gcd_core.discover(views, centred=on, **settings).summary["all"] for on in (True, False))
    assert centred > 0.9 > 0.6 > plain
