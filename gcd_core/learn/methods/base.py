"""What the trainer asks of a method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from PIL.Image import Image
from torch import Tensor, nn

from gcd_core.cluster.kmeans import semi_supervised_kmeans
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.errors import GCDError, option
from gcd_core.settings.schema import TrainedSettings


@dataclass(frozen=True)
class Task:
    """What a method is told about n images. It holds no true class of an unlabelled image.

    Parameters
    ----------
    labels : ndarray of shape (n,)
        Class ids from 0, and -1 for an unlabelled image.
    k : int
        The number of categories. The property `known` is the number of known classes.
    width : int
        The width of the backbone's features.
    backbone_trains : bool

    Examples
    --------
    >>> Task(np.array([0, 1, -1]), k=3, width=16, backbone_trains=False).known
    2
    """

    labels: np.ndarray
    k: int
    width: int
    backbone_trains: bool

    @property
    def known(self) -> int:
        return int(self.labels.max()) + 1


def no_patches() -> Tensor:
    raise GCDError(
        "The method reads patch tokens, and this run keeps none. Give it images and a plain ViT, with "
        f"{option('blocks', 1)} and enough {option('cache_gb')}."
    )


@dataclass(frozen=True)
class Batch:
    """The first views of b images, then their second views. There is no field for an unlabelled image's class.

    Parameters
    ----------
    ids : Tensor of shape (2b,)
        The images' rows.
    features : Tensor of shape (2b, width)
    labels : Tensor of shape (2b,)
        -1 stands for no label.
    epoch : int
        The epochs completed before this one.
    patches : callable
        It returns a Tensor of shape (2b, patches, width): the patch tokens that enter the last block, each one
        standardised. It needs a ViT whose last block trains.
    third : Tensor of shape (b, width), or None
        The features of ClearGCD's patched views.

    Examples
    --------
    >>> batch = Batch(torch.tensor([4, 7, 4, 7]), torch.ones(4, 16), torch.tensor([0, -1, 0, -1]), epoch=0)
    >>> batch.features[batch.labels >= 0].shape
    torch.Size([2, 16])
    """

    ids: Tensor
    features: Tensor
    labels: Tensor
    epoch: int
    patches: Callable[[], Tensor] = no_patches
    third: Tensor | None = None


class Method(nn.Module):
    """A way to find categories: its settings, losses and read-out. See examples/my_method.py.

    All that must survive an interruption is a parameter or a buffer. Set `title` to the method's name in pages and
    tables, and `rule` to a few words on how it predicts.

    Parameters
    ----------
    task : Task
    settings : Method.Settings
        A subclass adds annotated fields to a nested class `Settings`, as in pydantic.

    Examples
    --------
    >>> class Untrained(Method):
    ...     pass
    >>> Untrained(Task(np.array([0, -1]), 2, 2, False), Method.Settings(method="mine")).read_out(torch.eye(2)).clusters
    array([0, 1])
    """

    title: ClassVar[str]
    """Its name in pages and tables; by default, that of the class."""
    paper: ClassVar[dict[str, Any]] = {}
    """The published settings, where they are not the defaults."""
    needs_labels: ClassVar[bool] = True
    """Whether some images must have a label, and some must not."""
    many_backbones: ClassVar[bool] = False
    """Whether `backbone` may name several."""
    rule = "semi-supervised k-means"
    """How predictions are made, in a few words."""
    labelled_in_batch = 0.5
    """The share of a batch that has a label, on average."""

    class Settings(TrainedSettings):
        """A method adds its own, with defaults, in a subclass of the same name."""

    def __init__(self, task: Task, settings: Any) -> None:
        super().__init__()
        self.task, self.settings = task, settings
        self.logged: dict[str, float] = {}
        """Measures of the method's own, recorded with the epoch."""

    def embed(self, features: Tensor) -> Tensor:
        """Map the backbone's features into the space that the pages show.

        Parameters
        ----------
        features : Tensor of shape (n, width)

        Returns
        -------
        Tensor of shape (n, d)
            Unit vectors.
        """
        return F.normalize(features)

    def augment(self, image: Image) -> Image:
        """Change a training view. The clean view, which is used for evaluation, never comes here.

        Parameters
        ----------
        image : PIL image
            A view that has been cropped and perhaps flipped.

        Returns
        -------
        PIL image
        """
        return image

    @property
    def augmentation(self) -> Callable[[Image], Image] | None:
        """`augment`, if the method has one of its own."""
        return None if type(self).augment is Method.augment else self.augment

    def observe(self, epoch: int, features: Tensor) -> Round | None:
        """Look at all images between two epochs, and prepare for the next.

        Parameters
        ----------
        epoch : int
            The epochs completed, starting at 0.
        features : Tensor of shape (n, width)
            Those of every image's clean view.

        Returns
        -------
        None
            NC-GCD returns its clustering round, if it held one.
        """
        return None

    def refresh(self, features: Tensor) -> None:
        """Take the place of `observe` for a snapshot within an epoch. It is called on a copy, which then reads out.

        Parameters
        ----------
        features : Tensor of shape (n, width)
        """

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Compute the objective for one step.

        Parameters
        ----------
        batch : Batch

        Returns
        -------
        dict from str to a scalar Tensor
            The weighted terms, which add up to the objective. Each is logged under its name.
        """
        raise GCDError(f"{type(self).__name__} has nothing to train on. Give it a method named `losses`.")

    def read_out(self, features: Tensor) -> Readout:
        """Predict for all images, just after `observe`. This never changes what is learned.

        Parameters
        ----------
        features : Tensor of shape (n, width)

        Returns
        -------
        Readout
            By default, its clusters come from semi-supervised k-means.
        """
        z = to_numpy(self.embed_all(features))
        return Readout(z, semi_supervised_kmeans(z, self.task.labels, self.task.k, self.settings.seed))

    def patch_classes(self) -> np.ndarray | None:
        """Each image's label or predicted class, if a view is to be patched from another class."""
        return None

    def probabilities(self, features: Tensor) -> Tensor | None:
        """Give class probabilities, which `predict` and the Shortcuts page then use.

        Parameters
        ----------
        features : Tensor of shape (n, width)

        Returns
        -------
        Tensor of shape (n, k), or None
            A method with no classifier returns None.
        """
        return None

    def category_model(self, category: np.ndarray, embedding: np.ndarray, features: np.ndarray) -> CategoryModel:
        """The last read-out, under its final ids, with the rule that places new images."""
        return CategoryModel(category, self.task.labels, embedding, features, "classifier", seed=self.settings.seed)

    def embed_all(self, features: Tensor) -> Tensor:
        return torch.cat([self.embed(chunk) for chunk in features.split(4096)])


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
