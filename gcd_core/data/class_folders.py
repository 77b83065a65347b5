"""Labels from class folders, or from a table among the images."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from gcd_core.data.columns import folder_level, folders_at
from gcd_core.data.dataset import Item, Listing, extras_of
from gcd_core.data.folders import tidy
from gcd_core.data.headings import PLACE, matches
from gcd_core.data.reading import Reading, is_batch, is_wrapper, listed, may_say_nothing
from gcd_core.data.tables.labelling import apply_metadata
from gcd_core.errors import GCDError, option
from gcd_core.support.labels import folded

Folders = tuple[str, ...]
"""The folders on an image's path, outermost first."""
_METADATA = re.compile(r"metadata\.(csv|jsonl|parquet)|_classes\.csv|ecotaxa_.*\.tsv", re.IGNORECASE).fullmatch
"""The names under which Hugging Face, Roboflow and EcoTaxa put a table beside the images."""


def label_by_folder(listing: Listing, reading: Reading) -> None:
    """Label each image by its class folder, and say which folders those were."""
    paths = [tuple(item.name.split("/")[:-1]) for item in listing.items]
    marked = {path: name for path in sorted(set(paths)) for name in path if reading.means_no_label(name)}
    candidates = set(paths) - marked.keys()
    if reading.class_level is None:
        levels = _without_places(set(paths), candidates, listing, _place_level(listing.items, reading.confounder))
        listing.guessed_level = None if not levels else min(levels.values()) if len(set(levels.values())) == 1 else -1
    else:
        levels = _given_levels(candidates, reading.class_level)
    classes = {path: path[level - 1] for path, level in levels.items()}
    check_spelling(set(classes.values()), "folders")
    for item, path in zip(listing.items, paths, strict=True):
        item.label = classes.get(path, "")
        if path in marked:
            listing.cleared[marked[path]] += 1
    if levels:
        used, example = " and ".join(map(str, sorted(set(levels.values())))), min(levels)
        listing.account.append(f"Labels: the folders at level {used}, such as {'/'.join(example[: levels[example]])}/.")


def _place_level(items: list[Item], confounder: str | None) -> int | None:
    """The folder level that is the confounder, or that only repeats a column of sites."""
    if (level := folder_level(confounder or "")) is not None:
        return level
    names, extras = [item.name for item in items], extras_of(items)
    places = [name for name in extras if folded(name) == folded(confounder or "") or matches(PLACE, name)]
    for level in range(1, max(name.count("/") for name in names) + 1) if places else ():
        for name in places:
            pairs = {pair for pair in zip(extras[name], folders_at(names, level), strict=True) if pair[0]}
            if pairs and all(folded(value) == folded(folder) for value, folder in pairs):
                return level
    return None


def _without_places(
    every: set[Folders], candidates: set[Folders], listing: Listing, place: int | None
) -> dict[Folders, int]:
    """Each path's class level, where the folders at level `place` are the confounder's values; 0 stands for all."""
    if place is None:
        return _class_levels(every, candidates, listing)
    at = {path: place - 1 if place > 0 else len(path) + place for path in every}
    rest = {path: tuple(name for own, name in enumerate(path) if place and own != at[path]) for path in every}
    levels = _class_levels(set(rest.values()), {rest[path] for path in candidates}, listing)
    return {
        path: levels[rest[path]] + (0 <= at[path] < levels[rest[path]]) for path in candidates if rest[path] in levels
    }


def _given_levels(paths: set[Folders], level: int) -> dict[Folders, int]:
    deepest = max(map(len, paths), default=0)
    if paths and abs(level) > max(1, deepest):
        raise GCDError(f"{option('class_level', level)} is deeper than any folder. Use at most {max(1, deepest)}.")
    return {path: level if level > 0 else len(path) + 1 + level for path in paths if 0 < abs(level) <= len(path)}


def _class_levels(every: set[Folders], candidates: set[Folders], listing: Listing) -> dict[Folders, int]:
    """Each path's class level. Skip wrapper folders such as `train`, then take the outermost or the innermost."""
    rest = {path: path for path in candidates if path}
    passed: set[str] = set()
    level = 1
    while rest:
        holds_everything = len({path[:level] for path in every}) == 1
        if not (holds_everything or _are_wrappers(_children(rest.values()))):
            break
        level += 1
        passed |= {below[0] for below in rest.values()}
        rest = {path: below[1:] for path, below in rest.items() if below[1:]}
    if passed:
        listing.account.append(
            f"Not taken as classes: the folders {listed(sorted(passed))}. {option('class_level')} changes that."
        )
    outer = dict.fromkeys(rest, level)
    children = _children(rest.values())
    nested = [path for path, below in rest.items() if len(below) > 1]
    if not nested:
        return outer
    example = min(nested)
    if _are_groups(children, rest.values()):
        listing.warnings.append(
            f"The innermost folders were taken as the classes, such as {'/'.join(example)}/. "
            f"For the folders around them, give {option('class_level', level)}."
        )
        return {path: len(path) for path in rest}
    said = listing.warnings if _named(set().union(*children.values())) else listing.account
    said.append(
        f"Folders inside a class, such as {'/'.join(example)}/, count as that class. "
        f"To make them the classes, give {option('class_level', level + 1)}."
    )
    return outer


def _children(paths: Collection[Folders]) -> dict[str, set[str]]:
    """For each outermost folder, the folders in it. An empty name stands for images that lie directly in it."""
    children = defaultdict(set)
    for top, *below in paths:
        children[top].add(below[0] if below else "")
    return children


def _named(folders: set[str]) -> set[str]:
    """The folders that could be classes, as against dates, sites, splits and numbers."""
    return {name for name in folders if name and not (is_batch(name) or is_wrapper(name) or name.isdecimal())}


def _are_wrappers(children: dict[str, set[str]]) -> bool:
    """Whether these outermost folders only hold the classes."""
    wrappers = {top for top in children if is_wrapper(top) or (is_batch(top) and _named(children[top]))}
    inside = set().union(*(children[top] for top in wrappers)) - {""}
    others = {top for top in children.keys() - wrappers if not may_say_nothing(top)}
    if not wrappers:
        only, *more = children.values()
        return not more and "" not in only and len(_named(only)) > 1
    if not inside:  # Flat `train` and `test` folders. Beside `unknown` or `bus`, such a name is a class.
        return wrappers == children.keys()
    # Beside `bus` and `car`, `train` is a class even if it has folders of its own.
    return not others or (len(others) < len(_named(inside)) and all("" not in children[top] for top in wrappers))


def _are_groups(children: dict[str, set[str]], paths: Collection[Folders]) -> bool:
    """Whether the outermost folders group the classes, as in `birds/owl` and `mammals/fox`."""
    leaves = [path[-1] for path in set(paths)]
    worded = [name for name in _named(set(leaves)) if not name[-1].isdecimal()]
    return (
        all("" not in below for below in children.values())
        and len(set(leaves)) == len(leaves) > len(children)
        and len(worded) > 0.75 * len(leaves)
    )


def check_spelling(classes: set[str], what: str) -> None:
    spellings: dict[str, str] = {}
    for name in sorted(classes):
        other = spellings.setdefault(folded(name), name)
        if other != name and len(name) > 1:
            raise GCDError(
                f"The {what} '{other}' and '{name}' differ only by case or spacing. "
                "Make them one, or name them clearly apart."
            )


def label_from_within(listing: Listing, root: Path, reading: Reading) -> Listing:
    """A metadata table outranks the folders, unless it only repeats their classes."""
    tables = [path for path in listing.tables if _METADATA(path.name) and reading.class_level is None]
    by_table = Listing([replace(item, extras={}) for item in listing.items] if tables else [])
    by_table.skipped, by_table.tables, by_table.ledgers = list(listing.skipped), listing.tables, listing.ledgers
    try:
        used = [path for path in tables if apply_metadata(by_table, path, reading, root)]
    except GCDError as error:
        raise GCDError(f"{error} To use the folders instead, give {option('class_level', 1)}.") from error
    if not used and (reading.label_column or reading.image_column):
        name = "label_column" if reading.label_column else "image_column"
        raise GCDError(f"{option(name)} chooses a column of a table, and there is none. Give {option('labels')} too.")
    label_by_folder(listing, reading)
    pairs = {(own.label, other.label) for own, other in zip(listing.items, by_table.items, strict=False)}
    both = [pair for pair in pairs if all(pair)]
    repeats = 1 < len(both) == len({own for own, _ in both}) == len({other for _, other in both})
    repeats &= {path.parent.name for path in used}.isdisjoint(dict(both))  # A folder with its own table is a batch.
    if used and (reading.label_column or not repeats):
        if both and not repeats:
            by_table.warnings.append(f"The folders were not taken as classes. {option('class_level')} would use them.")
        listing = by_table
    else:
        for own, other in zip(listing.items, by_table.items, strict=False):
            own.extras |= other.extras
        listing.guessed_level = None if used else listing.guessed_level
        used = []
    if unread := sorted(tidy(path.relative_to(root).as_posix()) for path in listing.tables if path not in used):
        said = listing.account if any(item.label for item in listing.items) else listing.warnings
        said.append(f"Not read: {listed(unread)}. To take the labels from a table, give {option('labels')}.")
    return listing
