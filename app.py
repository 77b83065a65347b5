"""GCD Explorer. Start it with `streamlit run app.py`."""

from gcd_app.shell import navigation

navigation().run()
