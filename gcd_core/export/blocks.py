"""Figures with their captions, as plain values. They are cached, and the pages draw them."""

import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go
from PIL import Image

from gcd_core.analysis import classes, rounds, shortcuts
from gcd_core.cluster.geometry import ideal_cosine
from gcd_core.data.images import to_webp
from gcd_core.export.figures import charts, matrices, spaces, style
from gcd_core.runs.reader import Run
from gcd_core.support.text import data_url

ROUND = "Clustering round after epoch"
FOUND, RENUMBERED = "Cluster as found", "New prototype"
SPAN_CAPTION = (
    "A true projection, unlike t-SNE: images on the flat through these classes' prototypes, up to 150 per class. "
    "Collapse gathers each class at a corner, and images in the middle went to some other prototype."
)
_VIEWS = ("Original", "Weak view", "Patched view")


class Tile(NamedTuple):
    webp: bytes | None
    name: str
    caption: str


@dataclass(frozen=True)
class Words:
    markdown: str
    """Never a user's text."""


@dataclass(frozen=True)
class Chart:
    figure: go.Figure
    caption: str
    name: str


@dataclass(frozen=True)
class Pictures:
    heading: str
    tiles: list[Tile]
    side: int | None = None


@dataclass(frozen=True)
class Columns:
    columns: "list[list[Block]]"


Block = Words | Chart | Pictures | Columns


def simplex(k: int) -> list[Block]:
    cosines, vertices = classes.sandbox(k)
    exact = "This picture is exact." if k <= 4 else "Beyond K = 4 this is a 3-D shadow, so the angles look unequal."
    numbers = (
        f"Any two are **{classes.pair_angles(cosines).mean():.1f}°** apart, which is a cosine of −1/(K−1) = "
        f"**{cosines[0, 1]:.3f}**. Dimensions needed: **{k - 1}**."
    )
    caption = f"K unit vectors, as far apart as they can be. Drag to turn. {exact}"
    return [Words(numbers), Chart(spaces.simplex(vertices), caption, "simplex")]


def cosines(run: Run, epoch: int) -> list[Block]:
    names = classes.measured_classes(run)
    total, shown = len(names.names), names.sample(classes.MOST_SHOWN)
    titles, part = [names.names[index] for index in shown], np.ix_(shown, shown)
    measured = Chart(
        matrices.cosines(run.snapshot(epoch).class_cosines[part], titles),
        f"**Measured** at epoch {epoch}, for {len(shown)} of {total} classes: cosines between centred class "
        "means. Blue off the diagonal marks classes that the model finds alike.",
        "cosines",
    )
    ideal = Chart(
        matrices.cosines(classes.ideal_cosines(max(2, total))[part], titles),
        f"**Ideal**: in a simplex equiangular tight frame (ETF) of K = {total} vectors, every pair has cosine "
        f"−1/(K−1) = {ideal_cosine(max(2, total)):.3f}.",
        "ideal-cosines",
    )
    return [Columns([[measured], [ideal]])]


def overlaps(run: Run, epoch: int, chosen: tuple[int, ...] | None = None) -> list[Chart]:
    """A round against the one before, as found and as renumbered. `chosen` is a chart, a row and a column."""
    tables, ids = rounds.shown_overlaps(run, epoch)
    names, k = [str(each) for each in ids], len(run.names)
    some = "" if len(ids) == k else f" Shown: the {len(ids)} of {k} that changed most."
    outcome = "**After SCM.** The diagonal kept its prototype."
    if not run.settings["scm"]:
        outcome = "**With SCM off,** each cluster takes the prototype of its own number, so nothing changes."
    captions = {FOUND: f"**As found.** Images by new cluster and previous prototype.{some}", RENUMBERED: outcome}
    charts = []
    for at, (title, caption) in enumerate(captions.items()):
        cell = (chosen[1], chosen[2]) if chosen and chosen[0] == at else None
        figure = matrices.counts(tables[at], names, names, title, "Previous prototype", 380, cell)
        charts.append(Chart(figure, caption, f"overlap:{title}"))
    return charts


def churn(runs: Sequence[Run]) -> Chart:
    """Of a run, and perhaps of its twin with SCM switched the other way."""
    series = {}
    for run in runs:
        table, on = rounds.churn(run).set_index("epoch"), run.settings["scm"]
        series["SCM on" if on else "SCM off"] = (table["changed"], style.KNOWN if on else style.PALETTE[5])
        if len(runs) == 1:
            column, title = ("as_found", "not renumbered") if on else ("unavoidable", "renumbered")
            series[f"same clusters, {title}"] = (table[column], style.GREY)
    return Chart(
        charts.lines(series, "Images with a new prototype (%)", x=ROUND).update_yaxes(rangemode="tozero"),
        "Churn: the share of images whose target changed in a round. Without SCM, a cluster that only changes its "
        "number sends all its images across the space.",
        "churn",
    )


def selection_text(run: Run, epoch: int) -> Words:
    current = run.round(epoch)
    kept, dropped = rounds.selection_purity(run, current)
    words = (
        "Only the images nearest their cluster's centre are pulled to its prototype: the top α = "
        f"{run.settings['alpha']:.0%}, here {current.kept.sum():,} of {len(current.kept):,}."
    )
    if kept and dropped:
        words += f" Of those, **{kept:.0%}** are of their cluster's commonest class; of the rest, **{dropped:.0%}**."
    return Words(words)


def probed(runs: Mapping[str, Run], at: int) -> Columns:
    """What each classifier said of one image's three views, and where it looked."""

    def row(pictures: Sequence[np.ndarray], captions: Sequence[str]) -> list[Tile]:
        return [Tile(to_webp(Image.fromarray(each)), "", text) for each, text in zip(pictures, captions, strict=True)]

    columns = []
    for title, run in runs.items():
        probes = run.probes()
        pictures, verdicts = list(probes.pixels[at]), shortcuts.probe_verdicts(run, probes, at)
        said = [f"{name}: {verdict}" for name, verdict in zip(_VIEWS, verdicts, strict=True)]
        column: list[Block] = [Pictures(title, row(pictures, said), 112)]
        if probes.attention.size:
            lit = list(map(shortcuts.with_attention, pictures, probes.attention[at]))
            column.append(Pictures("", row(lit, ["Where it looked"] * 3), 112))
        columns.append(column)
    return Columns(columns)


def backgrounds(runs: Mapping[str, Run]) -> Chart | None:
    table = shortcuts.background_accuracy(runs)
    if table.empty:
        return None
    titles = {"all": "All images", "agrees": "Background agrees", "conflicts": "Background conflicts"}
    return Chart(
        charts.grouped_bars(table.set_index("run").rename(columns=titles), "Accuracy (%)"),
        "A model that reads the background does well where it agrees with the class, and badly where it conflicts. "
        "The background is a real cue for most images, so ignoring it can cost accuracy there. One seed each.",
        "backgrounds",
    )


def of_rows(run: Run, rows: np.ndarray, captions: Sequence[str] = ()) -> list[Tile]:
    names = run.images["image"].iloc[rows]
    return [
        Tile(run.thumbnails[row] if run.thumbnails else None, name, captions[at] if captions else "")
        for at, (row, name) in enumerate(zip(rows, names, strict=True))
    ]


def as_html(tiles: Iterable[Tile], side: int | None = None, run: str = "", epoch: int | None = None) -> str:
    """In the app, a click enlarges one, to its original if `run` names where that is, with a link to `epoch`."""
    parts = []
    for webp, name, caption in tiles:
        picture = f'<img src="{data_url(webp)}" alt="">' if webp else f"<span>{html.escape(name)}</span>"
        about = f'title="{html.escape(name)}" data-run="{html.escape(run)}" data-image="{html.escape(name)}"'
        about += "" if epoch is None else f' data-epoch="{epoch}"'
        parts.append(f'<div class="tile" {about}>{picture}<span>{html.escape(caption)}</span></div>')
    return f'<div class="tiles"{f" style=--side:{side}px" if side else ""}>{"".join(parts)}</div>'
