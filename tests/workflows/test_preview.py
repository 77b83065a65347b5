"""A run can be reviewed from its preview, and keeps all that was said."""

import pytest

import gcd_core
from gcd_core import GCDError, Review
from gcd_core.workflows import preview
from tests.support import QUICK


@pytest.fixture
def train(photos, tmp_path, monkeypatch):
    """Trains, and calls `meanwhile` with the unfinished run as soon as there is a preview."""
    monkeypatch.setattr(preview, "_WORTH_IT", 0)
    monkeypatch.setattr(preview, "_GRID", 2)
    monkeypatch.setenv("GCD_EXPLORER_CACHE", str(tmp_path / "cache"))

    def run(meanwhile):
        def progress(stage, done, total):
            if stage == preview.STAGE:
                meanwhile(gcd_core.open_run(tmp_path / "run"))

        return gcd_core.discover(photos, tmp_path / "run", k=4, progress=progress, **QUICK | {"image_size": 64})

    return run


def category_of(run, colour):
    table = run.predictions()
    (name,) = set(table["category"][table["image"].str.contains(colour)])
    return name


def test_answers_names_and_exclusions_outlast_the_preview(train):
    reviews = []

    def meanwhile(run):
        table = run.predictions()
        assert (run.finished, table.attrs, len(table)) == (False, {"preview": True}, 48)
        review = Review(run)
        with pytest.raises(GCDError, match="still training"):
            review.refine()
        nameless = [colour for colour in ("green", "blue", "yellow") if category_of(run, colour).startswith("new")]
        first, second = (table["image"][table["image"].str.contains(colour)].tolist() for colour in nameless[:2])
        review.rename(category_of(run, nameless[0]), "moss")
        review.rename("moss", "lichen")
        review.answer({second[0]: "lemon"})
        review.rename("red", "cherry")
        review.exclude(first[0])
        reviews.extend([review, review.run, nameless, second[0]])

    run = train(meanwhile)
    review, stale, nameless, answered = reviews
    table = run.predictions()
    assert [category_of(run, colour) for colour in (*nameless[:2], "red")] == ["lichen", "lemon", "cherry"]
    assert (table.attrs, len(table), table["image"][table["checked"]].tolist()) == ({}, 47, [answered])
    Review(stale).answer({answered: "lime"})
    assert category_of(run, nameless[1]) == "lime"
    review.undo()
    review.undo()
    assert (len(run.predictions()), category_of(run, "red")) == (48, "red")


def test_a_merge_into_a_known_class_and_a_split_carry_over(train):
    parts = []

    def meanwhile(run):
        review, name = Review(run), category_of(run, "yellow")
        review.rename(name, "sunny")
        review.merge("red", "sunny")
        parts.append(review.split(category_of(run, "blue")))

    run = train(meanwhile)
    assert category_of(run, "red") == category_of(run, "yellow") == "sunny"
    assert run.state.names[run.manifest.known.index("red")] == "sunny"
    assert parts[0].replace("new", "preview") in set(run.predictions()["category"])


def test_a_preview_changes_nothing_in_the_run_and_a_full_cache_needs_none(train, photos, tmp_path):
    first = train(lambda run: None)
    again = gcd_core.discover(photos, tmp_path / "again", k=4, **QUICK | {"image_size": 64})
    assert (first.has("preview/summary.json"), again.has("preview/summary.json")) == (True, False)
    assert first.predictions().equals(again.predictions())
