"""Accuracy tables: mean ± sd over seeds, at the last epoch. Under torchrun, the ranks share the runs."""

from typing import Any

import pandas as pd

from benchmarks import common
from gcd_core.learn.backbone import devices
from gcd_core.settings import catalogue, schema
from gcd_core.support.progress import ProgressBars
from gcd_core.workflows.sweep import find_cells, resolve_cells, run_sweep

NCGCD, SIMGCD, CLEARGCD = ({"method": name} for name in ("ncgcd", "simgcd", "cleargcd"))

SUITES: dict[str, dict[str, dict[str, Any]]] = {
    "methods": {name: {"method": name} for name in catalogue.built_in()},
    "cleargcd": {
        "SimGCD": SIMGCD,
        "ClearGCD": CLEARGCD,
        "ClearGCD, the patched view teaches nothing": CLEARGCD | {"patched_view": "third"},
        "ClearGCD, the paper's mask": CLEARGCD | {"mask": "centre", "patch_share": 0.5},
    },
    "ncgcd": {
        "ss-kmeans": {"method": "ss-kmeans"},
        "NC-GCD": NCGCD,
        "β = 0": NCGCD | {"beta": 0},
        "Ward": NCGCD | {"clustering": "ss-ward"},
    },
    "views": {"2": NCGCD, "16": NCGCD | {"views": 16}, "fresh": NCGCD | {"views": "fresh"}},
}


def main() -> None:
    command = common.parser(__doc__)
    command.add_argument("--suite", nargs="+", choices=SUITES, default=["methods"])
    command.add_argument("--rows", nargs="+", help="only these rows")
    command.add_argument("--seeds", type=int, default=3)
    command.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="for every row")
    options = command.parse_args()
    shared = {"record": "final", **schema.parse_assignments(options.set)}
    with devices.all_ranks():
        for data in options.data:
            dataset = data.load()
            for suite in options.suite:
                rows = {
                    name: [{**row, **shared, "seed": seed} for seed in range(options.seeds)]
                    for name, row in SUITES[suite].items()
                    if not options.rows or name in options.rows
                }
                cells = [cell for row in rows.values() for cell in row]
                sweep = run_sweep(common.reader(dataset), cells, options.out / common.title(data), ProgressBars())
                results = sweep.results.set_index("cell")
                names = {row: find_cells(sweep, resolve_cells(rows[row], dataset.suggested)) for row in rows}
                if devices.rank_and_count()[0] == 0:
                    table = pd.DataFrame({common.title(data): row, **_scores(results.loc[names[row]])} for row in rows)
                    print(common.markdown(table), flush=True)


def _scores(runs: pd.DataFrame) -> dict[str, str]:
    measures = [name for name in ("all", "old", "new", "by_name", "agrees", "conflicts") if name in runs]
    scores = {name.title(): common.mean_and_sd(runs[name]) for name in measures}
    return {**scores, "NC1": f"{runs['nc1'].mean():.2f}", "K": f"{runs['k_used'].mean():.0f}"}


if __name__ == "__main__":
    main()
