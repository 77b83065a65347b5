"""Write each epoch of a run, and then its results. Only here does a model's output meet the truth."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from gcd_core.analysis import tsne
from gcd_core.cluster.geometry import even_sample, group_means, normalise, quantise, unit
from gcd_core.cluster.matching import name_clusters
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.outcomes import Readout, Round
from gcd_core.cluster.select_k import KEstimate
from gcd_core.data.dataset import Dataset, codes
from gcd_core.evaluate.common_readout import common_clusters
from gcd_core.evaluate.measures import SCORES, Collapse, accuracy, by_name, mean_or_none, measure_collapse
from gcd_core.review.labels import ReviewState
from gcd_core.runs import format as layout
from gcd_core.runs.folder import Training
from gcd_core.runs.reader import Run
from gcd_core.runs.writer import NO_WEIGHTS, write_model
from gcd_core.support.files import write_arrays, write_bytes, write_json
from gcd_core.support.labels import FITS_NOTHING
from gcd_core.support.progress import OnEpoch
from gcd_core.support.text import to_csv
from gcd_core.workflows.review import promote_preview

_DOTS_PER_EPOCH = 2_000_000


class Recorder:
    def __init__(self, folder: Path, dataset: Dataset, estimate: KEstimate, resume_at: int = 0) -> None:
        """`resume_at` is the first epoch that will be recorded; the maps carry on from the one before it."""
        self.k, self._estimate = estimate.k, estimate
        self.names = dataset.category_names(self.k)
        if estimate.apart is not None and FITS_NOTHING not in self.names:
            self.names = [*dataset.category_names(self.k - 1), FITS_NOTHING]
        write_json(folder / layout.CATEGORIES, {"names": self.names, "evidence": estimate.evidence})
        self.run = Run(folder)
        self.full = self.run.settings["record"] == "full"
        self.positions: np.ndarray | None = None
        earlier = codes([item.earlier for item in dataset.items], self.names)
        self.category = np.maximum(earlier, 0)
        """Each image's latest category. New clusters are named so that most images keep theirs."""
        self._named = bool((earlier >= 0).any())
        self.category_of = np.arange(self.k)
        self.measures: dict[str, Any] = {}
        if resume_at and self.full:
            within = self.run.frames_within(resume_at)
            before = self.run.snapshot(within[-1] if within else resume_at - 1)
            self.positions, self.category = before.positions, before.category.astype(np.int64)
            self._named = True

    def record(self, epoch: float, readout: Readout, logged: dict[str, float], round_: Round | None = None) -> None:
        """Write one epoch of a method, or a frame within one. Its clusters get the ids of the categories."""
        run, embedding = self.run, readout.embedding
        previous = self.category if self._named and self.full else None
        self.category_of = name_clusters(readout.clusters, run.labels, self.k, previous, self._estimate.apart)
        self._named = True
        category = np.where(run.labels >= 0, run.labels, self.category_of[readout.clusters])
        prototypes = None if readout.prototypes is None else readout.prototypes[np.argsort(self.category_of)]
        if self.full and round_ is not None:
            write_arrays(run.path / layout.round_file(int(epoch)), asdict(round_))
        self.write(epoch, embedding, category, logged, prototypes)

    def as_before(self, category: np.ndarray) -> np.ndarray:
        """With the novel categories numbered like those of the run that this one corrects, if there is such a run."""
        if not (self._named and self.full):
            return category
        return np.asarray(
            name_clusters(category, self.run.labels, self.k, self.category, self._estimate.apart)[category]
        )

    def write(
        self,
        epoch: float,
        embedding: np.ndarray,
        category: np.ndarray,
        logged: dict[str, float],
        prototypes: np.ndarray | None = None,
    ) -> None:
        """Write an epoch's map and then its measures, which mark it as complete."""
        run, self.category = self.run, category
        if prototypes is None:
            prototypes = normalise(group_means(embedding, category, self.k))
        scores, collapse = measure(run, embedding, category, prototypes)
        self.measures = {"epoch": epoch, **scores, **collapse.measures, **logged}

        if self.full:
            mapped = embedding[run.images["mapped"].to_numpy()]
            sampled = embedding[even_sample(len(embedding), _DOTS_PER_EPOCH // self.k)]
            self.positions = tsne.next_frame(mapped, self.positions)
            snapshot = layout.Snapshot(
                category=category.astype(np.int16),
                positions=self.positions,
                prototype_positions=tsne.prototype_positions(prototypes, mapped, self.positions),
                prototype_cosines=(prototypes @ prototypes.T).astype(np.float16),
                class_cosines=collapse.cosines.astype(np.float16),
                dots=(sampled @ prototypes.T).astype(np.float16),
            )
            write_arrays(run.path / layout.snapshot_file(epoch), asdict(snapshot))
        write_json(run.path / layout.measures_file(epoch), self.measures)

    @property
    def numbers(self) -> dict[str, float]:
        """The latest measures that are single numbers."""
        return {name: value for name, value in self.measures.items() if isinstance(value, int | float)}

    def plain_model(self, embedding: np.ndarray) -> CategoryModel:
        """For an embedding that no network of ours made."""
        return CategoryModel(self.category, self.run.labels, embedding, embedding, seed=self.run.settings["seed"])

    def finish(
        self,
        model: CategoryModel,
        rule: str,
        weights: bytes | None = None,
        training: Training | None = None,
        start: ReviewState | None = None,
    ) -> None:
        """Write the model, and the result that review starts from. The summary goes last: it marks the run finished."""
        run, category = self.run, self.category
        start = start or ReviewState.unreviewed(run.index, self.names, run.labels, category)
        if self.full:
            write_model(run.path, model, weights, training)
            model = run.store.model("")  # As stored, which is how every later step will see it.
            start = start.solved(model)
            write_arrays(run.path / layout.LABELS, start.to_arrays())
        table = start.table(unit(quantise(model.embedding))).drop(columns=["confidence", "checked"])
        write_bytes(run.path / layout.PREDICTIONS, to_csv(table, for_excel=False))
        summary = {
            "method": run.method,
            "k": run.k,
            "k_estimated": bool(self._estimate.evidence),
            "k_range": self._estimate.range,
            "prediction_rule": rule,
            "images": len(category),
            "labelled": int(start.given.sum()),
            "skipped": len(run.manifest.skipped),
            "fingerprint": run.manifest.fingerprint,
            **{name: value for name, value in self.measures.items() if not isinstance(value, list)},
        }
        if run.has_truth and not self.full:  # `compare` needs the embedding for this, and only a full run keeps it.
            clusters = common_clusters(unit(quantise(model.embedding)), run.labels, run.k)
            summary["common_per_class"] = _score(run, clusters, np.zeros(len(run.manifest.classes), bool), self.k)[0][
                "per_class"
            ]
        if (effects := model.site_effects) is not None:
            summary |= {"sites_moved": effects.moved, "sites_obstacle": effects.obstacle}
        with promote_preview(run, start):
            write_json(run.path / layout.SUMMARY, summary)


def record_untrained(
    folder: Path, dataset: Dataset, model: CategoryModel, rule: str, on_epoch: OnEpoch | None = None
) -> None:
    """Finish a run with a model that `fit` made, as its only epoch."""
    assert model.estimate is not None
    recorder = Recorder(folder, dataset, model.estimate)
    recorder.write(0, normalise(model.embedding), recorder.as_before(model.category), {})
    if on_epoch:
        on_epoch(recorder.numbers)
    recorder.finish(replace(model, category=recorder.category), rule, NO_WEIGHTS)


def measure(
    run: Run, embedding: np.ndarray, category: np.ndarray, prototypes: np.ndarray
) -> tuple[dict[str, Any], Collapse]:
    """Accuracy and collapse. Without a truth there is no accuracy, and the categories stand in for the classes."""
    k = len(prototypes)
    if not run.has_truth:
        ids = np.arange(k)
        collapse = measure_collapse(embedding, category, ids <= run.labels.max(), prototypes, ids)
        return dict.fromkeys(SCORES), collapse
    is_old = np.arange(len(run.manifest.classes)) < run.manifest.old
    scores, prototype_of = _score(run, category, is_old, k)
    return scores, measure_collapse(embedding, run.truth, is_old, prototypes, prototype_of)


def _score(run: Run, category: np.ndarray, is_old: np.ndarray, k: int) -> tuple[dict[str, Any], np.ndarray]:
    """Accuracy on the unlabelled images, and the category matched to each class."""
    truth, predicted = run.truth[run.scored], category[run.scored]
    result = accuracy(truth, predicted, is_old, k)
    scores = {
        "all": result.all,
        "old": result.old,
        "new": result.new,
        "by_name": by_name(truth, predicted, run.manifest.classes, run.manifest.known),
        "balanced": result.balanced,
        "per_class": [None if np.isnan(value) else round(float(value), 5) for value in result.per_class],
        "class_of": result.class_of.tolist(),
    }
    if "shortcut" in run.extras:
        correct, kind = result.class_of[predicted] == truth, run.extras["shortcut"].to_numpy()[run.scored]
        scores |= {name: mean_or_none(correct[kind == name]) for name in ("agrees", "conflicts")}
    category_of = np.full(len(is_old), -1)
    category_of[result.class_of[result.class_of >= 0]] = np.flatnonzero(result.class_of >= 0)
    return scores, category_of
