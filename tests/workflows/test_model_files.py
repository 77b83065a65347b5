"""A model leaves its run as a .gcd or an .onnx file."""

import json
import shutil
import zipfile

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from PIL import Image

import gcd_core
from gcd_core import GCDError, Review
from gcd_core.analysis import overview
from gcd_core.cli import main
from tests.support import QUICK, TINY, blobs, picture, write_images

SETTINGS = {
    "auto": TINY | {"backbone": "test_vit+test_resnet"},
    "ncgcd": QUICK | {"method": "ncgcd", "int8": True, "framing": "centre"},
    "cleargcd": QUICK | {"method": "cleargcd"},
}


@pytest.fixture(scope="module")
def mixtures(tmp_path_factory):
    """Blends of two colours in odd sizes, so that many lie near a border."""
    folder, rng = tmp_path_factory.mktemp("mixtures"), np.random.default_rng(0)
    for number in range(40):
        one, other = (picture(colour, rng, 70) for colour in rng.choice(["red", "green", "blue", "yellow"], 2))
        Image.blend(one, other, rng.random()).crop((0, 0, *rng.integers(20, 70, 2))).save(folder / f"{number:02}.png")
    return folder


@pytest.mark.parametrize(("method", "taught"), [("auto", False), ("auto", True), ("ncgcd", False), ("cleargcd", False)])
def test_both_files_name_images_as_the_run_does(method, taught, photos, mixtures, tmp_path):
    review = Review(gcd_core.discover(photos, tmp_path / "run", k=4, **SETTINGS[method]))
    review.rename("red", "rød | <b>")
    if taught:
        review.answer({"unlabelled/blue00.png": "blue", "unlabelled/yellow00.png": "yellow"})
    expected = gcd_core.predict(review.run, mixtures)
    for suffix in ("gcd", "onnx"):
        assert main(["export", str(review.run.path), f"--out={tmp_path}/model.{suffix}"]) == 0
    shutil.rmtree(review.run.path)

    model = gcd_core.load_model(tmp_path / "model.gcd")
    columns = ["image", "category", "confidence"]
    assert model.predict(mixtures)[columns].equals(expected[columns])
    assert expected["category"].nunique() > 2 and r"rød \| \<b\>" in model.card
    np.testing.assert_allclose(np.linalg.norm(model.embed(mixtures), axis=1), 1, atol=1e-5)

    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    outputs = [session.run(None, {"pixels": np.asarray(Image.open(path))}) for path in sorted(mixtures.iterdir())]
    names = json.loads(session.get_modelmeta().custom_metadata_map["names"])
    assert [name.item() for name, _ in outputs] == expected["category"].tolist()
    assert [names[scores.argmax()] for _, scores in outputs] == expected["category"].tolist()

    with zipfile.ZipFile(tmp_path / "model.gcd") as archive:
        contents = [archive.read(name) for name in archive.namelist()] + [(tmp_path / "model.onnx").read_bytes()]
    for private in (str(photos), str(tmp_path), "blue00", "site-packages", "gcd_core/"):
        assert not any(private.encode() in content for content in contents), private


def test_a_model_starts_a_project_in_which_its_names_are_known_and_new_classes_are_found(tmp_path):
    points, truth, _ = blobs(k=4)
    review = Review(gcd_core.discover(points))
    review.answer({str(30 * index): name for index, name in enumerate(["ant", "bee", "cat", "dog"])})
    review.export(tmp_path / "model.gcd")
    points, truth, _ = blobs(k=6, seed=1)
    later = gcd_core.discover(points[truth > 0], tmp_path / "later", model=tmp_path / "model.gcd")
    assert "from a saved model" in overview.describe(later)
    with pytest.raises(GCDError, match="Leave out `k`"):
        gcd_core.discover(points, model=tmp_path / "model.gcd", k=3)
    assert gcd_core.discover(points[truth > 0], later.path, model=tmp_path / "model.gcd").finished
    (tmp_path / "model.gcd").unlink()

    table = later.predictions()
    assert table.groupby(truth[truth > 0])["category"].nunique().tolist() == [1] * 5
    assert table["category"][:90:30].tolist() == ["bee", "cat", "dog"]
    assert table["kind"][::30].tolist() == ["known"] * 3 + ["novel"] * 2
    assert not (table["labelled"] | table["checked"]).any()
    assert Review(later).answer({"90": "elk"}) == 29
    assert gcd_core.predict(later, np.eye(16)[[1, 4]])["category"].tolist() == ["bee", "elk"]


def test_a_project_of_images_from_the_command_line(photos, tmp_path, capsys):
    Review(gcd_core.discover(photos, k=4, **TINY)).export(tmp_path / "model.gcd")
    folder = write_images(tmp_path / "june", lambda colour, at: f"cam{at % 2}/{colour}{at}.png", seed=3)
    words = ["train", str(folder), f"--model={tmp_path}/model.gcd", "--class-level=0", f"--out={tmp_path}/run"]
    assert (main([*words, "--dry-run"]), main(words)) == (0, 0)
    counts = Review(tmp_path / "run").counts_by("folder 1")
    assert counts[["red", "green"]].to_numpy().tolist() == [[6, 6], [6, 6]]


def test_what_cannot_travel_or_be_loaded_is_explained(tmp_path, refusal):
    run = gcd_core.discover(blobs()[0], tmp_path / "run")
    assert "starts from pixels" in refusal("export", run.path, "--out", tmp_path / "a.onnx")
    Review(run).export(tmp_path / "a.gcd")
    content = (tmp_path / "a.gcd").read_bytes()
    for damaged in (b"", content[: len(content) // 2], content[:900] + b"xxxx" + content[904:]):
        (tmp_path / "b.gcd").write_bytes(damaged)
        with pytest.raises(GCDError, match="is damaged"):
            gcd_core.load_model(tmp_path / "b.gcd")
    with pytest.raises(GCDError, match="no model file"):
        gcd_core.load_model(tmp_path / "c.gcd")


def test_local_weights_stay_behind_and_are_asked_for(photos, tmp_path):

    torch.save(timm.create_model("test_vit", img_size=32, num_classes=0).state_dict(), tmp_path / "own.pth")
    Review(gcd_core.discover(photos, k=4, **TINY | {"weights": str(tmp_path / "own.pth")})).export(tmp_path / "a.gcd")
    with pytest.raises(GCDError, match="local weights"):
        gcd_core.load_model(tmp_path / "a.gcd")
    model = gcd_core.load_model(tmp_path / "a.gcd", weights=tmp_path / "own.pth")
    assert model.predict(picture("red", np.random.default_rng(0)))["category"].tolist() == ["red"]
