"""When a photo was taken, by its camera's clock."""

import re
import struct

from PIL import ExifTags, Image

_RECONYX = b"\x01\xf1"
"""Starts the maker's note of a Reconyx HyperFire, which keeps its clock nowhere else."""


def read(image: Image.Image) -> str:
    """Such as 2024-05-17 06:31:08; empty if the file does not say. A TIFF's plain date is only when it was saved."""
    main, tag = Image.Image.getexif(image), ExifTags.Base  # A PNG's own method would decode it.
    own = main.get_ifd(ExifTags.IFD.Exif)
    texts = [own.get(tag.DateTimeOriginal), own.get(tag.DateTimeDigitized), _of_reconyx(own.get(tag.MakerNote))]
    for text in texts if image.format == "TIFF" else [*texts, main.get(tag.DateTime)]:
        if found := re.match(r"([12]\d{3})\D(\d\d)\D(\d\d)\D(\d\d:\d\d:\d\d)", str(text)):
            return "{}-{}-{} {}".format(*found.groups())
    return ""


def _of_reconyx(note: object) -> str:
    if not (isinstance(note, bytes) and note.startswith(_RECONYX) and len(note) >= 34):
        return ""
    second, minute, hour, month, day, year = struct.unpack_from("<6H", note, 22)
    return f"{year}:{month:02}:{day:02} {hour:02}:{minute:02}:{second:02}"
