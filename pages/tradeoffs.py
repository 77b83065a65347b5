from functools import partial

import streamlit as st

from gcd_app import address, controls, library, shell
from gcd_app.controls import sections
from gcd_app.sections import tradeoffs
from gcd_core.support import read_only

with shell.page("tradeoffs", "Trade-offs"):
    titles = {name: library.title(name) for name in library.sweeps()}
    name = controls.select("Sweep", "sweep", titles, library.DEMO, on_change=tradeoffs.choose, aside=True)
    if not read_only.is_on():
        wanted = address.as_left("train") | {"task": "sweep"}
        st.sidebar.page_link("pages/train.py", label="Run your own sweep", icon=":material/add:", query_params=wanted)
    sweep = library.open_sweep(name)
    st.caption(tradeoffs.describe(sweep))
    drawers = {
        "One setting": tradeoffs.one_setting,
        "Learning curves": tradeoffs.curves,
        "Two settings": tradeoffs.two_settings,
        "Old against New": tradeoffs.pareto,
        "All results": tradeoffs.results,
    }
    sections({title: partial(draw, sweep) for title, draw in drawers.items()} | {"Published": tradeoffs.published})
