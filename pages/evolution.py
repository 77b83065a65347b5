from functools import partial

import streamlit as st

from gcd_app import address, components, library, shell, view
from gcd_app.sections import columns
from gcd_app.text import reporting
from gcd_app.widgets import download
from gcd_core.analysis.classes import key_epochs
from gcd_core.export import files, player
from gcd_core.support import read_only

with shell.page("evolution", "Watch the embedding collapse"):
    run = view.run_where(lambda run: bool(run.epochs), "This run has no maps.")
    title = library.title(view.run_name())
    if run.finished and len(run.epochs) == 1:
        st.caption("This run has one map, so nothing moves. To watch training, give a run epochs on the Train page.")
    components.player({title: run}, only=columns.only(run))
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
        if not read_only.is_on():
            with st.popover("PDF of the maps", icon=":material/download:"), reporting():
                usual = key_epochs(run.epochs, 3)
                epochs = sorted(st.multiselect("Epochs", run.epochs, usual, max_selections=files.MOST_MAPS))
                if st.button("Draw them side by side", disabled=not epochs):
                    with st.spinner("Drawing…"):
                        pdf = files.drawn(files.maps(run, epochs), ".pdf")
                    download("Save the PDF", lambda: pdf, "maps.pdf", type="primary")
        if run.finished:
            download("Parquet for Embedding Atlas or Spotlight", partial(files.atlas_table, run), "embedding.parquet")
