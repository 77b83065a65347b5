"""The tour as one HTML file that needs no server and no network."""

import base64
import html
import json
import re

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from plotly.offline import get_plotlyjs

from gcd_core.export import blocks, player
from gcd_core.export.blocks import Block
from gcd_core.export.lesson import STEPS, Step
from gcd_core.support.files import assets


def page() -> bytes:
    packs: dict[bytes, int] = {}
    steps = "".join(_step(number, step, packs) for number, step in enumerate(STEPS, 1))
    styles = "".join(_asset(name) for name in ("app.css", "lesson.css")) + player.stylesheet()
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Generalized Category Discovery: a tour</title>
<style>{styles}</style>
<h1>Generalized Category Discovery: a tour</h1>
<p class="caption">Every figure comes from a real run of GCD Explorer, on Zalando Research's Fashion-MNIST.</p>
<nav></nav>
{steps}
<p class="caption">To steer a training yourself, install GCD Explorer and open its Lab.</p>
<details><summary>The images' licence</summary><pre>{html.escape(_asset("demo/LICENSE"))}</pre></details>
<script>{get_plotlyjs()}</script>
<script type="module">{player.script()}
const PACKS = {json.dumps([base64.b64encode(packed).decode() for packed in packs])};
{_asset("lesson.js")}</script></html>""".encode()


def _step(number: int, step: Step, packs: dict[bytes, int]) -> str:
    """It holds a template for each option, which the script puts on the page when it is chosen."""
    control, options = "", [0]
    if step.choice:
        choice = step.choice()
        options = list(choice.options)
        entries = (
            f"<option {'selected' if option == choice.first else ''}>{html.escape(title)}</option>"
            for option, title in choice.options.items()
        )
        control = f"<label>{html.escape(choice.label)} <select>{''.join(entries)}</select></label>"
    templates = "".join(f"<template>{_drawn(step.show(option), packs)}</template>" for option in options)
    return (
        f"<section hidden><h2>{number}. {html.escape(step.title)}</h2>"
        f'<div class="columns">{_markdown(step.text)}{convert(step.formula, display="block")}</div>'
        f'{control}<div class="shown"></div>{templates}</section>'
    )


def _drawn(shown: list[Block], packs: dict[bytes, int]) -> str:
    """`packs` numbers the players' data, so that two steps share theirs."""
    parts = []
    for exhibit in shown:
        match exhibit:
            case blocks.Words(markdown):
                parts.append(_markdown(markdown))
            case blocks.Chart(figure, caption):
                parts.append(f'<div data-figure="{html.escape(figure.to_json())}"></div>')
                parts.append(f'<div class="caption">{_markdown(caption)}</div>')
            case blocks.Pictures(heading, pictures, side):
                parts.append(f"<h3>{html.escape(heading)}</h3>{blocks.as_html(pictures, side)}")
            case blocks.Player(title, run, opening, span):
                pack = packs.setdefault(player.pack({title: run}, span), len(packs))
                parts.append(f'<div data-pack="{pack}" data-opening="{html.escape(json.dumps(opening))}"></div>')
            case blocks.Columns(columns):
                inner = "".join(f"<div>{_drawn(column, packs)}</div>" for column in columns)
                parts.append(f'<div class="columns">{inner}</div>')
    return "".join(parts)


def _markdown(text: str) -> str:
    with_formulas = re.sub(r"\$(.+?)\$", lambda found: convert(found[1]), text)
    return str(MarkdownIt().render(with_formulas))


def _asset(name: str) -> str:
    return (assets() / name).read_text(encoding="utf-8")
