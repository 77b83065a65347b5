"""What a classifier run shows about shortcuts."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from PIL import Image

from gcd_core.analysis.classes import class_of_prototype
from gcd_core.analysis.names import categories_of
from gcd_core.cluster.geometry import group_means, normalise
from gcd_core.cluster.neighbours import neighbours
from gcd_core.runs.format import Probes
from gcd_core.runs.reader import Run

_PROBES = 16
_HEAT = np.array([255, 225, 60])


def probe_rows(run: Run) -> np.ndarray:
    """Unlabelled images to show, the same for all runs on a split. Half have a conflicting background, if any do."""
    rows = np.flatnonzero(run.labels < 0)
    conflicts = rows[run.extras["shortcut"].to_numpy()[rows] == "conflicts"] if "shortcut" in run.extras else rows[:0]
    return pd.unique(np.concatenate([conflicts[: _PROBES // 2], np.setdiff1d(rows, conflicts), rows]))[:_PROBES]


def bank_similarity(run: Run) -> pd.DataFrame:
    """Each unlabelled image's highest cosine with SSR's bank, the known classes' means, at the last epoch.

    `kind` is that of the true class, or of the predicted category where there is no truth.
    """
    known = len(run.manifest.known)
    bank = normalise(group_means(run.embedding, run.labels, known))
    rows = run.scored if run.has_truth else run.labels < 0
    is_known = run.truth < run.manifest.old if run.has_truth else run.category < known
    similarity = neighbours(run.embedding[rows], bank, 1)[1][:, 0]
    return pd.DataFrame({"similarity": similarity, "kind": np.where(is_known[rows], "known", "novel")})


def background_accuracy(runs: Mapping[str, Run]) -> pd.DataFrame:
    """Final accuracy where the background agrees with the class and where it conflicts, for runs that know."""
    names = ("all", "agrees", "conflicts")
    rows = [
        {"run": title, **{name: 100 * run.summary[name] for name in names}}
        for title, run in runs.items()
        if all(run.summary.get(name) is not None for name in names)
    ]
    return pd.DataFrame(rows)


def right_on_probes(run: Run) -> np.ndarray:
    """(images, 3) Whether it named the original, the weak view and the patched one rightly."""
    probes = run.probes()
    return np.asarray(class_of_prototype(run, run.epochs[-1])[probes.category] == run.truth[probes.rows, None])


def most_informative_probe(runs: Sequence[Run]) -> int:
    """An image that two runs name rightly, until patches mislead one of them. Among equals, the most patched."""
    if len(runs) < 2 or not runs[0].has_truth:
        return 0
    first, second = map(right_on_probes, runs[:2])
    pixels = runs[0].probes().pixels.astype(float)
    patching = np.abs(pixels[:, 2] - pixels[:, 1]).mean(axis=(1, 2, 3))
    return int(np.lexsort((patching, (first & second)[:, :2].sum(axis=1), first[:, 2] != second[:, 2]))[-1])


def probe_verdicts(run: Run, probes: Probes, at: int) -> list[str]:
    """What the run said of one image's three views, with a tick or a cross where there is truth."""
    class_of, truth = class_of_prototype(run, run.epochs[-1]), run.truth[probes.rows[at]]
    verdicts = []
    for category, confidence in zip(probes.category[at], probes.confidence[at], strict=True):
        matched = run.has_truth and class_of[category] >= 0
        name = run.manifest.classes[class_of[category]] if matched else categories_of(run).prototype_names[category]
        if truth >= 0:
            name = f"✓ {name}" if class_of[category] == truth else f"✗ {name}"
        verdicts.append(f"{name}, {confidence:.0%}")
    return verdicts


def with_attention(pixels: np.ndarray, attention: np.ndarray) -> np.ndarray:
    """Dim an image, and light it up where the class token attends."""
    share = np.sqrt(attention.astype(np.float32) / max(float(attention.max()), 1e-9))
    heat = np.asarray(Image.fromarray(share).resize(pixels.shape[:2], Image.Resampling.BILINEAR))[..., None]
    return (0.5 * (1 - heat**2) * pixels + heat**2 * _HEAT).clip(0, 255).astype(np.uint8)
