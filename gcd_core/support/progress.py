"""Progress reports: a callback that long steps call, and its bars in a terminal."""

from collections.abc import Callable
from typing import Any

from tqdm import tqdm

Progress = Callable[[str, int, int], None]
"""Called with the name of the stage, the units done and the units in all."""

OnEpoch = Callable[[dict[str, Any]], object]
"""Takes an epoch's measures, by name."""


def silent(stage: str, done: int, total: int) -> None:
    """Report to nobody."""


class ProgressBars:
    """One terminal bar per stage, with the time remaining."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        if self._bar is None or self._bar.desc != stage:
            self.close()
            self._bar = tqdm(desc=stage, total=total, initial=done, unit="", dynamic_ncols=True, delay=0.5)
        self._bar.update(done - self._bar.n)
        if done == total:
            self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None
