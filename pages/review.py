from functools import partial

from gcd_app import library, shell, steps, view
from gcd_app.controls import sections
from gcd_app.sections import cards, columns, export, new_images, questions, refining, search

with shell.page("review", "Review"):
    run = view.run_where(lambda run: run.finished and bool(run.epochs), "This run has no categories.")
    drawers = {"Cards": cards.cards, "Find": search.find, "Doubts": search.doubts, "Counts": columns.counts}
    columns.notice(run)
    if library.is_editable(run):
        refining.tools(run)
        last = {
            "Check a class": search.one_class,
            "Spot check": questions.check,
            "Export": export.exports,
            "Add images": new_images.add,
        }
        drawers = {"Questions": questions.ask, **drawers, **last}
    else:
        steps.offer_copy(run)
    sections({name: partial(draw, run) for name, draw in drawers.items()})
