"""TIFF, ImageJ's TIFF and OME-TIFF, with their channels as samples or as pages."""

from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from gcd_core.data.planes import Planes
from gcd_core.support import limits

MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GREY, _RGB = 1, 2
"""Photometric interpretations."""
_OF_CHANNELS = "CSEIQ"
"""tifffile's axes for channels, samples and wavelengths, and those for pages of which the file says nothing."""


def read(stream: BinaryIO) -> Image.Image | Planes | None:
    """The first image, upright. None for a palette, CMYK or fewer than 8 bits, which Pillow reads."""
    import tifffile

    with tifffile.TiffFile(stream, name="image") as file:
        page = file.pages.first
        if page.photometric not in (_GREY, _RGB) or page.bitspersample < 8:
            return None
        is_rgb, series = page.photometric == _RGB, file.series
        is_stack = not (is_rgb or file.is_ome) and {each.shape for each in series} == {page.shape} and page.ndim == 2
        series = series if is_stack else series[:1]
        if page.imagewidth * page.imagelength > limits.IMAGE_PIXELS:
            raise Image.DecompressionBombError
        if sum(each.nbytes for each in series) > limits.IMAGE_BYTES:
            raise ValueError(f"it unpacks to over {limits.IMAGE_BYTES / 1024**3:.0f} GB")
        values = np.dstack([_by_channel(each.asarray(), each.axes, is_rgb) for each in series])
        values = _upright(values, int(page.tags.valueof("Orientation", 1)))
        colours, names = 3 if is_rgb else 1, _names(file)
        calls_it_alpha = values.shape[-1] == colours + 1 and any(page.extrasamples) and not file.is_imagej
    has_alpha = calls_it_alpha and is_transparency(values[..., -1])
    if values.shape[-1] > colours + has_alpha:
        return Planes.of(values, names=names if len(names) == values.shape[-1] else ())
    if values.dtype == np.uint8:
        return Image.fromarray(values[..., 0] if values.shape[-1] == 1 else values)
    return Planes.of(values[..., :colours], is_rgb, values[..., -1] if has_alpha else None)


def _by_channel(values: np.ndarray, axes: str, is_rgb: bool) -> np.ndarray:
    """(height, width, channels) A stack in depth gives its brightest values, and a film its first frame."""
    kept = "YX" + ("S" if is_rgb else _OF_CHANNELS)
    for at in reversed(range(len(axes))):
        if axes[at] not in kept:
            values = np.fmax.reduce(values, axis=at) if axes[at] == "Z" and not is_rgb else values.take(0, axis=at)
    left = [axis for axis in axes if axis in kept]
    values = np.moveaxis(values, [left.index("Y"), left.index("X")], [0, 1])
    return values.reshape(*values.shape[:2], -1)


def _upright(values: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    return values[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def is_transparency(values: np.ndarray) -> bool:
    """Programs call any fourth sample alpha. Real transparency is opaque in places, and seldom partly so."""
    opaque = values == (np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1)
    return bool(opaque.any() and (opaque | (values == 0)).mean() > 0.8)


def _names(file: Any) -> list[str]:
    import tifffile

    with suppress(LookupError, TypeError, ValueError, SyntaxError):  # The pixels are sound without their names.
        if file.is_ome:
            image = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
            return [str(each["Name"]) for each in (image[0] if isinstance(image, list) else image)["Pixels"]["Channel"]]
        return list(map(str, file.imagej_metadata["Labels"]))
    return []
