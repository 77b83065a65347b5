"""Shapes, rows and names as each tool means them, on a frame of 200 × 100 pixels."""

import json
import struct
import unicodedata

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask

import gcd_core
from gcd_core import GCDError, Review
from gcd_core.data import images
from gcd_core.data.boxes.yolo_rows import Layout
from gcd_core.data.source import Source
from gcd_core.export import detections
from tests.objects.scenes import detection, megadetector
from tests.objects.test_formats import CATEGORIES, FOX, IMAGES, LABELLED, OWL, REGIONS, UPLOADS, YOLO, found, tasks
from tests.support import TINY

_MASK = np.zeros((100, 200), np.uint8, order="F")
_MASK[10:50, 20:80] = 1
_RUNS = {"size": [100, 200], "counts": mask.encode(_MASK)["counts"].decode()}
COCO_SHAPES = {
    "turned": {"bbox": [30, 0, 40, 60], "attributes": {"occluded": False, "rotation": 90.0}},
    "drawn backwards": {"bbox": [80, 50, -60, -40]},
    "an outline alone": {"bbox": [], "segmentation": [[20, 10, 80, 20, 30, 50]]},
    "an outline and a box of zeros": {"bbox": [0, 0, 0, 0], "segmentation": [[20, 10, 80, 20, 30, 50]]},
    "CVAT's mask": {
        "bbox": FOX,
        "iscrowd": 1,
        "segmentation": _RUNS,
        "attributes": {"occluded": False, "rotation": 30},
    },
    "a mask alone": {"segmentation": _RUNS},
    "keypoints alone": {"keypoints": [20, 10, 2, 0, 0, 0, 80, 50, 1]},
}
CVAT_SHAPES = [
    '<box label="fox" xtl="30" ytl="0" xbr="70" ybr="60" rotation="90"/>',
    '<ellipse label="fox" cx="50" cy="30" rx="20" ry="30" rotation="270"/>',
    '<mask label="fox" left="20" top="10" width="60" height="40" rle="0"/>',
    '<skeleton label="fox"><points points="20,10"/><points points="80,50"/></skeleton>',
]


def coco(*annotations, images=IMAGES, categories=CATEGORIES):
    marks = [{"image_id": 7, "category_id": 3} | each for each in annotations]
    return {"x.json": {"images": images, "categories": categories, "annotations": marks}}


def boxes(dataset):
    return [each[1:] for each in found(dataset)]


@pytest.mark.parametrize("name", COCO_SHAPES)
def test_any_shape_in_coco_gets_the_box_around_it(load, name):
    assert boxes(load(coco(COCO_SHAPES[name], {"bbox": OWL, "category_id": 1}))) == [(FOX, "fox"), (OWL, "owl")]


@pytest.mark.parametrize("shape", CVAT_SHAPES)
def test_any_shape_in_cvat_gets_the_box_around_it(load, shape):
    owl = '<box label="owl" source="auto" xtl="100" ytl="50" xbr="150" ybr="75"/>'
    text = f'<annotations><image name="a.jpg">{shape}{owl}{shape.replace("fox", "elk")}</image></annotations>'
    assert boxes(load({"x.xml": text})) == [(FOX, "fox"), (OWL, ""), (FOX, "elk")]


def test_labelmes_own_files(load):
    shapes = [
        {"label": "fox", "points": [[80, 50], [20, 10]]},
        {"label": "owl", "points": [[50, 50], [53, 54]], "shape_type": "circle"},
    ]
    assert boxes(load({"": None, "a.json": {"imagePath": "..\\frames\\a.jpg", "shapes": shapes}})) == [
        (FOX, "fox"),
        ((45, 45, 10, 10), "owl"),
    ]


@pytest.mark.parametrize(
    "guess", [{"conf": 0.9}, {"confidence": "0.9"}, {"attributes": {"score": 0.9}}, {"checked": False, "score": 0}]
)
def test_a_models_box_has_no_label(load, guess):
    dataset = load(coco({"bbox": FOX, **guess}, {"bbox": OWL, "category_id": 1, "conf": 0.1}))
    assert (boxes(dataset), dataset.items[0].extras["detected"]) == ([(FOX, "")], "fox")


@pytest.mark.parametrize("seed", range(60))
def test_yolos_rows_are_told_apart_without_settings(seed):
    rng, rows, places = np.random.default_rng(seed), [], []
    kind, extra, count = seed % 5, seed // 5 % 4, rng.choice([3, 4, 5, 12, 17])
    for _ in range(20):
        size = rng.uniform(0.05, 0.6, 2)
        corner = rng.uniform(0, 1 - size)
        box, points = [*corner + size / 2, *size], corner + size * rng.random((count, 2))
        turns = (
            np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 30)))
            if seed % 2
            else np.arange(count + 1) * 2 * np.pi / (count + 1) + rng.random()
        )
        outline = corner + size * (1 + np.column_stack([np.cos(turns), np.sin(turns)])) / 2
        thirds = [rng.integers(1, 3, count), rng.random(count)]
        shapes = [
            box,
            outline.ravel(),
            [*box, *points.ravel()],
            *([*box, *np.column_stack([points, each]).ravel()] for each in thirds),
        ]
        rows.append(
            [
                *map(float, shapes[kind]),
                *[rng.uniform(0.3, 0.99)] * (extra % 2),
                *[float(rng.integers(1, 9))] * (extra // 2),
            ]
        )
        places.append([*outline.min(axis=0), *np.ptp(outline, axis=0)] if kind == 1 else [*corner, *size])
    parsed = list(map(Layout.of(rows, None).parse, rows))
    np.testing.assert_allclose([each.place for each in parsed], places)
    assert {(each.score is not None, each.track is not None) for each in parsed} == {(extra % 2 == 1, extra > 1)}


def test_data_yaml_is_followed_and_a_stray_one_is_not(load, tmp_path):
    files = {
        "project/pose.yaml": "path: ../sets/zoo\ntrain: [images/train]\nnames: [fox, owl]\nkpt_shape: [1, 2]",
        "sets/zoo/labels/train/a.txt": YOLO.replace("\n", " 0.9 0.9\n"),
        "project/runs/labels/b.txt": YOLO,
        "sets/coco.yaml": "path: coco\ntrain: train2017.txt\nnames: [person, bicycle]",
    }
    assert boxes(load(files)) == [(FOX, "fox"), (OWL, "owl")]
    (tmp_path / "boxes/sets/zoo/labels/train/a.txt").write_text(YOLO)
    assert Source(str(tmp_path / "frames"), boxes=str(tmp_path / "boxes/sets/zoo/labels")).load().known == ["0", "1"]


def test_class_names_in_a_code_page(load, tmp_path):
    load({"": None, "a.txt": YOLO})
    (tmp_path / "boxes/classes.txt").write_text("山羌\n石虎\n", "cp950")
    assert load({"": None}, encoding="cp950").known == ["山羌", "石虎"]


def test_label_studios_regions(load):
    """A note repeats its region. The two people agree on the owl alone."""
    first, _ = tasks(UPLOADS)
    results = [each | {"id": str(at)} for at, each in enumerate(first["annotations"][0]["result"])]
    note = results[0] | {"value": {**REGIONS[0], "rectanglelabels": [], "text": ["limps"]}}
    other = [results[0] | {"value": REGIONS[0] | {"x": 11, "rectanglelabels": ["dog"]}}, results[1]]
    first["annotations"] = [{"result": other, "completed_by": 1}, {"result": [*results, note], "completed_by": 2}]
    dataset = load({"x.json": [first]}, as_class=("owl",))
    assert [box for box, _ in boxes(dataset)] == [FOX, OWL] and "fox" not in dataset.known
    assert {item.extras.get("disputed") for item in dataset.items} == {"dog | fox", None}
    weak = [{"value": region | {"score": score}} for region, score in zip(REGIONS, (0.9, 0.05), strict=True)]
    assert boxes(load({"x.json": [{"data": first["data"], "predictions": [{"result": weak}]}]})) == [(FOX, "")]


def test_camtrap_dps_probabilities_people_and_events(load):
    rows = [
        "media_ID,event_ID,Observation Type,scientificName,classificationMethod,classificationProbability,"
        "bbox_x,bbox_y,bbox_width,bbox_height",
        ",e,animal,Vulpes vulpes,human,,,,,",
        "m1,e,animal,,machine,0.9,0.1,0.1,0.3,0.4",
        "m1,e,human,Homo sapiens,machine,0.9,0.5,0.5,0.25,0.25",
        "m2,f,animal,,machine,0.05,0.5,0.5,0.25,0.25",
    ]
    files = LABELLED["Camtrap DP"] | {"observations.csv": "\n".join(rows)}
    assert boxes(load(files)) == [(FOX, "Vulpes vulpes"), (OWL, "")]
    for name, text in (("media.csv", "id,file\n1,a.jpg"), ("observations.csv", ""), ("observations.csv", "a,b\n1,2")):
        with pytest.raises(GCDError, match=f"{name} has no rows under"):
            load(files | {name: text})


def test_an_animal_takes_the_species_of_its_frame_or_sequence(load):
    species = {"sequence_level_annotation": True}
    drawn = [{"image_id": image, "category_id": 9, "bbox": FOX} for image in (7, 8)]
    file = coco(
        species,
        *drawn,
        images=[each | {"seq_id": "s"} for each in IMAGES],
        categories=[*CATEGORIES, {"id": 9, "name": "animal"}],
    )
    assert boxes(load(file)) == [(FOX, "fox")] * 2


@pytest.mark.parametrize(
    "info", [None, {"detector": "my_fish_v2.pt"}, {"detector_metadata": {"typical_detection_threshold": None}}]
)
def test_an_unknown_detector_has_the_usual_threshold(load, info):
    file = megadetector([{"file": "a.jpg", "detections": [detection(FOX, 0.2), detection(OWL, 0.19)]}]) | {"info": info}
    assert boxes(load({"x.json": file})) == [(FOX, "")]


def test_speciesnets_guess_goes_to_the_animal(load):
    seen = [detection(FOX) | {"label": "animal"}, detection(OWL) | {"label": "human"}]
    images = [
        {"filepath": "x/frames/a.jpg", "detections": seen, "prediction": "1;mammalia;;;;;red fox"},
        {"filepath": "b.jpg", "failures": ["DETECTOR"]},
    ]
    dataset = load({"x.json": {"predictions": images}})
    assert {item.name: item.extras.get("classified") for item in dataset.items} == {
        "a.jpg#1": "red fox",
        "a.jpg#2": None,
    }
    assert (dataset.known, dataset.frames[1].state) == ([], "failed")


def test_decomposed_accents_a_video_and_a_cut_jpeg_from_card_to_export(tmp_path, load):
    names, whole = (
        [unicodedata.normalize("NFD", "Forêt/a.jpg"), "Lac/b.jpg", "Pré/c.MP4"],
        (tmp_path / "frames/a.jpg").read_bytes(),
    )
    for name, content in zip(names, [whole, (tmp_path / "frames/b.jpg").read_bytes()[:-200], b"film"], strict=True):
        (tmp_path / "card" / name).parent.mkdir(parents=True)
        (tmp_path / "card" / name).write_bytes(content)
    (tmp_path / "md.json").write_text(
        json.dumps(megadetector([{"file": name, "detections": [detection(FOX), detection(OWL)]} for name in names]))
    )
    for boxed, each in (({}, 1), ({"boxes": tmp_path / "md.json"}, 2)):
        review = Review(gcd_core.discover(tmp_path / "card", class_level=0, **boxed, **TINY))
        table = review.counts_by("folder 1").set_index("folder 1")
        assert table.sum(axis=1).tolist() == [each, each, 1] and table["(failed frames)"].tolist() == [0, 0, 1]
        assert "Lac/b.jpg" in review.run.manifest.notes[0]
    review.rename(review.run.state.names[0], "animal")
    file = json.loads(detections.megadetector(review.run))
    assert [each["file"] for each in file["images"]] == names
    assert min(file["classification_categories"].items())[1] not in file["detection_categories"].values()
    assert file["info"]["classifier_metadata"]["typical_classification_threshold"] == 0


@pytest.mark.parametrize("tag", ["MakerNote", "DateTime"])
def test_a_cameras_clock(tag, tmp_path):
    exif = Image.Exif()
    if tag == "DateTime":
        exif[0x0132] = "2024:05:17 06:31:08"
    else:
        exif.get_ifd(0x8769)[0x927C] = struct.pack("<17H", 0xF101, *[0] * 10, 8, 31, 6, 5, 17, 2024)
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    assert images.capture_time(tmp_path / "a.jpg") == "2024-05-17 06:31:08"
