import numpy as np
import pandas as pd
import pytest

import gcd_core
from benchmarks.review import Person, calibration_error, spot_checks
from gcd_core.review.edits import steps_since_draw
from gcd_core.review.labels import ReviewState
from gcd_core.review.spot_check import draw, errors_among
from tests.support import ROOT, blobs


def test_the_interval_for_a_large_collection_is_clopper_and_pearsons():
    """10 of 100 gives 4.90% to 17.62% in the tables."""
    assert np.array(errors_among(100_000, 10, 90)) / 1000 == pytest.approx([10, 4.90, 17.62], abs=0.02)
    assert errors_among(50, 0, 20)[:2] == (0, 0)
    assert errors_among(1000, 10, 80, unsure=10)[2] > errors_among(1000, 10, 80)[2]


def test_only_drawn_images_enter_the_estimate_and_none_vouches_for_itself(review):
    review.answer({str(row): f"c{row // 30}" for row in (60, 90, 120, 150)})
    drawn = review.spot_check(20, seed=0)
    assert not {*drawn} & {*review.ask(150), "0", "60"}
    answers = {image: f"c{int(image) // 30}" for image in drawn[2:]} | {drawn[0]: "x", drawn[1]: "y"}
    wrong = []
    for image, name in answers.items():
        review.answer({other: answers[other] for other in answers if other != image})
        wrong.append(review.run.predictions()["category"][int(image)] != name)
        review.undo()
    review.answer(answers)
    estimate, low, high = review.accuracy()
    assert sum(wrong) >= 2
    (step,) = (each for each in review.run.store.read().edits if each["action"] == "check")
    assert estimate == pytest.approx(1 - np.average(wrong, weights=np.roll(step["weights"], -2)) * (180 - 28) / 180)
    assert low < estimate < high < 1
    review.answer({image: f"c{int(image) // 30}" for image in review.spot_check(20, seed=1)})
    review.answer({image: f"c{int(image) // 30}" for image in review.ask(12)})
    check = review.run.spot_check()
    assert (len(check.table), steps_since_draw(review.run.state, review.run.store.read().edits)) == (40, 1)
    review.answer({image: f"c{int(image) // 30}" for image in review.spot_check(500)})
    assert review.accuracy() == (1, 1, 1)
    assert review.counts().eval("images == low == high").all()


def test_a_rare_category_gets_its_share_of_a_draw_and_the_weights_undo_that():
    category = np.repeat([0, 1], [1600, 16])
    state = ReviewState.unreviewed(
        pd.Index(map(str, range(1616)), dtype=object), ["a", "b"], category * 0 - 1, category
    )
    rows, weights = draw(state, 44, seed=0)
    assert (len(set(rows)), np.bincount(category[rows]).tolist()) == (44, [40, 4])
    assert np.average(category[rows], weights=weights) == pytest.approx(16 / 1616)
    assert len(set(draw(state, 1500, seed=0)[0])) == 1500


def test_a_check_of_one_batch_speaks_of_that_batch(review):
    review.answer({str(row): f"c{row // 30}" for row in (60, 90, 120, 150)})
    points, truth, _ = blobs(k=6, per_class=10, seed=1)
    later = gcd_core.Review(gcd_core.add(review.run, points))
    drawn = later.spot_check(30, seed=0, batch=2)
    later.answer({image: f"c{truth[int(image.removeprefix('batch 2/'))]}" for image in drawn})
    assert later.counts()["images"].tolist() == [10] * 6
    assert (later.accuracy()[0], later.unfound()[0]) == (1, 0)
    assert "of batch 2" in later.run.spot_check().summary()
    later.answer({drawn[0]: "stranger"})
    assert 0 < later.unfound()[0] < later.unfound()[1]
    with pytest.raises(gcd_core.GCDError, match="from 1 to 2"):
        later.spot_check(batch=3)


def test_estimates_correct_a_category_that_has_absorbed_another():
    """A third of what is called `a` is `b`, and the features cannot show which."""
    points, truth, _ = blobs(k=2, per_class=600, noise=0.15)
    names = np.where((truth == 0) & (np.arange(1200) % 3 > 0), "a", "b")
    review = gcd_core.Review(gcd_core.discover(points, k=2, map_points=10))
    review.answer({"1": "a", "600": "b"})
    checks = []
    for seed in range(20):
        review.answer({image: names[int(image)] for image in review.spot_check(100, seed=seed)})
        checks.append(review.counts().set_index("category").loc["a"])
        review.undo()
        review.undo()
    counted = pd.DataFrame(checks)
    assert counted.eval("low <= 400 <= high").sum() >= 17 and counted.eval("high - low").mean() < 220
    assert (counted["estimate"] - 400).abs().mean() < (counted["images"] - 400).abs().mean() / 2


@pytest.fixture(scope="module")
def clothes(tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("clothes") / "run"
    return gcd_core.discover(
        ROOT / "tests/fixtures/fashion-features.npz", folder, k="auto", epochs=2, hidden=64, map_points=50
    )


@pytest.mark.parametrize(("size", "width"), [(10, 0.6), (100, 0.16)])
def test_on_real_features_the_intervals_hold_the_truth(clothes, size, width):
    checks = list(spot_checks(clothes, 20, size))
    assert np.mean([check["Holds the accuracy"] for check in checks]) >= 0.9
    assert np.mean([check["Holds a category's count"] for check in checks]) >= 0.93
    assert np.mean([check["Width"] for check in checks]) < width


def test_on_real_features_answers_raise_the_accuracy_and_confidence_is_a_probability(clothes):
    review, person = gcd_core.Review(clothes), Person(clothes)
    person.answer(review, 40)
    right, unanswered = person.rights(clothes), clothes.state.open
    assert right[unanswered].mean() > 0.75
    confidence, is_shirt = clothes.state.confidence, person.truth.to_numpy() == "Shirt"
    assert calibration_error(confidence[unanswered & ~is_shirt], right[unanswered & ~is_shirt]) < 0.1
    # The shirts lie among the known tops and have no category, which confidence cannot see.
    assert calibration_error(confidence[unanswered], right[unanswered]) < 0.2
    assert calibration_error(np.array([0.95, 0.95, 0.25]), np.array([True, False, False])) == pytest.approx(1.15 / 3)
