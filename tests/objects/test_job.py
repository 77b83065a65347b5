"""Boxes from the detector's file to counts per site, and back out."""

import json
import shutil
from collections import Counter

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from pycocotools.coco import COCO

import gcd_core
from gcd_core import GCDError, Review
from gcd_core.cli import main
from gcd_core.data.source import Source
from tests.objects.scenes import PLACES, colour_of, write_scenes
from tests.support import COLOURS, QUICK, TINY, contents, flags

BOX = ["left", "top", "width", "height"]


@pytest.fixture
def named(boxed):
    review, table = Review(boxed), boxed.predictions()
    for category, image in table.groupby("category")["image"].first().items():
        review.rename(category, colour_of(image))
    return review


@pytest.fixture
def later(tmp_path):
    return write_scenes(tmp_path / "later", ("north", "west"), per_site=6, seed=1)


def test_a_row_per_box(named):
    table = named.run.predictions().set_index("image")
    assert table["category"].tolist() == list(map(colour_of, table.index))
    row = table.loc["south/02-blue-yellow.jpg#2"]
    assert row[["source", *BOX, "capture_time", "site", "detected"]].tolist() == [
        *("south/02-blue-yellow.jpg", *PLACES[1]),
        *("2024-05-03 06:30:00", "south", "animal"),
    ]
    assert (len(table), table["labelled"].any()) == (48, False)


def test_the_dry_run_counts_and_asks_what_the_folders_are(scenes, tmp_path, capsys, refusal):
    words = ["train", str(scenes / "frames"), f"--boxes={scenes}/detections.json", f"--out={tmp_path}/r", *flags(TINY)]
    assert '--confounder "folder 1"' in refusal(*words)
    assert main([*words, "--dry-run", "--class-level=0"]) == 0
    plan = json.loads(capsys.readouterr().out)
    assert list(plan["boxes"].values()) == [48, 24, 4, 0, 0]
    assert [(each["unit"], each["found"], each["used"]) for each in plan["account"]] == [
        ("file", 28, 28),
        ("box", 76, 48),
    ]


def test_counts_by_site_are_the_same_everywhere(named, tmp_path):
    named.exclude("north/00-red-green.jpg#1")
    expected = pd.DataFrame(
        [["north", 6, 6, 5, 6, 2], ["south", 6, 6, 6, 6, 2]], columns=["site", *sorted(COLOURS), "(empty frames)"]
    )
    pd.testing.assert_frame_equal(named.counts_by("Site"), expected, check_dtype=False, check_column_type=False)
    assert named.counts_by("folder 1").iloc[:, 1:].equals(named.counts_by("site").iloc[:, 1:])
    per_frame = named.counts_by("source").set_index("source")
    assert (len(per_frame), per_frame.loc["south/00-red-green.jpg"].tolist()) == (28, [0, 1, 1, 0, 0])
    for name in ("counts.csv", "book.xlsx", "report.html"):
        assert main(["export", str(named.run.path), "--by=site", f"--out={tmp_path / name}"]) == 0
    assert pd.read_csv(tmp_path / "counts.csv").equals(expected)
    assert pd.read_excel(tmp_path / "book.xlsx", "By site").equals(expected)
    assert "site" in pd.read_excel(tmp_path / "book.xlsx")
    assert len(openpyxl.load_workbook(tmp_path / "book.xlsx")["By site"]._charts) == 1
    assert all(words in (tmp_path / "report.html").read_text() for words in ("Counts by site", "Empty frames: 4"))
    with pytest.raises(GCDError, match=r"no such column.*'site'"):
        named.counts_by("plate")


def test_coco_opens_in_pycocotools(named, tmp_path):
    named.answer({"north/01-green-blue.jpg#2": "blue"})
    named.export(tmp_path / "names.json")
    coco = COCO(tmp_path / "names.json")
    assert Counter(coco.cats[each["category_id"]]["name"] for each in coco.anns.values()) == dict.fromkeys(COLOURS, 12)
    (image,) = (each for each in coco.imgs.values() if each["file_name"] == "north/01-green-blue.jpg")
    own = [(coco.cats[a["category_id"]]["name"], tuple(a["bbox"]), a["checked"]) for a in coco.imgToAnns[image["id"]]]
    assert own == [("green", PLACES[0], False), ("blue", PLACES[1], True)]
    assert (len(coco.imgs), image["width"], image["height"], image["site"]) == (28, 200, 100, "north")


@pytest.mark.parametrize(("what", "column"), [("megadetector", "classified"), ("coco", "detected")])
def test_an_export_reads_back_as_the_same_boxes(named, scenes, tmp_path, what, column):
    assert main(["export", str(named.run.path), f"--what={what}", f"--out={tmp_path}/x.json"]) == 0
    dataset = Source(str(scenes / "frames"), boxes=str(tmp_path / "x.json"), class_level=0).load()
    table = named.run.predictions().set_index("image")
    assert {item.name: [*item.source.box, item.extras[column]] for item in dataset.items} == {
        name: list(row) for name, row in table[[*BOX, "category"]].iterrows()
    }
    assert sum(frame.state == "empty" for frame in dataset.frames) == 4


def test_sorted_folders_hold_the_crops_and_can_keep_the_cameras(named, scenes, tmp_path):
    before = contents(scenes)
    assert main(["export", str(named.run.path), "--subfolders", f"--out={tmp_path}/sorted.v2"]) == 0
    crop = Image.open(tmp_path / "sorted.v2/green/south/00-red-green-2.png")
    frame = Image.open(scenes / "frames/south/00-red-green.jpg")
    assert np.array_equal(crop, np.asarray(frame)[50:90, 120:160])
    assert set(pd.read_csv(tmp_path / "sorted.v2/images.csv")["site"]) == {"north", "south"}
    assert contents(scenes) == before


def test_predict_and_add_take_boxes(named, later, tmp_path, refusal):
    words = [str(named.run.path), str(later / "frames"), f"--table={later}/weather.csv"]
    assert "--boxes" in refusal("add", *words, f"--out={tmp_path}/more")
    words.append(f"--boxes={later}/detections.json")
    assert main(["predict", *words, f"--out={tmp_path}/p.csv"]) == main(["add", *words, f"--out={tmp_path}/more"]) == 0
    more = Review(tmp_path / "more")
    for table, size in ((pd.read_csv(tmp_path / "p.csv"), 16), (more.run.predictions(), 64)):
        assert (len(table), table["category"].tolist()) == (size, list(map(colour_of, table["image"])))
        assert {"source", *BOX, "capture_time", "site", "weather"} <= set(table)
    counts = more.counts_by("site")
    assert counts[["site", "red", "(empty frames)"]].to_numpy().tolist() == [
        ["north", 8, 4],
        ["south", 6, 2],
        ["west", 2, 2],
    ]
    more.export(tmp_path / "all.json")
    assert len({each["file_name"] for each in COCO(tmp_path / "all.json").imgs.values()}) == 40


def test_moved_frames_are_located_and_refined_from(later, tmp_path, cold_cache):
    given = {"boxes": later / "detections.json", "confounder": "folder 1"}
    review = Review(gcd_core.discover(later / "frames", tmp_path / "a/b/c/d/e/run", **given, **TINY))
    review.answer({name: colour_of(name) for name in review.ask(4)})
    moved = shutil.move(later / "frames", tmp_path / "elsewhere")
    shutil.rmtree(cold_cache)
    assert review.locate(moved) == 0
    review.refine()
    assert (review.export(tmp_path / "sorted"), len(list((tmp_path / "sorted").glob("*/*")))) == (0, 16)


def test_a_published_method_trains_on_boxes_that_a_table_labels(scenes, tmp_path):
    (tmp_path / "t.csv").write_text("image,label\nnorth/00-red-green.jpg#1,red\nnorth/00-red-green.jpg#2,green\n")
    given = {"boxes": scenes / "detections.json", "labels": tmp_path / "t.csv", "confounder": "folder"}
    table = gcd_core.discover(scenes / "frames", method="ncgcd", k=4, **given, **QUICK).predictions()
    assert table[table["labelled"]]["category"].tolist() == ["red", "green"]
    assert pd.crosstab(table["category"], table["image"].map(colour_of)).max(axis=1).sum() > 40


def test_a_column_with_one_of_our_names_keeps_both(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(30, 8)))
    (tmp_path / "t.csv").write_text("row,label,kind,source\n0,a,x,y\n1,b,x,z\n")
    table = gcd_core.discover(tmp_path / "x.npy", labels=tmp_path / "t.csv").predictions()
    assert table.set_index("image").loc["1"].iloc[[1, -2, -1]].tolist() == ["known", "x", "z"]
    with pytest.raises(GCDError, match="has no boxes"):
        Review(gcd_core.discover(tmp_path / "x.npy")).export(tmp_path / "x.json")
