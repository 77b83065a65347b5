"""Measures against epochs, accuracy against settings, bars and histograms."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gcd_core.export.figures import style
from gcd_core.export.palette import chart_colours, shade

COLLAPSE = {
    "nc1": "NC1: spread within classes ÷ between them",
    "nc2": "NC2: distance from equal angles",
    "nc3": "NC3: class mean off its prototype (1 − cosine)",
    "nc4": "NC4: prototype and nearest mean disagree",
}
_FAR_BELOW = 15
"""Points under the median. Such a value is written at the chart's edge, where it does not flatten the others."""


def lines(series: Mapping[str, tuple[pd.Series, str]], y: str, height: int = 320, x: str = "Epoch") -> go.Figure:
    """Named series, each indexed by x and with its colour."""
    traces = [
        go.Scatter(
            x=values.index.tolist(),
            y=values.tolist(),
            name=style.plain(name, 40),
            mode="lines" if len(values) > 12 else "lines+markers",
            line={"color": colour},
        )
        for name, (values, colour) in series.items()
    ]
    chart = style.figure(traces, height, x, y, hovermode="x unified", showlegend=True, yaxis_hoverformat=".3~g")
    few = all(values.empty or values.index.max() <= 6 for values, _ in series.values())
    return chart.update_xaxes(dtick=1 if few else None)


def bands(curves: Mapping[str, pd.DataFrame], y: str) -> go.Figure:
    """Each curve's `mean` against the epoch, in a band of one `std`."""
    colours = [shade(at) for at in range(len(curves))]
    series = {name: (curve["mean"], colour) for (name, curve), colour in zip(curves.items(), colours, strict=True)}
    chart = lines(series, y, height=400)
    for curve, colour in zip(curves.values(), colours, strict=True):
        edge = pd.concat([curve["mean"] + curve["std"], (curve["mean"] - curve["std"])[::-1]])
        look = {"fill": "toself", "fillcolor": style.translucent(colour, 0.18), "mode": "none", "hoverinfo": "skip"}
        chart.add_scatter(x=edge.index.tolist(), y=edge.tolist(), showlegend=False, **look)
    return chart


def accuracy(history: pd.DataFrame) -> go.Figure:
    by_epoch = history.set_index("epoch")
    measured = by_epoch.dropna(axis=1, how="all")
    series = {title: (100 * measured[key], colour) for key, (title, colour) in style.SCORES.items() if key in measured}
    return lines(series, "Accuracy (%)")


def collapse(history: pd.DataFrame, measure: str) -> go.Figure:
    by_epoch = history.set_index("epoch")
    series = {"all classes": (by_epoch[measure], style.INK)}
    series |= {f"{kind} classes": (by_epoch[f"{measure}_{kind}"], colour) for kind, colour in style.KINDS.items()}
    return lines(series, measure.upper(), height=260).update_yaxes(rangemode="tozero")


def losses(history: pd.DataFrame) -> go.Figure:
    terms = history.set_index("epoch").filter(like="loss_")
    names = [name.removeprefix("loss_").replace("_", " ").replace("etf", "ETF") for name in terms]
    coloured = zip(names, terms, style.PALETTE, strict=False)
    series = {name: (terms[term].dropna(), colour) for name, term, colour in coloured}
    return lines(series, "Weighted loss")


def k_evidence(evidence: pd.DataFrame, chosen: int, plausible: Sequence[int] | None) -> go.Figure:
    """The expected change of accuracy against K or, for the estimators that use labels, their accuracy.

    Runs from before the fitted score stored bits per image in its place.
    """
    curves = {"gain": (100, "Expected change in accuracy"), "bits": (1, "Score (bits per image)")}
    curve = next((name for name in curves if name in evidence), None)
    if curve is not None:
        scale, y = curves[curve]
        series = {curve: (scale * evidence.set_index("k")[curve], style.PALETTE[0])}
    else:
        series, y = {}, "Accuracy on labels (%)"
        for (epoch, rows), colour in zip(evidence.groupby("epoch"), style.PALETTE, strict=False):
            name = f"after {epoch} epochs" if epoch else "frozen features"
            series[name] = 100 * rows.set_index("k")["score"], colour
    chart = lines(series, y, x="K, the number of categories").update_layout(showlegend=curve is None)
    if curve is not None:
        chart.update_xaxes(range=[0, min(evidence["k"].max(), max(4 * chosen, 10)) + 0.5])
    if plausible:
        chart.add_vrect(plausible[0] - 0.5, plausible[1] + 0.5, fillcolor=style.GREY, opacity=0.3, line_width=0)
    label = {"annotation_text": f"K = {chosen}", "annotation_position": "bottom right"}
    return chart.add_vline(chosen, line_dash="dash", **label)


def against_setting(
    table: pd.DataFrame, ticks: Sequence[str], x: str, series: Mapping[str, tuple[str, str]]
) -> go.Figure:
    """Means, with bars of one standard deviation. Values are spaced evenly, as they are often logarithmic."""
    shown = [key for key in series if key in table and table[key].notna().all()]
    traces = [
        go.Scatter(
            x=(np.arange(len(table)) + 0.04 * (at - (len(shown) - 1) / 2)).tolist(),
            y=table[key].tolist(),
            error_y={"array": table[f"{key}_sd"].fillna(0).tolist(), "thickness": 1, "width": 3},
            name=series[key][0],
            mode="lines+markers",
            line={"color": series[key][1]},
            marker={"size": 9},
            customdata=table[["cell"]].to_numpy().tolist(),
            hovertemplate="%{y:.1f}%",
        )
        for at, key in enumerate(shown)
    ]
    chart = style.figure(
        traces, 380, style.plain(x, 90), "Accuracy (%)", xaxis=style.named_axis(ticks), showlegend=True
    )
    failed = table["all"] < table["all"].median() - _FAR_BELOW
    if failed.any():
        means, sds = (table.loc[~failed, [key + end for key in shown]].fillna(0).to_numpy() for end in ("", "_sd"))
        low = (means - sds).min() - 3
        chart.update_yaxes(range=[low, (means + sds).max() + 1])
        for at in np.flatnonzero(failed):
            chart.add_annotation(
                x=at,
                y=low,
                text=f"↓ All {table['all'].iloc[at]:.0f}%",
                showarrow=False,
                yanchor="bottom",
                bgcolor="white",
            )
    return chart


def old_against_new(table: pd.DataFrame, labels: Sequence[str], front: np.ndarray) -> go.Figure:
    table = table.assign(label=[style.plain(label, 120) for label in labels])
    groups = (
        (table[~front], "beaten on both", "markers", style.GREY),
        (table[front].sort_values("old"), "Pareto front", "lines+markers", style.PALETTE[2]),
    )
    traces = [
        go.Scatter(
            x=rows["old"].tolist(),
            y=rows["new"].tolist(),
            name=name,
            mode=mode,
            marker={"size": 11, "color": colour, "line": {"width": 1, "color": "white"}},
            line={"color": colour, "dash": "dot"},
            customdata=rows[["cell", "label"]].to_numpy().tolist(),
            hovertemplate="%{customdata[1]}<br>Old %{x:.1f}, New %{y:.1f}<extra></extra>",
        )
        for rows, name, mode, colour in groups
    ]
    return style.figure(traces, 400, "Old: accuracy on known classes (%)", "New: accuracy on novel classes (%)")


def ours_and_published(ours: pd.DataFrame, published: pd.DataFrame) -> go.Figure:
    """A line per `method` of ours, with a dot for each run and a diamond for each published figure."""
    rows = ours["method"].unique().tolist()
    published = published[published["Method"].isin(rows)]
    dot = {"size": 11, "color": style.translucent(style.KNOWN, 0.7)}
    diamond = {"size": 13, "symbol": "diamond-open", "color": style.PALETTE[5], "line": {"width": 2}}
    sides = (
        ("Ours", 100 * ours["all"], ours["method"], "seed " + ours["seed"].astype(str), dot),
        ("Published", published["All"], published["Method"], published["Source"], diamond),
    )
    traces = [
        go.Scatter(
            x=x.tolist(),
            y=y.tolist(),
            name=name,
            mode="markers",
            marker=marker,
            text=text.tolist(),
            hovertemplate="%{x:.1f}%, %{text}",
        )
        for name, x, y, text, marker in sides
    ]
    order = {"categoryorder": "array", "categoryarray": rows[::-1]}
    return style.figure(traces, 100 + 32 * len(rows), "Accuracy, All (%)", yaxis=order)


def start_own_and_common(runs: pd.DataFrame) -> go.Figure:
    """A line per method of `Comparison.runs`, with a mark for each run at epoch 0, at the end, and read out alike."""
    marks: dict[str, tuple[str, dict[str, Any]]] = {
        "start": ("At epoch 0", {"color": style.GREY}),
        "all": ("Its own result", {"color": style.translucent(style.KNOWN, 0.7)}),
        "common": ("Common read-out", {"color": style.PALETTE[5], "symbol": "diamond-open", "line": {"width": 2}}),
    }
    names = [style.plain(name, 200) for name in runs["method"]]
    traces = [
        go.Scatter(
            x=(100 * runs[key].astype(float)).tolist(),
            y=names,
            name=name,
            mode="markers",
            marker={"size": 11, **look},
            hovertemplate="%{x:.1f}%",
        )
        for key, (name, look) in marks.items()
    ]
    order = {"type": "category", "categoryorder": "array", "categoryarray": list(dict.fromkeys(names))[::-1]}
    return style.figure(traces, 130 + 36 * len(set(names)), "All: accuracy on the unlabelled images (%)", yaxis=order)


def grid(table: pd.DataFrame, y: str, x: str) -> go.Figure:
    """`table` has one setting's values down and another's across."""
    heat = go.Heatmap(
        z=table.to_numpy(float).round(1),
        colorscale="Cividis",
        texttemplate="%{z}",
        hoverongaps=False,
        hovertemplate="%{z}%<extra></extra>",
        colorbar={"title": {"text": "%"}, "thickness": 10},
    )
    across, down = (style.named_axis(list(map(str, values))) for values in (table.columns, table.index))
    return style.figure([heat], 380, style.plain(x, 90), style.plain(y, 50), xaxis=across, yaxis=down)


def class_bars(table: pd.DataFrame, value: str, y: str, chosen: int | None = None) -> go.Figure:
    """One bar per row of `table`, in its order, coloured by `kind`. A bar's x is its position in the table.

    With a `chosen` position, that one is marked, and a whole column takes a click, even where its bar has no height.
    """
    traces = []
    for kind, colour in style.KINDS.items():
        at = np.flatnonzero(table["kind"] == kind)
        bar = go.Bar(
            x=at.tolist(),
            y=table[value].iloc[at].tolist(),
            name=f"{kind} classes",
            marker_color=colour,
            hovertext=[style.plain(name) for name in table["class"].iloc[at]],
            hovertemplate="%{hovertext}: %{y:.1f}<extra></extra>",
            **style.NO_FADING,
        )
        traces.append(bar)
    x = "" if len(table) <= style.MOST_TICKS else f"{len(table)} classes; hover for names"
    chart = style.figure(traces, 320, x, y, xaxis=style.named_axis(table["class"].tolist()), barmode="overlay")
    if chosen is not None:
        chart.add_vrect(chosen - 0.5, chosen + 0.5, line={"color": style.PALETTE[5], "width": 2})
        chart.update_layout(hovermode="x")
    return chart


def grouped_bars(table: pd.DataFrame, y: str) -> go.Figure:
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


def stacked_bars(table: pd.DataFrame, x: str) -> go.Figure:
    """A bar for each row, with a part for each column."""
    places, names = list(range(len(table))), list(map(str, table.index))
    traces = [
        go.Bar(
            y=places,
            x=table[name].tolist(),
            name=style.plain(name, 30),
            orientation="h",
            marker_color=colour,
            hovertext=list(map(style.plain, names)),
            hovertemplate="%{hovertext}: %{x:,}",
        )
        for name, colour in zip(table, chart_colours(table), strict=True)
    ]
    down = style.named_axis(names) | {"autorange": "reversed"}
    return style.figure(
        traces, 190 + 28 * len(table), x, yaxis=down, barmode="stack", showlegend=True, legend_traceorder="normal"
    )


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
