"""One read-out for every method's embedding.

Methods predict in different ways, such as by a classifier or by clustering. Part of the gap between their own results
is therefore there before any training. Clustering each final embedding in the same way leaves what was learned.
"""

import numpy as np

from gcd_core.cluster.fit import fit
from gcd_core.cluster.params import Params


def common_clusters(embedding: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """(n,) `auto`'s clustering of an embedding of shape (n, width). A collapsed class is not taken for a visit."""
    return fit([embedding[:, None]], labels, Params(k=k, duplicates=False)).category
