"""What the lesson's sentences claim is true of the pictures under them, and its notebook runs."""

import re

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from gcd_core.export import exhibits, lesson, photos
from tests.support import ROOT

NUMBERS = exhibits.numbers()
TERMS = [
    *("label", "known", "novel", "GCD", "backbone", "head", "embedding", "batch", "epoch", "seed", "NC1", "simplex"),
    *("neural collapse", "ETF", "prototype", "cluster", "round", "SCM", "NC-GCD", "Old", "New", "t-SNE", "shortcut"),
    *("SimGCD", "ClearGCD", "cross-entropy", "contrast"),
]


def groups(exhibit, option=0):
    return {each["heading"]: each["tiles"] for each in exhibit().options[option].figures[0]["groups"]}


def wrong(tiles):
    return sum(tile.get("mark") == "wrong" for tile in tiles)


@pytest.mark.parametrize("term", TERMS)
def test_a_term_is_explained_where_it_first_appears(term):
    text = "".join(step["text"] + step["after"] for step in lesson.steps())
    first = re.search(rf"(?<![\w-]){term}", text).start()
    assert text[:first].endswith(("<strong>", "</strong> ("))


def test_no_formula_has_a_command_that_mathml_lacks():
    assert not any("\\" in step["text"] + step["after"] for step in lesson.steps())


def test_the_first_photos_have_five_names_and_unnamed_carrots():
    (given,), (truth,) = (groups(exhibits.task, option).values() for option in (0, 1))
    assert len({tile["caption"] for tile in given} - {"?"}) == 5
    assert {seen["caption"] for seen, true in zip(given, truth, strict=True) if true["caption"] == "Carrot"} == {"?"}


def test_the_backbone_and_the_first_clusters_help_and_err():
    assert [wrong(groups(exhibits.neighbours, option)["Its nearest"]) for option in (0, 1)] == [0, 4]
    assert 0 < sum(map(wrong, groups(exhibits.clusters).values())) < 15


def test_the_kept_photos_are_purer_than_the_dropped():
    kept, dropped = map(wrong, groups(exhibits.keep).values())
    assert (kept, dropped >= 3, NUMBERS["kept"] > NUMBERS["dropped"] + 0.1) == (0, True, True)


def test_numbers_change_until_scm_mends_them():
    before, found, mended = map(wrong, groups(exhibits.numbering).values())
    assert (before, found >= 2, mended) == (0, True, 0)


def test_the_heaps_move_out_and_the_pull_adds_tightness_but_no_accuracy():
    reach = np.linalg.norm(photos.heaps("")["places"], axis=2).mean(axis=1)
    assert reach[0] < 0.6 < 0.85 < reach[-1]
    assert NUMBERS["new_unpulled"] >= NUMBERS["new_after"] > NUMBERS["new_before"] + 0.15
    assert NUMBERS["nc1"] < 0.6 * NUMBERS["nc1_unpulled"]


def test_two_novel_classes_explain_the_failure():
    assert [option.title for option in exhibits.failure().options] == ["Shirt: absorbed", "Bag: split"]
    assert NUMBERS["clothes_old_after"] - NUMBERS["clothes_old_before"] > 0.2
    assert NUMBERS["clothes_new_after"] == pytest.approx(NUMBERS["clothes_new_before"], abs=0.02)


def test_simgcd_names_the_backgrounds_class_and_patches_mislead_it_alone():
    fooled, clear = exhibits.classifiers().values()
    pictures = [tiles[0]["picture"] for tiles in groups(exhibits.shortcut).values()]
    rows = [list(map(exhibits.data_url, fooled.thumbnails)).index(picture) for picture in pictures]
    usual, other, unusual = fooled.extras["background"].iloc[rows]
    assert usual != other == unusual
    assert [[tile["caption"][0] for tile in tiles] for tiles in groups(exhibits.remedy).values()] == [
        ["✓", "✗"],
        ["✓", "✓"],
    ]
    assert clear.summary["conflicts"] > fooled.summary["conflicts"] + 0.3
    assert clear.summary["all"] == pytest.approx(fooled.summary["all"], abs=0.05)


def test_the_notebook_runs_and_its_answers_pass_its_checks():
    notebook = nbformat.read(ROOT / "docs/exercises.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": ROOT / "docs"}}).execute()
    printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))
    assert (printed.count("not done yet"), printed.count(": right")) == (5, 5)
