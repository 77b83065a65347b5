"""Accuracy under the conditions that people have: few labels or none, uneven classes, and no K.

Each folder holds one folder per class. Every run's scores are also written to field.csv in the working folder.
"""

import argparse
import importlib.util
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import common, sets
from benchmarks.conditions import CONDITIONS, split
from benchmarks.peers import BUILT_IN, LIBRARIES, PEERS, UNCENTRED
from benchmarks.sets import Collection
from gcd_core.cluster.fit import fit
from gcd_core.cluster.matching import name_clusters
from gcd_core.cluster.params import Params
from gcd_core.data.dataset import Dataset, Listing
from gcd_core.data.source import Source
from gcd_core.evaluate.measures import SCORES, accuracy
from gcd_core.learn.registry import resolve
from gcd_core.settings import schema
from gcd_core.support.progress import silent
from gcd_core.workflows.train import train_alone

MEASURES = ("all", "by_name", "balanced")

VARIANTS: dict[str, tuple[Callable[[Collection], Collection], dict[str, Any]]] = {
    "auto": (lambda part: part, {}),
    "one matrix": (lambda part: part.one_matrix(-1), {}),
    "one backbone": (lambda part: part._replace(features=part.features[:1]), {}),
    "one view": (lambda part: part._replace(features=[each[:, :1] for each in part.features]), {}),
    "equal weights": (lambda part: part, {"weighing": False}),
    "no whitening": (lambda part: part, {"whitening": False}),
    "no grouping of visits": (lambda part: part, {"duplicates": False}),
    "no balancing": (lambda part: part, {"balancing": False}),
    "Ward for the tree": (lambda part: part, {"clustering": "ss-ward"}),
}
"""The default, and the default with one change to its features or its parameters."""
METHODS: dict[str, dict[str, Any]] = {"10 epochs of training": {"epochs": 10}}
"""The rows that make whole runs."""
for _name in ("ss-kmeans", "ncgcd", "simgcd"):
    METHODS[_name] = {"method": _name}
    METHODS[f"{_name} siglip"] = {"method": _name, "backbone": "siglip@160", "views": 1}  # As the default sees it.
METHODS["simgcd siglip"]["head_only_lr"] = 0.05  # At the default, its classifier collapses on these features.


def under(condition: str, whole: Dataset, seed: int) -> Dataset:
    """One split of a fully labelled dataset."""
    rows, labels = split(whole.labels, condition, seed)
    items = [
        replace(item, truth=item.label, label=item.label * int(label >= 0))
        for item, label in zip((whole.items[row] for row in rows), labels, strict=True)
    ]
    return Dataset(Listing(items), whole.origin)


def scored(clusters: np.ndarray, truth: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """On the images without a label. Each known class names the cluster that holds its labelled images."""
    k, is_scored = max(clusters.max(), labels.max()) + 1, labels < 0
    category = name_clusters(clusters, labels, k, None)[clusters]
    label_of_class = np.full(truth.max() + 1, -1)
    label_of_class[truth[~is_scored]] = labels[~is_scored]
    is_known = is_scored & (label_of_class[truth] >= 0)
    result = accuracy(truth[is_scored], category[is_scored], label_of_class >= 0, k)
    named = (category == label_of_class[truth])[is_known].mean() if is_known.any() else None
    return {"all": result.all, "by_name": named, "balanced": result.balanced, "k": len(np.unique(clusters))}


def measure(folder: Path, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The peers that need a K get the true one if it is given, and else the one that `auto` found."""
    changes, load = schema.parse_assignments(options.set), cache(Source(str(folder)).load)
    if changes:
        whole = Collection(sets.backbone_features(load(), sets.PASSES["default"] | changes), load().labels)
    else:
        whole = sets.collection(folder, "default", options.out)
    for condition, seed in itertools.product(options.conditions, options.splits):
        rows, labels = split(whole.truth, condition, seed)
        part = whole.take(rows)
        classes = int(part.truth.max()) + 1
        shared = {"seed": seed, **changes, **({"k": classes} if options.k_given else {})}
        found: dict[str, dict[str, Any]] = {}
        for row in dict.fromkeys(["auto", *options.rows]):
            if row in VARIANTS:
                change, settings = VARIANTS[row]
                clusters = fit(change(part).features, labels, Params.of(shared | settings)).category
                found[row] = scored(clusters, part.truth, labels)
            elif row in PEERS:
                points = part.side_by_side(centred=row != UNCENTRED)
                found[row] = scored(PEERS[row](points, found["auto"]["k"], seed), part.truth, labels)
            else:
                recipe = resolve({"record": "final", **sets.PASSES["default"], **shared, **METHODS[row]})
                if labels.max() >= 0 or not recipe.method.needs_labels:
                    place = options.out / folder.name / f"{condition}-{seed}" / row
                    summary = train_alone(under(condition, load(), seed), recipe, place, silent).summary
                    found[row] = {name: summary[name] for name in (*MEASURES, "k")}
        case = {"set": folder.name, "condition": condition, "split": seed, "classes": classes}
        yield from ({**case, "row": row, **scores} for row, scores in found.items())


def tables(results: pd.DataFrame) -> str:
    """The default on each set, and then each measure as a mean over the sets, ± its sd between splits."""
    results = results.assign(condition="`" + results["condition"] + "`")
    own = results[results["row"] == "auto"].groupby(["set", "condition"], sort=False)[["all", "k", "classes"]].mean()
    cells = own.apply(lambda each: f"{100 * each['all']:.0f} ({each['k']:.0f}/{each['classes']:.0f})", axis=1)
    parts = [cells.unstack(sort=False).reset_index(names="`auto`: All (K found/true)")]
    for name in MEASURES:
        splits = results.dropna(subset=name).groupby(["row", "condition", "split"], sort=False)[name].mean()
        means = splits.groupby(["row", "condition"], sort=False).agg(common.mean_and_sd)
        if len(means):
            parts.append(means.unstack(sort=False).reset_index(names=SCORES[name]))
    return "\n".join(map(common.markdown, parts))


def main() -> None:
    installed = [name for name, library in LIBRARIES.items() if importlib.util.find_spec(library)]
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("folders", nargs="+", type=Path, help="folders of class folders")
    command.add_argument("--out", type=Path, default=Path("runs/.field"), help="a working folder")
    command.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=CONDITIONS)
    command.add_argument("--rows", nargs="+", choices=[*VARIANTS, *METHODS, *PEERS], default=[*BUILT_IN, *installed])
    command.add_argument("--ablations", dest="rows", action="store_const", const=list(VARIANTS))
    command.add_argument("--splits", nargs="+", type=int, default=[0, 1, 2], help="each is also its run's seed")
    command.add_argument("--k-given", action="store_true")
    command.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="for every row")
    options = command.parse_args()
    results = pd.DataFrame(line for folder in options.folders for line in measure(folder, options))
    options.out.mkdir(parents=True, exist_ok=True)
    results.to_csv(options.out / "field.csv", index=False)
    print(tables(results.astype(dict.fromkeys(MEASURES, float))))


if __name__ == "__main__":
    main()
