"""The parameters that a user sets, and the hand-set constants of `auto`, of review and of `add`.

The constants were chosen on the teaching sets. The merge score was fitted with them, so fit it again after changing
one of the space or the graph.
"""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from gcd_core.errors import BadValueError

WHITENING_FLOOR = 0.1
"""The variance that whitening adds in every direction, as a share of the mean variance."""
WHITENING_PRIOR = 0.3
"""The images per dimension at which a covariance is half trusted."""
NEIGHBOUR_WHITENING = 0.1
"""How much the differences between nearest neighbours count, where those of views and of labelled images count 1."""
BACKBONE_SHARPNESS = 3.0
"""A backbone's weight is exp(this × the nats per image that its best grouping explains)."""
CROSSING_COST = 4.5
"""In that measure, the nats that it costs to choose a neighbour in another group."""
WIDEST_COORDINATES = 8
"""Up to this width, vectors are taken for positions and densities can be estimated."""

NEIGHBOURS = 12
"""The neighbours that each image chooses."""
ROWS_PER_NEIGHBOUR = 15
"""A set of under 180 images takes fewer neighbours, since its classes are small."""
WIDE_NEIGHBOURS = 40
"""The neighbours in a second graph, which serves as evidence alone."""
CORE = 3
"""The fewest sightings in a leaf of the tree, and so in a category that the score can find."""
GRAPH_NODES = 8000
"""The sample that a large set's graph joins. `benchmarks.scale` and `benchmarks.vectors` measure its effect."""
NODES_PER_CATEGORY = 100
"""The sample grows to this many images for each category, so that a class of a fifth of the mean size has 20."""

MEAN_WEIGHT = 15.0
"""When borders are mended, how much the cosine with a category's mean counts against the log of its votes."""
EVEN_SIZES = 0.8
"""With K given and many, even labels: the accuracy that one nat of entropy in the categories' sizes is worth."""
SOFT_TEMPERATURE = 0.03
"""In balancing, the temperature that turns a point's cosines with the clusters into its shares in them."""
EVEN_PULL = 0.9
"""The exponent of Sinkhorn's scaling there. With 1 the sizes are made equal, and with 0 they are free."""
SIZE_PRICE = 0.3
"""When balancing splits and merges, the mean cosine that one nat of entropy in the sizes is worth."""
BALANCING_LABELS = (4, 5)
"""Balancing is considered with at least this many known classes, and this many labels for each on average."""
BALANCING_SPREAD = 0.3
"""It also needs the known categories to be this near to an even size, as a share of that size and on average."""
BALANCING_LOSS = 0.07
"""It is refused if it loses more accuracy than this on hidden labels.

The tree gives doubtful images to known classes. It can therefore lead by 6 points on those, and still lose overall.
"""
DOUBT = 0.1
"""How far each merge's predicted gain is moved, up and down, to give the plausible range of K."""
ARRIVAL_FLOOR = 3.0
"""`WHITENING_FLOOR` for a new batch. A lower one makes the earlier images tighter than the new ones."""
OUTLIER_MARGIN = 1.0
"""An image fits nothing at this many standard deviations beyond the furthest member that is expected."""
STRANGER_MARGIN = 1.15
"""So does a new image this many times as far from the run as the loneliest 1% of its images are from the rest."""

VISIT_SPREAD = 0.2
"""The largest mean distance within a visit that likeness alone shows, where two random images have 1.

No class of the teaching sets is both this tight and surrounded by a gap.
"""
VISIT_GAP = 1.35
"""The nearest image outside a visit is at least this many times as far as the longest step within it."""
SEQUENCE_SPREAD = 0.5
"""The largest mean distance at which frames that were taken in one go count as one visit."""
FEWEST_SIGHTINGS = 12
"""Fewer visits than this cannot show categories, so their images are clustered singly."""

GROUP_PRIORS = (0.5, 0.3)
"""An image's score for its own group before any answer: if that has a label, and if not."""
ANSWER_NOISE = 0.08
"""The variance of an answer. `benchmarks.review` measures it, the priors and the kernel, with wrong answers too."""
KERNEL = (0.45, 3, 0.4, 0.15)
"""Review's covariance: the near term's weight and decay, the far term's weight, and that of a shared group."""
CLASSIFIER_RIDGE = 0.2
"""The penalty of the classifier that answers teach, where each category's images weigh 1 in all."""
SETTLED = 0.5
"""Refining leaves an image its name if its `confidence` is at least this."""
ERROR_SPREADS = (1.0, 2.0, 0.5)
"""How far the log odds of an error may lie from what `confidence` says: in a run, a category and a site."""
CONFUSION_PRIOR = 0.7
"""As how many seen errors the model's guess counts of where a category's errors go."""
CONFUSION_TEMPERATURE = 0.1
"""That guess is a softmax of the doubtful images' cosines with the other categories, at this temperature."""
CONFIDENCE = (-4.09, 10.71, 1.64, 2.34, -3.92, 1.39, 0.39, -0.68, 1.39, 0.42, -0.28, -0.43, -0.61, 1.81, 0.05)
"""The weights of `LabelPropagation.confidence_terms`, which `benchmarks.confidence` fits."""


class Params(BaseModel):
    """docs/reference/settings.md says what each does."""

    k: int | Literal["auto"] = "auto"
    seed: int = Field(default=0, ge=0)
    whitening: bool = True
    frozen_share: float = Field(default=0.5, ge=0, le=1)
    weighing: bool = True
    duplicates: bool = True
    balancing: bool = True
    clustering: Literal["communities", "ward", "ss-ward", "ss-kmeans"] = "communities"

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Params":
        """Those of `values` that are parameters, checked."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            raise BadValueError(f"{fault['loc'][0]}={fault['input']!r} cannot be used. {fault['msg']}.") from None


LEAST_DOUBT = 0.02
"""Before a spot check, no unanswered image is less likely than this to be wrong."""
UNNAMED_SHARE = 0.05
"""Before a spot check, about this share of a category's errors belong to a class that has no name."""
