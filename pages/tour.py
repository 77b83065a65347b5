import streamlit as st

from gcd_app import address, controls, library, shell
from gcd_app.render import show
from gcd_app.widgets import download
from gcd_core.export import lesson
from gcd_core.export.lesson import STEPS


def go_to(step: object) -> None:
    """A step's own parameters stay behind."""
    address.replace({"step": step})


with shell.page("tour", "A ten-minute tour"):
    has_lab = shell.is_served("lab")
    if address.get("step") == str(len(STEPS) + 1) and has_lab:
        address.go("lab", {})
    with st.container(horizontal=True, vertical_alignment="bottom"):
        titles = {str(number): f"{number}. {step.title}" for number, step in enumerate(STEPS, 1)}
        number = int(controls.select("Step", "step", titles, on_change=go_to, width=380))
        st.button("Back", disabled=number == 1, on_click=go_to, args=(number - 1,))
        if number < len(STEPS):
            st.button("Next", type="primary", on_click=go_to, args=(number + 1,))
        elif has_lab:
            st.page_link("pages/lab.py", label=":primary[**Now train it yourself, in the lab →**]")
    step = STEPS[number - 1]
    words, formula = st.columns([3, 2], vertical_alignment="center")
    words.markdown(step.text)
    formula.latex(step.formula)
    option = 0
    if step.choice:
        choice = library.constant(step.choice)
        options = {str(value): title for value, title in choice.options.items()}
        option = int(controls.select(choice.label, "choice", options, str(choice.first), width=380))
    show(library.constant(step.show, option))
    with st.container(horizontal=True, vertical_alignment="center"):
        if step.page:
            st.page_link(f"pages/{step.page}.py", label=f":primary[More on the {step.page.title()} page →]")
        download(
            "The tour as one offline file", lambda: library.constant(lesson.to_html), "lesson.html", type="tertiary"
        )
