"""Images that two reviewers have named differently. Both names are kept until someone answers once more."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from gcd_core.review.edits import Edit
from gcd_core.review.labels import ReviewState

CONFIDENCE = 0.5
"""That of a name which one reviewer gave and another did not."""
Disputes = dict[str, list[str]]
"""For each image: the earlier name, who gave it, and who gave the present one."""


def in_force(state: ReviewState, steps: Sequence[Edit], carried: Disputes) -> Disputes:
    """`carried` are those of the run that this one was added to. Merging the two names settles a dispute too."""
    found = dict(carried)
    for step in steps:
        for image in step.get("answers", {}).keys() & found.keys():
            del found[image]
        found |= step.get("disputes", {})
    rows = state.images.get_indexer(pd.Index(list(found), dtype=object))
    return {
        image: said
        for row, (image, said) in zip(rows, found.items(), strict=True)
        if row >= 0 and not state.excluded[row] and state.find(said[0]) not in (None, state.category[row])
    }


def opened_by(
    answers: Mapping[str, str], by: str, state: ReviewState, steps: Sequence[Edit], old: Disputes
) -> Disputes:
    """The disputes that these answers start. An answer to one of the `old` ones settles it."""
    opened = {}
    for (image, name), row in zip(answers.items(), state.rows(answers), strict=True):
        if state.checked[row] and image not in old and state.find(name) != state.label[row]:
            other = next((_person(step["by"]) for step in reversed(steps) if image in step.get("answers", ())), None)
            if other not in (None, _person(by)):
                opened[image] = [state.names[state.label[row]], str(other), _person(by)]
    return opened


def table(state: ReviewState, disputes: Disputes) -> pd.DataFrame:
    """One row per image, indexed by its row in the run."""
    rows = state.rows(disputes)
    lines = [
        (image, name, said[2], *said[:2])
        for (image, said), name in zip(disputes.items(), state.name_of(rows), strict=True)
    ]
    return pd.DataFrame(lines, rows, ["image", "category", "by", "also called", "also by"])


def _person(by: str) -> str:
    """Reviewers who gave no name cannot be told apart, so they count as one person who corrects an earlier answer."""
    return "" if re.fullmatch("[0-9a-f]{32}", by) else by
