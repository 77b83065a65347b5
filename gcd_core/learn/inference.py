"""Apply a trained network: build its `CategoryModel`, encode new images, and probe a classifier for shortcuts."""

import math
from dataclasses import replace

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from torch import Tensor, nn

from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.model import CategoryModel, Encoded
from gcd_core.data.dataset import TrainingSet
from gcd_core.errors import GCDError, explaining
from gcd_core.learn import checkpoints
from gcd_core.learn.backbone import weights
from gcd_core.learn.backbone.cache import run_on_clean_views
from gcd_core.learn.backbone.devices import choose_device
from gcd_core.learn.backbone.loading import Backbone, choices
from gcd_core.learn.backbone.patching import partner, patched_view
from gcd_core.learn.backbone.views import Camera, stain_cameras, view_rng
from gcd_core.learn.encoders import Encoder, build_encoder
from gcd_core.learn.methods.base import Method, Task, to_numpy
from gcd_core.learn.registry import of_run
from gcd_core.runs.format import Probes
from gcd_core.runs.learned import Learned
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


class Look(nn.Module):
    """One backbone as it was in training. It gives features before and after any tuning: images × 2 × width."""

    def __init__(self, backbone: Backbone, tuned: weights.State, settings: Settings) -> None:
        super().__init__()
        self.size, self.is_siglip = backbone.size, bool(backbone.text_model)
        is_cached = bool(tuned) and settings.views != "fresh"
        backbone = backbone.with_tail(settings.blocks if is_cached else 1)
        trained = backbone.with_tensors(tuned) if tuned else None
        self.frozen = backbone.in_int8() if backbone.takes_int8(settings) else backbone
        self.tails = nn.ModuleList([backbone.folded_tail(), trained.folded_tail()] if trained and is_cached else [])
        self.trained = None if is_cached else trained

    def forward(self, pixels: np.ndarray) -> Tensor:
        if self.tails:
            tokens = self.frozen.trunk(pixels)
            return torch.stack([tail(tokens) for tail in self.tails], dim=1)
        before = self.frozen(pixels)
        return torch.stack([before, before if self.trained is None else self.trained(pixels)], dim=1)


class Inference:
    """A trained network, ready for new images. `own_method` names its method, if that is not installed."""

    def __init__(self, learned: Learned, own_method: object, device: str) -> None:
        self._learned, self._model, self._device = learned, learned.placer.model, choose_device(device)
        recipe, training = of_run(learned.training.settings, own_method), learned.training
        with explaining(f"The weights in {learned.origin} are damaged", "Restore them.", safetensors.SafetensorError):
            state = safetensors.torch.load(learned.weights)
        self.settings, self._tuned = recipe.settings, weights.below(state, "backbone.")
        self._looks: list[Look] = []
        self.method: Method | None = None
        if (own := weights.below(state, "method.")) or self._model.space is None:
            width = self._model.features.shape[1]
            self.method = recipe.build(Task(training.labels, training.k, width, backbone_trains=bool(self._tuned)))
            weights.load_strictly(self.method, own, learned.origin)

    def looks(self, progress: Progress) -> list[Look]:
        """The backbones, which are loaded once."""
        if not self._looks and self._learned.input == "checkpoints":
            backbone = checkpoints.backbone_of(self._tuned, self._learned.origin).to(self._device)
            self._looks = [Look(backbone, {}, self.settings)]
        if not self._looks:
            loaded = (choice.load(progress).to(self._device) for choice in choices(self.settings))
            self._looks = [Look(each, {} if at else self._tuned, self.settings) for at, each in enumerate(loaded)]
        return self._looks

    @torch.no_grad()
    def encode(self, data: TrainingSet, progress: Progress, keep: bool = False) -> Encoded:
        """With `keep`, the work goes through the cache. Images that have no site count as one new site."""
        self._check_kind(data.vectors)
        data = replace(data, rendering=self._learned.rendering)
        if data.vectors is not None:
            tuned = torch.from_numpy(data.vectors[:, 0].astype(np.float32))
            frozen, siglip = [to_numpy(tuned)], None
        elif keep and self.settings.views != "fresh" and self._learned.input == "images":
            frozen, tuned, siglip = self._through_cache(data, progress)
        else:
            frozen, tuned, siglip = self._directly(data, progress)

        def head(corrected: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
            """A backbone is tuned only in a run that has no sites to correct."""
            assert self.method is not None
            inputs = tuned.cpu() if self._tuned else torch.from_numpy(corrected)
            probabilities = self.method.probabilities(inputs)
            classified = None if probabilities is None else to_numpy(probabilities.argmax(dim=1))
            return normalise(to_numpy(self.method.embed_all(inputs))), classified

        sites = np.full(len(data.labels), "new site") if data.sites is None else data.sites
        return self._model.transform(frozen, sites, None if self.method is None else head)._replace(siglip=siglip)

    def _directly(self, data: TrainingSet, progress: Progress) -> tuple[list[np.ndarray], Tensor, np.ndarray | None]:
        """Each backbone's frozen features, the first one's tuned features, and SigLIP's if it is among them."""
        looks, settings = self.looks(progress), self.settings
        cameras = [Camera.of(look.size, settings, data) for look in looks]
        if self._model.space is not None:
            stains = stain_cameras(cameras[0], settings)
            looks, cameras = [*looks, *looks[:1] * len(stains)], [*cameras, *stains]
        seen = [
            run_on_clean_views(look, data, camera, self._device, progress)
            for look, camera in zip(looks, cameras, strict=True)
        ]
        frozen = [to_numpy(each[:, 0]) for each in seen]
        return (
            frozen,
            seen[0][:, 1],
            next((each for look, each in zip(looks, frozen, strict=True) if look.is_siglip), None),
        )

    def _through_cache(
        self, data: TrainingSet, progress: Progress
    ) -> tuple[list[np.ndarray], Tensor, np.ndarray | None]:
        changes = {"blocks": self.settings.blocks * bool(self._tuned), "cache_gb": math.inf}
        encoder, _ = build_encoder(data, self.settings.model_copy(update=changes), self._device, progress)
        encoder.start()
        for name, tensor in encoder.tuned().items():
            tensor.copy_(self._tuned[name])
        return [to_numpy(encoder.frozen), *encoder.other_features()], encoder.clean(), encoder.siglip_features()[1]

    def _check_kind(self, vectors: np.ndarray | None) -> None:
        width = self._model.features.shape[1]
        if (vectors is not None) != (self._learned.input == "vectors"):
            wanted = "feature vectors" if vectors is None else "images"
            raise GCDError(f"{self._learned.origin} was trained on {wanted}. Give it the same kind of input.")
        if vectors is not None and vectors.shape[-1] != width:
            raise GCDError(
                f"The model was trained on {width} features per image and these have {vectors.shape[-1]}. "
                "Use the same feature extractor."
            )


@torch.no_grad()
def probe(encoder: Encoder, tuned: weights.State, method: Method, k: int, rows: np.ndarray) -> Probes:
    """Show the images in `rows` to a classifier: clean, as a weak view, and patched as in training."""
    data, settings, untrained = encoder.data, method.settings, encoder.backbone
    assert untrained is not None
    sources, classes = [source for source in data.sources if source is not None], encoder.frozen_classes(k)
    camera, patching = Camera.of(untrained.size, settings, data), settings.patching or Patching()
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
