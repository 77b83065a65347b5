"""What every format of boxes is read into."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Json = dict[str, Any]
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
    disputed: Sequence[str] = ()
    """The names that people gave it, if they disagree."""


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
    species: set[str] = field(default_factory=set)
    """The names that people gave the whole frame."""
    guess: str = ""
    """The one that a model gave it."""

    def say(self, name: str, by_model: bool) -> None:
        """Note a name for the whole frame."""
        if by_model:
            self.guess = self.guess or name
        elif name:
            self.species.add(name)


@dataclass
class BoxFile:
    format: str
    entries: list[Entry]
    threshold: float = USUAL_THRESHOLD
    left_out: Counter[str] = field(default_factory=Counter)
    """By reason, the file's boxes that are in no entry."""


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


def turned(place: Sequence[float], degrees: float, is_round: bool = False) -> list[float]:
    """The box around a rectangle or an ellipse, in pixels, that is turned about its centre."""
    if not degrees:
        return list(place)
    left, top, width, height = place
    cosine, sine = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    parts = (width * cosine, height * sine), (width * sine, height * cosine)
    across, down = (math.hypot(*each) if is_round else sum(each) for each in parts)
    return [left + (width - across) / 2, top + (height - down) / 2, across, down]


def overlap(one: Sequence[float], other: Sequence[float]) -> float:
    """The area that two boxes share, over that of their union."""
    sides = (min(one[at] + one[at + 2], other[at] + other[at + 2]) - max(one[at], other[at]) for at in (0, 1))
    shared = math.prod(max(0, side) for side in sides)
    return shared / (one[2] * one[3] + other[2] * other[3] - shared) if shared else 0


def size_of(width: Any, height: Any) -> tuple[float, float] | None:
    size = four_numbers([0, 0, width, height])[2:]
    return (size[0], size[1]) if min(size) > 0 else None


def plain_fields(record: Mapping[str, Any], *without: str) -> dict[str, str]:
    return {
        name: str(value)
        for name, value in record.items()
        if name not in without and isinstance(value, str | int | float)
    }
