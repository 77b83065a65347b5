"""What the trainer asks of a method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcd_core.cluster.discoverer import Discoverer
from gcd_core.cluster.kmeans import semi_supervised_kmeans
from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.errors import GCDError
from gcd_core.settings.schema import TrainedSettings


@dataclass(frozen=True)
class Task:
    labels: np.ndarray
    """Of every image; -1 for an unlabelled one."""
    k: int
    width: int
    """Of the backbone's features."""
    backbone_trains: bool
    other_features: tuple[np.ndarray, ...] = ()
    """Every image's features in each further backbone."""

    @property
    def known(self) -> int:
        return int(self.labels.max()) + 1


@dataclass(frozen=True)
class Batch:
    """All first views, then all second views. There is no field for an unlabelled image's class."""

    ids: Tensor
    features: Tensor
    labels: Tensor
    epoch: int
    """Epochs completed before this one."""


class Method(nn.Module):
    """A way to find categories: its settings, losses and read-out. See examples/my_method.py.

    All that must survive an interruption is a parameter or a buffer.
    """

    title: ClassVar[str]
    """Its name in pages and tables; by default, that of the class."""
    paper: ClassVar[dict[str, Any]] = {}
    """The published settings, where they are not the defaults."""
    needs_labels: ClassVar[bool] = True
    """Whether some images must have a label, and some must not."""
    rule = "semi-supervised k-means"
    """How predictions are made, in a few words."""

    class Settings(TrainedSettings):
        """A method adds its own, with defaults, in a subclass of the same name."""

    def __init__(self, task: Task, settings: Any) -> None:
        super().__init__()
        self.task, self.settings = task, settings
        self.logged: dict[str, float] = {}
        """Measures of the method's own, recorded with the epoch."""
        self.discoverer: Discoverer | None = None
        """For a method that predicts with one, which the run then stores."""

    def embed(self, features: Tensor) -> Tensor:
        """Unit vectors: the space that the pages show."""
        return F.normalize(features)

    def begin(self, frozen: Callable[[], Tensor]) -> None:
        """Called before training starts or resumes. `frozen` gives the untrained features: images × views × width."""

    def observe(self, epoch: int, features: Tensor) -> Round | None:
        """See every image's clean view after `epoch` epochs, starting at 0, and prepare for the next."""
        return None

    def refresh(self, features: Tensor) -> None:
        """Take the place of `observe` for a frame within an epoch. It is called on a copy, which then reads out."""

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The objective, as weighted terms that add up to it."""
        raise GCDError(f"{type(self).__name__} has nothing to train on. Give it a method named `losses`.")

    def read_out(self, features: Tensor) -> Readout:
        """Predict, just after `observe`. This never changes what is learned."""
        z = to_numpy(self.embed_all(features))
        return Readout(z, semi_supervised_kmeans(z, self.task.labels, self.task.k, self.settings.seed))

    def patch_classes(self) -> np.ndarray | None:
        """Each image's label or predicted class, if second views are to be patched from another class."""
        return None

    def probabilities(self, features: Tensor) -> Tensor | None:
        """Class probabilities, for a method that has a classifier."""
        return None

    def embed_all(self, features: Tensor) -> Tensor:
        return torch.cat([self.embed(chunk) for chunk in features.split(4096)])


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
