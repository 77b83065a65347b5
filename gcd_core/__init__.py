"""Generalized Category Discovery. These names and `gcd_core.methods` are the public interface; the rest is not."""

from gcd_core.api import Run, add, discover, open_run, predict, sweep, verdicts
from gcd_core.cluster.discoverer import Discoverer
from gcd_core.errors import GCDError
from gcd_core.runs.sweep import Sweep
from gcd_core.workflows.review import Review

__all__ = [
    "Discoverer",
    "GCDError",
    "Review",
    "Run",
    "Sweep",
    "add",
    "discover",
    "open_run",
    "predict",
    "sweep",
    "verdicts",
]
