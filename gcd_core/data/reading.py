"""The user's choices on how labels are read, and the names of labels and folders that have a special meaning."""

import re
from dataclasses import dataclass

from gcd_core.support.labels import folded

CLASSES_OR_PLACES = "Are those classes or places?"
_NO_LABEL = frozenset({"unlabelled", "unlabeled"})
_PLACEHOLDER = re.compile(
    r"[-?_.]+|-1(\.0)?|#?n/?a|nan|null|none|<na>|tbd|todo|to ?(sort|label|do)|no ?(label|class|id)|not ?labell?ed"
    r"|unknowns?|unk|unsorted|unsure|unidentified|unclassified|unassigned|uncategori[sz]ed|undetermined|indet\.?"
    r"|others?|misc|new|inbox|test|val"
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
    """Each choice settles what a table or a folder tree leaves open. See docs/data.md."""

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

    def means_no_label(self, name: str) -> bool:
        return name.strip("_- ").casefold() in _NO_LABEL or any(folded(name) == folded(own) for own in self.unlabelled)


def is_placeholder(name: str) -> bool:
    """Whether people often write this for "no label". It may also be a class, so it only earns a warning."""
    return any(_PLACEHOLDER.fullmatch(each) for each in (folded(name), folded(re.sub("[-_]", " ", name))))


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
