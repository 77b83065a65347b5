"""What a method of your own is built from. Importing this loads torch. See docs/how-to/own-method.md."""

from gcd_core.cluster.outcomes import Readout
from gcd_core.learn.losses import info_nce, supervised_contrastive
from gcd_core.learn.methods.base import Batch, Method, Task
from gcd_core.learn.methods.ncgcd import NCGCD
from gcd_core.learn.methods.simgcd import SimGCD

__all__ = ["NCGCD", "Batch", "Method", "Readout", "SimGCD", "Task", "info_nce", "supervised_contrastive"]
