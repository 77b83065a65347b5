"""How long opening, an answer and the next question take in a large collection of made-up vectors."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common
from gcd_core import Review
from gcd_core.cli import main as command_line

SIZES = ((20_000, 200), (100_000, 200), (100_000, 1_000))
WIDTH = 1_536
"""That of the default's review space."""
ANSWERS, TIMED = 5_000, 50


def made_up_run(images: int, k: int, folder: Path) -> Path:
    """Row r is of class r mod K. A tenth of the predictions are wrong, and half of the classes have three labels."""
    rng, rows = np.random.default_rng(0), np.arange(images)
    vectors = rng.standard_normal((images, WIDTH), np.float32)
    vectors += rng.standard_normal((k, WIDTH), np.float32)[rows % k]
    predictions = np.where((rng.random(images) < 0.1) & (rows > 3 * k), rng.integers(k, size=images), rows % k)
    labels = np.where((rows < 3 * k) & (rows % k < k // 2), rows % k, -1)
    file = folder.with_suffix(".npz")
    np.savez(file, embeddings=vectors.astype(np.float16), predictions=predictions, labels=labels)
    shutil.rmtree(folder, ignore_errors=True)
    command_line(["import", str(file), f"--out={folder}", "--set=map_points=50"])
    return folder


def measure(folder: Path, images: int, k: int) -> dict[str, str]:
    """After `ANSWERS` answers about random images, each as a step of its own."""
    review = Review(folder)
    for row in np.random.default_rng(0).permutation(images)[:ANSWERS]:
        review.answer({row: row % k})
    opening = [_seconds(lambda: Review(folder)) for _ in range(5)]
    review, asking, answering = Review(folder), [], []
    review.ask()
    for _ in range(TIMED):
        asking.append(_seconds(review.ask))
        answers = {image: int(image) % k for image in review.ask()}
        answering.append(_seconds(lambda answers=answers: review.answer(answers)))  # type: ignore[misc]
    seconds = {"Opening": opening, "An answer": answering, "The next question": asking}
    return {title: f"{np.median(each):.3f} s ({np.quantile(each, 0.95):.3f})" for title, each in seconds.items()}


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument("--sizes", type=int, default=len(SIZES), help="how many of the sizes, from the smallest")
    options = command.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    rows = []
    for images, k in SIZES[: options.sizes]:
        folder = made_up_run(images, k, options.out / f"{images}-{k}")
        rows.append({"Images": f"{images:,}", "K": f"{k:,}", **measure(folder, images, k)})
    print(common.markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
