"""Estimate K before training starts. Classes that the frozen features hide show after a little training, so two
estimators first train with CMS's losses, which need no K.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from gcd_core.cluster.clusterer import Clusterer, Params
from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.select_k import KEstimate, best_labelled_cut, estimate_k
from gcd_core.learn.encoders import Encoder
from gcd_core.learn.methods.base import to_numpy
from gcd_core.learn.methods.cms import CMS
from gcd_core.learn.recipe import Recipe, resolve
from gcd_core.learn.trainer import Trainer
from gcd_core.settings.schema import TrainedSettings
from gcd_core.support.progress import Progress


def select_k(
    encoder: Encoder, recipe: Recipe, others: tuple[np.ndarray, ...], progress: Progress
) -> tuple[KEstimate, Tensor]:
    """K, and the clean views' features with which training starts. `others` are the further backbones' features."""
    labels, settings = encoder.data.labels, recipe.settings
    if settings.k != "auto":
        return KEstimate(settings.k), encoder.frozen
    if labels.max() < 0 or settings.k_estimator not in ("frozen", "paper"):
        return _by_communities(encoder, recipe, others, progress), encoder.frozen
    if settings.k_estimator == "paper" and isinstance(settings, TrainedSettings):
        return _as_in_the_paper(encoder, settings, progress), encoder.clean()
    return estimate_k(normalise(to_numpy(encoder.frozen)), labels), encoder.frozen


def _by_communities(encoder: Encoder, recipe: Recipe, others: tuple[np.ndarray, ...], progress: Progress) -> KEstimate:
    """The Discoverer's estimate. It follows the method's pilot training, if it has one, which is then undone."""
    trained, settings = None, recipe.settings
    if recipe.method.k_pilot[0] and isinstance(settings, TrainedSettings):
        untrained = {name: tensor.detach().clone() for name, tensor in encoder.tuned().items()}
        *_, embedding = _contrastive_epochs(encoder, settings, *recipe.method.k_pilot, progress)
        trained = normalise(embedding - embedding.mean(axis=0))
        with torch.no_grad():
            for name, tensor in encoder.tuned().items():
                tensor.copy_(untrained[name])
    clusterer = Clusterer(Params.of(settings.as_dict()))
    clusterer.fit_space([to_numpy(encoder.frozen_views()), *(each[:, None] for each in others)], encoder.data.labels)
    clusterer.cluster(trained)
    return clusterer.estimate


def _as_in_the_paper(encoder: Encoder, settings: TrainedSettings, progress: Progress) -> KEstimate:
    """NC-GCD's appendix B.5: estimate every 5 of 30 epochs, and take the largest. The backbone keeps what it learns."""
    epochs = enumerate(_contrastive_epochs(encoder, settings, 30, None, progress), 1)
    estimates = [best_labelled_cut(z, encoder.data.labels, epoch) for epoch, z in epochs if epoch % 5 == 0]
    found = [each.k for each in estimates]
    return KEstimate(max(found), [point for each in estimates for point in each.evidence], (min(found), max(found)))


def _contrastive_epochs(
    encoder: Encoder, settings: TrainedSettings, epochs: int, steps: int | None, progress: Progress
) -> Iterator[np.ndarray]:
    """Train CMS, and give the embedding after each epoch."""
    shared = CMS.Settings.by_name().keys() - {"tau_unsupervised", "backbone", "k_estimator"}
    values = {name: value for name, value in settings.as_dict().items() if name in shared}
    method = resolve({**values, "method": "cms", "epochs": epochs}).build_on(encoder, k=2)
    assert isinstance(method, CMS)
    trainer = Trainer(encoder, method, method.settings, steps)
    encoder.prepare(k=2, patched=False)
    for epoch in range(epochs + 1):
        if epoch:
            trainer.train_epoch(epoch - 1)
        with torch.no_grad():
            method.observe(epoch, encoder.clean())
        progress("Estimating K", epoch, epochs)
        if epoch:
            yield to_numpy(method.embedding)
