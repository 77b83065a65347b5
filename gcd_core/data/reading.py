"""The user's choices on how the input is read, and the rule for what is a label.

A label is a name that a person gave or confirmed. A model's guess, a placeholder or a disagreement is none.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gcd_core.support.labels import folded, is_placeholder

CLASSES_OR_PLACES = "Are those classes or places?"
DETECTED, DETECTOR_CONFIDENCE, CLASSIFIED = "detected", "detector confidence", "classified"
"""The columns for what a model said: a detector's class and its confidence, and a classifier's name."""
DISPUTED = "disputed"
"""The column for the names of an image on which people disagree."""
SCORES = ("score", "conf", "confidence")
_NO_LABEL = re.compile(
    r"[-?_. ]+|-1(\.0)?|#?n/?a|nan|null|<na>|tbd|todo|to ?(sort|label|do)|no ?(label|class|id|cv result)|not ?labell?ed"
    r"|unlabell?ed|unknowns?|unk|unsorted|unsure|unidentified|unclassified|unassigned|uncategori[sz]ed|undetermined"
    r"|indet\.?"
)
_PERHAPS_NO_LABEL = re.compile(r"none|others?|misc|new|inbox|test|val")
_MACHINE = re.compile(
    r"(computer ?vision|machine|model|ai|auto(matic|mated)?|cv|classifier|detector|predict(ed|ion)s?)( .*)?"
    r"|(megadetector|speciesnet|deepfaune|yolo).*"
)
_SPLITS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev", "eval", "evaluation"), "val"),
    **dict.fromkeys(("test", "testing", "holdout", "pred", "predict"), "test"),
}
_FILLER = frozenset({"set", "data", "dataset", "split", "images", "image", "imgs", "img", "photos", "pictures", "seg"})
_WRAPPERS = _FILLER | {"labelled", "labeled", "known", "annotated", "sorted", "classes", "raw", "originals"}
_BATCH = re.compile(
    r"(site|cam|camera|trap|station|batch|fold|part|day|week|session|run|plate|trip|dive|deployment) ?(\d+|[a-z]\b).*"
    r"|(19|20)\d\d( ?\d\d){0,2}"
)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Each choice settles what a table or a folder tree leaves open. See docs/reference/data.md."""

    image_column: str | None = None
    label_column: str | None = None
    encoding: str | None = None
    table_folder: tuple[str, ...] = ()
    """The folders in a table's paths that stand for the data."""
    class_level: int | None = None
    """Which folder names the class: 1 is the outermost, -1 the innermost, and 0 none."""
    unlabelled: tuple[str, ...] = ()
    confounder: str | None = None
    """A column or a level of folders that the categories are to ignore. It holds no labels."""
    as_class: tuple[str, ...] = ()
    """Names such as `unknown` that are classes here, and no placeholders."""
    channels: tuple[str, ...] = ()
    """Those of the images' channels that count, by name or by number from 1."""

    def means_no_label(self, name: str) -> bool:
        if folded(name) in map(folded, self.as_class):
            return False
        return says_nothing(name) or folded(name) in map(folded, self.unlabelled)


def says_nothing(name: str) -> bool:
    """Whether it is a placeholder: one that people write for "no label", or the number of a category without a name."""
    return name == "None" or is_placeholder(name) or any(map(_NO_LABEL.fullmatch, _spellings(name)))


def may_say_nothing(name: str) -> bool:
    """Whether it is a placeholder, or a word such as `other` that is a class as often as not."""
    return says_nothing(name) or any(map(_PERHAPS_NO_LABEL.fullmatch, _spellings(name)))


def _spellings(name: str) -> tuple[str, str]:
    return folded(name), folded(re.sub("[-_]", " ", name))


def is_machine(author: str) -> bool:
    return _MACHINE.fullmatch(folded(author.replace("_", " "))) is not None


def score_of(record: Mapping[str, Any]) -> float | None:
    """A model's confidence in an annotation, under any of its usual keys or among the attributes."""
    attributes = record.get("attributes")
    for fields in (record, attributes) if isinstance(attributes, dict) else (record,):
        for name in (each for each in SCORES if each in fields):
            with suppress(TypeError, ValueError):  # People write a confidence as a word, or from 1 to 5.
                if (score := float(fields[name])) <= 1 or name == "score":
                    return score
    return None


def is_models(record: Mapping[str, Any]) -> bool:
    """Whether a model gave an annotation its name, and nobody has confirmed that."""
    attributes = record.get("attributes")
    fields = (attributes if isinstance(attributes, dict) else {}) | dict(record)
    if isinstance(fields.get("checked"), bool):
        return not fields["checked"]
    return score_of(record) is not None or is_machine(str(record.get("source") or ""))


def listed(names: list[str], most: int = 4) -> str:
    """A few names for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + more


def split_of(name: str) -> str | None:
    """ "train", "val" or "test" for names such as `train`, `Training Set`, `val2017` and `test_images`."""
    words = [word for word in re.findall(r"[^\W\d_]+", name.casefold()) if word not in _FILLER]
    return _SPLITS.get(words[0].removesuffix("set")) if len(words) == 1 else None


def is_wrapper(name: str) -> bool:
    """Whether it is a split, or a name such as `images` or `labelled` that says nothing of what the images show."""
    words = re.findall(r"[^\W\d_]+", name.casefold())
    return split_of(name) is not None or (bool(words) and _WRAPPERS.issuperset(words))


def is_batch(name: str) -> bool:
    """Whether it says where or when the images were taken, as `cam2` and `2024-05` do."""
    return _BATCH.fullmatch(re.sub(r"[\W_]+", " ", name.casefold())) is not None
