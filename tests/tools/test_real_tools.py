"""With the real tools, which `make test-tools` installs. Set REWRITE_FIXTURE=1 to keep what they write for CI."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

import gcd_core
from tests.objects.scenes import write_scenes
from tests.support import ROOT, TINY
from tests.tools import layouts

pytestmark = [pytest.mark.tools, pytest.mark.skipif("TOOLS_PYTHON" not in os.environ, reason="run `make test-tools`")]


@pytest.fixture(scope="module")
def tool(tmp_path_factory):
    """Runs a script in the tools' environment. FiftyOne gets a database of its own if MongoDB is on the PATH."""
    home = tmp_path_factory.mktemp("tools")
    quiet = {"FIFTYONE_DO_NOT_TRACK": "true", "FIFTYONE_DATABASE_DIR": str(home), "YOLO_OFFLINE": "true"}
    environment, database = {**os.environ, **quiet, "YOLO_CONFIG_DIR": str(home)}, None
    if mongod := shutil.which("mongod"):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        words = [mongod, f"--dbpath={home}", f"--port={port}", "--bind_ip=127.0.0.1", "--nounixsocket"]
        database = subprocess.Popen(words, stdout=subprocess.DEVNULL)
        environment["FIFTYONE_DATABASE_URI"] = f"mongodb://127.0.0.1:{port}"

    def run(script, *arguments):
        command = [os.environ["TOOLS_PYTHON"], ROOT / "tests/tools" / script, *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    yield run
    if database:
        database.terminate()
        database.wait()


def test_we_read_every_layout_that_they_write(tool, tmp_path):
    tool("write.py", layouts.write_frames(tmp_path / "frames"), tmp_path / "out")
    written = layouts.packed(tmp_path / "out")
    if os.environ.get("REWRITE_FIXTURE"):
        layouts.FIXTURE.write_text(json.dumps(written, indent=1))
    assert written.keys() == layouts.stored().keys()
    for at, (name, files) in enumerate(written.items()):
        (scratch := tmp_path / str(at)).mkdir()
        layouts.assert_read_back(name, files, scratch)


def test_they_load_our_exports_of_two_cards_with_awkward_columns(tool, tmp_path):
    may, june = (
        write_scenes(tmp_path / "survey" / name, per_site=6, seed=at) for at, name in enumerate(["may", "june"])
    )
    headings = ["label", "id", "area", "confidence", "score", "bbox", "tags", "_id", "a.b", "mask", "index", "iscrowd"]
    rows = [f"{path.relative_to(may / 'frames').as_posix()}{',x' * len(headings)}" for path in may.rglob("*.jpg")]
    (tmp_path / "table.csv").write_text("\n".join([",".join(["image", *headings]), *rows]))
    given = {"boxes": may / "detections.json", "labels": tmp_path / "table.csv", "label_column": 0, "class_level": 0}
    review = gcd_core.Review(gcd_core.discover(may / "frames", k=4, **given, **TINY))
    review.answer({"north/00-red-green.jpg#1": "animal", "north/00-red-green.jpg#2": "grüne Gans"})
    review = gcd_core.Review(gcd_core.add(review.run, june / "frames", boxes=june / "detections.json"))
    for format in ("coco", "megadetector"):
        review.export(tmp_path / f"{format}.json", format=format)

    table = review.run.predictions()
    files = [
        f"{'june' if each.startswith('batch') else 'may'}/frames/{Path(*Path(each).parts[-2:])}"
        for each in table["source"]
    ]
    places = table[["left", "top", "width", "height"]].to_numpy().tolist()
    expected = sorted(map(list, zip(files, table["category"], places, strict=True)))
    seen = tool("load.py", tmp_path / "survey", tmp_path / "coco.json", tmp_path / "megadetector.json")
    assert list(json.loads(seen.splitlines()[-1]).values()) == [expected] * 4
