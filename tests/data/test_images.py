import io
import os
import zipfile

import numpy as np
import pytest
from PIL import Image

from gcd_core import GCDError
from gcd_core.data import folders, images
from gcd_core.data.source import Source
from gcd_core.learn.backbone.views import Camera
from gcd_core.support import limits
from gcd_core.support.files import ROOTS_VARIABLE
from tests.support import by_class, write_images

GREY, RED = (100, 100, 100), (200, 30, 30)
MODES = {
    "grey.png": (Image.new("L", (8, 8), 100), GREY),
    "palette.bmp": (Image.new("RGB", (8, 8), RED).quantize(2), RED),
    "clear.webp": (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), (255, 255, 255)),
    "grey-alpha.png": (Image.new("LA", (8, 8), (100, 255)), GREY),
    "cmyk.JPG": (Image.new("RGB", (8, 8), RED).convert("CMYK"), RED),
    "16-bit.png": (Image.fromarray(np.full((8, 8), 100 * 257, np.uint16)), GREY),
    "12-bit.TIFF": (Image.fromarray(np.full((8, 8), 1606, np.uint16)), GREY),
    "float.tif": (Image.fromarray(np.full((8, 8), 100 / 255, np.float32)), GREY),
}


@pytest.mark.parametrize("name", MODES)
def test_every_mode_becomes_the_colour_it_shows(name, tmp_path):
    image, colour = MODES[name]
    image.save(tmp_path / name)
    np.testing.assert_allclose(np.asarray(images.load(tmp_path / name, 8))[4, 4], colour, atol=3)


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "turned.jpg", exif=exif)
    assert images.load(tmp_path / "turned.jpg", 40).size == (20, 40)


def test_bad_files_are_listed_litter_is_not_and_nothing_else_changes(tmp_path):
    root = write_images(tmp_path / "data", by_class)
    clean = Source(str(root), known_classes=2).load()
    stream = io.BytesIO()
    Image.effect_noise((200, 200), 50).save(stream, "JPEG")
    bad = {"blue/0.jpg": stream.getvalue()[:3000], "blue/1.png": b"", "green/a.heic": b"x", "red/text.png": b"hello"}
    litter = [".DS_Store", "blue/._blue00.png", "red/Thumbs.db", "__MACOSX/blue/a.png"]
    for name, content in {**bad, **dict.fromkeys(litter, b"x")}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    (root / "blue/gone.png").symlink_to(tmp_path / "nowhere")
    (root / "blue/loop").symlink_to(root)
    os.mkfifo(root / "blue/pipe.png")
    messy = Source(str(root), known_classes=2).load()
    assert [name for name, _ in messy.skipped] == sorted([*bad, "blue/gone.png", "blue/pipe.png"])
    assert messy.table().equals(clean.table())


def test_folder_forms(tmp_path):
    places = ["Café 猫/a.PNG", "Café 猫/deep/er/b.png", "Unlabeled/c.png", "unlabelled/site/d.png", "e.png"]
    for shade, place in enumerate([*places, "../outside/f.png"]):
        (tmp_path / "data" / place).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (9 + shade, 30), shade).save(tmp_path / "data" / place)
    (tmp_path / "data/linked").symlink_to(tmp_path / "outside")
    labels = {item.name: item.label for item in Source(str(tmp_path / "data")).load().items}
    assert labels == dict(zip([*places, "linked/f.png"], ["Café 猫", "Café 猫", "", "", "", "linked"], strict=True))


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    stream = io.BytesIO()
    Image.new("RGB", (1, 1)).save(stream, "BMP")
    header = bytearray(stream.getvalue())
    header[18:26] = (30_000).to_bytes(4, "little") * 2
    (tmp_path / "huge.bmp").write_bytes(header)
    with pytest.raises(GCDError, match="more than 200,000,000 pixels"):
        images.identify(tmp_path / "huge.bmp")


def test_an_exposed_app_reads_only_below_its_roots(tmp_path, monkeypatch):
    inside, outside = (write_images(tmp_path / name, by_class, per_class=1) for name in ("inside", "outside"))
    (inside / "link").symlink_to(outside)
    monkeypatch.setenv(ROOTS_VARIABLE, str(inside))
    assert len(Source(str(inside)).load()) == 4
    for source in (
        Source(f"{inside}/../outside"),
        Source(f"{inside}/link"),
        Source(str(inside), str(outside / "a.csv")),
    ):
        with pytest.raises(GCDError, match="outside the folders"):
            source.load()


def zipped(*names):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in names:
            archive.writestr(name, b"content")
    return stream


def test_a_zip_loses_its_wrapper_and_its_litter(tmp_path):
    root = folders.unpack(zipped("photos/cat/a.png", "photos\\dog\\é.png", "__MACOSX/photos/._a.png"), tmp_path / "zip")
    assert sorted(path.relative_to(root).as_posix() for path in root.rglob("*.png")) == ["cat/a.png", "dog/é.png"]


@pytest.mark.parametrize("name", ["../a.png", "a/../../a.png", "..\\a.png", "C:\\a.png", "{root}/a.png"])
def test_a_zip_cannot_write_outside_its_folder(name, tmp_path):
    with pytest.raises(GCDError, match="outside its folder"):
        folders.unpack(zipped("fine.png", name.format(root=tmp_path)), tmp_path / "uploads/zip")
    assert not list(tmp_path.rglob("*.png"))


def test_limits_on_zips_and_folders(tmp_path, photos, monkeypatch):
    monkeypatch.setattr(limits, "ZIP_BYTES", 10)
    monkeypatch.setattr(limits, "IMAGES", 20)
    with pytest.raises(GCDError, match="limits are"):
        folders.unpack(zipped("a.png", "b.png"), tmp_path / "zip")
    with pytest.raises(GCDError, match="more than 20 files"):
        Source(str(photos)).load()


@pytest.mark.parametrize(("framing", "seen"), [("whole", True), ("centre", False)])
def test_a_subject_at_the_side_of_a_wide_photo_is_in_view(framing, seen):
    photo = Image.new("RGB", (320, 180))
    photo.paste((255, 0, 0), (0, 60, 60, 120))
    assert (Camera(32, framing).clean(np.asarray(photo))[..., 0].max() > 200) == seen
