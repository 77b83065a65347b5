"""A project outlasts being moved, tagged and exported."""

import os
import resource
import shutil
import time
import zipfile

import pytest
from PIL import Image, PngImagePlugin

import gcd_core
from gcd_core import GCDError, Review
from gcd_core.cli import main
from tests.support import QUICK, blobs, python, write_images


@pytest.fixture(scope="module")
def stored(tmp_path_factory, cache):
    """A project that is no longer where it was trained."""
    project = tmp_path_factory.mktemp("first") / "project"
    write_images(project / "photos", lambda colour, number: f"{colour}{number}.png", per_class=6)
    Review(gcd_core.discover(project / "photos", project / "runs/run", **QUICK)).answer({"red0.png": "red"})
    return project.rename(project.with_name("elsewhere"))


@pytest.fixture
def project(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "renamed")


def test_photos_and_run_that_moved_together_export_refine_and_add(project, cold_cache):
    review = Review(project / "runs/run")
    review.refine()
    later = gcd_core.add(review.run, write_images(project / "may", lambda colour, _: f"{colour}.png", 1, seed=3))
    assert (review.export(project / "sorted"), Review(later).export(project / "all", links=True)) == (0, 0)
    assert (project / "all/red/red0.png").resolve() == project / "photos/red0.png"
    with pytest.raises(GCDError, match="inside the image folder"):
        review.export(project / "photos/sorted")


def test_photos_that_moved_apart_are_found_under_any_names(project, tmp_path, refusal, capsys):
    run, away = project / "runs/run", (project / "photos").rename(tmp_path / "away")
    (away / "red0.png").rename(away / "fox.png")
    (away / "red1.png").unlink()
    assert "`locate`" in refusal("export", run, "--out", tmp_path / "sorted")
    assert "None of the run's images" in refusal(
        "locate", run, write_images(tmp_path / "other", lambda *_: "a.png", 1, 9)
    )
    assert main(["locate", str(run), str(away)]) == 0
    assert "Still missing: 1" in capsys.readouterr().out
    assert Review(run).export(tmp_path / "sorted") == 1
    assert (tmp_path / "sorted/red/red0.png").read_bytes() == (away / "fox.png").read_bytes()


def test_a_tagged_photo_is_the_same_photo(project):
    run, photo, tags = project / "runs/run", project / "photos/red0.png", PngImagePlugin.PngInfo()
    tags.add_text("Keywords", "seen")
    Image.open(photo).copy().save(photo, pnginfo=tags)
    assert Review(run).export(project / "sorted") == 0
    assert (project / "sorted/red/red0.png").read_bytes() == photo.read_bytes()
    with pytest.raises(GCDError, match="already has all"):
        gcd_core.add(run, project / "photos")
    again = gcd_core.discover(project / "photos", corrections=run, **QUICK).predictions()
    assert again["image"][again["labelled"]].tolist() == ["red0.png"]


def test_copies_keep_their_dates(project):
    os.utime(project / "photos/red0.png", (1.6e9, 1.6e9))
    os.utime(project / "photos/red1.png", (0, 0))  # Before the first date that a zip can hold.
    for out in ("sorted", "sorted.zip"):
        Review(project / "runs/run").export(project / out)
    assert (project / "sorted/red/red0.png").stat().st_mtime == 1.6e9
    assert zipfile.ZipFile(project / "sorted.zip").getinfo("red/red0.png").date_time == time.localtime(1.6e9)[:6]


def test_a_killed_export_leaves_nothing_once_it_is_repeated(project):
    out = project / "out"
    dying = (
        "import os, sys, gcd_core; gcd_core.Review(sys.argv[1]).export(sys.argv[2], progress=lambda *_: os._exit(9))"
    )
    assert python("-c", dying, project / "runs/run", out / "sorted").returncode == 9
    assert len(list(out.iterdir())) == 1
    Review(project / "runs/run").export(out / "sorted")
    assert [path.name for path in out.iterdir()] == ["sorted"]


def test_two_spellings_of_an_accent_are_two_images(tmp_path):
    names = {0: "caf\u00e9.png", 1: "cafe\u0301.png"}
    photos = write_images(
        tmp_path / "photos", lambda colour, number: f"{colour}-{names.get(number, f'{number}.png')}", 3
    )
    review = Review(gcd_core.discover(photos, **QUICK))
    review.answer({"red-caf\u00e9 (2).png": "fox"})
    assert review.export(tmp_path / "sorted") == 0
    assert len(list(tmp_path.glob("sorted/*/*"))) == len(list(photos.iterdir()))


def test_a_full_disk_gets_one_line_and_loses_nothing(review, tmp_path):
    review.answer({"60": "fox"})
    before, limits = review.run.predictions(), resource.getrlimit(resource.RLIMIT_FSIZE)
    steps = [lambda: review.answer({"90": "hen"}), review.undo, review.refine]
    steps += [lambda: gcd_core.add(review.run, blobs(seed=1)[0], tmp_path / "later")]
    steps += [lambda end=end: review.export(tmp_path / f"a.{end}") for end in ("csv", "xlsx", "html")]
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        for step in steps:
            with pytest.raises(GCDError, match="Could not write"):
                step()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert review.run.predictions().equals(before)
