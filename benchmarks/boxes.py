"""Accuracy on real boxes, whose own classes are the truth. With no data: the time and memory that reading takes."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks import common
from gcd_core.data.dataset import Dataset, Listing
from gcd_core.data.source import Source
from gcd_core.evaluate.measures import SCORES
from gcd_core.support.progress import silent

SIZES = ((640, 480), (2048, 1536), (4000, 3000))
CUT = "import sys; from gcd_core.data.source import Source; Source(sys.argv[1], boxes=sys.argv[2]).load()"


def with_labels(whole: Dataset, each: int, seed: int) -> Dataset:
    rng = np.random.default_rng(seed)
    shown = {
        row for at in range(len(whole.known)) for row in rng.permutation(np.flatnonzero(whole.labels == at))[:each]
    }
    items = [replace(item, truth=item.label, label=item.label * (row in shown)) for row, item in enumerate(whole.items)]
    return Dataset(Listing(items, frames=whole.frames), whole.origin)


def scored(dataset: Dataset, settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """An unlabelled box counts towards purity if its class is the commonest in its category."""
    # These load torch, which would count towards the peak memory of `timed`'s children.
    from gcd_core.learn.registry import resolve
    from gcd_core.workflows.train import train_alone

    run = train_alone(dataset, resolve({"record": "final", **settings}), folder, silent)
    table = run.predictions().query("not labelled")
    counts = pd.crosstab(table["category"], table["image"].map({item.name: item.truth for item in dataset.items}))
    return run.summary | {"purity": counts.max(axis=1).sum() / len(table)}


def accuracy(frames: Path, boxes: Path, out: Path) -> list[dict[str, object]]:
    whole, lines = Source(str(frames), boxes=str(boxes)).load(), []
    titles = {name: SCORES[name] for name in ("all", "by_name", "balanced")} | {"purity": "Purity"}
    for each, k in itertools.product((0, 3), ("auto", len(whole.known))):
        runs = pd.DataFrame(
            scored(with_labels(whole, each, seed), {"k": k, "seed": seed}, out / frames.name / f"{each}-{k}-{seed}")
            for seed in range(3)
        )
        scores = {title: common.mean_and_sd(runs[name]) for name, title in titles.items() if runs[name].notna().all()}
        found = f"{runs['k'].mean():.0f}, {'estimated' if k == 'auto' else 'given'}"
        lines.append({"Set": f"{frames.name}: {len(whole):,} boxes", "Labels a class": each, "K": found, **scores})
    return lines


def write_frames(folder: Path, count: int, size: tuple[int, int]) -> None:
    """Links to one noisy picture in 100 folders, and MegaDetector's output with two or three boxes for each."""
    rng, images = np.random.default_rng(0), []
    folder.mkdir(parents=True)
    coarse = Image.fromarray(rng.integers(256, size=(size[1] // 8, size[0] // 8, 3), dtype=np.uint8))
    coarse.resize(size).save(folder / "frame.jpg")
    for number in range(count):
        name = f"site{number % 100}/{number}.jpg"
        (folder / "frames" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "frames" / name).hardlink_to(folder / "frame.jpg")
        places = rng.uniform((0, 0, 0.05, 0.05), (0.7, 0.7, 0.3, 0.3), (2 + number % 2, 4)).round(4).tolist()
        images.append({"file": name, "detections": [{"category": "1", "conf": 0.9, "bbox": box} for box in places]})
    (folder / "boxes.json").write_text(json.dumps({"detection_categories": {"1": "animal"}, "images": images}))


def timed(*words: str) -> str:
    """The time and peak memory of Python with these arguments."""
    start, child = time.perf_counter(), subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0
    return f"{time.perf_counter() - start:.0f} s, {used.ru_maxrss / 1e6:.2f} GB"


def scale(count: int, out: Path) -> list[dict[str, object]]:
    lines: list[dict[str, object]] = []
    for size in SIZES:
        write_frames(many := out / "many", count, size)
        write_frames(few := out / "few", count // 20, size)
        check = [f"{many}/frames", f"--boxes={many}/boxes.json", "--confounder=folder", "--dry-run", f"--out={many}/r"]
        lines.append(
            {
                "Frames": f"{size[0]} × {size[1]}, {(many / 'frame.jpg').stat().st_size / 1e6:.1f} MB",
                f"The dry run, of {count:,}": timed("-m", "gcd_core", "train", *check),
                f"Cutting the crops of {count // 20:,}": timed("-c", CUT, f"{few}/frames", f"{few}/boxes.json"),
            }
        )
        for folder in (many, few):
            shutil.rmtree(folder)
    return lines


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument("--data", nargs=2, type=Path, action="append", default=[], metavar=("FRAMES", "BOXES"))
    command.add_argument("--frames", type=int, default=20_000, help="how many to make up, without --data")
    options = command.parse_args()
    lines = [line for frames, boxes in options.data for line in accuracy(frames, boxes, options.out)]
    print(common.markdown(pd.DataFrame(lines or scale(options.frames, options.out))))


if __name__ == "__main__":
    main()
