from functools import partial

from gcd_app import library, shell, steps, view
from gcd_app.controls import sections
from gcd_app.sections import cards, export, new_images, questions, refining, search

with shell.page("review", "Review"):
    run = view.run_where(lambda run: run.finished and bool(run.epochs), "This run has no categories.")
    if not library.is_editable(run):
        steps.offer_copy(run)
        drawers = {"Find": search.find, "Doubts": search.doubts}
    else:
        refining.tools(run)
        drawers = {
            "Questions": questions.ask,
            "Cards": cards.cards,
            "Find": search.find,
            "Doubts": search.doubts,
            "Spot check": questions.check,
            "Hand over": export.exports,
            "Add images": new_images.add,
        }
    sections({name: partial(draw, run) for name, draw in drawers.items()})
