from gcd_app import components, library, shell
from gcd_app.widgets import download
from gcd_core.export import lesson

with shell.page("tour", "Finding categories that nobody named"):
    components.tour()
    download(
        "This tour and the lab as one offline file",
        lambda: library.constant(lesson.to_html),
        "lesson.html",
        type="tertiary",
    )
