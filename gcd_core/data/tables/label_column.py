"""Which columns of a table hold the labels, and the labels that a row has in them."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from gcd_core.data import headings
from gcd_core.data.reading import Reading, may_say_nothing, says_nothing
from gcd_core.data.tables.nested import labels_in
from gcd_core.data.tables.sheets import Sheet, cell_at, find_column
from gcd_core.errors import GCDError, option
from gcd_core.support.labels import folded

_YES = re.compile(r"1(\.0*)?(e\+?0+)?|true", re.IGNORECASE).fullmatch
_NO = re.compile(r"0(\.0*)?(e\+?0+)?|false|", re.IGNORECASE).fullmatch
_TAXONOMIC_CLASSES = frozenset({"mammalia", "aves", "reptilia", "amphibia", "insecta", "actinopterygii"})


@dataclass(frozen=True)
class LabelColumns:
    sheet: Sheet
    columns: tuple[int, ...]
    """One of labels, one per class, or none."""

    @property
    def title(self) -> str:
        if len(self.columns) != 1:
            return f"{len(self.columns)} columns of ones and zeros" if self.columns else "no column"
        genus = "" if self._genus is None else f"{self.sheet.title(self._genus)} with "
        return genus + ", or else ".join(map(self.sheet.title, [*self.columns, *self._otherwise]))

    def labels(self, cells: list[str], where: str) -> list[str]:
        if len(self.columns) != 1:
            return [self.sheet.header[at] for at in self.columns if _YES(cell_at(cells, at))]
        cell = cell_at(cells, self.columns[0])
        if not cell or says_nothing(cell):
            others = (cell_at(cells, at) for at in self._otherwise)
            vague = [each for each in others if each and folded(each) != "animal" and not says_nothing(each)]
            return vague[:1] or labels_in(cell, where)
        if self._genus is not None:
            return [f"{cell_at(cells, self._genus)} {cell}".strip()]
        return labels_in(self._namesakes.get((cell, cell_at(cells, self._lineage)), cell), where)

    @cached_property
    def _lineage(self) -> int:
        """EcoTaxa's column of each taxon's ancestors, or a column that no row has."""
        headed = (
            at for at, heading in enumerate(self.sheet.header) if headings.matches(".*annotationhierarchy", heading)
        )
        return next(headed, self.sheet.width)

    @cached_property
    def _namesakes(self) -> dict[tuple[str, str], str]:
        """Taxa that share a name are told apart by their ancestors, as EcoTaxa shows them: `egg<Copepoda`."""
        lineages: dict[str, set[str]] = defaultdict(set)
        for name, lineage in zip(self.sheet.column(self.columns[0]), self.sheet.column(self._lineage), strict=True):
            lineages[name] |= {lineage} - {""}
        names: dict[tuple[str, str], str] = {}
        for name, own in lineages.items():
            for depth in range(2, max(each.count(">") for each in own) + 2) if len(own) > 1 else ():
                names |= {(name, each): "<".join([name, *each.split(">")[::-1][1:depth]]) for each in own}
                if len({names[name, each] for each in own}) == len(own):
                    break
        return names

    @cached_property
    def _genus(self) -> int | None:
        """The column that completes the labels, if those are only the second halves of species' names."""
        genus = self._beside_species("genus")[:1]
        pairs = zip(self.sheet.column(genus[0]), self.sheet.column(self.columns[0]), strict=True) if genus else ()
        starts = [folded(species).startswith(f"{folded(own)} ") for own, species in pairs if own and species]
        return genus[0] if starts and not any(starts) else None

    @cached_property
    def _otherwise(self) -> list[int]:
        """Columns that say what a row shows where it names no species, such as a bird, a vehicle or nothing."""
        return self._beside_species(headings.COMMON_NAME, "genus", "observationtype")

    def _beside_species(self, *patterns: str) -> list[int]:
        header = self.sheet.header
        if not headings.matches(headings.SPECIES, cell_at(header, self.columns[0])):
            return []
        return [at for pattern in patterns for at, heading in enumerate(header) if headings.matches(pattern, heading)]


def find_labels(sheet: Sheet, taken: Collection[int], reading: Reading, table: str) -> LabelColumns:
    """`taken` are the columns that name the images, of which the first cannot also be the label."""
    if found := headed_labels(sheet, taken, reading, table):
        return found
    if any(headings.matches(headings.GUESS, heading) for heading in sheet.header):
        return LabelColumns(sheet, ())
    filled = [at for at in range(sheet.width) if at not in taken and any(sheet.column(at))]
    confounder = find_column(sheet, reading.confounder) if reading.confounder else None
    places = [at for at in filled if at == confounder or headings.matches(headings.PLACE, cell_at(sheet.header, at))]
    columns = [at for at in filled if at not in places and (len(filled) == 1 or not sheet.counts_rows(at))]
    if len(columns) == 1 and not places:
        return LabelColumns(sheet, (columns[0],))
    if not columns and places:
        return LabelColumns(sheet, ())
    if not columns:
        raise GCDError(f"{table}: there are image names but no labels. Add a column headed 'label'.")
    raise _ambiguous(sheet, columns, table)


def headed_labels(sheet: Sheet, taken: Collection[int], reading: Reading, table: str) -> LabelColumns | None:
    """The labels, if the user or the header says where they are."""
    image_at = next(iter(taken))
    if reading.label_column == "0":
        return LabelColumns(sheet, ())
    if reading.label_column is not None:
        at = find_column(sheet, reading.label_column)
        if at is None or at == image_at:
            others = ", ".join(sheet.title(at) for at in range(min(sheet.width, 12)) if at != image_at)
            raise GCDError(
                f"{table} has no column '{reading.label_column}' besides the images'. "
                f"Give {option('label_column')} a heading or a position from 1: {others}."
            )
        return LabelColumns(sheet, (at,))
    others_at = {image_at, find_column(sheet, reading.confounder) if reading.confounder else None}
    tiers = {at: headings.label_tier(heading) for at, heading in enumerate(sheet.header) if at not in others_at}
    named = {at: tier for at, tier in tiers.items() if tier is not None}
    named = {at: tier for at, tier in named.items() if any(sheet.column(at))} or named
    if not named:
        one_hot = _one_hot(sheet, taken)
        return LabelColumns(sheet, one_hot) if one_hot else None
    best = [at for at, tier in named.items() if tier == min(named.values())]
    if len(best) > 1:
        raise _ambiguous(sheet, best, table)
    by_tier = sorted(named, key=named.__getitem__)
    species = [at for at in by_tier if headings.matches(headings.SPECIES, sheet.header[at])]
    if species and named[best[0]] > 0 and _is_above_species(sheet, best[0], species[0]):
        return LabelColumns(sheet, (species[0],))
    return LabelColumns(sheet, (best[0],))


def _is_above_species(sheet: Sheet, at: int, species_at: int) -> bool:
    """Whether a `class` or `category` only groups the species, as against saying something else, such as a disease."""
    groups = defaultdict(set)
    for group, species in zip(sheet.column(at), sheet.column(species_at), strict=True):
        if group and species and not may_say_nothing(species):
            groups[species].add(group.casefold())
    every = set().union(*groups.values())
    if every & _TAXONOMIC_CLASSES:
        return True
    nested = all(len(each) == 1 for each in groups.values())
    in_taxonomy = any(headings.matches(headings.RANKS, heading) for heading in sheet.header)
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
    return GCDError(
        f"{table}: the label could be in {options}. Choose with {option('label_column')}, or give 0 for none."
    )
