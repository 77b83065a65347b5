"""One look for every figure."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from gcd_core.export.palette import GREY, GRID, INK, PALETTE, shade

KNOWN, NOVEL = "#0072B2", "#E69F00"
KINDS = {"known": KNOWN, "novel": NOVEL}
SCORES = {
    "all": ("All", INK),
    "old": ("Old (known classes)", KNOWN),
    "new": ("New (novel classes)", NOVEL),
    "by_name": ("By name", PALETTE[4]),
    "balanced": ("Balanced", PALETTE[3]),
}
SEQUENTIAL = ((0, "#FFFFFF"), (0.02, "#D6E9F5"), (0.5, "#3F97CC"), (1, "#08386B"))
DIVERGING = ((0, "#B35806"), (0.5, "#FFFFFF"), (1, "#08589E"))
NO_FADING = {"unselected": {"marker": {"opacity": 1}}}
"""For a trace that marks its chosen point itself. Plotly would fade all that it does not take to be selected."""

MOST_TICKS = 30
"""With more names than this on an axis, names show on hover instead."""

_AXIS = {"gridcolor": GRID, "zerolinecolor": GRID, "automargin": True, "title": {"standoff": 10}}
_TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": "Source Sans, Source Sans Pro, Helvetica, Arial, sans-serif", "size": 13, "color": INK},
        "colorway": PALETTE,
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "itemsizing": "constant"},
        "hovermode": "closest",
    }
)


def figure(traces: Sequence[Any] = (), height: int = 360, x: str = "", y: str = "", **layout: Any) -> go.Figure:
    base = {"template": _TEMPLATE, "height": height, "margin": {"l": 10, "r": 10, "t": 36, "b": 10}}
    colours = {"paper_bgcolor": "white", "plot_bgcolor": "white"}
    return go.Figure(list(traces), {**base, **colours, "xaxis_title": x, "yaxis_title": y}).update_layout(**layout)


def on_one_axis(figures: Sequence[go.Figure]) -> Sequence[go.Figure]:
    """Give figures that stand side by side the same range of y: one that holds what each of them shows."""
    low, high = np.inf, -np.inf
    for each in figures:
        ends = [each.layout.yaxis.range] if each.layout.yaxis.range else list(map(_reach, each.data))
        low, high = min([low, *map(min, ends)]), max([high, *map(max, ends)])
    margin = 0.04 * (high - low) or 1
    return [each.update_yaxes(range=[low and low - margin, high + margin]) for each in figures]


def _reach(trace: Any) -> tuple[float, float]:
    """Bars stand on zero, and error bars count."""
    y, error = np.array(trace.y, float), np.array(trace.error_y.array or 0, float)
    return 0 if trace.type == "bar" else float(np.nanmin(y - error)), float(np.nanmax(y + error))


def plain(text: object, most: int = 60) -> str:
    """A user's text for Plotly, which would otherwise read tags in it."""
    text = str(text)
    return html.escape(text if len(text) <= most else text[: most - 1] + "…", quote=False)


def named_axis(names: Sequence[str]) -> dict[str, Any]:
    """Ticks at 0, 1, 2… that carry names, if they fit."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [plain(name, 20) for name in names]}
    labels = ticks if len(names) <= MOST_TICKS else {"showticklabels": False, "ticks": ""}
    return {"showgrid": False, "zeroline": False, "ticklabeloverflow": "allow", **labels}


def class_colours(count: int, focus: Sequence[int]) -> list[str]:
    """As in the player: each class has its own colour while they are few, and otherwise those in focus do."""
    if count <= len(PALETTE) or not focus:
        return list(map(shade, range(count)))
    return [shade(list(focus).index(index)) if index in focus else GREY for index in range(count)]


def translucent(colour: str, opacity: float) -> str:
    return f"rgba({int(colour[1:3], 16)},{int(colour[3:5], 16)},{int(colour[5:7], 16)},{opacity})"
