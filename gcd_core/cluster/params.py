"""The parameters that a user sets, and every constant that shapes the categories of `auto` and of `add`.

The evidence is All, as a mean over the four conditions and the seven sets that docs/results.md calls `TUNED`.
`benchmarks.constants` measures it again, with each constant halved and doubled.
"""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from gcd_core.errors import BadValueError

WHITENING_FLOOR = 0.1
WHITENING_PRIOR = 0.3
BACKBONE_SHARPNESS = 3.0
NEIGHBOURS = 12
ROWS_PER_NEIGHBOUR = 15
GRAPH_NODES = 8000
CROSSING_COST = 4.5
LABEL_WEIGHT = 2.0
SIZE_WEIGHT = 3.0
LEAST_SIZE_SPREAD = 0.1
UNLABELLED_WEIGHT = 0.03
OUTLIER_MARGIN = 1.0
WIDEST_COORDINATES = 8
SMALL_GROUP = 20
COPY_GAP = 1.35
COPY_DISTANCE = 0.3
ARRIVAL_FLOOR = 1.0
ARRIVAL_PENALTY = 5.0
STRAYS = 0.1
GROUP_PRIORS = (0.5, 0.3)
ANSWER_NOISE = 0.08
KERNEL = (0.45, 3, 0.4, 0.15)
CONFIDENCE = (-5.72, 5.33, 3.14, 3.86)
ARRIVAL_WEIGHT = 5.0


class Params(BaseModel):
    """docs/settings.md says what each does."""

    k: int | Literal["auto"] = "auto"
    seed: int = Field(0, ge=0)
    whitening: bool = True
    frozen_share: float = Field(0.5, ge=0, le=1)
    weighing: bool = True
    duplicates: bool = True
    clustering: Literal["communities", "ward", "ss-ward", "ss-kmeans"] = "communities"

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Params":
        """Those of `values` that are parameters, checked."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            raise BadValueError(f"{fault['loc'][0]}={fault['input']!r} cannot be used. {fault['msg']}.") from None
