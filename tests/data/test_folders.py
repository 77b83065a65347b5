"""Which folders are the classes, and what is said about it."""

import io
import json

import pandas as pd
import pytest
from PIL import Image

import gcd_core
from gcd_core import GCDError
from gcd_core.cli import main
from gcd_core.cli.commands import build_parser
from gcd_core.data.class_folders import label_by_folder
from gcd_core.data.dataset import Item, Listing
from gcd_core.data.reading import Reading
from gcd_core.data.source import Source
from tests.support import TINY, flags, write_images

TREES = {
    # Each folder holds an image, whose class is in brackets.
    "splits": "train/[fox] train/[owl] Validation/[fox] test_set/[owl] unlabelled",
    "a flat test folder": "train/[fox] train/[owl] test",
    "flat splits": "train2017 val2017",
    "a wrapper": "labeled/[fox] labeled/[owl] _Unlabeled new_photos",
    "one top folder": "trip/2024/[fox] trip/2024/[owl] trip/2024/unlabelled trip/2024",
    "one top folder and loose images": "animals/[fox] animals/[owl] .",
    "wrappers in splits": "seg_train/seg_train/[fox] seg_train/seg_train/[owl] seg_pred/seg_pred",
    "nested classes": "birds/[owl] mammals/small/[hare] mammals/[fox] .",
    "sites around classes": "cam1/[fox] cam1/[owl] cam2/[fox]",
    "sites inside classes": "[fox]/cam1 [fox]/cam2 [owl]/cam3",
    "dates inside one class": "[fox]/2024-05 [fox]/2024-06 unlabelled",
    "views inside classes": "[fox]/front [fox]/side [owl]/front [owl]/side",
    "splits inside classes": "[fox]/train [fox]/test [owl]/train",
    "a folder inside a class": "[fox] [fox]/cubs [owl]",
    "vehicles": "[bus] [car] [train]/steam [train]/electric",
    "verdicts": "[valid] [invalid]",
    "years": "[2023] [2024] .",
}


def tree(folders, **choices):
    paths = [folder.replace("[", "").replace("]", "") for folder in folders.split()]
    listing = Listing([Item(f"{path}/a.jpg".removeprefix("./")) for path in paths])
    label_by_folder(listing, Reading(**choices))
    return listing


def classes(folders):
    return [folder.partition("[")[2].partition("]")[0] for folder in folders.split()]


@pytest.mark.parametrize("name", TREES)
def test_a_tree_gives_the_classes_meant(name):
    assert [item.label for item in tree(TREES[name]).items] == classes(TREES[name])


@pytest.mark.parametrize(
    ("folders", "choices"),
    [
        ("[birds]/owl [mammals]/small/hare [mammals]/fox", {"class_level": 1}),
        ("fox/[front] owl/[side] owl", {"class_level": 2}),
        ("a/b/[c] a/[b] .", {"class_level": -1}),
        ("fox owl", {"class_level": 0}),
        ("[fox] Unknown unknown [fox]/cubs fox/?", {"unlabelled": ("UNKNOWN", "?")}),
    ],
)
def test_the_user_has_the_last_word(folders, choices):
    assert [item.label for item in tree(folders, **choices).items] == classes(folders)


def test_doubt_is_voiced():
    assert "class_level=1" in tree(TREES["nested classes"]).warnings[0]
    assert "class_level=2" in tree(TREES["views inside classes"]).warnings[0]
    assert not tree(TREES["sites inside classes"]).warnings
    with pytest.raises(GCDError, match="'Fox' and 'fox' differ only by case"):
        tree("train/fox val/Fox train/owl")


def put(root, *names):
    for shade, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), shade).save(root / name)
    return str(root)


def labels_of(source):
    return {item.name: item.label for item in source.load().items if item.label}


def test_metadata_beside_the_images(tmp_path):
    data = put(tmp_path, "train/a.png", "train/b.png", "test/a.png", "test/b.png")
    (tmp_path / "train/metadata.csv").write_text("file_name,label,size\na.png,fox,big\n")
    (tmp_path / "test/metadata.jsonl").write_text('{"file_name": "b.png", "label": "owl", "size": "small"}')
    assert labels_of(Source(data)) == {"train/a.png": "fox", "test/b.png": "owl"}
    assert labels_of(Source(data, label_column="size")) == {"train/a.png": "big", "test/b.png": "small"}


@pytest.mark.parametrize("table", ["file_name,text\nfox/a.png,A fox\n", "file_name,label\nfox/a.png,0\nowl/b.png,1\n"])
def test_captions_or_class_numbers_do_not_replace_class_folders(table, tmp_path):
    data = put(tmp_path, "fox/a.png", "owl/b.png")
    (tmp_path / "metadata.csv").write_text(table)
    assert labels_of(Source(data)) == {"fox/a.png": "fox", "owl/b.png": "owl"}
    assert any("Not read: 'metadata.csv'" in line for line in Source(data).load().account)


@pytest.mark.parametrize("word", ["other", "Misc", "none"])
def test_a_vague_name_is_a_class_with_a_warning_until_it_is_named(word, tmp_path):
    data, table = put(tmp_path / "data", "a.png", "b.png"), tmp_path / "labels.csv"
    table.write_text(f"image,label\na.png,fox\nb.png,{word}\n")
    kept, named = Source(data, str(table)).load(), Source(data, str(table), unlabelled=(word,)).load()
    assert (set(kept.known), len(kept.warnings)) == ({"fox", word}, 1)
    assert f"unlabelled={word!r}" in kept.warnings[0]
    assert (named.known, named.warnings) == (["fox"], [])


def test_images_inside_parquet_are_those_of_the_folder(tmp_path):
    files = Source(put(tmp_path / "data", "fox/a.png", "owl/b.png", "c.png")).load()
    rows = [
        {"picture": {"bytes": item.source.read_bytes(), "path": item.name}, "label": item.label or None}
        for item in files.items
    ]
    (tmp_path / "shards").mkdir()
    pd.DataFrame(rows[:2]).to_parquet(tmp_path / "shards/0.parquet")
    pd.DataFrame([*rows[2:], {"picture": {"bytes": b"x", "path": "bad"}}]).to_parquet(tmp_path / "shards/1.parquet")
    packed = Source(str(tmp_path / "shards")).load()
    assert packed.table().equals(files.table())
    assert [name for name, _ in packed.skipped] == ["bad"]
    assert Image.open(io.BytesIO(Source(str(tmp_path / "shards/0.parquet")).load().items[0].source)).size == (8, 8)


def test_a_run_says_how_it_was_read_and_keeps_the_choices(tmp_path, capsys):
    data = write_images(tmp_path / "data", lambda colour, number: f"{colour}{number}.png", per_class=4)
    (tmp_path / "t.csv").write_text(
        "file,hue,size\nred0.png,red,s\nblue0.png,blue,s\ngreen0.png,-1,s\ngone.png,red,s\n"
    )
    settings = {**TINY, "method": "ss-kmeans", "k": 4, "record": "final"}
    run = gcd_core.discover(data, tmp_path / "a", labels=tmp_path / "t.csv", label_column=2, unlabelled=-1, **settings)
    again = Source.from_origin(run.manifest.origin).arguments()
    assert build_parser().parse_args(["train", *again, "--out=x"]).unlabelled == ["-1"]
    assert main(["train", *again, f"--out={tmp_path / 'b'}", *flags(settings)]) == 0
    said = capsys.readouterr().out
    assert "images in 'file' and labels in 'hue'" in said
    assert "Known classes: blue (1), red (1). Unlabelled: 14." in said
    assert "4 rows found, 3 used" in said
    assert gcd_core.open_run(tmp_path / "b").manifest.fingerprint == run.manifest.fingerprint


def test_a_run_of_the_first_release_is_read_as_it_was(tmp_path):
    places = {"red": "warm/red", "yellow": "warm/yellow", "blue": "cold/blue", "green": "unlabelled"}
    data = write_images(tmp_path / "data", lambda colour, number: f"{places[colour]}/{number}.png", per_class=3)
    settings = {**TINY, "method": "ss-kmeans", "k": 4, "record": "final"}
    run = gcd_core.discover(data, tmp_path / "run", class_level=1, **settings)
    put(data, "cold/blue/new.gif")
    manifest = json.loads((run.path / "run.json").read_text())
    (run.path / "run.json").write_text(json.dumps(manifest | {"format": 1, "skipped": [["cold/blue/new.gif", ""]]}))
    assert gcd_core.discover(data, run.path, **settings).manifest.known == ["cold", "warm"]
    assert Source(str(data)).load().known == ["blue", "red", "yellow"]
