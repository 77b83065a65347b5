"""What a method hands over to be recorded."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Readout:
    """What a model makes of all n images at one epoch.

    Parameters
    ----------
    embedding : ndarray of shape (n, d)
        Unit vectors.
    clusters : ndarray of shape (n,)
        Ids in `range(k)`, in the method's own numbering.
    prototypes : ndarray of shape (k, d), optional
        One unit vector for each id. Without them, the clusters' means stand in.

    Examples
    --------
    >>> Readout(embedding=np.eye(3), clusters=np.array([0, 0, 1])).prototypes is None
    True
    """

    embedding: np.ndarray
    clusters: np.ndarray
    prototypes: np.ndarray | None = None


@dataclass(frozen=True)
class Round:
    """One of NC-GCD's clustering rounds."""

    clusters: np.ndarray
    """Each image's cluster, as the clustering numbered it."""
    permutation: np.ndarray
    """The prototype that SCM gave each cluster."""
    kept: np.ndarray
    """Whether an image is in its cluster's top α."""
    class_prototypes: np.ndarray
    """The prototype of each known class."""

    @property
    def targets(self) -> np.ndarray:
        """Each image's prototype."""
        return np.asarray(self.permutation[self.clusters])
