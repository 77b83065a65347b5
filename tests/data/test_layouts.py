"""Small trees in each standard layout. Where torchvision has a reader, ours must list the same images and classes."""

import gzip
import json
import pickle
import struct

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from timm.data import ImageNetInfo
from torchvision import datasets

from gcd_core import GCDError
from gcd_core.data import benchmarks
from gcd_core.data.benchmarks import read_standard
from gcd_core.data.source import Source
from gcd_core.data.splits import labelled_part, read_split_file

RNG = np.random.default_rng(0)


def put(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        Image.fromarray(RNG.integers(0, 255, (8, 8, 3), dtype=np.uint8)).save(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else "\n".join(content).encode())


def listed(root):
    listing = read_standard(root)
    return [(item.source, listing.classes.index(item.truth)) for item in listing.items]


def assert_same_pixels(root, theirs):
    for (pixels, label), (image, their_label) in zip(listed(root), theirs, strict=True):
        np.testing.assert_array_equal(pixels, image)
        assert label == their_label


def test_the_labelled_half_is_the_published_draw():
    assert labelled_part(25_000)[:5].tolist() == [14149, 8946, 22378, 12162, 4879]
    assert labelled_part(40_000)[:5].tolist() == [12836, 10913, 4214, 8198, 31403]
    assert [len(set(known)) for known in (benchmarks.CUB, benchmarks.CARS, benchmarks.AIRCRAFT)] == [100, 98, 50]


@pytest.mark.parametrize(("reader", "count", "known"), [(datasets.CIFAR10, 10, 5), (datasets.CIFAR100, 100, 80)])
def test_cifar(reader, count, known, tmp_path, monkeypatch):
    folder, names = tmp_path / reader.base_folder, [f"class {index}" for index in range(count)]
    for name, _ in reader.train_list:
        batch = {"data": RNG.integers(0, 255, (count, 3072), dtype=np.uint8)}
        put(folder / name, pickle.dumps(batch | {"labels" if count == 10 else "fine_labels": list(range(count))}, 2))
    put(folder / reader.meta["filename"], pickle.dumps({reader.meta["key"]: names}, 2))
    monkeypatch.setattr(datasets.cifar, "check_integrity", lambda *_: True)
    assert_same_pixels(tmp_path, reader(tmp_path))
    dataset = Source(str(tmp_path)).load()
    assert (set(dataset.old), dataset.suggested["k"]) == (set(names[:known]), count)
    assert (dataset.labels >= 0).sum() == known * len(reader.train_list) // 2


def test_a_cifar_pickle_that_holds_code_is_not_run(tmp_path):
    for name in ("train", "meta"):
        put(tmp_path / name, b"cos\nmkdir\n(V" + bytes(tmp_path / "ran") + b"\ntR.")
    with pytest.raises(GCDError, match="holds code"):
        read_standard(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("zipped", [False, True])
def test_fashion_mnist(zipped, tmp_path):
    raw = tmp_path / "FashionMNIST/raw"
    for part in ("train", "t10k"):
        put(raw / f"{part}-images-idx3-ubyte", struct.pack(">4I", 2051, 10, 28, 28) + RNG.bytes(7840))
        put(raw / f"{part}-labels-idx1-ubyte", struct.pack(">2I", 2049, 10) + bytes(range(10)))
    theirs = list(datasets.FashionMNIST(tmp_path))
    for path in list(raw.iterdir()) if zipped else ():
        put(path.with_suffix(".gz"), gzip.compress(path.read_bytes()))
        path.unlink()
    assert_same_pixels(tmp_path, theirs)


def test_cub_and_a_split_file(tmp_path):
    folder, rows = tmp_path / "CUB_200_2011", [(at + 1, at // 5 + 1) for at in range(15)]
    put(folder / "images.txt", [f"{image} {label:03d}.Bird/{image}.jpg" for image, label in rows])
    put(folder / "image_class_labels.txt", [f"{image} {label}" for image, label in rows])
    put(folder / "train_test_split.txt", [f"{image} {int(image % 5 > 0)}" for image, _ in rows])
    put(folder / "classes.txt", [f"{label} {label:03d}.Bird" for label in (1, 2, 3)])
    for image, label in rows:
        put(folder / f"images/{label:03d}.Bird/{image}.jpg")
    put(tmp_path / "split.json", [json.dumps({"known_classes": [2, 0], "unknown_classes": {"Easy": [1]}})])
    dataset = Source(str(tmp_path), split_file=str(tmp_path / "split.json")).load()
    assert (len(dataset), dataset.old) == (12, ["001.Bird", "003.Bird"])
    pool = np.array([1, 2, 3, 4, 11, 12, 13, 14])
    labelled = {int(item.source.stem) for item in dataset.items if item.label}
    assert labelled == set(pool[np.random.RandomState(0).permutation(8)[:4]])
    put(tmp_path / "split.json", ['{"known_classes": [150]}'])
    with pytest.raises(GCDError, match="names class 150"):
        Source(str(tmp_path), split_file=str(tmp_path / "split.json")).load()


def test_a_damaged_file_moves_no_label_of_a_standard_split(tmp_path):
    for at in range(40):
        put(tmp_path / f"small-train/{at // 10}/{at:02d}.png")
    whole = {item.name: item.label for item in Source(str(tmp_path)).load().items}
    lost = min(name for name, label in whole.items() if label)
    put(tmp_path / lost, b"damaged")
    del whole[lost]
    assert {item.name: item.label for item in Source(str(tmp_path)).load().items} == whole


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickled_split_file_gives_values_and_runs_no_code(protocol, tmp_path):
    path = tmp_path / "splits.pkl"
    for content in ({"known_classes": [2, np.int64(0)]}, {"Old": np.array([2, 0]), "New": [1]}):
        put(path, pickle.dumps(content, protocol))
        assert read_split_file(path, ["a", "b", "c"]) == ["c", "a"]
    put(path, b"cos\nmkdir\n(V" + bytes(tmp_path / "ran") + b"\ntR.")
    with pytest.raises(GCDError, match="holds code"):
        read_split_file(path, ["a"])
    assert not (tmp_path / "ran").exists()


def test_wordnet_folders_that_are_not_gcds_draw(tmp_path):
    every = sorted(ImageNetInfo().label_names())
    drawn = [every[index] for index in np.random.RandomState(0).permutation(1000)[:100]]
    for name, classes in {"gcd": drawn, "first": every[:100], "ten": every[:10]}.items():
        for folder in ("meta", *(f"train/{each}" for each in classes)):
            (tmp_path / name / folder).mkdir(parents=True)
    assert read_standard(tmp_path / "gcd").warnings == []
    assert "not those of GCD" in read_standard(tmp_path / "first").warnings[0]
    assert read_standard(tmp_path / "ten") is None


def test_cars_in_both_layouts(tmp_path):
    names, rows = ["Ram C/V", "Audi", "BMW"], [("00001.jpg", 3), ("00002.jpg", 1), ("00003.jpg", 2)]
    official, kaggle = tmp_path / "a/stanford_cars", tmp_path / "b"
    for file, label in rows:
        put(official / "cars_train" / file)
        put(kaggle / "car_data/car_data/train" / names[label - 1].replace("/", "-") / file)
    (official / "devkit").mkdir()
    savemat(official / "devkit/cars_train_annos.mat", {"annotations": np.array(rows, [("fname", "O"), ("class", "O")])})
    savemat(official / "devkit/cars_meta.mat", {"class_names": np.array(names, dtype=object)})
    put(kaggle / "names.csv", names)
    put(kaggle / "anno_train.csv", [f"{file},0,0,9,9,{label}" for file, label in reversed(rows)])
    theirs = list(datasets.StanfordCars(official.parent, loader=str))
    assert [(str(path), label) for path, label in listed(official.parent)] == theirs
    assert [(path.name, label + 1) for path, label in listed(kaggle) if path.exists()] == rows


def test_aircraft(tmp_path):
    data, rows = (
        tmp_path / "fgvc-aircraft-2013b/data",
        [("0034309", "F/A-18"), ("0000001", "Cessna 172"), ("0000002", "707-320")],
    )
    put(data / "images_variant_trainval.txt", [" ".join(row) for row in rows])
    put(data / "variants.txt", ["707-320", "Cessna 172", "F/A-18"])
    theirs = list(datasets.FGVCAircraft(tmp_path, loader=str))
    assert [(str(path), label) for path, label in listed(tmp_path)] == theirs


def test_herbarium_sorts_its_folders_as_text(tmp_path):
    for number in (0, 1, 2, 10):
        put(tmp_path / f"small-train/{number}/00000.jpg")
    listing = read_standard(tmp_path)
    assert (listing.classes, listing.old) == (["0", "1", "10", "2"], ["10", "2"])
    assert [(str(path), label) for path, label in listed(tmp_path)] == datasets.ImageFolder(
        tmp_path / "small-train"
    ).samples


def test_imagenet_100_is_the_published_draw(tmp_path):
    for index in range(1000):
        (tmp_path / f"train/n{index:08d}").mkdir(parents=True)
    listing = read_standard(tmp_path)
    indices = [int(name[1:]) for name in listing.classes]
    assert (indices[:5], indices[-1], listing.old[-1]) == ([1, 14, 27, 31, 45], 996, "n00000494")
