"""Fit `params.CONFIDENCE` to simulated reviews of the runs that `benchmarks.review` starts from."""

import argparse
import itertools
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import field
from benchmarks.review import Person, first_run, reviewing
from gcd_core.data.source import Source


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("folders", nargs="+", type=Path, help="folders of class folders")
    command.add_argument("--out", type=Path, default=Path("runs/.review"), help="a working folder")
    options = command.parse_args()
    terms, right, weights = [], [], []
    for folder, condition in itertools.product(options.folders, ("tail", "none")):
        dataset = field.under(condition, Source(str(folder)).load(), 0)
        run = first_run(dataset, 0, options.out / folder.name / f"{condition}-0" / "auto")
        with reviewing(run) as review:
            person = Person(run)
            for _, count in person.steps():
                person.answer(review, count)
                state = review.run.state
                rows = state.open & state.named[state.category]
                columns = np.broadcast_arrays(*run.model.propagation.confidence_terms(state.category, state.margin))
                terms.append(np.column_stack(columns)[rows])
                right.append(person.rights(review.run)[rows])
                weights.append(np.full(rows.sum(), 1 / len(rows)))  # Every set counts equally.
    model = LogisticRegression(C=1e4, fit_intercept=False, max_iter=1000)
    model.fit(np.vstack(terms), np.concatenate(right), np.concatenate(weights))
    print(tuple(model.coef_[0].round(2).tolist()))


if __name__ == "__main__":
    main()
