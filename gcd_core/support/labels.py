"""Labels and category names, as users give them."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from gcd_core.errors import BadValueError

Label = str | int | None
FITS_NOTHING = "fits nothing"
"""The name, and the kind, of the images that are set apart."""


def read_label(value: Any) -> Label:
    """None for None, NaN, an empty text or a negative number."""
    if getattr(value, "ndim", None) == 0:  # A scalar of NumPy or torch.
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        return None if value.strip() in ("", "-1") else value  # NumPy turns a -1 among names into text.
    if value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value)):
        return None
    if isinstance(value, int | float) and float(value).is_integer():
        return int(value) if value >= 0 else None
    shown = repr(value)[:40].splitlines()[0]
    raise BadValueError(f"{shown} cannot be a label. Use a name or a whole number, and None or -1 for no label.")


def read_labels(values: Any, count: int, argument: str) -> list[Label]:
    """One label for each of `count` rows. `argument` is what the user called them."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
    array = np.asarray(values).astype(object) if hasattr(values, "__array__") else np.array(list(values), object)
    if array.shape not in ((count,), (count, 1)):
        raise BadValueError(
            f"`{argument}` has shape {array.shape}, and there are {count:,} rows. Give one label for each, "
            "with None or -1 where there is none."
        )
    return [read_label(value) for value in array.ravel()]


def sorted_classes(labels: list[Label]) -> list[str | int]:
    """Numbers in their order, then names in theirs."""
    return sorted({label for label in labels if label is not None}, key=lambda label: (isinstance(label, str), label))


def with_new_names(taken: list[str], k: int, known: int) -> list[str]:
    """K names: those that are taken, then `new 1`, `new 2` and so on."""
    numbered = (f"new {number:0{len(str(k - known))}d}" for number in range(1, 2 * k + 1))
    return list(dict.fromkeys([*taken, *numbered]))[:k]


def is_placeholder(name: str) -> bool:
    """Whether a category still has the name that it was found under."""
    return name == FITS_NOTHING or re.fullmatch(r"new \d{1,9}", name) is not None


def more_placeholders(taken: list[str], count: int) -> list[str]:
    """The numbers after the highest that is taken."""
    numbers = [name.removeprefix("new ") for name in taken if is_placeholder(name) and name != FITS_NOTHING]
    last, width = max(map(int, numbers), default=0), min(map(len, numbers), default=1)
    return [f"new {last + step:0{width}d}" for step in range(1, count + 1)]


def tidy_name(name: str) -> str:
    """A typed name, without spare spaces."""
    tidy = " ".join(name.encode(errors="replace").decode().split())
    if not tidy:
        raise BadValueError("A category needs a name. Type one.")
    return tidy


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, spacing or the encoding of accents."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()
