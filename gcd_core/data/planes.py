"""Images that are measurements and not yet pictures: those of more than 8 bits, or with a channel for each stain."""

import colorsys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from PIL import Image
from pydantic import BaseModel

from gcd_core.support.files import digest

Scaling = Literal["shared", "stretch", "bits"]
"""`shared` gives a collection one scale, and `stretch` each image its own. `bits` divides by a usual range."""

_OUTLIERS = 0.001
"""This share of an image's values at each end may be hot or dead pixels, and does not set its range."""
_ODD_IMAGES = 0.02
"""This share of a collection's images may reach beyond its scale."""
_NOISE = 0.25
"""A channel whose neighbouring pixels correlate less than this shows only noise."""
_FEW_COLOURS: dict[int, list[tuple[float, float, float]]] = {1: [(1, 1, 1)], 2: [(0, 1, 0), (1, 0, 1)]}


class Span(NamedTuple):
    """What a collection's scale needs to know of one image. The arrays have one value for each channel."""

    kind: str
    """Such as "5 × uint16". Only images of one kind share a scale."""
    names: tuple[str, ...]
    is_colour: bool
    low: np.ndarray
    high: np.ndarray
    smoothness: np.ndarray


@dataclass(frozen=True)
class Planes:
    values: np.ndarray
    """(height, width, channels)"""
    span: Span
    """A box keeps that of its frame."""
    alpha: np.ndarray | None = None

    @classmethod
    def of(
        cls, values: np.ndarray, is_colour: bool = False, alpha: np.ndarray | None = None, names: Iterable[str] = ()
    ) -> Self:
        channels = np.moveaxis(np.atleast_3d(values), -1, 0)
        low, high = np.array([usual_extremes(each) for each in channels]).T
        kind = f"{'RGB' if is_colour else len(channels)} × {values.dtype.name}"
        smoothness = np.array([_smoothness(each) for each in channels])
        return cls(np.atleast_3d(values), Span(kind, tuple(names), is_colour, low, high, smoothness), alpha)

    @property
    def has_stains(self) -> bool:
        return self.values.shape[-1] > 1 and not self.span.is_colour


class Rendering(BaseModel, frozen=True):
    """How a collection's planes become the 8-bit pictures that a model and a person see."""

    scaling: Scaling = "stretch"
    channels: tuple[int, ...] = ()
    """Those that the user chose, counted from 0. Without any, all count."""
    levels: dict[str, tuple[list[float], list[float]]] = {}
    """For each kind of image, the values that become black and full brightness in each channel."""
    stains: int = 0
    """The most channels that an image has, unless those are red, green and blue."""
    first_stain_only: bool = False
    """As formats 1 to 3 read a file of several."""

    @classmethod
    def fit(cls, spans: Iterable[Span], channels: tuple[int, ...]) -> Self:
        by_kind = defaultdict(list)
        for span in spans:
            by_kind[span.kind].append(span)
        stains = max((len(own[0].low) for own in by_kind.values() if not own[0].is_colour), default=0)
        levels = {kind: _shared_levels(by_kind[kind]) for kind in sorted(by_kind)}
        return cls(scaling="shared", channels=channels, levels=levels, stains=stains)

    def changed(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    @property
    def single_stains(self) -> list[Self]:
        """A rendering for each stain alone, if there are more than a picture's three colours can keep apart."""
        chosen = self.channels or range(self.stains)
        return [self.changed(channels=(each,)) for each in chosen] if len(chosen) > 3 else []

    def key(self, is_deep: bool) -> str:
        """What tells an image's cached views apart from those under another rendering."""
        if self.first_stain_only:
            return f"-{self.scaling}" * (is_deep and self.scaling != "bits")
        shared = self.levels if self.scaling == "shared" else None
        if is_deep:
            return f"-{digest(self.scaling, str(self.channels), str(shared))}"
        return "".join(f"-c{each}" for each in self.channels)

    def __call__(self, image: Image.Image | Planes) -> Image.Image:
        """As RGB, with transparency laid on white."""
        if isinstance(image, Image.Image):
            picture = _on_white(image)
            return self._composite(np.asarray(picture) / np.float32(255)) if self.channels else picture
        if self.first_stain_only and image.has_stains:
            image = Planes.of(image.values[..., 0]) if image.values.itemsize > 1 else _as_it_is(image.values[..., 0])
        picture = self._composite(self._shares(image))
        if image.alpha is not None:
            picture.putalpha(Image.fromarray(to_8_bits(image.alpha, "bits")))
        return _on_white(picture)

    def _shares(self, image: Planes) -> np.ndarray:
        """Each value as a share of full brightness."""
        values, span = image.values, image.span
        if self.scaling == "bits":
            is_16_bit_colour = span.is_colour and values.dtype == np.uint16
            return np.asarray((values >> 8 if is_16_bit_colour else to_8_bits(values, "bits")) / np.float32(255))
        low, high = span.low, span.high
        if self.scaling == "shared" and span.kind in self.levels:
            low, high = map(np.array, self.levels[span.kind])
        elif span.is_colour:  # One range keeps the hues.
            return np.asarray(to_8_bits(values, "stretch") / np.float32(255))
        if (low == high).all():
            return np.asarray(to_8_bits(values, "bits") / np.float32(255))
        return _between(values, low, np.where(high > low, high, low + 1))

    def _composite(self, shares: np.ndarray) -> Image.Image:
        """Each channel is a light of its own hue. One that an image lacks stays dark."""
        if self.channels:
            dark = np.zeros(shares.shape[:2], shares.dtype)
            shares = np.stack([shares[..., at] if at < shares.shape[-1] else dark for at in self.channels], axis=-1)
        count = shares.shape[-1]
        colours = np.array(_FEW_COLOURS.get(count) or [colorsys.hsv_to_rgb(at / count, 1, 1) for at in range(count)])
        colours = (colours / max(1, colours.sum(axis=0).max() / 3)).astype(np.float32)
        darkness = np.ones((*shares.shape[:2], 3), np.float32)
        for at, colour in enumerate(colours):
            darkness *= 1 - shares[..., at, None] * colour
        return Image.fromarray(np.round(255 * (1 - darkness)).astype(np.uint8))


EARLY_RENDERING = Rendering(first_stain_only=True)


def to_8_bits(values: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Over one range for all channels."""
    low, high = usual_extremes(values) if scaling == "stretch" else (0.0, 0.0)
    if low == high:
        values = np.nan_to_num(values.astype(np.float32))
        peak = float(values.max())
        low, high = 0, next((top for top in (1, 255, 4095, 65535) if peak <= top), peak)
    return np.round(_between(values, np.array(low), np.array(high)) * 255).astype(np.uint8)


def usual_extremes(values: np.ndarray) -> tuple[float, float]:
    """The least and greatest finite values, less a few outliers unless those are all that there is to see."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return 0.0, 0.0
    trimmed = min(int(np.ceil(_OUTLIERS * finite.size)), (finite.size - 1) // 2)
    ranks = [trimmed, finite.size - 1 - trimmed]
    finite.partition(ranks)
    low, high = finite[ranks]
    return (float(low), float(high)) if low < high else (float(finite.min()), float(finite.max()))


def _between(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    exact = np.result_type(values.dtype, np.float32)
    start, length = low.astype(exact), (high - low).astype(exact)
    return np.asarray(np.nan_to_num(((values.astype(exact) - start) / length).clip(0, 1)))


def _as_it_is(values: np.ndarray) -> Planes:
    planes = Planes.of(values)
    return replace(planes, span=planes.span._replace(low=np.zeros(1), high=np.full(1, 255)))


def _on_white(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _smoothness(channel: np.ndarray) -> float:
    """The correlation of neighbouring pixels, in up to 128 of the rows."""
    rows = np.nan_to_num(channel[:: max(1, len(channel) // 64)].astype(float), posinf=0, neginf=0)
    steps = [np.diff(rows, axis=1).var() if rows.shape[1] > 1 else 0, rows.var()]
    return float(1 - steps[0] / (2 * steps[1])) if steps[1] else 0.0


def _shared_levels(spans: list[Span]) -> tuple[list[float], list[float]]:
    """Rounded outwards, so that a few more images seldom change the scale and with it the cached features."""
    low = np.quantile([span.low for span in spans], _ODD_IMAGES, axis=0, method="lower")
    high = np.quantile([span.high for span in spans], 1 - _ODD_IMAGES, axis=0, method="higher")
    brightest = np.max([span.high for span in spans], axis=0)
    smoothness = np.array([span.smoothness for span in spans])
    is_rare = np.quantile(smoothness, 1 - _ODD_IMAGES, axis=0, method="higher") < _NOISE
    high = np.where(is_rare, brightest, high)  # A stain that few images show would be lost in the others' noise.
    widest = (high - low).max()
    if spans[0].is_colour and (high - low).min() > widest / 4:  # One range keeps the hues.
        low, high = np.full(3, low.min()), np.full(3, high.max())
    high = np.where(smoothness.max(axis=0) < _NOISE, np.maximum(high, low + widest), high)
    step = 2 ** np.floor(np.log2(np.where(high > low, high - low, 1) / 32))
    return (np.floor(low / step) * step).tolist(), (np.ceil(high / step) * step).tolist()
