"""The parameters that a user sets, and the constants that shape the categories of `auto`, of review and of `add`.

"Halved, doubled" is All with that one change, where the default has 76.4. It is a mean over the four conditions and
the sets that docs/results.md calls `TUNED`, by `benchmarks.constants`.
"""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from gcd_core.errors import BadValueError

WHITENING_FLOOR = 0.1
"""The variance that is added in every direction, as a share of the mean. Halved, doubled: 76.3, 77.0."""
WHITENING_PRIOR = 0.3
"""Images per dimension at which a covariance is half trusted. Halved, doubled: 76.9, 76.7."""
BACKBONE_SHARPNESS = 3.0
"""A backbone's weight is exp(this × its categories' nats per image). Halved, doubled: 76.2, 75.7."""
NEIGHBOURS = 12
"""That each image chooses. Halved, doubled: 72.0, 75.0."""
ROWS_PER_NEIGHBOUR = 15
"""A set of under 180 images takes fewer neighbours, since its classes are small. `TUNED` has no such set."""
GRAPH_NODES = 8000
"""The sample that a large set's graph joins. `benchmarks.scale` and `benchmarks.vectors` measure its effect."""

CROSSING_COST = 4.5
"""In nats, of choosing a neighbour in another category. Halved, doubled: 73.8, 73.7."""
LABEL_WEIGHT = 2.0
"""Of the labels' term in the criterion. Halved, doubled: 76.3, 76.4."""
SIZE_WEIGHT = 3.0
"""Of the sizes' term. Halved, doubled: 76.1, 76.4."""
LEAST_SIZE_SPREAD = 0.1
"""Added to the deviation of the logarithm of the sizes, which can be 0. Halved, doubled: 76.3, 76.0."""
UNLABELLED_WEIGHT = 0.03
"""What an image counts for in the usual size, where a label counts 1. Halved, doubled: 76.3, 76.4."""

STRAYS = 0.1
"""The share that may lie outside: of the points, for plain clouds; of old images, in a new batch's own category."""
OUTLIER_MARGIN = 1.0
"""Standard deviations beyond the furthest member that is expected."""
WIDEST_COORDINATES = 8
"""Up to this width, vectors are taken for positions and densities can be estimated."""

SMALL_GROUP = 20
"""The longest burst that is sought, and the fewest sampled points that describe a cloud."""
COPY_GAP = 1.35
"""Near-duplicates end where the next neighbour is this many times as far. The same ratio marks a stray point."""
COPY_DISTANCE = 0.3
"""The furthest that they can be, in cosine distance after centring. Halved, doubled: 76.4, 76.5."""

ARRIVAL_FLOOR = 1.0
"""`WHITENING_FLOOR` for a new batch. At 0.3, half as many again of the seen classes' images are called new."""
ARRIVAL_PENALTY = 5.0
"""In nats, for a new category. At 3, over 1% of a batch of one or two seen classes is called new."""
ARRIVAL_WEIGHT = 5.0
"""Of that evidence in the criterion. Doubled, it finds a few more unseen classes, but passes that 1% too."""

GROUP_PRIORS = (0.5, 0.3)
"""An image's score for its own group before any answer: if that has a label, and if not."""
ANSWER_NOISE = 0.08
"""The variance of an answer. `benchmarks.review` measures it, the priors and the kernel, with wrong answers too."""
KERNEL = (0.45, 3, 0.4, 0.15)
"""Review's covariance: the near term's weight and decay, the far term's weight, and that of a shared group."""
CONFIDENCE = (-5.72, 5.33, 3.14, 3.86)
"""The weights of `LabelPropagation.confidence_terms`, which `benchmarks.confidence` fits."""


class Params(BaseModel):
    """docs/settings.md says what each does."""

    k: int | Literal["auto"] = "auto"
    seed: int = Field(default=0, ge=0)
    whitening: bool = True
    frozen_share: float = Field(default=0.5, ge=0, le=1)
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
