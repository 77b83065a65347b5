"""The views of an image that a model sees, as uint8 pixels."""

import random
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from PIL import Image

from gcd_core.data import images
from gcd_core.data.dataset import TrainingSet
from gcd_core.data.planes import Rendering
from gcd_core.errors import GCDError
from gcd_core.settings import catalogue
from gcd_core.settings.schema import Framing, Settings

CROP = 0.875
"""A crop covers this share of a side: 224 of 256 pixels."""

Augment = Callable[[Image.Image], Image.Image]
_GLOBAL_GENERATORS = threading.Lock()


@dataclass(frozen=True)
class Camera:
    """Takes square views. Framing the `whole` image squeezes it to fit; the papers crop a square at its `centre`."""

    size: int
    framing: Framing
    rendering: Rendering = field(default_factory=Rendering)

    @classmethod
    def of(cls, size: int, settings: Settings, data: TrainingSet) -> Self:
        return cls(size, settings.framing, data.rendering.changed(scaling=settings.scaling))

    def clean(self, source: images.ImageSource) -> np.ndarray:
        """The view that is used for evaluation."""
        return self._crop(self._load(source), 1 if self.framing == "whole" else CROP, x=0.5, y=0.5, flip=False)

    def pair(self, source: images.ImageSource, rng: np.random.Generator) -> list[np.ndarray]:
        """The papers' augmentation, twice from one decoding: a crop anywhere, flipped half of the time."""
        image = self._load(source)
        return [self._crop(image, CROP, x=rng.random(), y=rng.random(), flip=rng.random() < 0.5) for _ in range(2)]

    def fixed(self, source: images.ImageSource, content: str, number: int) -> np.ndarray:
        """View 0 is the clean one. The others depend on the image's content alone, and the odd ones are flipped."""
        if number == 0:
            return self.clean(source)
        rng = view_rng(content, number)
        return self._crop(self._load(source), CROP, x=rng.random(), y=rng.random(), flip=number % 2 == 1)

    def key(self, content: str, deep: bool) -> str:
        """Names an image in the cache, as this camera frames and renders it."""
        key = content if self.framing == "centre" else f"{content}-{self.framing}"
        return key + self.rendering.key(deep)

    def _load(self, source: images.ImageSource) -> Image.Image:
        """A JPEG decoder's own shrinking blurs, so it leaves at least a halving to the bicubic filter."""
        return images.load(source, 2 * round(self.size / CROP), self.rendering)

    def _crop(self, image: Image.Image, share: float, x: float, y: float, flip: bool) -> np.ndarray:
        if self.framing == "whole":
            width, height = share * image.width, share * image.height
        else:
            width = height = share * min(image.size)
        left, top = x * (image.width - width), y * (image.height - height)
        box = (left, top, min(left + width, image.width), min(top + height, image.height))
        pixels = np.array(image.resize((self.size, self.size), Image.Resampling.BICUBIC, box=box))
        return np.ascontiguousarray(pixels[:, ::-1]) if flip else pixels


def stain_cameras(camera: Camera, settings: Settings) -> list[Camera]:
    """The default method also looks at each stain alone, since a composite mixes more than three."""
    alone = camera.rendering.single_stains if settings.method == catalogue.DEFAULT_METHOD else []
    return [replace(camera, rendering=each) for each in alone]


def view_rng(content: str, *numbers: int) -> np.random.Generator:
    return np.random.default_rng([int(content, 16), *numbers])


def augmented(view: np.ndarray, augment: Augment, rng: np.random.Generator) -> np.ndarray:
    """A method's own change to a view. Transforms draw from global generators, which are seeded, and then put back."""
    seed = int(rng.integers(2**32))
    with _GLOBAL_GENERATORS, torch.random.fork_rng(devices=[]):
        states = random.getstate(), np.random.get_state()
        for reseed in (torch.default_generator.manual_seed, random.seed, np.random.seed):
            reseed(seed)
        image = augment(Image.fromarray(view))
        random.setstate(states[0])
        np.random.set_state(states[1])
    if not isinstance(image, Image.Image):
        raise GCDError(f"`augment` returned a {type(image).__name__}. Return a PIL image; it is normalised later.")
    return np.array(image.convert("RGB").resize(view.shape[:2], Image.Resampling.BICUBIC))
