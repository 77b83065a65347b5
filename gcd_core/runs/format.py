"""The files of a run folder, and what training hands over to be written in them. See docs/reference/run-folder.md."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from gcd_core.data.account import Count
from gcd_core.data.planes import EARLY_RENDERING, Rendering
from gcd_core.errors import GCDError
from gcd_core.settings.catalogue import MethodInfo

VERSION = 4

MANIFEST = "run.json"
SWEEP = "sweep.json"
IMAGES = "images.parquet"
THUMBNAILS = "thumbnails.parquet"
CATEGORIES = "categories.json"
ROWS = "rows.parquet"
FRAMES = "frames.parquet"
PROBES = "probes.npz"
LINEAR_PROBE = "linear-probe.npz"
MODEL = "model.safetensors"
TRAINING = "training.json"
STATE = "resume.safetensors"
PREDICTIONS = "predictions.csv"
SUMMARY = "summary.json"
EDITS = "edits.json"
LABELS = "labels.npz"
REVIEW = "review"
ORIGINALS = "originals.json"
CORRECTIONS = "corrections.json"
DISPUTES = "disputes.json"
REFINED = "refined"
PREVIEW = "preview"
OLD_EDITS = "edits-before-format-3.json"
"""A copy of an old format's log, made before the first new step replaces it."""
OWN_NAMES = frozenset(
    {MANIFEST, IMAGES, THUMBNAILS, CATEGORIES, ROWS, FRAMES, TRAINING, PREDICTIONS, SUMMARY, EDITS, OLD_EDITS}
    | {ORIGINALS, CORRECTIONS, DISPUTES, REVIEW, REFINED, PREVIEW, "epochs", "frames", "rounds"}
)
"""The run's files and folders that an export could be named like. It writes no arrays."""

Input = Literal["images", "vectors", "checkpoints", "embeddings"]


class Manifest(BaseModel):
    """`run.json`: what a run was made from, and how."""

    format: int = VERSION
    version: str = ""
    """Of the release that began the run. Formats 1 to 3 do not say."""
    id: str
    """A digest of the settings, and of the images with their names, labels and truth."""
    settings: dict[str, Any]
    chosen: list[str] | None = None
    """The settings that were not left at a default. Format 1 does not say."""
    methods: dict[str, MethodInfo] = {}
    """The method's entry, if it is not in the catalogue."""
    input: Input
    origin: dict[str, Any]
    fingerprint: str
    """A digest of the images and their labels."""
    images: int
    known: list[str]
    classes: list[str]
    """The true classes, of which the first `old` are known."""
    old: int
    notes: list[str]
    reading: list[str] = []
    """How the input was read. Format 1 does not say."""
    skipped: list[tuple[str, str]]
    account: list[Count] = []
    """What was found in each input, and what became of it. Formats 1 to 3 do not say."""
    rendering: Rendering = EARLY_RENDERING
    excluded: list[str]
    added: list[str] = []
    """Where each later batch of images came from. `origin` is that of the first."""
    added_files: list[str] = []
    """The box files and tables of those batches. Formats 1 to 3 do not say."""


def measures_file(epoch: float) -> str:
    return f"{_stem(epoch)}.json"


def snapshot_file(epoch: float) -> str:
    return f"{_stem(epoch)}.npz"


def _stem(epoch: float) -> str:
    """A frame within an epoch has a fraction, such as 0.25."""
    return f"frames/{epoch:09.3f}" if epoch % 1 else f"epochs/{int(epoch):05d}"


def round_file(epoch: int) -> str:
    return f"rounds/{epoch:05d}.npz"


@dataclass(frozen=True)
class Snapshot:
    """What the pages draw of one epoch."""

    category: np.ndarray
    """Of every image."""
    positions: np.ndarray
    """On the map, of the images marked `mapped`."""
    prototype_positions: np.ndarray
    prototype_cosines: np.ndarray
    class_cosines: np.ndarray
    dots: np.ndarray
    """Cosines with every prototype, of the images marked `sampled`."""


@dataclass(frozen=True)
class Probes:
    """A few images in three views (original, weak, patched), and the final classifier's response to each."""

    rows: np.ndarray
    pixels: np.ndarray
    category: np.ndarray
    confidence: np.ndarray
    attention: np.ndarray
    """Images × views × grid × grid, averaged over heads; empty for a backbone without attention."""


def require_readable(path: Path, stored: int) -> None:
    if stored > VERSION:
        raise GCDError(f"{path} is in format {stored}, and this version reads up to {VERSION}. Upgrade GCD Explorer.")
