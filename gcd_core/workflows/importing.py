"""Make a run from other code's checkpoints or per-epoch embeddings. See docs/how-to/import.md."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gcd_core.cluster.fit import estimate_k
from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.kmeans import semi_supervised_kmeans
from gcd_core.cluster.outcomes import Readout
from gcd_core.cluster.select_k import KEstimate
from gcd_core.data.arrays import list_vectors, numbers, read_arrays
from gcd_core.data.dataset import Dataset
from gcd_core.data.source import Source
from gcd_core.errors import GCDError
from gcd_core.runs import format as layout
from gcd_core.runs import writer
from gcd_core.runs.reader import Run
from gcd_core.settings.schema import Settings, fill_in
from gcd_core.support.files import digest
from gcd_core.support.progress import Progress
from gcd_core.workflows.corrections import load
from gcd_core.workflows.record import Recorder


def import_checkpoints(
    paths: Sequence[Path], dataset: Dataset, overrides: Mapping[str, Any], folder: Path, progress: Progress
) -> Run:
    """One epoch per checkpoint, in the order of their stored epochs, or else in the order given."""
    # These load torch, which importing embeddings does without.
    from gcd_core.learn import checkpoints, registry, trainer
    from gcd_core.workflows.train import finish

    if dataset.training.vectors is not None:
        raise GCDError("A checkpoint needs images, not feature vectors. Give DATA as a folder of images.")
    checked = (checkpoints.check(checkpoints.read(path), dataset.labels) for path in paths)
    shapes, epochs, identities = zip(*checked, strict=True)
    if any(shape != shapes[0] for shape in shapes):
        raise GCDError("The checkpoints are of different models. Import one training's checkpoints at a time.")
    if None in epochs or len(set(epochs)) < len(epochs):
        epochs = tuple(range(len(paths)))
    values = _with_shape(overrides, shapes[0]) | {"epochs": max(1, *epochs), "weights": digest(*identities)}
    recipe = registry.resolve(values, dataset.suggested)
    if recipe.settings.method == "cms" and "neighbours" not in overrides:
        published = {"neighbours": recipe.method.paper["neighbours"]}  # Our own default suits short runs.
        recipe = recipe.using(recipe.settings.model_copy(update=published))
    recipe.check(dataset)

    with writer.claim(folder, dataset, recipe.settings, {}) as settings:
        if (folder / layout.SUMMARY).exists():
            return Run(folder)
        note = f"Imported from {', '.join(path.name for path in paths)}. Settings that a checkpoint lacks are defaults."
        writer.describe(folder, dataset, settings, "checkpoints", [note], progress, {})
        replay = checkpoints.Replay(dataset.training, recipe.using(settings), len(paths) > 1, progress)
        for done, (epoch, path) in enumerate(sorted(zip(epochs, paths, strict=True)), 1):
            readout = replay.read_out(checkpoints.read(path), epoch)
            if done == 1:
                recorder = Recorder(folder, dataset, replay.estimate)
            recorder.record(epoch, readout, {})
            progress("Reading checkpoints", done, len(paths))
        state = trainer.model_state(replay.backbone.model.state_dict(), replay.method)
        finish(recorder, replay.encoder, replay.method, state, readout.embedding)
    return Run(folder)


def _with_shape(overrides: Mapping[str, Any], shape: dict[str, Any]) -> dict[str, Any]:
    """The user's settings under those that the tensors fix. Only a classifier fixes K: CMS stores an estimate."""
    if shape["method"] != "simgcd":
        return {**overrides, **shape, **{name: value for name, value in overrides.items() if name == "k"}}
    if str(overrides.get("k", "auto")) not in (str(shape["k"]), "auto"):
        raise GCDError(f"The checkpoint's classifier has {shape['k']} outputs, which fixes K. Leave --k out.")
    return {**overrides, **shape}


def import_embeddings(
    path: Path, source: Source, overrides: Mapping[str, Any], folder: Path, progress: Progress
) -> Run:
    """`source` names the file itself, or images, which are then matched to its rows by name."""
    arrays = read_arrays(path)
    embeddings = numbers(arrays, "embeddings", path)
    embeddings = embeddings if embeddings.ndim == 3 else embeddings[None]
    listing = list_vectors(embeddings[-1][:, None], arrays, path)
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

    settings = fill_in(Settings, "An import", {**overrides, "method": "imported"}, dataset.suggested, {})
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
        prototypes = normalise(numbers(arrays, "prototypes", path).astype(np.float32))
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
