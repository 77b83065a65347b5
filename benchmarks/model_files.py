"""Whether an exported model names new images as its run does, and how long one image takes."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
import torch

import gcd_core
from benchmarks import common
from gcd_core.data import images
from gcd_core.data.folders import list_images
from gcd_core.learn.backbone.views import Camera
from gcd_core.learn.inference import Inference
from gcd_core.runs.learned import from_file
from gcd_core.support import limits
from gcd_core.support.progress import silent

TIMED = 30


def median_ms(work: Callable[[Any], object], inputs: list[Any]) -> float:
    times = []
    for each in inputs:
        start = time.process_time()
        work(each)
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


@torch.no_grad()
def measured(run: Path, paths: list[Path], out: Path) -> dict[str, str]:
    review, files = gcd_core.Review(run), [out / f"{run.name}{suffix}" for suffix in (".gcd", ".onnx")]
    for file in files:
        review.export(file)
    expected, session = gcd_core.predict(run, paths)["category"], onnxruntime.InferenceSession(files[1])
    pixels = (np.asarray(images.load(path, limits.IMAGE_PIXELS)) for path in paths)
    names = [session.run(["name"], {"pixels": each})[0].item() for each in pixels]

    looks = Inference(from_file(files[0], {})[0], None, "cpu").looks(silent)
    views = [[Camera(look.size, "whole").clean(path)[None] for look in looks] for path in paths[:TIMED]]
    backbones = median_ms(lambda own: [look(view) for look, view in zip(looks, own, strict=True)], views)
    whole = median_ms(gcd_core.load_model(files[0], device="cpu").predict, paths[:TIMED])
    return {
        "Method": review.run.method_info.title,
        "`.gcd`": f"{files[0].stat().st_size / 1e6:.0f} MB",
        "`.onnx`": f"{files[1].stat().st_size / 1e6:.0f} MB",
        "ONNX agrees with `predict`": f"{(expected == names).mean():.1%}",
        "One image": f"{whole:.0f} ms",
        "Its backbone pass": f"{backbones:.0f} ms",
    }


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument("images", type=Path, help="a folder of images that the runs have not seen")
    command.add_argument("runs", nargs="+", type=Path)
    command.add_argument("--count", type=int, default=1000)
    options = command.parse_args()
    found = [item.source for item in list_images(options.images).items if isinstance(item.source, Path)]
    paths = [found[at] for at in np.random.default_rng(0).permutation(len(found))[: options.count]]
    print(common.markdown(pd.DataFrame([measured(run, paths, options.out) for run in options.runs])))


if __name__ == "__main__":
    main()
