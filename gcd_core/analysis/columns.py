"""A run's categories against the user's own columns and folders: which can group them, and whether they follow one."""

import numpy as np
import pandas as pd
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

from gcd_core.cluster.geometry import even_sample
from gcd_core.data import columns, headings
from gcd_core.data.boxes.listing import NO_CLASS
from gcd_core.data.reading import DETECTED, DETECTOR_CONFIDENCE, DISPUTED, says_nothing
from gcd_core.errors import option
from gcd_core.review.labels import ReviewState
from gcd_core.runs.reader import Run
from gcd_core.support.labels import folded

MOST_VALUES = 500
"""A column with more is not offered for grouping, unless it is asked for by name."""
NOT_GIVEN = "(not given)"
FOLLOWS = 0.25
"""The agreement from which the categories are said to follow a column. Chance gives 0, and a perfect match 1."""
_SAMPLE, _FEWEST = 20_000, 20
_DOMINANT = 0.9
_SMALLEST = 5
FRAME_STATES = {"empty": "empty frames", "failed": "failed frames", "unlisted": "frames without boxes"}


def groupable(run: Run) -> list[str]:
    """The columns whose values are shared by several images."""
    most = min(MOST_VALUES, max(2, (len(run.index) + len(run.frame_table)) // 2))
    by_frame = of_frames(run)
    sizes = {name: len({*values, *by_frame.get(name, ())}) for name, values in run.columns.items()}
    return [str(name) for name, size in sizes.items() if 1 < size <= most and name != DETECTOR_CONFIDENCE]


def frame_states(run: Run) -> pd.Series:
    """As the run found them, but a frame whose boxes have all been excluded is empty."""
    frames = run.frame_table
    if frames.empty:
        return frames["state"]
    with_boxes = set(np.array(run.sources, object)[~run.state.excluded])
    return frames["state"].mask((frames["state"] == "boxes") & ~frames["source"].isin(with_boxes), "empty")


def frames_without_boxes(run: Run) -> dict[str, int]:
    states = frame_states(run)
    return {title: int((states == state).sum()) for state, title in FRAME_STATES.items() if (states == state).any()}


def of_frames(run: Run) -> pd.DataFrame:
    own = run.frame_extras
    return columns.with_folders(own.assign(source=own.get("source", run.frame_table["source"])), run.frame_paths)


def guesses(run: Run) -> list[str]:
    """For each image, the name that another model gave it, or an empty text. A classifier outranks a detector."""
    found = pd.Series("", run.extras.index, object)
    for name in sorted(run.extras, key=lambda name: name != DETECTED):
        if headings.matches(headings.GUESS, name):
            own = run.extras[name]
            vague = [each for each in own.unique() if not each or says_nothing(each) or folded(each) in NO_CLASS]
            found = own.mask(own.isin(vague), found)
    return found.tolist()


def agreement(one: np.ndarray, other: np.ndarray) -> float:
    """Adjusted mutual information of two arrays of ids. Chance is measured by a shuffle, which is quick at any size."""
    chance = mutual_info_score(one, np.random.default_rng(0).permutation(other))
    most = (entropy(np.bincount(one)) + entropy(np.bincount(other))) / 2
    return float((mutual_info_score(one, other) - chance) / max(most - chance, 1e-9))


def of_places(run: Run) -> list[str]:
    """The columns that could be confounders: all but those that restate the class."""
    return [name for name in groupable(run) if not _restates_class(run, name)]


def followed(run: Run) -> dict[str, float]:
    """The columns that the model's categories follow, the closest first."""
    state = run.store.start if not run.state.refinement else run.state
    rows = np.flatnonzero(~state.given & ~state.excluded)
    rows, found = rows[even_sample(len(rows), _SAMPLE)], {}
    for name in of_places(run):
        ids, given = pd.factorize(run.columns[name])[0], (run.columns[name] != "").to_numpy()
        own = rows[given[rows]]
        if len(own) >= _FEWEST:
            found[name] = agreement(state.category[own], ids[own])
    return {name: found[name] for name in sorted(found, key=lambda name: -found[name]) if found[name] >= FOLLOWS}


def confounds(extras: pd.DataFrame, state: ReviewState) -> pd.DataFrame:
    """Categories in which nearly every image has one value of a column, though under half of the others do."""
    rows = []
    for column in extras:
        filled = (extras[column] != "").to_numpy() & (state.category >= 0)
        values, category = extras[column][filled], state.category[filled]
        totals = values.value_counts()
        for index, inside in values.groupby(category):
            counts = inside.value_counts()
            value, count = counts.index[0], counts.iloc[0]
            elsewhere = (totals[value] - count) / max(1, len(values) - len(inside))
            enough = len(inside) >= max(_SMALLEST, state.sizes[index] / 2) and len(inside) < len(values)
            if enough and count / len(inside) >= _DOMINANT and elsewhere < 0.5:
                shares = round(100 * count / len(inside)), round(100 * elsewhere)
                rows.append((state.names[index], column, value, *shares))
    return pd.DataFrame(rows, columns=["category", "column", "value", "inside (%)", "elsewhere (%)"])


def _restates_class(run: Run, name: str) -> bool:
    if (
        name == DISPUTED
        or headings.matches(f"{headings.GUESS}|.*annotation(hierarchy|parentcategory)", name)
        or headings.label_tier(name) is not None
        or headings.matches(headings.RANKS, name)
    ):
        return True
    classes, names = (run.truth, run.manifest.classes) if run.has_truth else (run.labels, run.manifest.known)
    said = classes >= 0
    return bool(said.any() and (run.columns[name][said] == np.array(names, object)[classes[said]]).all())


def is_ignored(run: Run, name: str) -> bool:
    if (given := run.manifest.origin.get("confounder")) is None:
        return False
    ignored, named = (columns.sites(run.columns, run.paths, each) for each in (given, name))
    return np.array_equal(ignored, named)


def uncorrected(run: Run) -> str:
    """If the run was told to ignore a column and could not, a sentence that says so and why."""
    if not (obstacle := run.finished and run.summary.get("sites_obstacle")):
        return ""
    return f"Nothing was corrected for '{run.manifest.origin['confounder']}', because {obstacle}."


def warning(run: Run) -> str:
    """What to tell the user of a confounder that stayed, or else of the column that the categories follow most."""
    if sentence := uncorrected(run):
        return sentence
    for name, value in followed(run).items():
        start = f"The categories follow '{name}' (agreement {value:.2f}, where 0 is chance and 1 the same)."
        if is_ignored(run, name):
            return f"{start} They were told to ignore it, so its values may hold different classes. Look at the cards."
        boxes = (
            "" if len(run.frame_table) else f" If the objects are small in their frames, give {option('boxes')} too."
        )
        return (
            f"{start} If that is a place or a batch and not the class, train with {option('confounder', name)}.{boxes}"
        )
    return ""
