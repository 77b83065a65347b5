"""Make the bundled runs, sweeps and features again. It takes about an hour on two cores."""

import argparse
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from gcd_core import api
from gcd_core.analysis import verdicts
from gcd_core.cluster.geometry import quantise
from gcd_core.cluster.model import FEATURES, GEOMETRY
from gcd_core.data import benchmarks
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
_CLEARGCD = {"method": "cleargcd", "patched_view": "second"}  # The reading that does most against this shortcut.
RUNS: dict[str, tuple[str, dict[str, Any]]] = {
    "ncgcd": ("demo", _NCGCD),
    "ncgcd-no-scm": ("demo", _NCGCD | {"scm": False}),
    "shortcuts-simgcd": ("shortcuts", _CROPPED | {"method": "simgcd"}),
    "shortcuts-cleargcd": ("shortcuts", _CROPPED | _CLEARGCD),
}
_DEMO_GRIDS = ["alpha=0.4,0.8 beta=1,3,6,30", "alpha=0.02,0.1,1", "beta=0,300", "T=1,5,100", "gamma=0,1", "k=8,9,11,12"]
_FIELD_GRIDS = ["alpha=0.1,0.8 beta=0.3,3,30", "alpha=0.4,1", "beta=0,300", "T=5,100"]
_FIELD = {"method": "ncgcd", "image_size": 84, "views": 12, "epochs": 20}
# With no warm-up, as in the paper, the first clusters are the frozen features' poor ones, so that α and T matter.
_GROCERY = {"method": "ncgcd", "image_size": 112, "int8": True, "warmup": 0, "hidden": 512}
SWEEPS: dict[str, tuple[str, dict[str, Any], list[str]]] = {
    "grocery": ("grocery", _GROCERY, ["alpha=0.2,0.8 beta=1,3", "alpha=0.05,1", "beta=0,10", "T=1,5,100"]),
    "ncgcd": ("demo", {"method": "ncgcd"}, _DEMO_GRIDS),
    "cleargcd": ("shortcuts", _CLEARGCD, ["alpha=0.5,1 beta=0,0.1,1", "alpha=2"]),
    "butterflies": ("butterflies", _FIELD, _FIELD_GRIDS),
    "bloodcells": ("bloodcells", _FIELD, _FIELD_GRIDS),
}
FIELD_KNOWN = {"grocery": 41, "butterflies": 5, "bloodcells": 4}


def select_images(folder: Path) -> None:
    """The first 200 training images of each Fashion-MNIST class."""
    items = benchmarks.read_fashion_mnist(folder).items
    classes = np.array([benchmarks.FASHION_CLASSES.index(item.truth) for item in items], dtype=np.uint8)
    rows = np.sort(np.concatenate([np.flatnonzero(classes == index)[:200] for index in range(10)])).astype(np.int32)
    pixels = np.stack([np.asarray(items[row].source) for row in rows])
    np.savez_compressed(DEMO / "fashion-mnist.npz", pixels=pixels, classes=classes[rows], rows=rows)


def features() -> None:
    """Two views' frozen features of half of the demo, for the lab."""
    dataset = Source("demo").load()
    settings = resolve({"method": "ncgcd"}, dataset.suggested).settings
    backbone = load_backbone(settings.backbone, settings.image_size)
    passes = TrunkPasses(dataset.training, backbone, Camera(backbone.size, "centre"), True, ProgressBars(), int8=False)
    views = [passes.features(passes.plain(number)) for number in range(2)]
    items = dataset.items[::2]
    np.savez_compressed(
        DEMO / "features.npz",
        features=np.stack([quantise(view[::2].numpy()) for view in views], axis=1),
        images=[item.name for item in items],
        labels=[item.label for item in items],
        truth=[item.truth for item in items],
        thumbnails=np.stack([np.asarray(item.source) for item in items]),
    )


def general_names() -> None:
    """The names that review suggests by default, as SigLIP's text tower reads them."""
    names = Path(__file__).with_name("general-names.txt").read_text(encoding="utf-8").splitlines()
    write_arrays(assets() / naming.GENERAL_LIST, naming.name_arrays(SHORT_NAMES["siglip"], names))


def runs(work: Path) -> None:
    """Without their models, which are large and which the pages do not need."""
    for name, (data, settings) in RUNS.items():
        run = api.discover(data, work / name, progress=ProgressBars(), **settings)
        _replace(run.path, DEMO / "runs" / name, layout.MODEL, FEATURES, GEOMETRY)
        probed = {str(key): column.to_numpy() for key, column in verdicts.probes(run).items()}
        write_arrays(DEMO / "runs" / name / layout.LINEAR_PROBE, probed)


def sweeps(work: Path, field: Path | None) -> None:
    """Only their tables. Those of the field sets hold nothing about any one image, nor where the images were."""
    for name, (data, settings, grids) in SWEEPS.items():
        source = Source(data)
        if data in FIELD_KNOWN:
            if field is None:
                continue
            source = Source(str(field / data), known_classes=FIELD_KNOWN[data])
        cells = [cell for grid in grids for cell in expand_grid(parse_grid(grid.split()), SEEDS, _CROPPED | settings)]
        done = run_sweep(source.load(), cells, work / f"sweep-{name}", ProgressBars())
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
    command.add_argument("--only", choices=["names", "features", "runs", "sweeps"])
    command.add_argument("--work", type=Path, help="keep the whole runs here, so that an interrupted build resumes")
    options = command.parse_args()
    if options.fashion_mnist:
        select_images(options.fashion_mnist)
    with tempfile.TemporaryDirectory() as scratch:
        work = options.work or Path(scratch)
        steps = {
            "names": general_names,
            "features": features,
            "runs": lambda: runs(work),
            "sweeps": lambda: sweeps(work, options.field),
        }
        for name, step in steps.items():
            if options.only in (None, name):
                step()


if __name__ == "__main__":
    main()
