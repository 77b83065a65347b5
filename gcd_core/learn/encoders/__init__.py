"""Three ways to get the features of a batch: from fixed vectors, from cached tokens, or from pixels."""

from gcd_core.learn.encoders.base import Encoder, Views
from gcd_core.learn.encoders.cached import CachedEncoder
from gcd_core.learn.encoders.choice import build_encoder, rate_setting
from gcd_core.learn.encoders.fresh import FreshEncoder
from gcd_core.learn.encoders.vectors import VectorEncoder, without_sites

__all__ = [
    "CachedEncoder",
    "Encoder",
    "FreshEncoder",
    "VectorEncoder",
    "Views",
    "build_encoder",
    "rate_setting",
    "without_sites",
]
