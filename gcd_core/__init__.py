"""Generalized Category Discovery. These names and `gcd_core.methods` are the public interface; the rest is not.

Each name is imported when it is first used, so that the app and the command line start quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gcd_core.support.release import __version__ as __version__

if TYPE_CHECKING:
    from gcd_core.analysis.comparison import Comparison
    from gcd_core.api import add, compare, discover, load_model, open_run, predict, sweep, verdicts
    from gcd_core.cluster.discoverer import Discoverer
    from gcd_core.errors import GCDError
    from gcd_core.runs.reader import Run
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

_MODULES = {
    "Comparison": "analysis.comparison",
    "Discoverer": "cluster.discoverer",
    "GCDError": "errors",
    "Model": "workflows.models",
    "Review": "workflows.review",
    "Run": "runs.reader",
    "Sweep": "runs.sweep",
}

if not TYPE_CHECKING:  # A type checker would take this as leave to use any name.

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'gcd_core' has no attribute {name!r}")
        return getattr(importlib.import_module(f"gcd_core.{_MODULES.get(name, 'api')}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
