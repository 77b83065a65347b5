"""Follow a lab script with the real trainer, and give a frame for every step."""

import base64
import json
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.cluster.select_k import KEstimate
from gcd_core.data import arrays
from gcd_core.data.dataset import Dataset, Listing, codes
from gcd_core.data.images import thumbnail
from gcd_core.errors import GCDError
from gcd_core.evaluate.measures import accuracy, measure_collapse
from gcd_core.learn.fitting import Epoch
from gcd_core.learn.methods.ncgcd import NCGCD
from gcd_core.learn.registry import resolve
from gcd_core.learn.steering import SteeredTraining
from gcd_core.runs import writer
from gcd_core.settings.lab import BATCH, BENCHES, EPOCHS, Change, Script, Setup
from gcd_core.support.files import assets
from gcd_core.support.progress import silent
from gcd_core.support.text import data_url
from gcd_core.workflows.record import Recorder

FIXED = {
    "method": "ncgcd",
    "head": "mlp",
    "hidden": 128,
    "batch_size": BATCH,
    "warmup": 0,
    "clustering": "ward",
    "epochs": 10 * EPOCHS,
}
"""Plain Ward, as in the paper, shows what SCM is for. The schedule is so long that a late change acts as strongly as
an early one."""
_FIXED_POINT_ONE = 16_000
"""The integer that stands for 1 in a frame."""
_TEMPERATURE = 0.25
"""The temperature by which cosines with the prototypes become weights, for drawing."""


class Side:
    """One of the trainings on screen."""

    def __init__(self, script: Script, changes: list[Change]) -> None:
        self.setup, self.seed, self.bench = script.setup, script.seed, script.bench
        self.applied = [change for change in changes if change.step == 0]
        blind = self.values["blind"] > 0
        self.training = SteeredTraining(self.dataset.training, self.settings, self.bench.width, blind)
        self._truth = codes([item.truth for item in self.dataset.items], self.dataset.classes)
        self._is_old = np.arange(len(self.dataset.classes)) < len(self.dataset.old)
        self._rounds = 0
        self._moved: float | None = None
        self._churn: list[float] = []
        self.epochs: list[Epoch] = []
        """For the curves and for saving. Each has its scores in `logged`."""
        self._keep_epoch(self.training.round)

    @property
    def values(self) -> dict[str, float]:
        defaults = {name: control.default for name, control in self.bench.controls.items()}
        return defaults | {change.name: change.value for change in self.applied}

    @property
    def dataset(self) -> Dataset:
        return _dataset(self.setup, int(self.values["labels"]))

    @property
    def settings(self) -> NCGCD.Settings:
        values = self.values
        chosen: dict[str, Any] = {"k": int(values["k"]), "T": int(values["T"]), "scm": bool(values["scm"])}
        chosen |= {"alpha": values["alpha"], "beta": values["beta"], "head_only_lr": self.bench.rate, "seed": self.seed}
        settings = resolve(FIXED | chosen).settings
        assert isinstance(settings, NCGCD.Settings)
        return settings

    def leads_to(self, script: Script, changes: list[Change], step: int) -> bool:
        """Whether training can reach `step` of these changes from where it is, without starting again."""
        if (self.setup, self.seed) != (script.setup, script.seed):
            return False
        done, now = len(self.applied), self.training.step
        none_missed = all(max(now, 1) <= change.step for change in changes[done:])
        return changes[:done] == self.applied and now <= step and none_missed

    def go_to(self, changes: list[Change], step: int) -> None:
        self._apply_due(changes)
        while self.training.step < step:
            held = self.training.advance()
            if self.training.step % self.bench.steps_per_epoch == 0:
                self._keep_epoch(held)
            self._apply_due(changes)

    def frame(self) -> dict[str, Any]:
        """Accuracy takes a clustering, so it is that of the last whole epoch or change."""
        embedding, prototypes, held = self.training.embedding(), self.training.prototypes(), self.training.round
        points, corners = _project(embedding, prototypes)
        return {
            "points": _packed(points * _FIXED_POINT_ONE, "<i2"),
            "prototypes": corners.round(3).tolist(),
            "predicted": _packed(self._predicted, "i1"),
            "labelled": _packed(self.dataset.labels >= 0, "i1"),
            "targets": _packed(held.targets, "i1"),
            "kept": _packed(held.kept, "i1"),
            "round": self._rounds,
            "renumbering": held.permutation.tolist(),
            "moved": self._moved,
            "scm": self.values["scm"] > 0,
            "scores": self._scores | {"nc1": self._nc1(embedding, prototypes)},
        }

    def save(self, folder: Path) -> None:
        """A run has one K and one set of labels, so it starts after the last change to either."""
        per_epoch = self.bench.steps_per_epoch
        since = max((change.step for change in self.applied if change.name in ("k", "labels")), default=0)
        epochs = [each for each in self.epochs if each.number * per_epoch > since or not since]
        if not epochs or not epochs[-1].number:
            raise GCDError(
                "There is no whole epoch to save since the start, or since K or the labels changed. Play on."
            )
        notes = [f"Saved from the lab, with an embedding of {self.bench.width} dimensions."]
        notes += [
            f"{change.name} became {change.value:g} in epoch {change.step / per_epoch:.1f}."
            for change in self.applied
            if change.step
        ]
        settings = self.settings.model_copy(update={"epochs": epochs[-1].number, "weights": json.dumps(self.applied)})
        with writer.claim(folder, self.dataset, settings, {}):
            writer.describe(folder, self.dataset, settings, "embeddings", notes, silent, {})
            recorder = Recorder(folder, self.dataset, KEstimate(int(settings.k)))
            for each in epochs:
                recorder.record(each.number, each.readout, {}, each.round)
            recorder.finish(recorder.plain_model(epochs[-1].readout.embedding), self.training.method.rule)

    def _apply_due(self, changes: list[Change]) -> None:
        for change in changes[len(self.applied) :]:
            if change.step == self.training.step:
                self.applied.append(change)
                if (held := self.training.steer(self.dataset.training, self.settings)) is not None:
                    self._score(held)

    def _keep_epoch(self, held: Round | None) -> None:
        readout = self._score(held)
        self.epochs.append(Epoch(self.training.step // self.bench.steps_per_epoch, readout, self._scores, held))

    def _score(self, held: Round | None) -> Readout:
        """`held` is the round that has just been held, if one has."""
        if held is not None:
            self._rounds, self._moved = self._rounds + 1, self.training.method.logged.get("churn")
            if self._moved is not None:
                self._churn.append(self._moved)
        readout, prototypes, scored = self.training.read_out(), self.training.prototypes(), self.dataset.labels < 0
        result = accuracy(self._truth[scored], readout.clusters[scored], self._is_old, len(prototypes))
        self._predicted = result.class_of[readout.clusters]
        self._scores: dict[str, Any] = {
            "all": result.all,
            "old": result.old,
            "new": result.new,
            "nc1": self._nc1(readout.embedding, prototypes),
            "churn": float(np.mean(self._churn or [0])),
        }
        return readout

    def _nc1(self, embedding: np.ndarray, prototypes: np.ndarray) -> float | None:
        unmatched = np.full(len(self._is_old), -1)
        return measure_collapse(embedding, self._truth, self._is_old, prototypes, unmatched).measures["nc1"]


class Lab:
    """Answers the page's requests. It carries on from the last one where it can, and otherwise starts again."""

    def __init__(self) -> None:
        self._sides: list[Side] = []

    def frames(self, script: Script, first: int, count: int) -> dict[str, Any]:
        """The frames after `first` steps and the following ones, and each side's scores by epoch."""
        last_step = EPOCHS * script.bench.steps_per_epoch
        frames = []
        for step in range(min(first, last_step), min(first + count - 1, last_step) + 1):
            frames.append({"step": step, "sides": [side.frame() for side in self._at(script, step)]})
        history = [[{"epoch": each.number, **each.logged} for each in side.epochs] for side in self._sides]
        return {"frames": frames, "history": history}

    def save(self, script: Script, step: int, side: int, folder: Path) -> None:
        self._at(script, step)[side].save(folder)

    def _at(self, script: Script, step: int) -> list[Side]:
        sides = []
        for number in range(script.sides):
            changes, side = script.of_side(number), self._sides[number] if number < len(self._sides) else None
            if side is None or not side.leads_to(script, changes, step):
                side = Side(script, changes)
            side.go_to(changes, step)
            sides.append(side)
        self._sides = sides
        return sides


@cache
def images(setup: Setup) -> dict[str, Any]:
    """What the page shows of each image, in the order of a frame's points."""
    dataset = _dataset(setup, 1)
    return {
        "classes": dataset.classes,
        "known": len(dataset.known),
        "truth": codes([item.truth for item in dataset.items], dataset.classes).tolist(),
        "pictures": [data_url(thumbnail(item.source, 28)) for item in dataset.items if item.source is not None],
    }


@cache
def _dataset(setup: Setup, labels: int) -> Dataset:
    """The first `labels` images of each known class have one."""
    bench, seen, items = BENCHES[setup], Counter[str](), []
    for item in _features().items:
        if item.truth in bench.known + bench.novel:
            seen[item.truth] += 1
            is_labelled = item.truth in bench.known and seen[item.truth] <= labels
            items.append(replace(item, label=item.truth if is_labelled else ""))
    return Dataset(Listing(items), {"data": "lab"})


@cache
def _features() -> Listing:
    listing = arrays.read_vectors(assets() / "demo" / "features.npz")
    for item in listing.items:
        assert item.vectors is not None
        item.vectors = item.vectors / item.vectors.std(axis=1, keepdims=True)
    return listing


def _project(embedding: np.ndarray, prototypes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """3-D is kept. Otherwise prototypes go on a circle, and each point at their softmax-weighted mean."""
    k, width = prototypes.shape
    if width == 3:
        return embedding, prototypes
    turn = 2 * np.pi * np.arange(k) / k
    circle = np.stack([np.sin(turn), np.cos(turn)], axis=1)
    points, corners = (softmax(each @ prototypes.T / _TEMPERATURE, axis=1) @ circle for each in (embedding, prototypes))
    return points / corners[0, 1], circle


def _packed(array: np.ndarray, kind: str) -> str:
    return base64.b64encode(array.astype(kind).tobytes()).decode()
