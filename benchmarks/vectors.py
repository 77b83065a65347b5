"""The Discoverer's time on made-up vectors beside other libraries', and a whole run on a million of them."""

import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks import common
from benchmarks.peers import PEERS
from gcd_core import Discoverer, Review, discover
from gcd_core.cluster.geometry import normalise

WIDTH, CLASSES = 128, 300


def made_up(count: int, round_: bool) -> tuple[np.ndarray, np.ndarray]:
    """Class sizes fall 30-fold. Classes that are not round vary most along eight directions of their own."""
    rng, shares = np.random.default_rng(0), np.geomspace(30, 1, CLASSES)
    truth = rng.choice(CLASSES, count, p=shares / shares.sum())
    vectors = rng.standard_normal((count, WIDTH), np.float32)
    for index in range(CLASSES):
        rows = np.flatnonzero(truth == index)
        if not round_:
            vectors[rows] = 0.5 * vectors[rows] + vectors[rows, :8] @ rng.normal(0, 0.3, (8, WIDTH))
        vectors[rows] += rng.standard_normal(WIDTH)
    return normalise(vectors), truth


def side_by_side(count: int, peers: list[str]) -> pd.DataFrame:
    """Each is first run on a few rows, so that compiling is not timed. FINCH is given K."""
    ways = {"Discoverer": lambda x, k, seed: Discoverer().fit_predict(x)} | {name: PEERS[name] for name in peers}
    table = pd.DataFrame()
    for title, round_ in {"Round classes": True, "Flat classes": False}.items():
        vectors, truth = made_up(count, round_)
        for name, way in ways.items():
            way(vectors[:2_000], CLASSES, 0)
            began, found = time.perf_counter(), way(vectors, CLASSES, 0)
            seconds = time.perf_counter() - began
            table.loc[name, title] = f"{seconds:.1f} s ({adjusted_rand_score(truth, found):.3f})"
    return table.reset_index(names=f"{count:,} vectors: time (ARI)")


def whole_run(count: int, round_: bool, out: Path) -> dict[str, str]:
    vectors, truth = made_up(count, round_)
    began, run = time.perf_counter(), discover(vectors, out)
    seconds, review, answering = time.perf_counter() - began, Review(out), []
    ari = adjusted_rand_score(truth, run.predictions()["category"])
    for image in review.ask(20):
        began = time.perf_counter()
        review.answer({image: int(truth[int(image)])})
        answering.append(time.perf_counter() - began)
    return {
        "K": str(run.summary["k"]),
        "ARI": f"{ari:.3f}",
        "Time": f"{seconds:.0f} s",
        "Peak memory": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2:.1f} GB",
        "An answer": f"{np.median(answering):.2f} s",
    }


def main() -> None:
    command = common.parser(__doc__, data="", out=False)
    command.add_argument("--count", type=int, default=100_000)
    command.add_argument("--peers", nargs="*", choices=list(PEERS), default=["EVoC"])
    command.add_argument("--run", type=Path, help="instead, make a whole run in this new folder, and answer in it")
    command.add_argument("--round", action="store_true", help="the run's classes are round")
    options = command.parse_args()
    if options.run:
        print(common.markdown(pd.DataFrame([whole_run(options.count, options.round, options.run)])))
    else:
        print(common.markdown(side_by_side(options.count, options.peers)))


if __name__ == "__main__":
    main()
