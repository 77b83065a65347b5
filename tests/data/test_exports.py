"""Tables and arrays in the layouts that other tools export."""

import json
import sys

import numpy as np
import openpyxl
import pandas as pd
import pillow_heif
import pytest
from PIL import Image

from gcd_core import GCDError
from gcd_core.data.source import Source
from gcd_core.export.report import to_xlsx
from tests.data.test_tables import labels, read

NAMES = ["a.jpg", "b.jpg", "c.jpg"]
REGION = {"x": 1, "y": 1, "width": 5, "height": 5, "rectanglelabels": ["fox"]}


def task(name, *choices):
    result = [{"from_name": "kind", "value": {"choices": choices}}]
    return {"data": {"image": f"/data/upload/1/0a1b2c3d-{name}"}, "annotations": [{"result": result}]}


EXPORTS = {
    "Wildlife Insights": (
        "filename,class,order,family,genus,species,common_name\n"
        "a.jpg,Aves,Tinamiformes,Tinamidae,Tinamus,major,Great Tinamou\nb.jpg,Aves,,,,,Bird\n"
        "c.jpg,No CV Result,No CV Result,No CV Result,,,No CV Result\n",
        ["Tinamus major", "Bird", ""],
    ),
    "Camtrap DP": (
        "fileName,observationType,scientificName\n"
        "a.jpg,animal,Ardea\nb.jpg,vehicle,\nc.jpg,animal,Ardea\nc.jpg,animal,Anas\n",
        ["Ardea", "vehicle", ""],
    ),
    "Label Studio's CSV": (
        'image,choice\na.jpg,fox\nb.jpg,"{""choices"": [""owl""]}"\nc.jpg,"{""choices"": [""fox"", ""owl""]}"\n',
        ["fox", "owl", ""],
    ),
    "Label Studio's JSON": (
        [task("a.jpg", "fox"), task("b.jpg", "owl"), task("c.jpg", "fox", "owl")],
        ["fox", "owl", ""],
    ),
    "COCO Camera Traps": (
        {
            "images": [{"id": name, "file_name": name, "location": "north"} for name in NAMES],
            "categories": [{"id": 0, "name": "empty"}, {"id": 1, "name": "fox"}],
            "annotations": [{"image_id": "a.jpg", "category_id": 1}, {"image_id": "b.jpg", "category_id": 0}],
        },
        ["fox", "empty", ""],
    ),
    "FiftyOne": ({"classes": ["fox", "owl"], "labels": {"a": 1, "b": 0, "c": None}}, ["owl", "fox", ""]),
}


def table(tmp_path, content):
    is_text = isinstance(content, str)
    return read(tmp_path / ("t.csv" if is_text else "t.json"), content if is_text else json.dumps(content), NAMES)


@pytest.mark.parametrize("name", EXPORTS)
def test_a_tools_export(name, tmp_path):
    content, expected = EXPORTS[name]
    assert list(labels(table(tmp_path, content)).values()) == expected


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("image,label\na.jpg,fox\na.jpg,owl\n", "a.jpg has 'fox', 'owl'"),
        ("file,fox,owl\na.jpg,1,1\nb.jpg,0,1\n", "a.jpg has 'fox', 'owl'"),
        ("image,label\na.jpg,\nb.jpg,\n", "No image has a label in 'label'"),
    ],
)
def test_several_labels_or_none_give_a_warning(content, warning, tmp_path):
    listing = table(tmp_path, content)
    assert (labels(listing)["a.jpg"], warning in " ".join(listing.warnings)) == ("", True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([{"image": "a.jpg", "label": [REGION]}], "holds boxes"),
        ({"detection_categories": {}, "images": []}, "a detector's output"),
        ('<?xml version="1.0"?>\n<annotations><image name="a.jpg"/></annotations>', "XML"),
    ],
)
def test_what_is_not_a_table_of_labels_is_named(content, cause, tmp_path):
    with pytest.raises(GCDError, match=cause):
        table(tmp_path, content)


def test_a_table_in_each_samples_folder_outranks_the_folders(tmp_path):
    for sample, name in (("s1", "Copepoda"), ("s2", "detritus")):
        (tmp_path / sample).mkdir()
        Image.new("L", (8, 8), len(name)).save(tmp_path / sample / "1.png")
        (tmp_path / sample / f"ecotaxa_{sample}.tsv").write_text(
            f"img_file_name\tobject_id\tobject_annotation_category\n[t]\t[t]\t[t]\n1.png\to1\t{name}\n"
        )
    assert Source(str(tmp_path)).load().known == ["Copepoda", "detritus"]


def test_arrays(tmp_path):
    features = np.random.default_rng(0).normal(size=(3, 4))
    np.savez(tmp_path / "fractions.npz", features=features, labels=[1.25, 1.5, np.nan])
    assert Source(str(tmp_path / "fractions.npz")).load().known == ["1.25", "1.5"]
    np.savez(tmp_path / "case.npz", features=features, labels=["Fox", "fox", ""])
    with pytest.raises(GCDError, match="case"):
        Source(str(tmp_path / "case.npz")).load()
    pd.DataFrame({"embedding": list(features), "label": ["a", "b", None]}).to_parquet(tmp_path / "x.parquet")
    assert Source(str(tmp_path / "x.parquet")).load().known == ["a", "b"]


def test_a_workbook_holds_any_text(tmp_path):
    (tmp_path / "x.xlsx").write_bytes(to_xlsx({"Images": pd.DataFrame({"note": ["a\uffffb", "🦊" * 20_000]})}))
    _, odd, long = (cell.value for (cell,) in openpyxl.load_workbook(tmp_path / "x.xlsx")["Images"])
    assert (odd, "cut here" in long, len(long.encode("utf-16-le")) // 2 <= 32_767) == ("a\ufffdb", True, True)


def test_heic_without_its_package_is_skipped_with_the_fix(tmp_path, monkeypatch):
    pillow_heif.from_pillow(Image.new("RGB", (32, 16))).save(tmp_path / "a.heic")
    Image.new("RGB", (32, 16)).save(tmp_path / "b.png")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    ((name, why),) = Source(str(tmp_path)).load().skipped
    assert (name, "pip install pillow-heif" in why) == ("a.heic", True)
