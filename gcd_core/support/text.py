"""Users' text in CSV files, LaTeX tables and file names. It always stays text."""

import base64
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

import pandas as pd

from gcd_core.support.labels import folded

_LONGEST = 120
"""In bytes, without the suffix."""
PAGE_WIDTH = 66
"""Characters across the text of a 10 pt article."""
_PAGE_ROWS = 40
_GAP = 3
"""Characters between two columns."""
_WIDEST_CELL = 24
"""A column of longer text is wrapped at this many characters."""

_ESCAPES = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"},
    **{"±": r"$\pm$", "α": r"$\alpha$", "β": r"$\beta$", "γ": r"$\gamma$", "λ": r"$\lambda$", "ε": r"$\epsilon$"},
    **{"→": r"$\rightarrow$", "−": "$-$", "δ": r"$\delta$", "✓": r"$\surd$"},
}


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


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


def to_latex(table: pd.DataFrame) -> bytes:
    """A booktabs tabular. A wide table is cut into several that repeat its first column, and a long one runs on."""
    columns = [[_as_text(name), *map(_as_text, values.astype(object))] for name, values in table.items()]
    widths = [max(map(len, column)) for column in columns]
    numeric = [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
    parts = _column_groups([min(width, _WIDEST_CELL) + _GAP for width in widths])
    runs_on = (len(table) + 3) * len(parts) > _PAGE_ROWS
    formats, cells = [], []
    for column, width, is_number in zip(columns, widths, numeric, strict=True):
        if width > _WIDEST_CELL:
            formats.append(f"p{{{_WIDEST_CELL // 2}em}}")
            cells.append([_breakable(text) for text in column])
        else:
            formats.append("r" if is_number else "l")
            cells.append([latex_cell(text) for text in column])
    blocks = [_tabular("".join(formats[at] for at in part), [cells[at] for at in part], runs_on) for part in parts]
    needs = "% Needs the packages booktabs and longtable. Do not put it inside a table environment.\n"
    return ((needs if runs_on else "") + "\n\\medskip\n".join(blocks)).encode()


def latex_cell(cell: object) -> str:
    return "".join(_ESCAPES.get(character, character) for character in _as_text(cell))


def latex_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _as_text(cell: object) -> str:
    if cell is None or cell is pd.NA or cell != cell:
        return "--"
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)


def _breakable(text: str) -> str:
    """A path has no spaces, so it may break after a mark, or after eight letters."""
    pieces = re.findall(r"[^/_ ]{1,8}[/_ ]*|[/_ ]", text)
    return r"\raggedright\let\\\tabularnewline " + r"\allowbreak{}".join(map(latex_cell, pieces))


def _column_groups(widths: list[int]) -> list[list[int]]:
    """The columns of each table, from left to right."""
    parts = [[0]] if widths else [[]]
    for at in range(1, len(widths)):
        if sum(widths[each] for each in parts[-1]) + widths[at] > PAGE_WIDTH:
            parts.append([0])
        parts[-1].append(at)
    return parts


def _tabular(formats: str, columns: list[list[str]], runs_on: bool) -> str:
    header, *rows = [latex_row(row) for row in zip(*columns, strict=True)] or [""]
    kind, rule = ("longtable", r"\midrule\endhead") if runs_on else ("tabular", r"\midrule")
    lines = [rf"\begin{{{kind}}}{{{formats}}}", r"\toprule", header, rule, *rows, r"\bottomrule", rf"\end{{{kind}}}"]
    return "\n".join([*lines, ""])


TABLE_WRITERS = {".csv": to_csv, ".tex": to_latex}


def natural(name: str) -> str:
    """A key for sorting that ignores letter case, and puts "new 2" before "new 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())
