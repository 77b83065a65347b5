"""Our runs on CUB beside the published figures, and the papers' claims."""

import streamlit as st

from gcd_app import library
from gcd_app.text import plain
from gcd_app.widgets import chart, table
from gcd_core.analysis import reproduction
from gcd_core.analysis.comparison import COMMON_READOUT, summarised
from gcd_core.evaluate import published
from gcd_core.export.figures import charts

_COLOURS = {reproduction.SHOWS: "green", reproduction.NOT_SHOWN: "gray", reproduction.REVERSED: "red"}
_WORDS = (
    "*All* is accuracy on the unlabelled photos, *Old* on those of the known species and *New* on the novel ones. "
    "*K* is the number of categories."
)
_PARTS = (
    "NC-GCD's **alignment** pulls images to fixed, evenly spread points, by their cluster (*unsupervised*) or their "
    "label (*supervised*). **β** is the weight of that pull, so β = 0 switches both kinds off. NC-GCD's **SCM** keeps "
    "a cluster on the same point from round to round. ClearGCD adds two parts to SimGCD: **SVA** swaps patches of "
    "background between images, and **SSR** pulls an image to a known class's mean, or pushes it from them all."
)


def ours_beside_published() -> None:
    measures = library.constant(reproduction.bundled)
    chart(
        charts.ours_and_published(measures[measures["group"] == "method"], published.CUB),
        "Each dot is one of our runs, at its last epoch. The papers train for up to 200 epochs, on new crops of each "
        "photo at every step. Ours ran on a CPU, for the epochs in the table, on two fixed crops of each photo. SelEx "
        "has its paper's other settings, and the rest have this app's defaults. *auto* trains nothing.",
        "ours-and-published",
    )
    table(reproduction.beside_published(measures[measures["group"] != "ablation"]), "cub", height="content")
    st.caption(f"{_WORDS} Ours are mean ± standard deviation over seeds. {COMMON_READOUT}")
    st.markdown("**Published figures**, which were not measured here")
    st.dataframe(published.CUB, hide_index=True)


def claims() -> None:
    measures = library.constant(reproduction.bundled)
    found = reproduction.claims(measures)
    st.caption(_PARTS)
    st.caption(f"{_WORDS} {COMMON_READOUT}")
    for claim in found.to_dict("records"):
        left, right = st.columns([2, 3])
        left.markdown(f"**{claim['claim']}**  \n:{_COLOURS[claim['verdict']]}-badge[{claim['verdict']}]")
        right.markdown(plain(claim["evidence"]))
    st.caption("A claim shows if its whole interval is above zero. One that does not show here may in longer runs.")
    with st.expander("The claims as a table"):
        table(reproduction.claims_as_printed(found), "claims", height="content")
    st.markdown("**The runs with one part switched off**")
    table(summarised(measures[measures["group"] == "ablation"]), "ablations", height="content")
