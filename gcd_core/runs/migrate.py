"""Open what formats 1 and 2 stored. Nothing is written here, and nothing else knows their rules.

They stored a log of edits and no result, so the log is replayed. That relies on `review.edits` and on propagation
giving what they gave then, which the formats' fixtures test. Before changing either, copy the old rule into here.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from gcd_core.cluster.geometry import typical_rows, unit
from gcd_core.cluster.model import EMBEDDING, FEATURES, CategoryModel
from gcd_core.cluster.space import Space
from gcd_core.data.source import Earlier
from gcd_core.review import edits
from gcd_core.review.edits import Edit, Models, put
from gcd_core.review.labels import ReviewState
from gcd_core.runs import format as layout
from gcd_core.runs.folder import RunFolder
from gcd_core.support.files import read_arrays, read_json
from gcd_core.support.labels import is_placeholder

_DISCOVERER, _CARRIED = "discoverer.npz", "carried.npz"


def begun_earlier(folder: Path) -> Earlier | None:
    """If the folder holds a run or a sweep of an earlier format, how that read its input."""
    for name in (layout.MANIFEST, layout.SWEEP):
        with suppress(OSError, ValueError, KeyError, TypeError):  # Claiming the folder explains any damage.
            manifest = read_json(folder / name)
            if manifest["format"] < 4:
                skipped = frozenset(image for image, _ in manifest.get("skipped", ()))
                return Earlier(manifest["format"], skipped, [*manifest.get("known", ()), *manifest.get("classes", ())])
    return None


def model(run: RunFolder, refinement: str) -> CategoryModel:
    folder = run.model_folder(refinement)
    own = read_arrays(folder, _DISCOVERER) if (folder / _DISCOVERER).exists() else {}
    rule = "nearest centre" if run.manifest.format == 1 else "classifier"
    own |= {
        "rule": np.array("point vote" if own or run.manifest.added else rule),
        "seed": np.array(run.settings["seed"]),
        "calibration": np.array([-3.1, 3.2, 3.4, 1.55]),
    }
    own["labels"] = run.training(refinement).labels if refinement else run.labels
    if refinement:
        own |= read_arrays(run.path, FEATURES if run.has(FEATURES) else EMBEDDING)
        own["features"] = own["vectors"]
    if "points" in own:  # The frozen coordinates were the last of these.
        width = sum(len(own[f"mean_{at}"]) for at in range(len(own["weights"])))
        own |= {"frozen": own["points"][:, -width:], "trained": np.array(own["points"].shape[1] > width)}
    loaded = CategoryModel.load(folder, own)
    if loaded.space is None or own["frozen"].any():
        return loaded
    # With no share, the frozen coordinates were all zero. The first backbone's features give them again.
    space = Space(loaded.space.whitenings[:1], np.ones(1), frozen_share=0, trained=True)
    return replace(loaded, space=space, frozen=space.frozen([unit(loaded.features)]), stored=loaded.tree.to_arrays())


def replayed(run: RunFolder, log: Sequence[Edit], models: Models) -> ReviewState:
    """The state after these edits, with its result."""
    category = run.array(EMBEDDING, "category").astype(np.int64)
    state = ReviewState.unreviewed(run.index, run.names, run.labels, category)
    if run.has(_CARRIED):
        carried = read_arrays(run.path, _CARRIED)
        label = np.where(carried["said"], category, -1)
        state = replace(state, label=label, checked=carried["checked"], unsure=carried["unsure"])
    for at, edit in enumerate(log):
        if "images" in edit:
            edit = edit | {"images": [image for image in edit["images"] if image in state.images]}
        if edit["action"] == "check":
            edit = edit | {"adds": not edits.steps_since_draw(state, log[:at])}
        state = _apply(run, state, edit, models)
    return state.solved(models(state.refinement))


def _apply(run: RunFolder, state: ReviewState, edit: Edit, models: Models) -> ReviewState:
    action, rows = edit["action"], state.rows(edit.get("images", ()))
    if action == "vouch":
        return _vouch(state, edit["names"])
    if action == "move":
        return edits.place(state, rows, edit["into"])
    if action == "split" and edit.get("placed"):
        return edits.place(edits.rename(state, len(state.names), edit["name"]), rows, len(state.names))
    if action == "answer" and "typical" not in edit:
        return _answer(state, edit["answers"])
    if action in ("rename", "merge", "split") and "typical" not in edit:  # Format 1 left the choice to the reader.
        free, embedding = (state.label < 0) & ~state.excluded, unit(run.array(EMBEDDING, "vectors"))
        parts = [np.flatnonzero(free & (state.group == edit[key])) for key in ("category", "into") if key in edit]
        typical = [typical_rows(embedding, part) for part in parts or [np.sort(rows)]]
        edit = edit | {"typical": state.images[np.concatenate(typical)]}
    return edits.apply(state, edit, models)


def _answer(state: ReviewState, answers: Mapping[str, str]) -> ReviewState:
    """An answer took a whole nameless group along, if that had exemplars."""
    label, group, named = state.label.copy(), state.group.copy(), state.named
    state, targets = edits.with_names(state, answers.values())
    for index, target in dict(zip(group[state.rows(answers)].tolist(), targets.tolist(), strict=True)).items():
        if not named[index] and index in label:
            label[label == index], group[group == index] = target, target
    return edits.answer(replace(state, label=label, group=group), answers)


def _vouch(state: ReviewState, names: Mapping[str, str]) -> ReviewState:
    """Exemplars from a preview. A category that all its exemplars leave for one other goes with them.

    So does a nameless one that has most of a name's exemplars.
    """
    (result, targets), rows = edits.with_names(state, names.values()), state.rows(names)
    label, group = put(state.label, rows, targets), state.group.copy()
    for target in np.unique(targets).tolist():
        own = rows[targets == target]
        for earlier in set(state.label[own].tolist()) - {-1} - set(label.tolist()):
            group[group == earlier] = target
            if earlier < state.known <= target:  # A known class keeps its id, under the new name.
                group[group == target], label[label == target] = earlier, earlier
                renamed = [*result.names[:earlier], result.names[target], *result.names[earlier + 1 :]]
                result, target = replace(result, names=renamed, retired=result.retired | {target}), earlier
        home = int(np.bincount(group[own]).argmax())
        if home >= state.known and is_placeholder(result.names[home]) and set(label[group == home]) <= {-1, target}:
            group[group == home] = target
    return replace(result, label=label, group=group, spreads=put(state.spreads, rows, ~state.given[rows]))
