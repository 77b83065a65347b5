"""Accuracy on real boxes, whose own classes are the truth. With no data: the time and memory that reading takes."""

import json
import resource
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks import common, field
from gcd_core.data.dataset import Dataset, Listing
from gcd_core.data.source import Source
from gcd_core.evaluate.measures import SCORES

SIZES = ((640, 480), (2048, 1536), (4000, 3000))


def with_labels(whole: Dataset, each: int, seed: int) -> Dataset:
    rng = np.random.default_rng(seed)
    shown = {
        row for at in range(len(whole.known)) for row in rng.permutation(np.flatnonzero(whole.labels == at))[:each]
    }
    items = [replace(item, truth=item.label, label=item.label * (row in shown)) for row, item in enumerate(whole.items)]
    return Dataset(Listing(items, frames=whole.frames), whole.origin)


def accuracy(frames: Path, boxes: Path, out: Path) -> list[dict[str, object]]:
    whole, lines = Source(str(frames), boxes=str(boxes)).load(), []
    k = len(whole.known)
    for each, given in ((0, {}), (0, {"k": k}), (3, {}), (3, {"k": k})):
        place = out / frames.name / f"{each}-{given.get('k', 'auto')}"
        runs = pd.DataFrame(
            field.measure("auto", with_labels(whole, each, seed), given | {"seed": seed}, place / str(seed))
            for seed in range(3)
        )
        scores = {SCORES[name]: common.mean_and_sd(runs[name]) for name in field.MEASURES if runs[name].notna().all()}
        found = "given" if given else f"{runs['k'].mean():.0f}"
        lines.append({"Set": f"{frames.name}: {len(whole):,} in {k}", "Labels a class": each, "K": found, **scores})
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


def scale(count: int, out: Path) -> list[dict[str, object]]:
    """The sizes rise, so the peak of all children so far is the largest that any size has needed."""
    lines: list[dict[str, object]] = []
    for size in SIZES:
        write_frames(folder := out / f"{size[0]}", count, size)
        words = ["train", f"{folder}/frames", f"--boxes={folder}/boxes.json", "--dry-run", f"--out={folder}/run"]
        start = time.perf_counter()
        printed = subprocess.run([sys.executable, "-m", "gcd_core", *words], check=True, capture_output=True).stdout
        lines.append(
            {
                "Frames": f"{size[0]} × {size[1]}, {(folder / 'frame.jpg').stat().st_size / 1e6:.1f} MB",
                "Boxes": json.loads(printed)["boxes"]["kept"],
                "Dry run": f"{time.perf_counter() - start:.0f} s",
                "Peak memory": f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.2f} GB",
            }
        )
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
