"""Bars and histograms."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gcd_core.export.figures import style


def per_class(table: pd.DataFrame, value: str, y: str, chosen: int | None = None) -> go.Figure:
    """One bar per row of `table`, in its order, coloured by `kind`. A bar's x is its position in the table.

    With a `chosen` position, that one is marked, and a whole column takes a click, even where its bar has no height.
    """
    traces = []
    for kind, colour in style.KINDS.items():
        at = np.flatnonzero(table["kind"] == kind)
        traces.append(
            go.Bar(
                x=at.tolist(),
                y=table[value].iloc[at].tolist(),
                name=f"{kind} classes",
                marker_color=colour,
                hovertext=[style.plain(name) for name in table["class"].iloc[at]],
                hovertemplate="%{hovertext}: %{y:.1f}<extra></extra>",
                **style.NO_FADING,
            )
        )
    x = "" if len(table) <= style.MOST_TICKS else f"{len(table)} classes; hover for names"
    chart = style.figure(traces, 320, x, y, xaxis=style.named_axis(table["class"].tolist()), barmode="overlay")
    if chosen is not None:
        chart.add_vrect(chosen - 0.5, chosen + 0.5, line={"color": style.PALETTE[5], "width": 2})
        chart.update_layout(hovermode="x")
    return chart


def grouped(table: pd.DataFrame, y: str) -> go.Figure:
    """Columns along the axis, and one colour per row."""
    traces = [
        go.Bar(
            x=list(table.columns),
            y=row.tolist(),
            name=style.plain(name, 40),
            texttemplate="%{y:.1f}",
            marker_color=colour,
        )
        for (name, row), colour in zip(table.iterrows(), style.PALETTE[2:], strict=False)
    ]
    return style.figure(traces, 320, "", y, showlegend=True, yaxis_hoverformat=".1f")


def histograms(groups: Mapping[str, tuple[np.ndarray, str]], x: str, y: str, span: tuple[float, float]) -> go.Figure:
    """Overlaid distributions on common bins, in percent of each group."""
    edges = np.linspace(*span, 61)
    traces = [
        go.Bar(
            x=((edges[1:] + edges[:-1]) / 2).tolist(),
            y=(100 * np.histogram(np.clip(values, *span), edges)[0] / max(1, len(values))).tolist(),
            name=style.plain(name),
            marker_color=style.translucent(colour, 0.65),
            hovertemplate="%{x:.3~g}: %{y:.1f}%<extra></extra>",
        )
        for name, (values, colour) in groups.items()
    ]
    return style.figure(traces, 320, x, y, barmode="overlay", bargap=0, showlegend=True)


def angles(groups: Mapping[str, tuple[np.ndarray, str]], ideal: float) -> go.Figure:
    every = np.concatenate([[ideal], *(values for values, _ in groups.values())])
    chart = histograms(groups, "Angle between two classes (degrees)", "Pairs (%)", (every.min() - 5, every.max() + 5))
    return chart.add_vline(ideal, line_dash="dash", annotation_text=f"ideal {ideal:.1f}°", annotation_position="top")
