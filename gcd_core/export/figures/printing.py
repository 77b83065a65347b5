"""Draw our Plotly figures as PDF, SVG or PNG through Matplotlib, so that no browser is needed.

This covers what the figures in this package use, and is not a general converter.
"""

import html
import io
import re
import threading
import warnings
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
import plotly.graph_objects as go
from matplotlib import font_manager
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MultipleLocator

from gcd_core.export.palette import GREY, GRID, INK, PALETTE

_WIDTH = 800
_PIXELS_PER_INCH = 100
_POINTS_PER_PIXEL = 0.72
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "Arial Unicode MS")
"""A letter that the first font lacks, such as a Chinese one, comes from a later font if that is installed."""
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "grid.color": GRID,
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}
_DASHES = {"dash": "--", "dot": ":"}
_STYLE_IN_USE = threading.Lock()


def printed(chart: go.Figure, suffix: str) -> bytes:
    """The file of a figure, as .pdf, .svg or .png. Text stays text in PDF and SVG."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    style: dict[Any, Any] = _STYLE | {"font.family": [name for name in _FONTS if name in installed] + ["sans-serif"]}
    stream = io.BytesIO()
    with _STYLE_IN_USE, matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _as_matplotlib(chart).savefig(stream, format=suffix[1:], dpi=300)
    return stream.getvalue()


def _as_matplotlib(chart: go.Figure) -> Figure:
    layout = chart.layout
    figure = Figure(figsize=(_WIDTH / _PIXELS_PER_INCH, layout.height / _PIXELS_PER_INCH), layout="constrained")
    kinds = {trace.type for trace in chart.data}
    if "sankey" in kinds:
        panels = {"x": figure.add_subplot(xlim=(0, 1), ylim=(1, 0))}
        _flows(panels["x"], chart.data[0])
    elif "scatter3d" in kinds:
        panels = {"x": figure.add_subplot(projection="3d", box_aspect=(1, 1, 1))}
        _solid(panels["x"], chart)
    else:
        panels = _panels(figure, chart)
    for note in layout.annotations:
        _annotate(panels, note)

    handles = [handle for axes in panels.values() for handle in axes.get_legend_handles_labels()[0]]
    if handles and (layout.showlegend or (layout.showlegend is None and len(handles) > 1)):
        names = [str(handle.get_label()).strip() for handle in handles]
        across = max(1, 100 // (max(map(len, names)) + 7))
        legend = figure.legend(handles, names, loc="outside upper left", ncols=across)
        for handle in legend.get_lines():
            handle.set_markersize(6)
    return figure


def _panels(figure: Figure, chart: go.Figure) -> dict[str, Any]:
    """One for each x axis, under Plotly's names for those: x, x2 and so on."""
    names = list(dict.fromkeys(trace.xaxis or "x" for trace in chart.data)) or ["x"]
    across = len({chart.layout[f"xaxis{name[1:]}"].domain for name in names})
    panels = {name: figure.add_subplot(-(-len(names) // across), across, at) for at, name in enumerate(names, 1)}
    for name, axes in panels.items():
        traces = [trace for trace in chart.data if (trace.xaxis or "x") == name]
        _bars(axes, [trace for trace in traces if trace.type == "bar"], chart.layout)
        for trace, colour in zip(traces, cycle(PALETTE)):
            if trace.type == "heatmap":
                _heatmap(axes, trace)
            elif trace.type == "scatter":
                _scatter(axes, trace, colour, chart.layout.yaxis.categoryarray)
        for side in "xy":
            _axis(axes, side, chart.layout[f"{side}axis{name[1:]}"])
    for shape in chart.layout.shapes:
        _shape(panels[names[0]], shape)
    return panels


def _scatter(axes: Any, trace: Any, usual: str, rows: Sequence[str] | None) -> None:
    """`rows` are the names along the y axis, if it has names."""
    x, y = trace.x, trace.y if rows is None else list(map(list(rows).index, trace.y))
    if rows is not None:
        axes.set_yticks(range(len(rows)), list(map(_text, rows)))
    if trace.fill == "toself":
        axes.fill(x, y, color=_colour(trace.fillcolor), linewidth=0)
        return
    marker, colour = trace.marker, _colour(trace.marker.color or trace.line.color or usual)
    is_open = marker.symbol == "diamond-open"
    (line,) = axes.plot(
        x,
        y,
        color=colour,
        alpha=marker.opacity,
        linestyle=_DASHES.get(trace.line.dash, "-") if "lines" in trace.mode else "none",
        marker=("D" if is_open else "o") if "markers" in trace.mode else "none",
        markersize=(marker.size or 6) * _POINTS_PER_PIXEL / (1.4 if is_open else 1),
        markerfacecolor="none" if is_open else colour,
        markeredgewidth=1 if is_open else 0,
    )
    _name(line, trace)
    if trace.error_y.array is not None:
        axes.vlines(x, np.subtract(y, trace.error_y.array), np.add(y, trace.error_y.array), color=colour, linewidth=1)
    if "text" in trace.mode:
        inks = np.broadcast_to(trace.textfont.color or INK, len(x))
        side, shift = ("left", 6) if trace.textposition == "middle right" else ("center", 0)
        for *place, text, ink in zip(x, y, trace.text, inks, strict=True):
            style: dict[str, Any] = {"color": str(ink), "ha": side, "va": "center", "fontsize": 8}
            if shift:  # Beside a point, it lies on other points.
                style["bbox"] = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1}
            axes.annotate(_text(text), place, (shift, 0), textcoords="offset points", **style)


def _bars(axes: Any, traces: Sequence[Any], layout: Any) -> None:
    ends = np.zeros(())
    for number, trace in enumerate(traces):
        is_level = trace.orientation == "h"
        places, lengths = (trace.y, np.array(trace.x, float)) if is_level else (trace.x, np.array(trace.y, float))
        if len(places) and isinstance(places[0], str):
            axes.set_xticks(range(len(places)), list(map(_text, places)))
            places = range(len(places))
        places = np.array(places, float)
        width = places[1] - places[0] if layout.bargap == 0 else 0.8
        if layout.barmode in (None, "group"):
            width /= len(traces)
            places += width * (number - (len(traces) - 1) / 2)
        bars = (axes.barh if is_level else axes.bar)(places, lengths, width, ends, color=_colour(trace.marker.color))
        _name(bars, trace)
        if layout.barmode == "stack":
            ends = ends + lengths
        if trace.texttemplate:
            axes.bar_label(bars, fmt="%.1f")


def _heatmap(axes: Any, trace: Any) -> None:
    values = np.array(trace.z, float)
    colours = LinearSegmentedColormap.from_list("", [(at, _colour(each)) for at, each in trace.colorscale])
    edges = [np.arange(count + 1) - 0.5 for count in values.shape[::-1]]
    is_large = values.size > 2500  # As a picture, it then makes a far smaller file.
    mesh = axes.pcolormesh(*edges, values, cmap=colours, vmin=trace.zmin, vmax=trace.zmax, rasterized=is_large)
    if trace.showscale is not False:
        axes.figure.colorbar(mesh, ax=axes, label=trace.colorbar.title.text, aspect=30).outline.set_visible(False)
    for row, column in np.argwhere(~np.isnan(values)) if trace.texttemplate else ():
        value = values[row, column]
        ink = INK if np.mean(mesh.to_rgba(value)[:3]) > 0.5 else "white"
        text = f"{value:.2f}" if ".2f" in trace.texttemplate else f"{value:g}"
        axes.text(column, row, text, color=ink, ha="center", va="center", fontsize=8)


def _axis(axes: Any, side: str, given: Any) -> None:
    axis = getattr(axes, f"{side}axis")
    axis.set_label_text(_text(given.title.text or ""))
    axis.grid(given.showgrid is not False)
    if given.tickvals is not None:
        is_crowded = side == "x" and len(given.ticktext) * max(map(len, given.ticktext), default=0) > 90
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        axis.set_ticks(given.tickvals, list(map(_text, given.ticktext)), **slant)
    elif given.showticklabels is False:
        axis.set_ticks([])
    elif given.dtick:
        axis.set_major_locator(MultipleLocator(given.dtick))
    if given.range is not None:
        axes.set(**{f"{side}lim": given.range})
    elif given.rangemode == "tozero":
        axes.set(**{f"{side}lim": (0, None)})
    if given.autorange == "reversed":
        axis.set_inverted(True)
    if given.scaleanchor:
        axes.set_aspect("equal")
    if given.visible is False:
        axes.set_axis_off()


def _shape(axes: Any, shape: Any) -> None:
    """A vertical line, a vertical band or a box."""
    if shape.type == "line":
        axes.axvline(shape.x0, color=INK, linewidth=1, linestyle=_DASHES.get(shape.line.dash, "-"))
        return
    look = {"facecolor": shape.fillcolor or "none", "edgecolor": shape.line.color or "none", "alpha": shape.opacity}
    if "domain" in (shape.yref or ""):
        axes.axvspan(shape.x0, shape.x1, **look)
    else:
        axes.add_patch(Rectangle((shape.x0, shape.y0), shape.x1 - shape.x0, shape.y1 - shape.y0, linewidth=2, **look))


def _annotate(panels: dict[str, Any], note: Any) -> None:
    """A note that has a panel's name is its title."""
    if note.name in panels:
        panels[note.name].set_title(_text(note.text))
        return
    spaces = ["axes fraction" if re.search("paper|domain", ref or "") else "data" for ref in (note.xref, note.yref)]
    anchors = {"ha": note.xanchor or "center", "va": note.yanchor or "center"}
    panels["x"].annotate(_text(note.text), (note.x, note.y), xycoords=tuple(spaces), annotation_clip=False, **anchors)


def _solid(axes: Any, chart: go.Figure) -> None:
    for trace in chart.data:
        look = {"linestyle": "none", "marker": "D", "markerfacecolor": "none"} if trace.mode == "markers" else {}
        points = (np.array(trace[side], float) for side in "xyz")
        axes.plot(*points, color=trace.line.color or trace.marker.color, **look)
    reach = chart.layout.scene.xaxis.range
    axes.set(xlim=reach, ylim=reach, zlim=reach)
    axes.set_axis_off()


def _flows(axes: Any, sankey: Any) -> None:
    """Each node stands one step to the right of those that feed it."""
    source, target, value = (np.array(sankey.link[name]) for name in ("source", "target", "value"))
    count = len(sankey.node.label)
    step = np.zeros(count, int)
    for link in np.argsort(source):
        step[target[link]] = step[source[link]] + 1
    height = np.maximum(np.bincount(source, value, count), np.bincount(target, value, count))
    top, x = np.zeros(count), 0.985 * step / step.max()
    scale = 0.85 / np.bincount(step, height).max()
    for nodes in (np.flatnonzero(step == each) for each in range(step.max() + 1)):
        room = height[nodes] * scale + 0.15 / len(nodes)
        top[nodes] = np.cumsum(room) - room
    axes.bar(x, height * scale, 0.015, top, align="edge", color=sankey.node.color)
    for node, label in enumerate(sankey.node.label):
        is_last = step[node] == step.max()
        place = x[node] + (-0.005 if is_last else 0.02), top[node] + height[node] * scale / 2
        axes.text(*place, label, ha="right" if is_last else "left", va="center", fontsize=8)
    way = np.linspace(0, 1, 30)
    left, right = top.copy(), top.copy()
    for start, end, width, colour in zip(source, target, value * scale, sankey.link.color, strict=True):
        upper = left[start] + (right[end] - left[start]) * way**2 * (3 - 2 * way)
        along = x[start] + 0.015 + way * (x[end] - x[start] - 0.015)
        axes.fill_between(along, upper, upper + width, color=_colour(colour), linewidth=0)
        left[start] += width
        right[end] += width
    axes.set_axis_off()


def _name(artist: Any, trace: Any) -> None:
    """Put it in the legend. Without the space, Matplotlib would leave out a name that starts with an underscore."""
    if trace.name and len(trace.x) and trace.showlegend is not False:
        artist.set_label(f" {_text(trace.name)}")


def _text(text: object) -> str:
    return html.unescape(str(text))


def _colour(colour: str) -> Any:
    """Matplotlib reads CSS's names and hexadecimals, but not its rgb() and rgba()."""
    if not colour.startswith("rgb"):
        return colour
    red, green, blue, *opacity = map(float, re.findall(r"[\d.]+", colour))
    return (red / 255, green / 255, blue / 255, *opacity)
