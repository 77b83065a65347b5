"""Runs in a line or a row."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from gcd_core.evaluate.measures import SCORES
from gcd_core.runs.reader import Run
from gcd_core.settings.catalogue import MethodInfo

_DESCRIBED_OR_IDLE = ("k", "seed", "device", "record", "frames", "map_points", "cache_gb", "preview")


def describe(run: Run) -> str:
    """Such as "NC-GCD · 2,000 images, 500 labelled · 5 known classes · K = 10 (given) · seed 0"."""
    parts = [
        run.method_info.title,
        f"{len(run.labels):,} images, {(run.labels >= 0).sum():,} labelled",
        f"{len(run.manifest.known) or 'no'} known {'class' if len(run.manifest.known) == 1 else 'classes'}",
        f"K = {run.k} categories ({origin_of_k(run)})",
        f"seed {run.settings['seed']}",
    ]
    if run.manifest.origin.get("model") and not run.manifest.known:
        parts.remove("no known classes")
    if run.manifest.input in ("images", "vectors") and not run.is_preview:
        has_deep_images = "deep" in run.images and run.images["deep"].any()
        parts += filter(None, [departures(run.settings, run.method_info, () if has_deep_images else ["scaling"])])
    return " · ".join(["Preview", *parts] if run.is_preview else parts)


def departures(settings: Mapping[str, Any], method: MethodInfo, without: Collection[str] = ()) -> str:
    """Such as "differs from NC-GCD's defaults in epochs = 24, lr = 0.003", or nothing. `without` are left out."""
    idle = [*_DESCRIBED_OR_IDLE, *without, *([] if settings.get("epochs") else ["blocks"])]
    changed = [
        f"{name} = {Path(value).name if name == 'weights' else value}"
        for name, value in settings.items()
        if name not in idle and method.defaults.get(name, value) != value
    ]
    return f"differs from {method.title}'s defaults in {', '.join(changed)}" if changed else ""


def origin_of_k(run: Run) -> str:
    """Such as "given", or "estimated; 9 to 14 are plausible"."""
    if run.manifest.added:
        return "with the added images"
    if run.manifest.origin.get("model"):
        return "from a saved model, with any new ones"
    if run.k_evidence.empty:
        return "given"
    fewest, most = (run.finished and run.summary.get("k_range")) or (0, 0)
    return "estimated" if fewest == most else f"estimated; {fewest} to {most} are plausible"


def scores(run: Run) -> list[str]:
    """Such as "All 82.9%", for each accuracy that a finished run has."""
    return [f"{title} {run.summary[key]:.1%}" for key, title in SCORES.items() if run.summary.get(key) is not None]


def runs_table(runs: dict[str, Run]) -> pd.DataFrame:
    """Finished runs at their last epoch. Runs with the same `split` have the same images and labels."""
    rows = [
        {
            "run": name,
            "method": run.method_info.title,
            "split": run.manifest.fingerprint[:6],
            "K": run.summary["k"],
            "K was": "estimated" if run.summary["k_estimated"] else "given",
            "epochs": run.settings["epochs"],
            "seed": run.settings["seed"],
            **{title: _percent(run.summary.get(key)) for key, title in SCORES.items()},
        }
        for name, run in runs.items()
    ]
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)
