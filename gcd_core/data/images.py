"""Decode any supported image to upright 8-bit RGB, without touching its file."""

import errno
import io
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from gcd_core.data import camera_clock, tiff
from gcd_core.data.planes import Planes, Rendering, Span
from gcd_core.errors import GCDError, first_line
from gcd_core.support import limits
from gcd_core.support.files import digest

ImageSource = Path | bytes | np.ndarray | Callable[[], Image.Image | Planes]
"""A file or its bytes, pixels that are already in memory (H×W or H×W×3, uint8), or a function that fetches them."""

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif", ".heic", ".heif"}
)
KINDS = "JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF or HEIC"
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
_HEIF_MARKS = (b"ftyphei", b"ftyphev", b"ftypmif", b"ftypmsf")
VIDEOS = frozenset({".mp4", ".avi", ".mov", ".mpg", ".mpeg", ".mkv", ".wmv", ".m4v", ".mts", ".asf", ".flv", ".webm"})
_CUT_SHORT = "cut short"
"""A key of `Image.info`, for a JPEG that lacked its end."""
_ALONE = Rendering()

# Pillow refuses at twice its threshold, and only warns below that.
Image.MAX_IMAGE_PIXELS = limits.IMAGE_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Identity(NamedTuple):
    content: str
    """A digest of the file."""
    pixels: str
    """A digest of the picture alone, which tags do not change."""
    span: Span | None = None
    """If it has more than 8 bits, or stains."""
    is_cut_short: bool = False


class UnreadableImage(GCDError):
    def __init__(self, path: object, reason: str) -> None:
        super().__init__(f"Could not read {path}: {reason}. Restore or remove the file and try again.")
        self.reason = reason


def is_unread(skipped: str) -> bool:
    """Whether something that was skipped is a photo or a video, and so belongs in its camera's counts."""
    return Path(skipped).suffix.lower() in SUFFIXES | VIDEOS


def load(source: ImageSource, at_least: int, rendering: Rendering = _ALONE) -> Image.Image:
    """The image as RGB. A large JPEG is decoded at a reduced scale, with no side below `at_least` pixels."""
    return rendering(decode(source, at_least))


def identify(source: ImageSource) -> Identity:
    if isinstance(source, np.ndarray):
        pixels = digest(str(source.shape), source.tobytes())
        return Identity(pixels, pixels)
    if isinstance(source, Path):
        _check_file(source)
    image = decode(source, 16)
    values = image.values if isinstance(image, Planes) and image.has_stains else np.asarray(_ALONE(image))
    pixels = digest(str(values.shape), values.tobytes())
    content = source.read_bytes() if isinstance(source, Path) else source
    digests = digest(content) if isinstance(content, bytes) else pixels, pixels
    if isinstance(image, Planes):
        return Identity(*digests, image.span)
    return Identity(*digests, is_cut_short=_CUT_SHORT in image.info)


def header(path: Path) -> tuple[str, tuple[int, int], int, str]:
    """A file's digest, its upright size, EXIF orientation and capture time. It is decoded only if it must be."""
    _check_file(path)
    try:
        content = path.read_bytes()
        with _open(io.BytesIO(content)) as image:
            tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)  # A PNG's own method would decode it.
            orientation = tag if tag in range(1, 9) else 1
            turns = orientation > 4 and image.format != "TIFF"  # Pillow turns a TIFF as it opens it.
            return digest(content), image.size[::-1] if turns else image.size, orientation, camera_clock.read(image)
    except Exception:  # Decoding reads what Pillow cannot open, or says why nothing can.
        return (identify(path).content, load(path, limits.IMAGE_PIXELS).size, 1, "")


def is_whole_jpeg(path: Path) -> bool:
    """By its last two bytes, with no decoding."""
    with suppress(OSError), path.open("rb") as stream:
        stream.seek(-2, io.SEEK_END)
        return stream.read() == b"\xff\xd9"
    return False


def capture_time(source: ImageSource) -> str:
    """Such as 2024-05-17 06:31:08, by the camera's clock; empty if the file does not say."""
    if isinstance(source, Path | bytes):
        with suppress(Exception), _stream(source) as stream, _open(stream) as image:  # Tags can be damaged in any way.
            return camera_clock.read(image)
    return ""


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise UnreadableImage(path, "a broken link or not a regular file")
    if path.stat().st_size > limits.IMAGE_BYTES:
        raise UnreadableImage(path, f"larger than {limits.IMAGE_BYTES / 1024**3:.0f} GB")


def _stream(source: Path | bytes) -> BinaryIO:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


def _open(stream: BinaryIO) -> ImageFile.ImageFile:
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


def thumbnail(source: ImageSource, side: int, rendering: Rendering = _ALONE) -> bytes:
    """The whole image on a white square, as WebP, at most `side` pixels wide."""
    image = load(source, side, rendering)
    side = min(side, max(image.size))
    width, height = (max(1, round(length * side / max(image.size))) for length in image.size)
    square = Image.new("RGB", (side, side), "white")
    square.paste(image.resize((width, height), Image.Resampling.LANCZOS), ((side - width) // 2, (side - height) // 2))
    return to_webp(square)


def to_webp(image: Image.Image, quality: int = 70) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "WEBP", quality=quality, method=2)
    return stream.getvalue()


def decode(source: ImageSource, at_least: int) -> Image.Image | Planes:
    """Upright, and not yet rendered."""
    if isinstance(source, np.ndarray):
        return Image.fromarray(source)
    if not isinstance(source, Path | bytes):
        image = source()
        return Planes.of(np.asarray(image)) if isinstance(image, Image.Image) and is_deep_grey(image) else image
    name = source if isinstance(source, Path) else "an image"
    try:
        with _stream(source) as stream:
            return _read(stream, at_least)
    except Image.DecompressionBombError as error:
        raise UnreadableImage(name, f"more than {limits.IMAGE_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise UnreadableImage(name, f"not a {KINDS} image") from error
    except Exception as error:  # Decoders raise many types on damaged files.
        if _is_out_of_memory(error):  # The image may be sound, and a run without it would be another run.
            raise GCDError(f"Memory ran out while reading {name}. Close other programs, or shrink it.") from error
        raise UnreadableImage(name, getattr(error, "strerror", None) or first_line(error)) from error


def _read(stream: BinaryIO, at_least: int) -> Image.Image | Planes:
    is_tiff, _ = stream.read(4) in tiff.MARKS, stream.seek(0)
    if is_tiff and (found := tiff.read(stream)) is not None:
        return found
    with _open(stream) as image:
        if image.format == "PNG" and image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[:1]):
            return _deep_colour_png(stream)
        image.draft(None, (at_least, at_least))
        try:
            image.load()
        except OSError as error:
            if image.format not in ("JPEG", "MPO") or "truncated" not in str(error):
                raise
            return _without_its_end(stream, at_least)
        upright = ImageOps.exif_transpose(image)
        return Planes.of(np.asarray(upright)) if is_deep_grey(upright) else upright


def _without_its_end(stream: BinaryIO, at_least: int) -> Image.Image:
    """A camera that loses power leaves such a JPEG. The decoder paints the missing rows grey."""
    stream.seek(0)
    image = Image.open(io.BytesIO(stream.read() + b"\xff\xd9"), formats=["JPEG"])
    image.draft(None, (at_least, at_least))
    if (np.asarray(image) == 128).mean() > 1 / 3:
        raise ValueError("the file is cut short, and over a third of the picture is missing")
    upright = ImageOps.exif_transpose(image)
    upright.info[_CUT_SHORT] = True
    return upright


def _deep_colour_png(stream: BinaryIO) -> Planes:
    """Pillow would keep only the high bytes, which are all zero in a dim image."""
    import imagecodecs

    stream.seek(0)
    values = imagecodecs.png_decode(stream.read())
    colours = 3 if values.shape[-1] >= 3 else 1
    return Planes.of(values[..., :colours], colours == 3, values[..., -1] if values.shape[-1] > colours else None)


def _is_out_of_memory(error: Exception) -> bool:
    """Decoders written in C report it as an ordinary fault, in these words."""
    words = ("out of memory", "memory allocation", "decoder error -9")
    said = any(each in str(error).lower() for each in words)
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM or said


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith("I") or image.mode == "F"
