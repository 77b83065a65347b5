"""Apply a trained network: build its `CategoryModel`, encode new images, and probe a classifier for shortcuts."""

import math
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.model import CategoryModel, Encoded
from gcd_core.data.dataset import TrainingSet
from gcd_core.errors import GCDError
from gcd_core.learn import checkpoints
from gcd_core.learn.backbone import weights
from gcd_core.learn.backbone.cache import run_on_clean_views
from gcd_core.learn.backbone.devices import Network, choose_device
from gcd_core.learn.backbone.loading import Backbone, choices
from gcd_core.learn.backbone.patching import partner, patched_view
from gcd_core.learn.backbone.views import Camera, view_rng
from gcd_core.learn.encoders import Encoder, build_encoder
from gcd_core.learn.methods.base import Method, Task, to_numpy
from gcd_core.learn.registry import of_run
from gcd_core.runs import format as layout
from gcd_core.runs.format import Probes
from gcd_core.runs.reader import Run
from gcd_core.settings.schema import Patching, Settings
from gcd_core.support.progress import Progress

_PROBE_SIDE = 96


def model_of(
    encoder: Encoder, method: Method, category: np.ndarray, category_of: np.ndarray, embedding: np.ndarray
) -> CategoryModel:
    """A trained method's model. `category_of` maps the method's own numbering to that of `category`."""
    model = method.category_model(category, embedding, to_numpy(encoder.frozen))
    text_model, siglip = encoder.siglip_features()
    return replace(
        model, siglip=siglip, text_model=text_model, category_of=category_of, site_effects=encoder.site_effects
    )


@torch.no_grad()
def encode(
    run: Run, refinement: str, data: TrainingSet, own_method: object, device: str, progress: Progress, keep: bool
) -> Encoded:
    """`own_method` names the run's method, if that is not installed. With `keep`, the work goes through the cache."""
    model = run.store.model(refinement)
    _check_kind(run, data.vectors, model.features.shape[1])
    file, training = run.model_folder(refinement) / layout.MODEL, run.training(refinement)
    recipe = of_run(training.settings, own_method if training.settings["method"] == run.method else None)
    state, chosen = weights.read_file(file), choose_device(device)
    tuned, own = weights.below(state, "backbone."), weights.below(state, "method.")
    settings, others, siglip = recipe.settings, [], None

    def look(network: Network, size: int) -> Tensor:
        return run_on_clean_views(network, data, Camera(size, settings.framing, settings.scaling), chosen, progress)

    if data.vectors is not None:
        frozen = features = torch.from_numpy(data.vectors[:, 0].astype(np.float32))
    elif run.manifest.input == "checkpoints":
        backbone = checkpoints.backbone_of(tuned, run.path).to(chosen)
        frozen = features = look(backbone, backbone.size)
    elif keep and settings.views != "fresh":
        as_trained = settings.model_copy(update={"blocks": settings.blocks * bool(tuned), "cache_gb": math.inf})
        encoder, _ = build_encoder(data, as_trained, chosen, progress)
        encoder.start()
        for name, tensor in encoder.tuned().items():
            tensor.copy_(tuned[name])
        frozen, features, others = encoder.frozen, encoder.clean(), list(encoder.other_features())
        siglip = encoder.siglip_features()[1]
    else:
        backbone, *further = (choice.load(progress).to(chosen) for choice in choices(settings))
        frozen, features = look(_frozen_and_tuned(backbone, tuned, settings), backbone.size).unbind(dim=1)
        others = [to_numpy(look(_as_in_training(other, settings), other.size)) for other in further]
        pairs = zip([backbone, *further], [to_numpy(frozen), *others], strict=True)
        siglip = next((theirs for each, theirs in pairs if each.text_model), None)

    def head(corrected: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """A backbone is tuned only in a run that has no sites to correct."""
        inputs = features.cpu() if tuned else torch.from_numpy(corrected)
        method = recipe.build(Task(training.labels, training.k, inputs.shape[1], backbone_trains=bool(tuned)))
        weights.load_strictly(method, own, file)
        probabilities = method.probabilities(inputs)
        classified = None if probabilities is None else to_numpy(probabilities.argmax(dim=1))
        return normalise(to_numpy(method.embed_all(inputs))), classified

    has_head = model.space is None or bool(own)
    return model.transform([to_numpy(frozen), *others], data.sites, head if has_head else None)._replace(siglip=siglip)


def _check_kind(run: Run, vectors: np.ndarray | None, width: int) -> None:
    if (vectors is not None) != (run.manifest.input == "vectors"):
        wanted = "feature vectors" if vectors is None else "images"
        raise GCDError(f"The run {run.path} was trained on {wanted}. Give it the same kind of input.")
    if vectors is not None and vectors.shape[-1] != width:
        raise GCDError(
            f"The run was trained on {width} features per image and these have {vectors.shape[-1]}. "
            "Use the same feature extractor."
        )


def _as_in_training(backbone: Backbone, settings: Settings) -> Backbone:
    return backbone.in_int8() if backbone.takes_int8(settings) else backbone


def _frozen_and_tuned(backbone: Backbone, tuned: weights.State, settings: Settings) -> Network:
    """A network that gives each image's features before and after tuning: images × 2 × width."""
    is_cached = bool(tuned) and settings.views != "fresh"
    backbone = backbone.with_tail(settings.blocks if is_cached else 1)
    frozen = _as_in_training(backbone, settings)
    if not tuned:
        return lambda pixels: frozen(pixels)[:, None].expand(-1, 2, -1)
    trained = backbone.with_tensors(tuned)
    if not is_cached:
        return lambda pixels: torch.stack([backbone(pixels), trained(pixels)], dim=1)
    tails = [backbone.folded_tail(), trained.folded_tail()]

    def on_one_trunk(pixels: np.ndarray) -> Tensor:
        tokens = frozen.trunk(pixels)
        return torch.stack([tail(tokens) for tail in tails], dim=1)

    return on_one_trunk


@torch.no_grad()
def probe(encoder: Encoder, tuned: weights.State, method: Method, k: int, rows: np.ndarray) -> Probes:
    """Show the images in `rows` to a classifier: clean, as a weak view, and patched as in training."""
    data, settings, untrained = encoder.data, method.settings, encoder.backbone
    assert untrained is not None
    sources, classes = [source for source in data.sources if source is not None], encoder.frozen_classes(k)
    camera, patching = Camera(untrained.size, settings.framing, settings.scaling), settings.patching or Patching()
    partners = [partner(row, classes, view_rng(data.contents[row], 0, 1)) for row in rows]
    weak, others = (
        np.stack([camera.fixed(sources[at], data.contents[at], 1) for at in each]) for each in (rows, partners)
    )
    found = untrained.backgrounds(np.concatenate([weak, others]), patching.by_attention and bool(tuned))
    backgrounds = found[: len(rows)] & found[len(rows) :]

    backbone = untrained.with_tensors(tuned)
    tail = backbone.folded_tail() if backbone.foldable else None
    pixels, category, confidence, attention = [], [], [], []
    for at, row in enumerate(rows):
        patched = patched_view(
            weak[at], others[at], backgrounds[at], patching.share, view_rng(data.contents[row], 0, 2)
        )
        shown = np.stack([camera.clean(sources[row]), weak[at], patched])
        if tail is None:
            features = backbone(shown)
        else:
            tokens = (untrained if untrained.tail > 1 else backbone).trunk(
                shown
            )  # A longer tail reads untrained tokens.
            features = tail(tokens)
            attention.append(to_numpy(tail.attention_map(tokens, backbone.grid)))
        probabilities = method.probabilities(features)
        assert probabilities is not None
        confidence.append(to_numpy(probabilities.amax(dim=1)))
        category.append(to_numpy(probabilities.argmax(dim=1)))
        pixels.append([np.asarray(Image.fromarray(view).resize((_PROBE_SIDE, _PROBE_SIDE))) for view in shown])
    return Probes(rows, np.array(pixels), np.array(category), np.array(confidence), np.array(attention, np.float16))
