"""Time per epoch and peak memory on large inputs, each trained in a process of its own."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from PIL import Image

from benchmarks import common
from gcd_core.cli import commands
from gcd_core.data.source import Source
from gcd_core.runs.reader import Run

EPOCHS = 10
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


def made_up_vectors(path: Path) -> Source:
    """100,000 noisy vectors around 1,000 random centres. They test size, not accuracy."""
    rng, truth = np.random.default_rng(0), np.arange(100_000) % 1000
    features = rng.standard_normal((1000, 384), np.float32)[truth] + 1.5 * rng.standard_normal(
        (100_000, 384), np.float32
    )
    np.savez(path, features=features.astype(np.float16), labels=truth)
    return Source(str(path), known_classes=500)


def measure(name: str, source: Source, out: Path, **settings: object) -> dict[str, str]:
    words = commands.arguments("train", source, {"epochs": EPOCHS, **settings}, out)
    process = psutil.Popen([sys.executable, "-m", "gcd_core", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{name} failed.")
    written = [path.stat().st_mtime for path in sorted((out / "epochs").glob("*.json"))]
    return {
        "Input": name,
        "Seconds per epoch": f"{(written[-1] - written[1]) / (EPOCHS - 1):.1f}",  # Epoch 1 waits for the trunk.
        "Peak memory": f"{usage.ru_maxrss / 1024**2:.1f} GB",
        "All": f"{100 * Run(out).summary['all']:.1f}",
    }


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument("fashion_mnist", type=Path, help="the folder with Fashion-MNIST's four .gz files")
    command.add_argument("--image-size", type=int, default=28)
    command.add_argument("--seed", type=int, default=0)
    command.add_argument("--only", choices=["images", "vectors"])
    options = command.parse_args()
    out, seed = options.out.absolute(), options.seed
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for count in (7_000, 70_000) if options.only != "vectors" else ():
        source = fashion_folder(options.fashion_mnist, count, out / f".images-{count}")
        settings = _IMAGES | {"image_size": options.image_size, "seed": seed}
        rows.append(measure(f"{count:,} images", source, out / f"images-{count}-{seed}", **settings))
    if options.only != "images":
        vectors = made_up_vectors(out / "vectors.npz")
        rows.append(measure("100,000 vectors, K = 1,000", vectors, out / f"vectors-{seed}", seed=seed))
    print(common.markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
