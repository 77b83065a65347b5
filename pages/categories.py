from functools import partial

from gcd_app import shell, view
from gcd_app.sections import accuracy, cards, checks, corrections, new_images
from gcd_app.widgets import sections

with shell.page("Categories"):
    run = view.run_where(lambda run: run.finished and bool(run.epochs), "This run has no categories.")
    scored = {"Accuracy": accuracy.per_class, "Confusion": accuracy.confusion} if run.has_truth else {}
    drawers = {
        **scored,
        "Cards": cards.cards,
        "Correct": corrections.correct,
        "Similar images": cards.search,
        "Checks": checks.checks,
        "New images": new_images.predict,
    }
    sections({name: partial(draw, run) for name, draw in drawers.items()})
