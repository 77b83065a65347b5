"""How the time of `add` and of an export grows over a season of monthly batches of boxes.

The frames are made up: each has five coloured squares on noise. Times are the processor's, over all threads.
"""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

import gcd_core
from benchmarks import common

CAMERAS, BOXES_A_FRAME, SIDE = 20, 5, 32


def write_month(folder: Path, boxes: int, seed: int) -> Path:
    """Returns MegaDetector's file for the frames."""
    rng, colours, images = np.random.default_rng(seed), np.random.default_rng(0).integers(30, 225, (12, 3)), []
    for number in range(boxes // BOXES_A_FRAME):
        squares = colours[rng.integers(len(colours), size=BOXES_A_FRAME)].repeat(SIDE, axis=0)
        pixels = (squares + rng.normal(0, 15, (SIDE, *squares.shape))).clip(0, 255).astype(np.uint8)
        name = f"camera {number % CAMERAS}/{number}.jpg"
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)
        places = [[at / BOXES_A_FRAME, 0, 1 / BOXES_A_FRAME, 1] for at in range(BOXES_A_FRAME)]
        images.append({"file": name, "detections": [{"category": "1", "conf": 0.9, "bbox": box} for box in places]})
    file = folder.with_suffix(".json")
    file.write_text(json.dumps({"detection_categories": {"1": "animal"}, "images": images}))
    return file


def timed(work: Callable[[], Any]) -> tuple[Any, str]:
    start, result = time.process_time(), work()
    return result, f"{time.process_time() - start:.1f} s"


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument("--months", type=int, default=12)
    command.add_argument("--boxes", type=int, default=5000, help="in each month")
    command.add_argument("--image-size", type=int, default=28, help="of DINOv2-small; a small one shows growth best")
    options, lines = command.parse_args(), []
    out, settings = options.out, {"backbone": "dinov2-small", "image_size": options.image_size, "class_level": 0}
    run = gcd_core.discover(out / "1", out / "run 1", boxes=write_month(out / "1", options.boxes, 1), **settings)
    for month in range(2, options.months + 1):
        boxes = write_month(frames := out / str(month), options.boxes, month)
        run, adding = timed(partial(gcd_core.add, run, frames, out / f"run {month}", boxes=boxes))
        if month in (2, options.months):
            _, exporting = timed(partial(gcd_core.Review(run).export, out / f"export {month}.json"))
            lines.append({"Month": month, "Boxes": f"{len(run.index):,}", "`add`": adding, "COCO export": exporting})
    print(common.markdown(pd.DataFrame(lines)))


if __name__ == "__main__":
    main()
