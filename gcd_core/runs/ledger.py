"""All that a person has said about a run, keyed by image, and what each kind of edit adds to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from gcd_core.cluster.geometry import typical_rows
from gcd_core.cluster.linkage import regrouped
from gcd_core.cluster.spreading import Evidence
from gcd_core.errors import GCDError
from gcd_core.runs.categories import EXCLUDED, Categories
from gcd_core.runs.model import StoredModel
from gcd_core.support import limits
from gcd_core.support.labels import folded, is_placeholder, more_placeholders, tidy_name

Edit = dict[str, Any]
"""`id`, `action` and its arguments. docs/run-folder.md lists them."""


class Stored(Protocol):
    """What edits need of their run."""

    @property
    def embedding(self) -> np.ndarray: ...
    def model_after(self, refinement: str) -> StoredModel: ...


@dataclass(frozen=True)
class Ledger:
    """The arrays have one entry per image. The result is `group`, overruled by `said`, with the answers spread."""

    images: pd.Index
    names: list[str]
    known: int
    labelled: np.ndarray
    group: np.ndarray
    """The category that the model, a cut of its tree, a merge or a split put it in."""
    said: np.ndarray
    """The category that it stands for, by a label, an answer, or as typical of one that was named; else -1."""
    checked: np.ndarray
    spreads: np.ndarray
    """Whether it may move other images. The model has already taken the given labels into account."""
    excluded: np.ndarray
    unsure: np.ndarray
    drawn: np.ndarray
    """Its turn in the current spot check, from 1; else 0."""
    since_check: int = 0
    """Edits that are no part of the spot check, made after it was drawn."""
    merged: frozenset[int] = field(default_factory=frozenset)
    refinement: str = ""
    """The latest retraining, or nothing for the run's own model."""
    cut: int | None = None

    @classmethod
    def starting(cls, model: Categories, carried: Mapping[str, np.ndarray]) -> "Ledger":
        """`carried` is what was said of the run that this one adds images to."""
        nothing = np.zeros_like(model.labelled)
        return cls(
            images=model.images,
            names=model.names,
            known=model.known,
            labelled=model.labelled,
            group=model.category,
            said=np.where(carried.get("said", model.labelled), model.category, -1),
            checked=carried.get("checked", nothing),
            spreads=nothing,
            excluded=nothing,
            unsure=carried.get("unsure", nothing),
            drawn=nothing.astype(np.int64),
        )

    @property
    def evidence(self) -> np.ndarray:
        return np.where(self.excluded, -1, self.said)

    @cached_property
    def to_spread(self) -> Evidence:
        named = np.array([index < self.known or not is_placeholder(name) for index, name in enumerate(self.names)])
        named[self.said[self.checked]] = True  # A person may know a category by its number.
        return Evidence(self.group, self.evidence, self.spreads, named)

    @property
    def lessons(self) -> np.ndarray:
        """The evidence without the spot check, which could not judge a model that had learned from it."""
        return np.where(self.drawn > 0, -1, self.evidence)

    def categories(self, spread: np.ndarray | None = None) -> Categories:
        category = np.where(self.said >= 0, self.said, self.group if spread is None else spread)
        category[self.excluded] = EXCLUDED
        return Categories(self.names, self.known, category, self.images, self.labelled, self.checked)

    def find(self, name: str) -> int | None:
        """The category with this name, or else with one that differs only in letter case and spacing."""
        live = [index for index in range(len(self.names)) if index not in self.merged]
        exact, loose = tidy_name(name), folded(name)
        matches = [index for index in live if self.names[index] == exact]
        return next(iter(matches or [index for index in live if folded(self.names[index]) == loose]), None)

    def rows(self, images: Iterable[str]) -> np.ndarray:
        images = list(images)
        rows = np.asarray(self.images.get_indexer(images))
        if not images:
            raise GCDError("No image of this run was chosen. Select at least one.")
        if rows.min() < 0:
            raise GCDError(
                f"This run has no image named '{images[rows.argmin()]}'. Names are those of its predictions table, "
                f"such as '{self.images[0]}'."
            )
        return rows

    def after(self, edit: Edit, run: Stored) -> "Ledger":
        """Only answers about the drawn images leave a spot check up to date."""
        changed = self._changed(edit, run)
        images = edit.get("answers") or edit.get("images")
        if edit["action"] in ("check", "rename") or (images and changed.drawn[self._known_rows(images)].all()):
            return changed
        return replace(changed, since_check=self.since_check + 1)

    def _changed(self, edit: Edit, run: Stored) -> "Ledger":
        match edit["action"]:
            case "answer":
                return self._answered(edit["answers"], edit.get("typical"))
            case "vouch":
                return self._stood_for(edit["names"])
            case "unsure":
                return replace(self, unsure=_with(self.unsure, self.rows(edit["images"]), True))
            case "exclude":
                return replace(self, excluded=_with(self.excluded, self._known_rows(edit["images"]), True))
            case "move":
                return self._placed(self._known_rows(edit["images"]), self._live(edit["into"]))
            case "rename":
                index = self._live(edit["category"])
                return self._named(index, edit["name"])._vouched([index], edit, run)
            case "merge":
                return self._merged(edit, run)
            case "split":
                return self._split(edit, run)
            case "check":
                return self._with_check(self.rows(edit["images"]))
            case "cut":
                return self._recut(edit["k"], run)
            case "refine":
                return self._refined(edit["folder"], edit["heirs"], run)
        raise KeyError(edit["action"])

    def _answered(self, answers: Mapping[str, str], typical: list[str] | None) -> "Ledger":
        """With `typical`, the answers are exceptions, and those images stand for the groups that they leave."""
        ledger, rows, targets = self._with_names(answers)
        said, group = self.said.copy(), self.group.copy()
        if typical is not None:
            said = np.where(self.images.isin(typical) & (said < 0), group, said)
        else:  # A nameless category that a person has shaped takes its name whole.
            for index, target in dict(zip(group[rows].tolist(), targets.tolist(), strict=True)).items():
                if not self.to_spread.named[index] and index in said:
                    said[said == index], group[group == index] = target, target
        return replace(ledger, said=said, group=group, spreads=_with(self.spreads, rows, True))._placed(rows, targets)

    def _with_names(self, names: Mapping[str, str]) -> tuple["Ledger", np.ndarray, np.ndarray]:
        """A ledger that has a category for each image's name, the images' rows, and those categories."""
        ledger, rows, ids = self, self.rows(names), {}
        for name in dict.fromkeys(names.values()):
            if (index := ledger.find(name)) is None:
                ledger, index = ledger._named(len(ledger.names), name), len(ledger.names)
            ids[name] = index
        return ledger, rows, np.array([ids[name] for name in names.values()])

    def _stood_for(self, names: Mapping[str, str]) -> "Ledger":
        """These images stand for their names, though no one checked them. It is how a preview's names carry over.

        A category that all its stand-ins leave for one other goes with them. So does a nameless one that has most of
        a name's stand-ins.
        """
        ledger, rows, targets = self._with_names(names)
        said, group = _with(self.said, rows, targets), self.group.copy()
        for target in np.unique(targets).tolist():
            own = rows[targets == target]
            for earlier in set(self.said[own].tolist()) - {-1} - set(said.tolist()):
                group[group == earlier] = target
                if earlier < self.known <= target:  # A known class keeps its place, under the new name.
                    name = ledger.names[target]
                    group[group == target], said[said == target] = earlier, earlier
                    renamed = [*ledger.names[:earlier], name, *ledger.names[earlier + 1 :]]
                    ledger, target = replace(ledger, names=renamed, merged=ledger.merged | {target}), earlier
            home = int(np.bincount(group[own]).argmax())
            if home >= self.known and is_placeholder(ledger.names[home]) and set(said[group == home]) <= {-1, target}:
                group[group == home] = target
        return replace(ledger, said=said, group=group, spreads=_with(self.spreads, rows, ~self.labelled[rows]))

    def _placed(self, rows: np.ndarray, targets: np.ndarray | int) -> "Ledger":
        return replace(
            self,
            said=_with(self.said, rows, targets),
            checked=_with(self.checked, rows, True),
            excluded=_with(self.excluded, rows, False),
            unsure=_with(self.unsure, rows, False),
        )

    def _named(self, index: int, name: str) -> "Ledger":
        """Name a category, or the next one. Another with that name gives it up if it has no images."""
        name, merged = tidy_name(name), self.merged
        for other, taken in enumerate(self.names):
            if taken == name and other != index and other not in merged:
                if (self.categories().category == other).any():
                    raise GCDError(
                        f"There is already a category named '{name}'. Merge the two, or choose another name."
                    )
                merged |= {other}
        if index == len(self.names) and index - len(merged) >= 2 * limits.CATEGORIES:
            raise GCDError(f"A run holds up to {2 * limits.CATEGORIES:,} names. Merge some categories.")
        return replace(self, names=[*self.names[:index], name, *self.names[index + 1 :]], merged=merged)

    def _vouched(self, categories: Sequence[int], edit: Edit, run: Stored) -> "Ledger":
        """Let a few typical images stand for each category that has no other, so that it outlasts any regrouping."""
        said = self.said.copy()
        for index in categories:
            if not (self.evidence == index).any():
                members = (self.group == index) & (said < 0) & ~self.excluded
                if "typical" in edit:  # Chosen when the edit was made, among those that answers had left in it.
                    said[members & self.images.isin(edit["typical"])] = index
                else:
                    said[typical_rows(run.embedding, np.flatnonzero(members))] = index
        return replace(self, said=said)

    def _merged(self, edit: Edit, run: Stored) -> "Ledger":
        source, target = self._live(edit["category"]), self._live(edit["into"])
        if source == target:
            raise GCDError("A category cannot be merged into itself. Choose another.")
        if source < self.known <= target:
            source, target = target, source
        ledger = self._vouched([source, target], edit, run)
        group, said = (np.where(ids == source, target, ids) for ids in (ledger.group, ledger.said))
        ledger = replace(ledger, group=group, said=said, merged=self.merged | {source})
        return ledger._named(target, edit["name"]) if "name" in edit else ledger

    def _split(self, edit: Edit, run: Stored) -> "Ledger":
        rows, index = self._known_rows(edit["images"]), len(self.names)
        ledger = self._named(index, edit["name"])
        if edit.get("placed"):
            return ledger._placed(rows, index)
        vouched_for = (self.labelled | self.checked)[rows]
        return replace(
            ledger,
            group=_with(self.group, rows, index),
            said=_with(self.said, rows, np.where(vouched_for, index, -1)),
            excluded=_with(self.excluded, rows, False),
        )._vouched([index], edit, run)

    def _with_check(self, rows: np.ndarray) -> "Ledger":
        """The new draw adds to the last, if nothing else has changed since."""
        earlier = self.drawn * ((self.checked | self.unsure) & (self.since_check == 0))
        return replace(
            self,
            drawn=_with(earlier, rows, earlier.max() + 1 + np.arange(len(rows))),
            unsure=_with(self.unsure, rows, False),
            since_check=0,
        )

    def _recut(self, k: int, run: Stored) -> "Ledger":
        model = run.model_after(self.refinement)
        tree, own = model.tree, model.own_cut
        if not isinstance(k, int) or not 1 <= k <= min(tree.leaves, limits.CATEGORIES):
            raise GCDError(f"The run's tree has no cut at {k!r}. Use 1 to {min(tree.leaves, limits.CATEGORIES)}.")
        return replace(self._regrouped(*regrouped(tree, own, k, self.group, self.lessons)), cut=k)

    def _refined(self, folder: str, heirs: Mapping[str, str], run: Stored) -> "Ledger":
        """Each class that the retraining was taught is now what most of its teachers are said to be.

        Each cluster among the `heirs` is what its image is said to be.
        """
        model = run.model_after(folder)
        taught, name_of = model.training.labels, np.full(model.training.k, -1)
        for label in range(taught.max() + 1):
            said = self.said[(taught == label) & (self.said >= 0)]
            name_of[label] = np.bincount(said).argmax() if len(said) else -1
        for cluster, image in heirs.items():
            name_of[int(cluster)] = self.said[self.images.get_loc(image)]
        return replace(self._regrouped(model.category, name_of), refinement=folder, cut=None)

    def _regrouped(self, cluster: np.ndarray, name_of: np.ndarray) -> "Ledger":
        """A cluster with no name takes the number of a nameless group that it was mostly in, or else a new one."""
        ids, vouched = name_of.copy(), set(self.said.tolist())
        free = {at for at, name in enumerate(self.names) if is_placeholder(name)} - self.merged - vouched
        for each in np.argsort(-np.bincount(cluster, minlength=len(ids)), kind="stable"):
            before = int(np.bincount(self.group[cluster == each], minlength=1).argmax())
            if ids[each] < 0 and before in free:
                ids[each] = before
                free.remove(before)
        fresh = np.flatnonzero(ids < 0)
        ids[fresh] = len(self.names) + np.arange(len(fresh))
        group, names = ids[cluster], [*self.names, *more_placeholders(self.names, len(fresh))]
        spreads = self.spreads | ((self.said >= 0) & (self.said != group))
        return replace(self, group=group, names=names, spreads=spreads)

    def _known_rows(self, images: Iterable[str]) -> np.ndarray:
        """As format 1 read a list: names that the run lacks are passed over."""
        return self.rows(image for image in images if image in self.images)

    def _live(self, category: int) -> int:
        if category in self.merged or not 0 <= category < len(self.names):
            raise GCDError("That category no longer exists; another tab may have merged it. Choose again.")
        return category


def _with(values: np.ndarray, rows: np.ndarray, new: Any) -> np.ndarray:
    changed = values.copy()
    changed[rows] = new
    return changed
