"""A box of a frame, as an image of its own."""

import io
import tempfile
import threading
import weakref
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from gcd_core.data import images
from gcd_core.data.planes import Planes, Rendering, Span
from gcd_core.support import limits
from gcd_core.support.files import cache_home, digest, writing

LONGEST_SIDE = 512
"""A model sees a larger box at this size."""


class Box(NamedTuple):
    """In pixels of the upright frame."""

    left: int
    top: int
    width: int
    height: int

    @property
    def corners(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.width, self.top + self.height


class Shelf:
    """Cut crops, in a file of the cache's folder that has no name and goes with the process."""

    def __init__(self) -> None:
        with writing(cache_home()):
            cache_home().mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=cache_home())  # noqa: SIM115
        self._lock, self._places = threading.Lock(), dict[tuple[Path, Box], tuple[int, int]]()
        weakref.finalize(self, self._file.close)

    def put(self, crop: "Crop", content: bytes) -> None:
        with self._lock, writing(cache_home()):
            self._places[crop.path, crop.box] = self._file.seek(0, io.SEEK_END), self._file.write(content)

    def get(self, crop: "Crop") -> bytes:
        start, length = self._places[crop.path, crop.box]
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)


@dataclass(frozen=True)
class Crop:
    """Calling it gives what a model sees, from the shelf if it is there, and the very same from the frame if not."""

    frame: str
    path: Path
    box: Box
    shelf: Shelf | None = field(default=None, compare=False)
    span: Span | None = field(default=None, compare=False)
    """That of its frame, if the shelf has it as planes."""

    def __call__(self) -> Image.Image | Planes:
        if self.shelf is None:
            frame = self.whole_frame()
            return self.of(frame) if isinstance(frame, Planes) else Image.open(io.BytesIO(self.cut(frame)))
        stream = io.BytesIO(self.shelf.get(self))
        return Image.open(stream) if self.span is None else Planes(np.load(stream), self.span)

    def of(self, frame: Image.Image | Planes) -> Image.Image | Planes:
        """Its part of the frame, at full size."""
        left, top, right, bottom = self.box.corners
        if isinstance(frame, Planes):
            return replace(frame, values=frame.values[top:bottom, left:right], alpha=None)
        return frame.crop(self.box.corners)

    def whole_frame(self) -> Image.Image | Planes:
        """It is shared with the frame's other boxes, so copy it before drawing on it."""
        try:
            return _latest_frame(self.path, self.path.stat().st_mtime_ns)
        except OSError as error:
            raise images.UnreadableImage(self.path, error.strerror or "it is gone") from error

    def cut(self, frame: Image.Image | Planes, comment: bytes = b"") -> bytes:
        crop, stream = self.of(frame), io.BytesIO()
        if isinstance(crop, Planes):
            np.save(stream, crop.values)
            return stream.getvalue()
        crop.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        crop.save(stream, "JPEG", quality=95, subsampling=0, comment=comment)
        return stream.getvalue()

    def content(self, of_frame: str) -> str:
        """Its digest, given that of the frame's file."""
        return digest(of_frame, str(tuple(self.box)))


def load_frame(path: Path) -> Image.Image | Planes:
    frame = images.decode(path, limits.IMAGE_PIXELS)
    return frame if isinstance(frame, Planes) else Rendering()(frame)


@lru_cache(maxsize=1)
def _latest_frame(path: Path, _changed_at: int) -> Image.Image | Planes:
    return load_frame(path)
