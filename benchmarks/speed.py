"""Cached training against the papers' procedure, with the same backbone, size, batch and threads.

One whole epoch of the papers' procedure is timed, and the whole cached run, from an empty cache.
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks import common
from gcd_core.data.dataset import Dataset
from gcd_core.learn.backbone.devices import choose_device
from gcd_core.learn.backbone.loading import load_backbone
from gcd_core.learn.encoders import build_encoder
from gcd_core.learn.methods.base import Task
from gcd_core.learn.methods.ncgcd import NCGCD
from gcd_core.learn.registry import Recipe, resolve
from gcd_core.learn.trainer import Trainer
from gcd_core.settings import schema
from gcd_core.settings.schema import TrainedSettings
from gcd_core.support.progress import silent
from gcd_core.workflows.train import train


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - began


def fresh_epoch(dataset: Dataset, settings: TrainedSettings) -> float:
    """Seconds for one epoch of new views through the whole backbone, and one evaluation pass."""
    fresh = settings.model_copy(update={"views": "fresh"})
    encoder, _ = build_encoder(dataset.training, fresh, choose_device(settings.device), silent)
    if encoder.device.type == "cuda":
        encoder.clean()  # The first pass pays for choosing kernels.
    seen = []
    evaluation = timed(lambda: seen.append(encoder.clean()))
    task = Task(dataset.labels, int(settings.k), seen[0].shape[1], True)
    method = Recipe(NCGCD, fresh).build(task).to(encoder.device)
    with torch.no_grad():
        method.observe(0, seen[0])
    return evaluation + timed(lambda: Trainer(encoder, method, fresh).train_epoch(0))


def trunk_and_peak(settings: TrainedSettings) -> tuple[float, float]:
    """The trunk's floating-point operations per view, and this device's operations per second on a large product."""
    model = load_backbone(settings.backbone, settings.image_size, settings.weights).model
    tokens, width = model.patch_embed.num_patches + 1, model.embed_dim
    square = torch.randn(2048, 2048, device=choose_device(settings.device))
    peak = 2 * 2048**3 / min(timed(lambda: square @ square) for _ in range(10))
    return 2 * (len(model.blocks) - 1) * tokens * width * (12 * width + 2 * tokens), peak


def main() -> None:
    command = common.parser(__doc__, data="?")
    command.add_argument("--epochs", type=int, default=200)
    command.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = command.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    began, marks = time.perf_counter(), dict[str, list[float]]()

    def mark(stage: str, done: int, total: int) -> None:
        marks.setdefault(stage, []).append(time.perf_counter() - began)

    with tempfile.TemporaryDirectory(dir=options.out) as scratch:
        os.environ["GCD_EXPLORER_CACHE"] = scratch
        dataset = options.data.load()
        recipe = resolve(
            {"method": "ncgcd", "epochs": options.epochs, **schema.parse_assignments(options.set)}, dataset.suggested
        )
        settings = recipe.settings
        assert isinstance(settings, TrainedSettings)
        train(dataset, recipe, Path(scratch, "run"), mark)
        whole = time.perf_counter() - began
        baseline = fresh_epoch(dataset, settings)

    epoch, clean = float(np.diff(marks["Training"]).mean()), marks["Looking at the images"]
    (operations, peak), rate = trunk_and_peak(settings), len(dataset) / (clean[-1] - clean[0])
    rows = [
        ("One epoch", baseline, epoch),
        (f"{options.epochs} epochs from an empty cache", baseline * options.epochs, whole),
    ]
    table = [(name, f"{slow:,.0f} s", f"{fast:,.1f} s", f"{slow / fast:.0f}×") for name, slow, fast in rows]
    print(common.markdown(pd.DataFrame(table, columns=["", "Papers' procedure", "Cached", "Ratio"])))
    print(f"Trunk: {rate:.1f} views/s, {rate * operations / 1e9:.0f} of this device's {peak / 1e9:.0f} GFLOP/s.")
    print(f"The clean pass ended after {clean[-1]:.0f} s.")


if __name__ == "__main__":
    main()
