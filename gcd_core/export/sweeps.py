"""A sweep's figures, and the table of several sweeps."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd
import plotly.graph_objects as go

from gcd_core.analysis import tradeoffs
from gcd_core.errors import GCDError
from gcd_core.export.figures import charts, style
from gcd_core.runs.sweep import Sweep
from gcd_core.settings.schema import SYMBOLS
from gcd_core.support.text import PAGE_WIDTH, latex_cell, latex_row, to_csv

SERIES = style.SCORES | {"conflicts": ("Background conflicts", style.PALETTE[2])}
_FINAL_AND_BEST = {
    "all": ("Last epoch", style.INK),
    "best_all": ("Best epoch, picked with the truth", style.PALETTE[3]),
}


class Along(NamedTuple):
    """All that is shown of one setting."""

    scores: go.Figure
    last_and_best: go.Figure
    effect: str
    overshoot: str
    table: pd.DataFrame


def along(sweep: Sweep, name: str, held: Mapping[str, Any]) -> Along:
    rows = tradeoffs.hold(sweep.results, held)
    means = tradeoffs.along(rows, name)
    scores, last_and_best = style.on_one_axis(
        [one_setting(sweep, means, name, each) for each in (SERIES, _FINAL_AND_BEST)]
    )
    return Along(
        scores=scores,
        last_and_best=last_and_best.update_xaxes(title=SYMBOLS.get(name, name)),
        effect=tradeoffs.effect(rows[rows[name].notna()], [name]),
        overshoot=tradeoffs.overshoot(means),
        table=tradeoffs.mean_and_sd(means.assign(**held), [name, *held]),
    )


def one_setting(sweep: Sweep, means: pd.DataFrame, name: str, series: dict[str, tuple[str, str]] = SERIES) -> go.Figure:
    ticks = [tradeoffs.tick(sweep, name, value) for value in means[name]]
    return charts.against_setting(means, ticks, tradeoffs.setting_title(sweep, name), series)


def two_settings(sweep: Sweep, down: str, across: str, score: str, held: Mapping[str, Any]) -> tuple[go.Figure, str]:
    """The grid, and what it shows."""
    rows = tradeoffs.hold(sweep.results, held)
    grid = tradeoffs.over_seeds(rows, [down, across]).set_index([down, across])[score].unstack()
    grid = grid.reindex(index=tradeoffs.values_of(rows, down), columns=tradeoffs.values_of(rows, across))
    figure = charts.grid(grid, tradeoffs.setting_title(sweep, down), tradeoffs.setting_title(sweep, across))
    return figure, tradeoffs.effect(rows, [down, across], score)


def curves(sweep: Sweep, name: str | None, score: str, held: Mapping[str, Any]) -> go.Figure:
    """A score against the epoch, with a curve for each value of one setting."""
    found = tradeoffs.learning_curves(sweep, tradeoffs.hold(sweep.results, held), name, score)
    return charts.bands(found, f"{SERIES[score][0]}: accuracy (%)")


def pareto(sweep: Sweep) -> go.Figure:
    if not {"old", "new"} <= set(sweep.results):
        raise GCDError("This view needs both known and novel classes, and this sweep's data lacks one kind.")
    means = tradeoffs.over_seeds(sweep.results, sweep.varied).dropna(subset=["old", "new"])
    labels = [tradeoffs.held_text(row.dropna()) for _, row in means[sweep.varied].astype(object).iterrows()]
    front = tradeoffs.pareto_front(means["old"].to_numpy(), means["new"].to_numpy())
    return charts.old_against_new(means, labels, front)


def by_name(sweep: Sweep, what: str | None) -> go.Figure:
    """`what` is a varied setting, two of them, `pareto`, `curves` or `curves:SETTING`.

    The other settings are held at their commonest values.
    """
    kind, _, along = (what or "").partition(":")
    if kind == "curves" and "all" in sweep.results and along in ("", *sweep.varied):
        name = along or next(iter(sweep.varied), None)
        held = tradeoffs.baseline(sweep.results, [other for other in sweep.varied if other != name])
        return curves(sweep, name, "all", held)
    if "all" not in sweep.results or not sweep.varied:
        raise GCDError(f"{sweep.path} has no figure, which needs true classes and a varied setting. Export a table.")
    if what == "pareto":
        return pareto(sweep)
    names = what.split(",") if what else sweep.varied[:1]
    if not set(names) <= set(sweep.varied) or len(names) > min(2, len(set(names))):
        raise GCDError(
            f"There is no figure named '{what}'. Give --what one of: {', '.join(sweep.varied)}, pareto, "
            "curves or curves:SETTING; or two settings with a comma between them."
        )
    held = tradeoffs.baseline(sweep.results, [name for name in sweep.varied if name not in names])
    if len(names) == 2:
        return two_settings(sweep, names[0], names[1], "all", held)[0]
    return one_setting(sweep, tradeoffs.along(tradeoffs.hold(sweep.results, held), names[0]), names[0])


def as_csv(table: tradeoffs.PaperTable) -> bytes:
    flat = table.cells.set_axis([" ".join(column) for column in table.cells.columns], axis=1)
    return to_csv(table.labels.join(flat))


def as_latex(table: tradeoffs.PaperTable) -> bytes:
    """A booktabs tabular, with the best of each column in bold."""
    sets, scores = (table.cells.columns.unique(level) for level in (0, 1))
    width, seeds = len(scores), " to ".join(map(str, sorted(set(table.seeds))))
    lead = table.labels.shape[1]
    spans = [rf"\multicolumn{{{width}}}{{c}}{{{latex_cell(name)}}}" for name in sets]
    rules = [rf"\cmidrule(lr){{{lead + 1 + at * width}-{lead + (at + 1) * width}}}" for at in range(len(sets))]
    lines = [
        f"% Accuracy on the unlabelled images (%) at the last epoch, as mean and sd. Seeds: {seeds}.",
        rf"\begin{{tabular}}{{l{'c' * (lead - 1 + table.cells.shape[1])}}}",
        r"\toprule",
        latex_row([*[""] * lead, *spans]),
        " ".join(rules),
        latex_row([*map(latex_cell, table.labels.columns), *table.cells.columns.get_level_values(1)]),
        r"\midrule",
    ]
    for name, cells in table.cells.iterrows():
        pairs = zip((latex_cell(cell or None) for cell in cells), table.best.loc[name], strict=True)
        marked = [rf"\textbf{{{text}}}" if best else text for text, best in pairs]
        lines.append(latex_row([*map(latex_cell, table.labels.loc[name]), *marked]))
    lines += [r"\bottomrule", r"\end{tabular}"]
    if _characters_across(table) > PAGE_WIDTH:
        lines[1] = r"\resizebox{\linewidth}{!}{" + lines[1]
        lines[-1] += "} % \\resizebox needs the package graphicx."
    return "\n".join([*lines, ""]).encode()


def _characters_across(table: tradeoffs.PaperTable) -> int:
    columns = [*([name, *table.labels[name]] for name in table.labels), *table.cells.to_numpy().T]
    return sum(max(len(str(cell)) for cell in column) + 3 for column in columns)
