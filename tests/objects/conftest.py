import shutil

import pytest

import gcd_core
from tests.objects.scenes import write_scenes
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
