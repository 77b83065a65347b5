"""Every format of boxes, each describing the same fox and owl in a frame of 200 × 100 pixels."""

import csv
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from gcd_core import GCDError
from gcd_core.data import crops
from gcd_core.data.boxes import listing
from gcd_core.data.source import Source
from tests.objects.scenes import SIZE, detection, megadetector
from tests.support import contents

FOX, OWL = (20, 10, 60, 40), (100, 50, 50, 25)
IMAGES = [{"id": 7, "file_name": "a.jpg", "width": 200, "height": 100}, {"id": 8, "file_name": "b.jpg"}]
CATEGORIES = [{"id": 0, "name": "empty"}, {"id": 3, "name": "fox"}, {"id": 1, "name": "owl"}]
ANNOTATIONS = [{"image_id": 7, "category_id": 3, "bbox": FOX}, {"image_id": 7, "category_id": 1, "bbox": OWL}]
REGIONS = [
    {"x": 10, "y": 10, "width": 30, "height": 40, "rectanglelabels": ["fox"]},
    {"x": 50, "y": 50, "width": 25, "height": 25, "rectanglelabels": ["owl"]},
]
UPLOADS = ("/data/upload/3/0a1b2c3d-a.jpg", "/data/upload/3/4e5f6a7b-b.jpg")
YOLO = "0 0.25 0.3 0.3 0.4\n1 0.625 0.625 0.25 0.25\n"


def voc(name, *objects):
    ends = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    boxes = "".join(
        f"<object><name>{own[0]}</name><bndbox>{ends.format(*own[1:])}</bndbox></object>" for own in objects
    )
    size = "<size><width>200</width><height>100</height></size>"
    return f"<annotation><filename>{name}</filename>{size}{boxes}</annotation>"


def tasks(names, regions=REGIONS):
    size = {"original_width": 200, "original_height": 100}
    results = [[size | {"value": region} for region in regions], []]
    return [
        {"data": {"image": name}, "annotations": [{"result": result}]}
        for name, result in zip(names, results, strict=True)
    ]


def as_csv(*rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


LABELLED = {
    "COCO": {"x.JSON": {"images": IMAGES, "categories": CATEGORIES, "annotations": ANNOTATIONS}},
    "COCO of larger frames": {
        "x.json": {
            "images": [IMAGES[0] | {"width": 400, "height": 200}, IMAGES[1]],
            "categories": CATEGORIES,
            "annotations": [each | {"bbox": [2 * value for value in each["bbox"]]} for each in ANNOTATIONS],
        }
    },
    "COCO Camera Traps": {
        "x.json": {
            "images": [{"id": name, "file_name": f"{name}.jpg", "location": "north"} for name in "ab"],
            "categories": CATEGORIES,
            "annotations": [
                {"id": "1", "image_id": "a", "category_id": 3, "bbox": FOX},
                {"id": "2", "image_id": "a", "category_id": 1, "bbox_relative": [0.5, 0.5, 0.25, 0.25]},
                {"id": "3", "image_id": "b", "category_id": 0},
            ],
        }
    },
    "YOLO": {"data.yaml": "train: C:/elsewhere\nnames: [fox, owl]", "labels/a.txt": YOLO},
    "YOLO with classes.txt": {"classes.txt": "fox\r\nowl\r\n", "a.txt": YOLO, "b.txt": ""},
    "YOLO polygons": {
        "data.yaml": "names: {0: fox, 1: owl}",
        "a.txt": "0 0.1 0.1 0.4 0.2 0.2 0.5\n1 0.5 0.5 0.75 0.5 0.75 0.75 0.5 0.75",
    },
    "Pascal VOC": {
        "": None,
        "a.xml": voc("a.jpg", ("fox", 21, 11, 80, 50), ("owl", 101, 51, 150, 75)),
        "b.xml": voc("b.jpg"),
    },
    "Camtrap DP": {
        "observations.csv": "mediaID,observationType,scientificName,bboxX,bboxY,bboxWidth,bboxHeight\n"
        ",animal,fox,,,,\nm1,animal,fox,0.1,0.1,0.3,0.4\nm1,animal,owl,0.5,0.5,0.25,0.25\nm2,blank,NA,NA,NA,NA,NA",
        "media.csv": "mediaID,deploymentID,filePath,fileName\nm1,d,https://example.org/1,a.jpg\nm2,d,https://example.org/2,b.jpg",
    },
    "Label Studio": {"x.json": tasks(UPLOADS)},
    "Label Studio with no suffixes": {"x.json": tasks(("/a", "/b"))},
    "Label Studio's JSON-MIN": {
        "x.json": [
            {"image": UPLOADS[0], "label": REGIONS, "annotation_id": 1},
            {"image": UPLOADS[1], "annotation_id": 10},
            {"image": UPLOADS[1], "label": REGIONS, "annotation_id": 2},
        ]
    },
    "Label Studio's CSV": {
        "x.csv": as_csv(("annotation_id", "image", "label"), (1, UPLOADS[0], json.dumps(REGIONS)), (2, UPLOADS[1], ""))
    },
}
DETECTED = {
    "MegaDetector": {
        "x.json": megadetector(
            [
                {"file": "a.jpg", "failure": None, "detections": [detection(FOX), detection(OWL, 0.2)]},
                {"file": "b.jpg", "detections": [detection(FOX, 0.19), detection(OWL, category="9")]},
            ]
        )
    },
    "COCO results": {
        "x.json": [
            {"image_id": name, "category_id": 1, "bbox": box, "score": score}
            for name, box, score in (("a", FOX, 0.9), ("a", OWL, 0.25), ("b", FOX, 0.24))
        ]
    },
    "YOLO, confidence last": {"": None, "a.txt": YOLO.replace("\n", " 0.9\n"), "b.txt": "0 0.5 0.5 0.2 0.2 0.1"},
    "YOLO, confidence second": {"": None, "a.txt": "0 0.9 0.25 0.3 0.3 0.4\n1 0.95 0.625 0.625 0.25 0.25"},
}


def found(dataset):
    return sorted((item.name, tuple(item.source.box), item.label) for item in dataset.items)


def states(dataset):
    return {frame.name: frame.state for frame in dataset.frames}


@pytest.mark.parametrize("name", [*LABELLED, *DETECTED])
def test_every_format_gives_the_same_boxes(load, name):
    dataset = load((LABELLED | DETECTED)[name])
    labels = ("fox", "owl") if name in LABELLED else ("", "")
    assert found(dataset) == [("a.jpg#1", FOX, labels[0]), ("a.jpg#2", OWL, labels[1])]
    assert (states(dataset), dataset.skipped) == ({"a.jpg": "boxes", "b.jpg": "empty"}, [])
    assert "Kept 2 boxes in 1 frame. Empty frames: 1. Failed: 0." in dataset.account


@pytest.mark.parametrize(
    ("info", "given", "kept"),
    [
        ({}, None, 4),
        ({"detector": "md_v5a.0.0.pt"}, None, 4),
        ({"detector": "md_v4.1.0.pb"}, None, 1),
        ({"detector": "md_v1000.0.0-redwood.pt"}, None, 3),
        ({"detector": "md_v4.1.0.pb", "detector_metadata": {"typical_detection_threshold": 0.5}}, None, 2),
        ({"detector": "md_v4.1.0.pb"}, 0, 5),
    ],
)
def test_the_threshold_is_the_detectors_own_unless_it_is_given(load, info, given, kept):
    detections = [detection((10 * at, 0, 9, 9), score) for at, score in enumerate((0.1, 0.2, 0.3, 0.5, 0.8))]
    dataset = load({"x.json": megadetector([{"file": "a.jpg", "detections": detections}], **info)}, box_threshold=given)
    assert sorted(item.name for item in dataset.items) == [f"a.jpg#{number}" for number in range(6 - kept, 6)]
    assert states(dataset)["b.jpg"] == "unlisted"


def test_bad_boxes_are_listed_and_the_rest_go_on(load, tmp_path):
    (tmp_path / "frames/c.jpg").write_bytes((tmp_path / "frames/a.jpg").read_bytes()[:20])
    places = [(-0.001, 90, 30, 30), (250, 10, 20, 20), (10, 10, 0, 20), (10, 10, float("nan"), 20), (10, 10, -5, -5)]
    images = [
        {"file": "a.jpg", "detections": list(map(detection, places))},
        {"file": "b.jpg", "failure": "Failure image access", "detections": None},
        *({"file": name, "detections": [detection(FOX)]} for name in ("c.jpg", "gone.jpg")),
    ]
    dataset = load({"x.json": megadetector(images)})
    assert found(dataset) == [("a.jpg#1", (0, 90, 30, 10), "")]
    why = dict(dataset.skipped)
    assert [why.pop(f"a.jpg#{number}") for number in range(2, 6)] == ["a box off its frame", *["a box of no size"] * 3]
    assert (sorted(why), "no such image" in why["gone.jpg"]) == (["b.jpg", "c.jpg", "gone.jpg"], True)
    assert "Kept 1 box in 1 frame. Empty frames: 0. Failed: 2." in dataset.account


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ({"x.json": "{"}, {}, "could not be read"),
        ({"x.json": {"cats": 3}}, {}, "MegaDetector, SpeciesNet, COCO"),
        ({"x.json": megadetector([{"file": "z.jpg", "detections": [detection(FOX)]}])}, {}, "names none of the images"),
        ({"": None, "a.txt": "7 0.94 12 44 132 37"}, {}, "fractions of the frame"),
        ({"observations.csv": LABELLED["Camtrap DP"]["observations.csv"]}, {}, "media.csv"),
        (DETECTED["MegaDetector"], {"box_threshold": 0.95}, "leaves no box"),
        (DETECTED["MegaDetector"], {"box_threshold": 20}, "from 0 to 1"),
    ],
)
def test_refusals_name_the_cause(load, files, options, cause):
    with pytest.raises(GCDError, match=cause):
        load(files, **options)


def test_a_turned_rectangle_gets_the_box_around_it(load):
    """60 × 20 pixels, turned a quarter clockwise about (100, 10)."""
    region = {"x": 50, "y": 10, "width": 30, "height": 20, "rotation": 90}
    assert found(load({"x.json": tasks(UPLOADS, [region])}))[0][1] == (80, 10, 20, 60)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["COCO, upright", "COCO, with the stored size", "MegaDetector"])
def test_boxes_are_right_under_every_exif_orientation(load, tmp_path, kind, orientation):
    stored, exif = Image.new("RGB", SIZE), Image.Exif()
    stored.paste("white", (20, 10, 80, 50))
    exif[0x0112] = orientation
    stored.save(tmp_path / "frames/c.png", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "frames/c.png"))
    as_stored = {"MegaDetector": orientation in (2, 4, 5, 7), "COCO, upright": False}.get(kind, orientation > 4)
    seen = stored if as_stored else upright
    left, top, right, bottom = seen.getbbox()
    box = (left, top, right - left, bottom - top)
    file = megadetector([{"file": "c.png", "detections": [detection(box, size=seen.size)]}])
    if kind != "MegaDetector":
        image = {"id": 1, "file_name": "c.png", "width": seen.width, "height": seen.height}
        file = {"images": [image], "annotations": [{"image_id": 1, "bbox": box}]}
    (item,) = load({"x.json": file}).items
    assert (item.source.box.corners, np.asarray(item.source()).min()) == (upright.getbbox(), 255)


def test_a_frame_is_decoded_once_and_nothing_is_written_beside_it(scenes, monkeypatch):
    decoded, before, decode = [], contents(scenes), crops.load_frame
    for module in (crops, listing):
        monkeypatch.setattr(module, "load_frame", lambda path: decoded.append(path) or decode(path))
    source = Source(str(scenes / "frames"), boxes=str(scenes / "detections.json"), class_level=0)
    assert (len(source.load(cut=False)), decoded) == (48, [])
    assert {item.source().size for item in source.load().items} == {(40, 40)}
    assert (len(decoded), len(set(decoded)), contents(scenes)) == (24, 24, before)
