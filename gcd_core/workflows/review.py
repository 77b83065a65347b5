"""A person's review of a run, step by step. It is the only writer of labels, for the app too."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gcd_core.analysis.counts import Counting, counts_by, estimates_by
from gcd_core.errors import ConflictError, GCDError
from gcd_core.export.folders import Choices, export
from gcd_core.review import cards, disputes, edits, questions, spot_check
from gcd_core.review.edits import ABOUT_IMAGES, Edit
from gcd_core.review.labels import ReviewState
from gcd_core.review.spot_check import SpotCheck
from gcd_core.review.undo import Change, replay
from gcd_core.runs.format import EDITS, SUMMARY
from gcd_core.runs.originals import Originals
from gcd_core.runs.reader import Run
from gcd_core.runs.store import Log
from gcd_core.support.files import PathLike, write_bytes
from gcd_core.support.labels import FITS_NOTHING, is_placeholder, more_placeholders, read_label, tidy_name
from gcd_core.support.progress import Progress, silent
from gcd_core.workflows import models

_REQUESTS = 1_000


class Review:
    """A person's review of a run: ask, answer, check and export.

    Every step is on disk when its call returns, and can be undone.

    Parameters
    ----------
    run : Run or path
    reviewer : str, optional
        A name under which `undo` and `redo` reach only this person's steps, on any day. Without one, they reach the
        steps made through this object, and then those that the run had when it was opened.

    Attributes
    ----------
    run : Run
        Its `predictions()` are the current result.

    Examples
    --------
    >>> review = Review(discover(features, labels=labels, k=3, epochs=1))
    >>> (image,) = review.ask()  # One of the 20 rows that no label describes.
    >>> review.answer({image: "fox"})
    19
    >>> review.undo()
    >>> review.redo()
    >>> review.run.predictions()["category"].unique().tolist()
    ['cat', 'dog', 'fox']
    """

    def __init__(self, run: Run | PathLike, reviewer: str | None = None) -> None:
        opened = run if isinstance(run, Run) else Run(run)
        self._run = opened.preview or opened
        self._by = str(reviewer) if reviewer else uuid.uuid4().hex
        self._inherited = -1 if reviewer else self.run.store.read().revision
        self._request: tuple[str, int] | None = None
        self.run.model.points  # noqa: B018 (They are read now, and not with the first answer.)

    @property
    def run(self) -> Run:
        """The run, whose `predictions` are the current result. Until it has finished, this is its preview."""
        if self._run.is_preview and (self._run.folder / SUMMARY).exists():
            self._run = Run(self._run.folder)
        return self._run

    def ask(self, count: int = 1) -> list[str]:
        """Choose the images that are most worth asking a person about.

        Parameters
        ----------
        count : int
            The most images to choose.

        Returns
        -------
        list of str
            The names of the images, with the most useful first.
        """
        state = self.run.state
        return list(state.images[questions.most_useful(self.run.model, state, _whole(count))])

    def answer(self, answers: Mapping[Any, Any], *, exceptions: bool = False) -> int:
        """Give names to some images. The answers spread to similar images.

        Parameters
        ----------
        answers : mapping from image to name
            A name may be new, or an existing one in any letter case.
        exceptions : bool
            If true, a nameless category that the images leave stays as it is, and only their close look-alikes follow
            them.

        Returns
        -------
        int
            How many other images changed category.
        """
        if not hasattr(answers, "items"):
            raise GCDError("`answer` takes a mapping from image to name, as in answer({'a.jpg': 'red fox'}).")
        named = {str(image): _name(image, name) for image, name in answers.items()}

        def arguments(state: ReviewState) -> Edit:
            rows = state.rows(named)
            staying = state.category[rows][exceptions | (state.kinds(state.category[rows]) == FITS_NOTHING)]
            if not len(staying):
                return {"answers": named}
            bare = np.setdiff1d(staying, [-1, *state.evidence.label])
            return {"answers": named, "typical": [each for at in bare for each in self._typical(state, at, rows)]}

        return int(self._step("answer", arguments).get("moved", 0)) if named else 0

    def not_sure(self, images: Iterable[str] | str) -> None:
        """Never ask about some images again. They keep the model's category.

        Parameters
        ----------
        images : iterable of str
            Names of images, as in the `image` column of the predictions.
        """
        self._step("unsure", lambda _: {"images": _listed(images)})

    def exclude(self, images: Iterable[str] | str) -> None:
        """Leave some images out of the result. An answer brings an image back.

        Parameters
        ----------
        images : iterable of str
            Names of images, as in the `image` column of the predictions.
        """
        self._step("exclude", lambda _: {"images": _listed(images)})

    def rename(self, category: str, name: str) -> None:
        """Name a whole category. If another category has that name, the two are merged.

        Parameters
        ----------
        category : str
            The category's present name.
        name : str
            Its new name.
        """

        def arguments(state: ReviewState) -> Edit:
            index, other = self._id(state, category), state.find(name)
            if other not in (None, index) and state.sizes[other]:
                return {"action": "merge", **self._merging(state, category, name)}
            return {"category": index, "name": tidy_name(name), "typical": self._typical(state, index)}

        self._step("rename", arguments)

    def merge(self, category: str, into: str) -> None:
        """Join two categories.

        Parameters
        ----------
        category, into : str
            The names of the two categories. The result is called `into`, unless that is only a number such as "new 3".
        """
        self._step("merge", lambda state: self._merging(state, category, into))

    def split(self, category: str) -> str:
        """Divide a category in two. Labelled and checked images stay where they are.

        Parameters
        ----------
        category : str
            The category's name.

        Returns
        -------
        str
            The name of the new part.
        """

        def arguments(state: ReviewState) -> Edit:
            _, leaving = cards.halves(self.run.model, state, self._id(state, category))
            if not len(leaving):
                raise GCDError(
                    f"'{category}' has no images to split off. Labelled and checked ones stay where they are."
                )
            (name,), typical = more_placeholders(state.names, 1), cards.typical(self.run.model, state, leaving)
            return {"images": list(state.images[leaving]), "name": name, "typical": typical}

        return str(self._step("split", arguments).get("name"))

    def cut(self, k: int) -> None:
        """Regroup the images more coarsely or more finely. Named categories keep their names, and stay apart.

        Parameters
        ----------
        k : int
            The number of groups at which to cut the run's tree.
        """
        self._step("cut", lambda _: {"k": _whole(k)})

    def refine(self, device: str = "auto", progress: Progress = silent) -> int:
        """Sort the images again, using all answers except the latest spot check's.

        Answers that arrive meanwhile are kept, and spread over the new model.

        Parameters
        ----------
        device : "auto", "cpu", "mps", "cuda" or "cuda:N"
        progress : callable, optional
            It is called as for `discover`.

        Returns
        -------
        int
            How many images changed category.
        """
        from gcd_core.workflows.refine import retrained

        with retrained(run := self.run, device, progress) as folder:
            model = run.store.model(folder)
            step = self._step("refine", lambda state: {"folder": folder, "heirs": edits.heirs(state, model)})
        return int(step["moved"])

    def undo(self, step: str | None = None) -> None:
        """Take back this reviewer's last step. Later steps by other reviewers all stay.

        Parameters
        ----------
        step : str, optional
            The `id` of another step to take back, from `edits.json`.
        """
        self._replay(step, undoing=True)

    def redo(self, step: str | None = None) -> None:
        """Take an undone step again. That is possible until the reviewer takes a new step.

        Parameters
        ----------
        step : str, optional
            The `id` of the step. By default it is the one that this reviewer undid last.
        """
        self._replay(step, undoing=False)

    def spot_check(self, count: int = 100, seed: int | None = None, *, batch: int | None = None) -> list[str]:
        """Draw images at random, to be passed to `answer` with their right names.

        Small categories and doubtful images get more than their share. Two draws add up, if nothing else was changed
        between them.

        Parameters
        ----------
        count : int
            How many images to draw.
        seed : int, optional
            Makes the draw repeatable.
        batch : int, optional
            Limits the check and its figures to one batch. Batch 1 is the first images, batch 2 those of the first
            `add`, and so on.

        Returns
        -------
        list of str
            The names of the images.
        """
        batches = self.run.batches
        if batch is not None and batch not in batches:
            raise GCDError(f"This run has no batch {batch!r}. Give a number from 1 to {batches.max()}.")
        among = batches == (batch or batches)

        def arguments(state: ReviewState) -> Edit:
            (rows, weights), steps = spot_check.draw(state, count, seed, among), self.run.store.read().edits
            earlier = [step.get("batch") for step in steps if step["action"] == "check"][-1:]
            adds = not edits.steps_since_draw(state, steps) and earlier in ([], [batch])
            return {
                "images": list(state.images[rows]),
                "weights": weights.round(4).tolist(),
                "batch": batch and int(batch),
                "adds": adds,
            }

        is_possible = _whole(count) and (self.run.state.open & among).any()
        return self._step("check", arguments).get("images", []) if is_possible else []

    def accuracy(self) -> tuple[float, float, float]:
        """Estimate from the spot check what share of all images has the right name now.

        Returns
        -------
        tuple of three floats
            The estimate, and the low and high ends of its 95% interval.
        """
        check = self._check()
        return (1.0, 1.0, 1.0) if check is None else check.accuracy

    def unfound(self) -> tuple[float, float]:
        """Estimate from the spot check what share of the images belongs to classes that nobody has named.

        Returns
        -------
        tuple of two floats
            The estimate and its upper bound.
        """
        check = self._check()
        return (0.0, 0.0) if check is None else check.unfound

    def counts(self) -> pd.DataFrame:
        """Count the images in each category, and estimate the true counts from the spot check.

        Returns
        -------
        DataFrame with a row per category
            The columns are `category`, `images`, and the `estimate`, `low` and `high` of the true count.
        """
        if (check := self._check()) is not None:
            return check.counts.reset_index(drop=True)
        state = self.run.state
        table = pd.DataFrame(
            {"category": state.names, **dict.fromkeys(["images", "estimate", "low", "high"], state.sizes)}
        )
        return table[state.sizes > 0].reset_index(drop=True)

    def near_misses(self, category: str, count: int = 24) -> list[str]:
        """Find the unanswered images outside a category that are most like it.

        Parameters
        ----------
        category : str
            The category's name.
        count : int
            The most images to find.

        Returns
        -------
        list of str
            The names of the images, with the most similar first.
        """
        state = self.run.state
        return list(state.images[cards.near_misses(self.run.model, state, self._id(state, category), _whole(count))])

    def disputes(self) -> pd.DataFrame:
        """List the images that two reviewers have named differently. One more answer settles each of them.

        Returns
        -------
        DataFrame with a row per image
            It has both names.
        """
        return disputes.table(self.run.state, self.run.store.disputes()).reset_index(drop=True)

    def counts_by(
        self, column: str, *, per: str | None = None, gap: float | None = None, intervals: bool = False
    ) -> pd.DataFrame:
        """Count each category by one of the user's columns, such as the site.

        Parameters
        ----------
        column : str
            A column, or a folder level such as "folder 1".
        per : str, optional
            A column to divide by, such as days.
        gap : float, optional
            Counts events in place of images. A category's images at one place are one event until a pause of more than
            this many minutes.
        intervals : bool
            Estimates the true counts from the spot check.

        Returns
        -------
        DataFrame
            It has a row for each value of the column, and a column for each category and for empty frames. With
            `intervals`, it has a row for each value and category, with `count`, `estimate`, `low` and `high`.
        """
        return (estimates_by if intervals else counts_by)(self.run, Counting(column, per, gap))

    def export(
        self,
        out: PathLike,
        links: bool = False,
        progress: Progress = silent,
        *,
        by: str | None = None,
        subfolders: bool = False,
        format: str = "coco",
        per: str | None = None,
        gap: float | None = None,
        intervals: bool = False,
    ) -> int:
        """Write the result or the model to a file, or the images to a folder per category.

        Parameters
        ----------
        out : path
            It may end in .csv, .xlsx, .html, .json, .zip, .gcd or .onnx. Any other path becomes a folder.
        links : bool
            Fills the folders with symbolic links in place of copies.
        progress : callable, optional
            It is called as for `discover`.
        by : str, optional
            The column to count by.
        subfolders : bool
            Keeps each image's own folders below its category's folder.
        format : "coco" or "megadetector"
            The format of a .json file.
        per, gap, intervals : optional
            These are as for `counts_by`, and apply to a .csv file.

        Returns
        -------
        int
            How many original images could not be found.
        """
        if (path := Path(out).expanduser()).suffix.lower() in models.SUFFIXES:
            self.run.protect(path)
            write_bytes(path, models.model_file(self.run, path.suffix.lower(), progress))
            return 0
        choices = Choices(links, subfolders, by, format, per, gap, intervals)
        return export(self.run, path, choices, progress)

    def locate(self, images: PathLike, progress: Progress = silent) -> int:
        """Say where the run's images are now. They may have been renamed.

        Parameters
        ----------
        images : path
            The folder that holds them.
        progress : callable, optional
            It is called as for `discover`.

        Returns
        -------
        int
            How many images are still missing.
        """
        return Originals(self.run).locate(Path(images).expanduser(), progress)

    def for_request(self, request: str, seen: int) -> "Review":
        """For the app. The next step is applied once under this id, unless others' steps since `seen` cross it."""
        self._request = request, seen
        return self

    def _step(self, action: str, arguments: Callable[[ReviewState], Edit]) -> Edit:
        """Save a step. Its arguments are worked out under the lock, from the latest result."""
        with self._locked() as (log, request):
            if log is None:
                return {}
            store, state = self.run.store, log.state
            edit = {"id": request, "action": action, **arguments(state), "by": self._by, "revision": log.revision + 1}
            self._refuse_if_stale(log, edit)
            if action == "answer" and state.checked[state.rows(edit["answers"])].any():
                edit["disputes"] = disputes.opened_by(edit["answers"], self._by, state, log.edits, store.disputes(log))
            after = edits.apply(self._before_cuts(log) if action == "cut" else state, edit, store.model)
            after = after.solved(store.model(after.refinement), state)
            edit["moved"] = int(((after.category != state.category) & after.open).sum())
            undone = [step for step in log.undone if not self._owns(step)]
            self._save(log, after, [*log.edits, edit], undone, request, {request: Change.between(state, after)})
            return edit

    def _before_cuts(self, log: Log) -> ReviewState:
        """A cut starts from before the latest ones where it can, so that sliding back restores the groups' numbers."""
        state = log.state
        with suppress(GCDError):
            for cut in takewhile(lambda step: step["action"] == "cut", reversed(log.edits)):
                state, _ = replay(state, self.run.store.change(cut).reversed(), [])
        return state

    def _replay(self, step_id: str | None, undoing: bool) -> None:
        with self._locked() as (log, request):
            if log is None:
                return
            source, target = (log.edits, log.undone) if undoing else (log.undone, log.edits)
            wanted = [each for each in source if (each["id"] == step_id if step_id else self._owns(each))]
            if not wanted:
                raise GCDError(f"There is nothing to {'undo' if undoing else 'redo'}: no such step of yours is left.")
            step, change = wanted[-1], self.run.store.change(wanted[-1])
            later = [each for each in log.edits if each["revision"] > step["revision"]]
            if undoing:
                change = change.reversed()
            else:  # This reviewer's steps since are redone ones, which came before.
                later = [each for each in later if not self._owns(each)]
            after, seen = replay(log.state, change, later)
            model = self.run.store.model(after.refinement)
            source = [each for each in source if each is not step]
            target = [*target, step | {"by": self._by, "revision": log.revision + 1}]
            done, undone = (source, target) if undoing else (target, source)
            self._save(log, after.solved(model, log.state, seen), done, undone, request, {})

    @contextmanager
    def _locked(self) -> Iterator[tuple[Log | None, str]]:
        """The latest log, or None if this request was applied before, and the request's id."""
        request = self._request[0] if self._request else uuid.uuid4().hex
        while True:
            with (run := self.run).store.locked() as log:
                if run is self.run:  # Or else the full run has just replaced its preview.
                    is_repeat = self._request and request in {*log.requests, *(step["id"] for step in log.edits)}
                    yield None if is_repeat else log, request
                    return

    def _save(
        self,
        log: Log,
        state: ReviewState,
        done: list[Edit],
        undone: list[Edit],
        request: str,
        changes: dict[str, Change],
    ) -> None:
        requests = [*log.requests, request][-_REQUESTS:] if self._request else log.requests
        self.run.store.write(Log(state, done, undone, requests, log.revision + 1), changes, log)

    def _owns(self, step: Edit) -> bool:
        return bool(step["by"] == self._by or step["revision"] <= self._inherited)

    def _refuse_if_stale(self, log: Log, edit: Edit) -> None:
        """Answers cross a step that changed their images to something else. Other steps cross its regroupings."""
        if self._request is None or edit["action"] == "check":
            return
        state, about_images = log.state, edit["action"] in ABOUT_IMAGES
        rows = state.rows(edits.images_of(edit)) if edit["action"] != "cut" else np.arange(len(state.images))
        if edit["action"] == "answer":
            ids = {name: state.find(name) for name in set(edit["answers"].values())}
            rows = rows[state.category[rows] != [ids[name] for name in edit["answers"].values()]]
        for step in (*log.edits, *log.undone):
            is_news = step["revision"] > self._request[1] and step["by"] != self._by and step["action"] != "check"
            if is_news and (about_images or step["action"] not in ABOUT_IMAGES):
                crossed = rows[self.run.store.change(step).touches(state)[rows]]
                if len(crossed):
                    (name,) = state.name_of(crossed[:1])
                    raise ConflictError(f"Another reviewer has just changed these images. They are now in '{name}'.")

    def _id(self, state: ReviewState, category: str) -> int:
        index = state.find(str(category))
        if index is None or (self._request and not state.sizes[index]):
            raise GCDError(
                f"There is no category named '{category}'. It may have been renamed or merged. Choose again."
            )
        return index

    def _merging(self, state: ReviewState, category: str, into: str) -> Edit:
        source, target = self._id(state, category), self._id(state, into)
        name = min(state.names[target], state.names[source], key=is_placeholder)
        typical = self._typical(state, source) + self._typical(state, target)
        return {"category": source, "into": target, "name": name, "typical": typical}

    def _typical(self, state: ReviewState, index: int, without: Any = ()) -> list[str]:
        members = np.flatnonzero(state.category == index)
        return cards.typical(self.run.model, state, members[~np.isin(members, without)])

    def _check(self) -> SpotCheck | None:
        """None when every image has a label or an answer."""
        check = self.run.spot_check()
        if check is None and self.run.state.open.any():
            raise GCDError("The accuracy is not known yet. Answer the images that `spot_check` draws.")
        return check


@contextmanager
def promote_preview(run: Run, start: ReviewState) -> Iterator[None]:
    """Give a run that is being finished its preview's labels and steps. Cuts are of another tree, and stay behind."""
    if (preview := run.preview) is None:
        yield
        return
    with preview.store.locked() as log:
        (run.path / EDITS).unlink(missing_ok=True)  # From an earlier attempt to finish.
        if steps := [step for step in log.edits if step["action"] != "cut"]:
            model, state = run.store.model(""), log.state
            kept = {state.names[at] for at in np.unique(state.evidence.label) if at >= state.known}
            names = {name: name.replace("new", "preview", 1) for name in kept if is_placeholder(name)}
            state = replace(state, names=[names.get(name, name) for name in state.names], cut=None)
            state = edits.transfer(state, model.category, edits.taught_classes(state, model)).solved(model)
            changes = {step["id"]: preview.store.change(step).renamed(names) for step in steps}
            steps = [step | {"replayed": 0} for step in steps]
            run.store.write(Log(state, steps, [], log.requests, log.revision), changes, Log(start, [], [], [], 0))
        yield


def _listed(images: Iterable[str] | str) -> list[str]:
    one = isinstance(images, str | os.PathLike) or not isinstance(images, Iterable)
    if not (names := list(map(str, [images] if one else images))):
        raise GCDError("No image of this run was chosen. Select at least one.")
    return names


def _name(image: object, name: object) -> str:
    if (label := read_label(name)) is None:
        raise GCDError(f"The answer for {image} is empty. Give a name, or use `not_sure` or `exclude`.")
    return tidy_name(str(label))


def _whole(count: int) -> int:
    if not isinstance(count, int | np.integer) or count < 0:
        raise GCDError(f"{count!r} is not a count. Give a whole number.")
    return int(count)
