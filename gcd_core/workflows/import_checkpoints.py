"""Make a run from other code's checkpoints."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gcd_core.data.dataset import Dataset
from gcd_core.errors import GCDError
from gcd_core.learn.checkpoints import read_checkpoint
from gcd_core.learn.recipe import resolve
from gcd_core.learn.replay import Replay, check
from gcd_core.learn.trainer import model_state
from gcd_core.runs import format as layout
from gcd_core.runs import writer
from gcd_core.runs.reader import Run
from gcd_core.support.files import digest
from gcd_core.support.progress import Progress
from gcd_core.workflows.record import Recorder
from gcd_core.workflows.train import finish


def import_checkpoints(
    paths: Sequence[Path], dataset: Dataset, overrides: Mapping[str, Any], folder: Path, progress: Progress
) -> Run:
    """One epoch per checkpoint, in the order of their stored epochs, or else in the order given."""
    if dataset.training.vectors is not None:
        raise GCDError("A checkpoint needs images, not feature vectors. Give DATA as a folder of images.")
    shapes, epochs, identities = zip(*(check(read_checkpoint(path), dataset.labels) for path in paths), strict=True)
    if any(shape != shapes[0] for shape in shapes):
        raise GCDError("The checkpoints are of different models. Import one training's checkpoints at a time.")
    if None in epochs or len(set(epochs)) < len(epochs):
        epochs = tuple(range(len(paths)))
    values = _with_shape(overrides, shapes[0]) | {"epochs": max(1, *epochs), "weights": digest(*identities)}
    recipe = resolve(values, dataset.suggested)
    if recipe.settings.method == "cms" and "neighbours" not in overrides:
        published = {"neighbours": recipe.method.paper["neighbours"]}  # Our own default suits short runs.
        recipe = recipe.using(recipe.settings.model_copy(update=published))
    recipe.check(dataset)

    with writer.claim(folder, dataset, recipe.settings, {}) as settings:
        if (folder / layout.SUMMARY).exists():
            return Run(folder)
        note = f"Imported from {', '.join(path.name for path in paths)}. Settings that a checkpoint lacks are defaults."
        writer.describe(folder, dataset, settings, "checkpoints", [note], progress, {})
        replay = Replay(dataset.training, recipe.using(settings), len(paths) > 1, progress)
        for done, (epoch, path) in enumerate(sorted(zip(epochs, paths, strict=True)), 1):
            readout = replay.read_out(read_checkpoint(path), epoch)
            if done == 1:
                recorder = Recorder(folder, dataset, replay.estimate)
            recorder.record(epoch, readout, {})
            progress("Reading checkpoints", done, len(paths))
        state = model_state(replay.backbone.model.state_dict(), replay.method)
        finish(recorder, replay.encoder, replay.method, state, readout.embedding)
    return Run(folder)


def _with_shape(overrides: Mapping[str, Any], shape: dict[str, Any]) -> dict[str, Any]:
    """The user's settings under those that the tensors fix. Only a classifier fixes K: CMS stores an estimate."""
    if shape["method"] != "simgcd":
        return {**overrides, **shape, **{name: value for name, value in overrides.items() if name == "k"}}
    if str(overrides.get("k", "auto")) not in (str(shape["k"]), "auto"):
        raise GCDError(f"The checkpoint's classifier has {shape['k']} outputs, which fixes K. Leave --k out.")
    return {**overrides, **shape}
