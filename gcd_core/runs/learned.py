"""All that it takes to name new images, as a run holds it or as one .gcd file does.

The file is a zip of a model card, settings as JSON, NumPy arrays and safetensors. Reading it runs no code.
"""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gcd_core.cluster.classifier import Classifier
from gcd_core.cluster.geometry import even_sample, split_by
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.sites import SiteEffects
from gcd_core.cluster.space import Space
from gcd_core.data.planes import Rendering
from gcd_core.errors import GCDError, explaining, option
from gcd_core.review.labels import ReviewState
from gcd_core.review.placing import Placer
from gcd_core.runs import format as layout
from gcd_core.runs.folder import Training
from gcd_core.runs.reader import Run
from gcd_core.support import limits
from gcd_core.support.files import reading

SUFFIX = ".gcd"
LOCAL = "(a local file)"
"""Stands for the path of a backbone or of its weights, which the file leaves out."""
_CARD, _HEADER, _ARRAYS = "README.md", "model.json", "arrays.npz"
_MOST_EXAMPLES = {"vote": 10_000, "classifier": 2_000}
"""The file keeps the features of about this many images. A vote needs more than the test for new classes does."""
_PER_IMAGE = ("category", "base", "embedding", "features", "frozen")


@dataclass(frozen=True)
class Learned:
    placer: Placer
    training: Training
    weights: bytes
    """The trained tensors, as safetensors."""
    input: layout.Input
    origin: Path
    rendering: Rendering

    @classmethod
    def of(cls, run: Run, state: ReviewState) -> Self:
        """A run that was last reviewed before format 4 predicts as it did then, until someone takes another step."""
        with reading(run.model_folder(state.refinement), layout.MODEL) as file:
            weights = file.read_bytes()
        placer = Placer(run.store.model(state.refinement), state, is_fixed=run.store.read().format < 4)
        return cls(placer, run.training(state.refinement), weights, run.manifest.input, run.path, run.rendering)


def to_file(learned: Learned, card: str) -> bytes:
    """It has no image, no name of one or of a site, and no path."""
    state, classifier = learned.placer.state, learned.placer.classifier
    rows = _examples(state, _MOST_EXAMPLES["vote" if classifier is None else "classifier"])
    model = learned.placer.model.reviewed(state.category).take(np.searchsorted(np.flatnonzero(~state.excluded), rows))
    arrays = {name: model.compact(name, value) for name in _PER_IMAGE if (value := getattr(model, name)) is not None}
    arrays |= {"confidence": state.confidence[rows], "is_label": state.evidence.label[rows] >= 0}
    arrays |= {"training_labels": learned.training.labels.astype(np.int16)}
    arrays |= {} if model.category_of is None else {"category_of": model.category_of}
    parts = {"space": model.space and model.space.to_arrays(), "classifier": classifier and classifier._asdict()}
    if (effects := model.site_effects) is not None:
        numbered = np.char.add("earlier site ", np.unique(effects.site, return_inverse=True)[1].astype(str))
        parts["sites"] = replace(effects, site=numbered).to_arrays()
    arrays |= {f"{part}.{name}": value for part, own in parts.items() for name, value in (own or {}).items()}
    header = {
        "format": layout.VERSION,
        "names": state.names,
        "input": learned.input,
        "settings": without_paths(learned.training.settings),
        "rendering": learned.rendering.model_dump(mode="json"),
        "k": learned.training.k,
        "rule": model.rule,
    }
    packed, stream = io.BytesIO(), io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    members = {_CARD: card.encode(), _HEADER: json.dumps(header, indent=1).encode(), _ARRAYS: packed.getvalue()}
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in (members | {layout.MODEL: learned.weights}).items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
    return stream.getvalue()


def from_file(path: Path, local: dict[str, str]) -> tuple[Learned, str]:
    """What was learned, and the model card. `local` has the `backbone` or the `weights` that the file leaves out."""
    if not path.is_file():
        raise GCDError(f"There is no model file at {path}. Check the path.")
    faults = (OSError, zipfile.BadZipFile, zlib.error, ValueError, LookupError, TypeError, EOFError)
    with explaining(f"{path} is not a model file, or is damaged", "Export it again, as a .gcd file.", *faults):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.ARRAY_BYTES:
                raise ValueError("it is too large")
            header, weights = json.loads(archive.read(_HEADER)), archive.read(layout.MODEL)
            layout.require_readable(path, header["format"])
            arrays, card = dict(np.load(io.BytesIO(archive.read(_ARRAYS)))), archive.read(_CARD).decode()
        settings = without_paths(header["settings"]) | local
        for name in ("backbone", "weights"):
            if settings.get(name) == LOCAL:
                raise GCDError(
                    f"{path} was made with a local {name}, which it does not hold. Give {option(name)} the same one."
                )
        training = Training(settings, arrays["training_labels"].astype(np.int64), int(header["k"]))
        rendering = Rendering(**header["rendering"])
        return Learned(_placer(header, arrays), training, weights, header["input"], path, rendering), card


def without_paths(settings: dict[str, Any]) -> dict[str, Any]:
    backbones = [part.strip().partition("@")[0] for part in settings["backbone"].split("+")]
    is_local = {
        "backbone": any(
            Path(name).is_absolute() or name[:1] in ".~" or Path(name, "config.json").exists() for name in backbones
        ),
        "weights": settings["weights"] not in ("", "random"),
    }
    return settings | {name: LOCAL for name in is_local if is_local[name]} | {"device": "auto"}


def _examples(state: ReviewState, most: int) -> np.ndarray:
    """The rows to keep. Every category keeps its share of them, and a small one all that it has."""
    kept = np.flatnonzero(~state.excluded)
    members = split_by(kept, state.category[kept])
    return np.sort(
        np.concatenate([own[even_sample(len(own), max(30, most * len(own) // len(kept)))] for own in members])
    )


def _placer(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Placer:
    def part(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): value for name, value in arrays.items() if name.startswith(prefix)}

    category, names = arrays["category"], list(map(str, header["names"]))
    none = np.full(len(category), -1)
    model = CategoryModel(
        category,
        none,
        arrays["embedding"],
        arrays["features"],
        header["rule"],
        base=arrays.get("base"),
        category_of=arrays.get("category_of"),
        space=Space.from_arrays(part("space.")) if part("space.") else None,
        frozen=arrays.get("frozen"),
        site_effects=SiteEffects.from_arrays(part("sites.")) if part("sites.") else None,
    )
    state = ReviewState.unreviewed(pd.Index(list(map(str, range(len(category)))), dtype=object), names, none, category)
    retired = frozenset(np.flatnonzero(state.sizes == 0).tolist())
    state = replace(
        state, label=np.where(arrays["is_label"], category, -1), confidence=arrays["confidence"], retired=retired
    )
    return Placer(model, state, Classifier(**part("classifier.")) if part("classifier.") else None, is_fixed=True)
