from functools import partial

import streamlit as st

from gcd_app import address, shell, view
from gcd_app.controls import sections
from gcd_app.sections import accuracy, checks

with shell.page("categories", "Accuracy by class"):
    if address.get("tab") == "Cards":
        address.go("review", address.values() | {"run": view.run_name()})
    run = view.run_where(lambda run: run.finished and bool(run.epochs), "This run has no categories.")
    scored = {"Accuracy": accuracy.per_class, "Confusion": accuracy.confusion} if run.has_truth else {}
    if not scored:
        label = ":primary[This run has no true classes to score. See its categories in Review →]"
        st.page_link("pages/review.py", label=label, query_params={"run": view.run_name(), "tab": "Cards"})
    sections({name: partial(draw, run) for name, draw in (scored | {"Checks": checks.checks}).items()})
