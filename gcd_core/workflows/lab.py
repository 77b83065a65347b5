"""Save a training from the lab as a run. The browser did the training, and sends each epoch's result."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Base64Bytes, BaseModel, Field, FiniteFloat, ValidationError, model_validator

from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.cluster.select_k import KEstimate
from gcd_core.data.dataset import Dataset, Item, Listing
from gcd_core.errors import GCDError
from gcd_core.runs import catalog, writer
from gcd_core.runs.reader import Run
from gcd_core.settings import catalogue
from gcd_core.settings.schema import Settings
from gcd_core.support.progress import silent
from gcd_core.workflows.record import Recorder

_Ids = Annotated[list[Annotated[int, Field(ge=0)]], Field(max_length=1000)]
_FIXED = {"head": "mlp", "clustering": "ward", "warmup": 0, "final_lr": 1.0, "method": "ncgcd"}
"""How the lab departs from NC-GCD's defaults, beyond the settings that it sends."""


class _Round(BaseModel):
    clusters: _Ids
    permutation: _Ids
    kept: list[bool]
    class_prototypes: _Ids = Field(alias="classPrototypes")


class _Epoch(BaseModel):
    epoch: int = Field(ge=0)
    embedding: Base64Bytes
    predicted: _Ids
    round: _Round | None


class _Recording(BaseModel):
    classes: list[str]
    truth: _Ids
    labels: list[int]
    rows: _Ids | None
    """Among the bundled photos. Drawn points have none."""
    settings: dict[str, FiniteFloat]
    """As they were at the start."""
    changes: list[tuple[float, str, float, float]]
    """Each has an epoch, a setting, and that setting's old and new values."""
    address: str
    """The part of the lab's address that repeats the training."""
    prototypes: list[list[FiniteFloat]] = Field(min_length=2, max_length=16)
    epochs: list[_Epoch] = Field(min_length=1, max_length=101)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        count, (k, width) = len(self.truth), np.shape(self.prototypes)
        held = [each.round for each in self.epochs if each.round]
        ids = [*(each.predicted for each in self.epochs), *(each.clusters for each in held)]
        lengths = {*map(len, [*ids, self.labels, self.rows or self.truth]), *(len(each.kept) for each in held)}
        if lengths != {count} or {len(each.embedding) for each in self.epochs} != {count * width}:
            raise ValueError("its parts differ in length")
        if max(map(max, ids)) >= k or max(self.truth) >= len(self.classes):
            raise ValueError("it has an id that is out of range")
        return self


class _Settings(Settings, extra="allow"):
    """NC-GCD's own class would bring torch into the app."""


def save(sent: Any, folder: Path) -> None:
    try:
        recording = _Recording.model_validate(sent)
        items, settings = _items(recording), _settings(recording)
    except (ValidationError, IndexError) as error:
        raise GCDError("The lab in this page is from another version of the app. Reload it.") from error
    dataset, prototypes = (
        Dataset(Listing(items), {"data": "lab", "address": recording.address}),
        np.array(recording.prototypes, np.float32),
    )
    place = {item.name: at for at, item in enumerate(items)}
    order = [place[item.name] for item in dataset.items]
    known = [recording.classes.index(name) for name in dataset.known]
    notes = [f"Saved from the lab, with an embedding of {prototypes.shape[1]} dimensions."]
    notes += [f"{name} went from {old:g} to {new:g} in epoch {at:.1f}." for at, name, old, new in recording.changes]
    with writer.claim(folder, dataset, settings, {}):
        writer.describe(folder, dataset, settings, "embeddings", notes, silent, {})
        recorder = Recorder(folder, dataset, KEstimate(len(prototypes)))
        for each in recording.epochs:
            embedding = normalise(np.frombuffer(each.embedding, np.int8).reshape(len(items), -1).astype(np.float32))
            readout = Readout(embedding[order], np.array(each.predicted)[order], prototypes)
            recorder.record(each.epoch, readout, {}, _round(each.round, order, known) if each.round else None)
        recorder.finish(recorder.plain_model(readout.embedding), "ward clustering")


def _items(recording: _Recording) -> list[Item]:
    photos, items = Run(catalog.bundled("photos")), []
    for at, (truth, label) in enumerate(zip(recording.truth, recording.labels, strict=True)):
        name = recording.classes[truth]
        item = Item(f"point {at + 1:03d}", label=name if label >= 0 else "", truth=name, content=f"{at:03d}")
        if recording.rows is not None:
            row = recording.rows[at]
            content = photos.images["content"].iloc[row]
            item = replace(item, name=photos.index[row], content=content, thumbnail=photos.thumbnails[row])
        items.append(item)
    return items


def _settings(recording: _Recording) -> Settings:
    defaults = catalogue.info("ncgcd").defaults
    sent = {
        name: type(defaults[name])(value)
        for name, value in recording.settings.items()
        if name in defaults.keys() - {"k"}
    }
    chosen = sent | _FIXED | {"k": len(recording.prototypes), "epochs": recording.epochs[-1].epoch}
    return _Settings.of(defaults | chosen, chosen)


def _round(held: _Round, order: list[int], known: list[int]) -> Round:
    prototypes = np.array(held.class_prototypes, np.int64)[known]
    return Round(np.array(held.clusters)[order], np.array(held.permutation), np.array(held.kept)[order], prototypes)
