"""A label is a name that a person gave or confirmed, in any format."""

import json

import numpy as np
import pytest

import gcd_core
from gcd_core import GCDError, Review
from gcd_core.analysis.columns import guesses
from gcd_core.data.source import Source
from gcd_core.review.naming import Namer
from gcd_core.workflows.corrections import load_to_sort
from tests.data.test_tables import read
from tests.support import blobs, write_images

NAMES = ["a.jpg", "b.jpg", "c.jpg"]


def choice(name, **more):
    return {"result": [{"from_name": "x", "value": {"choices": [name]}}], **more}


def coco(**of_guess):
    marks = [{"image_id": 0, "category_id": 1}, {"image_id": 1, "category_id": 2, **of_guess}]
    images = [{"id": at, "file_name": name} for at, name in enumerate(NAMES)]
    return {"images": images, "annotations": marks, "categories": [{"id": 1, "name": "fox"}, {"id": 2, "name": "owl"}]}


A_PERSONS_FOX_AND_A_MODELS_OWL = {
    "EcoTaxa": "img_file_name\tobject_annotation_category\tobject_annotation_status\n[t]\t[t]\t[t]\n"
    "a.jpg\tfox\tvalidated\nb.jpg\towl\tpredicted\nc.jpg\t\t",
    "EcoTaxa, dubious": "img_file_name,object_annotation_category,annotation_status\na.jpg,fox,V\nb.jpg,owl,dubious",
    "A typed status": "image,label,status,confidence\na.jpg,fox,Validated.,0.4\nb.jpg,owl,predicted,0.9",
    "Wildlife Insights": "filename,identified_by,genus,species,common_name,cv_confidence\na.jpg,Team 1,,,fox,0.4\n"
    "b.jpg,Computer Vision,,,owl,0.9\nc.jpg,Team 1,No CV Result,No CV Result,No CV Result,",
    "Camtrap DP": "fileName,scientificName,classificationMethod,classificationProbability\n"
    "a.jpg,fox,human,0.9\nb.jpg,owl,machine,0.9",
    "a confidence": "image;label;Confidence\na.jpg;fox;\nb.jpg;owl;0,93",
    "a tick": "image,label,score,verified\na.jpg,fox,0.3,TRUE\nb.jpg,owl,0.93,FALSE",
    "guesses beside labels": "image,label,predicted_label,confidence\na.jpg,fox,,0.5\nb.jpg,,owl,0.9",
    **{f"COCO's {key}": coco(**{key: 0.9}) for key in ("score", "conf", "confidence")},
    "FiftyOne": {"labels": {"a": "fox", "b": {"label": "owl", "confidence": 0.9}}},
    "Label Studio": [
        {"data": {"image": "a.jpg"}, "annotations": [choice("owl", completed_by=1), choice("fox", completed_by=1)]},
        {"data": {"image": "b.jpg"}, "predictions": [choice("owl")]},
    ],
}


def said(tmp_path, content, **options):
    listing = read(tmp_path / "t", content if isinstance(content, str) else json.dumps(content), NAMES, **options)
    return listing, [item.label for item in listing.items]


@pytest.mark.parametrize("name", A_PERSONS_FOX_AND_A_MODELS_OWL)
def test_a_guess_is_no_label_and_is_kept(name, tmp_path):
    listing, labels = said(tmp_path, A_PERSONS_FOX_AND_A_MODELS_OWL[name])
    extras = listing.items[1].extras
    assert (labels, extras.get("classified") or extras["predicted_label"]) == (["fox", "", ""], "owl")


@pytest.mark.parametrize("column", ["confidence\n{},3\n{},5", "confidence\n{},high\n{},1", "source\n{},zoo\n{},web"])
def test_a_persons_own_columns_do_not_make_guesses(column, tmp_path):
    assert said(tmp_path, "image,label," + column.format("a.jpg,fox", "b.jpg,owl"))[1] == ["fox", "owl", ""]


def test_a_table_of_predictions_has_no_labels(tmp_path):
    assert said(tmp_path, "image,prediction,p\na.jpg,fox,0.9")[1] == [""] * 3


@pytest.mark.parametrize(
    "name", ["NA", "n/a", "-1", "-1.0", "Unknown", "?", "None", "new 3", "fits nothing", "to_sort"]
)
def test_a_placeholder_is_no_label_unless_it_is_called_a_class(name, tmp_path):
    table = f"image,label\na.jpg,{name}\nb.jpg,other"
    assert (said(tmp_path, table)[1], said(tmp_path, table, as_class=(name,))[1][0]) == (["", "other", ""], name)


def test_two_peoples_names_give_no_label_and_the_ground_truth_settles_it(tmp_path):
    both = [choice("fox", completed_by=1), choice("owl", completed_by=2)]
    tasks = [
        {"data": {"image": "a.jpg"}, "annotations": both},
        {"data": {"image": "b.jpg"}, "annotations": [both[0] | {"ground_truth": True}, both[1]]},
    ]
    listing, labels = said(tmp_path, tasks)
    assert (labels, listing.items[0].extras["disputed"]) == (["", "fox", ""], "fox | owl")
    assert "a.jpg" in listing.warnings[0]


def test_taxa_of_one_name_stay_apart(tmp_path):
    rows = ["a.jpg,egg,living>Copepoda>egg", "b.jpg,egg,living>Teleostei>egg", "c.jpg,larva,living>larva"]
    table = "\n".join(["img_file_name,object_annotation_category,object_annotation_hierarchy", *rows])
    assert said(tmp_path, table)[1] == ["egg<Copepoda", "egg<Teleostei", "larva"]


def test_of_our_own_table_only_given_and_checked_names_return_and_the_rest_are_suggested(tmp_path):
    points, truth, _ = blobs()
    review = Review(gcd_core.discover(points, labels={0: "fox"}, k=4))
    review.answer({"30": "owl"})
    review.export(tmp_path / "out.csv")
    again = gcd_core.discover(points, labels=tmp_path / "out.csv", k=4)
    table = again.predictions()
    assert table["category"][table["labelled"]].to_dict() == {0: "fox", 30: "owl"}
    namer, classes = Namer(again.path, guesses(again)), truth[again.index.astype(int)]
    assert [namer.suggest(np.flatnonzero(classes == at)) for at in range(3)] == [["fox"], ["owl"], []]


@pytest.mark.parametrize(
    ("folders", "loose", "asks"), [("cam1 cam2", 9, True), ("north south", 1, True), ("fox owl", 9, False)]
)
def test_loose_photos_do_not_turn_places_into_classes(folders, loose, asks, tmp_path):
    def place(colour, number):
        return (
            f"{'' if colour == 'red' and number < loose else folders.split()[number % 2]}/{colour}{number}.png".lstrip(
                "/"
            )
        )

    source = Source(str(write_images(tmp_path, place)))
    if asks:
        with pytest.raises(GCDError, match="classes or places"):
            load_to_sort(source, lambda *_: None)
    else:
        assert load_to_sort(source, lambda *_: None).known == ["fox", "owl"]
