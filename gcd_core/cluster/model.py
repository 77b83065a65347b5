"""The model that training gives and that prediction, review, refining and adding use. It needs no torch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import expit

from gcd_core.cluster import params
from gcd_core.cluster.blocks import BlockGraph
from gcd_core.cluster.geometry import group_means, normalise, quantise, unit
from gcd_core.cluster.hierarchy import Branches, hierarchy
from gcd_core.cluster.linkage import Tree
from gcd_core.cluster.neighbours import nearest_centre, vote
from gcd_core.cluster.placing import Placed
from gcd_core.cluster.propagation import LabelPropagation
from gcd_core.cluster.select_k import KEstimate
from gcd_core.cluster.sites import SiteEffects
from gcd_core.cluster.space import Space
from gcd_core.support.files import read_arrays, reading, write_arrays

EMBEDDING, FEATURES, GEOMETRY = "embedding.npz", "features.npz", "model.npz"

Rule = Literal["point vote", "classifier", "nearest centre"]
"""A method that has no classifier takes a vote in its embedding instead."""

_PER_IMAGE = ("category", "labels", "base", "embedding", "features", "frozen", "siglip")
_SITES = "sites_"


Head = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | None]]
"""A trained network. From the first backbone's features it gives the embedding, and any classifier's choices."""


class Encoded(NamedTuple):
    """m new images, as `CategoryModel.transform` gives them."""

    features: np.ndarray
    """(m, width) In the first backbone, before any tuning, and without the effects of their sites."""
    frozen: np.ndarray
    """(m, width) Comparable with the model's `frozen_points`."""
    points: np.ndarray
    """(m, width) Comparable with the model's `points`."""
    embedding: np.ndarray
    classified: np.ndarray | None
    """(m,) The classifier's choice, in its own numbering."""
    site_effects: SiteEffects | None
    """Those of the run, with any of new sites."""
    siglip: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class CategoryModel:
    """n images, their categories, and the rule that places new ones."""

    category: np.ndarray
    """(n,) Ids, with the classes that had training labels first."""
    labels: np.ndarray
    """(n,) Those labels, or -1."""
    embedding: np.ndarray
    features: np.ndarray
    """(n, width) in the first backbone, before any tuning."""
    rule: Rule = "classifier"
    base: np.ndarray | None = None
    """(n,) The categories that the rule tells apart, where `extend` has added others."""
    category_of: np.ndarray | None = None
    """The category of each of the classifier's outputs."""
    space: Space | None = None
    frozen: np.ndarray | None = None
    """(n, width) The untrained coordinates in `space`."""
    siglip: np.ndarray | None = None
    """(n, width) Features that can be compared with text, by `text_model`."""
    text_model: str = ""
    seed: int = 0
    calibration: Sequence[float] = params.CONFIDENCE
    site_effects: SiteEffects | None = None
    """What was taken out of the features, if the run has a confounder."""
    estimate: KEstimate | None = None
    """How `fit` chose K. Like the next two, it is not stored with the model."""
    placed: Placed | None = None
    """What `fit` clustered, for `refit`."""
    branches: Branches | None = None
    """What `fit` pruned, from which `tree` is made."""
    stored: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The arrays of `points`, `tree` and `graph`, where they were read and need not be built."""

    @cached_property
    def points(self) -> np.ndarray:
        """(n, width) The unit vectors by which review judges likeness: those of `space`, or else the features.

        The embedding alone would hide the doubt, since training pulls each category into a tight ball, right or wrong.
        """
        if "points" in self.stored:
            return unit(self.stored["points"])
        return self.frozen_points if self.space is None else self.space.joined(self.frozen_points, unit(self.embedding))

    @property
    def frozen_points(self) -> np.ndarray:
        """`points` without the trained embedding, which has learned any wrong label by heart."""
        return unit(self.features if self.frozen is None else self.frozen)

    @property
    def by_position(self) -> bool:
        """Whether the lengths of the `features` count too."""
        return self.space is not None and self.space.by_position

    @cached_property
    def tree(self) -> Tree:
        """Coarser and finer categories. Cut at `k`, it gives the model's own."""
        if "leaf" in self.stored:
            return Tree(
                self.stored["leaf"], len(self.stored["merges"]) + 1, self.stored["merges"], self.stored["costs"]
            )
        return hierarchy(self.points, self.category, self.labels, self.seed, self.branches)

    @cached_property
    def graph(self) -> BlockGraph:
        if "block" in self.stored:
            return BlockGraph(*(self.stored[each.name] for each in fields(BlockGraph)))
        return BlockGraph.build(self.points, self.frozen_points, self.category)

    @cached_property
    def propagation(self) -> LabelPropagation:
        return LabelPropagation(self.points, self.graph)

    @property
    def k(self) -> int:
        """The number of categories that have images."""
        return len(np.unique(self.category))

    def confidence(self, category: np.ndarray, margin: np.ndarray, label: np.ndarray) -> np.ndarray:
        """The chance that each image's category is right, given each one's `label` or -1."""
        terms = zip(self.calibration, self.propagation.confidence_terms(category, margin, label), strict=False)
        return np.asarray(expit(sum(weight * term for weight, term in terms)))

    def transform(
        self, features: Sequence[np.ndarray], sites: np.ndarray | None = None, head: Head | None = None
    ) -> Encoded:
        """Take new images through the model's stages: the site correction, the space, and any trained `head`.

        `features` has one array of shape (m, width) for each backbone, and `sites` has shape (m,).
        """
        effects = self.site_effects
        if effects is not None and sites is not None:
            effects, cell = effects.extended(features, sites)
            features = effects.removed(features, cell)
        frozen = unit(features[0]) if self.space is None else self.space.frozen(features)
        embedding, classified = (frozen, None) if head is None else head(features[0])
        points = frozen if self.space is None else self.space.joined(frozen, embedding)
        return Encoded(features[0], frozen, points, embedding, classified, effects)

    def predict(self, new: Encoded, reviewed: np.ndarray | None = None) -> np.ndarray:
        """The category of each new image, by the model's own rule.

        `reviewed` has each of the n images' categories after review, or -1 if it is excluded. The result is then
        numbered like it. Where review has divided the category that the rule chose, that one's images vote.
        """
        points, reviewed = new.points, self.category if reviewed is None else reviewed
        chosen, result = self._by_rule(new), np.empty(len(points), np.int64)
        for index in np.unique(chosen):
            voters = (reviewed >= 0) & (self._base == index)
            voters = voters if voters.any() else reviewed >= 0
            parts, rows = np.unique(reviewed[voters]), chosen == index
            result[rows] = parts[0] if len(parts) == 1 else vote(points[rows], self.points[voters], reviewed[voters])
        return result

    def is_divided(self, reviewed: np.ndarray) -> bool:
        """Whether review has parted images that the model's rule cannot tell apart."""
        pairs = np.unique(self._base[reviewed >= 0].astype(np.int64) * (reviewed.max() + 1) + reviewed[reviewed >= 0])
        return len(pairs) > len(np.unique(pairs // (reviewed.max() + 1)))

    def unwhitened(self, frozen: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The unit vectors in which an image is judged to fit nothing."""
        return frozen if self.by_position else unit(features)

    def extend(self, new: Encoded, category: np.ndarray, reviewed: np.ndarray) -> "CategoryModel":
        """A model of the images that are not excluded, and then the new ones, which have no labels.

        `category` is that of the new images, numbered like `reviewed`.
        """
        later = {
            "category": category,
            "labels": np.full(len(category), -1),
            "base": self._by_rule(new),
            "embedding": new.embedding,
            "features": new.features,
            "frozen": new.frozen,
            "siglip": new.siglip,
        }
        earlier = self.reviewed(reviewed)
        pairs = {name: (getattr(earlier, name), values) for name, values in later.items()}
        joined: dict[str, Any] = {
            name: None
            if old is None or more is None
            else np.concatenate([self.compact(name, old), self.compact(name, more)])
            for name, (old, more) in pairs.items()
        }
        return replace(earlier, **joined, site_effects=new.site_effects)

    def reviewed(self, category: np.ndarray) -> "CategoryModel":
        """A model with the categories after review, without the images that have -1."""
        base = None if self.rule == "point vote" else self._base
        return replace(self, category=category, base=base).take(np.flatnonzero(category >= 0))

    def take(self, rows: np.ndarray) -> "CategoryModel":
        taken = {name: values[rows] for name in _PER_IMAGE if (values := getattr(self, name)) is not None}
        return replace(self, **taken, stored={}, estimate=None, placed=None, branches=None)

    def save(self, folder: Path) -> None:
        """Vectors are stored as 8-bit directions, which do not compress, unless position counts."""
        own = {name: self.compact(name, value) for name in _STORED if (value := getattr(self, name)) is not None}
        files = {EMBEDDING: {"vectors": own.pop("embedding"), "category": own.pop("category")}}
        files[FEATURES] = {"vectors": own.pop("features")}
        if "siglip" in own:
            files[FEATURES] |= {"siglip": own.pop("siglip"), "text_model": np.array(self.text_model)}
        files[GEOMETRY] = own | self.tree.to_arrays() | (self.space.to_arrays() if self.space else {})
        files[GEOMETRY] |= {each.name: getattr(self.graph, each.name) for each in fields(BlockGraph)}
        if self.site_effects is not None:
            files[GEOMETRY] |= {_SITES + name: values for name, values in self.site_effects.to_arrays().items()}
        if self.features is self.embedding:
            del files[FEATURES]
        for name, arrays in files.items():
            write_arrays(folder / name, arrays, compress=False)

    @classmethod
    def load(cls, folder: Path, geometry: Mapping[str, np.ndarray] | None = None) -> "CategoryModel":
        """`geometry` stands in for the file of that name."""
        own, trained = geometry or read_arrays(folder, GEOMETRY), read_arrays(folder, EMBEDDING)
        untrained = read_arrays(folder, FEATURES) if (folder / FEATURES).exists() else trained
        of_sites = {name.removeprefix(_SITES): own[name] for name in own if name.startswith(_SITES)}
        with reading(folder, f"{EMBEDDING}, {FEATURES} or {GEOMETRY}"):
            return cls(
                category=trained["category"].astype(np.int64),
                labels=own["labels"],
                embedding=trained["vectors"],
                features=own.get("features", untrained["vectors"]),
                rule=own["rule"].item(),
                base=own.get("base"),
                category_of=own.get("category_of", trained.get("category_of")),
                space=Space.from_arrays(own) if "weights" in own else None,
                frozen=own.get("frozen"),
                siglip=own.get("siglip", untrained.get("siglip")),
                text_model=str(own.get("text_model", untrained.get("text_model", ""))),
                seed=int(own["seed"]),
                calibration=own["calibration"].tolist(),
                site_effects=SiteEffects.from_arrays(of_sites) if of_sites else None,
                stored=own,
            )

    @property
    def _base(self) -> np.ndarray:
        return self.category if self.base is None else self.base

    def compact(self, name: str, value: Any) -> np.ndarray:
        values = np.asarray(value)
        exact = self.by_position and name in ("features", "frozen")
        return quantise(values) if values.ndim == 2 and values.dtype.kind == "f" and not exact else values

    def _by_rule(self, new: Encoded) -> np.ndarray:
        if self.rule == "point vote":
            return vote(new.points, self.points, self._base)
        if self.rule == "classifier" and new.classified is not None and self.category_of is not None:
            return np.asarray(self.category_of[new.classified])
        if self.rule == "classifier":
            return vote(new.embedding, unit(self.embedding), self._base)
        ids, member = np.unique(self._base, return_inverse=True)
        centres = normalise(group_means(unit(self.embedding), member, len(ids)))
        return np.asarray(ids[nearest_centre(new.embedding, centres)])


_STORED = (*_PER_IMAGE, "rule", "category_of", "seed", "calibration")
