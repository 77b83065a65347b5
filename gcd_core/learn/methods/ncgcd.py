"""NC-GCD: contrastive learning, plus alignment to a fixed simplex ETF."""

from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from gcd_core.cluster.fit import fit, refit, sort_tuned
from gcd_core.cluster.geometry import group_means, nearest_etf, normalise, simplex_etf
from gcd_core.cluster.kmeans import cluster, most_confident
from gcd_core.cluster.matching import match_classes, match_rounds
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.neighbours import nearest_centre
from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.cluster.params import Params
from gcd_core.learn.losses import etf_alignment
from gcd_core.learn.methods.base import Batch, Task, to_numpy
from gcd_core.learn.methods.cms import CMS
from gcd_core.settings.schema import Epochs, Share, Weight


class NCGCD(CMS):
    """NC-GCD: CMS's losses, with alignment to fixed simplex prototypes. Subclass it to change a part.

    Parameters
    ----------
    task, settings
        These are as for `Method`.

    Examples
    --------
    >>> discover(features, labels=labels, k=3, epochs=1, method=NCGCD).summary["method"]
    'ncgcd'
    """

    title = "NC-GCD"
    paper = CMS.paper | {
        "head": "mlp",
        "lr": 0.1,
        "weight_decay": 1e-4,
        "beta": 1.0,
        "T": 5,
        "warmup": 0,
        "rotate_frame": False,
        "clustering": "ward",
        "k_estimator": "paper",
    }

    class Settings(CMS.Settings):
        lambda_: Share = Field(0.2, alias="lambda", description="λ, the supervised share of the contrastive losses.")
        alpha: float = Field(0.8, gt=0, le=1)
        """α, the share of each cluster that is pulled to its prototype."""
        beta: Weight = 3.0
        """β, the weight of ETF alignment."""
        gamma: Share = 0.35
        """γ, the supervised share of ETF alignment."""
        period: int = Field(2, ge=1, le=10_000, alias="T")
        """T, the epochs between clustering rounds."""
        unsupervised_alignment: bool = True
        """Pull confident images to their cluster's prototype."""
        supervised_alignment: bool = True
        """Pull labelled images to their class's prototype."""
        scm: bool = True
        """Match cluster ids to the previous round's, and known classes to clusters."""
        warmup: Epochs = 1
        """Contrastive epochs before alignment starts."""
        rotate_frame: bool = True
        """Turn the ETF onto the cluster centres before alignment starts."""
        clustering: Literal["communities", "ward", "ss-ward", "ss-kmeans"] = "communities"
        """The clustering of each round: `auto`'s, Ward, Ward that respects the labels, or semi-supervised k-means."""
        balancing: bool = True
        """With K given, let `auto`'s clustering even out the sizes, if the labels show that the classes are even."""
        frozen_share: Share = 0.5
        """The weight of the frozen features against the trained features, when `auto`'s clustering uses both."""
        readout: Literal["clusters", "prototypes"] = "clusters"
        """Predict by clustering the embeddings, or by the nearest prototype."""

        def idle(self) -> dict[str, str]:
            idle = super().idle()
            if not self.unsupervised_alignment:
                idle["alpha"] = "unsupervised_alignment is off"
            if self.warmup + self.period >= self.epochs and self.readout == "clusters":
                idle["T"] = "the run ends before a round of that period could steer it"
            if not (self.unsupervised_alignment or self.supervised_alignment):
                idle |= dict.fromkeys(["beta", "gamma", "T"], "both alignments are off")
            of_alignment = ["alpha", "gamma", "T", "unsupervised_alignment", "supervised_alignment"]
            if self.epochs <= self.warmup:
                idle |= dict.fromkeys([*of_alignment, "beta"], "the run ends within the warm-up")
            if self.clustering != "communities":
                idle["balancing"] = f"the clustering is {self.clustering}"
            if not self.beta:
                idle |= dict.fromkeys(of_alignment, "beta is 0")
            return idle

    settings: Settings
    frame: Tensor
    targets: Tensor
    confident_targets: Tensor
    labelled_targets: Tensor

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task, settings)
        kind = "auto's" if settings.clustering == "communities" else settings.clustering
        self.rule = "nearest prototype" if settings.readout == "prototypes" else f"{kind} clustering"
        self.register_buffer("frame", torch.from_numpy(simplex_etf(task.k, self.width, settings.seed)))
        for name in ("targets", "confident_targets", "labelled_targets"):
            self.register_buffer(name, torch.full((len(task.labels),), -1))
        self.sorted: CategoryModel | None = None
        """`auto`'s model of the frozen features, or else of the first that are observed, for its clustering."""
        self._trained = False
        self._clusters: np.ndarray | None = None

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """NC-GCD's objective (Eq. 13), one entry per logged term."""
        z, settings = self.embed(batch.features), self.settings
        beta = settings.beta if batch.epoch >= settings.warmup else 0
        unsupervised = beta * (1 - settings.gamma) if settings.unsupervised_alignment else 0
        supervised = beta * settings.gamma if settings.supervised_alignment else 0
        return {
            **self.representation_losses(z, batch),
            "etf_unsupervised": unsupervised * etf_alignment(z, self.frame, self.confident_targets[batch.ids]),
            "etf_supervised": supervised * etf_alignment(z, self.frame, self.labelled_targets[batch.ids]),
        }

    def observe(self, epoch: int, features: Tensor) -> Round | None:
        """Cluster at the start, at the end of the warm-up, and every T epochs from then on."""
        super().observe(epoch, features)
        settings = self.settings
        self._trained, self._clusters, self.logged = epoch > 0, None, {}
        if epoch and (epoch < settings.warmup or (epoch - settings.warmup) % settings.period):
            return None
        return self.hold_round(features, first=epoch == 0, rotate=settings.rotate_frame and epoch <= settings.warmup)

    def refresh(self, features: Tensor) -> None:
        super().refresh(features)
        self._trained, self._clusters = True, None

    def hold_round(self, features: Tensor, first: bool, rotate: bool) -> Round:
        """Cluster the images, and give each its prototype. A `first` round has none before it to be matched to."""
        settings, labels, k = self.settings, self.task.labels, self.task.k
        z = to_numpy(self.embedding)
        points, self._clusters = self.cluster(features)
        centres = normalise(group_means(points, self._clusters, k))
        clusters = nearest_centre(points, centres)  # Eq. 4
        kept = most_confident(clusters, (points * centres[clusters]).sum(axis=1), settings.alpha)  # Eq. 5

        previous = to_numpy(self.targets)
        permutation = match_rounds(clusters, previous, k) if settings.scm and not first else np.arange(k)  # Eq. 9
        targets = permutation[clusters]
        class_prototypes = match_classes(targets, labels, k) if settings.scm else np.arange(self.task.known)
        if not first:
            self.logged = {"churn": float((targets != previous).mean())}
        if rotate:
            self.frame.copy_(torch.from_numpy(nearest_etf(group_means(z, targets, k))))
        self.targets.copy_(torch.from_numpy(targets))
        self.confident_targets.copy_(torch.from_numpy(np.where(kept, targets, -1)))
        labelled_targets = np.full_like(labels, -1)
        labelled_targets[labels >= 0] = class_prototypes[labels[labels >= 0]]
        self.labelled_targets.copy_(torch.from_numpy(labelled_targets))
        return Round(clusters, permutation, kept, class_prototypes)

    def read_out(self, features: Tensor) -> Readout:
        z, frame = to_numpy(self.embedding), to_numpy(self.frame)
        nearest = nearest_centre(z, frame)
        if self.settings.readout == "prototypes":
            return Readout(z, nearest, frame)
        clusters = self._clusters
        if self.clusters_tuned_features:  # Tuning on the known classes blurs some novel ones that were apart before.
            _, clusters = sort_tuned(
                self.start_of(features), to_numpy(features), self.params, self.settings.frozen_share
            )
        elif clusters is None:  # This epoch had no round.
            _, clusters = self.cluster(features)
        return Readout(z, match_rounds(clusters, nearest, self.task.k)[clusters], frame)

    def cluster(self, features: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """The points that are clustered, and their clusters. A random head says nothing, so at first it is left out."""
        settings, task = self.settings, self.task
        if settings.clustering != "communities":
            points = to_numpy(self.embedding) if self._trained else normalise(to_numpy(features))
            return points, cluster(settings.clustering, points, task.labels, task.k, settings.seed)
        if self.clusters_tuned_features:  # The embedding would only repeat the last round's clusters.
            return sort_tuned(self.start_of(features), to_numpy(features), self.params, frozen_share=0)
        return self.cluster_beside_frozen(features)

    def cluster_beside_frozen(self, features: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """`auto`'s clustering of the frozen features, with the embedding beside them once it is trained."""
        self.sorted = self.start_of(features)
        if self._trained:
            self.sorted = refit(self.sorted, to_numpy(self.embedding), self.params)
        return self.sorted.points, self.sorted.category

    def start_of(self, features: Tensor) -> CategoryModel:
        return self.sorted or fit([to_numpy(features)[:, None]], self.task.labels, self.params)

    @property
    def clusters_tuned_features(self) -> bool:
        return self.settings.clustering == "communities" and self._trained and self.task.backbone_trains

    @property
    def params(self) -> Params:
        return Params.of(self.settings.as_dict() | {"k": self.task.k})
