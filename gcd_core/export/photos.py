"""The bundled colour photos and their run, as the front door, the lesson and the lab take them."""

import base64
from functools import cache
from typing import Any

import numpy as np

from gcd_core.analysis import classes
from gcd_core.cluster.geometry import even_sample, group_means, normalise
from gcd_core.export import palette
from gcd_core.runs import catalog
from gcd_core.runs.reader import Run
from gcd_core.support.files import assets, read_arrays
from gcd_core.support.text import data_url

_PER_HEAP = 14
_HALF_WAY = np.float64(0.5)
"""The cosine with a prototype at which a photo is drawn half way to it."""


@cache
def bundled(name: str = "photos") -> Run:
    return Run(catalog.bundled(name))


@cache
def features() -> np.ndarray:
    """(images, 2, 32) in 8 bits, in the run's order: of each photo, and of an altered copy."""
    return read_arrays(assets() / "demo", "photo-features.npz", ["features"])["features"]


def typical() -> list[int]:
    """Each class's photo that is nearest to its mean."""
    run, points = bundled(), normalise(features()[:, 0].astype(np.float32))
    means = group_means(points, run.truth, len(run.manifest.classes))
    return [int(np.where(run.truth == index, points @ mean, -1).argmax()) for index, mean in enumerate(means)]


def for_lab() -> dict[str, Any]:
    run = bundled()
    return {
        "classes": run.manifest.classes,
        "truth": run.truth.tolist(),
        "pictures": list(map(data_url, run.thumbnails)),
        "typical": typical(),
        "features": base64.b64encode(features().tobytes()).decode(),
        "scale": float(1 / features().std()),
        "colours": palette.for_browser(),
    }


def front_door() -> dict[str, Any]:
    """The front door's picture. `make generated` stores it, so that the first screen has no run to read."""
    return heaps("Photos of unnamed kinds sorted right: {new:.0%}")


def heaps(caption: str) -> dict[str, Any]:
    """Some photos' places in each frame: the prototypes stand on a circle, and pull as their cosine rises.

    `caption` is filled in with each frame's measures.
    """
    run = bundled()
    members = (np.flatnonzero(run.truth == index) for index in range(len(run.manifest.classes)))
    rows = np.sort(np.concatenate([own[even_sample(len(own), _PER_HEAP)] for own in members]))
    k, known = len(run.names), run.manifest.old
    class_of = classes.class_of_prototype(run, run.epochs[-1])
    turn = 2 * np.pi * (2 * (class_of % known) + class_of // known + 0.5) / k  # Known and novel classes alternate.
    circle = np.stack([np.sin(turn), np.cos(turn)], axis=1)
    pulls = np.stack([np.maximum(run.snapshot(frame).dots[rows] / _HALF_WAY, 0) for frame in run.frames]) ** 6.0
    places = pulls @ circle / (1 + pulls.sum(axis=2, keepdims=True))
    return {
        "pictures": [data_url(run.thumbnails[row]) for row in rows],
        "truth": run.truth[rows].tolist(),
        "names": run.manifest.classes,
        "known": known,
        "namedFrom": run.rounds[1],
        "epochs": run.frames,
        "places": places.round(3).tolist(),
        "captions": [caption.format_map(run.measures(frame)) for frame in run.frames],
    }
