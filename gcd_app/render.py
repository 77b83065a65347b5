"""Draw the core's blocks with Streamlit."""

from collections.abc import Iterable

import streamlit as st

from gcd_app.text import plain
from gcd_app.widgets import chart
from gcd_core.export import blocks
from gcd_core.export.blocks import Block


def show(shown: Iterable[Block]) -> None:
    for exhibit in shown:
        match exhibit:
            case blocks.Words(markdown):
                st.markdown(markdown)
            case blocks.Chart(figure, caption, name):
                chart(figure, caption, name)
            case blocks.Pictures(heading, pictures, side):
                if heading:
                    st.markdown(f"**{plain(heading)}**")
                st.html(blocks.as_html(pictures, side))
            case blocks.Columns(columns):
                for place, column in zip(st.columns(len(columns)), columns, strict=True):
                    with place:
                        show(column)
