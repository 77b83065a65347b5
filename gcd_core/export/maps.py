"""A run's t-SNE maps as a still figure, coloured, focused and zoomed as the player shows them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gcd_core.analysis import classes
from gcd_core.analysis.names import categories_of
from gcd_core.export import player
from gcd_core.export.figures import spaces, style
from gcd_core.export.figures.spaces import Cloud, StillMap
from gcd_core.export.palette import shade
from gcd_core.runs.reader import Run

_MOST_NAMES = 12


class View(NamedTuple):
    """What the player shows, apart from the epoch."""

    colour: str = "truth"
    """`label`, `truth`, `category`, `kind`, `right` or `extra:COLUMN`. One that a run lacks gives the categories."""
    focus: Sequence[int] = ()
    zoom: tuple[float, float, float] = (1, 0, 0)
    """The magnification, and the x and y of the middle."""
    lit: np.ndarray | None = None
    """The rows in a lasso or a filter. The others are faded."""

    @classmethod
    def of(cls, run: Run, address: Mapping[str, str], only: np.ndarray | None = None) -> "View":
        """From the parameters that the player keeps in a page's address. `only` has the rows that a filter keeps."""
        numbers = [int(part) for part in address.get("focus", "").split(",") if part.isdecimal()]
        focus = [index for index in dict.fromkeys(numbers) if index < len(classes.classes_of(run).names)][:10]
        view = cls(address.get("colour") or ("label" if run.labels.max() >= 0 else "category"), focus, lit=only)
        with suppress(ValueError):
            scale, x, y = np.asarray_chkfinite(address.get("zoom", "").split(","), float).tolist()
            view = view._replace(zoom=(float(np.clip(scale, 0.5, 200)), x, y))
        lasso = player.lassoed(run, address.get("lasso", "").partition(".")[2])
        return view if lasso is None else view._replace(lit=lasso)


def maps(run: Run, epochs: Sequence[float], view: View) -> go.Figure:
    """Side by side, and the same way up as in the player."""
    rows = np.flatnonzero(run.images["mapped"])
    is_lit = np.isin(classes.membership(run)[rows], view.focus) if view.focus else np.ones(len(rows), bool)
    if view.lit is not None:
        is_lit &= np.isin(rows, view.lit)
    categories = categories_of(run)
    class_of, names = classes.class_of_category(categories, run.epochs[-1]), categories.names
    shown = [at for at, index in enumerate(class_of) if not view.focus or index in view.focus]
    labels = [names[at] for at in shown] if len(shown) <= _MOST_NAMES else []

    panels = []
    for epoch, points, prototypes in zip(
        epochs, *(each * [1, -1] for each in player.map_frames(run, epochs)), strict=True
    ):
        group, legend = _colouring(run, epoch, view)
        clouds = [Cloud("", style.GRID, points[~is_lit])]
        for at in np.unique(group[rows][is_lit]):
            clouds.append(Cloud(*legend[at], points[is_lit & (group[rows] == at)]))
        if len(clouds) > _MOST_NAMES + 2:
            clouds = [cloud._replace(name="") for cloud in clouds]
        panels.append(StillMap(", ".join(caption(run, epoch, ["all"])), clouds, prototypes[shown], labels))
    scale, x, y = view.zoom
    return spaces.still_maps(panels, (x, -y), 1.06 / scale)


def caption(run: Run, epoch: float, scores: Sequence[str]) -> list[str]:
    measures = run.measures(epoch)
    shown = (f"{key.title()} {measures[key]:.0%}" for key in scores if measures[key] is not None)
    return [f"Epoch {round(epoch, 2):g}", *shown]


def _colouring(run: Run, epoch: float, view: View) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """Each image's group, and each group's name and colour, as in web/player/colours.js. Group -1 is the last."""
    groups, categories = classes.classes_of(run), categories_of(run)
    category, names = categories.at(epoch), categories.names
    by_class = style.class_colours(len(groups.names), view.focus)
    class_of, known = classes.class_of_category(categories, run.epochs[-1]), categories.known
    spare = len(by_class) + np.cumsum(class_of < 0) - 1
    by_category = [by_class[index] if index >= 0 else shade(at) for index, at in zip(class_of, spare, strict=True)]

    if view.colour == "label":
        own = dict(zip(groups.names, by_class, strict=True))
        legend = [(name, own.get(name, colour)) for name, colour in zip(names[:known], by_category, strict=False)]
        return categories.labels, [*legend, ("no label", style.GREY)]
    if view.colour == "truth" and run.has_truth:
        titles = [name if at < groups.known else f"{name} (novel)" for at, name in enumerate(groups.names)]
        return run.truth, [*zip(titles, by_class, strict=True), ("no class", style.GREY)]
    if view.colour == "kind":
        is_novel = run.truth >= groups.known if run.has_truth else category >= known
        kinds = [
            (f"of a {kind} {'class' if run.has_truth else 'category'}", colour) for kind, colour in style.KINDS.items()
        ]
        return np.where(classes.membership(run) < 0, -1, is_novel), [*kinds, ("no class", style.GREY)]
    if view.colour == "right" and run.has_truth:
        is_wrong = classes.class_of_category(categories, epoch)[category] != run.truth
        legend = [("right", style.PALETTE[4]), ("wrong", style.PALETTE[5]), ("labelled, so not scored", style.GREY)]
        return np.where(run.scored, is_wrong, -1), legend
    if view.colour.startswith("extra:") and (column := view.colour.removeprefix("extra:")) in run.columns:
        codes, values = pd.factorize(run.columns[column], sort=True)
        return codes, [(value, shade(at)) if value else ("not given", style.GREY) for at, value in enumerate(values)]
    return category, list(zip(names, by_category, strict=True))
