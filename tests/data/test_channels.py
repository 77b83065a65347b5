"""Microscopy's channels, in every layout of TIFF."""

import numpy as np
import pytest
import tifffile
from PIL import Image

import gcd_core
from gcd_core import GCDError, Review
from gcd_core.data import images
from gcd_core.data.planes import EARLY_RENDERING, Rendering
from gcd_core.data.source import Source
from tests.support import TINY

NAMES = ["DNA", "ER", "RNA", "AGP", "Mito", "Bright"]


def cell(number, count=5, dtype="u2"):
    """(channels, 32, 32) All share a bright nucleus. The last channel is dim, and stains half, none or all."""
    rng, (y, x) = np.random.default_rng(number), np.mgrid[:32, :32]
    planes = rng.integers(0, 3, (count, 32, 32))
    planes[0] += 240 * ((x - 16) ** 2 + (y - 16) ** 2 < 50)
    planes[-1] += 20 * [x // 16, 0, 1][number % 3]
    return planes.astype(dtype)


def one_by_one(path, planes):
    for plane in planes:
        tifffile.imwrite(path, plane, append=True)


def in_depth(path, planes):
    tifffile.imwrite(path, np.stack([[planes // 2, planes], [0 * planes] * 2]), imagej=True, metadata={"axes": "TZCYX"})


def by_pillow(path, planes):
    first, *others = map(Image.fromarray, planes)
    first.save(path, save_all=True, append_images=others)


def as_ome(path, planes):
    about = {"axes": "CYX", "Channel": {"Name": NAMES[: len(planes)]}}
    tifffile.imwrite(path, planes, ome=True, photometric="minisblack", metadata=about)


LAYOUTS = {
    "samples": lambda path, planes: tifffile.imwrite(
        path, np.dstack(planes), photometric="minisblack", planarconfig="contig"
    ),
    "planes": lambda path, planes: tifffile.imwrite(path, planes, photometric="minisblack", planarconfig="separate"),
    "pages": lambda path, planes: tifffile.imwrite(path, planes, photometric="minisblack"),
    "ImageJ": lambda path, planes: tifffile.imwrite(path, planes, imagej=True, metadata={"axes": "CYX"}),
    **{write.__name__: write for write in (one_by_one, in_depth, by_pillow, as_ome)},
}


def plate(folder, count=5):
    folder.mkdir()
    for number in range(24):
        as_ome(folder / f"{number:02}.tif", cell(number, count))
    return folder


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("count", [2, 3, 4, 6])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_every_channel(layout, count, dtype, tmp_path):
    LAYOUTS[layout](tmp_path / "a.tif", planes := cell(0, count, dtype))
    np.testing.assert_array_equal(images.decode(tmp_path / "a.tif", 32).values, np.dstack(planes))


def test_a_fourth_sample_is_a_stain_unless_it_looks_like_transparency(tmp_path):
    pixels = np.dstack(cell(0, 4, "u1"))
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=["unassalpha"])
    assert images.decode(tmp_path / "a.tif", 32).values.shape[-1] == 4
    pixels[..., 3] = 255 * (np.arange(32) < 16)
    Image.fromarray(pixels).save(tmp_path / "b.tif")
    shown = np.asarray(images.load(tmp_path / "b.tif", 32))
    assert np.array_equal(shown[:, :16], pixels[:, :16, :3]) and (shown[:, 16:] == 255).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_pillow_turns_it(orientation, tmp_path):
    pixels = np.arange(6, dtype="u1").reshape(2, 3)
    tifffile.imwrite(tmp_path / "a.tif", pixels, extratags=[(274, "H", 1, orientation)])
    (exif := Image.Exif())[274] = orientation
    Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    assert images.identify(tmp_path / "a.tif").pixels == images.identify(tmp_path / "a.png").pixels


def test_a_plate_has_one_scale(tmp_path):
    ramp = np.linspace(0, 1, 32) * np.ones((32, 1))
    for peak in (1024, 2048, 4096):
        tifffile.imwrite(tmp_path / f"{peak}.tif", (peak * ramp).astype("u2"))
    dataset = Source(str(tmp_path)).load()
    peaks = {item.name: np.asarray(images.load(item.source, 32, dataset.rendering)).max() for item in dataset.items}
    assert peaks == {"1024.tif": 64, "2048.tif": 128, "4096.tif": 255}


def test_the_composite_gives_each_channel_a_hue_and_leaves_noise_dim(tmp_path):
    dataset = Source(str(plate(tmp_path / "plate", 3))).load()
    shown = np.asarray(images.load(tmp_path / "plate/00.tif", 32, dataset.rendering)).astype(int)
    assert shown[16, 10, 0] > 240 and shown[0, 31, 2] > 220 and shown[..., 1].max() < 5
    first = np.asarray(images.load(tmp_path / "plate/00.tif", 32, EARLY_RENDERING))
    assert np.array_equal(first, images.load(lambda: Image.fromarray(cell(0, 3)[0]), 32, Rendering()))


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_dim_last_channel_sorts_the_cells_and_new_ones_follow(in_memory, tmp_path):
    data = np.stack([cell(number) for number in range(24)]) if in_memory else plate(tmp_path / "plate")
    run = gcd_core.discover(data, k=3, **TINY)
    found = run.predictions()["category"].tolist()
    assert found == found[:3] * 8 and len(set(found)) == 3
    new = np.stack([cell(number) for number in range(24, 27)])
    Review(run).export(tmp_path / "cells.gcd")
    assert gcd_core.load_model(tmp_path / "cells.gcd").predict(new)["category"].tolist() == found[:3]
    assert gcd_core.add(run, new).predictions()["category"].tolist()[-3:] == found[:3]
    assert Review(run).refine() == 0
    with pytest.raises(GCDError, match="has 2 channels"):
        gcd_core.predict(run, new[:, :2])


def test_channels_are_chosen_by_name_or_number(tmp_path):
    folder = plate(tmp_path / "plate")
    run = gcd_core.discover(folder, tmp_path / "run", channels=["mito", 1], k=3, **TINY)
    assert "Channels: 2 of 5 are used: 'Mito', 'DNA'." in run.manifest.reading
    shown = np.asarray(images.load(folder / "00.tif", 32, run.rendering))
    assert (shown[0, 31] > 200).tolist() == [False, True, False] and (shown[16, 10] > 200).tolist() == [
        True,
        False,
        True,
    ]
    for channels, words in (("GFP", "no such channel"), ("1,2", "channels differ")):
        with pytest.raises(GCDError, match=words):
            gcd_core.discover(folder, tmp_path / "run", channels=channels, k=3, **TINY)


def test_boxes_keep_their_frames_channels(tmp_path):
    (tmp_path / "fields").mkdir()
    as_ome(tmp_path / "fields/a.tif", np.concatenate([cell(number) for number in range(12)], axis=2))
    (tmp_path / "a.txt").write_text("".join(f"0 {(at + 0.5) / 12} 0.5 {1 / 12} 1\n" for at in range(12)))
    run = gcd_core.discover(tmp_path / "fields", boxes=tmp_path / "a.txt", k=3, **TINY)
    found = run.predictions().sort_values("left")["category"].tolist()
    assert found == found[:3] * 4 and len(set(found)) == 3
    assert Review(run).export(tmp_path / "sorted") == 0
