"""Lay the bundled grocery photos out as a small survey, for the manual's walk-through: python examples/shop_survey.py

The photos are real, and come from the Grocery Store Dataset. The two shops and their opening days are made up.
"""

import io
from pathlib import Path

import pandas as pd
from PIL import Image

PHOTOS = pd.read_parquet(Path(__file__).resolve().parents[1] / "assets/demo/photos.parquet")
MAY = {"Tomato": 40, "Apple": 32, "Carrot": 24, "Mushroom": 16, "Zucchini": 8}
JUNE = {"Tomato": 12, "Apple": 12, "Carrot": 12, "Peach": 20}
LABELLED = ("Tomato", "Apple")


def write_month(folder: Path, counts: dict[str, int], first: int) -> pd.DataFrame:
    """Write each kind's photos, from its `first` on. Returns a row for each photo, with its shop."""
    folder.mkdir(exist_ok=True)
    rows = []
    for kind, count in counts.items():
        shuffled = PHOTOS[PHOTOS["class"] == kind].sample(frac=1, random_state=0)
        for number, webp in enumerate(shuffled["webp"].iloc[first : first + count], first):
            name = f"{kind.lower()}-{number:02d}.png"
            Image.open(io.BytesIO(webp)).save(folder / name)
            label = kind.lower() if kind in LABELLED and number < 3 else ""
            shop, days = ("north", 20) if number % 3 else ("south", 10)
            rows.append({"image": name, "label": label, "shop": shop, "days": days})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    write_month(Path("may"), MAY, first=0).to_csv("may.csv", index=False)
    write_month(Path("june"), JUNE, first=40).drop(columns="label").to_csv("june.csv", index=False)
