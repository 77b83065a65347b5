"""Images moving between prototypes from one clustering round to the next."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from gcd_core.figures import style


def flow_diagram(flows: pd.DataFrame, epochs: Sequence[int]) -> go.Figure:
    """A prototype keeps its colour, and a band has the colour of the prototype that it leaves."""
    starts = list(zip(flows["step"], flows["source"], strict=True))
    ends = list(zip(flows["step"] + 1, flows["target"], strict=True))
    nodes = {node: at for at, node in enumerate(sorted({*starts, *ends}))}
    ids = sorted({prototype for _, prototype in nodes})
    colour = {prototype: style.PALETTE[at % len(style.PALETTE)] for at, prototype in enumerate(ids)}
    sankey = go.Sankey(
        node={
            "label": [str(prototype) for _, prototype in nodes],
            "color": [colour[prototype] for _, prototype in nodes],
            "pad": 9,
            "thickness": 12,
            "line": {"width": 0},
            "hovertemplate": "Prototype %{label}: %{value:d} images<extra></extra>",
        },
        link={
            "source": [nodes[node] for node in starts],
            "target": [nodes[node] for node in ends],
            "value": flows["images"].tolist(),
            "color": [style.translucent(colour[source], 0.35) for source in flows["source"]],
            "hovertemplate": "%{source.label} to %{target.label}: %{value:d} images<extra></extra>",
        },
    )
    chart = style.figure([sankey], 460, margin={"l": 30, "r": 30})
    for at, epoch in enumerate(epochs):
        place = {"x": at / (len(epochs) - 1), "y": 1.07, "xref": "paper", "yref": "paper", "xanchor": "center"}
        chart.add_annotation(**place, text=f"epoch {epoch}", showarrow=False)
    return chart
