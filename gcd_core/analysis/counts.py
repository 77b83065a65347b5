"""A run's categories counted by a user's column: as images or as events, per unit of effort, with intervals."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from gcd_core.analysis.columns import FRAME_STATES, NOT_GIVEN, frame_states, of_frames
from gcd_core.data import columns, sequences
from gcd_core.data.images import is_unread
from gcd_core.data.reading import DETECTOR_CONFIDENCE
from gcd_core.errors import GCDError, option
from gcd_core.review.spot_check import with_interval
from gcd_core.runs.reader import Run
from gcd_core.support.text import natural

MOST_BARS = 30
_OUR_HEADINGS = [f"({title})" for title in (*FRAME_STATES.values(), "other categories")]


class Counting(NamedTuple):
    by: str
    per: str | None = None
    """A column of numbers, such as days or volume, by which each row's counts are divided."""
    gap: float | None = None
    """In minutes. A category's images at one place are one event until a longer pause."""


class _Tally:
    """Counts any naming of the run's images into a table of the column's values × categories."""

    def __init__(self, run: Run, counting: Counting) -> None:
        offered, of_frame = run.columns, of_frames(run)
        if len(run.frame_table):
            offered = offered.assign(source=offered.get("source", run.sources))
        self.name = columns.find(offered, counting.by) or counting.by
        values = columns.values(offered, run.paths, counting.by, "by")
        self.has_frames = len(run.frame_table) > 0 and (
            self.name in of_frame or columns.folder_level(self.name) is not None
        )
        if self.has_frames:
            values = [*values, *columns.values(of_frame, run.frame_paths, self.name, "by")]
        self.states = frame_states(run).to_numpy()
        if run.frame_table.empty and (level := columns.folder_level(self.name)) is not None:
            unread = [name for name, _ in run.manifest.skipped if is_unread(name)]
            values, self.states = [*values, *columns.folders_at(unread, level)], np.full(len(unread), "failed")
        spelt = columns.spelt_alike(pd.Series(values, dtype=object).replace("", NOT_GIVEN))
        self.values = pd.Index(spelt.unique()).sort_values(key=_numbers_by_size)
        self.row, self.frame_row = np.split(self.values.get_indexer(spelt), [len(run.index)])
        self._shape = len(self.values), len(run.state.names)

        self.effort = 1 if counting.per is None else self._effort(run, counting.per)[:, None]
        self.burst = np.arange(len(run.index))
        """An id for the images that were taken in one go."""
        self._gap = None
        if counting.gap is not None:
            self._gap, self._seconds, self._place = _checked_gap(counting.gap), _seconds(run), self._places(run)
            order, starts = self._events(np.zeros_like(self.row), sequences.PAUSE.total_seconds())
            self.burst[order] = np.cumsum(starts) - 1

    def __call__(self, category: np.ndarray) -> np.ndarray:
        """Category -1 is left out."""
        rows = np.arange(len(category))
        if self._gap is not None:
            order, starts = self._events(category, self._gap)
            rows = order[starts]
        rows = rows[category[rows] >= 0]
        return np.bincount(self.row[rows] * self._shape[1] + category[rows], minlength=np.prod(self._shape)).reshape(
            self._shape
        )

    def _events(self, category: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray]:
        """The images in order, and whether each starts an event."""
        order = np.lexsort((self._seconds, category, self._place))
        goes_on = (np.diff(self._seconds[order]) <= gap) & ~np.diff([category[order], self._place[order]]).any(axis=0)
        return order, np.append(True, ~goes_on)

    def _places(self, run: Run) -> np.ndarray:
        """Two cameras that fall under one row of the table still have events of their own."""
        name = run.manifest.origin.get("confounder")
        sites = None if name is None else columns.sites(run.extras, run.paths, name)
        place = sequences.places(run.extras, len(self.row), sites)
        return np.asarray(pd.DataFrame({"row": self.row, "place": place}).groupby(["row", "place"]).ngroup())

    def _effort(self, run: Run, per: str) -> np.ndarray:
        """Each row's one number in the column `per`."""
        texts, rows = columns.values(run.columns, run.paths, per, "per"), self.row
        if self.has_frames and (name := columns.find(run.frame_extras, per)):
            texts, rows = [*texts, *run.frame_extras[name]], np.append(rows, self.frame_row)
        given = pd.DataFrame({"row": rows, "text": texts}).query("text != ''").drop_duplicates()
        given = given.assign(number=[_number(text, per) for text in given["text"]]).drop_duplicates(["row", "number"])
        for row, own in given[given["row"].duplicated(keep=False)].groupby("row"):
            raise GCDError(
                f"'{self.values[row]}' has several values of '{per}', such as {own['text'].iat[0]} and "
                f"{own['text'].iat[1]}. Count by the column that has one for each value, such as the sample."
            )
        return np.asarray(given.set_index("row")["number"].reindex(range(len(self.values))), float)


def counts_by(run: Run, counting: Counting) -> pd.DataFrame:
    """A row for each of the column's values, a column for each category, and then the frames that had no box."""
    tally, state = _Tally(run, counting), run.state
    live = sorted(np.flatnonzero(state.sizes), key=lambda at: natural(state.names[at]))
    counts = tally(state.category)[:, live]
    table = pd.DataFrame(
        counts if counting.per is None else counts / tally.effort, tally.values, [state.names[at] for at in live]
    )
    table = table.rename(columns={name: f"{name} (yours)" for name in _OUR_HEADINGS})
    for kind, title in FRAME_STATES.items() if len(tally.frame_row) else ():
        if (kind == "empty" and tally.has_frames) or kind in tally.states:
            table[f"({title})"] = np.bincount(tally.frame_row[tally.states == kind], minlength=len(table))
    table = table[counts.any(axis=1) | np.isin(np.arange(len(table)), tally.frame_row)]
    return table.rename_axis(index=f"by {tally.name}" if tally.name in table else tally.name).reset_index()


def estimates_by(run: Run, counting: Counting) -> pd.DataFrame:
    """A row for each value and category: its `count`, and the `estimate`, `low` and `high` of the true one."""
    tally, state, check = _Tally(run, counting), run.state, run.spot_check()
    if check is None and state.open.any():
        raise GCDError("Intervals come from a spot check, and this run has none. Answer the images that it draws.")
    scope = ~state.excluded if check is None else check.scope
    draws = [state.category] if check is None else check.draws(tally.row, tally.burst)
    figures = {"count": tally(np.where(scope, state.category, -1))}
    figures |= with_interval(np.array([tally(np.where(scope, each, -1)) for each in draws], np.int32))
    live = sorted(np.flatnonzero(state.sizes), key=lambda at: natural(state.names[at]))
    names = [f"by {tally.name}" if tally.name in ("category", *figures) else tally.name, "category"]
    index = pd.MultiIndex.from_product([tally.values, [state.names[at] for at in live]], names=names)
    scaled = {name: each if counting.per is None else each / tally.effort for name, each in figures.items()}
    return pd.DataFrame({name: each[:, live].ravel() for name, each in scaled.items()}, index).reset_index()


def for_chart(counts: pd.DataFrame) -> pd.DataFrame:
    """As much of `counts_by` as a chart can show: its fullest rows, and its ten largest categories beside the rest."""
    table = counts.set_index(counts.columns[0]).drop(
        columns=["(failed frames)", "(frames without boxes)"], errors="ignore"
    )
    table = table[table.index.isin(table.sum(axis=1).nlargest(MOST_BARS).index)]
    categories, empty = table.drop(columns="(empty frames)", errors="ignore"), table.filter(["(empty frames)"])
    largest = categories.sum().nlargest(10).index
    rest = categories.drop(columns=largest)
    return pd.concat(
        [categories[largest], *[rest.sum(axis=1).rename("(other categories)")] * (rest.shape[1] > 0), empty], axis=1
    )


def numeric_columns(run: Run) -> list[str]:
    """The user's columns that could be divided by."""
    texts = {str(name): values[values != ""] for name, values in run.extras.items() if name != DETECTOR_CONFIDENCE}
    return [name for name, values in texts.items() if len(values) and values.str.fullmatch(r"\s*[\d.,]+\s*").all()]


def capture_times(run: Run) -> pd.Series:
    return sequences.moments(run.extras, run.images.get("capture_time", [""] * len(run.index)))


def _seconds(run: Run) -> np.ndarray:
    times = capture_times(run)
    if (missing := times.isna() & ~run.state.excluded).any():
        raise GCDError(
            f"Events need capture times, and {missing.sum():,} of the {len(times):,} images have none, such as "
            f"{run.index[missing][0]}. Give a table with a column `datetime`, exclude those, "
            f"or leave out {option('gap')}."
        )
    return np.asarray((times - times.min()).dt.total_seconds(), float)


def _checked_gap(minutes: float) -> float:
    if not (isinstance(minutes, int | float) and 0 <= minutes < np.inf):
        raise GCDError(f"{option('gap')} is {minutes!r}. Give the minutes that part two events, such as 30.")
    return 60.0 * minutes


def _number(text: str, column: str) -> float:
    """A decimal comma is read, unless it could also part thousands."""
    plain = text.strip() if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text.strip()) else text.strip().replace(",", ".")
    number = pd.to_numeric(plain, errors="coerce")
    if not 0 < number < np.inf:
        raise GCDError(
            f"'{column}' has the value '{text}'. To divide by it, write numbers above 0, such as 2.5 or 1500."
        )
    return float(number)


def _numbers_by_size(index: pd.Index) -> pd.Index:
    """So that site 2 comes before site 10."""
    return index.astype(str).str.casefold().str.replace(r"\d+", lambda found: found[0].zfill(12), regex=True)
