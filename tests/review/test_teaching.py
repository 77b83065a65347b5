"""What a person says reaches `predict`, and what two people say is all kept."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import gcd_core
from gcd_core import Review
from gcd_core.cluster import params
from gcd_core.cluster.classifier import Classifier
from gcd_core.cluster.geometry import normalise
from tests.support import blobs


def test_the_classifier_is_ridge_regression_with_categories_of_equal_weight():
    points, truth, _ = blobs(k=3, noise=0.4)
    points, truth = points[25:], truth[25:]
    is_label = np.arange(65) % 5 == 0
    ours = Classifier.fit(points, truth, is_label, np.full(65, 0.9))
    labels = np.bincount(truth, is_label)[truth]
    weights = np.where(is_label, 1 / labels, 1 / (np.bincount(truth)[truth] - labels)) / 2
    theirs = Ridge(params.CLASSIFIER_RIDGE).fit(points, np.eye(3)[truth], weights)
    np.testing.assert_allclose(points @ ours.weights + ours.bias, theirs.predict(points), atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_name_that_two_images_taught_is_given_beside_a_large_similar_class(seed):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(3, 64))
    centres[2] = centres[0] + 0.7 * rng.normal(size=64)

    def images(sizes):
        return normalise(np.repeat(centres, sizes, axis=0) + 0.7 * rng.normal(size=(sum(sizes), 64)))

    review = Review(gcd_core.discover(images([400, 100, 2]), k=2, map_points=10))
    review.answer(dict.fromkeys(map(str, range(12)), "deer") | {"400": "fox", "500": "elk", "501": "elk"})
    found = gcd_core.predict(review.run, images([100, 0, 20]))
    assert (found["category"][:100] == "deer").mean() > 0.95
    assert (found["category"][100:] == "elk").mean() > 0.6
    assert found["confidence"].between(0, 1).all() and found["confidence"][:100].mean() > 0.8


def test_two_reviewers_names_are_both_kept_until_one_more_answer(review, tmp_path):
    ann, bob = Review(review.run.path, "ann"), Review(review.run.path, "bob")
    ann.answer({"60": "fox", "61": "fox", "62": "elk"})
    ann.answer({"62": "fox"})
    bob.answer({"60": "dog", "61": "Fox"})
    expected = [["60", "dog", "bob", "fox", "ann"]]
    assert ann.disputes().to_numpy().tolist() == expected
    row = ann.run.predictions().iloc[60]
    assert (row["category"], row["also called"], row["confidence"]) == ("dog", "fox", 0.5)
    later = gcd_core.add(ann.run, blobs(seed=1)[0], tmp_path / "later")
    assert Review(later).disputes().to_numpy().tolist() == expected

    Review(ann.run, "cyd").answer({"60": "fox"})
    assert ann.disputes().empty and "also called" not in ann.run.predictions()
    Review(ann.run, "cyd").undo()
    assert len(ann.disputes()) == 1
    ann.merge("dog", "fox")
    assert ann.disputes().empty


def test_not_sure_is_marked_and_near_misses_are_the_likest_outside(review):
    review.not_sure(["60"])
    assert review.run.predictions().query("`not sure`")["image"].tolist() == ["60"]
    review.answer({"90": "fox"})
    part = review.split("fox")
    misses = review.near_misses(part, 5)
    assert len(misses) == 5 and {int(image) // 30 for image in misses} == {3}
    assert set(review.run.predictions().set_index("image")["category"][misses]) == {"fox"}
