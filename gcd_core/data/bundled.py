"""The two sets that come with the project, both made from 2,000 Fashion-MNIST images."""

import numpy as np
from PIL import Image

from gcd_core.data.benchmarks import FASHION_CLASSES
from gcd_core.data.dataset import Item, Listing
from gcd_core.support.files import assets

SUGGESTED = {"image_size": 112, "backbone": "dinov2-small"}
"""Four times the images' own size, since more would add nothing, and one small download."""

SHORTCUT_IMAGES = 1500
TIED_SHARE = 0.8
BACKGROUNDS = {
    "grass": ((30, 110, 40), (110, 190, 80)),
    "water": ((15, 60, 150), (90, 170, 230)),
    "brick": ((150, 45, 30), (215, 140, 110)),
    "sand": ((185, 150, 60), (240, 215, 130)),
    "tiles": ((80, 35, 120), (180, 130, 210)),
}


def demo() -> Listing:
    """200 images of each of the ten classes; the first five classes are known."""
    with np.load(assets() / "demo" / "fashion-mnist.npz") as arrays:
        pixels, classes, rows = arrays["pixels"], arrays["classes"], arrays["rows"]
    items = [
        Item(f"fashion-mnist/{row:05d}", image, truth=FASHION_CLASSES[index])
        for image, index, row in zip(pixels, classes, rows, strict=True)
    ]
    return Listing(items, list(FASHION_CLASSES), list(FASHION_CLASSES[:5]), suggested=dict(SUGGESTED))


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


BUNDLED = {"demo": demo, "shortcuts": shortcuts}
