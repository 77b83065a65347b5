"""Which columns of a table are the images and the labels."""

import csv
import io
import json
import random
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gcd_core import GCDError
from tests.data.test_tables import labels, read

NUMBERED = [f"{number}.jpg" for number in range(12)]
NAMES = ["a.jpg", "b.jpg", "c d.jpg", "e.jpg"]
WANTED = {"a.jpg": "fox", "b.jpg": "owl", "c d.jpg": "fox"}


def given(listing):
    return {name: label for name, label in labels(listing).items() if label}


def table(header, row, separator=","):
    lines = [row.format(name=name, stem=name[:-4], label=label, n=n) for n, (name, label) in enumerate(WANTED.items())]
    return "\n".join([header, *lines]).replace(",", separator)


EXPORTS = {
    "taxonomy": table("image,class,order,species", "{name},Vertebrate,X,{label}"),
    "class alone above species": table("image,Class,Scientific name", "{name},Mammalia,{label}"),
    "category above species": table("file,category,species", "{name},animal,{label}"),
    "label above all": table("file,species,label", "{name},s{n},{label}"),
    "a class that is no taxon": table("file,class,species", "{name},{label},tomato"),
    "an empty label column": table("file,label,species", "{name},,{label}"),
    "an upload": table("annotator,choice,id,image", "1,{label},{n},/data/upload/7/0a1b2c3{n}-{name}").replace(" ", "_"),
    "local storage": table("choice,image,lead_time", "{label},/data/local-files/?d=x%5C{name},2.5").replace(" ", "%20"),
    "a signed address": table("url,label", "https://host.example/x/{name}?sig=a/{n},{label}"),
    "one-hot": "filename, fox, owl, Unlabeled\na.jpg, 1, 0, 0\nb.jpg, 0, 1, 0\nc d.jpg, 1, 0, 0\ne.jpg, 0, 0, 1",
    "a label beside other ones and zeros": table("file,target,checked,blurred", "{name},{label},1,0"),
    "one-hot from NumPy": "image,fox,owl\na,1.0e+00,0.0e+00\nb,0.0e+00,1.0e+00\nc d,1.0e+00,0.0e+00",
    "one-hot with a site": "image,site,fox,owl\na,n,1.0,0.0\nb,s,0.0,1.0\nc d,n,1.0,0.0",
    "two headers": table(
        "img_file_name,object_annotation_status,object_annotation_category\n[t],[t],[t]", "{name},ok,{label}", "\t"
    ),
    "stems": table("observationID,mediaID,observationType,scientificName", "o{n},{stem},animal,{label}"),
    "jsonl": "\n".join(json.dumps({"file_name": name, "label": label}) for name, label in WANTED.items()),
    "a list in json": json.dumps([{"image": name, "choice": [label]} for name, label in WANTED.items()], indent=1),
}


@pytest.mark.parametrize("form", EXPORTS)
def test_exports_load_as_they_are(form, tmp_path):
    listing = read(tmp_path / "labels.csv", EXPORTS[form], NAMES)
    assert (given(listing), listing.skipped) == (WANTED, [])


@pytest.mark.parametrize("seed", range(150))
def test_extra_columns_their_order_and_numbered_files_never_move_a_label(seed, tmp_path):
    rng = random.Random(seed)
    numbers = rng.sample(range(15), rng.randint(5, 12))  # Some of these files are missing.
    classes = rng.choice([["fox", "owl", "hare"], ["0", "1", "2"]])
    wanted = {number: rng.choice(classes) for number in numbers}
    heading, suffix = rng.choice(
        [("name", ".jpg"), ("Datei", ".jpg"), ("File", ".jpg"), ("image", ""), ("photo_id", "")]
    )
    columns = {heading: [f"{number}{suffix}" for number in numbers], "label": list(wanted.values())}
    extras = {
        "": range(len(numbers)),
        "no": range(1, len(numbers) + 1),
        "id": rng.sample(range(12), len(numbers)),
        "count": [rng.randint(0, 11) for _ in numbers],
        "site": [rng.choice(["north", "south"]) for _ in numbers],
        "same_animal_as": [f"{rng.randint(0, 11)}.jpg" if row < 2 else "" for row in range(len(numbers))],
    }
    columns |= dict(rng.sample(sorted(extras.items()), rng.randint(0, len(extras))))
    order, stream = rng.sample(sorted(columns), len(columns)), io.StringIO()
    rows = zip(*(columns[name] for name in order), strict=True)
    csv.writer(stream, delimiter=rng.choice(",;\t")).writerows([order, *rows])
    found = given(read(tmp_path / "labels.csv", stream.getvalue(), NUMBERED))
    assert found == {f"{number}.jpg": label for number, label in wanted.items() if number < 12}


@pytest.mark.parametrize(
    ("content", "choice", "wanted"),
    [
        ("0,7,fox\n1,9,owl\n", {"image_column": "2"}, {"7.jpg": "fox", "9.jpg": "owl"}),
        ("id,Bild,label\n1,7,fox\n2,9,owl\n", {"image_column": "bild"}, {"7.jpg": "fox", "9.jpg": "owl"}),
        ("no,file,label\n1,7.png,fox\n2,9.png,owl\n", {"image_column": "no"}, {"1.jpg": "fox", "2.jpg": "owl"}),
        ("left,right,label\n1.jpg,2.jpg,fox\n", {"image_column": "right"}, {"2.jpg": "fox"}),
        ("7.jpg,4,red\n9.jpg,4,blue\n", {"label_column": "3"}, {"7.jpg": "red", "9.jpg": "blue"}),
        ("file,2023,2024\n7.jpg,egg,chick\n", {"label_column": "2024"}, {"7.jpg": "chick"}),
    ],
)
def test_a_doubtful_table_stops_and_the_named_option_settles_it(content, choice, wanted, tmp_path):
    with pytest.raises(GCDError, match=next(iter(choice))):
        read(tmp_path / "labels.csv", content, NUMBERED)
    assert given(read(tmp_path / "labels.csv", content, NUMBERED, **choice)) == wanted


@pytest.mark.parametrize(
    ("content", "choice", "message"),
    [
        ("file,label\na.jpg,fox\n", {"label_column": "kind"}, "no column 'kind'.*'label'"),
        ("file,label\na.jpg,fox\n", {"image_column": "9"}, "no column '9'"),
        ("file,label\na.jpg,fox\n", {"encoding": "klingon"}, "not text in klingon"),
        ("file,label\na.jpg,fox\n", {"table_folder": ("train",)}, "which no path"),
        ('{"file": "a.jpg", "label": "fox"}\n{"file": \n', {}, "row 2 is not a record"),
    ],
)
def test_a_wrong_table_or_option_is_explained(content, choice, message, tmp_path):
    with pytest.raises(GCDError, match=message):
        read(tmp_path / "labels.csv", content, NAMES, **choice)


def test_rows_of_another_split_label_nothing(tmp_path):
    path, content = tmp_path / "labels.csv", "image,label\nset/train/a.jpg,fox\nset/test/b.jpg,owl\n"
    assert given(read(path, content, NAMES, Path("/x/train"))) == {"a.jpg": "fox"}
    assert given(read(path, content, NAMES, Path("/x/Test images"))) == {"b.jpg": "owl"}
    assert given(read(path, content, NAMES[:2], Path("/x/merged"))) == {"a.jpg": "fox", "b.jpg": "owl"}
    assert given(read(path, content, NAMES, Path("/x/data"), table_folder=("train",))) == {"a.jpg": "fox"}
    for root in ("/x/data", "/x/val"):
        with pytest.raises(GCDError, match="table_folder"):
            read(path, content, NAMES, Path(root))


def test_a_second_column_gives_the_folder(tmp_path):
    content = "File,RelativePath,Species\n1.JPG,s\\north,fox\n1.JPG,s\\south,owl\n2.JPG,s\\south,hare\n"
    both = read(tmp_path / "labels.csv", content, ["s/north/1.JPG", "s/south/1.JPG", "s/north/2.JPG"])
    assert given(both) == {"s/north/1.JPG": "fox", "s/south/1.JPG": "owl"}
    assert given(read(tmp_path / "labels.csv", content, ["1.JPG", "2.JPG"], Path("/s/north"))) == {"1.JPG": "fox"}


def test_ids_are_looked_up_in_the_table_beside(tmp_path):
    (tmp_path / "media.csv").write_text("mediaID,deploymentID,filePath\nk9,d,media/b.jpg\nq7,d,media/a.jpg\n")
    content = "observationID,deploymentID,mediaID,scientificName\no1,d,q7,fox\no2,d,k9,owl\n"
    assert given(read(tmp_path / "observations.csv", content, NAMES)) == {"a.jpg": "fox", "b.jpg": "owl"}


def test_a_large_table_of_which_few_images_are_here(tmp_path):
    rows = [f"{row},IMG_{row:05d},{'owl' if row == 2999 else 'fox'}" for row in range(3000)]
    listing = read(tmp_path / "labels.csv", "\n".join(["n,Bild,Art", *rows]), ["IMG_02999.jpg", "IMG_01717.jpg"])
    assert given(listing) == {"IMG_02999.jpg": "owl", "IMG_01717.jpg": "fox"}
    assert [(each.found, each.left_out.total()) for each in listing.ledgers] == [(3000, 2998)]


def test_parquet_labels_keep_their_class_names(tmp_path):
    pd.DataFrame({"file": NAMES, "label": [7, 8, None, 7]}).to_parquet(tmp_path / "a.parquet")
    assert given(read(tmp_path / "a.parquet", names=NAMES)) == {"a.jpg": "7", "b.jpg": "8", "e.jpg": "7"}
    named = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["fox", "owl"]}}}})}
    pq.write_table(pa.table({"file": NAMES, "label": [0, 1, 0, -1]}, metadata=named), tmp_path / "b.parquet")
    assert given(read(tmp_path / "b.parquet", names=NAMES)) == WANTED


def test_a_guessed_encoding_is_said_and_a_given_one_is_used(tmp_path):
    guessed = read(tmp_path / "labels.csv", "a.jpg,Möwe\nb.jpg,Käfer\n".encode("cp1252"), NAMES)
    assert "'Möwe', 'Käfer' is misspelt" in guessed.warnings[0]
    told = read(tmp_path / "labels.csv", "a.jpg,犬\n".encode("cp932"), NAMES, encoding="cp932")
    assert (given(told), told.warnings) == ({"a.jpg": "犬"}, [])
