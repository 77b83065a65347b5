"""Our runs of the papers' table beside the published one, and a verdict on each of the papers' claims.

`measures` are what `benchmarks.paper` writes: a line per run, with its `row` in the table, its `seed` and its scores.
"""

import numpy as np
import pandas as pd
from scipy import stats

from gcd_core.analysis import tradeoffs
from gcd_core.evaluate import published
from gcd_core.evaluate.measures import SCORES
from gcd_core.support.files import assets

BUNDLED = "demo/cub.csv"
SHOWS, NOT_SHOWN, REVERSED = "Shows", "Does not show", "The opposite shows"
_SCORES = ("all", "old", "new")


def bundled() -> pd.DataFrame:
    return pd.read_csv(assets() / BUNDLED)


def scores(measures: pd.DataFrame) -> pd.DataFrame:
    """Mean ± sd over seeds, with the rows in their order."""
    means = tradeoffs.over_seeds(measures, ["row"]).set_index("row").loc[measures["row"].unique()].reset_index()
    first = measures.groupby("row").first().loc[means["row"]]
    table = tradeoffs.mean_and_sd(means, ["row"], _SCORES).rename(columns={"row": "Method", "seeds": "Seeds"})
    return table.assign(K=first["k"].to_numpy(), Epochs=first["epochs"].to_numpy(), Views=first["views"].to_numpy())


def beside_published(measures: pd.DataFrame) -> pd.DataFrame:
    """`scores`, with each distinct figure that has been published for a method on CUB with DINOv2-base."""
    figures = published.CUB.groupby("Method")["All"].agg(lambda each: " and ".join(map(str, each)))
    table = scores(measures)
    table.insert(4, "Published All", table["Method"].map(figures).fillna(""))
    return table


def claims(measures: pd.DataFrame) -> pd.DataFrame:
    """For each claim whose two rows share two or more seeds: the gain, paired by seed, and Student's 95% interval."""
    found = []
    for claim in published.CLAIMS:
        runs = 100 * measures.pivot(index="seed", columns="row", values=claim.score)
        pairs = runs.reindex(columns=[claim.higher, claim.lower]).dropna()
        if len(pairs) > 1:
            gains = (pairs[claim.higher] - pairs[claim.lower]).to_numpy()
            reach = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
            low, high = gains.mean() - reach, gains.mean() + reach
            verdict = SHOWS if low > 0 else REVERSED if high < 0 else NOT_SHOWN
            evidence = _evidence(claim, pairs.mean().tolist(), gains, low, high)
            found.append((claim.words, verdict, SCORES[claim.score], gains.mean(), low, high, claim.gain, evidence))
    return pd.DataFrame(found, columns=["claim", "verdict", "score", "gain", "low", "high", "published", "evidence"])


def claims_as_printed(table: pd.DataFrame) -> pd.DataFrame:
    gains = [
        f"{gain:+.1f} ({low:+.1f} to {high:+.1f})" for gain, low, high in table[["gain", "low", "high"]].to_numpy()
    ]
    theirs = ["" if pd.isna(gain) else f"{gain:+.1f}" for gain in table["published"]]
    columns = {"Claim": table["claim"], "On": table["score"], "Our gain (95% interval)": gains}
    return pd.DataFrame(columns | {"Published gain": theirs, "Verdict": table["verdict"]})


def _evidence(claim: published.Claim, means: list[float], gains: np.ndarray, low: float, high: float) -> str:
    each = ", ".join(f"{gain:+.1f}" for gain in gains)
    ours = (
        f"{SCORES[claim.score]} is {means[0]:.1f} for “{claim.higher}” and {means[1]:.1f} for “{claim.lower}”. Seed by "
        f"seed the gain is {each}, so its 95% interval is {low:+.1f} to {high:+.1f}."
    )
    if claim.gain is None:
        return f"{ours} The claim is from {claim.source}."
    place = "above" if claim.gain > high else "below" if claim.gain < low else "inside"
    return f"{ours} The published gain, {claim.gain:+.1f} ({claim.source}), lies {place} that interval."
