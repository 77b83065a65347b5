"""Data and labels given from Python."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import gcd_core
from gcd_core import GCDError
from gcd_core.data import images
from gcd_core.data.source import from_python
from tests.support import COLOURS, QUICK, blobs, picture

RNG = np.random.default_rng(0)
NAMES = list(COLOURS) * 6
PICTURES = [picture(colour, RNG, 20) for colour in NAMES]
PIXELS = np.stack(PICTURES)
LABELS = [name if name in ("red", "green") and row < 12 else None for row, name in enumerate(NAMES)]
NUMBERS = [-1 if label is None else NAMES.index(label) for label in LABELS]
CHANNELS_FIRST = torch.tensor(PIXELS).permute(0, 3, 1, 2) / 255


class Pairs(torch.utils.data.Dataset):
    classes = list(COLOURS)  # noqa: RUF012

    def __len__(self):
        return len(NAMES)

    def __getitem__(self, row):
        return CHANNELS_FIRST[row], torch.tensor(NUMBERS[row])


def listed(data, labels=None):
    return from_python(data, {"labels": labels})[1].items


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        (PIXELS, LABELS),
        (PIXELS / 255, np.array([label or "" for label in LABELS])),
        (CHANNELS_FIRST, pd.Series(LABELS, index=np.arange(24)[::-1])),
        (PICTURES, {row: label for row, label in enumerate(LABELS) if label}),
        (Pairs(), None),
        (torch.utils.data.Subset(Pairs(), range(24)), None),
        ([{"img": image, "label": label} for image, label in zip(PICTURES, LABELS, strict=True)], None),
        (pd.DataFrame({"Label": LABELS, "image": PICTURES}), None),
        (pd.DataFrame({"label": NAMES, "mine": LABELS, "image": PICTURES}), "mine"),
        (pd.DataFrame({"image": PICTURES}, index=range(50, 74)), pd.Series(LABELS, index=range(50, 74)).dropna()[::-1]),
    ],
)
def test_every_form_gives_the_same_pixels_and_labels(data, labels):
    items = listed(data, labels)
    assert [item.label or None for item in items] == LABELS
    np.testing.assert_array_equal(np.stack([images.load(item.source, 1) for item in items]), PIXELS)


def test_a_hugging_face_dataset():
    datasets = pytest.importorskip("datasets")
    features = datasets.Features({"photo": datasets.Image(), "colour": datasets.ClassLabel(names=list(COLOURS))})
    dataset = datasets.Dataset.from_dict({"photo": PICTURES, "colour": NUMBERS}, features)
    for data in (dataset, dataset.with_format("torch")):
        items = listed(data)
        assert [item.label or None for item in items] == LABELS
        np.testing.assert_array_equal(images.load(items[5].source, 1), PIXELS[5])
    with pytest.raises(GCDError, match="one split"):
        listed(datasets.DatasetDict(train=dataset))


def test_normalised_tensors_come_back_as_pictures():
    pixels = RNG.integers(0, 256, (9, 20, 20, 3))
    items = listed(torch.tensor((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(0, 3, 1, 2))
    np.testing.assert_allclose(images.load(items[3].source, 1), pixels[3], atol=1)


def test_rows_line_up_with_paths_even_past_a_damaged_file(tmp_path):
    paths = [tmp_path / f"{99 - row}.png" for row in range(24)]
    for path, image in zip(paths, PICTURES, strict=True):
        image.save(path)
    paths[20].write_text("damaged")
    frame = pd.DataFrame({"path": [*paths, paths[0]], "site": "a"}, index=[f"id{row}" for row in range(25)])
    labels = {path.name: label for path, label in zip(paths, LABELS, strict=True) if label}
    run = gcd_core.discover(frame, labels=labels, k=4, method="ncgcd", **QUICK)
    for table in (run.predictions(), gcd_core.open_run(run.path).predictions(), gcd_core.predict(run, frame)):
        assert table.index.equals(frame.index)
        assert table["category"].isna().tolist() == [row == 20 for row in range(25)]
        assert table["category"][["id16", "id17", "id24"]].tolist() == ["red", "green", "red"]
    assert gcd_core.predict(run, PICTURES[17])["category"].tolist() == ["green"]


@pytest.mark.parametrize("record", ["full", "final"])
def test_features_keep_their_order_and_a_second_label_column_is_no_feature(record):
    points, truth, labels = blobs()
    frame = pd.DataFrame(points).assign(label=labels, target=truth).sample(frac=1, random_state=0)
    tables = [
        gcd_core.discover(data, labels=given, k=4, record=record, **QUICK).predictions()
        for data, given in ((frame, None), (torch.tensor(points), torch.tensor(labels)))
    ]
    assert tables[1]["category"][:60].tolist() == ["0"] * 30 + ["1"] * 30
    assert tables[0].index.equals(frame.index)
    pd.testing.assert_frame_equal(tables[0].sort_index(), tables[1])


def test_a_benchmark_split_takes_numbered_classes_in_their_order():
    points, truth, _ = blobs(k=12, per_class=6)
    assert gcd_core.discover(points, labels=truth, known_classes=3, **QUICK).manifest.known == ["0", "1", "2"]


class Jittered(Pairs):
    def __getitem__(self, row):
        return torch.rand(3, 20, 20)


@pytest.mark.parametrize(
    ("data", "arguments", "words"),
    [
        (PIXELS, {"labels": LABELS[1:]}, "one label for each"),
        (PIXELS, {"labels": {"nothing.png": "a"}}, "fits 0 rows"),
        (PIXELS, {"labels": [np.inf] * 24}, "inf cannot be a label"),
        (PIXELS, {"out": LABELS}, "labels="),
        (PIXELS, {"labels": NAMES, "known_classes": 9}, "`known_classes` is 9"),
        (PIXELS, {"labels": LABELS, **QUICK, "image_size": 40}, "image_size=32"),
        (Jittered(), {}, "random transforms"),
        (np.full((4, 3), 1e40), {}, "too large"),
        (np.full((4, 3), np.nan), {}, r"NaN or infinite at \[0, 0\]"),
        (np.zeros(4), {}, "channels first or last"),
        ([np.ones(3), np.ones(4)], {}, "differ in length"),
        (pd.DataFrame({"id": [1, 2], "a": 0.5, "b": 0.2}), {}, "may be an id"),
        ([], {}, "0 rows"),
        (7, {}, "cannot be the data"),
        ("demo", {"labels": [1, 2]}, "no order"),
        ([Image.new("RGB", (9, 9)), "a.png"], {"labels": ["a", None]}, "channels first or last"),
    ],
)
def test_bad_input_is_explained_in_pythons_terms(data, arguments, words):
    with pytest.raises(GCDError, match=words) as caught:
        gcd_core.discover(data, **arguments)
    assert "--" not in str(caught.value)


def test_rows_of_zeros_are_refused_by_number(tmp_path):
    features = np.eye(6, 4)
    np.save(tmp_path / "features.npy", features)
    for data in (features, tmp_path / "features.npy"):
        with pytest.raises(gcd_core.GCDError, match="all zeros in row 4, and 1 more"):
            gcd_core.discover(data)
