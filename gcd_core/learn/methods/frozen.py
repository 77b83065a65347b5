"""Baselines that cluster the frozen features and train nothing."""

from torch import Tensor

from gcd_core.cluster.kmeans import kmeans, semi_supervised_kmeans
from gcd_core.cluster.outcomes import Readout
from gcd_core.learn.methods.base import Method, to_numpy
from gcd_core.settings import schema


class KMeans(Method):
    title = "k-means"
    rule = "k-means"
    needs_labels = False
    paper = schema.PAPER_BACKBONE

    class Settings(schema.Settings):
        pass

    def read_out(self, features: Tensor) -> Readout:
        z = to_numpy(self.embed(features))
        return Readout(z, kmeans(z, self.task.k, self.settings.seed))


class SemiSupervisedKMeans(Method):
    title = "Semi-supervised k-means"
    paper = schema.PAPER_BACKBONE | {"cosine": False}

    class Settings(schema.Settings):
        cosine: bool = True
        """Assign by cosine, which scores higher, instead of by Euclidean distance as published."""

    settings: Settings

    def read_out(self, features: Tensor) -> Readout:
        z = to_numpy(self.embed(features))
        task, settings = self.task, self.settings
        return Readout(z, semi_supervised_kmeans(z, task.labels, task.k, settings.seed, settings.cosine))
