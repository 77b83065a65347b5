"""The sweep folder: its cells' settings, their measures by epoch, and a run for each."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gcd_core.data.splits import SPLIT_DEFAULTS, checked_split
from gcd_core.errors import GCDError, explaining
from gcd_core.evaluate.measures import SCORES
from gcd_core.runs.format import SWEEP, require_readable
from gcd_core.settings import catalogue, stored
from gcd_core.settings.catalogue import MethodInfo
from gcd_core.support.files import read_json, write_bytes
from gcd_core.support.text import to_csv

HISTORY = "history.parquet"
RESULTS = "results.csv"


def inert_warning(name: str) -> str:
    return f"{name} had no effect: runs that differ only in it ended exactly alike. Check that it applies here."


class Sweep:
    """A grid of runs, as `sweep` returns it.

    Attributes
    ----------
    path : Path
    results : DataFrame
        One row per finished run: the settings that vary, `seed`, and the last epoch's measures.
    history : DataFrame
        One row per run and epoch.

    Examples
    --------
    >>> sweep(features, k=3, epochs=1, seeds=[0, 1]).results["seed"].tolist()
    [0, 1]
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        fix = "Restore it, or sweep into a new folder."
        with explaining(f"{path / SWEEP} is damaged", fix, OSError, ValueError, KeyError, TypeError):
            self.manifest: dict[str, Any] = read_json(path / SWEEP)
            require_readable(path, self.manifest["format"])
            self.cells: dict[str, dict[str, Any]] = dict(self.manifest["cells"])
            self.chosen: dict[str, list[str]] = dict(self.manifest.get("chosen", {}))
            self.splits: dict[str, dict[str, Any]] = dict(self.manifest.get("splits", {}))
            self.methods = {name: MethodInfo(**entry) for name, entry in self.manifest.get("methods", {}).items()}
            self.origin: dict[str, Any] = dict(self.manifest["origin"])
        try:
            self.history = pd.read_parquet(path / HISTORY) if (path / HISTORY).exists() else pd.DataFrame({"cell": []})
        except (OSError, ValueError) as error:
            raise GCDError(
                f"{path / HISTORY} is damaged. Delete it and run the sweep's command, which rebuilds it from the runs."
            ) from error

    def __repr__(self) -> str:
        return f"Sweep({str(self.path)!r})"

    def method_info(self, method: str) -> MethodInfo:
        return catalogue.info(method, self.methods)

    def settings_of(self, cell: str) -> dict[str, Any]:
        """With the values that it ran under for any settings that were added since."""
        settings = self.cells[cell]
        fields = self.method_info(settings["method"]).meanings
        split = self.split_of(cell) if self.splits else {}
        return {name: value for name, value in stored.BEFORE.items() if name in fields} | settings | split

    def split_of(self, cell: str | None = None) -> dict[str, Any]:
        """The arguments of a cell's benchmark split. Without a cell, those of the sweep's first."""
        return SPLIT_DEFAULTS | checked_split(self.origin) | self.splits.get(cell or "", {})

    @property
    def seeds(self) -> list[str]:
        """The columns of `results` that tell repeats of one experiment apart."""
        return ["seed", "split_seed"] if any("split_seed" in each for each in self.splits.values()) else ["seed"]

    def run_folder(self, cell: str) -> Path:
        return self.path / "runs" / cell

    @property
    def finished(self) -> bool:
        return self.cells.keys() <= set(self.history["cell"])

    @cached_property
    def varied(self) -> list[str]:
        """The settings, the seeds apart, that differ between cells. Methods' differing defaults do not count."""
        table = pd.DataFrame(map(self.settings_of, self.cells)).drop(
            columns=["seed", "split_seed", "device", "record"], errors="ignore"
        )
        counts = table.astype(str).groupby("method").nunique().max()
        within_methods: list[str] = counts.index[counts > 1].tolist()
        return ["method", *within_methods] if table["method"].nunique() > 1 else within_methods

    @cached_property
    def results(self) -> pd.DataFrame:
        """One row per finished cell: its settings, its last epoch's measures, and its best epoch's accuracy.

        The best epoch is picked with the truth. It shows what stopping there would add, and is never a result.
        A cell that was repeated only to record more counts once.
        """
        rows: dict[str, dict[str, Any]] = {}
        for cell, history in self.history.groupby("cell", sort=False):
            settings = {name: self.settings_of(str(cell)).get(name) for name in [*self.varied, *self.seeds]}
            row = {**history.iloc[-1].dropna().to_dict(), **settings}
            if history["all"].notna().any():
                best = history.iloc[int(history["all"].argmax())]
                row |= {f"best_{name}": best[name] for name in ("epoch", "all", "old", "new")}
            if repr(settings) not in rows or self.cells[str(cell)]["record"] == "full":
                rows[repr(settings)] = row
        table = pd.DataFrame(list(rows.values()))
        for name in self.varied:  # Such as K, with numbers and "auto".
            if name in table and len({isinstance(value, str) for value in table[name].dropna()}) > 1:
                table[name] = table[name].astype(str)
        first = [name for name in ["cell", *self.varied, *self.seeds, *SCORES] if name in table]
        return table[[*first, *table.columns.difference(first, sort=False)]]

    @cached_property
    def inert(self) -> list[str]:
        """The varied settings that made no difference to any measure, wherever two runs differ in nothing else."""
        results, inert = self.results, []
        measures = [name for name in results if name in (*SCORES, "epoch", "nc1") or name.startswith("loss_")]
        for name in self.varied if len(results) else ():
            others = [results[other].astype(str) for other in (*self.varied, *self.seeds) if other != name]
            groups = results.groupby(others, dropna=False)
            if groups.size().max() > 1 and (groups[measures].nunique(dropna=False) == 1).all(axis=None):
                inert.append(name)
        return inert

    def publish(self, histories: dict[str, pd.DataFrame]) -> None:
        """Add finished cells' histories to the tables."""
        known = {str(cell): rows for cell, rows in self.history.groupby("cell")}
        known |= {cell: history.assign(cell=cell) for cell, history in histories.items()}
        table = pd.concat([known[cell] for cell in self.cells if cell in known], ignore_index=True)
        write_bytes(self.path / HISTORY, table.to_parquet(compression="zstd"))
        write_bytes(self.path / RESULTS, to_csv(Sweep(self.path).results, for_excel=False))
