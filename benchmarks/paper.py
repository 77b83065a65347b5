"""Repeat the papers' table and ablations on a standard data set, with DINOv2-base.

A GPU gets the papers' settings, schedule and fresh views. A CPU gets our defaults, which are made for 10 epochs on two
cached views, and further rows that show what that costs. It writes measures.csv, table.csv and table.tex. Run it again
to resume; under torchrun, the ranks share the runs.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import common
from gcd_core.analysis import reproduction
from gcd_core.export.files import export
from gcd_core.learn import registry
from gcd_core.learn.backbone import devices
from gcd_core.runs.sweep import Sweep
from gcd_core.settings import schema
from gcd_core.support.files import write_bytes
from gcd_core.support.progress import ProgressBars
from gcd_core.workflows.sweep import find_cells, resolve_cells, run_sweep

Cell = dict[str, Any]

NCGCD, SIMGCD, SELEX = ({"method": name} for name in ("ncgcd", "simgcd", "selex"))
CLEARGCD: Cell = {"method": "cleargcd", "patch_share": 0.25}
_FINAL, _PAPER = {"record": "final"}, {"preset": "paper"}
GROUPS: dict[str, dict[str, Cell]] = {
    "method": {
        "NC-GCD": NCGCD,
        "SelEx": SELEX | _FINAL | _PAPER,
        "SimGCD": SIMGCD,
        "ClearGCD": CLEARGCD,
        "auto": {"method": "auto"},
        "auto, K estimated": {"method": "auto", "k": "auto"},
        "Semi-supervised k-means": {"method": "ss-kmeans"},
    },
    "ablation": {
        "NC-GCD, no unsupervised alignment": NCGCD | _FINAL | {"unsupervised_alignment": False},
        "NC-GCD, no supervised alignment": NCGCD | _FINAL | {"supervised_alignment": False},
        "NC-GCD, no SCM": NCGCD | _FINAL | {"scm": False},
        "SimGCD + SSR": CLEARGCD | {"sva": False},
    },
    "variant": {
        "NC-GCD, the paper's settings": NCGCD | _PAPER | {"T": 2},
        "NC-GCD, 40 epochs": NCGCD | _FINAL | {"epochs": 40},
        "NC-GCD, one view": NCGCD | _FINAL | {"views": 1},
        "SimGCD, the paper's settings": SIMGCD | _PAPER,
        "SimGCD, those with a quick teacher": SIMGCD | _PAPER | {"teacher_warmup": 5},
        "SimGCD, 30 epochs": SIMGCD | {"epochs": 30},
        "auto, 10 epochs": {"method": "auto", "epochs": 10} | _FINAL,
    },
}
ROWS = {name: cell for rows in GROUPS.values() for name, cell in rows.items()}
SHARED: Cell = {"backbone": "dinov2", "framing": "centre", "record": "measures"}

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


def published(method: str, name: str, fresh: bool) -> Cell:
    """The preset holds CUB's values. These are the ones that the papers change for a set."""
    epsilon, lego_epsilon, delta, tau = _BY_SET[name]
    by_method: dict[str, Cell] = {
        "cms": {"tau_unsupervised": tau} | ({} if tau == _FINE_GRAINED else {"lr": 0.01, "final_lr": 0.001}),
        "ncgcd": {"tau_unsupervised": tau},
        "legogcd": {"epsilon": lego_epsilon, "delta": delta},
        "simgcd": {"epsilon": epsilon},
        "cleargcd": {"epsilon": epsilon},
        "selex": _SELEX.get(name, {}) | ({"blocks": 3} if fresh and name in ("cars", "aircraft") else {}),
    }
    return by_method.get(method, {})


def cell_of(row: Cell, name: str, fresh: bool, given: Cell) -> Cell:
    """A row's settings. `auto` keeps its own, but for the backbone."""
    if row["method"] == "auto":
        return SHARED | {key: value for key, value in given.items() if key in _OF_THE_BACKBONE} | row
    shared = SHARED | ({"views": "fresh"} if fresh else _ON_CPU)
    if row["method"] == "selex" and not fresh:
        shared |= {"level_epochs": 2, "outputs": 4096}
    if registry.find(row["method"])[1].paper and (fresh or "preset" in row):
        shared = _PAPER | published(row["method"], name, fresh) | shared
    return shared | given | row


def measures(sweep: Sweep, cells: dict[tuple[str, int], Cell], suggested: Cell) -> pd.DataFrame:
    """A line per finished run, as `gcd_core.analysis.reproduction` reads them. They say nothing of any one image."""
    last, lines = sweep.history.groupby("cell").last(), []
    names = find_cells(sweep, resolve_cells(list(cells.values()), suggested))
    for (row, seed), name in zip(cells, map(str, names), strict=True):
        if name not in last.index:
            continue
        group = next((group for group, rows in GROUPS.items() if row in rows), "method")
        scores = last.loc[name, ["all", "old", "new", "nc1"]].astype(float).round(5).to_dict()
        sizes = {"k": last.at[name, "k_used"], **{key: sweep.cells[name][key] for key in ("epochs", "views")}}
        lines.append({"group": group, "row": row, "seed": seed, **scores, **sizes, "cell": name})
    return pd.DataFrame(lines)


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
        sweep = run_sweep(dataset, [cell for (row, _), cell in cells.items() if row in wanted], out, ProgressBars())
        if devices.rank_and_count()[0] == 0:
            found = measures(sweep, cells, dataset.suggested)
            write_bytes(out / "measures.csv", found.to_csv(index=False).encode())
            for table in ("table.tex", "table.csv"):
                export([out], out / table, "paper")
            is_published = (options.name, given.get("backbone", "dinov2")) == ("cub", "dinov2")
            print(common.markdown(reproduction.beside_published(found) if is_published else reproduction.scores(found)))
            print(common.markdown(reproduction.claims_as_printed(reproduction.claims(found))))


if __name__ == "__main__":
    main()
