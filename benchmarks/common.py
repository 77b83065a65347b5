"""What the benchmarks share: naming data, and printing tables."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gcd_core.data.dataset import Dataset
from gcd_core.data.source import Source


def parser(description: str | None, data: str = "+", out: bool = True) -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(description=description)
    if data:
        command.add_argument("data", nargs=data, type=source, help="demo, shortcuts, FOLDER:KNOWN or FOLDER:SPLIT.json")
    if out:
        command.add_argument("--out", type=Path, required=True, help="a working folder; its finished runs are reused")
    return command


def source(text: str) -> Source:
    folder, _, known = text.rpartition(":")
    if not folder:
        return Source(text)
    return Source(folder, known_classes=int(known)) if known.isdecimal() else Source(folder, split_file=known)


def reader(dataset: Dataset) -> Callable[[Mapping[str, Any]], Dataset]:
    """For a sweep that keeps to one split."""
    return lambda _: dataset


def title(data: Source) -> str:
    return Path(data.split_file or data.data).stem


def mean_and_sd(values: Sequence[float] | pd.Series, scale: float = 100) -> str:
    series = scale * pd.Series(values, dtype=float)
    return f"{series.mean():.1f} ± {series.std():.1f}" if len(series) > 1 else f"{series.mean():.1f}"


def markdown(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.fillna("").to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows) + "\n"
