"""Make a run from someone's own per-epoch embeddings. The format is in docs/importing.md."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.kmeans import semi_supervised_kmeans
from gcd_core.cluster.outcomes import Readout
from gcd_core.cluster.select_k import KEstimate, estimate_k
from gcd_core.data import vectors
from gcd_core.data.source import Source
from gcd_core.errors import GCDError
from gcd_core.runs import format as layout
from gcd_core.runs import writer
from gcd_core.runs.reader import Run
from gcd_core.settings import presets
from gcd_core.settings.schema import Settings
from gcd_core.support.files import digest
from gcd_core.support.progress import Progress
from gcd_core.workflows.corrections import load
from gcd_core.workflows.record import Recorder


def import_embeddings(
    path: Path, source: Source, overrides: Mapping[str, Any], folder: Path, progress: Progress
) -> Run:
    """`source` names the file itself, or images, which are then matched to its rows by name."""
    arrays = vectors.read_arrays(path)
    embeddings = vectors.numbers(arrays, "embeddings", path)
    embeddings = embeddings if embeddings.ndim == 3 else embeddings[None]
    listing = vectors.list_vectors(embeddings[-1][:, None], arrays, path)
    row_of = {item.name: row for row, item in enumerate(listing.items)}
    dataset = load(source, progress, folder, listing if source.data == str(path) else None)
    if strangers := row_of.keys() ^ {item.name for item in dataset.items}:
        raise GCDError(
            f"'{min(strangers)}' is in only one of {path.name} and the data. "
            "The array 'images' must list each image's path below DATA."
        )
    rows = [row_of[item.name] for item in dataset.items]
    epochs = _integers(arrays, "epochs", (len(embeddings),), path, np.arange(len(embeddings)))
    if epochs[0] < 0 or (np.diff(epochs) <= 0).any():
        raise GCDError(f"'epochs' in {path} must rise from 0 or more. Sort the epochs.")
    predictions, prototypes, implied = _outputs(arrays, embeddings.shape, path)

    settings = presets.fill_in(Settings, "An import", {**overrides, "method": "imported"}, dataset.suggested, {})
    k = max(implied, len(dataset.known), 2) if implied else settings.k
    dataset.require_some_labels("an import")
    dataset.check(k)
    stored = {name: getattr(settings, name) for name in ("seed", "record", "map_points")}
    content = digest(*(np.ascontiguousarray(array).data for array in arrays.values()))
    stored |= {"method": "imported", "k": k, "epochs": int(epochs[-1]), "weights": content}
    settings = Settings.of(stored, chosen=stored)
    with writer.claim(folder, dataset, settings, {}):
        if not (folder / layout.SUMMARY).exists():
            writer.describe(folder, dataset, settings, "embeddings", [f"Imported from {path.name}."], progress, {})
            last = normalise(embeddings[-1][rows].astype(np.float32))
            recorder = Recorder(folder, dataset, estimate_k(last, dataset.labels) if k == "auto" else KEstimate(k))
            for at, epoch in enumerate(epochs.tolist()):
                z = normalise(embeddings[at][rows].astype(np.float32))
                own = None if prototypes is None else prototypes[at]
                if predictions is not None:
                    clusters, rule = predictions[at][rows], "the file's predictions"
                elif own is not None:
                    clusters, rule = (z @ own.T).argmax(axis=1), "nearest prototype"
                else:
                    clusters = semi_supervised_kmeans(z, dataset.labels, recorder.k, settings.seed)
                    rule = "semi-supervised k-means"
                if own is not None and len(own) < recorder.k:
                    raise GCDError(f"{path} has fewer prototypes than there are known classes. Give one per category.")
                recorder.record(epoch, Readout(z, clusters, own), {})
                progress("Reading epochs", at + 1, len(epochs))
            recorder.finish(recorder.plain_model(last), rule)
    return Run(folder)


def _outputs(
    arrays: dict[str, np.ndarray], shape: tuple[int, ...], path: Path
) -> tuple[np.ndarray | None, np.ndarray | None, int]:
    """The optional predictions and prototypes, and the K that they imply (0 without either)."""
    predictions = prototypes = None
    k = 0
    if "prototypes" in arrays:
        prototypes = normalise(vectors.numbers(arrays, "prototypes", path).astype(np.float32))
        k = prototypes.shape[-2]
        if prototypes.shape not in ((k, shape[2]), (shape[0], k, shape[2])):
            raise GCDError(
                f"'prototypes' in {path} has shape {prototypes.shape}. It must be [epochs ×] K × {shape[2]}."
            )
        prototypes = np.broadcast_to(prototypes, (shape[0], k, shape[2]))
    if "predictions" in arrays:
        predictions = _integers(arrays, "predictions", shape[:2], path, np.empty(0))
        if not k:  # Any ids will do, such as -1 for noise.
            ids, predictions = np.unique(predictions, return_inverse=True)
            predictions, k = predictions.reshape(shape[:2]), len(ids)
        elif predictions.min() < 0 or predictions.max() >= k:
            raise GCDError(f"'predictions' in {path} must be rows of 'prototypes', 0 to {k - 1}. Renumber them.")
    return predictions, prototypes, k


def _integers(
    arrays: dict[str, np.ndarray], name: str, shape: tuple[int, ...], path: Path, default: np.ndarray
) -> np.ndarray:
    array = arrays.get(name, default)
    if array.dtype.kind not in "iu" or array.shape not in (shape, shape[1:] if shape[0] == 1 else shape):
        raise GCDError(f"'{name}' in {path} must be integers of shape {shape}, not {array.dtype} of {array.shape}.")
    return array.reshape(shape).astype(np.int64)
