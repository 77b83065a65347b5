"""What the channels of multi-channel cells add: the default method on each channel alone, and on all of them."""

from pathlib import Path

import pandas as pd

import gcd_core
from benchmarks import common


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument("cells", type=Path, help="a folder of TIFF files for each type of cell")
    command.add_argument("--known-classes", type=int, default=2)
    command.add_argument("--channels", type=int, default=5, help="how many each file has")
    command.add_argument("--splits", type=int, default=3)
    options, rows = command.parse_args(), []
    choices = {f"Channel {number} alone": [number] for number in range(1, options.channels + 1)}
    choices["All channels"] = []
    settings = {"backbone": "dinov2-small", "image_size": 56, "record": "final", "known_classes": options.known_classes}
    for title, channels in choices.items():
        runs = [
            gcd_core.discover(
                options.cells, options.out / f"{title} {split}", channels=channels, split_seed=split, **settings
            )
            for split in range(options.splits)
        ]
        scores = [run.summary["all"] for run in runs]
        rows.append({"": title, "All": common.mean_and_sd(scores)})
    print(common.markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
