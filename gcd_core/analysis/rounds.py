"""NC-GCD's clustering rounds: what SCM matched, and what top-α kept."""

from itertools import pairwise

import numpy as np
import pandas as pd

from gcd_core.analysis.classes import MOST_SHOWN, purity
from gcd_core.cluster.matching import match_rounds, overlap
from gcd_core.cluster.outcomes import Round
from gcd_core.runs.reader import Run


def overlaps(current: Round, previous: Round) -> tuple[np.ndarray, np.ndarray]:
    """New clusters (rows) against the previous round's prototypes (columns), before and after SCM renumbers them."""
    shape = (len(current.permutation),) * 2
    return overlap(current.clusters, previous.targets, shape), overlap(current.targets, previous.targets, shape)


def with_previous(run: Run, epoch: int) -> tuple[Round, Round]:
    return run.round(epoch), run.round(run.rounds[run.rounds.index(epoch) - 1])


def shown_overlaps(run: Run, epoch: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Both `overlaps`, cut down to as many ids as can be seen, and those ids."""
    tables = overlaps(*with_previous(run, epoch))
    ids = busiest(tables[1], MOST_SHOWN)
    return [table[np.ix_(ids, ids)] for table in tables], ids


def kept_and_dropped(round_: Round, prototype: int) -> tuple[np.ndarray, np.ndarray]:
    members = round_.targets == prototype
    return np.flatnonzero(members & round_.kept), np.flatnonzero(members & ~round_.kept)


def class_names(run: Run, rows: np.ndarray) -> list[str]:
    """True classes where there are any, and otherwise the labels given."""
    names, codes = (run.manifest.classes, run.truth) if run.has_truth else (run.manifest.known, run.labels)
    return [names[code] if code >= 0 else "" for code in codes[rows]]


def permutation_table(current: Round, previous: Round) -> pd.DataFrame:
    before, ids = overlaps(current, previous)[0], np.arange(len(current.permutation))
    columns = {
        "cluster as found": ids,
        "prototype": current.permutation,
        "images": before.sum(axis=1),
        "had it last round": before[ids, current.permutation],
    }
    return pd.DataFrame(columns)


def class_table(run: Run, round_: Round) -> pd.DataFrame:
    """Each known class's prototype, and how many of its labelled images are in that prototype's cluster."""
    labels, known = run.labels[run.labels >= 0], len(round_.class_prototypes)
    counts = overlap(labels, round_.targets[run.labels >= 0], (known, len(round_.permutation)))
    columns = {
        "known class": run.manifest.known,
        "prototype": round_.class_prototypes,
        "labelled images": counts.sum(axis=1),
        "in that cluster": counts[np.arange(known), round_.class_prototypes],
    }
    return pd.DataFrame(columns)


def churn(run: Run) -> pd.DataFrame:
    """Per round, the percentage of images whose prototype changed, and the same with no or the best matching."""
    rows = []
    for (_, previous), (epoch, current) in pairwise((epoch, run.round(epoch)) for epoch in run.rounds):
        best = match_rounds(current.clusters, previous.targets, len(current.permutation))[current.clusters]
        changed = (100 * (ids != previous.targets).mean() for ids in (current.targets, current.clusters, best))
        rows.append([epoch, *changed])
    return pd.DataFrame(rows, columns=["epoch", "changed", "as_found", "unavoidable"])


def flows(run: Run, epochs: list[int], chosen: np.ndarray) -> pd.DataFrame:
    """How many of the chosen images went from each prototype to each other one between neighbouring rounds."""
    k, rows = len(run.names), []
    for step, (previous, current) in enumerate(pairwise(run.round(epoch).targets[chosen] for epoch in epochs)):
        table = overlap(previous, current, (k, k))
        rows += [(step, source, target, table[source, target]) for source, target in np.argwhere(table)]
    return pd.DataFrame(rows, columns=["step", "source", "target", "images"])


def selection_purity(run: Run, round_: Round) -> tuple[float | None, float | None]:
    """The purity of the images that top-α kept, and of those that it dropped."""
    if not run.has_truth:
        return None, None
    return purity(round_.clusters, run.truth, round_.kept), purity(round_.clusters, run.truth, ~round_.kept)


def busiest(table: np.ndarray, count: int) -> np.ndarray:
    """The ids of a square overlap table that exchange the most images with others, in order."""
    moved = table - np.diag(table.diagonal())
    return np.sort(np.argsort(-(moved.sum(axis=0) + moved.sum(axis=1)), kind="stable")[:count])
