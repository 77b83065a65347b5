import csv
import io
import unicodedata

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcd_core import GCDError
from gcd_core.data.dataset import Item, Listing
from gcd_core.data.reading import Reading
from gcd_core.data.tables.labelling import apply_table
from gcd_core.support import limits
from gcd_core.support.text import to_csv

LABELS = {"site/a.jpg": "True", "site/b.jpg": "007", "other/é.jpg": "Grüner Apfel", "c.jpg": "", "d.jpg": ""}
CLEAN = "image,label\nsite/a.jpg,True\nsite/b.jpg,007\nother/é.jpg,Grüner Apfel\nc.jpg,\n"
BODY = CLEAN.partition("\n")[2]


def read(path, content=None, names=LABELS, root=None, **choices):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    listing = Listing([Item(name) for name in names])
    apply_table(listing, path, Reading(**choices), root)
    return listing


def labels(listing):
    return {item.name: item.label for item in listing.items}


SAME = {
    "clean": CLEAN,
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in (";", "\t", "|", ", ", " ; ")},
    **{f"line end {end!r}": CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", ",,\n")},
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252", "mac_roman")},
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "no header": BODY,
    "other header": " File Name ,Species\n" + BODY,
    "foreign header": "Datei,Art\n" + BODY,
    "title": "Field survey, spring\nsep=,\n\n" + CLEAN,
    "swapped": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
    "row numbers": "\n".join(f"{at or ''},{line}" for at, line in enumerate(CLEAN.replace("label", "x").splitlines())),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "windows": CLEAN.replace("site/", "C:\\Users\\me\\photos\\site\\").replace("other/", ".\\other\\"),
    "bare names": CLEAN.replace("site/", "").replace("other/", ""),
    "stems and case": CLEAN.replace("a.jpg", "a").replace("b.jpg", "B.JPG"),
    "repeated": CLEAN + CLEAN,
    "excel text": CLEAN.replace("007", '"=""007"""'),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_files_labels(form, tmp_path):
    listing = read(tmp_path / "labels.csv", SAME[form])
    assert (labels(listing), listing.skipped) == (LABELS, [])


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [["Survey"], [], ["Image", "Label", "Site"], *([name, label, 3.0] for name, label in LABELS.items())]:
        sheet.append(row)
    sheet["B5"].value, sheet["B5"].number_format = 7, "000"
    book.save(tmp_path / "labels.xlsx")
    listing = read(tmp_path / "labels.xlsx")
    assert labels(listing) == LABELS
    assert listing.items[0].extras == {"Site": "3"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "d.jpg,grüner apfel\n", "row 6: 'grüner apfel' differs from 'Grüner Apfel' in row 4"),
        (CLEAN + "d.jpg,apple, red\n", "row 6 has more cells"),
        (CLEAN.replace("True", '"True'), "row 2: the label runs over"),
        ("file,colour,shape\nc.jpg,red,round\n", "the label could be in 'colour' or 'shape'"),
        ("c.jpg\nd.jpg\n", "no labels"),
        ("image,label\nx.png,cat\n", "No cell"),
        ("", "No cell"),
        (b"PK\x03\x04 and no more", "not a readable workbook"),
    ],
)
def test_an_ambiguous_table_names_the_row_and_the_cause(content, message, tmp_path):
    with pytest.raises(GCDError, match=message):
        read(tmp_path / "labels.csv", content)


def test_a_bare_name_must_be_unique(tmp_path):
    with pytest.raises(GCDError, match=r"row 1: '1.jpg' could be a/1.jpg or b/1.jpg"):
        read(tmp_path / "labels.csv", "1.jpg,cat\n", names=["a/1.jpg", "b/1.jpg"])


def test_a_row_for_a_missing_image_is_listed_and_labels_no_other(tmp_path):
    listing = read(tmp_path / "labels.csv", CLEAN + "elsewhere/a.jpg,cat\n")
    assert labels(listing) == LABELS
    assert listing.skipped == [("labels.csv, row 6", "no image is named 'elsewhere/a.jpg'")]


@given(
    st.text("ab,;|\"' =é猫0", min_size=1).map(str.strip).filter(lambda text: text[:2] not in ('="', "'=")),
    st.sampled_from(",;\t"),
)
def test_any_label_survives_a_csv_writer(tmp_path_factory, label, separator):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([["image", "label"], ["c.jpg", label], ["d.jpg", "x"]])
    assert labels(read(tmp_path_factory.mktemp("table") / "labels.csv", stream.getvalue()))["c.jpg"] == label


def test_our_own_export_reads_back(tmp_path):
    table = pd.DataFrame({"image": ["-a.jpg"], "category": ["=1+1"], "kind": ["known"]})
    assert labels(read(tmp_path / "out.csv", to_csv(table), ["-a.jpg"])) == {"-a.jpg": "=1+1"}


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 10)
    with pytest.raises(GCDError, match="is over"):
        read(tmp_path / "labels.csv", CLEAN)
