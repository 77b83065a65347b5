"""Tables of counts and cosines, as heatmaps and as flows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gcd_core.export.figures import style

Names = Sequence[str]
Cell = tuple[int, int]
_NUMBERS_UP_TO = 16
_EMPTY_CELLS_UP_TO = 40
"""In a larger table, an empty cell takes no click."""
_LABELLED_SHARE = 0.03
"""A smaller box has no room for its number, which then shows on hover."""


def counts(
    table: np.ndarray, rows: Names, columns: Names, y: str, x: str, height: int = 460, chosen: Cell | None = None
) -> go.Figure:
    """A heatmap with the `chosen` cell outlined. A heatmap alone cannot be clicked, so unseen markers lie over it."""
    small = len(rows) <= _NUMBERS_UP_TO
    filled = np.argwhere(table >= 0 if len(rows) <= _EMPTY_CELLS_UP_TO else table)
    values = table[tuple(filled.T)]
    heat = go.Heatmap(
        z=table.astype(np.int32),
        colorscale=style.SEQUENTIAL,
        zmin=0,
        hoverinfo="skip",
        showscale=not small,
        colorbar=_bar("Images"),
    )
    ink = np.where(values > table.max() * 0.45, "white", style.INK).tolist() if small else style.INK
    down, across = (np.array([style.plain(name) for name in names], dtype=object) for names in (rows, columns))
    cells = go.Scatter(
        x=filled[:, 1].tolist(),
        y=filled[:, 0].tolist(),
        mode="markers+text" if small else "markers",
        text=[str(value or "") for value in values.tolist()],
        hovertext=values.astype(str).tolist(),
        textfont={"color": ink, "size": 11},
        marker={"symbol": "square", "size": max(5, (height - 140) / len(rows)), "color": "rgba(0,0,0,0)"},
        **style.NO_FADING,
        customdata=np.stack([down[filled[:, 0]], across[filled[:, 1]]], axis=1),
        hovertemplate=f"{y}: %{{customdata[0]}}<br>{x}: %{{customdata[1]}}<br>%{{hovertext}} images<extra></extra>",
        showlegend=False,
    )
    chart = style.figure([heat, cells], height, x, y, hoverdistance=20 if len(rows) <= _EMPTY_CELLS_UP_TO else 1)
    if chosen is not None:
        row, column = chosen
        box = {"x0": column - 0.5, "x1": column + 0.5, "y0": row - 0.5, "y1": row + 0.5}
        chart.add_shape(type="rect", line={"color": style.PALETTE[5], "width": 3}, **box)
    return _framed(chart, rows, columns)


def cosines(table: np.ndarray, names: Names, height: int = 440) -> go.Figure:
    labels = [style.plain(name) for name in names]
    heat = go.Heatmap(
        z=table.astype(float).round(3),
        colorscale=style.DIVERGING,
        zmin=-1,
        zmax=1,
        colorbar=_bar("Cosine"),
        texttemplate="%{z:.2f}" if len(names) <= 10 else None,
        textfont={"size": 9},
        hovertext=[[f"{row} and {column}" for column in labels] for row in labels],
        hovertemplate="%{hovertext}<br>cosine %{z:.3f}<extra></extra>",
    )
    title = "" if len(names) <= style.MOST_TICKS else f"{len(names)} classes, known ones first"
    return _framed(style.figure([heat], height, title, title), names, names)


def _bar(title: str) -> dict[str, object]:
    return {"title": {"text": title}, "thickness": 10, "outlinewidth": 0}


def _framed(chart: go.Figure, rows: Names, columns: Names) -> go.Figure:
    box = {"showline": True, "mirror": True, "linecolor": style.GREY}
    chart.update_xaxes(**style.named_axis(columns), **box, range=[-0.5, len(columns) - 0.5])
    return chart.update_yaxes(**style.named_axis(rows), **box, range=[len(rows) - 0.5, -0.5])


def flow_diagram(flows: pd.DataFrame, epochs: Sequence[int]) -> go.Figure:
    """A prototype keeps its colour, and a band has the colour of the prototype that it leaves."""
    starts = list(zip(flows["step"], flows["source"], strict=True))
    ends = list(zip(flows["step"] + 1, flows["target"], strict=True))
    nodes = {node: at for at, node in enumerate(sorted({*starts, *ends}))}
    ids = sorted({prototype for _, prototype in nodes})
    colour = {prototype: style.PALETTE[at % len(style.PALETTE)] for at, prototype in enumerate(ids)}
    leaving = flows.groupby(["step", "source"])["images"].sum()
    arriving = flows.groupby([flows["step"] + 1, "target"])["images"].sum()
    size, images = {**leaving.to_dict(), **arriving.to_dict()}, flows["images"].sum() / (len(epochs) - 1)
    sankey = go.Sankey(
        node={
            "label": [str(node[1]) if size[node] >= _LABELLED_SHARE * images else "" for node in nodes],
            "customdata": [int(prototype) for _, prototype in nodes],
            "color": [colour[prototype] for _, prototype in nodes],
            "pad": 8,
            "thickness": 12,
            "line": {"width": 0},
            "hovertemplate": "Prototype %{customdata}: %{value:d} images<extra></extra>",
        },
        link={
            "source": [nodes[node] for node in starts],
            "target": [nodes[node] for node in ends],
            "value": flows["images"].tolist(),
            "color": [style.translucent(colour[source], 0.35) for source in flows["source"]],
            "hovertemplate": "%{source.customdata} to %{target.customdata}: %{value:d} images<extra></extra>",
        },
    )
    chart = style.figure([sankey], 460, margin={"l": 30, "r": 30})
    for at, epoch in enumerate(epochs):
        place = {"x": at / (len(epochs) - 1), "y": 1.07, "xref": "paper", "yref": "paper", "xanchor": "center"}
        chart.add_annotation(**place, text=f"epoch {epoch}", showarrow=False)
    return chart
