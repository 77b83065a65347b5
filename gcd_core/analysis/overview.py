"""Runs in a line or a row."""

import pandas as pd

from gcd_core.evaluate.measures import SCORES
from gcd_core.runs.reader import Run


def describe(run: Run) -> str:
    """Such as "NC-GCD · 2,000 images, 500 labelled · 5 known classes · K = 10 (given) · seed 0"."""
    parts = [
        run.method_info.title,
        f"{len(run.labels):,} images, {(run.labels >= 0).sum():,} labelled",
        f"{len(run.manifest.known) or 'no'} known {'class' if len(run.manifest.known) == 1 else 'classes'}",
        f"K = {run.k} categories ({origin_of_k(run)})",
        f"seed {run.settings['seed']}",
    ]
    return " · ".join(["Preview", *parts] if run.is_preview else parts)


def origin_of_k(run: Run) -> str:
    """Such as "given", or "estimated; 9 to 14 are plausible"."""
    if run.manifest.added:
        return "with the added images"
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
