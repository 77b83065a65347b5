import shutil
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import gcd_core
from gcd_core import GCDError, Review
from gcd_core.cli import main
from gcd_core.review.issues import near_duplicates
from gcd_core.support.text import distinct
from tests.support import QUICK, contents

AWKWARD = "=1+1 <b>/../x"


@pytest.fixture
def named(run):
    review = Review(run)
    review.answer({"unlabelled/blue00.png": AWKWARD, "unlabelled/yellow00.png": "CON"})
    review.exclude("unlabelled/red11.png")
    return review


@pytest.mark.parametrize("what", ["folders", "links"])
def test_a_folder_per_category_leaves_the_originals_alone(named, photos, tmp_path, what, refusal):
    before, out = contents(photos), tmp_path / "sorted"
    assert main(["export", str(named.run.path), f"--out={out}", f"--what={what}"]) == 0
    sizes = {folder.name: len(list(folder.iterdir())) for folder in out.iterdir() if folder.is_dir()}
    assert sizes == {"=1+1 _b__.._x": 12, "_CON": 12, "green": 12, "red": 11}
    table = pd.read_csv(out / "images.csv")
    assert all((out / row.file.lstrip("'")).read_bytes() == before[photos / row.image] for row in table.itertuples())
    assert (table["checked"].sum(), (out / "red/red00.png").is_symlink()) == (2, what == "links")
    assert "never overwritten" in refusal("export", named.run.path, "--out", out)
    assert "inside the image folder" in refusal("export", named.run.path, "--out", photos / "sorted")
    assert contents(photos) == before


def test_the_workbook_and_the_report_keep_text_as_text(named, tmp_path):
    names = {"blue": AWKWARD, "yell": "CON", "gree": "green"}
    named.answer({image: names.get(image.split("/")[1][:4], "red") for image in named.spot_check(10, seed=0)})
    named.export(tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert book.sheetnames == ["Images", "Categories", "Accuracy", "Spot check", "Estimates", "By folder 1"]
    assert (book["Categories"]["A2"].value, book["Categories"]["A2"].data_type) == (AWKWARD, "s")
    assert pd.read_excel(tmp_path / "a.xlsx")["checked"].sum() == 12
    assert main(["export", str(named.run.path), f"--out={tmp_path}/a.html", "--what=report"]) == 0
    page = (tmp_path / "a.html").read_text()
    assert (page.count("<img"), page.count("class=checked"), "<b>" in page) == (47, 24, False)
    assert "Of 10 drawn at random, 10 were right" in page


def test_changed_and_missing_originals_are_counted_and_equal_names_both_arrive(photos, tmp_path):
    photos = shutil.copytree(photos, tmp_path / "photos")
    shutil.copy(photos / "red/red00.png", photos / "unlabelled/RED00.png")
    review = Review(gcd_core.discover(photos, tmp_path / "run", **QUICK))
    copies = near_duplicates(review.run.model, review.run.state).set_index("image")["group"]
    assert copies["red/red00.png"] == copies["unlabelled/RED00.png"]
    (photos / "red/red01.png").unlink()
    Image.new("RGB", (9, 9)).save(photos / "red/red02.png")
    assert review.export(tmp_path / "a.zip") == 2
    files = zipfile.ZipFile(tmp_path / "a.zip").namelist()
    assert (len(files), {"red/red00.png", "red/RED00 (2).png"} < set(files)) == (48, True)
    shutil.rmtree(photos)
    with pytest.raises(GCDError, match="None of the images"):
        review.export(tmp_path / "sorted")
    assert not (tmp_path / "sorted").exists()


@given(st.lists(st.text(max_size=200) | st.sampled_from(["..", ".", "a", "A", "a (2)", "nul.txt", " a."]), max_size=8))
def test_any_names_become_distinct_plain_folder_names(names):
    made = distinct(names)
    assert len({name.casefold() for name in made}) == len(names)
    for name in made:
        assert 0 < len(name.encode()) < 140
        assert not {*name} & {*'/\\:*?"<>|\0'}
        assert name.strip(". ") == name
