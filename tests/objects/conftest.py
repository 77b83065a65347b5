import json
import shutil

import numpy as np
import pytest
from PIL import Image

import gcd_core
from gcd_core.data.source import Source
from tests.objects.scenes import SIZE, write_scenes
from tests.support import TINY


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"))


@pytest.fixture(scope="session")
def sorted_boxes(scenes, tmp_path_factory, cache):
    given = {"boxes": scenes / "detections.json", "labels": scenes / "frames.csv"}
    return gcd_core.discover(scenes / "frames", tmp_path_factory.mktemp("runs") / "boxes", k=4, **given, **TINY)


@pytest.fixture
def boxed(sorted_boxes, tmp_path):
    return gcd_core.open_run(shutil.copytree(sorted_boxes.path, tmp_path / "boxed"))


@pytest.fixture
def load(tmp_path):
    """Write files of boxes beside two frames, and read with the first of them as the boxes."""
    (tmp_path / "frames").mkdir()
    for seed, name in enumerate("ab"):
        pixels = np.random.default_rng(seed).integers(256, size=(*SIZE[::-1], 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"frames/{name}.jpg")

    def read(files, **options):
        for name, content in files.items():
            if name:
                (path := tmp_path / "boxes" / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(content if isinstance(content, str) else json.dumps(content))
        return Source(str(tmp_path / "frames"), boxes=str(tmp_path / "boxes" / next(iter(files))), **options).load()

    return read
