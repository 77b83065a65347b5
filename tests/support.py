"""Small real inputs for the tests. The backbone is timm's tiny test ViT with seeded random weights."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = json.loads((ROOT / "tests/fixtures/reference-values.json").read_text())
TINY = {"backbone": "test_vit", "weights": "random", "image_size": 32, "device": "cpu"}
QUICK = {**TINY, "epochs": 3, "batch_size": 16, "hidden": 32}
COLOURS = {"red": (210, 40, 40), "green": (40, 190, 60), "blue": (40, 60, 210), "yellow": (230, 220, 40)}


def picture(colour, rng, side=40):
    pixels = np.array(COLOURS[colour]) + rng.normal(0, 12, 3) + rng.normal(0, 20, (side, side, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def write_images(root, place, per_class=12, seed=0):
    """Four colours. `place(colour, number)` gives each file's path below the root."""
    rng = np.random.default_rng(seed)
    for colour in COLOURS:
        for number in range(per_class):
            path = root / place(colour, number)
            path.parent.mkdir(parents=True, exist_ok=True)
            picture(colour, rng).save(path)
    return root


def by_class(colour, number):
    return f"{colour}/{colour}{number:02d}.png"


def partly_labelled(colour, number):
    return f"{colour if colour in ('red', 'green') and number < 6 else 'unlabelled'}/{colour}{number:02d}.png"


def blobs(k=4, per_class=30, width=16, noise=0.1, seed=0):
    """Unit vectors around k orthogonal directions, their classes, and labels for half of the first k // 2 classes."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(k), per_class)
    points = np.eye(width)[truth] + rng.normal(0, noise, (len(truth), width))
    labels = np.where((truth < k // 2) & (np.arange(len(truth)) % 2 == 0), truth, -1)
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32), truth, labels


def write_vectors(path, **options):
    points, truth, labels = blobs(**options)
    np.savez(path, features=points, truth=truth, labels=labels)
    return path


def flags(settings):
    return [f"--set={name}={value}" for name, value in settings.items()]


def python(*arguments, env=None, wait=True):
    """Run Python in another process, with this checkout on its path."""
    command = [sys.executable, *map(str, arguments)]
    options = {"env": {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}, "text": True}
    if wait:
        return subprocess.run(command, capture_output=True, timeout=300, check=False, **options)
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)


def contents(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}
