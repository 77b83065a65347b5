"""Train step by step, with settings that change on the way, for the lab."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.data.dataset import TrainingSet
from gcd_core.learn.encoders import VectorEncoder
from gcd_core.learn.methods.base import Task, to_numpy
from gcd_core.learn.methods.ncgcd import NCGCD
from gcd_core.learn.trainer import Trainer


class _LowDimensionalNCGCD(NCGCD):
    """With an embedding of so few dimensions that it can be drawn, and clustered for every frame."""

    def __init__(self, task: Task, settings: NCGCD.Settings, width: int) -> None:
        self._width = width
        super().__init__(task, settings)

    def embedding_width(self) -> int:
        return self._width


class SteeredTraining:
    """NC-GCD's own training, a step at a time, with settings that may change between steps."""

    @torch.no_grad()
    def __init__(self, data: TrainingSet, settings: NCGCD.Settings, width: int, blind: bool) -> None:
        """A `blind` first round clusters the untrained head's output, which has lost much of the features."""
        encoder = VectorEncoder(data, settings, torch.device("cpu"))
        encoder.start()
        self._features = encoder.frozen
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            task = Task(data.labels, int(settings.k), self._features.shape[1], backbone_trains=False)
            self.method = _LowDimensionalNCGCD(task, settings, width).eval()
        self._trainer = Trainer(encoder, self.method, settings)
        self._epoch: Iterator[dict[str, float]] = iter(())
        self.step = 0
        first = self._round_now(first=True) if blind else self.method.observe(0, self._features)
        assert first is not None
        self.round: Round = first
        """The latest."""

    def advance(self) -> Round | None:
        """Take one step. Returns the round that followed it, if one was due."""
        completed, within = divmod(self.step, self._trainer.steps)
        if not within:
            self._epoch = self._trainer.step_by_step(completed)
        next(self._epoch)
        self.step += 1
        if within + 1 < self._trainer.steps:
            return None
        with torch.no_grad():
            return self._keep(self.method.observe(completed + 1, self._features))

    @torch.no_grad()
    def steer(self, data: TrainingSet, settings: NCGCD.Settings) -> Round | None:
        """Go on with these. Whatever acts through a round gets one at once."""
        method, before = self.method, self.method.settings
        relabelled = (data.labels != method.task.labels).any()
        method.settings, method.task = settings, replace(method.task, labels=data.labels, k=int(settings.k))
        if settings.k != before.k:
            method.frame = torch.zeros(method.task.k, method.width)
            return self._keep(self._round_now(first=True))
        if relabelled or (settings.alpha, settings.scm) != (before.alpha, before.scm):
            return self._keep(self._round_now(first=False))
        return None

    @torch.no_grad()
    def embedding(self) -> np.ndarray:
        return to_numpy(self.method.embed(self._features))

    def prototypes(self) -> np.ndarray:
        return to_numpy(self.method.frame).copy()

    @torch.no_grad()
    def read_out(self) -> Readout:
        """At the end of an epoch, or after a round. It is of the embedding, even where that round was not."""
        if not self.step:
            self.method.refresh(self._features)
        return replace(self.method.read_out(self._features), prototypes=self.prototypes())

    def _round_now(self, first: bool) -> Round:
        self.method.refresh(self._features)
        self.method.logged = {}
        return self.method.hold_round(self._features, first, rotate=first)

    def _keep(self, held: Round | None) -> Round | None:
        self.round = held or self.round
        return held
