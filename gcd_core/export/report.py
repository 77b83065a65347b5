"""What a colleague needs to judge a sorted collection: the counts and the spot check, as a page or a workbook."""

import io
import re
from collections.abc import Collection
from html import escape

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.chart import BarChart, Reference

from gcd_core.analysis import columns
from gcd_core.analysis.counts import Counting, counts_by, estimates_by, for_chart
from gcd_core.cluster.geometry import even_sample
from gcd_core.errors import GCDError, options_as_flags
from gcd_core.export.palette import chart_colours
from gcd_core.review import cards, spot_check
from gcd_core.review.labels import ReviewState
from gcd_core.runs.reader import Run
from gcd_core.support.text import data_url, distinct, natural

_PER_SHEET = 24
_STYLE = """body { max-width: 1100px; margin: 24px auto; padding: 0 16px; font: 15px/1.4 sans-serif; color: #1c2530; }
table { border-collapse: collapse; } th, td { padding: 2px 12px; border-bottom: 1px solid #e1e5ea; text-align: left; }
section { break-inside: avoid; } h3 { margin-bottom: 4px; overflow-wrap: anywhere; }
img { width: 84px; height: 84px; margin: 1px; border: 2px solid white; } img.checked { border-color: #0072b2; }
.warning { padding: 8px 12px; background: #fdf0d2; } .wide { overflow-x: auto; } * { print-color-adjust: exact; }
.legend b { display: inline-block; width: 11px; height: 11px; margin-left: 10px; }
.bars { display: grid; grid-template-columns: fit-content(30%) 1fr auto; gap: 3px 10px; margin-bottom: 12px; }
.bars span { overflow-wrap: anywhere; } .bars div { display: flex; }"""
_MOST_COLUMNS = 8
_MOST_SERIES = 256
_LONGEST_CELL = 32_767
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MOST_ROWS = 1_048_575


def counts(state: ReviewState, check: spot_check.SpotCheck | None) -> pd.DataFrame:
    """One row per category, by name. With a spot check, also how many images truly belong to it."""
    live, size = np.flatnonzero(state.sizes), len(state.names)
    fixed = state.category[(state.category >= 0) & ~state.open]
    table = {
        "category": np.array(state.names, dtype=object)[live],
        "images": state.sizes[live],
        "labelled or checked": np.bincount(fixed, minlength=size)[live],
    }
    counted = pd.DataFrame(table, index=live)
    if check is not None:
        titles = {"estimate": "estimated true count", "low": "at least (95%)", "high": "at most (95%)"}
        titles = {
            key: title if check.batch is None else f"{title}, batch {check.batch}" for key, title in titles.items()
        }
        counted = counted.join(check.counts[list(titles)].rename(columns=titles))
    return counted.sort_values("category", key=lambda names: names.map(natural))


def to_html(run: Run, by: str | None = None) -> bytes:
    """One file, with no script and nothing to fetch."""
    with options_as_flags():
        warning = columns.warning(run)
    state, check = run.state, run.spot_check()
    table, seen, title = counts(state, check), cards.overview(run.model, state), escape(run.path.resolve().name)
    excluded = int((state.category < 0).sum())
    parts = [
        f"<h1>{title}</h1><p>{table['images'].sum():,} images in {len(table):,} categories. A person labelled or "
        f"checked {table['labelled or checked'].sum():,}, and excluded {excluded:,}. A model sorted the rest.</p>",
        f"<p class=warning>{escape(warning)}</p>" if warning else "",
        "<h2>Spot check</h2>",
        f"<p>{escape(check.summary()) if check else 'None was made, so the accuracy is not known.'}</p>",
    ]
    parts += [f"<p>{escape(check.unfound_summary())}</p>"] if check else []
    if check is not None and not check.table["right"].all():
        wrong = check.table.query("not right").iloc[:, :3]
        parts += ["<p>These were wrong, and have been corrected:</p>", _html_table(wrong)]
    parts += ["<h2>Counts</h2>", _html_table(table)]
    parts += [f"<p>{title.capitalize()}: {count:,}.</p>" for title, count in columns.frames_without_boxes(run).items()]
    for name in _count_columns(run, by):
        own = counts_by(run, Counting(name))
        parts += [f"<h2>Counts by {escape(name)}</h2>", _bars(own), f"<div class=wide>{_html_table(own)}</div>"]
    if run.thumbnails:
        parts.append(
            f"<h2>Contact sheets</h2><p>Up to {_PER_SHEET} images of each category, evenly from the most typical "
            "to the most borderline. A blue frame marks those that a person labelled or checked.</p>"
        )
        parts += [_contact_sheet(run, state, seen.members(index), index) for index in table.index]
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title>'
    return f'<!doctype html>\n<html lang="en">{head}<style>{_STYLE}</style>{"".join(parts)}</html>'.encode()


def _count_columns(run: Run, by: str | None) -> list[str]:
    """The one that was asked for, or else those with the fewest values."""
    if by is not None:
        return [by]
    return sorted(columns.groupable(run), key=lambda name: run.columns[name].nunique())[:_MOST_COLUMNS]


def _bars(counts: pd.DataFrame) -> str:
    shown = for_chart(counts)
    colours, longest = dict(zip(shown, chart_colours(shown), strict=True)), max(1, shown.sum(axis=1).max())
    legend = " ".join(f'<b style="background:{colour}"></b> {escape(name)}' for name, colour in colours.items())
    rows = []
    for value, row in shown.iterrows():
        styles = (f"width:{100 * count / longest:.2f}%;background:{colours[name]}" for name, count in row.items())
        parts = "".join(f'<i style="{style}"></i>' for style in styles)
        rows.append(f"<span>{escape(value)}</span><div>{parts}</div><span>{row.sum():,}</span>")
    return f"<p class=legend>{legend}</p><div class=bars>{''.join(rows)}</div>"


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


def workbook(run: Run, by: str | None = None) -> bytes:
    check = run.spot_check()
    sheets = {"Images": run.predictions(), "Categories": counts(run.state, check)}
    if check is not None:
        figures = dict(zip(["accuracy", "at least (95%)", "at most (95%)"], check.accuracy, strict=True))
        sheets |= {"Accuracy": pd.DataFrame([figures]).round(4), "Spot check": check.table}
    if without := columns.frames_without_boxes(run):
        sheets["Frames"] = pd.DataFrame(without.items(), columns=["kind", "frames"])
    names = _count_columns(run, by)
    if check is not None and names:
        sheets["Estimates"] = estimates_by(run, Counting(names[0]))
    titles = distinct(re.sub(r"[][']", "_", f"By {name}")[:25] for name in names)
    return to_xlsx(
        sheets | {title: counts_by(run, Counting(name)) for title, name in zip(titles, names, strict=True)}, titles
    )


def to_xlsx(sheets: dict[str, pd.DataFrame], charted: Collection[str] = ()) -> bytes:
    """Text is stored as text, so a name that starts with `=` is never a formula. A `charted` sheet holds counts."""
    book = Workbook(write_only=True)
    for title, table in sheets.items():
        if len(table) > _MOST_ROWS:
            raise GCDError(f"Excel holds {_MOST_ROWS:,} rows, and there are {len(table):,}. Export a .csv instead.")
        sheet = book.create_sheet(_NOT_IN_XML.sub("_", title))
        sheet.freeze_panes = "A2"
        for letter, column in zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", table, strict=False):
            longest = max([len(str(column)), *(len(str(value)) for value in table[column].head(200))])
            sheet.column_dimensions[letter].width = min(60, longest + 3)
        for row in [table.columns.tolist(), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]:
            sheet.append([_text_cell(sheet, value) if isinstance(value, str) else value for value in row])
        if title in charted and len(table):
            sheet.add_chart(_stacked_bars(sheet, *table.shape), f"A{len(table) + 4}")
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def _stacked_bars(sheet: object, rows: int, width: int) -> BarChart:
    chart = BarChart(grouping="stacked", overlap=100)
    chart.add_data(Reference(sheet, 2, 1, min(width, _MOST_SERIES), rows + 1), titles_from_data=True)
    chart.set_categories(Reference(sheet, 1, 2, 1, rows + 1))
    chart.x_axis.delete = chart.y_axis.delete = False
    chart.width, chart.height = 24, 11
    return chart


def _text_cell(sheet: object, value: str) -> object:
    """Excel holds no more than `_LONGEST_CELL` UTF-16 units, so a longer text says that it was cut."""
    text, mark = _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", value), " … (cut here; a CSV export has all of it)"
    if len(units := text.encode("utf-16-le")) > 2 * _LONGEST_CELL:
        text = units[: 2 * (_LONGEST_CELL - len(mark))].decode("utf-16-le", "ignore") + mark
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell
