"""Have other tools write the same boxes in each of their layouts: `python write.py FRAMES OUT`.

It runs in the tools' own environment, and imports nothing of this project. Each layout gets a folder in OUT. One whose
name ends in `-scored` holds a model's output.
"""

import sys
from pathlib import Path

import datumaro as dm
import fiftyone as fo
import numpy as np
import torch
from datumaro.components.annotation import Bbox, Polygon
from ultralytics.data.converter import convert_coco
from ultralytics.engine.results import Results

NAMES = ["fox", "owl"]
BOXES = {"a": [(0, 20, 10, 60, 40), (1, 100, 50, 50, 25)], "b": [(1, 40, 20, 30, 60)], "c": []}
"""For each frame of 200 × 100 pixels: the class, left, top, width and height."""
OF_DATUMARO = (
    *("coco", "coco_instances", "voc", "voc_detection", "yolo", "yolo_ultralytics"),
    *("cvat", "datumaro", "label_me", "kitti_detection"),
)
OF_FIFTYONE = (
    *("COCODetectionDataset", "VOCDetectionDataset", "YOLOv4Dataset", "YOLOv5Dataset"),
    *("KITTIDetectionDataset", "CVATImageDataset", "FiftyOneImageDetectionDataset"),
)


def corners(left, top, width, height):
    return [left, top, left + width, top, left + width, top + height, left, top + height]


def by_datumaro(frames, out):
    def items(shape):
        for name, boxes in BOXES.items():
            media = dm.Image.from_file(str(frames / f"{name}.jpg"), size=(100, 200))
            annotations = [shape(label, box, at) for at, (label, *box) in enumerate(boxes, 1)]
            yield dm.DatasetItem(name, subset="val" if name == "b" else "train", media=media, annotations=annotations)

    shapes = {
        "": (lambda label, box, at: Bbox(*box, label=label, id=at), OF_DATUMARO),
        "-polygons": (lambda label, box, at: Polygon(corners(*box), label=label, id=at), ("coco", "cvat", "datumaro")),
        "-scored": (
            lambda label, box, at: Bbox(*box, label=label, id=at, attributes={"score": 0.9}),
            ("coco_instances", "voc", "datumaro", "kitti_detection"),
        ),
    }
    for suffix, (shape, formats) in shapes.items():
        for format in formats:
            dataset = dm.Dataset.from_iterable(list(items(shape)), categories=NAMES)
            options = {"label_map": "source"} if format.startswith(("voc", "kitti")) else {}
            dataset.export(str(out / f"datumaro-{format}{suffix}"), format, save_media=True, **options)


def by_fiftyone(frames, out):
    for suffix, confidence in (("", None), ("-scored", 0.9)):
        dataset = fo.Dataset()
        for name, boxes in BOXES.items():
            places = [(label, (np.array(box) / [200, 100, 200, 100]).tolist()) for label, *box in boxes]
            found = [fo.Detection(label=NAMES[at], bounding_box=box, confidence=confidence) for at, box in places]
            dataset.add_sample(fo.Sample(str(frames / f"{name}.jpg"), boxes=fo.Detections(detections=found)))
        for format in OF_FIFTYONE:
            if confidence and format.startswith(("VOC", "CVAT")):  # FiftyOne writes no confidence in these.
                continue
            options = {"classes": NAMES, "include_confidence": bool(confidence)} if "YOLO" in format else {}
            place, kind = out / f"fiftyone-{format}{suffix}", getattr(fo.types, format)
            dataset.export(str(place), kind, label_field="boxes", **options)


def by_ultralytics(frames, out):
    """Its results are made by hand, since a detector would need weights. Its own code writes them."""
    for task in ("detect", "segment", "pose", "pose2d", "obb"):
        for suffix, tracked, scored in (("", 0, False), ("-scored", 0, True), ("-tracked-scored", 1, True)):
            folder = out / f"ultralytics-{task}{suffix}"
            for name, boxes in BOXES.items():
                if boxes:
                    result(task, frames / f"{name}.jpg", boxes, tracked).save_txt(folder / f"labels/{name}.txt", scored)
            (folder / "classes.txt").write_text("\n".join(NAMES))
    annotations = out / "fiftyone-COCODetectionDataset"
    convert_coco(str(annotations), str(out / "ultralytics-converted"), cls91to80=False)
    (out / "ultralytics-converted/classes.txt").write_text("\n".join(NAMES))


def result(task, path, boxes, tracked):
    labels, left, top, width, height = torch.tensor(boxes).float().T
    rest = [torch.arange(len(boxes)) + 3.0] * tracked + [torch.full_like(left, 0.9), labels]
    parts = {"boxes": torch.stack([left, top, left + width, top + height, *rest], dim=1)}
    if task == "obb":
        parts = {"obb": torch.stack([left + width / 2, top + height / 2, width, height, 0 * left, *rest], dim=1)}
    if task == "segment":
        parts["masks"] = torch.zeros(len(boxes), 100, 200)
        for mask, (_, x, y, across, down) in zip(parts["masks"], boxes, strict=True):
            mask[y : y + down + 1, x : x + across + 1] = 1  # An outline runs through the middles of its pixels.
    if task.startswith("pose"):
        shares = torch.tensor([[0.5, 0.1], [0.2, 0.4], [0.8, 0.4], [0.3, 0.9], [0.7, 0.9]])
        points = torch.stack([left, top], dim=1)[:, None] + shares * torch.stack([width, height], dim=1)[:, None]
        parts["keypoints"] = points if task == "pose2d" else torch.nn.functional.pad(points, (0, 1), value=0.8)
    return Results(np.zeros((100, 200, 3), np.uint8), str(path), dict(enumerate(NAMES)), **parts)


if __name__ == "__main__":
    for write in (by_datumaro, by_fiftyone, by_ultralytics):
        write(*map(Path, sys.argv[1:]))
