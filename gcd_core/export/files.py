"""Everything that can leave a run or a sweep as a file."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gcd_core.analysis import classes, tradeoffs, verdicts
from gcd_core.errors import GCDError
from gcd_core.export import lesson, player, sweeps
from gcd_core.export.figures import charts, matrices, spaces, style
from gcd_core.export.maps import View, caption, maps
from gcd_core.review import cards, disputes, issues
from gcd_core.runs import catalog
from gcd_core.runs import format as layout
from gcd_core.runs.reader import Run
from gcd_core.runs.sweep import Sweep
from gcd_core.support.files import write_bytes
from gcd_core.support.text import TABLE_WRITERS, data_url

T = TypeVar("T")

MOST_MAPS = 12
FIGURE_SUFFIXES = (".pdf", ".svg", ".png")


def printed(figure: go.Figure, suffix: str) -> bytes:
    from gcd_core.export.figures import printing  # Matplotlib would slow the app's first screen.

    return printing.printed(figure, suffix)


def export(sources: Sequence[Path], out: Path, what: str | None, epochs: str | None = None) -> None:
    """The suffix of `out` chooses the format, and `what` the table or figure; the first of each is the default."""
    suffix = out.suffix.lower()
    if what == "lesson":
        if suffix != ".html" or [source.resolve() for source in sources] != [catalog.bundled("ncgcd").resolve()]:
            raise GCDError("The lesson is one page about the demo. Run: export demo --what lesson --out lesson.html")
        write_bytes(out, lesson.to_html())
        return
    runs = [source for source in sources if not (source / layout.SWEEP).exists()]
    if not runs:
        if epochs is not None:
            raise GCDError("--epochs chooses the maps of one run, and this is a sweep. Give a run's folder.")
        write_bytes(out, _of_sweeps([Sweep(source) for source in sources], suffix, what))
        return
    if len(sources) > 1:
        raise GCDError(f"{runs[0]} is not a sweep, and only sweeps export together. Give one run at a time.")
    run = Run(runs[0])
    run.protect(out)
    if suffix in TABLE_WRITERS:
        content = TABLE_WRITERS[suffix](_choose(_TABLES, what, "table")(run))
    elif suffix in FIGURE_SUFFIXES and epochs is not None:
        content = printed(maps(run, _chosen_frames(_mapped(run), epochs), View()), suffix)
    elif suffix in FIGURE_SUFFIXES:
        content = printed(_choose(_FIGURES, what, "figure")(_mapped(run)), suffix)
    elif suffix == ".html":
        content = player.standalone(f"{run.path.resolve().name}: the embedding during training", _mapped(run))
    elif suffix == ".gif":
        content = evolution_gif(_mapped(run))
    elif suffix == ".parquet":
        content = atlas_table(_mapped(run))
    else:
        raise GCDError(
            f"'{suffix}' is not an export format. End --out in .csv, .xlsx, .tex, .svg, .pdf, .png, .gif, .html, "
            ".json, .parquet or .zip, or give --what folders."
        )
    write_bytes(out, content)


def evolution_gif(run: Run) -> bytes:
    epochs = classes.key_epochs(run.frames, 31)
    palette = [*style.class_colours(len(classes.classes_of(run).names), []), style.GREY]
    colours = [palette[index] for index in classes.membership(run)[run.images["mapped"]]]
    captions = ["    ".join(caption(run, epoch, ["all", "old", "new"])) for epoch in epochs]
    return spaces.gif(*player.map_frames(run, epochs), colours, captions)


def _chosen_frames(run: Run, text: str) -> list[float]:
    frames = {f"{frame:g}": frame for frame in run.frames}
    wanted = list(dict.fromkeys(text.replace(",", " ").split()))
    if not 0 < len(wanted) <= MOST_MAPS or not set(wanted) <= frames.keys():
        raise GCDError(
            f"--epochs is '{text}'. Give up to {MOST_MAPS} of this run's epochs, from {run.epochs[0]} to "
            f"{run.epochs[-1]}, with commas between them."
        )
    return [frames[each] for each in wanted]


def atlas_table(run: Run) -> bytes:
    """One row per image for Embedding Atlas or Spotlight: the predictions, x, y, the embedding and a thumbnail."""
    table = pd.DataFrame({"image": run.images["image"], "x": np.nan, "y": np.nan, "embedding": list(run.embedding)})
    table.loc[run.images["mapped"], ["x", "y"]] = run.snapshot(run.epochs[-1]).positions
    if run.has_truth:
        table["true_class"] = np.array([*run.manifest.classes, None], dtype=object)[run.truth]
    if run.thumbnails:
        table["thumbnail"] = [data_url(thumbnail) for thumbnail in run.thumbnails]
    predictions = run.predictions()
    predictions = predictions.iloc[:, : predictions.shape[1] - run.extras.shape[1]]  # Those get a prefix here.
    return predictions.merge(table.join(run.extras.add_prefix("extra_")), on="image").to_parquet(index=False)


def _choose(options: Mapping[str, T], what: str | None, kind: str, also: Sequence[str] = ()) -> T:
    if what is not None and what not in options:
        raise GCDError(f"There is no {kind} named '{what}'. Give --what one of: {', '.join([*options, *also])}.")
    return options[what or next(iter(options))]


def _mapped(run: Run) -> Run:
    if not run.epochs:
        raise GCDError(f"The run {run.path} has no maps. Train it with --set record=full.")
    return run


def _last_scored(run: Run) -> int:
    if not run.has_truth or run.history.empty:
        raise GCDError(f"The run {run.path} has no true classes, so it has no accuracy. Export something else.")
    return int(run.history["epoch"].iloc[-1])


def _accuracy(run: Run) -> go.Figure:
    _last_scored(run)
    return charts.accuracy(run.history)


def _confusion(run: Run) -> go.Figure:
    names = run.manifest.classes
    table = classes.confusion(run, _last_scored(run))
    return matrices.counts(table, names, [*names, "no class"], "True class", "Predicted as", height=700)


def _of_sweeps(opened: list[Sweep], suffix: str, what: str | None) -> bytes:
    if len(opened) > 1 and (suffix not in TABLE_WRITERS or what not in (None, *_PAPER_SCORES)):
        raise GCDError("Several sweeps export as one table. End --out in .csv or .tex, and give --what paper or field.")
    if suffix in FIGURE_SUFFIXES:
        return printed(sweeps.by_name(opened[0], what), suffix)
    if suffix not in TABLE_WRITERS:
        raise GCDError("A sweep exports tables and figures. End --out in .csv, .tex, .svg, .pdf or .png.")
    if len(opened) > 1 or what in _PAPER_SCORES:
        table = tradeoffs.paper_table(opened, _PAPER_SCORES[what or "paper"])
        return sweeps.as_latex(table) if suffix == ".tex" else sweeps.as_csv(table)
    return TABLE_WRITERS[suffix](_choose(_SWEEP_TABLES, what, "table", also=list(_PAPER_SCORES))(opened[0]))


def _sweep_summary(sweep: Sweep) -> pd.DataFrame:
    results = _sweep_results(sweep).assign(cells="all")
    by = sweep.varied or ["cells"]
    return tradeoffs.mean_and_sd(tradeoffs.over_seeds(results, by), by)


def _sweep_results(sweep: Sweep) -> pd.DataFrame:
    if sweep.results.empty:
        raise GCDError(f"No cell of {sweep.path} has finished. Wait, or run the sweep's command again.")
    return sweep.results


_TABLES: dict[str, Callable[[Run], Any]] = {
    "predictions": lambda run: run.predictions(),
    "categories": lambda run: cards.overview(run.model, run.state).table,
    "classes": lambda run: classes.accuracy_table(run, _last_scored(run)),
    "verdicts": verdicts.table,
    "history": lambda run: run.history,
    "mistakes": lambda run: issues.likely_mistakes(run.model, run.state),
    "disputes": lambda run: disputes.table(run.state, run.store.disputes()),
    "duplicates": lambda run: issues.near_duplicates(run.model, run.state),
}
_PAPER_SCORES = {"paper": ("all", "old", "new"), "field": ("all", "by_name", "balanced")}
_SWEEP_TABLES = {"summary": _sweep_summary, "results": _sweep_results}
_FIGURES: dict[str, Callable[[Run], go.Figure]] = {
    "map": lambda run: maps(run, run.epochs[-1:], View()),
    "accuracy": _accuracy,
    "classes": lambda run: charts.class_bars(_TABLES["classes"](run), "accuracy", "Accuracy (%)"),
    "confusion": _confusion,
    "cosines": lambda run: matrices.cosines(
        run.snapshot(run.epochs[-1]).class_cosines, classes.measured_classes(run).names, 700
    ),
    **{name: lambda run, name=name: charts.collapse(run.history, name) for name in charts.COLLAPSE},
}
