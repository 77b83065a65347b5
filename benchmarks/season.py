"""After a review of an uneven collection: how well new images are named, and how true the estimated counts are.

A simulated person gives 2K answers from the truth, as in `benchmarks.confidence`, and then a spot check. The sites are
made up: each of four has its own mix of the classes.
"""

import argparse
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks import common, sets
from benchmarks.conditions import split
from benchmarks.confidence import Simulation
from benchmarks.review import calibration_error
from benchmarks.sets import Collection
from gcd_core.review import edits, spot_check
from gcd_core.review.placing import Placer

SITES = 4


def on_new_images(review: Simulation, later: Collection, truth: np.ndarray) -> dict[str, Any]:
    """Balanced by name, where `truth` has the names of the `later` images."""
    model, state = review.model, review.state
    new, labelled = model.transform([views[:, 0] for views in later.features]), state.label >= 0
    placed, regression = Placer(model, state)(new), LogisticRegression(C=10, class_weight="balanced")
    found = {"Taught classifier": placed.category, "The run's own rule": model.predict(new, state.category)}
    if len(set(state.label[labelled])) > 1:
        found["Logistic regression"] = regression.fit(model.points[labelled], state.label[labelled]).predict(new.points)
    right = {name: np.array(state.names)[category] == truth for name, category in found.items()}
    scores = {name: 100 * pd.Series(each).groupby(truth).mean().mean() for name, each in right.items()}
    return scores | {"Error of confidence": calibration_error(placed.confidence, right["Taught classifier"])}


def checked(review: Simulation, count: int, seed: int) -> dict[str, Any]:
    """One spot check. Errors are summed over the named classes, and given with the widths in percent of the images."""
    rows, weights = spot_check.draw(review.state, count, seed)
    step = {"action": "check", "images": list(map(str, rows)), "weights": weights.tolist(), "adds": False}
    state = edits.apply(review.state, step, lambda _: review.model)
    state = edits.answer(state, {str(row): str(review.truth[row]) for row in rows}).solved(review.model, state)
    check = spot_check.evaluate(review.model, state, [step], np.ones(len(review.truth), int))
    assert check is not None
    counts = check.counts.assign(true=check.counts["category"].map(pd.Series(review.truth).value_counts())).dropna()
    is_rare, (_, low, high) = counts["true"] < 0.02 * len(review.truth), check.accuracy

    rng, truth = np.random.default_rng(seed), review.part.truth
    mixes = rng.dirichlet(np.ones(SITES), truth.max() + 1).cumsum(axis=1)
    site = (rng.random(len(truth))[:, None] > mixes[truth, :-1]).sum(axis=1)

    def by_site(category: np.ndarray) -> np.ndarray:
        size = len(state.names) + 1
        return np.bincount(site * size + category + 1, minlength=SITES * size).reshape(SITES, size)[:, counts.index + 1]

    ids = pd.Series(review.truth).map(dict(zip(counts["category"], counts.index, strict=True))).fillna(-1).astype(int)
    true, drawn = by_site(ids.to_numpy()), check.draws(site, np.arange(len(site)))
    at_sites, percent = spot_check.with_interval(np.array(list(map(by_site, drawn)))), 100 / len(truth)
    return {
        "Error of the plain counts": percent * (counts["images"] - counts["true"]).abs().sum(),
        "Error of the estimates": percent * (counts["estimate"] - counts["true"]).abs().sum(),
        "Intervals that hold a class's count": 100 * counts["true"].between(counts["low"], counts["high"]).mean(),
        "The same at a site": 100 * ((at_sites["low"] <= true) & (true <= at_sites["high"])).mean(),
        "Width for a class under 2%": percent * (counts["high"] - counts["low"])[is_rare].mean(),
        "Intervals that hold the accuracy": 100 * (low <= review.rights(state).mean() <= high),
    }


def reviewed(whole: Collection, condition: str, seed: int) -> tuple[Simulation, np.ndarray]:
    """A review of part of the images, and the rows of its classes that were kept back."""
    is_later = np.random.default_rng(seed).random(len(whole.truth)) < 0.25
    rows, labels = split(whole.truth[~is_later], condition, seed)
    rows = np.flatnonzero(~is_later)[rows]
    review = Simulation(whole.take(rows), labels)
    review.answer(2 * (review.part.truth.max() + 1))
    later = np.flatnonzero(is_later & np.isin(whole.truth, whole.truth[rows]))
    return review, later


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("folders", nargs="+", type=Path, help="folders of class folders")
    command.add_argument("--out", type=Path, default=Path("runs/.field"), help="a working folder")
    command.add_argument("--splits", nargs="+", type=int, default=[0, 1])
    command.add_argument("--checks", type=int, default=100, help="images in a spot check")
    options, lines = command.parse_args(), []
    for folder in options.folders:
        whole = sets.collection(folder, "default", options.out)
        for condition, seed in itertools.product(["tail", "dominant"], options.splits):
            review, rows = reviewed(whole, condition, seed)
            later = whole.take(rows)
            line = on_new_images(review, later, np.array([f"class {each}" for each in later.truth]))
            is_worth_checking = review.state.open.sum() > 2 * options.checks
            lines.append(
                {"": condition, **line, **(checked(review, options.checks, seed) if is_worth_checking else {})}
            )
    groups = pd.DataFrame(lines).groupby("")
    table = groups.mean().round(2).assign(Reviews=groups.size(), Checks=groups.count().iloc[:, -1])
    print(common.markdown(table.T.reset_index(names="Mean")))


if __name__ == "__main__":
    main()
