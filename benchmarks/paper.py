"""Repeat the papers' table and ablations on a standard data set, with DINOv2-base.

A GPU gets the papers' settings, schedule and fresh views. A CPU gets our defaults, which are made for 10 epochs on two
cached views, and one more row with NC-GCD's published settings. It writes measures.csv, table.csv and table.tex.
Run it again to resume; under torchrun, the ranks share the runs.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import common
from gcd_core.analysis import reproduction
from gcd_core.analysis.comparison import summarised
from gcd_core.api import compare
from gcd_core.learn import registry
from gcd_core.learn.backbone import devices
from gcd_core.runs.sweep import Sweep
from gcd_core.settings import schema
from gcd_core.support.files import write_bytes
from gcd_core.support.progress import ProgressBars
from gcd_core.support.text import TABLE_WRITERS
from gcd_core.workflows.sweep import find_cells, resolve_cells, run_sweep

Cell = dict[str, Any]

NCGCD, SIMGCD, CLEARGCD = ({"method": name} for name in ("ncgcd", "simgcd", "cleargcd"))
_PAPER = {"preset": "paper"}
GROUPS: dict[str, dict[str, Cell]] = {
    "method": {
        "NC-GCD": NCGCD,
        "SelEx": {"method": "selex", **_PAPER},
        "SimGCD": SIMGCD,
        "ClearGCD": CLEARGCD,
        "auto": {"method": "auto"},
        "auto, K estimated": {"method": "auto", "k": "auto"},
        "Semi-supervised k-means": {"method": "ss-kmeans"},
    },
    "ablation": {
        "NC-GCD, β = 0": NCGCD | {"beta": 0},
        "NC-GCD, no unsupervised alignment": NCGCD | {"unsupervised_alignment": False},
        "NC-GCD, no supervised alignment": NCGCD | {"supervised_alignment": False},
        "NC-GCD, no SCM": NCGCD | {"scm": False},
        "SimGCD + SSR": CLEARGCD | {"sva": False},
    },
    "variant": {"NC-GCD, the paper's settings": NCGCD | _PAPER | {"T": 2}},
}
ROWS = {name: cell for rows in GROUPS.values() for name, cell in rows.items()}
SHARED: Cell = {"backbone": "dinov2", "framing": "centre", "record": "ends"}

_ON_CPU: Cell = {"views": 2, "int8": True, "epochs": 10}
_OF_THE_BACKBONE = {"backbone", "weights", "image_size", "framing", "device", "int8"}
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
_ON_CIFAR = {"tau_unsupervised": 0.15, "alpha": 0.5, "epochs": 20}
_SELEX: dict[str, Cell] = {"cars": {"tau_unsupervised": 0.5}, "aircraft": {"tau_unsupervised": 0.5}}
_SELEX |= {"cifar10": _ON_CIFAR, "cifar100": _ON_CIFAR}


def published(method: str, name: str) -> Cell:
    """The preset holds CUB's values. These are the ones that the papers change for a set."""
    epsilon, lego_epsilon, delta, tau = _BY_SET[name]
    by_method: dict[str, Cell] = {
        "cms": {"tau_unsupervised": tau} | ({} if tau == _FINE_GRAINED else {"lr": 0.01, "final_lr": 0.001}),
        "ncgcd": {"tau_unsupervised": tau},
        "legogcd": {"epsilon": lego_epsilon, "delta": delta},
        "simgcd": {"epsilon": epsilon},
        "cleargcd": {"epsilon": epsilon},
        "selex": _SELEX.get(name, {}) | ({"blocks": 3} if name in ("cars", "aircraft") else {}),
    }
    return by_method.get(method, {})


def cell_of(row: Cell, name: str, fresh: bool, given: Cell) -> Cell:
    """A row's settings. `auto` keeps its own, but for the backbone."""
    if row["method"] == "auto":
        return SHARED | {key: value for key, value in given.items() if key in _OF_THE_BACKBONE} | row
    shared = SHARED | ({"views": "fresh"} if fresh else _ON_CPU)
    if row["method"] == "selex":
        shared |= {"backbone": "dinov2-registers"} | ({} if fresh else {"level_epochs": 2, "outputs": 4096})
    if registry.find(row["method"])[1].paper and (fresh or "preset" in row):
        shared = _PAPER | published(row["method"], name) | shared
    return shared | given | row


def measures(sweep: Sweep, cells: dict[tuple[str, int], Cell], suggested: Cell) -> pd.DataFrame:
    """A line per finished run, as `gcd_core.analysis.reproduction` reads them. They say nothing of any one image."""
    finished, rows = set(sweep.history["cell"]), defaultdict(list)
    for (row, _), name in zip(cells, find_cells(sweep, resolve_cells(list(cells.values()), suggested)), strict=True):
        if name in finished:
            rows[row].append(sweep.run_folder(str(name)))
    runs = compare(rows).runs.drop(columns=["split", "path"]).round(5)
    group_of = {row: group for group, members in GROUPS.items() for row in members}
    return runs.assign(group=[group_of.get(row, "method") for row in runs["method"]])


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument("name", choices=_BY_SET)
    command.add_argument("data", type=common.source, help="the data set's folder, as it unpacks")
    command.add_argument("--rows", nargs="+", choices=ROWS, metavar="ROW", help="train only these")
    command.add_argument("--add", nargs="+", default=[], metavar="METHOD", help="such as cms, or FILE.py:Class")
    command.add_argument("--seeds", type=int, default=3)
    command.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="such as epochs=50")
    options = command.parse_args()
    given = schema.parse_assignments(options.set)
    is_gpu = devices.choose_device(given.get("device", "auto")).type != "cpu"
    fresh = given["views"] == "fresh" if "views" in given else is_gpu
    usual = [name for name in ROWS if not (fresh and name in GROUPS["variant"])]
    added = {registry.title_of(registry.find(method)[1]): {"method": method} for method in options.add}
    rows, wanted = ROWS | added, [*(options.rows or usual), *added]
    cells = {
        (title, seed): cell_of(row, options.name, fresh, given) | {"seed": seed}
        for seed in range(options.seeds)
        for title, row in rows.items()
    }
    out: Path = options.out
    with devices.all_ranks():
        dataset = options.data.load()
        sweep = run_sweep(
            common.reader(dataset), [cell for (row, _), cell in cells.items() if row in wanted], out, ProgressBars()
        )
        if devices.rank_and_count()[0] == 0:
            found = measures(sweep, cells, dataset.suggested)
            write_bytes(out / "measures.csv", found.to_csv(index=False).encode())
            is_published = (options.name, given.get("backbone", "dinov2")) == ("cub", "dinov2")
            table = reproduction.beside_published(found) if is_published else summarised(found)
            for suffix, write in TABLE_WRITERS.items():
                write_bytes(out / f"table{suffix}", write(table))
            print(common.markdown(table))
            print(common.markdown(reproduction.claims_as_printed(reproduction.claims(found))))


if __name__ == "__main__":
    main()
