"""What each kind of step does to the labels and the grouping. The result follows by `ReviewState.solved`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gcd_core.cluster.geometry import majority
from gcd_core.cluster.hierarchy import regrouped
from gcd_core.cluster.model import CategoryModel
from gcd_core.cluster.neighbours import neighbours
from gcd_core.errors import GCDError
from gcd_core.review.labels import FLAGS, ReviewState
from gcd_core.support import limits
from gcd_core.support.labels import is_placeholder, more_placeholders, tidy_name

Edit = dict[str, Any]
"""`id`, `action` and its arguments. docs/reference/run-folder.md lists them."""
Models = Callable[[str], CategoryModel]
"""Gives a refinement's model, or the run's own for ""."""

ABOUT_IMAGES = ("answer", "unsure", "exclude")


def apply(state: ReviewState, edit: Edit, models: Models) -> ReviewState:
    rows, typical = state.rows(edit.get("images", ())), state.rows(edit.get("typical", ()))
    match edit["action"]:
        case "answer" if "typical" in edit:  # Exceptions. Those images stand for the group that is left.
            typical = typical[state.label[typical] < 0]
            return answer(replace(state, label=put(state.label, typical, state.group[typical])), edit["answers"])
        case "answer":
            return _follow(answer(state, edit["answers"]), state.rows(edit["answers"]), models(state.refinement))
        case "unsure":
            return replace(state, unsure=put(state.unsure, rows, True))
        case "exclude":
            return replace(state, excluded=put(state.excluded, rows, True))
        case "rename":
            return _with_exemplars(rename(state, edit["category"], edit["name"]), [edit["category"]], typical)
        case "merge":
            return _merge(state, edit["category"], edit["into"], edit.get("name"), typical)
        case "split":
            return _split(state, rows, edit["name"], typical)
        case "check":
            earlier = state.drawn * ((state.checked | state.unsure) & edit["adds"])
            drawn = put(earlier, rows, earlier.max() + 1 + np.arange(len(rows)))
            return replace(state, drawn=drawn, unsure=put(state.unsure, rows, False))
        case "cut":
            return _cut(state, edit["k"], models(state.refinement))
        case "refine":
            model = models(edit["folder"])
            name_of = taught_classes(state, model)
            name_of[list(map(int, edit["heirs"]))] = state.label[state.rows(edit["heirs"].values())]
            return replace(transfer(state, model.category, name_of), refinement=edit["folder"], cut=None)
    raise KeyError(edit["action"])


def images_of(edit: Edit) -> list[str]:
    """Those that a step is about."""
    return list(edit.get("answers") or edit.get("images") or edit.get("typical") or ())


def steps_since_draw(state: ReviewState, steps: Sequence[Edit]) -> int:
    """The steps that have changed the result since the last spot check was drawn, and are no part of it."""
    drawn, count = set(state.images[state.drawn > 0]), 0
    for step in reversed(steps if drawn else ()):
        if step["action"] == "check":
            break
        images = step.get("answers") or step.get("images")
        count += step["action"] != "rename" and not (images and drawn.issuperset(images))
    return count


def transfer(
    state: ReviewState, cluster: np.ndarray, name_of: np.ndarray, images: pd.Index | None = None
) -> ReviewState:
    """Carry the labels over to another grouping: a cut, a refinement, a preview's full run, or a run with more images.

    `cluster` has each image's new cluster, and `name_of` each cluster's category, or -1. Such a cluster takes the
    number of a nameless group that it was mostly in, or else a new one. Labels that disagree with their new group
    spread. `images` are those of the new grouping, if they are others.
    """
    if images is not None:
        source = state.images.get_indexer(images)
        blanks = dict.fromkeys(FLAGS, False) | {"label": -1, "group": -1, "drawn": 0, "assigned": 0}
        blanks |= {"margin": 0, "confidence": 0}
        moved: dict[str, Any] = {name: put(getattr(state, name)[source], source < 0, blanks[name]) for name in blanks}
        state = replace(state, images=images, **moved)
    ids, before = name_of.copy(), majority(cluster, state.group, len(name_of)).clip(0)
    free = (
        {at for at, name in enumerate(state.names) if is_placeholder(name)} - state.retired - set(state.label.tolist())
    )
    for each in np.argsort(-np.bincount(cluster, minlength=len(ids)), kind="stable"):
        if ids[each] < 0 and before[each] in free:
            ids[each] = before[each]
            free.remove(before[each])
    fresh = np.flatnonzero(ids < 0)
    ids[fresh] = len(state.names) + np.arange(len(fresh))
    group, names = ids[cluster], [*state.names, *more_placeholders(state.names, len(fresh))]
    spreads = state.spreads | ((state.label >= 0) & (state.label != group))
    return replace(state, group=group, names=names, spreads=spreads, follows=np.zeros_like(spreads))


def taught_classes(state: ReviewState, model: CategoryModel) -> np.ndarray:
    """Map each class that a model was trained on to its majority user label, and its other categories to -1."""
    return majority(model.labels, state.label, model.category.max() + 1)


def heirs(state: ReviewState, model: CategoryModel) -> dict[str, str]:
    """For each of a retraining's new clusters whose images mostly have one name now, an image with that label.

    Retraining often cuts a piece off a named category, and its images should not lose their name for that.
    """
    found, labels = {}, state.training_labels
    for cluster in range(model.labels.max() + 1, model.category.max() + 1):
        counts = np.bincount(state.assigned[model.category == cluster], minlength=1)
        if counts.argmax() in labels and counts.max() > counts.sum() / 2:
            found[str(cluster)] = state.images[(labels == counts.argmax()).argmax()]
    return found


def answer(state: ReviewState, answers: Mapping[str, str]) -> ReviewState:
    state, targets = with_names(state, answers.values())
    rows = state.rows(answers)
    return place(replace(state, spreads=put(state.spreads, rows, True)), rows, targets)


def with_names(state: ReviewState, names: Iterable[str]) -> tuple[ReviewState, np.ndarray]:
    """A state that has a category for each of the names, and those categories."""
    names, ids = list(names), {}
    for name in dict.fromkeys(names):
        if (index := state.find(name)) is None:
            state, index = rename(state, len(state.names), name), len(state.names)
        ids[name] = index
    return state, np.array([ids[name] for name in names])


def place(state: ReviewState, rows: np.ndarray, targets: np.ndarray | int) -> ReviewState:
    values = {"label": targets, "checked": True, "excluded": False, "unsure": False, "follows": False}
    changed: dict[str, Any] = {name: put(getattr(state, name), rows, value) for name, value in values.items()}
    return replace(state, **changed)


def rename(state: ReviewState, index: int, name: str) -> ReviewState:
    """Name a category, or the next one. Another with that name gives it up if it has no images."""
    name, retired = tidy_name(name), state.retired
    for other, taken in enumerate(state.names):
        if taken == name and other != index and other not in retired:
            if (np.where(state.label >= 0, state.label, state.group)[~state.excluded] == other).any():
                raise GCDError(f"There is already a category named '{name}'. Merge the two, or choose another name.")
            retired |= {other}
    if index == len(state.names) and index - len(retired) >= 2 * limits.CATEGORIES:
        raise GCDError(f"A run holds up to {2 * limits.CATEGORIES:,} names. Merge some categories.")
    return replace(state, names=[*state.names[:index], name, *state.names[index + 1 :]], retired=retired)


def put(values: np.ndarray, rows: np.ndarray, new: Any) -> np.ndarray:
    changed = values.copy()
    changed[rows] = new
    return changed


def _follow(state: ReviewState, answered: np.ndarray, model: CategoryModel) -> ReviewState:
    """Exemplars hold a merged or split group together until it has a name. Then each takes its nearest answer's.

    So one answer names the whole group, and contrary ones divide it, in any order.
    """
    label, follows, spreads = state.label.copy(), state.follows.copy(), state.spreads.copy()
    candidates = state.exemplars & (follows | (label == state.group))
    for index in np.intersect1d(state.group[answered], state.group[candidates]):
        if index >= state.known and is_placeholder(state.names[index]):
            rows = np.flatnonzero(candidates & (state.group == index))
            answers = np.flatnonzero(state.checked & ~state.excluded & (state.group == index))
            label[rows] = label[answers[neighbours(model.points[rows], model.points[answers], 1)[0][:, 0]]]
            follows[rows] = spreads[rows] = True
    return replace(state, label=label, follows=follows, spreads=spreads)


def _with_exemplars(state: ReviewState, categories: Sequence[int], typical: np.ndarray) -> ReviewState:
    """Those of the `typical` images that are in a category stand for it, unless others do already."""
    bare = np.setdiff1d(categories, state.evidence.label)
    rows = typical[np.isin(state.group[typical], bare) & (state.label[typical] < 0) & ~state.excluded[typical]]
    return replace(state, label=put(state.label, rows, state.group[rows]), follows=put(state.follows, rows, False))


def _merge(state: ReviewState, source: int, target: int, name: str | None, typical: np.ndarray) -> ReviewState:
    if source == target:
        raise GCDError("A category cannot be merged into itself. Choose another.")
    if source < state.known <= target:  # A known class keeps its id.
        source, target = target, source
    state = _with_exemplars(state, [source, target], typical)
    group, label = (np.where(ids == source, target, ids) for ids in (state.group, state.label))
    state = replace(state, group=group, label=label, retired=state.retired | {source})
    return state if name is None else rename(state, target, name)


def _split(state: ReviewState, rows: np.ndarray, name: str, typical: np.ndarray) -> ReviewState:
    index, label = len(state.names), np.where((state.given | state.checked)[rows], len(state.names), -1)
    state = replace(
        rename(state, index, name),
        group=put(state.group, rows, index),
        label=put(state.label, rows, label),
        excluded=put(state.excluded, rows, False),
    )
    return _with_exemplars(state, [index], typical)


def _cut(state: ReviewState, k: int, model: CategoryModel) -> ReviewState:
    if not 1 <= k <= (finest := min(model.tree.leaves, limits.CATEGORIES)):
        raise GCDError(f"The run's tree has no cut at {k!r}. Use 1 to {finest}.")
    return replace(transfer(state, *regrouped(model.tree, model.k, k, state.group, state.training_labels)), cut=k)
