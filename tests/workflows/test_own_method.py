import os
import random
import shutil
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torchvision.transforms import v2

import gcd_core
from gcd_core import GCDError, jobs
from gcd_core.cli import main
from gcd_core.learn.backbone.loading import load_backbone
from gcd_core.methods import NCGCD, Method, Readout
from gcd_core.settings import catalogue
from tests.support import QUICK, ROOT, blobs, flags, python, write_vectors


@pytest.fixture
def data(tmp_path):
    return write_vectors(tmp_path / "data.npz")


@pytest.fixture
def file(tmp_path):
    """A copy of the example that leaves a mark whenever it is imported."""
    path = tmp_path / "mine.py"
    path.write_text(
        (ROOT / "examples/my_method.py").read_text() + f"open({str(tmp_path / 'imported')!r}, 'w').close()\n"
    )
    return path


def test_the_example_is_short():
    assert len((ROOT / "examples/my_method.py").read_text().splitlines()) < 40


def test_a_file_trains_sweeps_against_ours_and_exports(file, data, tmp_path):
    grid = [f"--grid=method=ncgcd,{file}:MyMethod", "--grid=pull=1,2", "--seeds=0,1"]
    assert main(["sweep", str(data), f"--out={tmp_path}/sweep", *grid, *flags(QUICK)]) == 0
    assert main(["export", f"{tmp_path}/sweep", "--what=paper", f"--out={tmp_path}/table.csv"]) == 0
    table = pd.read_csv(tmp_path / "table.csv")
    assert table["Method"].tolist() == ["NC-GCD", "My method (pull = 1)", "My method (pull = 2)"]
    assert set(table["data All"]) == {"100.0 ± 0.0"}


def test_a_run_never_imports_its_method(file, data, tmp_path):
    run = gcd_core.discover(data, tmp_path / "run", method=f"{file}:MyMethod", pull=2, **QUICK)
    assert (run.summary["all"], run.settings["pull"]) == (1, 2)
    (tmp_path / "imported").unlink()
    predict = ["-m", "gcd_core", "predict", run.path, data, "--out", tmp_path / "new.csv"]
    assert "never loads code by itself" in python(*predict).stderr
    with pytest.raises(GCDError, match="installed methods only"):
        jobs.dry_run(["train", str(data), "--out=unused", f"--set=method={file}:MyMethod"])
    assert not (tmp_path / "imported").exists()
    table = gcd_core.predict(run, blobs()[0] * 2, method=f"{file}:MyMethod")
    assert table["category"].value_counts().tolist() == [30] * 4


def test_results_of_changed_code_are_not_passed_off_as_new(file, data, tmp_path):
    for train in (gcd_core.discover, gcd_core.sweep):
        train(data, tmp_path / train.__name__, method=f"{file}:MyMethod", seed=0, **QUICK)
    file.write_text(file.read_text().replace("settings.pull *", "2 * settings.pull *"))
    for train in (gcd_core.discover, gcd_core.sweep):
        with pytest.raises(GCDError, match="other code for mine"):
            train(data, tmp_path / train.__name__, method=f"{file}:MyMethod", seed=0, **QUICK)


def test_a_class_adds_a_term_to_ours_and_keeps_its_rounds(data):
    class Spread(NCGCD):
        def losses(self, batch):
            return super().losses(batch) | {"spread": self.embed(batch.features).mean(dim=0).square().sum()}

    run = gcd_core.discover(data, method=Spread, **QUICK)
    assert (run.method_info.title, run.rounds) == ("Spread", [0, 1, 3])
    assert (run.history["loss_spread"][1:] > 0).all()


def test_an_entry_point_is_an_installed_method(file, data, tmp_path, monkeypatch):
    package = tmp_path / "site/theirs-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[gcd_explorer.methods]\ntheirs = their_module:MyMethod\nauto = os:path\n"
    )
    shutil.copy(file, tmp_path / "site/their_module.py")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert catalogue.installed()[-2:] == ["auto", "theirs"]
    assert not (tmp_path / "imported").exists()
    run = gcd_core.discover(data, method="theirs", **QUICK)
    assert (run.settings["method"], len(gcd_core.predict(run, data))) == ("theirs", 120)


def test_faults_in_a_method_get_one_line(file, data, tmp_path, refusal):
    def fault(reference):
        return refusal("train", data, "--out", tmp_path / "run", "--method", reference)

    (tmp_path / "broken.py").write_text("def (")
    assert "no file at" in fault(f"{tmp_path}{os.sep}gone.py:A")
    assert "no class named 'Other'" in fault(f"{file}:Other")
    assert "FILE.py:Class" in fault(file)
    assert "not a method" in fault(f"{file}:Batch")
    assert "SyntaxError" in fault(f"{tmp_path}/broken.py:A")

    class Noise(NCGCD):
        def read_out(self, features):
            return Readout(features.numpy(), np.full(len(features), -1))

    for method, words in ((Noise, "a cluster from 0 to 3"), (Method, "no parameters")):
        with pytest.raises(GCDError, match=words):
            gcd_core.discover(data, method=method, **QUICK)


class Reading(NCGCD):
    """Keeps what its batches held."""

    batches: ClassVar[list] = []

    class Settings(NCGCD.Settings):
        grey: int = 0

    def losses(self, batch):
        self.batches.append((batch.ids, batch.features.detach(), batch.patches().detach()))
        return super().losses(batch)


class Blind(Reading):
    def augment(self, image):
        return Image.new("L", (9, 9), self.settings.grey)


@pytest.mark.parametrize("views", [2, "fresh"])
def test_a_method_brings_its_augmentation(photos, views):
    def commonest_view(grey):
        Reading.batches.clear()
        gcd_core.discover(photos, method=Blind, grey=grey, views=views, k=4, record="final", **QUICK | {"epochs": 1})
        rows, counts = Reading.batches[0][1].round(decimals=3).unique(dim=0, return_counts=True)
        assert counts.max() == (32 if views == "fresh" else 16)  # Of two cached views, one is the clean one.
        return rows[counts.argmax()]

    assert not torch.equal(commonest_view(0), commonest_view(200))


def test_random_transforms_are_seeded_and_an_unseeded_one_is_refused(photos, data):
    class Jittered(NCGCD):
        def augment(self, image):
            return v2.ColorJitter(0.5)(image).rotate(random.random() + np.random.random())

    class Unseeded(NCGCD):
        def augment(self, image):
            return image.rotate(np.random.default_rng().uniform(0, 360))

    state, quick = random.getstate(), QUICK | {"k": 4, "epochs": 1, "record": "final"}
    first, second = (gcd_core.discover(photos, method=Jittered, **quick).history for _ in range(2))
    assert first.equals(second) and random.getstate() == state
    with pytest.raises(GCDError, match="two results from one seed"):
        gcd_core.discover(photos, method=Unseeded, **quick)
    with pytest.raises(GCDError, match="feature vectors have none"):
        gcd_core.discover(data, method=Jittered, **quick)


@pytest.mark.parametrize("views", [2, "fresh"])
def test_a_method_reads_the_patch_tokens_that_enter_the_last_block(photos, views):
    Reading.batches.clear()
    gcd_core.discover(photos, method=Blind, grey=90, views=views, k=4, record="final", **QUICK | {"epochs": 1})
    backbone = load_backbone("test_vit", 32, "random")
    pixels = (torch.full((1, 3, 32, 32), 90.0) - backbone.mean) / backbone.std
    (entering,) = backbone.model.forward_intermediates(pixels, [-2], output_fmt="NLC", intermediates_only=True)
    expected = (entering - entering.mean(2, keepdim=True)) / (entering.var(2, False, keepdim=True) + 1e-6).sqrt()
    patches = Reading.batches[0][2]
    assert patches.shape == (32, 4, 64)
    assert ((patches - expected).abs().amax(dim=(1, 2)) < 0.01).sum() == (32 if views == "fresh" else 16)
    with pytest.raises(GCDError, match="reads patch tokens"):
        gcd_core.discover(photos, method=Reading, views=views, blocks=0, k=4, **QUICK)
