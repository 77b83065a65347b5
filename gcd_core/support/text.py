"""Users' text in CSV files and as file names. It always stays text."""

import base64
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

import pandas as pd

from gcd_core.support.labels import folded

_LONGEST = 120
"""In bytes, without the suffix."""


def to_csv(table: pd.DataFrame, for_excel: bool = True) -> bytes:
    """UTF-8 CSV. A cell that a spreadsheet would run as a formula gets a leading apostrophe.

    Excel reads anything beyond ASCII rightly only after a byte-order mark. A run's own files, which programs read,
    have none.
    """
    text = table.map(_inert).rename(columns=_inert).to_csv(index=False, lineterminator="\n")
    return text.encode("utf-8-sig" if for_excel and not text.isascii() else "utf-8")


def data_url(webp: bytes) -> str:
    return f"data:image/webp;base64,{base64.b64encode(webp).decode()}"


def unguarded(cell: str) -> str:
    """A cell of `to_csv` as it was before."""
    return cell[1:] if _inert(cell[1:]) == cell else cell


def _inert(cell: object) -> object:
    if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) and not re.fullmatch(r"[+-]?\d+(\.\d+)?", cell):
        return f"'{cell}"
    return cell


def safe_name(text: str) -> str:
    """One plain part of a path: never hidden, never a way up, and never one of Windows' device names."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f\x7f]', "_", text).encode(errors="replace")[:_LONGEST].decode(errors="ignore")
    name = re.sub(r"^[. ]|[. ]$", "_", name) or "_"
    return f"_{name}" if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", name) else name


def distinct(names: Iterable[str], as_files: bool = False) -> list[str]:
    """Safe names that also differ on a disk that ignores letter case. Files keep their suffix."""
    made, taken = [], set()
    last_number: dict[str, int] = {}
    for text in names:
        suffix = PurePosixPath(text).suffix if as_files else ""
        stem = safe_name(text.removesuffix(suffix))
        name = first = stem + suffix
        while folded(name) in taken:
            last_number[first] = last_number.get(first, 1) + 1
            name = f"{stem} ({last_number[first]}){suffix}"
        taken.add(folded(name))
        made.append(name)
    return made
