"""What every format of boxes is read into."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

USUAL_THRESHOLD = 0.25
"""YOLO's, and that of every format that has none of its own."""


class Mark(NamedTuple):
    """A box as its file has it."""

    place: Sequence[float]
    """Left, top, width and height, as fractions of the frame unless `in_pixels`."""
    name: str = ""
    score: float | None = None
    in_pixels: bool = False
    by_model: bool = False
    """Whether a model gave the name, though there is no score."""
    columns: Mapping[str, str] = {}
    fault: str = ""


@dataclass
class Entry:
    """What a file says of one frame."""

    names: Sequence[str]
    """The ways in which it may name the image, the likeliest first. Messages use the last."""
    marks: list[Mark] = field(default_factory=list)
    size: tuple[float, float] | None = None
    columns: dict[str, str] = field(default_factory=dict)
    failure: str = ""
    unboxed: bool = False
    """Without marks it is still not known to be empty."""


class BoxFile(NamedTuple):
    format: str
    entries: list[Entry]
    threshold: float = USUAL_THRESHOLD


MEGADETECTOR, YOLO = "MegaDetector", "YOLO"


def four_numbers(values: Any) -> list[float]:
    """Anything else is a box of no size."""
    try:
        left, top, width, height = map(float, values)
    except (TypeError, ValueError):
        return [math.nan] * 4
    return [left, top, width, height]


def around(xs: Sequence[float], ys: Sequence[float]) -> list[float]:
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


def size_of(width: Any, height: Any) -> tuple[float, float] | None:
    size = four_numbers([0, 0, width, height])[2:]
    return (size[0], size[1]) if min(size) > 0 else None


def plain_fields(record: Mapping[str, Any], *without: str) -> dict[str, str]:
    return {
        name: str(value)
        for name, value in record.items()
        if name not in without and isinstance(value, str | int | float)
    }
