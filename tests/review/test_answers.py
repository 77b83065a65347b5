import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import gcd_core
from gcd_core import GCDError, Review
from gcd_core.analysis.names import LEFT_OUT, categories_of
from gcd_core.cluster.model import CategoryModel
from gcd_core.export.maps import View, maps
from gcd_core.review import cards, edits
from gcd_core.review.labels import ReviewState
from tests.support import QUICK, ROOT, blobs, contents


def result(review):
    return review.run.predictions()["category"].tolist()


def truth(image):
    return f"c{int(image) // 30}"


def test_one_answer_names_its_category_and_no_other(review):
    before, stored = result(review), contents(review.run.path)
    assert review.answer({"65": " red  fox "}) == 29
    assert result(review) == [*before[:60], *["red fox"] * 30, *before[90:]]
    table = review.run.predictions()
    assert table["checked"].tolist() == [row == 65 for row in range(180)]
    assert (table["confidence"][[0, 65]].tolist(), table["confidence"][90:].max()) == ([1, 1], 0)
    assert table["confidence"][60:90].min() > 0.5
    assert review.run.predictions(edited=False)["category"].tolist() == before
    assert all(path.read_bytes() == was for path, was in stored.items() if not path.name.endswith(".lock"))


def test_questions_seek_the_unseen_categories_first_and_never_repeat(review):
    asked = review.ask(4)
    assert sorted(map(truth, asked)) == ["c2", "c3", "c4", "c5"]
    review.answer({image: truth(image) for image in asked})
    assert result(review) == list(map(truth, range(180)))
    review.not_sure("100")
    review.exclude(["101"])
    rest = review.ask(1000)
    assert sorted(rest) == sorted(set(map(str, range(180))) - {*asked, "0", "1", "30", "31", "100", "101"})


def test_a_class_that_the_model_swallowed_gathers_its_images():
    points, _, labels = blobs(k=4)
    review = Review(gcd_core.discover(points, labels=labels, k=3, method="ss-kmeans"))
    for _ in range(4):
        review.answer({image: int(image) // 30 for image in review.ask()})
    assert result(review) == [str(row // 30) for row in range(120)]


def test_names_are_matched_whatever_their_case_and_an_excluded_category_frees_its_name(review):
    review.answer({"60": "Banana"})
    review.answer({"61": "banana", "90": "Cafe\u0301", "91": "CAFÉ"})
    assert {result(review)[row] for row in (60, 61, 90, 91)} == {"Banana", "Cafe\u0301"}
    review.exclude(map(str, range(60, 90)))
    review.rename(result(review)[120], "Banana")
    assert result(review)[120:150] == ["Banana"] * 30


def test_a_merge_keeps_the_name_that_a_person_gave(review):
    review.rename(result(review)[60], "Lemon")
    review.merge("c0", "Lemon")
    review.merge("c1", result(review)[90])
    assert result(review)[:120] == ["Lemon"] * 30 + ["c1"] * 30 + ["Lemon"] * 30 + ["c1"] * 30
    review.rename("c1", "lemon")
    assert set(result(review)[:120]) == {"Lemon"}


def test_a_split_leaves_the_labelled_images_and_an_answer_names_a_merged_nameless_category(review):
    review.merge(result(review)[60], "c0")
    name = review.split("c0")
    assert result(review)[:90] == ["c0"] * 30 + ["c1"] * 30 + [name] * 30
    review.merge("c1", "c0")
    review.split("c0")
    assert [result(review)[row] for row in (0, 1, 30, 31)] == ["c0"] * 4
    review.merge(result(review)[120], result(review)[150])
    review.answer({"125": "both"})
    assert set(result(review)[120:]) == {"both"}


def test_an_exception_leaves_a_nameless_category_without_taking_it_along(review):
    before = result(review)
    review.answer({"70": "c0"}, exceptions=True)
    assert np.mean(np.array(result(review)[60:90]) == before[60]) >= 0.75


def test_cuts_are_nested_keep_names_apart_and_undo_in_turn(review):
    before = result(review)
    counts = []
    for k in (1, 3, 5, 6, 9):
        review.cut(k)
        counts.append(len(set(result(review))))
        assert (result(review)[0], result(review)[30]) == ("c0", "c1")
    assert counts == sorted(counts)
    assert counts[3:] == [6, 9]
    review.undo()
    assert result(review) == before
    review.undo()
    assert len(set(result(review))) == counts[2]
    drawing = cards.tree_drawing(review.run.model, review.run.state)
    assert [branch[2] for branch in drawing["branches"]] == list(range(drawing["finest"], 1, -1))


@pytest.mark.parametrize("order", [1, -1])
def test_contrary_answers_inside_one_group_divide_it_in_either_order(review, order):
    review.merge(result(review)[60], result(review)[90])
    for image, name in [("67", "cat"), ("97", "dog")][::order]:
        review.answer({image: name})
    assert result(review)[60:120] == ["cat"] * 30 + ["dog"] * 30


@pytest.mark.parametrize("order", [1, -1])
def test_so_they_do_in_a_group_that_the_model_made(order):
    review = Review(gcd_core.discover(blobs(k=3)[0], k=2, epochs=0))
    first, second = np.flatnonzero(pd.Series(result(review)[::30]).duplicated(keep=False)) * 30
    for row, name in [(first + 7, "cat"), (second + 7, "dog")][::order]:
        review.answer({str(row): name})
    assert (result(review)[first : first + 30], result(review)[second : second + 30]) == (["cat"] * 30, ["dog"] * 30)


def test_refining_keeps_the_runs_settings_and_trains_nothing():
    settings = {"duplicates": False, "whitening": False, "frozen_share": 0.25}
    review = Review(gcd_core.discover(blobs()[0], k=4, epochs=1, **settings))
    review.refine()
    assert (settings | {"epochs": 0}).items() <= review.run.training(review.run.state.refinement).settings.items()


def test_a_run_that_gives_the_frozen_features_no_weight_is_as_sure_and_takes_more_images():
    points, _, labels = blobs()
    runs = [gcd_core.discover(points, labels=labels, k=4, epochs=1, frozen_share=share) for share in (0, 0.5)]
    assert [run.predictions()["confidence"][:60].min() > 0.8 for run in runs] == [True, True]
    later = gcd_core.add(runs[0], blobs(k=5, per_class=10, seed=1)[0]).predictions()["category"]
    assert later[120:].tolist() == np.repeat([*later[:120:30], "new 3"], 10).tolist()


@pytest.mark.parametrize("method", ["auto", "simgcd", "ncgcd"])
def test_confirming_a_name_leaves_predict_as_it_was(method):
    (points, _, labels), more = blobs(noise=0.35), blobs(per_class=75, noise=0.35, seed=1)[0]
    review = Review(gcd_core.discover(points, labels=labels, k=4, method=method, epochs=20, hidden=16, map_points=50))
    before = gcd_core.predict(review.run, more).drop(columns="confidence")
    assert before["category"].nunique() > 1
    assert review.answer({"1": result(review)[1]}) == 0
    assert gcd_core.predict(review.run, more).drop(columns="confidence").equals(before)


def test_the_map_shows_the_names_that_answers_gave(review):
    review.answer({"60": "fox", "90": "fox"})
    review.rename("c0", "hen")
    review.answer({"121": "owl"}, exceptions=True)
    review.exclude(["150"])
    shown, table = categories_of(review.run), review.run.predictions().set_index("image")
    on_map = pd.Series(np.array(shown.names)[shown.at(review.run.epochs[-1])], review.run.index)
    assert on_map.drop("150").to_dict() == table["category"].drop("150").to_dict()
    assert (on_map["150"], on_map["121"], shown.prototype[shown.names.index("owl")]) == (LEFT_OUT, "owl", -1)
    assert sum(name.startswith("fox, prototype ") for name in shown.prototype_names) == 2
    assert "owl" in [trace.name for trace in maps(review.run, review.run.epochs[-1:], View("category")).data]


def test_a_piece_that_refining_cuts_off_keeps_its_name(tmp_path, monkeypatch):
    monkeypatch.setattr("gcd_core.cluster.params.SETTLED", 2)  # Or else its images would not be cut off at all.
    points, truth, _ = blobs(k=5)
    points[120:] += 0.4 * np.eye(16)[3]  # The last class is the nearest to another, and too small to be typical.
    points, truth = points[:130], truth[:130]
    review = Review(gcd_core.discover(points, tmp_path / "run", k=4, epochs=1))
    for number in range(1, 5):
        review.rename(f"new {number}", f"kind {number}")
    before = review.run.predictions()["category"]
    assert (before.nunique(), before.groupby(truth).nunique().max()) == (4, 1)
    review.refine()
    assert review.run.model.k > 4
    assert review.run.predictions()["category"].tolist() == before.tolist()


def test_answers_given_during_a_refinement_and_in_other_tabs_are_kept(review):
    review.answer({"60": "c2"})
    began = threading.Event()

    def tab(row):
        assert began.wait(60)
        Review(review.run.path).answer({str(row): truth(row)})

    with ThreadPoolExecutor(3) as pool:
        tabs = [pool.submit(tab, row) for row in (90, 120, 150)]
        review.refine(progress=lambda *_: (began.set(), [each.result() for each in tabs]))
    assert result(review) == list(map(truth, range(180)))
    assert gcd_core.predict(review.run.path, blobs(k=6, per_class=1, seed=5)[0])["category"].tolist() == [
        f"c{index}" for index in range(6)
    ]


def test_refining_images_needs_only_the_cache_and_says_so_if_that_is_gone(photos, tmp_path, cold_cache):
    moved = shutil.copytree(photos, tmp_path / "photos")
    review = Review(gcd_core.discover(moved, tmp_path / "run", **QUICK))
    review.answer({"unlabelled/blue00.png": "Sky"})
    shutil.rmtree(moved)
    review.refine()
    assert result(review).count("Sky") == 12
    shutil.rmtree(cold_cache)
    with pytest.raises(GCDError, match="not in the cache"):
        review.refine()
    assert len(review.run.store.read().edits) == 2


def test_a_first_release_run_with_edits_can_be_reviewed(tmp_path):
    review = Review(shutil.copytree(ROOT / "tests/fixtures/format-1/run", tmp_path / "run"))
    before = review.run.predictions()
    review.answer({review.ask()[0]: "Lemon"})
    review.undo()
    assert review.run.predictions().equals(before)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (lambda review: review.answer({"nope.jpg": "a"}), "no image named 'nope.jpg'"),
        (lambda review: review.answer({"3": "a", "4": " "}), "for 4 is empty"),
        (lambda review: review.answer(["3"]), "takes a mapping"),
        (lambda review: review.ask(-1), "not a count"),
        (lambda review: review.cut(9999), "no cut at 9999"),
        (lambda review: review.merge("c0", "zebra"), "no category named 'zebra'"),
        (lambda review: review.accuracy(), "not known yet"),
    ],
)
def test_a_bad_step_is_explained_and_changes_nothing(review, step, words):
    with pytest.raises(GCDError, match=words):
        step(review)
    assert review.run.store.read().edits == []


def test_an_answer_reaches_a_whole_large_category_and_much_evidence_is_thinned():
    points, group, _ = blobs(k=2, per_class=8000)
    labels, model = np.where(np.arange(16000) < 1000, 0, -1), CategoryModel(group, group, points, points)
    start = ReviewState.unreviewed(pd.Index(map(str, range(16000))), ["a", "new 1"], labels, group).solved(model)
    assert edits.answer(start, {"9000": "b"}).solved(model, start).category.tolist() == [0] * 8000 + [2] * 8000
