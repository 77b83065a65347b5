"""Tables as LaTeX that fits a page, in which users' text stays text."""

import re

import pandas as pd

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
    **{"→": r"$\rightarrow$", "−": "$-$", "δ": r"$\delta$"},
}


def to_latex(table: pd.DataFrame) -> bytes:
    """A booktabs tabular. A wide table is cut into several that repeat its first column, and a long one runs on."""
    columns = [[_text(name), *map(_text, table.iloc[:, at].astype(object))] for at, name in enumerate(table.columns)]
    widths = [max(map(len, column)) for column in columns]
    numeric = [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
    parts = _parts([min(width, _WIDEST_CELL) + _GAP for width in widths])
    runs_on = (len(table) + 3) * len(parts) > _PAGE_ROWS
    formats, cells = [], []
    for column, width, is_number in zip(columns, widths, numeric, strict=True):
        if width > _WIDEST_CELL:
            formats.append(f"p{{{_WIDEST_CELL // 2}em}}")
            cells.append([_breakable(text) for text in column])
        else:
            formats.append("r" if is_number else "l")
            cells.append([latex_cell(text) for text in column])
    blocks = [_block("".join(formats[at] for at in part), [cells[at] for at in part], runs_on) for part in parts]
    needs = "% Needs the packages booktabs and longtable. Do not put it inside a table environment.\n"
    return ((needs if runs_on else "") + "\n\\medskip\n".join(blocks)).encode()


def latex_cell(cell: object) -> str:
    return "".join(_ESCAPES.get(character, character) for character in _text(cell))


def _text(cell: object) -> str:
    if cell is None or cell is pd.NA or cell != cell:
        return "--"
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)


def _breakable(text: str) -> str:
    """A path has no spaces, so it may break after a mark, or after eight letters."""
    pieces = re.findall(r"[^/_ ]{1,8}[/_ ]*|[/_ ]", text)
    return r"\raggedright\let\\\tabularnewline " + r"\allowbreak{}".join(map(latex_cell, pieces))


def _parts(widths: list[int]) -> list[list[int]]:
    """The columns of each table, from left to right."""
    parts = [[0]] if widths else [[]]
    for at in range(1, len(widths)):
        if sum(widths[each] for each in parts[-1]) + widths[at] > PAGE_WIDTH:
            parts.append([0])
        parts[-1].append(at)
    return parts


def _block(formats: str, columns: list[list[str]], runs_on: bool) -> str:
    header, *rows = [" & ".join(row) + r" \\" for row in zip(*columns, strict=True)] or [""]
    kind, rule = ("longtable", r"\midrule\endhead") if runs_on else ("tabular", r"\midrule")
    lines = [rf"\begin{{{kind}}}{{{formats}}}", r"\toprule", header, rule, *rows, r"\bottomrule", rf"\end{{{kind}}}"]
    return "\n".join([*lines, ""])
