import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import gcd_core
from gcd_core.review import issues
from tests.support import QUICK, contents, write_images


def category_of(run, colour):
    return by_image(run)[f"unlabelled/{colour}11.png"]


def by_image(run):
    return run.predictions().set_index("image")["category"]


def test_edits_reach_the_export_but_not_the_models_output_and_undo_in_turn(run):
    original, stored = run.predictions(), (run.path / "predictions.csv").read_bytes()
    review = gcd_core.Review(run)
    review.rename(category_of(run, "blue"), " Sky  blue ")
    review.merge(category_of(run, "yellow"), "green")
    review.answer({"unlabelled/blue00.png": "Navy", "unlabelled/red11.png": "Sky blue"}, exceptions=True)
    review.exclude("unlabelled/red10.png")
    counts = gcd_core.open_run(run.path).predictions().groupby(["category", "kind"]).size().to_dict()
    assert counts == {("Navy", "novel"): 1, ("Sky blue", "novel"): 12, ("green", "known"): 24, ("red", "known"): 10}
    assert (run.path / "predictions.csv").read_bytes() == stored
    assert run.predictions(edited=False).equals(original)
    for _ in range(4):
        gcd_core.Review(run.path).undo()
    assert run.predictions().equals(original)


def test_two_tabs_lose_nothing(run):
    def exclude(name):
        gcd_core.Review(run.path).exclude(name)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(exclude, run.images["image"][:20]))
    assert len(run.predictions()) == 28


def test_retraining_uses_corrections_and_keeps_names(run, photos, tmp_path):
    yellow, review = category_of(run, "yellow"), gcd_core.Review(run)
    review.rename(category_of(run, "blue"), "Sky")
    review.rename("green", "Leaf")
    review.answer({"unlabelled/red11.png": "red"})
    review.exclude("unlabelled/red10.png")
    second = gcd_core.discover(photos, tmp_path / "second", corrections=run.path, **QUICK)
    assert second.manifest.known == ["Leaf", "Sky", "red"]
    assert second.predictions()["labelled"].sum() == 12 + 1 + 5
    assert by_image(second).equals(by_image(run))
    assert by_image(second)["unlabelled/yellow03.png"] == yellow
    third = gcd_core.discover(photos, tmp_path / "third", corrections=second.path, **QUICK)
    assert by_image(third).equals(by_image(run))


def test_prediction_uses_the_users_names_and_flags_strangers(run, tmp_path):
    gcd_core.Review(run).rename(category_of(run, "blue"), "Sky")
    gcd_core.Review(run).merge(category_of(run, "yellow"), "red")
    new = write_images(tmp_path / "new", lambda colour, number: f"{colour}/{number}.jpg", per_class=2, seed=7)
    Image.new("RGB", (40, 40), "magenta").save(new / "stranger.png")
    table = gcd_core.predict(shutil.move(run.path, tmp_path / "moved"), new).set_index("image")
    assert table["category"][:-3].tolist() == ["Sky", "Sky", "green", "green", "red", "red"]
    assert table["category"]["yellow/0.jpg"] == "red"
    assert table["fits_nothing"]["stranger.png"]
    assert table["kind"]["stranger.png"] == "fits nothing"
    assert np.mean(table["fits_nothing"]) < 0.5


def test_a_hidden_class_is_rediscovered_and_no_accuracy_is_claimed(photos, tmp_path):
    run = gcd_core.discover(photos, tmp_path / "run", hide=["red"], k=4, **QUICK)
    (row,) = issues.rediscovery(run.images["hidden"].to_numpy(), run.state).to_dict("records")
    assert (row["hidden class"], row["images"], row["rediscovered"]) == ("red", 6, True)
    assert (run.manifest.known, run.summary["all"]) == (["green"], None)


def test_labels_added_to_the_table_since_are_used_and_answers_outrank_them(photos, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text("image,label\nred00.png,red\nred01.png,red\ngreen00.png,green\n")
    first = gcd_core.discover(photos, tmp_path / "first", labels=table, **QUICK)
    gcd_core.Review(first).rename("red", "Tomato")
    gcd_core.Review(first).answer({"unlabelled/blue01.png": "Sky"})
    rows = "red00.png,red\nred01.png,odd\ngreen00.png,green\nred09.png,red\nyellow00.png,sun\nblue01.png,sea\n"
    table.write_text("image,label\n" + rows)
    second = gcd_core.discover(photos, tmp_path / "second", labels=table, corrections=first, **QUICK).predictions()
    assert second[second["labelled"]]["category"].tolist() == ["green", "Tomato", "odd", "Sky", "Tomato", "sun"]


def test_an_excluded_copy_stays_out_through_two_retrainings(photos, tmp_path):
    photos = shutil.copytree(photos, tmp_path / "photos")
    shutil.copy(photos / "red/red00.png", photos / "unlabelled/copy.png")
    run = gcd_core.discover(photos, tmp_path / "0", **QUICK)
    gcd_core.Review(run).exclude("unlabelled/copy.png")
    for name in "12":
        run = gcd_core.discover(photos, tmp_path / name, corrections=run, **QUICK)
        assert {"red/red00.png", "unlabelled/copy.png"} & set(run.predictions()["image"]) == {"red/red00.png"}


def test_a_corrected_run_resumes_without_its_parent(run, photos, tmp_path):
    def stop(stage, done, total):
        if stage == "Training" and done == 1:
            raise KeyboardInterrupt

    gcd_core.Review(run).answer({"unlabelled/blue00.png": "Sky"})
    with pytest.raises(KeyboardInterrupt):
        gcd_core.discover(photos, tmp_path / "child", corrections=run, progress=stop, **QUICK)
    shutil.rmtree(run.path)
    child = gcd_core.discover(photos, tmp_path / "child", corrections=run, **QUICK)
    assert by_image(child)["unlabelled/blue07.png"] == "Sky"


def test_a_trust_check_uses_the_current_names_and_a_retraining_gives_the_labels_back(run, photos, tmp_path):
    review = gcd_core.Review(run)
    review.rename("red", "Tomato")
    review.answer({"unlabelled/blue00.png": "Sky"})
    review.exclude("unlabelled/yellow00.png")
    before = contents(run.path)
    check = gcd_core.discover(photos, tmp_path / "check", corrections=run, hide=["Tomato", "Sky"], **QUICK)
    assert issues.rediscovery(check.images["hidden"].to_numpy(), check.state)["hidden class"].tolist() == [
        "Sky",
        "Tomato",
    ]
    assert (check.manifest.known, len(check.labels), contents(run.path)) == (["green"], 47, before)
    again = gcd_core.discover(photos, tmp_path / "again", corrections=check, **QUICK)
    assert again.manifest.known == ["Sky", "Tomato", "green"]


def test_new_images_free_k(photos, tmp_path):
    some = shutil.copytree(photos, tmp_path / "some", ignore=shutil.ignore_patterns("yellow*"))
    first = gcd_core.discover(some, tmp_path / "first", k=3, **QUICK)
    second = by_image(gcd_core.discover(photos, tmp_path / "second", corrections=first, **QUICK))
    assert set(second[second.index.str.contains("yellow")]).isdisjoint(by_image(first))
