"""Fit a method: choose K, then train epoch by epoch, from the start or from where it was interrupted."""

import copy
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gcd_core.cluster.fit import estimate_k, fit
from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.cluster.params import Params
from gcd_core.cluster.select_k import KEstimate, best_labelled_cut
from gcd_core.errors import GCDError
from gcd_core.learn.encoders import Encoder
from gcd_core.learn.methods.base import Method, to_numpy
from gcd_core.learn.methods.cms import CMS
from gcd_core.learn.methods.ncgcd import NCGCD
from gcd_core.learn.registry import Recipe, resolve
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
    """Making one estimates K and restores `resume_file`, if there is one. `epochs` then trains.

    `earlier` is the K with which an interrupted run began, and which it keeps.
    `frozen` is the model that `auto` starts from.
    """

    def __init__(
        self,
        encoder: Encoder,
        recipe: Recipe,
        resume_file: Path,
        progress: Progress,
        earlier: KEstimate | None = None,
        frozen: CategoryModel | None = None,
    ) -> None:
        self.encoder, self.settings = encoder, recipe.settings
        self._resume_file, self._progress = resume_file, progress
        encoder.start()
        self._features = encoder.frozen
        if (of_paper := _papers_estimate(encoder, progress)) is not None:
            self.estimate, self._features = of_paper, encoder.clean()
        else:
            found = _frozen_estimate(encoder) if frozen is None or frozen.estimate is None else frozen.estimate
            self.estimate = earlier if earlier and earlier.k != found.categories else found
        self.method = recipe.build_on(encoder, self.estimate.k)
        if isinstance(self.method, NCGCD):
            is_wanted = frozen is not None or self.method.settings.clustering == "communities"
            if is_wanted and (frozen is None or frozen.estimate is not self.estimate):
                frozen = fit_frozen(encoder, self.estimate.k)
            self.method.sorted = frozen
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
        last = self.settings.epochs if self._trainer else 0
        if self.first:
            self._begin_training()
            self._features = self.encoder.clean()
        for number in range(self.first, last + 1):
            if number > self.first:
                yield from self._train(number)
            with torch.no_grad():
                round_ = self.method.observe(number, self._features)
            if number in {"final": [last], "ends": [0, last]}.get(self.settings.record, [number]):
                readout = self._read_out(self.method, self._features)
                yield Epoch(number, readout, self._losses | self.method.logged, round_)
            if number > self.first:
                self._progress("Training", number, last)

    def _begin_training(self) -> None:
        self.encoder.prepare(self.estimate.k, self.method.patch_classes() is not None, self.method.augmentation)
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


def fit_frozen(encoder: Encoder, k: int | str) -> CategoryModel:
    """The default's model, from the untrained features of every view and backbone of a started encoder."""
    others = [each[:, None] for each in encoder.other_features()]
    encoder.prepare(k=2, patched=False)
    features, data = [to_numpy(encoder.frozen_views()), *others], encoder.data
    estimate = _frozen_estimate(encoder) if k == "auto" and encoder.settings.k_estimator == "frozen" else None
    settings = Params.of(encoder.settings.as_dict() | {"k": k if estimate is None else estimate.k})
    settings.balancing &= encoder.settings.k != "auto"
    model = fit(features, data.labels, settings, data.sites if encoder.site_effects is None else None, data.sequences)
    text_model, siglip = encoder.siglip_features()
    return replace(model, estimate=estimate or model.estimate, siglip=siglip, text_model=text_model)


def _frozen_estimate(encoder: Encoder) -> KEstimate:
    """The K that was given, or else the default's estimate on the first backbone's clean views."""
    k, data = encoder.settings.k, encoder.data
    return estimate_k(to_numpy(encoder.frozen), data.labels, data.sequences) if k == "auto" else KEstimate(k)


def _papers_estimate(encoder: Encoder, progress: Progress) -> KEstimate | None:
    """NC-GCD's appendix B.5: estimate every 5 of 30 epochs, and take the largest. The backbone keeps what it learns.

    None unless the settings ask for this estimator, and the run has labels and trains.
    """
    settings = encoder.settings
    is_asked = settings.k == "auto" and settings.k_estimator == "paper"
    if not (is_asked and isinstance(settings, TrainedSettings) and settings.epochs and encoder.data.labels.max() >= 0):
        return None
    epochs = enumerate(_contrastive_epochs(encoder, settings, 30, progress), 1)
    estimates = [best_labelled_cut(z, encoder.data.labels, epoch) for epoch, z in epochs if epoch % 5 == 0]
    found = [each.k for each in estimates]
    return KEstimate(max(found), [point for each in estimates for point in each.evidence], (min(found), max(found)))


def _contrastive_epochs(
    encoder: Encoder, settings: TrainedSettings, epochs: int, progress: Progress
) -> Iterator[np.ndarray]:
    """Train CMS, and give the embedding after each epoch."""
    shared = CMS.Settings.by_name().keys() - {"tau_unsupervised", "backbone", "k_estimator"}
    values = {name: value for name, value in settings.as_dict().items() if name in shared}
    method = resolve({**values, "method": "cms", "epochs": epochs}).build_on(encoder, k=2)
    assert isinstance(method, CMS)
    trainer = Trainer(encoder, method, method.settings)
    encoder.prepare(k=2, patched=False)
    for epoch in range(epochs + 1):
        if epoch:
            trainer.train_epoch(epoch - 1)
        with torch.no_grad():
            method.observe(epoch, encoder.clean())
        progress("Estimating K", epoch, epochs)
        if epoch:
            yield to_numpy(method.embedding)
