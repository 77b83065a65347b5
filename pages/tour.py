import streamlit as st

from gcd_app import shell, view
from gcd_app.sections.lesson import STEPS

with shell.page("A ten-minute tour", picks_run=False):
    st.caption("Every figure is live, and comes from a real run.")
    numbers = [str(number) for number in range(1, len(STEPS) + 1)]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        at = numbers.index(
            view.linked_choice("Step", numbers, "step", lambda step: f"{step}. {STEPS[int(step) - 1].title}")
        )
        for label, to in (("Back", at - 1), ("Next", at + 1)):
            st.button(
                label,
                disabled=not 0 <= to < len(STEPS),
                type="primary" if label == "Next" else "secondary",
                on_click=st.query_params.update,
                kwargs={"step": str(to + 1)},
            )
    step = STEPS[at]
    words, formula = st.columns([3, 2], vertical_alignment="center") if step.formula else (st.container(), None)
    words.markdown(step.text)
    if formula:
        formula.latex(step.formula)
    step.figure()
