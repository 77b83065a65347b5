"""A figure recoloured for a dark page. Figures are made light, which is how they are saved and printed."""

import re
from typing import Any

import plotly.graph_objects as go

from gcd_core.export.figures import style
from gcd_core.export.palette import INK, on_dark

_PAPER = on_dark("#FFFFFF")
_SCALES = {
    style.SEQUENTIAL: ((0, _PAPER), (0.02, "#1B2F40"), (0.5, "#4A9FD4"), (1, "#D6E9F5")),
    style.DIVERGING: ((0, "#F0A04B"), (0.5, _PAPER), (1, "#6CB8EA")),
}


def darkened(figure: go.Figure) -> go.Figure:
    dark = go.Figure(_recoloured(figure.to_dict()))
    lines = {"line": {"color": on_dark(INK)}}
    return dark.update_layout(template_layout_shapedefaults=lines)


def _recoloured(value: Any, key: str = "") -> Any:
    if key == "colorscale":
        return _SCALES.get(tuple(map(tuple, value)), value)
    if isinstance(value, dict):
        return {name: _recoloured(each, name) for name, each in value.items()}
    if isinstance(value, list | tuple) and ("color" in key or (value and isinstance(value[0], dict))):
        return [_recoloured(each, key) for each in value]
    return _colour(value) if isinstance(value, str) and "color" in key else value


def _colour(colour: str) -> str:
    if found := re.fullmatch(r"rgba\((\d+),(\d+),(\d+),(.+)\)", colour):
        opaque = "#" + bytes(map(int, found.groups()[:3])).hex()
        return style.translucent(on_dark(opaque), float(found[4]))
    return _PAPER if colour == "white" else on_dark(colour) if colour.startswith("#") else colour
