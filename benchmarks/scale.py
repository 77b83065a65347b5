"""The default on 7,000 and on 70,000 images: accuracy, time and peak memory, each run in a process of its own."""

import gzip
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from PIL import Image

from benchmarks import common
from gcd_core.cli import commands
from gcd_core.data.source import Source
from gcd_core.runs.reader import Run
from gcd_core.settings.schema import SEEDS

_IMAGES = {"backbone": "dinov2-small", "int8": False, "preview": False}
"""With so few patches, int8 gains nothing."""


def fashion_folder(files: Path, count: int, folder: Path) -> Source:
    """The first `count` of Fashion-MNIST's 70,000 training and test images, as PNG files in class folders."""

    def read(kind: str, header: int) -> np.ndarray:
        parts = (
            gzip.decompress((files / f"{part}-{kind}-ubyte.gz").read_bytes())[header:] for part in ("train", "t10k")
        )
        return np.frombuffer(b"".join(parts), np.uint8)

    pixels, classes = read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)
    for row in range(count):
        path = folder / str(classes[row]) / f"{row:05d}.png"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels[row]).save(path)
    return Source(str(folder), known_classes=5)


def measure(source: Source, out: Path, **settings: object) -> dict[str, float]:
    words, began = commands.arguments("train", source, settings, out), time.time()
    process = psutil.Popen([sys.executable, "-m", "gcd_core", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{out} failed.")
    summary = Run(out).summary
    return {
        "seconds": time.time() - began,
        "memory": usage.ru_maxrss / 1024**2,
        "all": summary["all"],
        "k": summary["k"],
    }


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument("fashion_mnist", type=Path, help="the folder with Fashion-MNIST's four .gz files")
    command.add_argument("--image-size", type=int, default=28)
    options = command.parse_args()
    out, rows = options.out.absolute(), []
    for count in (7_000, 70_000):
        source = fashion_folder(options.fashion_mnist, count, out / f".images-{count}")
        settings = _IMAGES | {"image_size": options.image_size, "record": "final"}
        for k in (10, "auto"):
            runs = pd.DataFrame(
                measure(source, out / f"{count}-{k}-{seed}", **settings, k=k, seed=seed) for seed in SEEDS
            )
            scores = {"K found": f"{runs['k'].mean():.0f}", "All": common.mean_and_sd(runs["all"])}
            costs = {
                "Time, once cached": f"{runs['seconds'].median():.0f} s",
                "Memory": f"{runs['memory'].max():.1f} GB",
            }
            rows.append({"Images": f"{count:,}", "K": k, **scores, **costs})
    print(common.markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
