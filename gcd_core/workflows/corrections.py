"""Load a run's data, with an earlier run's labels if it corrects that one. It keeps a copy of them, to resume."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gcd_core.cluster.geometry import majority
from gcd_core.data.dataset import Dataset, Item, Listing, path_of
from gcd_core.data.reading import CLASSES_OR_PLACES, is_batch, listed
from gcd_core.data.source import Source
from gcd_core.errors import GCDError, option
from gcd_core.runs import format as layout
from gcd_core.runs import migrate
from gcd_core.runs.reader import Run
from gcd_core.support.files import read_json, reading
from gcd_core.support.progress import Progress

Corrections = dict[str, Any]
"""`images` as rows of `_Seen`, `renamed` classes, and the digests of images `excluded` before."""
_STRAY_SHARE = 0.1


class _Seen(NamedTuple):
    image: str
    content: str
    category: str | None
    """None if it was excluded."""
    has_label: bool
    checked: bool
    label: str
    """The one that it came with, if that was not itself a correction."""
    hidden: str
    pixels: str = ""


def load(
    source: Source, progress: Progress, out: Path | None = None, listing: Listing | None = None, cut: bool = True
) -> Dataset:
    """`out` is the folder that will be written, which may hold a run to resume."""
    correct = None
    if source.corrections:
        parent = Path(source.origin()["corrections"])
        copied = _stored(out) if out and not (out / layout.SUMMARY).exists() else None
        correct = partial(_apply, corrections=copied or _corrections_of(Run(parent)), parent=parent)
    return source.load(progress, listing, migrate.begun_earlier(out) if out else None, correct, cut)


def load_to_sort(
    source: Source, progress: Progress, out: Path | None = None, listing: Listing | None = None, cut: bool = True
) -> Dataset:
    """The same, but if the folders may as well be places as classes, it asks what they are."""
    dataset = load(source, progress, out, listing, cut)
    is_begun = out is not None and any((out / name).exists() for name in (layout.MANIFEST, layout.SWEEP))
    if dataset.guessed_level is not None and _may_be_places(dataset) and not (is_begun or source.corrections):
        level = dataset.guessed_level
        raise GCDError(
            f"The images lie in folders such as {listed(dataset.known, 3)}. {CLASSES_OR_PLACES} If they are "
            f"classes, give {option('class_level', level)}. If they are cameras, sites or plates, give "
            f"{option('confounder', f'folder {level}')} to ignore their look, or else {option('class_level', 0)}."
        )
    return dataset


def _may_be_places(dataset: Dataset) -> bool:
    """The folders are named like cameras, or they leave next to nothing to sort, but for a folder that says so."""
    loose = [item for item in dataset.items if not item.label]
    is_stray = all("/" not in path_of(item) for item in loose) and len(loose) <= _STRAY_SHARE * len(dataset)
    return is_stray or all(map(is_batch, dataset.known))


def _corrections_of(run: Run) -> Corrections:
    state, known = run.state, run.manifest.known
    became = majority(run.labels, np.where(state.checked, state.group, state.label), len(known))
    renamed = {name: state.names[index] for name, index in zip(known, became, strict=True)}
    if earlier := _stored(run.path):
        renamed |= {first: renamed.get(second, second) for first, second in earlier["renamed"].items()}
    is_first, table = "corrections" not in run.manifest.origin, run.images
    columns = (
        table["image"],
        table["content"],
        [state.names[index] if index >= 0 else None for index in state.category],
        (state.label >= 0).tolist(),
        state.checked.tolist(),
        [known[label] if label >= 0 and is_first else "" for label in run.labels],
        table["hidden"],
        table["pixels"],
    )
    return {"images": list(map(_Seen, *columns)), "renamed": renamed, "excluded": run.manifest.excluded}


def _stored(folder: Path) -> Corrections | None:
    if not (folder / layout.CORRECTIONS).is_file():
        return None
    with reading(folder, layout.CORRECTIONS) as file:
        stored = read_json(file)
        return {**stored, "images": [_Seen(*row) for row in stored["images"]]}


def _apply(listing: Listing, corrections: Corrections, parent: Path) -> None:
    """Label what the user labelled, answered or named, and drop what they excluded. K stays, unless images are new."""
    by_digest = {key: seen for seen in corrections["images"] for key in (seen.pixels, seen.content) if key}
    by_both = {(seen.image, key): seen for seen in corrections["images"] for key in (seen.pixels, seen.content) if key}
    if not any(item.content in by_digest or item.pixels in by_digest for item in listing.items):
        raise GCDError(f"The run {parent} was trained on other images. Give the DATA that it used.")
    before, excluded, kept = set(corrections["excluded"]), set(corrections["excluded"]), []
    for item in listing.items:
        seen = by_both.get((item.name, item.content)) or by_both.get((item.name, item.pixels))
        if seen is None and before & {item.content, item.pixels}:
            continue
        seen = seen or by_digest.get(item.content) or by_digest.get(item.pixels)
        if seen is not None and seen.category is None:
            excluded |= {item.content, item.pixels} - {""}
            continue
        item.label = _label(item, seen, corrections["renamed"])
        item.earlier = (seen and seen.category) or ""
        kept.append(item)
    listing.dropped |= {item.name: "it was excluded in review" for item in listing.items}
    listing.items, listing.excluded, listing.corrections = kept, sorted(excluded), corrections
    if all(item.earlier for item in kept):
        listing.suggested["k"] = max(2, len(({item.earlier for item in kept} | {item.label for item in kept}) - {""}))


def _label(item: Item, seen: _Seen | None, renamed: dict[str, str]) -> str:
    """An answer outranks the data's labels. A label that was added or changed since outranks the rest."""
    given = renamed.get(item.label, item.label)
    if seen is None:
        return given
    assert seen.category is not None
    if seen.checked:
        return seen.category
    if seen.hidden:
        return seen.hidden
    if item.label and (not seen.has_label or seen.label not in ("", item.label)):
        return given
    return seen.category if seen.has_label else ""
