"""Accuracy against answers, with a simulated person who answers from the truth. Also confidence and the spot check.

The measure is the share of the images that began unlabelled, the answered ones included, that have their class's name.
"""

import argparse
import itertools
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks import common, field
from gcd_core import Review
from gcd_core.data.dataset import Dataset
from gcd_core.data.source import Source
from gcd_core.learn.registry import resolve
from gcd_core.runs.reader import Run
from gcd_core.support.progress import silent
from gcd_core.workflows.train import train_alone

CASES = {"tail": ("tail", 0.0), "none": ("none", 0.0), "wrong": ("tail", 0.05)}
"""The field condition to start from, and the share of answers that are wrong."""
BUDGETS = (0, 0.5, 1, 2, 3, 4)
"""In answers per true class."""
BATCH = 5


class Person:
    def __init__(self, run: Run, wrong: float = 0, seed: int = 0) -> None:
        self._wrong, self._rng = wrong, np.random.default_rng(seed)
        self.classes, self.unlabelled = np.array(run.manifest.classes), run.labels < 0
        self.truth = pd.Series(self.classes[run.truth], run.images["image"])

    def name(self, image: str) -> str:
        others = self.classes[self.classes != self.truth[image]]
        return str(self._rng.choice(others) if self._rng.random() < self._wrong else self.truth[image])

    def answer(self, review: Review, count: int) -> None:
        for start in range(0, count, BATCH):
            review.answer({image: self.name(image) for image in review.ask(min(BATCH, count - start))})

    def rights(self, run: Run) -> np.ndarray:
        return np.asarray(run.state.name_of(np.arange(len(self.truth))) == self.truth.to_numpy())

    def steps(self) -> Iterator[tuple[float, int]]:
        """Each budget, and the answers that it adds to the one before."""
        totals = [round(budget * len(self.classes)) for budget in BUDGETS]
        return zip(BUDGETS, np.diff(totals, prepend=0).tolist(), strict=True)


def first_run(dataset: Dataset, seed: int, folder: Path) -> Run:
    return train_alone(
        dataset,
        resolve({"image_size": 112, "seed": seed, "map_points": 50, "record": "full"}),
        folder,
        silent,
    )


@contextmanager
def reviewing(run: Run) -> Iterator[Review]:
    """On a copy."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Review(shutil.copytree(run.path, Path(scratch, "run")))


def by_review(run: Run, person: Person, refines: bool) -> Iterator[dict[str, Any]]:
    with reviewing(run) as review:
        for budget, count in person.steps():
            person.answer(review, count)
            if refines and budget in (2, 4):
                review.refine()
            right, state = person.rights(review.run), review.run.state
            error = calibration_error(state.confidence[state.open], right[state.open])
            yield {"budget": budget, "right": right[person.unlabelled].mean(), "calibration": error}


def by_logistic_regression(run: Run, person: Person) -> Iterator[dict[str, Any]]:
    """On the run's own space, asking for the smallest margins, or at random until two classes have been seen."""
    points, rng = run.model.points, np.random.default_rng(0)
    said = np.where(person.unlabelled, "", person.truth.to_numpy()).astype(object)

    def guesses() -> tuple[np.ndarray, np.ndarray]:
        if len(set(said) - {""}) < 2:
            return said, rng.random(len(said))
        model = LogisticRegression(C=100, max_iter=300).fit(points[said != ""], said[said != ""])
        chances = model.predict_proba(points)
        second, first = np.sort(chances, axis=1)[:, -2:].T
        return np.where(said == "", model.classes_[chances.argmax(axis=1)], said), first - second

    for budget, count in person.steps():
        for start in range(0, count, BATCH):
            for row in np.argsort(np.where(said == "", guesses()[1], np.inf))[: min(BATCH, count - start)]:
                said[row] = person.name(person.truth.index[row])
        yield {"budget": budget, "right": (guesses()[0] == person.truth.to_numpy())[person.unlabelled].mean()}


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, in ten equal bins."""
    bins = np.minimum((10 * confidence).astype(int), 9)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / max(1, len(right)))


def spot_checks(run: Run, count: int, size: int) -> Iterator[dict[str, float]]:
    """`count` checks of `size` images after 2K answers, each undone before the next."""
    person = Person(run)
    with reviewing(run) as review:
        person.answer(review, 2 * len(person.classes))
        for seed in range(count):
            review.answer({image: person.name(image) for image in review.spot_check(size, seed)})
            check, truth = review.run.spot_check(), person.rights(review.run).mean()
            assert check is not None
            estimate, low, high = check.accuracy
            sizes = check.counts["category"].map(person.truth.value_counts()).fillna(0)
            yield {
                "Drawn": size,
                "Holds the accuracy": low <= truth <= high,
                "Width": high - low,
                "Estimate less the truth": estimate - truth,
                "Holds a category's count": sizes.between(check.counts["low"], check.counts["high"]).mean(),
            }
            review.undo()
            review.undo()


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("folders", nargs="+", type=Path, help="folders of class folders")
    command.add_argument("--out", type=Path, default=Path("runs/.review"), help="a working folder")
    command.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    command.add_argument("--splits", nargs="+", type=int, default=[0, 1, 2])
    command.add_argument("--refine", action="store_true", help="add a row that refines after 2K and 4K answers")
    command.add_argument("--checks", type=int, default=14, help="spot checks per set and split, in the case `tail`")
    command.add_argument("--figure", type=Path, help="draw the curves in this .svg file")
    options = command.parse_args()
    results: list[dict[str, Any]] = []
    checks: list[dict[str, float]] = []
    for folder in options.folders:
        whole = Source(str(folder)).load()
        for case, split in itertools.product(options.cases, options.splits):
            condition, wrong = CASES[case]
            place = options.out / folder.name / f"{condition}-{split}" / "auto"
            run = first_run(field.under(condition, whole, split), split, place)
            ways = {
                "Review": by_review(run, Person(run, wrong, split), refines=False),
                "Review, refined": by_review(run, Person(run, wrong, split), refines=True) if options.refine else (),
                "Logistic regression": by_logistic_regression(run, Person(run, wrong, split)),
            }
            about = {"set": folder.name, "case": case, "split": split}
            results += [{**about, "way": way, **point} for way, points in ways.items() for point in points]
            checks += [each for size in (10, 100) if case == "tail" for each in spot_checks(run, options.checks, size)]
    _report(pd.DataFrame(results), pd.DataFrame(checks, dtype=float), options.figure)


def _report(results: pd.DataFrame, checks: pd.DataFrame, figure: Path | None) -> None:
    shown = results[results["budget"].isin([1, 2, 4])].assign(after=lambda table: table["budget"].map("{:g}K".format))
    splits = shown.groupby(["case", "way", "after", "split"], sort=False)["right"].mean()
    table = splits.groupby(["case", "way", "after"], sort=False).agg(common.mean_and_sd).unstack(sort=False)
    print(common.markdown(table.reset_index()))
    for measure, scale in (("right", 100), ("calibration", 1)):
        sets = shown.pivot_table(measure, ["case", "way", "after"], "set", sort=False) * scale
        print(common.markdown(sets.round(1 if scale > 1 else 3).reset_index()))
    if len(checks):
        sizes = checks.groupby("Drawn")
        print(common.markdown((100 * sizes.mean()).round(1).assign(Checks=sizes.size()).reset_index()))
    if figure:
        from gcd_core.export.files import printed

        figure.write_bytes(printed(_curves(results), ".svg"))


def _curves(results: pd.DataFrame) -> Any:
    import plotly.express as px

    means = results.groupby(["case", "way", "budget"], sort=False)["right"].mean().mul(100).reset_index()
    titles = {"tail": "A few labels", "none": "No labels", "wrong": "A few labels, 1 answer in 20 wrong"}
    labels = {"budget": "Answers per class", "right": "Right by name (%)", "way": ""}
    figure = px.line(means, "budget", "right", color="way", facet_col="case", markers=True, labels=labels, height=340)
    figure.for_each_annotation(lambda title: title.update(text=titles[title.text.removeprefix("case=")]))
    return figure.update_layout(template="simple_white", legend={"orientation": "h", "y": -0.3}, yaxis_range=[40, 100])


if __name__ == "__main__":
    main()
