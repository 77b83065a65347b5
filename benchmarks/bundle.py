"""Make the bundled runs, sweeps and features again. It takes about an hour on two cores."""

import argparse
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from sklearn.decomposition import PCA

from benchmarks import common
from gcd_core import api
from gcd_core.analysis import verdicts
from gcd_core.cluster.geometry import even_sample, normalise, quantise
from gcd_core.cluster.model import FEATURES, GEOMETRY
from gcd_core.data import benchmarks
from gcd_core.data.dataset import Dataset, Item
from gcd_core.data.images import to_webp
from gcd_core.data.source import Source
from gcd_core.learn.backbone.cache import TrunkPasses
from gcd_core.learn.backbone.loading import SHORT_NAMES, load_backbone
from gcd_core.learn.backbone.views import Camera
from gcd_core.learn.registry import resolve
from gcd_core.review import naming
from gcd_core.runs import format as layout
from gcd_core.settings.schema import SEEDS, expand_grid, parse_grid
from gcd_core.support.files import assets, write_arrays, write_json
from gcd_core.support.progress import ProgressBars
from gcd_core.workflows.sweep import run_sweep

DEMO = assets() / "demo"

# Plain Ward, as in the paper, numbers its clusters with no regard to labels, which shows what SCM is for.
# The low learning rate and a frame for each of the first epoch's steps make the collapse slow enough to watch.
_CROPPED = {"framing": "centre"}
_NCGCD = _CROPPED | {"method": "ncgcd", "epochs": 24, "T": 4, "clustering": "ward", "lr": 0.003, "warmup": 0}
_NCGCD |= {"frames": 15}
_PHOTOS = _CROPPED | {"method": "ncgcd", "epochs": 12, "clustering": "ward", "lr": 0.005, "warmup": 0}
_CLEARGCD = {"method": "cleargcd"}
RUNS: dict[str, tuple[str, dict[str, Any]]] = {
    "photos": ("demo-photos", _PHOTOS | {"frames": 15}),
    "ncgcd": ("demo", _NCGCD),
    "ncgcd-no-scm": ("demo", _NCGCD | {"scm": False}),
    "shortcuts-simgcd": ("shortcuts", {"method": "simgcd"}),
    "shortcuts-cleargcd": ("shortcuts", _CLEARGCD),
}
_DEMO_GRIDS = ["alpha=0.4,0.8 beta=1,3,6,30", "alpha=0.02,0.1,1", "beta=0,300", "T=1,5,100", "gamma=0,1", "k=8,9,11,12"]
_FIELD_GRIDS = ["alpha=0.1,0.8 beta=0.3,3,30", "alpha=0.4,1", "beta=0,300", "T=5,100"]
_WARD = _CROPPED | {"method": "ncgcd", "clustering": "ss-ward"}
_FIELD = _WARD | {"image_size": 84, "views": 12, "epochs": 20}
_GROCERY = {"method": "ncgcd", "image_size": 112, "int8": True}
SWEEPS: dict[str, tuple[str, dict[str, Any], list[str]]] = {
    "photos": ("demo-photos", _PHOTOS, ["alpha=0.2,0.8 beta=1,3", "alpha=1", "beta=0,10", "T=1,100"]),
    "grocery": ("grocery", _GROCERY, ["alpha=0.2,0.8 beta=1,3", "alpha=0.05,1", "beta=0,10", "T=1,5,100"]),
    "ncgcd": ("demo", _WARD, _DEMO_GRIDS),
    "cleargcd": ("shortcuts", _CLEARGCD, ["alpha=0.5,1 beta=0,0.1,1", "alpha=2"]),
    "butterflies": ("butterflies", _FIELD, _FIELD_GRIDS),
    "bloodcells": ("bloodcells", _FIELD, _FIELD_GRIDS),
}
FIELD_KNOWN = {"grocery": 41, "butterflies": 5, "bloodcells": 4}
# Of about 110 sets of ten classes that were tried, this is one on which accuracy on the last five rises most.
PHOTO_CLASSES = {
    "Granny-Smith": "Apple",
    "Regular-Tomato": "Tomato",
    "Lime": "Lime",
    "Zucchini": "Zucchini",
    "Brown-Cap-Mushroom": "Mushroom",
    "Avocado": "Avocado",
    "Passion-Fruit": "Passion fruit",
    "Peach": "Peach",
    "Sweet-Potato": "Sweet potato",
    "Carrots": "Carrot",
}


def select_images(folder: Path) -> None:
    """The first 200 training images of each Fashion-MNIST class."""
    items = benchmarks.read_fashion_mnist(folder).items
    classes = np.array([benchmarks.FASHION_CLASSES.index(item.truth) for item in items], dtype=np.uint8)
    rows = np.sort(np.concatenate([np.flatnonzero(classes == index)[:200] for index in range(10)])).astype(np.int32)
    pixels = np.stack([np.asarray(items[row].source) for row in rows])
    np.savez_compressed(DEMO / "fashion-mnist.npz", pixels=pixels, classes=classes[rows], rows=rows)


def select_photos(folder: Path) -> None:
    """60 photos of each class, evenly spaced among all of the Grocery Store data set's, as squares of 112 px."""
    rows = []
    for original, name in PHOTO_CLASSES.items():
        paths = sorted(path for part in ("train", "test", "val") for path in folder.glob(f"{part}/**/{original}/*.jpg"))
        for path in (paths[at] for at in even_sample(len(paths), 60)):
            square = ImageOps.fit(Image.open(path).convert("RGB"), (112, 112), Image.Resampling.LANCZOS)
            rows.append((f"{path.relative_to(folder).parts[0]}/{path.stem}", name, to_webp(square)))
    pd.DataFrame(rows, columns=["image", "class", "webp"]).to_parquet(DEMO / "photos.parquet", compression="zstd")


def features() -> None:
    """The lab's, which are the photos' 32 principal components, and for the tests half of Fashion-MNIST's."""
    photos, clothes = Source("demo-photos").load(), Source("demo").load()
    views = normalise(_two_views(photos))
    reduced = (
        PCA(32, svd_solver="full")
        .fit(views[:, 0])
        .transform(views.reshape(-1, views.shape[2]))
        .reshape(len(views), 2, -1)
    )
    in_bytes = (127 * reduced / np.abs(reduced).max()).round().astype(np.int8)
    _write_features(DEMO / "photo-features.npz", in_bytes, photos.items)
    views, items = _two_views(clothes)[::2], clothes.items[::2]
    in_bytes = np.stack([quantise(views[:, view]) for view in range(2)], axis=1)
    thumbnails = np.stack([np.asarray(item.source) for item in items])
    _write_features(DEMO.parents[1] / "tests/fixtures/fashion-features.npz", in_bytes, items, thumbnails=thumbnails)


def _two_views(dataset: Dataset) -> np.ndarray:
    settings = resolve({"method": "ncgcd"}, dataset.suggested).settings
    backbone = load_backbone(settings.backbone, settings.image_size)
    passes = TrunkPasses(dataset.training, backbone, Camera(backbone.size, "centre"), True, ProgressBars(), int8=False)
    return np.stack([passes.features(passes.plain(number)).numpy() for number in range(2)], axis=1)


def _write_features(path: Path, features: np.ndarray, items: list[Item], **more: np.ndarray) -> None:
    names, labels, truth = np.array([(item.name, item.label, item.truth) for item in items]).T
    write_arrays(path, {"features": features, "images": names, "labels": labels, "truth": truth, **more})


def general_names() -> None:
    """The names that review suggests by default, as SigLIP's text tower reads them."""
    names = Path(__file__).with_name("general-names.txt").read_text(encoding="utf-8").splitlines()
    write_arrays(assets() / naming.GENERAL_LIST, naming.name_arrays(SHORT_NAMES["siglip"], names))


def runs(work: Path, only: str | None) -> None:
    """Without their models, which are large and which the pages do not need."""
    for name, (data, settings) in RUNS.items():
        if only not in (None, name):
            continue
        run = api.discover(data, work / name, progress=ProgressBars(), **settings)
        _replace(run.path, DEMO / "runs" / name, layout.MODEL, FEATURES, GEOMETRY)
        probed = {str(key): column.to_numpy() for key, column in verdicts.probes(run).items()}
        write_arrays(DEMO / "runs" / name / layout.LINEAR_PROBE, probed)


def sweeps(work: Path, field: Path | None, only: str | None) -> None:
    """Only their tables. Those of the field sets hold nothing about any one image, nor where the images were."""
    for name, (data, settings, grids) in SWEEPS.items():
        if only not in (None, name) or (data in FIELD_KNOWN and not field):
            continue
        source = Source(data)
        if field and data in FIELD_KNOWN:
            source = Source(str(field / data), known_classes=FIELD_KNOWN[data])
        cells = [cell for grid in grids for cell in expand_grid(parse_grid(grid.split()), SEEDS, settings)]
        done = run_sweep(common.reader(source.load()), cells, work / f"sweep-{name}", ProgressBars())
        _replace(done.path, DEMO / "sweeps" / name, "runs")
        write_json(DEMO / "sweeps" / name / layout.SWEEP, done.manifest | {"origin": done.origin | {"data": data}})


def _replace(source: Path, target: Path, *without: str) -> None:
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, ignore=shutil.ignore_patterns(".*", *without))


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--fashion-mnist", type=Path, metavar="DIR", help="select the images again from these files")
    command.add_argument(
        "--field", type=Path, metavar="DIR", help="the folder that holds grocery, butterflies and bloodcells"
    )
    command.add_argument("--grocery-store", type=Path, metavar="DIR", help="select the photos again from its dataset/")
    command.add_argument("--only", choices=["names", "features", "runs", "sweeps"])
    command.add_argument("--name", help="make only the run or sweep of this name")
    command.add_argument("--work", type=Path, help="keep the whole runs here, so that an interrupted build resumes")
    options = command.parse_args()
    if options.grocery_store:
        select_photos(options.grocery_store)
    if options.fashion_mnist:
        select_images(options.fashion_mnist)
    with tempfile.TemporaryDirectory() as scratch:
        work = options.work or Path(scratch)
        steps = {
            "names": general_names,
            "features": features,
            "runs": lambda: runs(work, options.name),
            "sweeps": lambda: sweeps(work, options.field, options.name),
        }
        for name, step in steps.items():
            if options.only in (None, name):
                step()


if __name__ == "__main__":
    main()
