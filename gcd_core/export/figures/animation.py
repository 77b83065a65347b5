"""The evolution as a GIF."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gcd_core.export.figures import style

_SIDE, _BAR, _SMOOTHING = 480, 36, 2
_STEPS, _STEP_MS, _HOLD_MS = 3, 90, 1500


def gif(frames: np.ndarray, prototypes: np.ndarray, colours: Sequence[str], captions: Sequence[str]) -> bytes:
    """Glide through `frames` (epochs × points × 2, within ±1), pausing on the first and the last."""
    pictures = []
    for time in np.linspace(0, len(frames) - 1, (len(frames) - 1) * _STEPS + 1):
        low, high = int(np.floor(time)), int(np.ceil(time))
        points, marks = (array[low] + (time - low) * (array[high] - array[low]) for array in (frames, prototypes))
        pictures.append(_draw(points, marks, colours, captions[round(time)]))
    palette = pictures[0].quantize(48)
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    durations = [_HOLD_MS if at in (0, len(rest)) else _STEP_MS for at in range(len(pictures))]
    stream = io.BytesIO()
    first.save(stream, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return stream.getvalue()


def _draw(points: np.ndarray, prototypes: np.ndarray, colours: Sequence[str], caption: str) -> Image.Image:
    side, bar = _SIDE * _SMOOTHING, _BAR * _SMOOTHING
    picture = Image.new("RGB", (side, side + bar), "white")
    pen = ImageDraw.Draw(picture)

    def on_canvas(array: np.ndarray) -> list[list[float]]:
        return (side * (0.5 + 0.47 * array) + [0, bar]).tolist()

    for centre, colour in zip(on_canvas(points), colours, strict=True):
        pen.circle(centre, _SMOOTHING * (2.2 if len(points) < 5000 else 1.2), colour)
    for x, y in on_canvas(prototypes):
        radius = _SMOOTHING * (6 if len(prototypes) <= 30 else 3)
        diamond = [(x - radius, y), (x, y - radius), (x + radius, y), (x, y + radius)]
        pen.polygon(diamond, "white", style.INK, _SMOOTHING)
    pen.text((bar / 3, bar / 4), caption, style.INK, ImageFont.load_default(bar / 2.2))
    return picture.reduce(_SMOOTHING)
