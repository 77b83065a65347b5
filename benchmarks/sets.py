"""The public sets that the fitted scores were taught on or kept from, and their features.

docs/explanation/sets.md credits them.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gcd_core.cluster.geometry import normalise
from gcd_core.data.dataset import Dataset
from gcd_core.data.source import Source
from gcd_core.learn.backbone.devices import choose_device
from gcd_core.learn.encoders import build_encoder
from gcd_core.learn.methods.base import to_numpy
from gcd_core.learn.registry import resolve
from gcd_core.support.progress import silent

TAUGHT = """
aerial bloodcells brain butterflies cifar100-5k corn fashion flowers fundus grocery insects monkeys omniglot plankton
radar satellite scenes seedlings signs steel styles textures tiles trailcam trash ultrasound wbc weather
""".split()  # noqa: SIM905
LARGE = ["corn-large", "fashion-large", "satellite-large"]
"""Larger samples of three of those."""

PASSES: dict[str, dict[str, Any]] = {
    "default": {"image_size": 112},
    "resnet": {"backbone": "resnet18.a1_in1k", "image_size": 112, "views": 1},
    "small": {"backbone": "dinov2-small", "image_size": 56, "views": 1},
}


class Collection(NamedTuple):
    features: list[np.ndarray]
    """(n, views, width) in each backbone."""
    truth: np.ndarray
    """(n,) Class ids from 0."""

    def take(self, rows: np.ndarray) -> "Collection":
        return Collection([each[rows] for each in self.features], np.unique(self.truth[rows], return_inverse=True)[1])

    def one_matrix(self, backbone: int) -> "Collection":
        """One backbone's clean views, as the `Discoverer` gets them."""
        return self._replace(features=[self.features[backbone][:, :1]])

    def side_by_side(self, centred: bool = True) -> np.ndarray:
        """The clean views as one matrix: each backbone's normalised, in equal shares."""
        parts = [normalise(views[:, 0]) for views in self.features]
        return normalise(np.hstack([normalise(each - centred * each.mean(axis=0)) for each in parts]))


def backbone_features(dataset: Dataset, settings: dict[str, Any]) -> list[np.ndarray]:
    """What the default method gets from its backbones under these settings."""
    chosen = resolve(settings).settings
    encoder, _ = build_encoder(dataset.training, chosen, choose_device(chosen.device), silent)
    encoder.start()
    encoder.prepare(k=2, patched=False)
    return [to_numpy(encoder.frozen_views()), *(each[:, None] for each in encoder.other_features())]


def collection(folder: Path, name_of_pass: str, work: Path) -> Collection:
    """A folder of class folders under one of the `PASSES`. Its features are kept in `work`."""
    file = work / f"{folder.name}.{name_of_pass}.npz"
    if not file.exists():
        dataset = Source(str(folder)).load()
        work.mkdir(parents=True, exist_ok=True)
        np.savez(file, *backbone_features(dataset, PASSES[name_of_pass]), truth=dataset.labels)
    with np.load(file) as stored:
        return Collection([stored[name] for name in sorted(stored) if name.startswith("arr_")], stored["truth"])
