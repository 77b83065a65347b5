"""GCD Explorer. Start it with `streamlit run app.py`."""

from gcd_app.site import navigation

navigation().run()
