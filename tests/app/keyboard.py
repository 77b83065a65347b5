"""A person at the Review page who knows each image's class, and counts what they press."""

from collections import Counter

from playwright.sync_api import expect


class Person:
    def __init__(self, page, truth):
        self.page, self.truth, self.keys, self.clicks = page, truth, 0, 0

    def shown(self):
        pictures = self.page.locator(".subject .tile, .subject .large")
        expect(pictures.first).to_be_visible()
        return pictures.evaluate_all("tiles => tiles.map(tile => tile.title)")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.keys += len(keys)

    def answer(self):
        """Name what most of the images are, after ticking the others."""
        classes = [self.truth(image) for image in self.shown()]
        name = Counter(classes).most_common(1)[0][0]
        for at in (at for at, each in enumerate(classes) if each != name):
            self.page.locator(".subject .tile").nth(at).click()
            self.clicks += 1
        options = self.page.locator(".option > button").evaluate_all(
            "all => all.map(each => [each.querySelector('b').textContent, each.querySelector('kbd').textContent])"
        )
        keys = dict(options).get(name, name).removesuffix(" ⏎").removeprefix("Enter")
        self.press(*keys, "Enter")
        return name
