"""The result as an Excel workbook."""

import io

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from gcd_core.errors import GCDError
from gcd_core.export import report
from gcd_core.review import spot_check
from gcd_core.runs.reader import Run

_MOST_ROWS = 1_048_575


def workbook(run: Run) -> bytes:
    check = spot_check.evaluate(run.model, run.state)
    sheets = {"Images": run.predictions(), "Categories": report.counts(run.state, check)}
    if check is not None:
        figures = {"accuracy": check.estimate, "at least (95%)": check.low, "at most (95%)": check.high}
        sheets |= {"Accuracy": pd.DataFrame([figures]).round(4), "Spot check": check.table}
    return to_xlsx(sheets)


def to_xlsx(sheets: dict[str, pd.DataFrame]) -> bytes:
    """Text is stored as text, so a name that starts with `=` is never a formula."""
    book = Workbook(write_only=True)
    for title, table in sheets.items():
        if len(table) > _MOST_ROWS:
            raise GCDError(f"Excel holds {_MOST_ROWS:,} rows, and there are {len(table):,}. Export a .csv instead.")
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for letter, column in zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", table, strict=False):
            longest = max([len(str(column)), *(len(str(value)) for value in table[column].head(200))])
            sheet.column_dimensions[letter].width = min(60, longest + 3)
        for row in [table.columns.tolist(), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]:
            sheet.append([_text(sheet, value) if isinstance(value, str) else value for value in row])
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def _text(sheet: object, value: str) -> object:
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", value))
    cell.data_type = "s"
    return cell
