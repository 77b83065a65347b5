"""Fit the merge score to practice collections drawn from the teaching sets, and write it into the package.

SETS holds one folder of class folders for each name in `benchmarks.sets`.
docs/explanation/sets.md says where they come from.
"""

import argparse
import itertools
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import torch

from benchmarks import practice, sets
from benchmarks.sets import Collection
from gcd_core.cluster import params, score
from gcd_core.cluster.dendrogram import Dendrogram
from gcd_core.cluster.evidence import Merges
from gcd_core.cluster.geometry import majority
from gcd_core.cluster.graph import sample_rows
from gcd_core.cluster.partition import describe
from gcd_core.cluster.placing import place
from gcd_core.cluster.score import MergeScore, Networks
from gcd_core.support.files import write_arrays

BALANCE = 0.6
"""How much the mean over classes counts in the accuracy that is predicted. The mean over images has the rest."""
WHOLENESS = 0.5
"""How much a class's smaller parts count too. At 0 they do not, as in the Hungarian matching."""
EMPHASIS = {"half": 2}
"""Conditions that count more than once. With many labels the gains are small, and would be neglected."""
NETWORKS, HIDDEN, STEPS, BATCH = 4, 96, 3000, 512


class Lesson(NamedTuple):
    """One practice collection: the merges of its tree, and each point's class, or -1 if it has a label."""

    merges: Merges
    truth: np.ndarray
    k: int
    condition: str


def lesson(part: Collection, labels: np.ndarray, condition: str) -> Lesson:
    """By the same steps as `fit`."""
    placed = place(part.features, labels, params.Params())
    seen = placed.seen
    points = placed.points if placed.clouds is None else placed.space.frozen(seen.features)
    nodes = sample_rows(seen.labels, params.GRAPH_NODES, 0)
    raw = [points] if placed.space.by_position else seen.features
    truth = np.where(seen.labels < 0, majority(seen.of_row, part.truth, len(seen.labels)), -1)[nodes]
    return Lesson(describe(points, raw, seen.labels, nodes, None)[1], truth, int(part.truth.max()) + 1, condition)


def lessons_of(name: str, folder: Path, work: Path, count: int) -> list[Lesson]:
    """Half of them have the default's features, and the others one backbone's. They are kept in `work`."""
    file, rng = work / f"{name}.{count}.lessons", np.random.default_rng(zlib.crc32(name.encode()))
    if not file.exists():
        drawn = (practice.draw(whole, rng) for whole in _in_turn(name, folder, work, count, rng))
        found = [lesson(*each) for each in drawn if (each[1] < 0).sum() >= 12]
        joblib.dump([each for each in found if len(each.merges.made)], file)
    return joblib.load(file)


def _in_turn(name: str, folder: Path, work: Path, count: int, rng: np.random.Generator) -> Iterator[Collection]:
    if name == "made-up":
        return (practice.made_up(rng) for _ in range(3 * count))
    if name in sets.LARGE:
        return iter([sets.collection(folder, "small", work)] * (count // 3))
    default, resnet = (sets.collection(folder, each, work) for each in ("default", "resnet"))
    others = [default.one_matrix(0), default.one_matrix(1), resnet, default._replace(features=default.features[:1])]
    return (default if turn % 2 else others[turn // 2 % len(others)] for turn in range(count))


def accuracy(tree: Dendrogram, truth: np.ndarray) -> np.ndarray:
    """What each branch would add to the accuracy if it were a category. Points of class -1 are not scored.

    The Hungarian matching is no sum over categories, but this is close to it: a class follows the child that has
    more of it, from the root down, and a branch gets the largest class that passes through it.
    """
    truth = np.searchsorted(np.unique(truth[truth >= 0]), truth) - (truth < 0)
    counts = tree.total((truth[:, None] == np.arange(truth.max() + 1)).astype(np.float32))
    sizes, passes = np.bincount(truth[truth >= 0]), np.zeros(counts.shape, bool)
    roots = np.setdiff1d(np.arange(tree.count), tree.merges[1:])
    passes[roots[counts[roots].argmax(axis=0)], np.arange(len(sizes))] = True
    for made, a, b in reversed(tree.rounds):
        passes[a] = passes[made] & (counts[a] >= counts[b])
        passes[b] = passes[made] & ~passes[a]
    worth = (1 - BALANCE) / sizes.sum() + BALANCE / sizes / len(sizes)

    def of_largest(right: np.ndarray) -> np.ndarray:
        return np.asarray(right.max(axis=1) * worth[right.argmax(axis=1)])

    return np.asarray((1 - WHOLENESS) * of_largest(counts * passes) + WHOLENESS * of_largest(counts**2 / sizes))


def taught(lessons: Sequence[Lesson]) -> MergeScore:
    """The second judgement is told K in a third of the lessons."""
    rates, weights = [], []
    for merges, truth, _, condition in lessons:
        each = accuracy(merges.tree, truth)
        rates.append((each[merges.made] - each[merges.larger] - each[merges.smaller]) / merges.weight)
        weights.append(EMPHASIS.get(condition, 1) * merges.weight / merges.weight.sum() ** 0.5)
    targets = np.concatenate(rates), np.concatenate(weights)
    alone = _regressed(np.vstack([each.merges.evidence for each in lessons]), *targets)
    contexts = [score.context(alone, each.merges, None if at % 3 else each.k) for at, each in enumerate(lessons)]
    return MergeScore(alone, _regressed(np.vstack(contexts), *targets))


def _regressed(evidence: np.ndarray, rates: np.ndarray, weights: np.ndarray) -> Networks:
    """Least squares. Noise and a strong weight decay keep the networks from learning the few sets by heart."""
    torch.manual_seed(0)
    mean, deviation = evidence.mean(axis=0), evidence.std(axis=0) + 1e-6
    inputs = torch.from_numpy((evidence - mean) / deviation).clip(-score.FURTHEST, score.FURTHEST)
    targets, noise = torch.from_numpy(rates).float(), 0.1 * torch.randn(16 * BATCH, len(mean))
    rng, widths = np.random.default_rng(0), (len(mean), HIDDEN, HIDDEN // 2, 1)
    layers = [
        ((2 * torch.rand(NETWORKS, rows, after) - 1) / before**0.5).requires_grad_()
        for before, after in itertools.pairwise(widths)
        for rows in (before, 1)
    ]
    optimiser = torch.optim.AdamW(layers, weight_decay=1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=STEPS)
    for rows in torch.from_numpy(rng.choice(len(rates), (STEPS, NETWORKS, BATCH), p=weights / weights.sum())):
        hidden = inputs[rows] + noise[rng.integers(15 * BATCH) :][:BATCH]
        for at in (0, 2):
            hidden = (hidden @ layers[at] + layers[at + 1]).relu()
        loss = ((hidden @ layers[4] + layers[5])[..., 0] - targets[rows]).square().mean(dim=1).sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return Networks(mean, deviation, *(layer.detach().numpy() for layer in layers))


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("sets", type=Path, metavar="SETS")
    command.add_argument("--out", type=Path, required=True, help="a working folder; empty it if the engine has changed")
    command.add_argument("--names", nargs="+", default=[*sets.TAUGHT, *sets.LARGE], help="teach on these sets instead")
    command.add_argument("--lessons", type=int, default=96, help="practice collections per set")
    command.add_argument("--to", type=Path, default=score.FILE, help="write the score here instead")
    options = command.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    lessons: list[Lesson] = []
    for name in (*options.names, "made-up"):
        lessons += lessons_of(name, options.sets / name, options.out, options.lessons)
        print(f"{name}: {len(lessons):,} collections so far", flush=True)
    write_arrays(options.to, taught(lessons).to_arrays())
    print(f"Wrote {options.to}, from {sum(len(each.merges.made) for each in lessons):,} merges.")


if __name__ == "__main__":
    from benchmarks import teach  # So that the stored lessons name their class by this module.

    teach.main()
