"""Generalized Category Discovery. These names and `gcd_core.methods` are the public interface; the rest is not."""

from gcd_core.analysis.comparison import Comparison
from gcd_core.api import Run, add, compare, discover, load_model, open_run, predict, sweep, verdicts
from gcd_core.cluster.discoverer import Discoverer
from gcd_core.errors import GCDError
from gcd_core.runs.sweep import Sweep
from gcd_core.workflows.models import Model
from gcd_core.workflows.review import Review

__all__ = [
    "Comparison",
    "Discoverer",
    "GCDError",
    "Model",
    "Review",
    "Run",
    "Sweep",
    "add",
    "compare",
    "discover",
    "load_model",
    "open_run",
    "predict",
    "sweep",
    "verdicts",
]
