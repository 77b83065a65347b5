"""What a column's heading says about it."""

import re
from enum import IntEnum

_IMAGE = "(image|img|file|path|photo|picture|media|frame|row)"
_LABEL_TIERS = (
    "labels?|labelname|classlabel",
    "class|classes|classname",
    "category|categories|categoryname",
    "species|taxon|target|tag|klasse|kategorie|classe|clase|etiqueta|étiquette",
    "(species|taxon|scientific)name",
    "(common|vernacular)name|choice|annotation|diagnosis|breed|.*annotationcategory",
    ".*(label|species)",
)
GUESS = (
    "pred|predicted|prediction|classified|detected|guess|suggestion|top1"
    "|(pred|predicted|prediction|auto|ai|ml|model|machine|cv|suggested|top1)(label|class|category|species|taxon)(name)?"
)
CONFIDENCE = (
    "(pred|predicted|prediction|model|classification|label|class|top1)?(conf|confidence|prob|probability|score)"
)
SPECIES = "species|(species|taxon|scientific)name|taxon"
COMMON_NAME = "(common|vernacular)name"
PLACE = "(site|camera|cam|station|trap|deployment|location|plate|well|scanner|batch|session)(id|name|no|number)?"
SEQUENCE = "(seq|sequence|burst|event|visit|track|trigger)(id|name|no|number)?"
MOMENT = "timestamp|datetime(original)?|(capture|captured|creation)(time|date|at)|date(captured|taken)|taken"
RANKS = "kingdom|phylum|order|family|genus"
FOLDER = "(relative|rel|sub|image|file)?(path|folder|dir|directory)(name|path)?"


class Naming(IntEnum):
    """How surely a heading says that its column names the images."""

    LABEL = -1
    SILENT = 0
    LOOSELY = 1
    PLAINLY = 2


def naming(heading: str) -> Naming:
    word = squeezed(heading)
    if re.fullmatch(f"(full|relative|rel)?{_IMAGE}+s?(name|id|url|number|index)?", word):
        return Naming.PLAINLY
    if label_tier(heading) is not None or matches(GUESS, heading):
        return Naming.LABEL
    return Naming.LOOSELY if re.search(f"{_IMAGE}|^(id|name)$", word) else Naming.SILENT


def label_tier(heading: str) -> int | None:
    """0 for `label`, and higher the less surely a heading means the label."""
    if matches(GUESS, heading):
        return None
    return next((tier for tier, pattern in enumerate(_LABEL_TIERS) if matches(pattern, heading)), None)


def matches(pattern: str, heading: str) -> bool:
    """Ignoring case, punctuation and anything in brackets."""
    return re.fullmatch(pattern, squeezed(heading)) is not None


def squeezed(heading: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", heading.casefold())
