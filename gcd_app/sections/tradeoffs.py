"""A sweep's accuracy against its settings."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from gcd_app import address, controls, launcher, library, once
from gcd_app.sections import folder_picker
from gcd_app.text import plain
from gcd_app.widgets import Point, chart, table
from gcd_core import jobs
from gcd_core.analysis import tradeoffs
from gcd_core.analysis.overview import departures
from gcd_core.cli import commands
from gcd_core.data.benchmarks import BUNDLED
from gcd_core.data.source import Source
from gcd_core.errors import GCDError
from gcd_core.evaluate import published as paper
from gcd_core.export import sweeps
from gcd_core.export.figures import charts, style
from gcd_core.runs.format import SUMMARY
from gcd_core.runs.sweep import Sweep, inert_warning
from gcd_core.settings import catalogue
from gcd_core.support import read_only
from gcd_core.support.files import assets
from gcd_core.support.text import counted

_FIRST = ("beta", "alpha", "T", "gamma", "k")
_FIELD_SETS = {
    "demo-photos": "the 600 demo photos, which were chosen because training helps on them",
    "demo": "2,000 photos of clothes (Fashion-MNIST)",
    "grocery": "2,640 phone photos of 81 groceries (Klasson, Zhang and Kjellström, 2019)",
    "butterflies": "595 photos of 10 butterfly species (Wang, Markert and Everingham, 2009)",
    "bloodcells": "1,200 micrographs of 8 blood cell types (Acevedo et al., 2020)",
}


def choose(name: str) -> None:
    address.replace({"sweep": name, **address.values(["tab"])})


def describe(sweep: Sweep) -> str:
    methods = ", ".join(sorted({sweep.method_info(cell["method"]).title for cell in sweep.cells.values()}))
    seeds = len({cell["seed"] for cell in sweep.cells.values()})
    splits = len({sweep.split_of(cell)["split_seed"] for cell in sweep.cells})
    data = Path(sweep.origin["data"]).name
    data = _FIELD_SETS.get(data, data) if sweep.path.is_relative_to(assets()) else data
    data += ", scored on held-out labels" if sweep.origin.get("hold_out") else ""
    done = f"{sweep.history['cell'].nunique()} of {counted(len(sweep.cells), 'run')} done"
    parts = [f"{methods} on {data}", done, counted(seeds, "seed") + f" on each of {splits} splits" * (splits > 1)]
    one_of_each = {cell["method"]: cell for cell in sweep.cells.values()}
    unsaid = [*sweep.varied, *["scaling"] * sweep.path.is_relative_to(assets())]  # No bundled image is deep.
    parts += [departures(cell, sweep.method_info(method), unsaid) for method, cell in one_of_each.items()]
    return plain(" · ".join(filter(None, parts)))


def one_setting(sweep: Sweep) -> None:
    if "all" in sweep.results and not sweep.varied:
        st.markdown("This sweep varies only the seed. Accuracy in percent, as mean ± standard deviation:")
        table(tradeoffs.mean_and_sd(tradeoffs.over_seeds(sweep.results.assign(runs="all"), ["runs"]), []), "accuracy")
        return
    varied = _varied(sweep, at_least=1)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = controls.select("Setting", "setting", varied, width=380)
        rows, held = _held(sweep, [name])
    found = library.derived(sweeps.along, sweep, name, held)
    st.markdown(f"**{plain(inert_warning(name) if name in sweep.inert else found.effect)}**")
    left, right = st.columns([3, 2])
    with left:
        how = "Means over seeds at the last epoch, with one standard deviation. Click a point to see its runs."
        chart(found.scores, how, f"setting:{name}", _point)
    with right:
        if not _runs_of_point(sweep, rows):
            chart(
                found.last_and_best,
                f"{found.overshoot} No real user can pick the best epoch.",
                "final-and-best",
                _point,
            )
    table(found.table, f"accuracy-by-{name}")


def curves(sweep: Sweep) -> None:
    varied = _varied(sweep, at_least=0)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = controls.select("A curve for each", "setting", varied, width=380) if varied else None
        scores = {key: title for key, (title, _) in sweeps.SERIES.items() if key in sweep.results}
        score = controls.select("Accuracy", "score", scores, width=190)
        _, held = _held(sweep, [name] if name else [])
    chart(
        library.derived(sweeps.curves, sweep, name, score, held),
        "Each line is a mean over seeds, and its band is one standard deviation. Epoch 0 is the model before training.",
        "learning-curves",
    )


def two_settings(sweep: Sweep) -> None:
    varied = _varied(sweep, at_least=2)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        down = controls.select("Down", "down", varied)
        across = controls.select("Across", "across", {name: varied[name] for name in varied if name != down})
        scores = {key: title for key, (title, _) in style.SCORES.items() if key in sweep.results}
        score = controls.select("Accuracy", "score", scores, width=190)
    with st.container(horizontal=True, vertical_alignment="center"):
        _, held = _held(sweep, [down, across])
    figure, effect = library.derived(sweeps.two_settings, sweep, down, across, score, held)
    st.markdown(f"**{plain(effect)}**")
    chart(
        figure,
        "Mean accuracy over seeds, in percent; lighter is better. Blank combinations were not run.",
        "two-settings",
    )


def pareto(sweep: Sweep) -> None:
    _varied(sweep, at_least=1)
    figure = library.derived(sweeps.pareto, sweep)
    st.markdown(f"**{plain(tradeoffs.trade_off(sweep.results, sweep.varied))}**")
    left, right = st.columns([3, 2])
    with left:
        chart(
            figure,
            "Each point is one combination of settings, averaged over seeds. On the Pareto front, no other does better "
            "on both known and novel classes. Click a point to see its runs.",
            "pareto",
            _point,
        )
    with right:
        _runs_of_point(sweep, sweep.results)


def results(sweep: Sweep) -> None:
    table(sweep.results, "results")
    st.caption("One row per run. Accuracies are fractions, at the last epoch unless the column says *best*.")


def published() -> None:
    st.info("**Published figures**, from the NC-GCD paper (arXiv 2507.04725). They were not measured here.")
    for title, rows in paper.TABLES.items():
        st.markdown(f"**{title}**")
        st.dataframe(rows, hide_index=True)
    st.caption(
        "Accuracy in percent, with DINO ViT-B/16 and no error bars. The paper's tables disagree on CUB at its default "
        "settings: 76.33 in table 9, and 74.8 in tables 10 and 12."
    )


def _varied(sweep: Sweep, at_least: int) -> dict[str, str]:
    """With their titles."""
    if "all" not in sweep.results:
        raise GCDError(
            "This sweep has no accuracy: no run has finished, or its data has no true classes. See All results."
        )
    if len(sweep.varied) < at_least:
        raise GCDError(f"This view needs a sweep that varies at least {at_least} of the settings. The demo sweeps do.")
    ordered = sorted(sweep.varied, key=lambda name: (*_FIRST, name).index(name))
    return {name: tradeoffs.setting_title(sweep, name) for name in ordered}


def _held(sweep: Sweep, free: list[str]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Draw controls for the other varied settings. Returns the cells that have the chosen values, and those."""
    held = tradeoffs.baseline(sweep.results, [name for name in sweep.varied if name not in free])
    if held:
        with st.popover("Other settings"):
            for name, usual in held.items():
                values = {tradeoffs.shown(value): value for value in tradeoffs.values_of(sweep.results, name)}
                label, default = plain(tradeoffs.setting_title(sweep, name)), tradeoffs.shown(usual)
                held[name] = values[controls.select(label, f"hold-{name}", {text: text for text in values}, default)]
        st.caption(plain(f"Held at {tradeoffs.held_text(held)}"), width="content")
    rows = tradeoffs.hold(sweep.results, held)
    if rows.empty:
        raise GCDError("No run has this combination of the other settings. Change them.")
    return rows, held


def _point(point: Point) -> dict[str, str]:
    return {"point": point["customdata"][0] if isinstance(point["customdata"], list) else point["customdata"]["0"]}


def _runs_of_point(sweep: Sweep, shown: pd.DataFrame) -> bool:
    """The runs behind a clicked point, if there is one. For each seed: its curves, and a way to see its maps."""
    cell = address.get("point")
    clicked = shown[shown["cell"] == cell]
    if clicked.empty:
        if cell:
            controls.not_on_offer("point", "Click another.")
        return False
    same = tradeoffs.hold(sweep.results, clicked[sweep.varied].iloc[0].dropna().to_dict())
    seeds = same[sweep.seeds].astype(str).agg(", split ".join, axis=1)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        controls.segments("Seed", "point", dict(zip(same["cell"], seeds, strict=True)))
        st.button("Close", type="tertiary", on_click=address.change, args=({"point": None},))
    _maps_of(sweep, cell)
    caption = plain(f"The run with {tradeoffs.held_text(clicked[[*sweep.varied, *sweep.seeds]].iloc[0].dropna())}.")
    chart(charts.accuracy(sweep.history[sweep.history["cell"] == cell]), caption, "cell")
    return True


def _maps_of(sweep: Sweep, cell: str) -> None:
    settings, source = sweep.cells[cell], Source.from_origin(sweep.origin | sweep.splits.get(cell, {}))
    again = library.home() / f"{sweep.path.name}-{cell}"
    job = jobs.job_for(library.home(), again)
    for folder in [sweep.run_folder(cell)] * (settings["record"] == "full") + [again]:
        if (folder / SUMMARY).exists():
            wanted = {"run": library.name_of(folder)}
            st.page_link("pages/evolution.py", label=":primary[**Open this run →**]", query_params=wanted)
            return
    if read_only.is_on() or not source.on_disk:
        return
    if job is not None:
        launcher.job_list(lambda each: each.out == again)
        return
    if source.data not in BUNDLED and not (Path(source.data).is_absolute() and Path(source.data).exists()):
        st.caption("This sweep's images do not come with the app. If you have them, you can train this run again.")
        if (folder_given := folder_picker.field("Folder that holds them", "images-at")) is None:
            return
        source = replace(source, data=str(folder_given))
    overrides = commands.departures({**settings, "record": "full"}, sweep.method_info(settings["method"]))
    with st.container(horizontal=True):
        train = partial(launcher.train, source, overrides, again)
        is_installed = settings["method"] in catalogue.installed()
        if once.button("Train it with maps", train, type="primary", disabled=not is_installed):
            st.rerun()
        with st.popover("Its command", type="tertiary"):
            st.code(commands.shown(commands.arguments("train", source, overrides, "RUN")), "bash", wrap_lines=True)
