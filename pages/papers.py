import streamlit as st

from gcd_app import shell
from gcd_app.controls import sections
from gcd_app.sections import papers

with shell.page("papers", "Do the papers reproduce?"):
    st.caption(
        "CUB: 5,994 photos of 200 bird species (Wah et al., 2011), in the published split, where half of the photos of "
        "100 species have a label. Every method starts from DINOv2-base."
    )
    sections({"Ours beside published": papers.ours_beside_published, "Claims": papers.claims})
