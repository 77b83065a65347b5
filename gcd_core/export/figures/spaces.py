"""Points in two and three dimensions."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import plotly.graph_objects as go

from gcd_core.export.figures import style

_DOT = {"size": 6, "opacity": 0.7}


def simplex(vertices: np.ndarray) -> go.Figure:
    spokes = np.stack([np.zeros_like(vertices), vertices, np.full_like(vertices, np.nan)], axis=1).reshape(-1, 3)
    lines = _scatter(spokes, mode="lines", line={"color": style.KNOWN, "width": 4}, hoverinfo="skip")
    edges = [_edges(vertices)] if len(vertices) <= 12 else []
    reach = 1.15 * float(np.abs(vertices).max())
    axis, camera = {"range": [-reach, reach], "visible": False}, {"eye": {"x": 0.9, "y": 0.7, "z": 0.35}}
    scene = {"xaxis": axis, "yaxis": axis, "zaxis": axis, "aspectmode": "cube", "camera": camera}
    return style.figure([*edges, lines, _corners(vertices)], 400, scene=scene, showlegend=False)


def still_map(positions: np.ndarray, member: np.ndarray, names: Sequence[str], prototypes: np.ndarray) -> go.Figure:
    """One t-SNE frame as vector graphics. Classes are named while they are few."""
    colours, few = style.class_colours(len(names), []), len(names) <= len(style.PALETTE)
    clouds = [
        _scatter(positions[member == index], name=style.plain(name), mode="markers", marker={"color": colour, **_DOT})
        for index, name, colour in zip(range(-1, len(names)), ["no class", *names], [style.GREY, *colours], strict=True)
        if (member == index).any()
    ]
    chart = style.figure([*clouds, _corners(prototypes)], 700, showlegend=few)
    return chart.update_xaxes(visible=False).update_yaxes(visible=False, scaleanchor="x")


def _scatter(points: np.ndarray, **options: Any) -> Any:
    axes = dict(zip("xyz", points.T.astype(float).round(4).tolist(), strict=False))
    return {"type": "scatter3d" if len(axes) == 3 else "scatter", **axes, **options}


def _corners(points: np.ndarray) -> Any:
    size = 6 if points.shape[1] == 3 else 14
    marker = {"symbol": "diamond-open", "color": style.INK, "size": size, "line": {"width": 2}}
    return _scatter(points, name="prototypes", mode="markers", marker=marker, hoverinfo="name")


def _edges(points: np.ndarray) -> Any:
    gap = np.full(points.shape[1], np.nan)
    path = np.array([point for pair in combinations(points, 2) for point in (*pair, gap)])
    return _scatter(path, mode="lines", line={"color": style.GREY, "width": 2}, hoverinfo="skip", showlegend=False)
