"""Frames from fixed cameras, with coloured squares for animals."""

import json

import numpy as np
from PIL import Image

from tests.support import COLOURS, picture

SIZE = (200, 100)
PLACES = ((10, 20, 40, 40), (120, 50, 40, 40))


def write_scenes(root, sites=("north", "south"), per_site=14, seed=0):
    """A site's frames hold two animals each, but for its last two, which are empty. A name tells its colours."""
    rng, images, rows = np.random.default_rng(seed), [], ["file,site,weather"]
    for site in sites:
        (root / "frames" / site).mkdir(parents=True)
        for number in range(per_site):
            colours = [list(COLOURS)[(number + at) % 4] for at in range(2 * (number < per_site - 2))]
            name, frame = f"{site}/{'-'.join([f'{number:02d}', *colours])}.jpg", rng.integers(90, 130, (*SIZE[::-1], 3))
            frame, exif = Image.fromarray(frame.astype(np.uint8)), Image.Exif()
            for colour, place in zip(colours, PLACES, strict=False):
                frame.paste(picture(colour, rng), place[:2])
            exif.get_ifd(0x8769)[0x9003] = f"2024:05:{number + 1:02d} 06:30:00"
            frame.save(root / "frames" / name, quality=95, exif=exif)
            found = [detection(place) for place in PLACES[: len(colours)]]
            images.append({"file": name, "detections": [*found, detection((70, 5, 20, 20), 0.05)]})
            rows.append(f"{name},{site},{'rain' if number < 4 else 'sun'}")
    (root / "detections.json").write_text(json.dumps(megadetector(images)))
    (root / "frames.csv").write_text("\n".join(row.rpartition(",")[0] for row in rows))
    (root / "weather.csv").write_text("\n".join(rows))
    return root


def detection(place, confidence=0.9, category="1", size=SIZE):
    return {"category": category, "conf": confidence, "bbox": [a / b for a, b in zip(place, size * 2, strict=True)]}


def megadetector(images, **info):
    return {"info": info, "detection_categories": {"1": "animal", "2": "person", "3": "vehicle"}, "images": images}


def colour_of(box):
    """Of a box named as `north/00-red-green.jpg#2`."""
    frame, _, number = box.rpartition("#")
    return frame.removesuffix(".jpg").split("-")[-3 + int(number)]
