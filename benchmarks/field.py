"""Accuracy under the conditions that people have: few labels or none, uneven classes, and no K.

Each folder holds one folder per class. A random half of the classes is known. Runs that are finished are reused.
"""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.peers import BUILT_IN, PEERS
from gcd_core.cluster.geometry import normalise
from gcd_core.cluster.matching import name_clusters
from gcd_core.data.dataset import Dataset, Item, Listing, codes
from gcd_core.data.source import Source
from gcd_core.evaluate.measures import SCORES, accuracy, by_name
from gcd_core.learn.backbone.devices import choose_device
from gcd_core.learn.encoders import build_encoder
from gcd_core.learn.methods.base import to_numpy
from gcd_core.learn.registry import resolve
from gcd_core.settings import schema
from gcd_core.support.progress import silent
from gcd_core.workflows.train import train_alone

CONDITIONS = ("half", "few", "tail", "none")
MEASURES = ("all", "by_name", "balanced")

METHODS: dict[str, dict[str, Any]] = {name: {} for name in ("auto", *BUILT_IN)}
for _name in ("ss-kmeans", "ncgcd", "simgcd"):
    METHODS[_name] = {"method": _name}
    METHODS[f"{_name} siglip"] = {"method": _name, "backbone": "siglip@160", "views": 1}  # As the default sees it.
METHODS["simgcd siglip"]["head_only_lr"] = 0.05  # At the default, its classifier collapses on these features.
ABLATIONS: dict[str, dict[str, Any]] = {
    "auto": {},
    "one backbone": {"backbone": "dinov2-small"},
    "equal weights": {"weighing": False},
    "one view": {"views": 1},
    "no whitening": {"whitening": False},
    "no grouping of duplicates": {"duplicates": False},
    "Ward for communities": {"clustering": "ss-ward"},
    "10 epochs of training": {"epochs": 10},
}


def under(condition: str, whole: Dataset, seed: int) -> Dataset:
    """One split of a fully labelled dataset. The same seed gives every condition the same known classes."""
    rng, k = np.random.default_rng(seed), len(whole.known)
    ranked, known = rng.permutation(k), set(rng.permutation(k)[: (k + 1) // 2])
    items: list[Item] = []
    for rank, index in enumerate(ranked):
        rows = rng.permutation(np.flatnonzero(whole.labels == index))
        if condition == "tail":
            rows = rows[: max(4, round(len(rows) * (1 / 12) ** (rank / (k - 1))))]
        labelled = {"half": len(rows) // 2, "none": 0}.get(condition, min(3, len(rows) // 2)) if index in known else 0
        name = whole.known[index]
        items += [
            replace(whole.items[row], truth=name, label=name if at < labelled else "") for at, row in enumerate(rows)
        ]
    return Dataset(Listing(items), whole.origin)


def small_subset(whole: Dataset) -> Dataset:
    """20 images in each of six classes, the same for every split."""
    rng, large = np.random.default_rng(0), np.flatnonzero(np.bincount(whole.labels) >= 20)
    rows = [rng.permutation(np.flatnonzero(whole.labels == index))[:20] for index in rng.permutation(large)[:6]]
    return Dataset(Listing([replace(whole.items[row]) for row in np.concatenate(rows)]), whole.origin)


def backbone_features(dataset: Dataset, settings: dict[str, Any]) -> list[np.ndarray]:
    """What the default's backbones give it: images × views × width in each."""
    chosen = resolve(settings).settings
    encoder, _ = build_encoder(dataset.training, chosen, choose_device(chosen.device), silent)
    encoder.start()
    encoder.prepare(k=2, patched=False)
    return [to_numpy(encoder.frozen_views()), *(each[:, None] for each in encoder.other_features())]


def frozen_features(dataset: Dataset, settings: dict[str, Any]) -> np.ndarray:
    """The clean views, each backbone's centred and normalised, in equal shares."""
    parts = [normalise(views[:, 0]) for views in backbone_features(dataset, settings)]
    return normalise(np.hstack([normalise(each - each.mean(axis=0)) for each in parts]))


def scored(dataset: Dataset, clusters: np.ndarray) -> dict[str, Any]:
    """A clustering that saw no label. Each known class then names the cluster that holds its labelled images."""
    k, unlabelled = max(clusters.max() + 1, len(dataset.known)), dataset.labels < 0
    category = name_clusters(clusters, dataset.labels, k, None)[clusters][unlabelled]
    truth = codes([item.truth for item in dataset.items], dataset.classes)[unlabelled]
    result = accuracy(truth, category, np.ones(len(dataset.classes), bool), k)
    named = by_name(truth, category, dataset.classes, dataset.known)
    return {"all": result.all, "by_name": named, "balanced": result.balanced, "k": k}


def measure(row: str, dataset: Dataset, shared: dict[str, Any], folder: Path) -> dict[str, Any] | None:
    """None for a method that needs labels, where there are none. Ward and FINCH are given the K that `auto` chose."""
    if row in PEERS:
        default = measure("auto", dataset, shared, folder)
        assert default is not None
        return scored(dataset, PEERS[row](frozen_features(dataset, shared), default["k"], shared["seed"]))
    recipe = resolve({"record": "final", **shared, **(METHODS | ABLATIONS)[row]})
    if recipe.method.needs_labels and not dataset.known:
        return None
    run = train_alone(dataset, recipe, folder / row, silent)
    truth = pd.Series({item.name: item.truth for item in dataset.items})
    rare = rare_classes(truth, run.predictions().set_index("image")["category"])
    return {name: run.summary[name] for name in (*MEASURES, "k")} | {"rare": len(rare), "rare_found": rare.sum()}


def rare_classes(truth: pd.Series, category: pd.Series) -> pd.Series:
    """For each class of 4 to 8 images, whether it is the majority of some category."""
    counts = pd.crosstab(truth, category)
    return (counts > counts.sum() / 2).any(axis=1)[counts.sum(axis=1).between(4, 8)]


def tables(results: pd.DataFrame) -> str:
    """Per condition: All on each set with the K found, then the means over sets, ± their sd between splits."""
    parts = []
    for condition, runs in results.groupby("condition", sort=False):
        lines = []
        for row, own in runs.groupby("row", sort=False):
            sets = {
                name: f"{100 * each['all'].mean():.1f} ({each['k'].mean():.0f})" for name, each in own.groupby("set")
            }
            splits = own.groupby("split")[list(MEASURES)].mean().dropna(axis=1)
            means = {SCORES[name]: common.mean_and_sd(splits[name]) for name in splits}
            error = (own["k"] / own["classes"] - 1).abs().groupby(own["set"]).mean().median()
            lines.append({f"`{condition}`": row, **sets, **means, "Median error of K": f"{error:.0%}"})
            if "rare" in own and own["rare"].sum():
                lines[-1]["Rare classes found"] = f"{own['rare_found'].sum() / own['rare'].sum():.0%}"
        parts.append(common.markdown(pd.DataFrame(lines)))
    return "\n".join(parts)


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("folders", nargs="+", type=Path, help="folders of class folders")
    command.add_argument("--out", type=Path, default=Path("runs/.field"), help="a working folder")
    command.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=CONDITIONS)
    command.add_argument("--rows", nargs="+", choices=[*(METHODS | ABLATIONS | PEERS)], default=list(METHODS))
    command.add_argument("--ablations", dest="rows", action="store_const", const=list(ABLATIONS))
    command.add_argument("--peers", dest="rows", action="store_const", const=["auto", *PEERS])
    command.add_argument("--splits", nargs="+", type=int, default=[0, 1, 2], help="each is also its run's seed")
    command.add_argument("--k-given", action="store_true")
    command.add_argument("--small", action="store_true", help="take only 120 images of each folder")
    command.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="for every row")
    options = command.parse_args()
    results = []
    for folder in options.folders:
        whole = Source(str(folder)).load()
        whole = small_subset(whole) if options.small else whole
        for condition, split in itertools.product(options.conditions, options.splits):
            shared = {"image_size": 112, "seed": split, **schema.parse_assignments(options.set)}
            if options.k_given:
                shared["k"] = len(whole.known)
            dataset, case = under(condition, whole, split), {"set": folder.name, "condition": condition, "split": split}
            for row in options.rows:
                if scores := measure(row, dataset, shared, options.out / folder.name / f"{condition}-{split}"):
                    results.append({**case, "row": row, "classes": len(whole.known), **scores})
    print(tables(pd.DataFrame(results).astype(dict.fromkeys(MEASURES, float))))


if __name__ == "__main__":
    main()
