"""Benchmark splits: which classes are known, and which of their images keep a label."""

import codecs
import pickle
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gcd_core.data.dataset import Item, Listing
from gcd_core.errors import GCDError, explaining, option
from gcd_core.support.files import read_json

_ALLOWED = {
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy.core.multiarray", "scalar"): np.int64(0).__reduce__()[0],
    ("numpy.core.numeric", "_frombuffer"): np.empty(1).__reduce_ex__(5)[0],
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("_codecs", "encode"): codecs.encode,
}


SPLIT_DEFAULTS: dict[str, Any] = {"known_classes": None, "split_seed": 0, "labelled_share": 0.5}
"""The arguments of a benchmark's split that a sweep can vary, with the values that give the published one."""


def labelled_part(count: int, share: float = 0.5, seed: int = 0) -> np.ndarray:
    """The positions that GCD's released code labels: NumPy's legacy generator, over the whole pool.

    Under one seed, a smaller share's positions are among those of a larger one.
    """
    return np.random.RandomState(seed).choice(count, int(count * share + 1e-9), replace=False)


def split_benchmark(
    listing: Listing, known_classes: int | None, split_file: Path | None, seed: int = 0, share: float = 0.5
) -> None:
    """Turn a fully labelled listing into a benchmark. Its items must be in the dataset's own order.

    The `seed` draws the labelled images. Unless it is 0, it also draws the classes that `known_classes` counts.
    """
    if not 0 <= seed < 2**32:
        raise GCDError(f"{option('split_seed')} is {seed}. Give a whole number from 0, such as 1.")
    if not 0 < share <= 1:
        raise GCDError(f"{option('labelled_share')} is {share:g}. Give a share above 0 and up to 1, such as 0.25.")
    for item in listing.items:
        item.truth, item.label = item.truth or item.label, ""
    classes = listing.classes or sorted({item.truth for item in listing.items} - {""})
    if split_file is not None:
        listing.old = read_split_file(split_file, classes)
    elif known_classes is not None:
        if not classes or not 0 <= known_classes <= len(classes):
            raise GCDError(
                f"{option('known_classes')} is {known_classes}, but the data has {len(classes)} classes. "
                "It needs every image's class, as in class folders, and a number from 0 up to their count."
            )
        order = np.random.RandomState(seed).permutation(len(classes)) if seed else range(len(classes))
        listing.old = [classes[at] for at in order[:known_classes]]
    old = set(listing.old)
    pool = [item for item in listing.items if item.truth in old]
    for position in labelled_part(len(pool), share, seed):
        pool[position].label = pool[position].truth
    true_classes = {item.truth for item in listing.items} - {""}
    listing.suggested["k"] = max(2, len(true_classes))
    part = "half" if share == 0.5 else f"{100 * share:g}%"
    listing.account.append(
        f"Benchmark: {len(old)} of {len(true_classes)} classes are known, and {part} of their images keep a label."
    )


def checked_split(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` that are arguments of the split, as numbers."""
    checked = {}
    for name in (name for name in SPLIT_DEFAULTS if values.get(name) is not None):
        is_share = name == "labelled_share"
        fix = "Give a share such as 0.25." if is_share else "Give a whole number."
        with explaining(f"{option(name)} is {values[name]!r}", fix, ValueError):
            checked[name] = (float if is_share else int)(str(values[name]))
    return checked


def read_split_file(path: Path, classes: Sequence[str]) -> list[str]:
    """The known classes in a split file of SSB or GCD, or any JSON with indices or names under `known_classes`."""
    fix = "Give a JSON or .pkl file with a list known_classes."
    with explaining(f"{path} is not a split file", fix, Exception):  # A damaged pickle raises nearly any type.
        content = unpickle(path) if path.suffix.lower() in (".pkl", ".pickle") else read_json(path)
        known = content["Old"] if "Old" in content else content["known_classes"]
        entries = [entry.item() if isinstance(entry, np.generic) else entry for entry in known]
    for entry in entries:
        if entry not in (range(len(classes)) if isinstance(entry, int) else classes):
            raise GCDError(
                f"{path} names class {entry!r}, which is not among the data's {len(classes)} classes. "
                "Use the split file of this dataset."
            )
    return [classes[entry] if isinstance(entry, int) else entry for entry in entries]


def hide_classes(listing: Listing, names: Sequence[str]) -> None:
    """Withhold some classes' labels, to see whether they are found again."""
    known = {item.label for item in listing.items}
    for name in names:
        if name not in known:
            raise GCDError(f"No image is labelled '{name}', so it cannot be hidden. Check the spelling.")
    listing.old = [name for name in listing.old if name not in names]
    for item in listing.items:
        if item.label in names:
            item.hidden, item.label = item.label, ""
        if item.earlier in names:
            item.earlier = ""


def hold_out(listing: Listing, share: float) -> None:
    """A split to tune on, which is scored on withheld labels alone.

    A `share` of the known classes lose all their labels and stand for novel ones, and the others lose half. The images
    that had no label stay in training, and whatever truth they had is dropped.
    """
    labelled: dict[str, list[Item]] = defaultdict(list)
    for item in sorted(listing.items, key=lambda item: item.content):
        item.truth = item.label
        if item.label:
            labelled[item.label].append(item)
    if isinstance(share, bool) or not isinstance(share, int | float) or not 0 < share < 1:
        raise GCDError(f"{option('hold_out')} is {share!r}. Give a share of the known classes, such as 0.5.")
    if len(labelled) < 2:
        raise GCDError(
            f"{option('hold_out')} needs two or more known classes, to keep one and hold one out. Add labels."
        )
    names = sorted(labelled, key=lambda name: labelled[name][0].content)  # A random order that no name affects.
    count = min(len(names) - 1, max(1, round(share * len(names))))
    for at, name in enumerate(names):
        for item in labelled[name] if at < count else labelled[name][1::2]:
            item.label = item.earlier = ""
    listing.old = names[count:]
    listing.account.append(
        f"Held out: {count} of {len(names)} known classes, and half of the others' labels. Accuracy is on those alone."
    )


class _ValuesOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (key := (module.replace("numpy._core", "numpy.core"), name)) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it holds code, {module}.{name}, which was not run")
        return _ALLOWED[key]


def unpickle(path: Path) -> Any:
    with path.open("rb") as stream:
        return _ValuesOnly(stream, encoding="latin1").load()
