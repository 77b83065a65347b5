"""Fit a method, epoch by epoch, from the start or from where it was interrupted."""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.errors import GCDError
from gcd_core.learn.encoders import Encoder
from gcd_core.learn.methods.base import Method
from gcd_core.learn.recipe import Recipe
from gcd_core.learn.select_k import select_k
from gcd_core.learn.trainer import Trainer
from gcd_core.settings.schema import TrainedSettings
from gcd_core.support.progress import Progress

_SAVE_EVERY = 30
"""Seconds between resume points of a run that keeps only measures. A full run saves every epoch."""


@dataclass(frozen=True)
class Epoch:
    number: float
    """A frame within an epoch has a fraction."""
    readout: Readout
    logged: dict[str, float]
    round: Round | None


class Fit:
    """Making one estimates K and restores `resume_file`, if there is one. `epochs` then trains."""

    def __init__(self, encoder: Encoder, recipe: Recipe, resume_file: Path, progress: Progress) -> None:
        self.encoder, self.settings = encoder, recipe.settings
        self._resume_file, self._progress = resume_file, progress
        encoder.start()
        others = encoder.other_features()
        self.estimate, self._features = select_k(encoder, recipe, others, progress)
        self.method = recipe.build_on(encoder, self.estimate.k, others)
        self.first = 0
        """The first epoch that will be reported."""
        self._trainer: Trainer | None = None
        self._losses: dict[str, float] = {}
        if isinstance(self.settings, TrainedSettings):
            self._trainer = Trainer(encoder, self.method, self.settings)
            self.first, self._losses = self._trainer.restore(resume_file)
        self._saved_at = time.monotonic()

    def epochs(self) -> Iterator[Epoch]:
        """Each epoch that is to be recorded. Epoch 0 is the model before training."""
        last = self.settings.epochs
        if self.first:
            self._begin_training()
            self._features = self.encoder.clean()
        for number in range(self.first, last + 1):
            if number > self.first:
                yield from self._train(number)
            with torch.no_grad():
                round_ = self.method.observe(number, self._features)
            if self.settings.record != "final" or number == last:
                readout = self._read_out(self.method, self._features)
                yield Epoch(number, readout, self._losses | self.method.logged, round_)
            if number > self.first:
                self._progress("Training", number, last)

    def _begin_training(self) -> None:
        self.encoder.prepare(self.estimate.k, patched=self.method.patch_classes() is not None)
        self.method.begin(self.encoder.frozen_views)
        self._progress("Training", self.first, self.settings.epochs)

    def _train(self, number: int) -> Iterator[Epoch]:
        """Train one epoch, and give the frames within it."""
        trainer = self._trainer
        assert trainer is not None
        if number == 1:  # Only now, so that the first map does not wait for the other views.
            self._begin_training()
        frames = trainer.settings.frames // number if self.settings.record == "full" else 1
        shown = {trainer.steps * part // frames for part in range(1, frames)}
        with torch.random.fork_rng(devices=[]):
            for step, losses in enumerate(trainer.step_by_step(number - 1), 1):
                self._losses = losses
                if step in shown:
                    yield Epoch(round(number - 1 + step / trainer.steps, 3), self._read_out_copy(), {}, None)
        self._features = self.encoder.clean()
        if not all(tensor.isfinite().all() for tensor in (self._features, *trainer.parameters.values())):
            raise trainer.diverged("The model", number)
        if self.settings.record == "full" or time.monotonic() - self._saved_at > _SAVE_EVERY:
            trainer.save(self._resume_file, number, self._losses)
            self._saved_at = time.monotonic()

    @torch.no_grad()
    def _read_out_copy(self) -> Readout:
        """Read out a copy, so that a frame within an epoch does not affect training."""
        twin, features = copy.deepcopy(self.method), self.encoder.clean()
        with torch.random.fork_rng(devices=[]):
            twin.refresh(features)
            return self._read_out(twin, features)

    @torch.no_grad()
    def _read_out(self, method: Method, features: Tensor) -> Readout:
        """Checked, since the method may be a user's own."""
        readout, images, k = method.read_out(features), len(features), self.estimate.k
        embedding, clusters = np.asarray(readout.embedding, np.float32), np.asarray(readout.clusters)
        if len(embedding) != images or clusters.shape != (images,) or not np.isin(clusters, np.arange(k)).all():
            raise GCDError(
                f"{type(self.method).__name__}.read_out must give each of the {images:,} images an embedding "
                f"and a cluster from 0 to {k - 1}. Check what it returns."
            )
        return Readout(normalise(embedding), clusters.astype(np.int64), readout.prototypes)
