"""A survey that comes in batches has the counts of the whole."""

import json
import shutil
import struct

import numpy as np
import pandas as pd
import pytest

import gcd_core
from gcd_core import GCDError, Review
from gcd_core.export import detections
from tests.objects.scenes import PLACES, megadetector, write_scenes
from tests.support import TINY, picture

OPTIONS = TINY | {"class_level": 0, "k": 4}


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("survey"), ("north", "south", "east"), per_site=8)


def entries(survey):
    return json.loads((survey / "detections.json").read_text())["images"]


def card(survey, folder, chosen, rng=None):
    """A folder of the chosen frames, and their boxes. With `rng`, files are renamed and tagged, and boxes shift."""
    listed = []
    for number, entry in enumerate(chosen):
        name, content = entry["file"], (survey / "frames" / entry["file"]).read_bytes()
        found = entry["detections"]
        if rng and rng.random() < 0.6:
            name = f"{name.partition('/')[0]}/IMG_{number}.jpg"
        if rng and rng.random() < 0.5:
            comment = rng.bytes(8)
            content = content[:2] + b"\xff\xfe" + struct.pack(">H", len(comment) + 2) + comment + content[2:]
        if rng:
            found = [each | {"bbox": [at + rng.uniform(0, 0.02) for at in each["bbox"]]} for each in found[::-1]]
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        listed.append({"file": name, "detections": found})
    folder.with_suffix(".json").write_text(json.dumps(megadetector(listed)))
    return {"boxes": folder.with_suffix(".json")}


def totals(run, by="folder 1"):
    table = Review(run).counts_by(by).set_index(by)
    photos = pd.Series(run.frame_paths).str.partition("/")[0].value_counts()
    return {
        site: (photos.get(site), row.drop("(empty frames)").sum(), row["(empty frames)"])
        for site, row in table.iterrows()
    }


@pytest.mark.parametrize("seed", range(4))
def test_any_cut_into_batches_gives_the_counts_of_the_whole(survey, seed, tmp_path):
    rng, every = np.random.default_rng(seed), entries(survey)
    empty = [each for each in every if len(each["detections"]) == 1]
    order = [every[at] for at in rng.permutation(len(every)) if every[at] not in empty[:2]]
    parts = [order[:10], empty[:2], *np.split(np.array(order[10:]), [rng.integers(1, 11)])]
    options = OPTIONS | ({"confounder": "folder 1"} if seed % 2 else {})
    run = gcd_core.discover(tmp_path / "0", **card(survey, tmp_path / "0", parts[0], rng), **options)
    for number, part in enumerate(parts[1:], 1):
        again = [order[at] for at in rng.permutation(10)[: rng.integers(5)]] * (number > 1)
        run = gcd_core.add(run, tmp_path / str(number), **card(survey, tmp_path / str(number), [*part, *again], rng))
    assert totals(run) == dict.fromkeys(["east", "north", "south"], (8, 12, 2))
    with pytest.raises(GCDError, match="already has all"):
        gcd_core.add(run, tmp_path / "all", **card(survey, tmp_path / "all", every, rng))
    assert Review(run).locate(tmp_path / "all") == 0


def test_a_batch_is_read_as_the_run_was_and_its_files_are_protected(survey, tmp_path):
    def table(name, heading, chosen, site):
        rows = "".join(f"{each['file']};{site}\n" for each in chosen)
        (tmp_path / name).write_text(f"image;{heading}\n{rows}", encoding="mac-roman")
        return tmp_path / name

    first, second = entries(survey)[:8], entries(survey)[8:16]
    given = {"labels": table("a.csv", "site", first, "Forêt"), "encoding": "mac-roman", "box_threshold": 0.01}
    run = gcd_core.discover(tmp_path / "a", tmp_path / "run", **card(survey, tmp_path / "a", first), **given, **OPTIONS)
    boxes = card(survey, tmp_path / "b", second)
    later = gcd_core.add(run, tmp_path / "b", table=table("b.csv", "SITE", second, "Forêt"), **boxes)
    assert totals(later, "site") == {"Forêt": (None, 40, 0)}
    for file in ("b.json", "b.csv"):
        with pytest.raises(GCDError, match="never changed"):
            Review(later).export(tmp_path / file)

    table("a.csv", "site", first, "Lac")
    with pytest.raises(GCDError, match="was 'Forêt', and is now 'Lac'"):
        gcd_core.discover(tmp_path / "a", run.path, boxes=tmp_path / "a.json", **given, **OPTIONS)
    corrected = gcd_core.add(later, tmp_path / "a", boxes=tmp_path / "a.json", table=tmp_path / "a.csv")
    assert totals(corrected, "site") == {"Forêt": (None, 20, 0), "Lac": (None, 20, 0)}


def test_a_persons_classes_in_a_batch_are_labels(survey, tmp_path):
    run = gcd_core.discover(tmp_path / "a", **card(survey, tmp_path / "a", entries(survey)[:8]), **TINY)
    card(survey, tmp_path / "b", chosen := entries(survey)[8:10])
    images = [{"id": at, "file_name": each["file"]} for at, each in enumerate(chosen)]
    boxes = [{"id": at, "image_id": at, "category_id": at, "bbox": PLACES[0]} for at in range(2)]
    content = {
        "images": images,
        "annotations": boxes,
        "categories": [{"id": 0, "name": "fox"}, {"id": 1, "name": "elk"}],
    }
    (tmp_path / "b.json").write_text(json.dumps(content))
    table = gcd_core.add(run, tmp_path / "b", boxes=tmp_path / "b.json").predictions()
    assert table.query("labelled")["category"].tolist() == ["fox", "elk"]
    assert gcd_core.predict(run, tmp_path / "b", boxes=tmp_path / "b.json")["given class"].tolist() == ["fox", "elk"]


def test_several_folders_are_months_or_cameras_by_the_runs_own_layout(tmp_path):
    rng = np.random.default_rng(0)

    def folder(name, *paths):
        for path in paths:
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            picture("red", rng).save(tmp_path / name / path)
        return tmp_path / name

    def sites(run):
        return Review(run).counts_by("folder 1").set_index("folder 1").sum(axis=1).to_dict()

    layout = ["cam1/a.png", "cam1/b.png", "cam2/a.png"]
    run = gcd_core.discover(folder("may", *layout), class_level=0, **TINY)
    june, july = folder("june", *layout), folder("july", *layout)
    shutil.copy(june / "cam1/a.png", july / "cam1/copy.png")
    assert sites(gcd_core.add(run, [june, july])) == {"cam1": 6, "cam2": 3}
    assert sites(gcd_core.add(run, [june / "cam1", june / "cam2"])) == {"cam1": 4, "cam2": 2}
    flat = gcd_core.discover(june / "cam1", **TINY)
    assert gcd_core.add(flat, july / "cam2").columns.empty


def test_users_names_stay_apart_from_ours(survey, tmp_path):
    (tmp_path / "t.csv").write_text("image,failure\n" + "".join(f"{each['file']},no\n" for each in entries(survey)))
    given = {"boxes": survey / "detections.json", "labels": tmp_path / "t.csv", "label_column": 0}
    review = Review(gcd_core.discover(survey / "frames", **given, **OPTIONS))
    review.rename(review.run.state.names[0], "(empty frames)")
    assert not any("failure" in each for each in json.loads(detections.megadetector(review.run))["images"])
    assert review.counts_by("failure")["(empty frames)"].tolist() == [6]
    review.exclude([name for name in review.run.index if name.startswith("east/00")])
    assert review.counts_by("failure")["(empty frames)"].tolist() == [7]


def test_events_and_rates(tmp_path):
    """One fox stays 50 minutes at `a`, with a frame every 25, and comes back later. `b` sees it at the same time."""
    rows = [("a", "fox", t, "2,5") for t in ("10:00", "10:25", "10:50", "12:00")]
    rows += [("a", "elk", "10:10", "2,5"), ("b", "fox", "10:05", "4")]
    table = pd.DataFrame(rows, columns=["site", "label", "datetime", "days"])
    table.assign(datetime="2024-05-01 " + table["datetime"]).to_csv(tmp_path / "t.csv", index_label="row")
    review = Review(gcd_core.discover(np.random.default_rng(0).normal(size=(6, 16)), labels=tmp_path / "t.csv"))

    def counts(**how):
        return review.counts_by("site", **how)[["elk", "fox"]].to_numpy().tolist()

    assert (counts(), counts(gap=30), counts(gap=20)) == ([[1, 4], [0, 1]], [[1, 2], [0, 1]], [[1, 4], [0, 1]])
    assert counts(gap=30, per="Days") == [[0.4, 0.8], [0, 0.25]]
    review.export(tmp_path / "out.csv", by="site", gap=30, intervals=True)
    assert pd.read_csv(tmp_path / "out.csv")[["count", "low", "high"]].to_numpy().T.tolist() == [[1, 2, 0, 1]] * 3
    for how, words in (({"per": "site"}, "numbers above 0"), ({"gap": -1}, "minutes")):
        with pytest.raises(GCDError, match=words):
            counts(**how)


def test_frames_that_format_3_stored_without_a_digest_of_their_pixels_are_known_after_tagging(survey, tmp_path):
    run = gcd_core.discover(
        tmp_path / "a", tmp_path / "run", **card(survey, tmp_path / "a", entries(survey)[:8]), **OPTIONS
    )
    run.frame_table.drop(columns="pixels").to_parquet(run.path / "frames.parquet")
    boxes = card(survey, tmp_path / "a", entries(survey)[:16])
    for path in (tmp_path / "a").rglob("*.jpg"):
        path.write_bytes(b"\xff\xd8\xff\xfe\x00\x05fox" + path.read_bytes()[2:])
    assert totals(gcd_core.add(run.path, tmp_path / "a", **boxes)) == dict.fromkeys(["north", "south"], (8, 12, 2))
