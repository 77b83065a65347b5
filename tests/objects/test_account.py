"""For every input, what was found is used or left out, and each reason is true."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gcd_core
from gcd_core.data.source import Source
from gcd_core.workflows.plan import plan
from tests.objects.scenes import SIZE, detection, megadetector
from tests.objects.test_formats import as_csv, voc
from tests.support import TINY

PLACES = {"sound": (20, 10, 60, 40), "a box off its frame": (300, 10, 20, 20), "a box of no size": (20, 10, 0, 40)}
FRAMES = ["sound", "damaged", "gone"]


def shares(box):
    return [value / side for value, side in zip(box, SIZE * 2, strict=True)]


def as_coco(drawn):
    marks = [{"image_id": name, "bbox": box} for name in drawn for box in drawn[name]]
    return {"x.json": {"images": [{"id": name, "file_name": name} for name in drawn], "annotations": marks}}


def as_text(line):
    return lambda drawn: {name.replace("jpg", "txt"): "\n".join(line(*box) for box in drawn[name]) for name in drawn}


def as_label_studio(drawn):
    def region(at, box):
        return {
            "id": str(at),
            "value": dict(zip(("x", "y", "width", "height"), 100 * np.array(shares(box)), strict=True)),
        }

    return {
        "x.json": [
            {
                "data": {"image": name},
                "annotations": [{"result": [region(*each) for each in enumerate(drawn[name], 1)]}],
            }
            for name in drawn
        ]
    }


def as_cvat(drawn):
    box = '<box xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format
    each = (
        f'<image name="{name}">{"".join(box(x, y, x + w, y + h) for x, y, w, h in drawn[name])}</image>'
        for name in drawn
    )
    return {"x.xml": f"<annotations>{''.join(each)}</annotations>"}


WRITERS = {
    "COCO": as_coco,
    "CVAT": as_cvat,
    "Label Studio": as_label_studio,
    "YOLO": as_text(lambda x, y, w, h: "0 {} {} {} {}".format(*shares((x + w / 2, y + h / 2, w, h)))),
    "KITTI": as_text(lambda x, y, w, h: f"fox 0 0 0 {x} {y} {x + w} {y + h}" + " 0" * 7),
    "MegaDetector": lambda drawn: {
        "x.json": megadetector([{"file": name, "detections": list(map(detection, drawn[name]))} for name in drawn])
    },
    "SpeciesNet": lambda drawn: {
        "x.json": {
            "predictions": [{"filepath": name, "detections": list(map(detection, drawn[name]))} for name in drawn]
        }
    },
    "FiftyOne": lambda drawn: {
        "x.json": {
            "classes": None,
            "labels": {name: [{"label": "", "bounding_box": shares(box)} for box in drawn[name]] for name in drawn},
        }
    },
    "Datumaro": lambda drawn: {
        "x.json": {
            "categories": {"label": {"labels": []}},
            "items": [
                {"id": name, "annotations": [{"type": "bbox", "bbox": box, "attributes": {}} for box in drawn[name]]}
                for name in drawn
            ],
        }
    },
    "labelme": lambda drawn: {
        f"{name}.json": {
            "imagePath": name,
            "shapes": [{"label": "", "points": [(x, y), (x + w, y + h)]} for x, y, w, h in drawn[name]],
        }
        for name in drawn
    },
    "Pascal VOC": lambda drawn: {
        name.replace("jpg", "xml"): voc(name, *(("fox", x + 1, y + 1, x + w, y + h) for x, y, w, h in drawn[name]))
        for name in drawn
    },
    "Camtrap DP": lambda drawn: {
        "observations.csv": as_csv(
            ("mediaID", "bboxX", "bboxY", "bboxWidth", "bboxHeight"),
            *((name, *shares(box)) for name in drawn for box in drawn[name]),
        ),
        "media.csv": as_csv(("mediaID", "filePath"), *((name, name) for name in drawn)),
    },
}
TABLES = {
    "t.csv": lambda table, path: table.to_csv(path, index=False, sep=";"),
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
    "t.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "t.parquet": lambda table, path: table.to_parquet(path),
}


def write_card(folder, rng):
    """Returns each frame's fate. Beside the frames lie a video, a note and a hidden file."""
    folder.mkdir()
    fates = {f"f{at}.jpg": "sound" if at < 3 else str(rng.choice(FRAMES)) for at in range(rng.integers(5, 12))}
    for name in (name for name, fate in fates.items() if fate != "gone"):
        Image.fromarray(rng.integers(256, size=(*SIZE[::-1], 3), dtype=np.uint8)).save(folder / name)
        if fates[name] == "damaged":
            (folder / name).write_bytes((folder / name).read_bytes()[: rng.choice([0, 30, 900])])
    for name in ("film.avi", "notes.docx", ".DS_Store"):
        (folder / name).write_text("x")
    return fates


def assert_adds_up(count, fates):
    """`fates` has "sound", or the start of the reason, for each thing that was written."""
    assert (count.found, count.used + sum(count.left_out.values())) == (fates.total(),) * 2
    assert count.used == fates["sound"]
    for start in fates.keys() - {"sound"}:
        assert sum(times for reason, times in count.left_out.items() if reason.startswith(start)) == fates[start]


def files_of(fates):
    return Counter([*(fate for fate in fates.values() if fate != "gone"), "a video", "not a JPEG", "hidden"])


@pytest.mark.parametrize("cut", [True, False])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("format", WRITERS)
def test_boxes_add_up(format, seed, cut, tmp_path):
    rng = np.random.default_rng(seed)
    fates = write_card(tmp_path / "card", rng)
    kinds = {name: ["sound", *map(str, rng.choice(list(PLACES), rng.integers(4)))] for name in fates}
    (tmp_path / "boxes").mkdir()
    for name, content in WRITERS[format]({name: [PLACES[kind] for kind in kinds[name]] for name in kinds}).items():
        (tmp_path / "boxes" / name).write_text(content if isinstance(content, str) else json.dumps(content))
    dataset = Source(str(tmp_path / "card"), boxes=str(tmp_path / "boxes")).load(cut=cut)
    files, boxes = dataset.counts
    assert (files.found, files.used) == (files_of(fates).total(), files_of(fates)["sound"])
    assert boxes.found == sum(map(len, kinds.values())) == boxes.used + sum(boxes.left_out.values())
    assert boxes.used == len(dataset) == sum(kinds[name].count("sound") for name in fates if fates[name] == "sound")
    assert boxes.left_out.get("no such image", 0) == sum(len(kinds[name]) for name in fates if fates[name] == "gone")
    for reason in PLACES.keys() - {"sound"}:
        among = [
            sum(kinds[name].count(reason) for name in fates if fates[name] in own)
            for own in (["sound"], ["sound", "damaged"])
        ]
        assert among[0] <= boxes.left_out.get(reason, 0) <= among[1]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", TABLES)
def test_rows_add_up(name, seed, tmp_path):
    fates = write_card(tmp_path / "card", np.random.default_rng(seed))
    TABLES[name](pd.DataFrame({"image": list(fates), "label": "fox"}), tmp_path / name)
    files, rows = Source(str(tmp_path / "card"), str(tmp_path / name)).load().counts
    reasons = {"sound": "sound", "damaged": "its image was left out", "gone": "it names none"}
    assert_adds_up(rows, Counter(map(reasons.get, fates.values())))
    assert (files.found, files.used, files.left_out["a video"]) == (
        files_of(fates).total(),
        files_of(fates)["sound"],
        1,
    )


def test_the_dry_run_the_run_and_a_batch_give_the_account(tmp_path):
    sound = list(write_card(tmp_path / "card", np.random.default_rng(0)).values()).count("sound")
    run = gcd_core.discover(tmp_path / "card", **TINY)
    planned = plan(Source(str(tmp_path / "card")), [TINY], lambda *_: None)
    assert planned["account"] == [count.model_dump() for count in run.manifest.account]
    assert planned["reading"][-1] == run.manifest.reading[-1] and f"{sound} used" in planned["reading"][-1]
    Image.new("RGB", SIZE).save(tmp_path / "card/later.png")
    (count,) = gcd_core.add(run, tmp_path / "card").manifest.account
    assert (count.used, count.left_out["the run has this photo already, or has excluded it"]) == (1, sound)
    assert count.found == run.manifest.account[0].found + 1 == 1 + sum(count.left_out.values())
