"""What a colleague needs to judge a sorted collection: the counts and the spot check, as a page or a workbook."""

import io
from html import escape

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from gcd_core.cluster.geometry import even_sample
from gcd_core.errors import GCDError
from gcd_core.review import cards, spot_check
from gcd_core.review.labels import ReviewState
from gcd_core.runs.reader import Run
from gcd_core.support.text import data_url

_PER_SHEET = 24
_STYLE = """body { max-width: 1100px; margin: 24px auto; padding: 0 16px; font: 15px/1.4 sans-serif; color: #1c2530; }
table { border-collapse: collapse; } th, td { padding: 2px 12px; border-bottom: 1px solid #e1e5ea; text-align: left; }
section { break-inside: avoid; } h3 { margin-bottom: 4px; overflow-wrap: anywhere; }
img { width: 84px; height: 84px; margin: 1px; border: 2px solid white; } img.checked { border-color: #0072b2; }"""
_MOST_ROWS = 1_048_575


def counts(state: ReviewState, check: spot_check.SpotCheck | None) -> pd.DataFrame:
    """One row per category, by name. With a spot check, also how many images truly belong to it."""
    live, size = np.flatnonzero(state.sizes), len(state.names)
    fixed = state.category[(state.category >= 0) & ~state.open]
    columns = {
        "category": np.array(state.names, dtype=object)[live],
        "images": state.sizes[live],
        "labelled or checked": np.bincount(fixed, minlength=size)[live],
    }
    table = pd.DataFrame(columns, index=live)
    if check is not None:
        titles = {"estimate": "estimated true count", "low": "at least (95%)", "high": "at most (95%)"}
        table = table.join(check.counts[list(titles)].rename(columns=titles))
    return table.sort_values("category", key=lambda names: names.str.casefold())


def to_html(run: Run) -> bytes:
    """One file, with no script and nothing to fetch."""
    state, check = run.state, spot_check.evaluate(run.model, run.state)
    table, seen, title = counts(state, check), cards.overview(run.model, state), escape(run.path.resolve().name)
    excluded = int((state.category < 0).sum())
    parts = [
        f"<h1>{title}</h1><p>{table['images'].sum():,} images in {len(table):,} categories. A person labelled or "
        f"checked {table['labelled or checked'].sum():,}, and excluded {excluded:,}. A model sorted the rest.</p>",
        "<h2>Spot check</h2>",
        f"<p>{escape(check.summary()) if check else 'None was made, so the accuracy is not known.'}</p>",
    ]
    if check is not None and not check.table["right"].all():
        wrong = check.table.query("not right").iloc[:, :3]
        parts += ["<p>These were wrong, and have been corrected:</p>", _html_table(wrong)]
    parts += ["<h2>Counts</h2>", _html_table(table)]
    if run.thumbnails:
        parts.append(
            f"<h2>Contact sheets</h2><p>Up to {_PER_SHEET} images of each category, evenly from the most typical "
            "to the most borderline. A blue frame marks those that a person labelled or checked.</p>"
        )
        parts += [_contact_sheet(run, state, seen.members(index), index) for index in table.index]
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title>'
    return f'<!doctype html>\n<html lang="en">{head}<style>{_STYLE}</style>{"".join(parts)}</html>'.encode()


def _html_table(table: pd.DataFrame) -> str:
    with pd.option_context("display.max_colwidth", None):
        return str(table.to_html(index=False, border=0, escape=True))


def _contact_sheet(run: Run, state: ReviewState, members: np.ndarray, index: int) -> str:
    is_open = state.open
    pictures = [
        f'<img src="{data_url(run.thumbnails[row])}" title="{escape(state.images[row])}" alt=""'
        f"{'' if is_open[row] else ' class=checked'}>"
        for row in members[even_sample(len(members), _PER_SHEET)]
    ]
    return f"<section><h3>{escape(state.names[index])} ({len(members):,})</h3>{''.join(pictures)}</section>"


def workbook(run: Run) -> bytes:
    check = spot_check.evaluate(run.model, run.state)
    sheets = {"Images": run.predictions(), "Categories": counts(run.state, check)}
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
            sheet.append([_text_cell(sheet, value) if isinstance(value, str) else value for value in row])
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def _text_cell(sheet: object, value: str) -> object:
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", value))
    cell.data_type = "s"
    return cell
