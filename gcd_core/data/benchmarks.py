"""The standard GCD datasets, in the layouts in which they are distributed, and the bundled ones.

Each reader returns the training images in the dataset's own order, on which the standard labelled half depends.
"""

import csv
import gzip
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy.io import loadmat

from gcd_core.data.dataset import Item, Listing
from gcd_core.data.folders import list_images
from gcd_core.data.splits import unpickle
from gcd_core.errors import explaining
from gcd_core.support.files import assets, digest

# The known classes of the Semantic Shift Benchmark (Vaze et al., github.com/sgvaze/SSB), as class indices.
# fmt: off
CUB = (
    0, 5, 7, 9, 11, 12, 15, 17, 18, 19, 23, 26, 27, 28, 30, 31, 34, 38, 39, 40, 42, 43, 44, 48, 50, 51, 53, 55, 56,
    61, 64, 67, 69, 70, 72, 74, 76, 77, 79, 80, 81, 82, 84, 87, 88, 89, 91, 93, 94, 95, 97, 98, 99, 106, 111, 116,
    119, 121, 123, 124, 126, 129, 131, 133, 134, 135, 136, 137, 141, 143, 144, 146, 147, 149, 150, 154, 157, 158,
    161, 162, 163, 166, 167, 168, 171, 172, 174, 176, 177, 178, 179, 184, 186, 189, 190, 193, 196, 197, 198, 199,
)
CARS = (
    0, 1, 2, 7, 9, 11, 16, 20, 22, 25, 26, 28, 38, 41, 44, 46, 50, 53, 54, 75, 81, 82, 84, 93, 95, 97, 98, 100, 102,
    104, 105, 112, 117, 122, 123, 125, 127, 129, 133, 134, 135, 136, 137, 138, 139, 140, 141, 142, 143, 144, 145,
    146, 147, 148, 149, 150, 151, 152, 153, 154, 155, 156, 157, 158, 159, 160, 161, 162, 163, 164, 165, 166, 167,
    168, 169, 170, 171, 172, 173, 174, 175, 176, 177, 178, 180, 181, 182, 184, 185, 186, 187, 188, 189, 191, 192,
    193, 194, 195,
)
AIRCRAFT = (
    0, 1, 2, 3, 4, 5, 10, 11, 14, 16, 17, 19, 21, 22, 23, 24, 27, 28, 29, 30, 33, 36, 37, 38, 39, 41, 43, 44, 45,
    46, 47, 48, 52, 53, 56, 57, 58, 63, 64, 65, 66, 67, 71, 73, 76, 77, 79, 92, 95, 99,
)
# fmt: on
FASHION_CLASSES = (
    *("T-shirt or top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)
_GCD_IMAGENET_100 = "2e09e0476245625a972f82316788e85f"
"""The digest of the WordNet ids that GCD's code draws, in order."""
SUGGESTED = {"image_size": 112, "backbone": "dinov2-small"}
"""No bundled image is larger, and the backbone is one small download."""

SHORTCUT_IMAGES = 1500
TIED_SHARE = 0.8
BACKGROUNDS = {
    "grass": ((30, 110, 40), (110, 190, 80)),
    "water": ((15, 60, 150), (90, 170, 230)),
    "brick": ((150, 45, 30), (215, 140, 110)),
    "sand": ((185, 150, 60), (240, 215, 130)),
    "tiles": ((80, 35, 120), (180, 130, 210)),
}


def read_standard(root: Path) -> Listing | None:
    """The dataset at `root` or just below it, if its files are those of a standard one."""
    for name, folders, marker, reader in _LAYOUTS:
        for folder in (root / below for below in ("", *folders)):
            if all(any(folder.glob(pattern)) for pattern in marker.split()):
                # Damaged index files fail in many ways, in several libraries.
                with explaining(f"{root} looks like {name} but could not be read", "Unpack it again.", Exception):
                    listing = reader(folder)
                if listing is None:
                    continue
                listing.account.append(f"Read as {name}'s training images.")
                for item in listing.items:
                    if isinstance(item.source, Path):
                        item.name = item.source.relative_to(root).as_posix()
                return listing
    return None


def read_fashion_mnist(folder: Path) -> Listing:
    def read(stem: str, header: int) -> np.ndarray:
        path = min(folder.glob(f"{stem}*"))
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return np.frombuffer(content, np.uint8, offset=header)

    pixels = read("train-images-idx3-ubyte", 16).reshape(-1, 28, 28)
    return _listing(zip(pixels, read("train-labels-idx1-ubyte", 8), strict=True), FASHION_CLASSES, range(5))


def _cifar10(folder: Path) -> Listing:
    batches = [unpickle(folder / f"data_batch_{number}") for number in range(1, 6)]
    return _cifar(batches, "labels", unpickle(folder / "batches.meta")["label_names"], known=5)


def _cifar100(folder: Path) -> Listing | None:
    if (folder / "train").is_dir():  # Trees of images have a `train` and a `meta` too.
        return None
    return _cifar([unpickle(folder / "train")], "fine_labels", unpickle(folder / "meta")["fine_label_names"], known=80)


def _cifar(batches: list[dict[str, Any]], key: str, classes: list[str], known: int) -> Listing:
    pixels = np.concatenate([batch["data"] for batch in batches]).reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    labels = [label for batch in batches for label in batch[key]]
    return _listing(zip(np.ascontiguousarray(pixels), labels, strict=True), classes, range(known))


def _cub(folder: Path) -> Listing:
    label, training = _pairs(folder / "image_class_labels.txt"), _pairs(folder / "train_test_split.txt")
    paths = _pairs(folder / "images.txt").items()
    entries = [(folder / "images" / path, int(label[image]) - 1) for image, path in paths if training[image] == "1"]
    return _listing(entries, list(_pairs(folder / "classes.txt").values()), CUB)


def _cars(folder: Path) -> Listing:
    records = np.atleast_1d(loadmat(folder / "devkit/cars_train_annos.mat", squeeze_me=True)["annotations"])
    classes = loadmat(folder / "devkit/cars_meta.mat", squeeze_me=True)["class_names"].tolist()
    nested = folder / "cars_train/cars_train"
    pictures = nested if nested.is_dir() else nested.parent
    return _listing([(pictures / str(each["fname"]), int(each["class"]) - 1) for each in records], classes, CARS)


def _cars_by_class_folder(folder: Path) -> Listing:
    """Class indices come from names.csv: sorting the folder names would move most of them."""
    classes = (folder / "names.csv").read_text().splitlines()
    train = next(path for path in (folder / "car_data/car_data/train", folder / "car_data/train") if path.is_dir())
    rows = sorted((row[0], int(row[5]) - 1) for row in csv.reader((folder / "anno_train.csv").read_text().split()))
    return _listing([(train / classes[index].replace("/", "-") / name, index) for name, index in rows], classes, CARS)


def _aircraft(folder: Path) -> Listing:
    variants = _pairs(folder / "data/images_variant_trainval.txt")
    classes = sorted(set(variants.values()))
    entries = [(folder / f"data/images/{image}.jpg", classes.index(name)) for image, name in variants.items()]
    return _listing(entries, classes, AIRCRAFT)


def _herbarium(folder: Path) -> Listing:
    classes = _subfolders(folder / "small-train")
    known = np.random.RandomState(0).choice(len(classes), len(classes) // 2, replace=False)
    return _class_folders(folder / "small-train", classes, known)


def _imagenet100(folder: Path) -> Listing | None:
    """Another number of WordNet folders, such as Imagenette's ten, is an ordinary tree of classes."""
    classes = [name for name in _subfolders(folder / "train") if re.fullmatch(r"n\d{8}", name)]
    if len(classes) == 1000:
        drawn = [classes[index] for index in sorted(np.random.RandomState(0).choice(1000, 100, replace=False))]
        return _class_folders(folder / "train", drawn, range(50))
    if len(classes) != 100:
        return None
    listing = _class_folders(folder / "train", classes, range(50))
    if digest(*classes) != _GCD_IMAGENET_100:
        listing.warnings.append(
            "These 100 classes are not those of GCD's ImageNet-100, so scores do not compare with published ones. "
            "The first 50 are known. Give the whole of ImageNet to get GCD's draw."
        )
    return listing


def _class_folders(folder: Path, classes: list[str], known: Iterable[int]) -> Listing:
    entries = [(item.source, index) for index, name in enumerate(classes) for item in list_images(folder / name).items]
    return _listing(entries, classes, known)


def _listing(entries: Iterable[tuple[Any, int]], classes: Sequence[str], known: Iterable[int]) -> Listing:
    items = [Item(f"train/{row:05d}", source, truth=classes[index]) for row, (source, index) in enumerate(entries)]
    return Listing(items, list(classes), [classes[index] for index in known if index < len(classes)])


def _subfolders(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))


def _pairs(path: Path) -> dict[str, str]:
    return dict(line.strip().split(" ", 1) for line in path.read_text().splitlines() if line.strip())


_AIRCRAFT = "fgvc-aircraft-2013b"
_LAYOUTS: tuple[tuple[str, tuple[str, ...], str, Callable[[Path], Listing | None]], ...] = (
    # Name, folders below the root in which it may lie, files that mark it, reader.
    ("CIFAR-10", ("cifar-10-batches-py",), "data_batch_1 batches.meta", _cifar10),
    ("CIFAR-100", ("cifar-100-python",), "train meta", _cifar100),
    ("CUB", ("CUB_200_2011",), "images.txt train_test_split.txt", _cub),
    ("Stanford Cars", ("stanford_cars",), "devkit/cars_train_annos.mat", _cars),
    ("Stanford Cars", (), "names.csv anno_train.csv car_data", _cars_by_class_folder),
    ("FGVC-Aircraft", (_AIRCRAFT, f"{_AIRCRAFT}/{_AIRCRAFT}"), "data/images_variant_trainval.txt", _aircraft),
    ("Herbarium19", (), "small-train", _herbarium),
    ("ImageNet", ("ILSVRC/Data/CLS-LOC",), "train/n0[0-9][0-9][0-9][0-9][0-9][0-9][0-9]", _imagenet100),
    ("Fashion-MNIST", ("raw", "FashionMNIST/raw"), "train-images-idx3-ubyte*", read_fashion_mnist),
)


def demo() -> Listing:
    """200 images of each of the ten classes; the first five classes are known."""
    with np.load(assets() / "demo" / "fashion-mnist.npz") as arrays:
        pixels, classes, rows = arrays["pixels"], arrays["classes"], arrays["rows"]
    items = [
        Item(f"fashion-mnist/{row:05d}", image, truth=FASHION_CLASSES[index])
        for image, index, row in zip(pixels, classes, rows, strict=True)
    ]
    return Listing(items, list(FASHION_CLASSES), list(FASHION_CLASSES[:5]), suggested=dict(SUGGESTED))


def demo_photos() -> Listing:
    """60 colour photos of each of ten fruits and vegetables; the first five classes are known."""
    table = pd.read_parquet(assets() / "demo" / "photos.parquet")
    classes = table["class"].unique().tolist()
    items = [Item(name, webp, truth=truth) for name, truth, webp in table.itertuples(index=False)]
    return Listing(items, classes, classes[:5], suggested=dict(SUGGESTED))


def sample_photos(count: int) -> list[bytes]:
    """A few of the demo photos, of different classes, for checking a network."""
    encoded = pd.read_parquet(assets() / "demo" / "photos.parquet", columns=["webp"])["webp"]
    return list(encoded[:: len(encoded) // count][:count])


def shortcuts() -> Listing:
    """Garments on five backgrounds. Each background is tied to one known and one novel class.

    An image has its class's background with probability `TIED_SHARE`, and otherwise one of the other four.
    """
    listing = demo()
    listing.items = listing.items[:SHORTCUT_IMAGES]
    rng = np.random.default_rng(0)
    for item in listing.items:
        agrees = rng.random() < TIED_SHARE
        scene = (FASHION_CLASSES.index(item.truth) + (0 if agrees else rng.integers(1, 5))) % 5
        item.source = _on_background(np.asarray(item.source), int(scene), rng)
        item.extras = {"background": list(BACKGROUNDS)[scene], "shortcut": "agrees" if agrees else "conflicts"}
    return listing


def _on_background(garment: np.ndarray, scene: int, rng: np.random.Generator) -> np.ndarray:
    y, x = np.mgrid[:56, :56] + rng.integers(0, 56, size=(2, 1, 1))
    noise = np.asarray(Image.fromarray(rng.random((14, 56), dtype=np.float32)).resize((56, 56)))
    texture = (
        noise,
        0.5 + 0.5 * np.sin(y * 0.8 + 1.5 * np.sin(x * 0.3)),
        (y % 7 == 0) | ((x + 7 * (y // 7)) % 14 == 0),
        rng.random((56, 56)),
        (x // 7 + y // 7) % 2,
    )[scene]
    dark, light = np.array(list(BACKGROUNDS.values())[scene], dtype=np.float32)
    canvas = dark + np.clip(texture, 0, 1)[..., None] * (light - dark)
    opacity = np.clip(garment / 30, 0, 1)[..., None]
    canvas[14:42, 14:42] += opacity * (garment[..., None] - canvas[14:42, 14:42])
    return np.asarray(canvas.round(), dtype=np.uint8)


BUNDLED = {"demo": demo, "demo-photos": demo_photos, "shortcuts": shortcuts}
