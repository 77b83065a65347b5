"""t-SNE frames that follow one another, so that motion on the map is change in the embedding."""

import numpy as np
from openTSNE import TSNEEmbedding
from openTSNE.affinity import PerplexityBasedNN
from openTSNE.nearest_neighbors import PrecomputedNeighbors
from scipy.linalg import orthogonal_procrustes
from sklearn.utils.extmath import randomized_svd

from gcd_core.cluster.neighbours import neighbours, other_neighbours

PERPLEXITY = 20
EXAGGERATION = 1.5
"""Held in every frame. It opens the gaps between groups a little, and stops the map from growing for ever."""


def next_frame(embedding: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
    """Map unit vectors to 2-D, starting from the previous frame and turned to lie on it."""
    if len(embedding) < 8:
        return _principal_plane(embedding) if previous is None else align(_principal_plane(embedding), previous)
    nearby, similarity = other_neighbours(embedding, 3 * PERPLEXITY)
    distances = np.sqrt(np.maximum(2 - 2 * similarity.astype(np.float64), 0))
    # openTSNE's search for each point's bandwidth loses precision on the tiny distances of a collapsed class.
    distances /= max(distances.mean(), 1e-12)
    index = PrecomputedNeighbors(nearby, distances)
    affinities = PerplexityBasedNN(knn_index=index, perplexity=min(PERPLEXITY, nearby.shape[1] / 3))
    if previous is None:
        start, schedule = _principal_plane(embedding) * 1e-3, [(100, 12.0), (150, EXAGGERATION)]
    else:
        start, schedule = _bring_in_strays(previous, nearby), [(30, EXAGGERATION)]
    jitter = np.random.default_rng(0).normal(scale=1e-6, size=start.shape)  # Equal points stall the quad-tree.
    method = "bh" if len(embedding) < 3000 else "fft"
    jobs = 1 if len(embedding) < 500 else -1  # On few points, threads mostly wait for one another.
    frame = TSNEEmbedding(start + jitter, affinities, negative_gradient_method=method, n_jobs=jobs)
    for steps, exaggeration in schedule:
        frame.optimize(steps, exaggeration=exaggeration, momentum=0.8, inplace=True)
    positions = np.array(frame, dtype=np.float32)
    return positions - positions.mean(axis=0) if previous is None else align(positions, previous)


def align(frame: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Shift and turn a frame onto another. Distances within it do not change."""
    frame, centre = frame - frame.mean(axis=0), reference.mean(axis=0)
    return (frame @ orthogonal_procrustes(frame, reference - centre)[0] + centre).astype(np.float32)


def prototype_positions(vectors: np.ndarray, embedding: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Put prototypes on a frame without disturbing it: each at the median of its most similar images."""
    return np.asarray(np.median(frame[neighbours(vectors, embedding, 9)[0]], axis=1), dtype=np.float32)


def _bring_in_strays(frame: np.ndarray, nearby: np.ndarray) -> np.ndarray:
    """Start a point beside its new neighbours if they are far away: a few steps cannot carry it past other groups."""
    target = np.median(frame[nearby[:, :9]], axis=1)
    stray = np.linalg.norm(target - frame, axis=1) > 0.3 * frame.std()
    return np.where(stray[:, None], target + 0.01 * (frame - target), frame).astype(np.float64)


def _principal_plane(embedding: np.ndarray) -> np.ndarray:
    centred = np.pad(embedding - embedding.mean(axis=0), ((0, 1), (0, 1)))
    return np.asarray(centred[:-1] @ randomized_svd(centred, 2, random_state=0)[2].T)
