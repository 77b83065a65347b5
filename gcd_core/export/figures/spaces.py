"""Points in two and three dimensions, still or as a GIF."""

import io
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from PIL import Image, ImageDraw, ImageFont

from gcd_core.export.figures import style

_SIDE, _BAR, _SMOOTHING = 480, 36, 2
_STEPS, _STEP_MS, _HOLD_MS = 3, 90, 1500


def simplex(vertices: np.ndarray) -> go.Figure:
    spokes = np.stack([np.zeros_like(vertices), vertices, np.full_like(vertices, np.nan)], axis=1).reshape(-1, 3)
    lines = _scatter(spokes, mode="lines", line={"color": style.KNOWN, "width": 4}, hoverinfo="skip")
    edges = [_edges(vertices)] if len(vertices) <= 12 else []
    reach = 1.15 * float(np.abs(vertices).max())
    axis, camera = {"range": [-reach, reach], "visible": False}, {"eye": {"x": 0.9, "y": 0.7, "z": 0.35}}
    scene = {"xaxis": axis, "yaxis": axis, "zaxis": axis, "aspectmode": "cube", "camera": camera}
    return style.figure([*edges, lines, _corners(vertices)], 400, scene=scene, showlegend=False)


class Cloud(NamedTuple):
    name: str
    """Empty for one that the legend leaves out."""
    colour: str
    points: np.ndarray


class StillMap(NamedTuple):
    title: str
    clouds: Sequence[Cloud]
    prototypes: np.ndarray
    names: Sequence[str]
    """Of the prototypes, or none if they are too many."""


def still_maps(panels: Sequence[StillMap], middle: tuple[float, float], reach: float) -> go.Figure:
    """t-SNE maps side by side, each showing the square that `reach`es from the `middle`."""
    across = min(len(panels), 2 if len(panels) == 4 else 3)
    down = -(-len(panels) // across)
    chart = style.figure([], down * (min(640, 780 // across) + 30) + 60, showlegend=True).set_subplots(down, across)
    in_legend = {""}
    for at, panel in enumerate(panels):
        traces = []
        for name, colour, points in panel.clouds:
            dot = {"size": 2 + 4 / across, "opacity": 0.8, "color": colour}
            is_new = name not in in_legend
            traces.append(_scatter(points, name=style.plain(name, 30), mode="markers", marker=dot, showlegend=is_new))
            in_legend.add(name)
        traces.append(
            _corners(panel.prototypes, (4 + 10 / across) / (1 if panel.names else 2)) | {"showlegend": not at}
        )
        if panel.names:
            has_room = _apart(panel.prototypes, reach * across * np.array([0.2, 0.04]))
            texts = [style.plain(name, 24) for name, fits in zip(panel.names, has_room, strict=True) if fits]
            traces.append(_scatter(panel.prototypes[has_room], mode="text", text=texts, textposition="middle right"))
        axis, place = f"x{at + 1 if at else ''}", {"row": at // across + 1, "col": at % across + 1}
        chart.add_traces(traces, rows=place["row"], cols=place["col"]).update_yaxes(scaleanchor=axis, **place)
        chart.add_annotation(name=axis, text=panel.title, x=middle[0], y=middle[1] + reach, showarrow=False, **place)
    x, y = ([centre - reach, centre + reach] for centre in middle)
    return chart.update_xaxes(visible=False, range=x).update_yaxes(visible=False, range=y)


def _apart(points: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Mark the points that have no earlier marked one within `room` on both axes."""
    kept = np.zeros(len(points), bool)
    for at, point in enumerate(points):
        kept[at] = not (np.abs(points[kept] - point) < room).all(axis=1).any()
    return kept


def _scatter(points: np.ndarray, **options: Any) -> Any:
    axes = dict(zip("xyz", points.T.astype(float).round(4).tolist(), strict=False))
    return {"type": "scatter3d" if len(axes) == 3 else "scatter", **axes, **options}


def _corners(points: np.ndarray, size: float = 6) -> Any:
    marker = {"symbol": "diamond-open", "color": style.INK, "size": size, "line": {"width": 2}}
    return _scatter(points, name="prototypes", mode="markers", marker=marker, hoverinfo="name")


def _edges(points: np.ndarray) -> Any:
    gap = np.full(points.shape[1], np.nan)
    path = np.array([point for pair in combinations(points, 2) for point in (*pair, gap)])
    return _scatter(path, mode="lines", line={"color": style.GREY, "width": 2}, hoverinfo="skip", showlegend=False)


def gif(frames: np.ndarray, prototypes: np.ndarray, colours: Sequence[str], captions: Sequence[str]) -> bytes:
    """Glide through `frames` (epochs × points × 2, within ±1), pausing on the first and the last."""
    pictures = []
    for time in np.linspace(0, len(frames) - 1, (len(frames) - 1) * _STEPS + 1):
        low, high = int(np.floor(time)), int(np.ceil(time))
        points, marks = (array[low] + (time - low) * (array[high] - array[low]) for array in (frames, prototypes))
        pictures.append(_gif_frame(points, marks, colours, captions[round(time)]))
    palette = pictures[0].quantize(48)
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    durations = [_HOLD_MS if at in (0, len(rest)) else _STEP_MS for at in range(len(pictures))]
    stream = io.BytesIO()
    first.save(stream, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return stream.getvalue()


def _gif_frame(points: np.ndarray, prototypes: np.ndarray, colours: Sequence[str], caption: str) -> Image.Image:
    side, bar = _SIDE * _SMOOTHING, _BAR * _SMOOTHING
    picture = Image.new("RGB", (side, side + bar), "white")
    pen = ImageDraw.Draw(picture)

    def on_canvas(array: np.ndarray) -> list[list[float]]:
        return (side * (0.5 + 0.47 * array) + [0, bar]).tolist()

    for centre, colour in zip(on_canvas(points), colours, strict=True):
        pen.circle(centre, _SMOOTHING * (2.2 if len(points) < 5000 else 1.2), colour)
    for x, y in on_canvas(prototypes):
        radius = _SMOOTHING * (6 if len(prototypes) <= 30 else 3)
        diamond = [(x - radius, y), (x, y - radius), (x + radius, y), (x, y + radius)]
        pen.polygon(diamond, "white", style.INK, _SMOOTHING)
    pen.text((bar / 3, bar / 4), caption, style.INK, ImageFont.load_default(bar / 2.2))
    return picture.reduce(_SMOOTHING)
