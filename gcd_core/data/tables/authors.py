"""Which of a table's names a person gave or confirmed. Only those are labels."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from gcd_core.data import headings
from gcd_core.data.reading import is_machine
from gcd_core.data.tables.sheets import Sheet, cell_at
from gcd_core.support.labels import folded

_CHECKED = "(is|human|manually)?(checked|verified|validated|confirmed|reviewed)"
_STATUS = ".*(annotation|label|review|validation|verification|identification)status|status"
_AUTHOR = (
    "(identified|classified|labell?ed|annotated)by|annotator|(classification|annotation|label|identification)?"
    "(method|source|origin)"
)
_CONFIRMED = re.compile(
    r"true|yes|y|x|1(\.0)?|wahr|vrai|v|validated|verified|confirmed|reviewed|human|manual"
).fullmatch
_DENIED = re.compile(r"false|no|n|0(\.0)?|falsch|faux").fullmatch
_UNCONFIRMED = re.compile(
    r"p|d|predicted|dubious|suggested|pending|rejected|disputed|(un|not ?)(verified|validated|reviewed|confirmed)"
).fullmatch
_FRACTION = re.compile(r"-?0?[.,]\d+|[01]([.,]0*)?|\d([.,]\d+)?e-\d+|[\d.,]+ ?%").fullmatch


@dataclass(frozen=True)
class Authors:
    """The columns that say who gave each row's name."""

    checked: list[int]
    given: list[int]
    """In this product's own results, whether an image came with its label."""
    statuses: list[int]
    authors: list[int]
    """Only those in which some row names a machine."""
    disputes: list[int]
    confidences: list[int]

    @classmethod
    def of(cls, sheet: Sheet, label_at: int) -> Self:
        def headed(pattern: str) -> list[int]:
            return [at for at, name in enumerate(sheet.header) if at != label_at and headings.matches(pattern, name)]

        def is_from_a_model(at: int) -> bool:
            cells = [cell.casefold() for cell in sheet.column(at) if cell]
            return 2 * sum(bool(_FRACTION(cell)) for cell in cells) > len(cells) and not all(map(_is_whole, cells))

        authors = [at for at in headed(_AUTHOR) if any(map(is_machine, set(sheet.column(at))))]
        is_own_results = bool(headed("labelled") and headed("kind"))
        # Beside a column of guesses, the confidences and ticks are about those, and the labels are a person's.
        if headed(headings.GUESS) if not is_own_results else headed("category"):
            return cls([], [], headed(_STATUS), authors, [], [])
        confidences = list(filter(is_from_a_model, headed(headings.CONFIDENCE)))
        return cls(headed(_CHECKED), headed("labelled"), headed(_STATUS), authors, headed("alsocalled"), confidences)

    def doubting(self, cells: list[str]) -> int | None:
        """The column that shows this row's name not to be a label, if there is one."""

        def first(columns: list[int], test: Callable[[str], object]) -> int | None:
            return next((at for at in columns if test(folded(cell_at(cells, at)).rstrip("."))), None)

        if (at := first(self.disputes, bool)) is not None:
            return at
        if first(self.checked + self.given + self.statuses, _CONFIRMED) is not None:
            return None
        for columns, test in ((self.statuses, _UNCONFIRMED), (self.authors, is_machine), (self.checked, _DENIED)):
            if (at := first(columns, test)) is not None:
                return at
        return None if first(self.authors, bool) is not None else first(self.confidences, _FRACTION)


def _is_whole(cell: str) -> bool:
    return re.fullmatch(r"\d+([.,]0*)?", cell) is not None
