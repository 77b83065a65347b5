from gcd_app import components, shell
from gcd_app.widgets import download
from gcd_core.export import lesson

with shell.page("tour", "Finding categories that nobody named"):
    components.tour()
    download("This tour and the lab as one offline file", lesson.to_html, "lesson.html", type="tertiary")
