"""Repeat the papers' table on standard data sets, with their settings. It needs a GPU, and days for a large set.

It writes table.csv and table.tex. Run it again to resume; under torchrun, the ranks share the runs.
"""

from pathlib import Path
from typing import Any

from benchmarks import common
from gcd_core.export.files import export
from gcd_core.learn.backbone import devices
from gcd_core.settings import schema
from gcd_core.support.progress import ProgressBars
from gcd_core.workflows.sweep import run_sweep

METHODS = ("ss-kmeans", "cms", "ncgcd", "simgcd", "legogcd", "cleargcd")
_FINE_GRAINED = 0.25
_BY_SET = {  # SimGCD's ε, LegoGCD's ε and δ, and CMS's and NC-GCD's unsupervised temperature.
    "cifar10": (1, 1, 0.95, 0.3),
    "cifar100": (4, 2, 0.85, 0.3),
    "imagenet100": (1, 1, 0.8, 0.3),
    "cub": (2, 2, 0.7, _FINE_GRAINED),
    "cars": (1, 1, 0.85, _FINE_GRAINED),
    "aircraft": (1, 1, 0.9, _FINE_GRAINED),
    "herbarium": (1, 1, 0.7, _FINE_GRAINED),
}


def published(method: str, name: str) -> dict[str, Any]:
    """The preset holds CUB's values. These are the ones that the papers change for a set."""
    epsilon, lego_epsilon, delta, tau = _BY_SET[name]
    if method == "cms":
        return {"tau_unsupervised": tau, "lr": 0.05 if tau == _FINE_GRAINED else 0.01}
    if method == "ncgcd":
        return {"tau_unsupervised": tau}
    if method == "legogcd":
        return {"epsilon": lego_epsilon, "delta": delta}
    return {"epsilon": epsilon} if method in ("simgcd", "cleargcd") else {}


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument("name", choices=_BY_SET)
    command.add_argument("data", type=common.source, help="the data set's folder, as it unpacks")
    command.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    command.add_argument("--seeds", type=int, default=3)
    command.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="such as backbone=dinov2")
    options = command.parse_args()
    shared = {"preset": "paper", "record": "final"} | schema.parse_assignments(options.set)
    cells = [
        {"method": method, "seed": seed} | published(method, options.name) | shared
        for seed in range(options.seeds)
        for method in options.methods
    ]
    out: Path = options.out
    with devices.all_ranks():
        run_sweep(options.data.load(), cells, out, ProgressBars())
        if devices.rank_and_count()[0] == 0:
            for table in ("table.tex", "table.csv"):
                export([out], out / table, "paper")
            print((out / "table.csv").read_text(encoding="utf-8-sig"))


if __name__ == "__main__":
    main()
