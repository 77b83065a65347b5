"""What other tools wrote for the boxes in `write.py`, as one fixture, and the check that we read it back."""

import json

from PIL import Image

from gcd_core.data.source import Source
from tests.support import ROOT

FIXTURE = ROOT / "tests/fixtures/other-tools.json"
EXPECTED = [("a", (20, 10, 60, 40), "fox"), ("a", (100, 50, 50, 25), "owl"), ("b", (40, 20, 30, 60), "owl")]
_COLOURS = {"a": "red", "b": "blue", "c": "grey"}


def write_frames(folder):
    folder.mkdir()
    for name, colour in _COLOURS.items():
        Image.new("RGB", (200, 100), colour).save(folder / f"{name}.jpg")
    return folder


def packed(root):
    """For each layout, its files' texts. A frame has none, and the tools' absolute paths lead elsewhere."""

    def text(path):
        return None if path.suffix == ".jpg" else path.read_text().replace(str(root), "/elsewhere")

    files = {folder.name: sorted(each for each in folder.rglob("*") if each.is_file()) for folder in root.iterdir()}
    return {
        name: {path.relative_to(root / name).as_posix(): text(path) for path in files[name]} for name in sorted(files)
    }


def stored():
    return json.loads(FIXTURE.read_text())


def assert_read_back(name, files, scratch):
    """The folder is given as the boxes, and then each file that stands for the whole of it."""
    folder, frames = scratch / name, write_frames(scratch / "frames")
    for file, text in files.items():
        (path := folder / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((frames / path.name).read_bytes() if text is None else text.encode())
    data = folder if None in files.values() else frames
    wholes = [each for each in ("data.yaml", "dataset.yaml", "obj.names", "labels.json", "labels.xml") if each in files]
    for boxes in (folder, *map(folder.joinpath, wholes)):
        dataset = Source(str(data), boxes=str(boxes)).load()
        is_scored = name.endswith("-scored")
        names = (item.extras["detected"] if is_scored else item.label for item in dataset.items)
        found = [
            (item.source.path.stem, tuple(item.source.box), own) for item, own in zip(dataset.items, names, strict=True)
        ]
        assert sorted(found) == EXPECTED
        assert not (is_scored and any(item.label for item in dataset.items))
        assert (dataset.counts[-1].found, dataset.counts[-1].used) == (3, 3)
