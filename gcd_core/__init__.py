"""Generalized Category Discovery. These names are the public interface; the submodules are not."""

from gcd_core.api import discover, open_run, predict
from gcd_core.errors import GCDError
from gcd_core.runs.reader import Run

__all__ = ["GCDError", "Run", "discover", "open_run", "predict"]
