"""Decode any supported image to upright 8-bit RGB, without touching its file."""

import errno
import io
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from gcd_core.errors import GCDError, first_line
from gcd_core.support import limits
from gcd_core.support.files import digest

ImageSource = Path | bytes | np.ndarray | Callable[[], Image.Image]
"""A file or its bytes, pixels that are already in memory (H×W or H×W×3, uint8), or a function that fetches them."""

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif", ".heic", ".heif"}
)
KINDS = "JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF or HEIC"
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
_HEIF_MARKS = (b"ftyphei", b"ftyphev", b"ftypmif", b"ftypmsf")
_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# Pillow refuses at twice its threshold, and only warns below that.
Image.MAX_IMAGE_PIXELS = limits.IMAGE_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
Scaling = Literal["stretch", "bits"]
"""`stretch` spreads each image's own range over the levels. `bits` divides by the usual range that holds it."""

_OUTLIERS = 0.001
"""This share of the values at each end may be hot or dead pixels, and does not set the range."""


class UnreadableImage(GCDError):
    def __init__(self, path: object, reason: str) -> None:
        super().__init__(f"Could not read {path}: {reason}. Restore or remove the file and try again.")
        self.reason = reason


def load(source: ImageSource, at_least: int, scaling: Scaling = "stretch") -> Image.Image:
    """The image as RGB. A large JPEG is decoded at a reduced scale, with no side below `at_least` pixels."""
    return _decode(source, at_least, scaling)[0]


def identify(source: ImageSource) -> tuple[str, str, bool]:
    """A digest of the content, one of the pixels alone, which tags do not change, and whether it has over 8 bits."""
    if isinstance(source, np.ndarray):
        pixels = digest(str(source.shape), source.tobytes())
        return pixels, pixels, False
    if isinstance(source, Path):
        _check_file(source)
    image, is_deep = _decode(source, 16, "stretch")
    pixels = digest(str((image.height, image.width, 3)), image.tobytes())
    if isinstance(source, Path | bytes):
        return digest(source.read_bytes() if isinstance(source, Path) else source), pixels, is_deep
    return pixels, pixels, is_deep


def header(path: Path) -> tuple[str, tuple[int, int], int, str]:
    """A file's digest, its upright size, EXIF orientation and capture time. It is decoded only if it must be."""
    _check_file(path)
    try:
        content = path.read_bytes()
        with _open(io.BytesIO(content)) as image:
            tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)  # A PNG's own method would decode it.
            orientation = tag if tag in range(1, 9) else 1
            turns = orientation > 4 and image.format != "TIFF"  # Pillow turns a TIFF as it opens it.
            return digest(content), image.size[::-1] if turns else image.size, orientation, _capture_time(image)
    except Exception:  # Decoding reads what Pillow cannot open, or says why nothing can.
        return (identify(path)[0], load(path, limits.IMAGE_PIXELS).size, 1, "")


def capture_time(source: ImageSource) -> str:
    """Such as 2024-05-17 06:31:08, by the camera's clock; empty if the file does not say."""
    if isinstance(source, Path | bytes):
        with suppress(Exception), _stream(source) as stream, _open(stream) as image:  # Tags can be damaged in any way.
            return _capture_time(image)
    return ""


def _capture_time(image: Image.Image) -> str:
    tags = Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif)
    text = str(tags.get(ExifTags.Base.DateTimeOriginal) or tags.get(ExifTags.Base.DateTimeDigitized))
    found = re.match(r"([12]\d{3})\D(\d\d)\D(\d\d)\D(\d\d:\d\d:\d\d)", text)
    return "{}-{}-{} {}".format(*found.groups()) if found else ""


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise UnreadableImage(path, "a broken link or not a regular file")
    if path.stat().st_size > limits.IMAGE_BYTES:
        raise UnreadableImage(path, f"larger than {limits.IMAGE_BYTES / 1024**3:.0f} GB")


def _stream(source: Path | bytes) -> BinaryIO:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


def _open(stream: BinaryIO) -> Image.Image:
    """HEIC needs a package that is optional, because its wheels hold GPL code."""
    try:
        return Image.open(stream, formats=_FORMATS)
    except UnidentifiedImageError:
        stream.seek(4)
        if stream.read(7) not in _HEIF_MARKS:
            raise
    try:
        import pillow_heif
    except ImportError as error:
        raise ValueError("HEIC needs a further package: pip install pillow-heif") from error
    pillow_heif.register_heif_opener()
    return Image.open(stream, formats=["HEIF"])


def thumbnail(source: ImageSource, side: int, scaling: Scaling = "stretch") -> bytes:
    """The whole image on a white square, as WebP, at most `side` pixels wide."""
    image = load(source, side, scaling)
    side = min(side, max(image.size))
    width, height = (max(1, round(length * side / max(image.size))) for length in image.size)
    square = Image.new("RGB", (side, side), "white")
    square.paste(image.resize((width, height), Image.Resampling.LANCZOS), ((side - width) // 2, (side - height) // 2))
    return to_webp(square)


def to_webp(image: Image.Image, quality: int = 70) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "WEBP", quality=quality, method=2)
    return stream.getvalue()


def _decode(source: ImageSource, at_least: int, scaling: Scaling) -> tuple[Image.Image, bool]:
    """The image as RGB, and whether it had more than 8 bits."""
    if isinstance(source, np.ndarray):
        return Image.fromarray(source).convert("RGB"), False
    if not isinstance(source, Path | bytes):
        image = source()
        return _to_rgb(image, scaling), is_deep_grey(image)
    name = source if isinstance(source, Path) else "an image"
    try:
        with _stream(source) as stream:
            return _read(stream, at_least, scaling)
    except Image.DecompressionBombError as error:
        raise UnreadableImage(name, f"more than {limits.IMAGE_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise UnreadableImage(name, f"not a {KINDS} image") from error
    except Exception as error:  # Decoders raise many types on damaged files.
        if _is_out_of_memory(error):  # The image may be sound, and a run without it would be another run.
            raise GCDError(f"Memory ran out while reading {name}. Close other programs, or shrink it.") from error
        raise UnreadableImage(name, getattr(error, "strerror", None) or first_line(error)) from error


def _read(stream: BinaryIO, at_least: int, scaling: Scaling) -> tuple[Image.Image, bool]:
    try:
        image = _open(stream)
    except UnidentifiedImageError:
        stream.seek(0)
        if stream.read(4) not in _TIFF_MARKS:
            raise
        return _to_rgb(read_tiff(stream), scaling), True
    with image:
        deep_colour = is_deep_colour(image)
        if deep_colour and scaling == "stretch":
            return _to_rgb(read_png(stream) if image.format == "PNG" else read_tiff(stream), scaling), True
        image.draft(None, (at_least, at_least))
        image.load()
        return _to_rgb(ImageOps.exif_transpose(image), scaling), deep_colour or is_deep_grey(image)


def _is_out_of_memory(error: Exception) -> bool:
    """Decoders written in C report it as an ordinary fault, in these words."""
    words = ("out of memory", "memory allocation", "decoder error -9")
    said = any(each in str(error).lower() for each in words)
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM or said


def _to_rgb(image: Image.Image, scaling: Scaling) -> Image.Image:
    if is_deep_grey(image):
        image = Image.fromarray(to_8_bits(np.asarray(image), scaling))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith("I") or image.mode == "F"


def is_deep_colour(image: Image.Image) -> bool:
    """Pillow would keep only the high byte of such a file, which is all zero in a dim one."""
    tiles = getattr(image, "tile", ())
    return image.format in ("PNG", "TIFF") and image.mode in ("RGB", "RGBA") and ";16" in str(tiles[:1])


def to_8_bits(values: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Colour channels share one range, so that hues stay."""
    low, high = usual_extremes(values) if scaling == "stretch" else (0.0, 0.0)
    if low == high:
        values = np.nan_to_num(values.astype(np.float32))
        peak = float(values.max())
        low, high = 0, next((top for top in (1, 255, 4095, 65535) if peak <= top), peak)
    exact = np.result_type(values.dtype, np.float32)
    levels = (np.clip(values.astype(exact), low, high) - low) / (high - low)
    return np.round(np.nan_to_num(levels) * 255).astype(np.uint8)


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


def read_png(stream: BinaryIO) -> Image.Image:
    import imagecodecs

    stream.seek(0)
    return _stretched(imagecodecs.png_decode(stream.read()))


def read_tiff(stream: BinaryIO) -> Image.Image:
    """The first page of a TIFF that Pillow cannot read in full: deep colour, float colour or 64-bit grey."""
    import tifffile

    stream.seek(0)
    with tifffile.TiffFile(stream, name="image") as file:
        page = file.pages.first
        if page.imagewidth * page.imagelength > limits.IMAGE_PIXELS:
            raise Image.DecompressionBombError
        if page.samplesperpixel not in (1, 3, 4) or page.imagedepth > 1:
            raise ValueError(f"a TIFF of {page.samplesperpixel * page.imagedepth} bands, not grey or RGB")
        values = page.asarray()
        image = _stretched(np.moveaxis(values, 0, -1) if page.axes.startswith("S") else values)
        image.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))
        return ImageOps.exif_transpose(image)


def _stretched(values: np.ndarray) -> Image.Image:
    if values.ndim == 2:
        return Image.fromarray(to_8_bits(values, "stretch"))
    colours = 3 if values.shape[-1] >= 3 else 1
    image = Image.fromarray(to_8_bits(values[..., :3] if colours == 3 else values[..., 0], "stretch"))
    if values.shape[-1] > colours:
        image.putalpha(Image.fromarray(to_8_bits(values[..., -1], "bits")))
    return image
