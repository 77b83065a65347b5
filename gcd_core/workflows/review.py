"""A person's review of a run, step by step. See docs/review.md."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gcd_core.cluster.geometry import typical_rows
from gcd_core.errors import GCDError
from gcd_core.export.folders import hand_over
from gcd_core.review import cards, questions, spot_check
from gcd_core.review.spot_check import SpotCheck
from gcd_core.runs.format import SUMMARY
from gcd_core.runs.ledger import Ledger
from gcd_core.runs.reader import Run
from gcd_core.support.files import PathLike
from gcd_core.support.labels import is_placeholder, more_placeholders, read_label, tidy_name
from gcd_core.support.progress import Progress, silent


class Review:
    """Ask, answer, check and hand over. Every step is saved in the run at once, and can be undone.

    review = Review("runs/photos")
    first, *others = review.ask(5)
    review.answer({first: "red fox"})
    review.run.predictions()
    """

    def __init__(self, run: Run | PathLike) -> None:
        opened = run if isinstance(run, Run) else Run(Path(run).expanduser())
        self._run = opened.preview or opened
        self.run.spread(self._ledger)  # The slow part comes now, and not with the first answer.

    @property
    def run(self) -> Run:
        """An unfinished run's preview, until the run itself is there."""
        if self._run.is_preview and (self._run.folder / SUMMARY).exists():
            self._run = Run(self._run.folder)
        return self._run

    def ask(self, count: int = 1) -> list[str]:
        """The names of the images most worth asking about, the best first. Fewer when few are left."""
        return self._names(questions.most_useful(self.run, _whole(count)))

    def answer(self, answers: Mapping[Any, Any]) -> int:
        """Give images an existing name or a new one, in any letter case. Returns how many other images that moved."""
        if not hasattr(answers, "items"):
            raise GCDError("`answer` takes a mapping from image to name, as in answer({'a.jpg': 'red fox'}).")
        named = {str(image): _name(image, name) for image, name in answers.items()}
        if not named:
            return 0
        before = self.run.categories()
        self.run.edits.add("answer", answers=named)
        return self.run.categories().moved_since(before)

    def not_sure(self, images: Iterable[str] | str) -> None:
        """Never ask about these again. They keep the model's category."""
        self.run.edits.add("unsure", images=self._listed(images))

    def exclude(self, images: Iterable[str] | str) -> None:
        """Leave these out of the result. An answer brings one back."""
        self.run.edits.add("exclude", images=self._listed(images))

    def rename(self, category: str, name: str) -> None:
        """Name a whole category. If another has that name, the two are merged."""
        index, other = self._id(category), self._ledger.find(name)
        if other not in (None, index) and self.run.categories().sizes[other]:
            self.merge(category, name)
        else:
            self.run.edits.add("rename", category=index, name=tidy_name(name), typical=self._typical(index))

    def merge(self, category: str, into: str) -> None:
        """The two take the name `into`, unless that is only a number such as "new 3"."""
        source, target = self._id(category), self._id(into)
        names = self._ledger.names
        name = names[source] if is_placeholder(names[target]) and not is_placeholder(names[source]) else names[target]
        typical = self._typical(source) + self._typical(target)
        self.run.edits.add("merge", category=source, into=target, name=name, typical=typical)

    def split(self, category: str) -> str:
        """Divide a category in two, and return the new part's name. Labelled and checked images stay."""
        index, categories = self._id(category), self.run.categories()
        _, leaving = cards.halves(self.run, categories, index)
        if not len(leaving):
            raise GCDError(f"'{category}' has no images to split off. Labelled and checked ones stay where they are.")
        (name,) = more_placeholders(categories.names, 1)
        typical = self._names(typical_rows(self.run.review_space, leaving))
        self.run.edits.add("split", images=self._names(leaving), name=name, typical=typical)
        return name

    def cut(self, k: int) -> None:
        """Cut the run's tree into `k` coarser or finer categories. Named ones keep their names, and stay apart."""
        self.run.edits.add("cut", k=_whole(k))

    def undo(self) -> None:
        """Take back the last step."""
        self.run.edits.undo()

    def refine(self, device: str = "auto", progress: Progress = silent) -> None:
        """Retrain from the cache on all answers so far, apart from those of the latest spot check."""
        from gcd_core.workflows.refine import refine

        refine(self.run, device, progress)

    def spot_check(self, count: int = 100, seed: int | None = None) -> list[str]:
        """Draw images at random, for `answer`. Two draws add up, if nothing else was changed between them."""
        images = self._names(spot_check.draw(self.run.categories(), _whole(count), seed))
        if images:
            self.run.edits.add("check", images=images)
        return images

    def accuracy(self) -> tuple[float, float, float]:
        """The share of all images that have the right name now, and its 95% interval, from the spot check alone."""
        check = self._check()
        return (1.0, 1.0, 1.0) if check is None else (check.estimate, check.low, check.high)

    def counts(self) -> pd.DataFrame:
        """Each category's `images`, and the `estimate`, `low` and `high` of its true count."""
        check, categories = self._check(), self.run.categories()
        table = spot_check.exact_counts(categories) if check is None else check.counts
        return table.reset_index(drop=True)

    def export(self, out: PathLike, links: bool = False, progress: Progress = silent) -> int:
        """Write a .csv, .xlsx, .html or .zip, or else a folder per category. Returns how many images were missing."""
        return hand_over(self.run, Path(out).expanduser(), links, progress)

    @property
    def _ledger(self) -> Ledger:
        return self.run.edits.replay()

    def _check(self) -> SpotCheck | None:
        """None when a person has vouched for every image."""
        check = spot_check.evaluate(self.run)
        if check is None and self.run.categories().open.any():
            raise GCDError("The accuracy is not known yet. Answer the images that `spot_check` draws.")
        return check

    def _id(self, category: str) -> int:
        if (index := self._ledger.find(str(category))) is None:
            raise GCDError(
                f"There is no category named '{category}'. It may have been renamed or merged. Choose again."
            )
        return index

    def _typical(self, index: int) -> list[str]:
        return self._names(typical_rows(self.run.review_space, np.flatnonzero(self.run.categories().category == index)))

    def _names(self, rows: np.ndarray) -> list[str]:
        return list(self._ledger.images[rows])

    def _listed(self, images: Iterable[str] | str) -> list[str]:
        one = isinstance(images, str | os.PathLike) or not isinstance(images, Iterable)
        return self._names(self._ledger.rows(map(str, [images] if one else images)))


def _name(image: object, name: object) -> str:
    if (label := read_label(name)) is None:
        raise GCDError(f"The answer for {image} is empty. Give a name, or use `not_sure` or `exclude`.")
    return tidy_name(str(label))


def _whole(count: int) -> int:
    if not isinstance(count, int | np.integer) or count < 0:
        raise GCDError(f"{count!r} is not a count. Give a whole number.")
    return int(count)
