"""Images of more than 8 bits, and the newer formats."""

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

import gcd_core
from gcd_core import GCDError
from gcd_core.data import images
from gcd_core.data.memory import list_data
from gcd_core.data.planes import Rendering
from gcd_core.data.source import Source
from gcd_core.learn.backbone.cache import Cache
from tests.support import TINY

LEVELS = np.clip(np.random.default_rng(0).integers(-20, 276, (24, 30, 3)), 0, 255)
"""Has many black and many white pixels, so that stretching gives it back."""

RANGES = {
    "dim": (np.uint16, 100, 610),
    "thermal": (np.uint16, 29_300, 30_575),
    "signed": (np.int16, -1000, 20),
    "just over 1": (np.float32, 0, 1.02),
    "negative": (np.float32, -25, -5),
    "tiny": (np.float64, 1e-9, 3e-9),
}


def deepened(levels, name):
    kind, low, high = RANGES[name]
    values = low + levels / 255 * (high - low)
    values[0, 0] = high + 20 * (high - low)  # A hot pixel.
    return (values.round() if np.issubdtype(kind, np.integer) else values).astype(kind)


def assert_shows(image, levels):
    np.testing.assert_allclose(np.asarray(image)[1:], np.broadcast_to(levels, LEVELS.shape)[1:], atol=1)


@pytest.mark.parametrize("name", RANGES)
def test_any_range_gives_the_8_bit_picture(name, tmp_path):
    tifffile.imwrite(tmp_path / "grey.tif", deepened(LEVELS[..., 0], name))
    tifffile.imwrite(tmp_path / "colour.tif", deepened(LEVELS, name), photometric="rgb", compression="lzw")
    assert_shows(images.load(tmp_path / "grey.tif", 8), LEVELS[..., :1])
    assert_shows(images.load(tmp_path / "colour.tif", 8), LEVELS)
    assert_shows(images.load(list_data([deepened(LEVELS, name)] * 2).items[0].source, 8), LEVELS)


def test_colour_png_gaps_and_the_old_scaling(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deepened(LEVELS, "dim")))
    assert_shows(images.load(tmp_path / "a.png", 8), LEVELS)
    assert_shows(images.load(tmp_path / "a.png", 8, Rendering(scaling="bits")), deepened(LEVELS, "dim") // 256)
    gappy = deepened(LEVELS[..., 0], "negative")
    gappy[0, 1:4] = np.nan, np.inf, -np.inf
    Image.fromarray(gappy).save(tmp_path / "b.tif")
    assert_shows(images.load(tmp_path / "b.tif", 8), LEVELS[..., :1])
    Image.fromarray(deepened(LEVELS[..., 0], "thermal")).save(tmp_path / "c.png")
    assert_shows(
        images.load(tmp_path / "c.png", 8, Rendering(scaling="bits")), deepened(LEVELS[..., :1], "thermal") / 257
    )


def test_only_deep_images_are_cached_apart_for_each_scaling(tmp_path, cold_cache, monkeypatch):
    (tmp_path / "data").mkdir()
    Image.fromarray(deepened(LEVELS[..., 0], "dim")).save(tmp_path / "data/deep.png")
    for turn in range(3):
        Image.fromarray(np.roll(LEVELS, turn, 0).astype(np.uint8)).save(tmp_path / f"data/{turn}.png")
    computed, fill = [], Cache.fill
    monkeypatch.setattr(Cache, "fill", lambda self, keys, make: (computed.append(len(keys)), fill(self, keys, make)))
    for scaling in ("bits", "stretch"):
        gcd_core.discover(tmp_path / "data", tmp_path / scaling, method="kmeans", k=2, scaling=scaling, **TINY)
    assert computed == [4, 1]


@pytest.mark.parametrize("suffix", ["gif", "avif", "HEIC"])
def test_newer_formats(suffix, tmp_path):
    pillow_heif.register_heif_opener()
    Image.new("RGB", (32, 16), (200, 30, 30)).save(tmp_path / f"a.{suffix}")
    (item,) = Source(str(tmp_path)).load().items
    picture = images.load(item.source, 8)
    assert picture.size == (32, 16)
    np.testing.assert_allclose(np.asarray(picture)[8, 8], (200, 30, 30), atol=4)


@pytest.mark.parametrize("fault", [MemoryError(), OSError("out of memory when reading image file")])
def test_running_out_of_memory_skips_nothing(fault, photos, monkeypatch):
    def fail(*_):
        raise fault

    monkeypatch.setattr(images.ImageOps, "exif_transpose", fail)
    with pytest.raises(GCDError, match="Memory ran out while reading"):
        Source(str(photos)).load()
