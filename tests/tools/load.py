"""Load this product's exports in other tools, and print what each one saw: `python load.py FRAMES COCO MEGADETECTOR`.

It runs in the tools' own environment. Its last line is JSON: for each tool, every box's file, name and place.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import datumaro as dm
import fiftyone as fo
from megadetector.postprocessing.validate_batch_results import ValidateBatchResultsOptions, validate_batch_results
from PIL import Image
from pycocotools.coco import COCO


def in_pixels(place, file):
    return [round(share * side) for share, side in zip(place, Image.open(file).size * 2, strict=True)]


def by_pycocotools(frames, path):
    file = COCO(path)
    for each in file.anns.values():
        yield file.imgs[each["image_id"]]["file_name"], file.cats[each["category_id"]]["name"], each["bbox"]


def by_fiftyone(frames, path):
    kind = fo.types.COCODetectionDataset
    dataset = fo.Dataset.from_dir(dataset_type=kind, data_path=frames, labels_path=path, label_types="detections")
    for sample in dataset:
        for box in sample.ground_truth.detections if sample.ground_truth else ():
            name = Path(sample.filepath).relative_to(frames).as_posix()
            yield name, box.label, in_pixels(box.bounding_box, sample.filepath)


def by_datumaro(frames, path):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "annotations").mkdir()
        shutil.copy(path, Path(folder, "annotations/instances_default.json"))
        shutil.copytree(frames, Path(folder, "images/default"))
        dataset = dm.Dataset.import_from(folder, "coco_instances")
        names = dataset.categories()[dm.AnnotationType.label]
        for item in dataset:
            for box in item.annotations:
                yield item.id + item.media.ext, names[box.label].name, [round(each) for each in box.get_bbox()]


def by_megadetector(frames, path):
    options = ValidateBatchResultsOptions()
    options.check_image_existence, options.relative_path_base, options.return_data = True, frames, True
    file = validate_batch_results(path, options)
    assert not file["validation_results"]["errors"], file["validation_results"]
    for image in file["images"]:
        for box in image["detections"] or ():
            name = file["classification_categories"][box["classifications"][0][0]]
            yield image["file"], name, in_pixels(box["bbox"], Path(frames, image["file"]))


if __name__ == "__main__":
    frames, coco, detections = sys.argv[1:]
    readers = {by_pycocotools: coco, by_fiftyone: coco, by_datumaro: coco, by_megadetector: detections}
    print(json.dumps({read.__name__: sorted(read(frames, path)) for read, path in readers.items()}))
