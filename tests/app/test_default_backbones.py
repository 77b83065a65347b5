"""Suggested names and text search, with the real backbones. The first run downloads them."""

import pytest
from playwright.sync_api import expect

import gcd_core
from benchmarks.server import serving
from gcd_core.export.photos import bundled


@pytest.mark.slow
def test_cards_suggest_names_and_a_text_finds_its_photos(page, tmp_path):
    demo, folder = bundled(), tmp_path / "photos"
    folder.mkdir()
    for name in ("Carrot", "Tomato", "Mushroom"):
        for row in (demo.truth == demo.manifest.classes.index(name)).nonzero()[0][::6]:
            (folder / f"{name}{row}.webp").write_bytes(demo.thumbnails[row])
    gcd_core.discover(folder, tmp_path / "runs/shop", k=3, preview=False)
    with serving(tmp_path / "runs") as app:
        page.goto(f"{app}/review?run=shop&tab=Cards")
        for name in ("carrot", "tomato", "mushroom"):
            card = page.locator(".card", has=page.get_by_role("button", name=f"Name it {name}", exact=True))
            assert card.locator(".tile").first.get_attribute("title").lower().startswith(name)
        page.goto(f"{app}/review?run=shop&tab=Find&search=long+orange+roots&best=8")
        expect(page.locator("button.tile[title^=Carrot]")).to_have_count(8)
