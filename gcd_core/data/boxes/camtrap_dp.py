"""Camtrap DP, whose boxes are rows of observations.csv."""

from collections import defaultdict
from pathlib import Path

from gcd_core.data.boxes.records import BoxFile, Entry, Mark, four_numbers
from gcd_core.data.tables import sheets
from gcd_core.errors import GCDError

Row = dict[str, str]
"""Its headings are in lower case, without punctuation."""
_MISSING = ("", "NA", "NaN", "nan")
_OF_OBSERVATIONS = ("eventid", "count", "lifestage", "sex", "behavior")


def read(path: Path, encoding: str | None) -> BoxFile:
    """Where a person has drawn boxes on a frame, a model's are left out."""
    observations = _table(path, encoding, "mediaID", "bboxX", "bboxY", "bboxWidth", "bboxHeight")
    entries, of_event = _media(path.parent, encoding), defaultdict[str, set[str]](set)
    found, events = BoxFile("Camtrap DP", []), dict[str, str]()
    for row in observations:
        kind, name = row.get("observationtype", "").lower(), row.get("scientificname", "")
        method, score = row.get("classificationmethod", "").lower(), row.get("classificationprobability", "")
        by_model = method == "machine" or bool(score and not method)
        if not row["mediaid"]:
            found.left_out["its row names no image"] += bool(row["bboxx"])
            of_event[row.get("eventid", "")] |= {name} if name and not by_model else set()
            continue
        entry = entries.setdefault(row["mediaid"], Entry([row["mediaid"]] * 2))
        entry.unboxed &= kind != "blank"
        events[row["mediaid"]] = row.get("eventid", "")
        if not row["bboxx"]:
            entry.say(name, by_model)
            continue
        place = four_numbers(row[f"bbox{part}"].replace(",", ".") for part in ("x", "y", "width", "height"))
        name = "person" if kind == "human" and (by_model or not name) else name or kind
        confidence = float(score.replace(",", ".")) if score and by_model else None
        columns = {heading: row[heading] for heading in _OF_OBSERVATIONS if row.get(heading)}
        entry.marks.append(Mark(place, name, confidence, by_model=by_model, columns=columns))
    for media, entry in entries.items():
        by_people = [mark for mark in entry.marks if not mark.by_model] or entry.marks
        found.left_out["a person drew boxes on its frame"] += len(entry.marks) - len(by_people)
        entry.marks = by_people
        entry.species = entry.species or (of_event[events[media]] if events.get(media) else set())
        found.entries.append(entry)
    return found


def _media(folder: Path, encoding: str | None) -> dict[str, Entry]:
    if not (folder / "media.csv").is_file():
        raise GCDError(
            f"Camtrap DP names its images in media.csv, and {folder} has none. Put it beside the observations."
        )
    places, entries = {}, {}
    if (folder / "deployments.csv").is_file():
        rows = _table(folder / "deployments.csv", encoding, "deploymentID")
        places = {row["deploymentid"]: {"locationName": row.get("locationname", "")} for row in rows}
    for row in _table(folder / "media.csv", encoding, "mediaID", "filePath"):
        columns = {"deploymentID": row.get("deploymentid", ""), "timestamp": row.get("timestamp", "")}
        columns |= places.get(columns["deploymentID"], {})
        entries[row["mediaid"]] = Entry([row["filepath"], row.get("filename", "")], columns=columns, unboxed=True)
    return entries


def _table(path: Path, encoding: str | None, *headings: str) -> list[Row]:
    rows = sheets.records(path, encoding, headings[0])
    for heading in (each for each in headings if not rows or each.lower() not in rows[0]):
        raise GCDError(
            f"{path} has no rows under a heading '{heading}', which Camtrap DP requires. "
            "Restore the heading, or export the package again."
        )
    return [{name: "" if value in _MISSING else value for name, value in row.items()} for row in rows]
