"""How long a user waits, from an empty cache, against what they would do instead.

That is a plain timm pass of DINOv2-small at 224 px over the same files, then scikit-learn's k-means. Each side runs in
a process of its own, and is timed from its launch.
"""

import os
import subprocess
import sys
import time

import pandas as pd

from benchmarks import common
from gcd_core.cli import commands
from gcd_core.runs import format as layout
from gcd_core.runs.reader import Run

_PLAIN = """
import sys, timm, torch
from sklearn.cluster import KMeans
from torchvision.datasets import ImageFolder

model = timm.create_model("vit_small_patch14_dinov2", num_classes=0, img_size=224).eval()
files = ImageFolder(sys.argv[1], timm.data.create_transform(224))
with torch.inference_mode():
    features = torch.cat([model(pixels) for pixels, _ in torch.utils.data.DataLoader(files, int(sys.argv[2]))])
KMeans(len(files.classes), random_state=0).fit(torch.nn.functional.normalize(features).numpy())
"""
_FASTEST_BATCH = 8


def plain_pass(folder: str) -> float:
    """The weights are random, which takes the same time."""
    began = time.time()
    subprocess.run([sys.executable, "-c", _PLAIN, folder, str(_FASTEST_BATCH)], check=True)
    return time.time() - began


def main() -> None:
    options = common.parser(__doc__, data="?").parse_args()
    out, cache = options.out / "run", options.out / "cache"
    if out.exists() or cache.exists():
        raise SystemExit(f"{options.out} has been used, and a resumed run cannot be timed. Give a new --out.")
    baseline = plain_pass(options.data.data)
    began, words = time.time(), commands.arguments("train", options.data, {}, out)
    environment = os.environ | {"GCD_EXPLORER_CACHE": str(cache)}
    subprocess.run([sys.executable, "-m", "gcd_core", *words], env=environment, check=True)

    run = Run(out)
    rows = [("A plain pass and k-means", f"{baseline:.0f} s", "", "")]
    for title, each in (("The preview", Run(out / layout.PREVIEW)), ("The whole run", run)):
        seconds = (each.path / layout.SUMMARY).stat().st_mtime - began
        rows.append((title, f"{seconds:.0f} s", f"{seconds / baseline:.2f}", f"{100 * each.summary['all']:.1f}"))
    print(common.markdown(pd.DataFrame(rows, columns=["", "Time", "Against the plain pass", "All"])))


if __name__ == "__main__":
    main()
