"""Runs that format 2 stored open as they were seen, and take more work. The fixtures are never regenerated."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

import gcd_core
from gcd_core import Review
from tests.support import ROOT, contents

STORED = ROOT / "tests/fixtures/format-2"
SETTINGS = {"backbone": "test_vit", "weights": "random", "image_size": 64, "device": "cpu", "epochs": 3, "k": 6}
SETTINGS |= {"hidden": 8, "batch_size": 16, "frames": 1}
REVIEWED = ["auto", "simgcd", "auto-added", "simgcd-added", "auto-killed", "no-frozen-share"]


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(STORED, tmp_path / "project")


def expected(name):
    return pd.read_csv(STORED / f"expected/{name}.csv", index_col="image")


def shown(path):
    return gcd_core.open_run(path).predictions().set_index("image")


def categories(path):
    return shown(path)["category"].to_dict()


@pytest.mark.parametrize("name", REVIEWED)
def test_it_opens_as_it_was_seen_and_nothing_is_written(name):
    before, found, seen = contents(STORED / name), shown(STORED / name), expected(name)
    exact = ["category", "kind", "labelled", "checked"]
    assert found[exact].to_dict() == seen[exact].to_dict()
    scores = ["score"] if name == "no-frozen-share" else ["score", "confidence"]  # Its confidence was wrong.
    np.testing.assert_allclose(found[scores], seen[scores], atol=0.002)
    assert contents(STORED / name) == before


@pytest.mark.parametrize("name", ["auto", "simgcd"])
def test_the_spot_check_says_what_it_said(name):
    assert Review(STORED / name).accuracy() == pytest.approx(
        json.loads((STORED / "expected/accuracy.json").read_text())[name]
    )


@pytest.mark.parametrize("name", REVIEWED)
def test_every_step_is_undone_and_redone_exactly_and_the_old_files_stay(name, project):
    steps, before = (
        [column.dropna().to_dict() for _, column in expected(f"{name}-undone").items()],
        contents(project / name),
    )
    review = Review(project / name)
    review.answer({review.ask()[0]: "something else"})
    for step in steps:
        review.undo()
        assert categories(project / name) == step
    for step in steps[-2::-1]:
        Review(project / name).redo()
        assert categories(project / name) == step
    log = Review(project / name).run.path / "edits.json"
    kept = {path.with_name("edits-before-format-3.json") if path == log else path: was for path, was in before.items()}
    assert kept.items() <= contents(project / name).items()


@pytest.mark.parametrize("name", ["auto", "simgcd"])
def test_it_takes_answers_a_refinement_and_more_images_where_it_lies_now(name, project):
    review, checked = Review(project / name), expected(name).query("checked")["category"].to_dict()
    checked[review.ask()[0]] = "Trousers é"
    review.answer(dict([list(checked.items())[-1]]))
    review.refine("cpu")
    assert checked.items() <= categories(review.run).items()
    later = gcd_core.add(review.run, project / "more", project / "later", device="cpu")
    assert categories(review.run).items() < categories(later).items()
    assert Review(later).export(project / "sorted") == 0
    review.undo()
    review.undo()
    assert categories(review.run) == expected(name)["category"].to_dict()


def test_a_classifier_predicts_as_it_did(project):
    (project / "simgcd/edits.json").unlink()
    found = gcd_core.predict(project / "simgcd", project / "more", device="cpu").set_index("image")
    assert found["category"].to_dict() == expected("simgcd-unedited-predict")["category"].to_dict()


@pytest.mark.parametrize("method", ["auto", "simgcd"])
def test_a_killed_run_is_finished_with_its_previews_answers(method, project):
    run = gcd_core.discover(project / "photos", project / f"{method}-killed", method=method, **SETTINGS)
    found = run.predictions(edited=False).set_index("image")["category"]
    assert run.history["epoch"].tolist() == [0, 1, 2, 3]
    if method == "simgcd":
        assert (found == expected("simgcd-resumed")["category"]).mean() >= 0.98  # Processors round differently.
    else:
        seen = expected("auto-killed")
        assert (len(shown(run)), "footwear" in categories(run).values()) == (len(seen), True)
        assert seen.query("checked")["category"].to_dict().items() <= categories(run).items()
        for _ in range(5):
            Review(run).undo()
        assert (len(shown(run)), shown(run)["checked"].any()) == (96, False)


def test_a_migration_that_is_stopped_at_any_write_loses_nothing(project, monkeypatch):
    seen, fsync = expected("auto")["category"].to_dict(), os.fsync
    for writes in range(3):
        left = iter(range(writes))

        def until_stopped(file, left=left):
            if next(left, None) is None:
                raise KeyboardInterrupt
            fsync(file)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(os, "fsync", until_stopped)
            Review(project / "auto").undo()
        assert categories(project / "auto") == seen
    Review(project / "auto").undo()
    assert categories(project / "auto") == expected("auto-undone").iloc[:, 1].dropna().to_dict()


def test_a_photo_that_was_tagged_since_is_still_the_same(project):
    with (project / "photos/bag/bag-00.png").open("ab") as photo:
        photo.write(b"a keyword")
    assert Review(project / "auto").export(project / "sorted") == 0
    with pytest.raises(gcd_core.GCDError, match="already has all"):
        gcd_core.add(project / "auto", project / "photos")
