"""The lesson: the steps of assets/lesson.md with their figures, and one HTML file that needs no network."""

import html
import json
import re
from dataclasses import asdict
from functools import cache
from typing import Any

from latex2mathml.converter import convert
from markdown_it import MarkdownIt

from gcd_core.export import exhibits, photos
from gcd_core.support.files import read_asset


@cache
def steps() -> list[dict[str, Any]]:
    """Each has a title, words before and after its figure, and that figure's options."""
    written = read_asset("lesson.md").format_map(exhibits.numbers())
    parts = re.findall(r"^## (.*?)\n(.*?)^FIGURE (\w+)\n(.*?)(?=^## |\Z)", written, re.MULTILINE | re.DOTALL)
    return [
        {"title": title, "text": _html(text), "after": _html(after), **asdict(exhibits.EXHIBITS[figure]())}
        for title, text, figure, after in parts
    ]


def content() -> dict[str, Any]:
    return {"steps": steps(), "photos": photos.for_lab()}


def to_html() -> bytes:
    data = json.dumps(content()).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Finding categories that nobody named</title>
<style>{read_asset("web/lesson.css")}{read_asset("web/file.css")}</style>
<header><h1>Finding categories that nobody named</h1></header>
<main><noscript>This lesson trains in your browser, so it needs JavaScript.</noscript></main>
<footer>A lesson from GCD Explorer. Every figure is from a real run, or is trained as you watch. ← and → turn the pages.
<details><summary>Credits and licences</summary><pre>{html.escape(read_asset("demo/LICENSE"))}</pre></details>
</footer>
<script id="lesson" type="application/json">{data}</script>
<script type="module">{read_asset("web/lesson-file.js")}</script></html>""".encode()


def _html(markdown: str) -> str:
    return str(MarkdownIt().render(re.sub(r"\$(.+?)\$", lambda found: convert(found[1]), markdown)))
