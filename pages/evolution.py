from functools import partial

import numpy as np
import streamlit as st

from gcd_app import address, components, library, shell, view
from gcd_app.sections import columns
from gcd_app.widgets import download, figure_downloads, save_menu
from gcd_core.analysis.classes import key_epochs
from gcd_core.export import files, maps, player

with shell.page("evolution", "Watch the embedding collapse"):
    run = view.run_where(lambda run: bool(run.epochs), "This run has no maps.")
    title = library.title(view.run_name())
    if run.finished and len(run.epochs) == 1:
        st.caption("This run has one map, so nothing moves. To watch training, give a run epochs on the Train page.")
    only = columns.only(run)
    components.player({title: run}, only=only)
    lit = None if only is None else np.flatnonzero(run.columns[only[0]] == only[1])
    scores = ""
    if run.has_truth:
        scores = "*Old* is accuracy on the known classes, and *New* on the novel ones, which had no labels."
    st.caption(f"{player.HOW_TO_READ} {scores}")
    if not run.finished:
        st.button("Load newer epochs", help="This run is still training.")
    with st.container(horizontal=True):
        opening = address.values(["epoch", "focus", "colour", "pictures", "zoom", "lasso", "point"])
        download("This view as one HTML file", partial(player.standalone, title, run, opening), "evolution.html")
        download("GIF", partial(files.evolution_gif, run), "evolution.gif")
        in_view, now = (
            maps.View.of(run, opening, lit),
            min(run.frames, key=lambda each: abs(each - (view.epoch() or 0))),
        )
        save_menu(partial(maps.maps, run, [now], in_view), "map", "This map", type="secondary")
        if len(run.epochs) > 1:
            with st.popover("Epochs side by side", icon=":material/download:"):
                usual = key_epochs(run.epochs, 3)
                epochs = sorted(st.multiselect("Epochs", run.epochs, usual, max_selections=files.MOST_MAPS))
                figure_downloads(partial(maps.maps, run, epochs, in_view), "maps", disabled=not epochs)
        if run.finished:
            download("Parquet for Embedding Atlas or Spotlight", partial(files.atlas_table, run), "embedding.parquet")
