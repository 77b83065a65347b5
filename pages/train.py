import streamlit as st

from gcd_app import shell
from gcd_app.sections import new_run
from gcd_core.support import read_only

with shell.page("train", "Sort your own images"):
    if read_only.is_on():
        st.info("This app was started read-only, so it trains nothing. Install GCD Explorer to sort your own images.")
    else:
        st.caption("Your images are only read. A job goes on if you close the tab or stop the app.")
        new_run.page()
