"""The papers' claims where they have their best chance: their losses, clustering and schedule, and many views.

Each claim is a difference between two rows, paired by seed, with a 95% interval. Under torchrun, the ranks share the
runs.
"""

from typing import Any

import pandas as pd
from scipy import stats

from benchmarks import common
from gcd_core.evaluate.measures import SCORES
from gcd_core.learn.backbone import devices
from gcd_core.settings import schema
from gcd_core.support.progress import ProgressBars
from gcd_core.workflows.sweep import find_cells, resolve_cells, run_sweep

_SMALL = {"backbone": "dinov2-small", "image_size": 84, "int8": True, "hidden": 1024, "epochs": 100}
SHARED = {"preset": "paper", "views": 12, "record": "final", **_SMALL}
_CLEARGCD = {"method": "cleargcd", "patched_views": 6}
ROWS: dict[str, dict[str, Any]] = {
    "NC-GCD": {"method": "ncgcd"},
    "NC-GCD, no SCM": {"method": "ncgcd", "scm": False},
    "NC-GCD, no supervised alignment": {"method": "ncgcd", "supervised_alignment": False},
    "SimGCD": {"method": "simgcd"},
    "SimGCD + SSR": _CLEARGCD | {"sva": False},
    "ClearGCD": _CLEARGCD,
}
CLAIMS = {
    "SCM raises All": ("NC-GCD", "NC-GCD, no SCM", "all"),
    "Supervised alignment raises Old": ("NC-GCD", "NC-GCD, no supervised alignment", "old"),
    "SSR raises All": ("SimGCD + SSR", "SimGCD", "all"),
    "ClearGCD is above SimGCD": ("ClearGCD", "SimGCD", "all"),
}


def gain(with_it: pd.Series, without: pd.Series) -> str:
    """The mean difference in points, with Student's interval."""
    differences = 100 * (with_it.to_numpy() - without.to_numpy())
    reach = stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences)
    mean = differences.mean()
    return f"{mean:+.1f} ({mean - reach:+.1f} to {mean + reach:+.1f})"


def main() -> None:
    command = common.parser(__doc__)
    command.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help="only these rows")
    command.add_argument("--seeds", type=int, default=5)
    command.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="for every row")
    options = command.parse_args()
    shared = SHARED | schema.parse_assignments(options.set)
    rows = {name: [ROWS[name] | shared | {"seed": seed} for seed in range(options.seeds)] for name in options.rows}
    by_seed = [cell for cells in zip(*rows.values(), strict=True) for cell in cells]
    scores, gains = {}, {}
    with devices.all_ranks():
        for data in options.data:
            dataset, title = data.load(), common.title(data)
            sweep = run_sweep(dataset, by_seed, options.out / title, ProgressBars())
            results = sweep.results.set_index("cell")
            runs = {name: results.loc[find_cells(sweep, resolve_cells(rows[name], dataset.suggested))] for name in rows}
            for key in ("all", "old", "new"):
                scores[f"{title} {SCORES[key]}"] = {name: common.mean_and_sd(runs[name][key]) for name in rows}
            gains[title] = {
                claim: gain(runs[first][key], runs[second][key])
                for claim, (first, second, key) in CLAIMS.items()
                if {first, second} <= rows.keys()
            }
        if devices.rank_and_count()[0] == 0:
            for table in (scores, gains):
                print(common.markdown(pd.DataFrame(table).reset_index(names="")))


if __name__ == "__main__":
    main()
