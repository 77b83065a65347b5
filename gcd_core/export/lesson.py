"""The tour: its steps, and one HTML file of them that needs no server and no network.

Every figure is drawn from a bundled run, and tests check what the sentences claim of it.
"""

import base64
import html
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from plotly.offline import get_plotlyjs

from gcd_core.analysis import rounds, shortcuts
from gcd_core.export import blocks, player
from gcd_core.export.blocks import Block, Columns, Player, Words
from gcd_core.runs import catalog
from gcd_core.runs.reader import Run
from gcd_core.support.files import read_asset

COLLAPSING = ("Trouser", "Ankle boot", "Sandal")


@dataclass(frozen=True)
class Choice:
    label: str
    options: dict[int, str]
    first: int


@dataclass(frozen=True)
class Step:
    title: str
    text: str
    formula: str
    show: Callable[[int], list[Block]]
    """Given the option that is chosen, or 0 if the step has no choice."""
    choice: Callable[[], Choice] | None = None
    page: str = ""
    """The app's page that has more of it."""


@cache
def bundled(name: str = "ncgcd") -> Run:
    return Run(catalog.bundled(name))


def classifiers() -> dict[str, Run]:
    return {"SimGCD": bundled("shortcuts-simgcd"), "ClearGCD": bundled("shortcuts-cleargcd")}


def _map(colour: str) -> list[Block]:
    return [Player("Demo", bundled(), {"colour": colour}), Words(player.HOW_TO_READ)]


def _collapse(_: int) -> list[Block]:
    span = [bundled().manifest.classes.index(name) for name in COLLAPSING]
    return [Player("Demo", bundled(), span=span), Words(blocks.SPAN_CAPTION)]


def _sizes() -> Choice:
    return Choice("K, the number of classes", {k: str(k) for k in (2, 3, 4, 5, 10, 100)}, 4)


def _epochs() -> Choice:
    last = bundled().epochs[-1]
    return Choice("Epoch", {epoch: str(epoch) for epoch in (0, 1, 4, 12, last)}, 0)


def _clusters() -> Choice:
    """It opens on the cluster that top-α purifies most."""
    run, first = bundled(), bundled().round(0)
    gains, options = [], {}
    for prototype in range(len(run.names)):
        kept, dropped = (run.truth[rows] for rows in rounds.kept_and_dropped(first, prototype))
        commonest = np.bincount(kept).argmax()
        gains.append((kept == commonest).mean() - (dropped == commonest).mean())
        options[prototype] = f"{prototype}: mostly {run.manifest.classes[commonest]}"
    return Choice("Cluster", options, int(np.argmax(gains)))


def _selection(prototype: int) -> list[Block]:
    return [blocks.selection_text(bundled(), 0), blocks.selection(bundled(), 0, prototype)]


def _rounds() -> Choice:
    """It opens on the round in which SCM renumbers most."""
    table = rounds.churn(bundled()).set_index("epoch")
    first = (table["as_found"] - table["changed"]).idxmax()
    return Choice(blocks.ROUND, {epoch: str(epoch) for epoch in bundled().rounds[1:]}, int(first))


def _matcher(epoch: int) -> list[Block]:
    on, off = bundled(), bundled("ncgcd-no-scm")
    outcome = (
        f"The same training with SCM off ends at **{off.summary['all']:.0%}** accuracy, against "
        f"**{on.summary['all']:.0%}** with it. That is one seed, with plain Ward clustering as in the paper."
    )
    return [Columns([[chart] for chart in blocks.overlaps(on, epoch)]), Words(outcome), blocks.churn([on, off])]


def _images() -> Choice:
    run = classifiers()["SimGCD"]
    options = {
        at: f"{at + 1}. {run.manifest.classes[run.truth[row]]}, background {run.extras['shortcut'].iat[row]}"
        for at, row in enumerate(run.probes().rows)
    }
    return Choice("Image", options, shortcuts.most_informative_probe(list(classifiers().values())))


def _cost(_: int) -> list[Block]:
    chart = blocks.backgrounds(classifiers())
    assert chart is not None
    return [chart]


STEPS = (
    Step(
        "The task",
        "Here are photos of clothing. Some images of five classes have labels, shown in colour. The grey ones have "
        "none, and five more classes hide among them. **Generalized Category Discovery** must sort all the grey "
        "points. Hover to see an image, then colour by *True class* to see the answer.",
        r"\begin{array}{c}\text{known classes }\mathcal{Y}_l \subset \mathcal{Y}_u\text{ all classes}\\"
        r"K = |\mathcal{Y}_u|\end{array}",
        lambda _: _map("label"),
        page="evolution",
    ),
    Step(
        "Watch it learn",
        "Press Play. Training pulls two views $z, z'$ of one image together, and images with the same label, and "
        "pushes others apart; the temperature τ sets how sharply. *Old* is accuracy on known classes and *New* on "
        "novel ones. Here nearly all the gain is in Old. Lasso a mixed patch at epoch 0 and follow it.",
        r"\ell_i=-\log\frac{\exp(z_i\cdot z_i'/\tau)}{\sum_{j\ne i}\exp(z_i\cdot z_j/\tau)}",
        lambda _: _map("truth"),
        page="evolution",
    ),
    Step(
        "Fixed targets",
        "NC-GCD decides beforehand where the classes should end up: on K prototypes $p_k$ that are as far apart as "
        "unit vectors can be. That shape is a **simplex equiangular tight frame** (ETF). Try K = 3 and 4, then 100.",
        r"p_i\cdot p_j=-\frac{1}{K-1}\quad(i\ne j)",
        blocks.simplex,
        _sizes,
    ),
    Step(
        "Collapse",
        "Each image is pulled to the prototype of its cluster $k(i)$, and β sets how hard. Press Play: three clouds "
        "move out to three corners, although two of these classes never had a label. This is **neural collapse**, "
        "and NC1 measures how far it has gone.",
        r"\mathcal{L}=\mathcal{L}_{\text{contrast}}+\beta\ \text{mean}_i\,\|z_i-p_{k(i)}\|^2",
        _collapse,
        page="geometry",
    ),
    Step(
        "All pairs at once",
        "Take each class's mean $\\mu_k$, less the overall mean $\\mu$. With complete collapse, the left table would "
        "equal the right. At epoch 0 it is far from that. Go to the last epoch, and see which classes the model "
        "still mixes up.",
        r"\cos(\mu_i-\mu,\ \mu_j-\mu)\to-\frac{1}{K-1}",
        lambda epoch: blocks.cosines(bundled(), epoch),
        _epochs,
        "geometry",
    ),
    Step(
        "Trust only the confident",
        "Clusters contain mistakes, and pulling a mistake to a prototype tends to keep it there. So only the share α "
        "of each cluster that is closest to its centre $c_k$ is pulled. Compare the images kept with those dropped.",
        r"\text{keep the top }\alpha\text{ by }\cos(z_i,\,c_k)",
        _selection,
        _clusters,
        "matching",
    ),
    Step(
        "Keep the numbering",
        "Every T epochs the images are clustered again, and the clusters $\\hat y$ can come back in another order: "
        "on the left, whole clusters lie off the diagonal. The **Semantic Consistency Matcher** (SCM) finds the "
        "renumbering σ that agrees most with the last round, which gives the table on the right.",
        r"\sigma^*=\text{argmax}_\sigma\sum_i[\,\sigma(\hat y_i^{\,t})=\hat y_i^{\,t-1}]",
        _matcher,
        _rounds,
        "matching",
    ),
    Step(
        "A shortcut",
        "Now each class usually stands on its own background. A classifier, such as the earlier method **SimGCD**, "
        "can learn the background instead of the garment. **ClearGCD** builds on it. It pastes patches of another "
        "class's image $x_j$ around the centre, outside the mask $M$, and asks for the same prediction $p$ as on a "
        "plain crop, the weak view $x'$.",
        r"\begin{array}{c}\tilde x=M\odot x+(1-M)\odot x_j\\\text{KL}(p(x')\,\|\,p(\tilde x))\to0\end{array}",
        lambda at: [blocks.probed(classifiers(), at)],
        _images,
        "shortcuts",
    ),
    Step(
        "What the shortcut costs",
        "The shortcut shows only where it fails, so score the two kinds of image apart. The overall figure is their "
        "weighted mean, with $a$ the share of images whose background agrees, and it hides most of the difference.",
        r"\text{All}=a\cdot\text{agrees}+(1-a)\cdot\text{conflicts}",
        _cost,
        page="shortcuts",
    ),
)


def to_html() -> bytes:
    packs: dict[bytes, int] = {}
    steps = "".join(_step_html(number, step, packs) for number, step in enumerate(STEPS, 1))
    styles = "".join(read_asset(name) for name in ("app.css", "lesson.css")) + player.stylesheet()
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Generalized Category Discovery: a tour</title>
<style>{styles}</style>
<h1>Generalized Category Discovery: a tour</h1>
<p class="caption">Every figure comes from a real run of GCD Explorer, on Zalando Research's Fashion-MNIST.</p>
<nav></nav>
{steps}
<p class="caption">To steer a training yourself, install GCD Explorer and open its Lab.</p>
<details><summary>The images' licence</summary><pre>{html.escape(read_asset("demo/LICENSE"))}</pre></details>
<script>{get_plotlyjs()}</script>
<script type="module">{player.script()}
const PACKS = {json.dumps([base64.b64encode(packed).decode() for packed in packs])};
{read_asset("lesson.js")}</script></html>""".encode()


def _step_html(number: int, step: Step, packs: dict[bytes, int]) -> str:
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
    templates = "".join(f"<template>{_blocks_html(step.show(option), packs)}</template>" for option in options)
    return (
        f"<section hidden><h2>{number}. {html.escape(step.title)}</h2>"
        f'<div class="columns">{_markdown(step.text)}{convert(step.formula, display="block")}</div>'
        f'{control}<div class="shown"></div>{templates}</section>'
    )


def _blocks_html(shown: list[Block], packs: dict[bytes, int]) -> str:
    """`packs` numbers the players' data, so that two steps share theirs."""
    parts = []
    for block in shown:
        match block:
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
                inner = "".join(f"<div>{_blocks_html(column, packs)}</div>" for column in columns)
                parts.append(f'<div class="columns">{inner}</div>')
    return "".join(parts)


def _markdown(text: str) -> str:
    with_formulas = re.sub(r"\$(.+?)\$", lambda found: convert(found[1]), text)
    return str(MarkdownIt().render(with_formulas))
