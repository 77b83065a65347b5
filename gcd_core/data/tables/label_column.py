"""Find the column, or the columns of ones and zeros, in which a table gives the labels."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from gcd_core.data.reading import Reading, is_placeholder, listed
from gcd_core.data.tables import headings
from gcd_core.data.tables.headings import RANKS, SPECIES
from gcd_core.data.tables.sheets import Sheet, cell_at, find_column
from gcd_core.errors import GCDError, option

_YES = re.compile(r"1(\.0*)?(e\+?0+)?|true", re.IGNORECASE).fullmatch
_NO = re.compile(r"0(\.0*)?(e\+?0+)?|false|", re.IGNORECASE).fullmatch
_TAXONOMIC_CLASSES = frozenset({"mammalia", "aves", "reptilia", "amphibia", "insecta", "actinopterygii"})


@dataclass(frozen=True)
class LabelColumns:
    sheet: Sheet
    columns: tuple[int, ...]
    """One of labels, or else one per class."""

    @property
    def title(self) -> str:
        if len(self.columns) == 1:
            return self.sheet.title(self.columns[0])
        return f"{len(self.columns)} columns of ones and zeros"

    def label(self, cells: list[str], where: str) -> str:
        if len(self.columns) == 1:
            return cell_at(cells, self.columns[0])
        marked = [self.sheet.header[at] for at in self.columns if _YES(cell_at(cells, at))]
        if len(marked) > 1:
            raise GCDError(f"{where} marks {listed(marked)}, and an image has one class. Keep one, or none.")
        return marked[0] if marked else ""


def find_labels(sheet: Sheet, taken: Collection[int], reading: Reading, table: str) -> LabelColumns:
    """`taken` are the columns that name the images, of which the first cannot also be the label."""
    if found := headed_labels(sheet, taken, reading, table):
        return found
    filled = [at for at in range(sheet.width) if at not in taken and any(sheet.column(at))]
    columns = [at for at in filled if len(filled) == 1 or not sheet.counts_rows(at)]
    if len(columns) == 1:
        return LabelColumns(sheet, (columns[0],))
    if not columns:
        raise GCDError(f"{table}: there are image names but no labels. Add a column headed 'label'.")
    raise _ambiguous(sheet, columns, table)


def headed_labels(sheet: Sheet, taken: Collection[int], reading: Reading, table: str) -> LabelColumns | None:
    """The labels, if the user or the header says where they are."""
    image_at = next(iter(taken))
    if reading.label_column is not None:
        at = find_column(sheet, reading.label_column)
        if at is None or at == image_at:
            others = ", ".join(sheet.title(at) for at in range(min(sheet.width, 12)) if at != image_at)
            raise GCDError(
                f"{table} has no column '{reading.label_column}' besides the images'. "
                f"Give {option('label_column')} a heading or a position from 1: {others}."
            )
        return LabelColumns(sheet, (at,))
    tiers = {at: headings.label_tier(heading) for at, heading in enumerate(sheet.header) if at != image_at}
    named = {at: tier for at, tier in tiers.items() if tier is not None}
    named = {at: tier for at, tier in named.items() if any(sheet.column(at))} or named
    if not named:
        one_hot = _one_hot(sheet, taken)
        return LabelColumns(sheet, one_hot) if one_hot else None
    best = [at for at, tier in named.items() if tier == min(named.values())]
    if len(best) > 1:
        raise _ambiguous(sheet, best, table)
    species = [at for at in sorted(named, key=named.__getitem__) if headings.matches(SPECIES, sheet.header[at])]
    if species and named[best[0]] > 0 and _is_above_species(sheet, best[0], species[0]):
        return LabelColumns(sheet, (species[0],))
    return LabelColumns(sheet, (best[0],))


def _is_above_species(sheet: Sheet, at: int, species_at: int) -> bool:
    """Whether a `class` or `category` only groups the species, as against saying something else, such as a disease."""
    groups = defaultdict(set)
    for group, species in zip(sheet.column(at), sheet.column(species_at), strict=True):
        if group and species and not is_placeholder(species):
            groups[species].add(group.casefold())
    every = set().union(*groups.values())
    if every & _TAXONOMIC_CLASSES:
        return True
    nested = all(len(each) == 1 for each in groups.values())
    in_taxonomy = any(headings.matches(RANKS, heading) for heading in sheet.header)
    return nested and (len(groups) > len(every) or in_taxonomy)


def _one_hot(sheet: Sheet, taken: Collection[int]) -> tuple[int, ...]:
    """Columns of ones and zeros: all that there are besides the images', or some that mark each row exactly once."""
    others = [at for at, name in enumerate(sheet.header) if name and at not in taken and not sheet.counts_rows(at)]
    rows = [cells for number, cells in sheet.body if number not in sheet.idle]
    values = {at: {cell_at(cells, at) for cells in rows} for at in others}
    binary = [at for at in others if any(values[at]) and all(_YES(cell) or _NO(cell) for cell in values[at])]
    if len(binary) < 2:
        return ()
    once = all(sum(bool(_YES(cell_at(cells, at))) for at in binary) == 1 for cells in rows)
    return tuple(binary) if once or binary == others else ()


def _ambiguous(sheet: Sheet, columns: list[int], table: str) -> GCDError:
    options = " or ".join(map(sheet.title, columns[:6]))
    return GCDError(f"{table}: the label could be in {options}. Choose with {option('label_column')}.")
