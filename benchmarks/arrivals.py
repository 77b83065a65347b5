"""Next month's images: do classes that a reviewed run has never seen get categories of their own?

A fifth of the classes is held back. The first batch is 70% of the other classes' images, with three labels for half of
them, and 2K answers. The second is the remaining 30%, and the same share of each class that was held back.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common, field
from benchmarks.review import Person, first_run, reviewing
from gcd_core import add
from gcd_core.data.dataset import Dataset, Item, Listing
from gcd_core.data.source import Source


def batches(whole: Dataset, seed: int, all_unseen: bool) -> tuple[Dataset, list[Item]]:
    rng, k = np.random.default_rng(seed), len(whole.known)
    unseen = np.isin(whole.labels, rng.permutation(k)[: round(k / 5)])
    later = np.zeros(len(whole), bool)
    for index in range(k):
        rows = rng.permutation(np.flatnonzero(whole.labels == index))
        later[rows[: round(0.3 * len(rows))]] = True
    first = Dataset(Listing([replace(whole.items[row]) for row in np.flatnonzero(~later & ~unseen)]), whole.origin)
    return field.under("few", first, seed), [whole.items[row] for row in np.flatnonzero(later | (unseen & all_unseen))]


def measure(whole: Dataset, seed: int, all_unseen: bool, folder: Path) -> dict[str, float]:
    """A class has a category of its own if most of its images are in a new one, and are most of it."""
    first, second = batches(whole, seed, all_unseen)
    with reviewing(first_run(first, seed, folder)) as review:
        Person(review.run).answer(review, 2 * len(first.classes))
        before = review.run.predictions().set_index("image")["category"]
        after = add(review.run.path, [item.source for item in second]).predictions()
    is_old = after["image"].isin(before.index)
    earlier, found = after[is_old], after["category"][~is_old].to_numpy()
    truth = np.array([Path(image).parent.name for image in after["image"][~is_old]])
    seen, proposed = np.isin(truth, first.classes), ~np.isin(found, before)
    counts = pd.crosstab(truth, found)
    own = (counts.div(counts.sum(axis=1), axis=0) > 0.5) & (counts / counts.sum() > 0.5)
    return {
        "Unseen classes with a category of their own": own.loc[np.unique(truth[~seen]), np.unique(found[proposed])]
        .any(axis=1)
        .mean(),
        "Their images in a new category": proposed[~seen].mean(),
        "Seen classes' images in a new category": proposed[seen].mean(),
        "Seen classes' images with the right name": (found == truth)[seen].mean(),
        "Earlier images that keep their name": (earlier["category"] == earlier["image"].map(before)).mean(),
    }


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("folders", nargs="+", type=Path, help="folders of class folders")
    command.add_argument("--out", type=Path, default=Path("runs/.arrivals"), help="a working folder")
    command.add_argument("--splits", nargs="+", type=int, default=[0, 1, 2])
    command.add_argument("--all-unseen", action="store_true", help="every image of those classes arrives")
    options = command.parse_args()
    table = pd.DataFrame()
    for folder in options.folders:
        whole = Source(str(folder)).load()
        scores = [
            measure(whole, split, options.all_unseen, options.out / f"{folder.name}-{split}")
            for split in options.splits
        ]
        table[folder.name] = 100 * pd.DataFrame(scores).mean()
    print(common.markdown(table.assign(Mean=table.mean(axis=1)).round().astype(int).reset_index(names="%")))


if __name__ == "__main__":
    main()
