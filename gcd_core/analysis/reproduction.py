"""Our runs of the papers' table beside the published one, and a verdict on each of the papers' claims.

`measures` are what `benchmarks.paper` writes: `Comparison.runs`, with the `group` of each row of the table.
"""

import pandas as pd

from gcd_core.analysis.comparison import Interval, paired, summarised
from gcd_core.evaluate import published
from gcd_core.evaluate.measures import SCORES
from gcd_core.support.files import assets

BUNDLED = "demo/cub.csv"
SHOWS, NOT_SHOWN, REVERSED = "Shows", "Does not show", "The opposite shows"


def bundled() -> pd.DataFrame:
    return pd.read_csv(assets() / BUNDLED)


def beside_published(measures: pd.DataFrame) -> pd.DataFrame:
    """The comparison's table, with each figure that has been published for a method on CUB with DINOv2-base."""
    figures = published.CUB.groupby("Method")["All"].agg(lambda each: " and ".join(map(str, each)))
    table = summarised(measures)
    table.insert(6, "Published All", table["Method"].map(figures).fillna(""))
    return table


def claims(measures: pd.DataFrame) -> pd.DataFrame:
    """For each claim whose two rows share two or more seeds: the gain, paired by seed, and Student's 95% interval."""
    found = []
    for claim in published.CLAIMS:
        if len(pairs := _by_seed(measures, claim, claim.score)) > 1:
            gain = paired((pairs[claim.higher] - pairs[claim.lower]).to_numpy())
            verdict = SHOWS if gain.low > 0 else REVERSED if gain.high < 0 else NOT_SHOWN
            common = _by_seed(measures, claim, "common")
            alike = paired((common[claim.higher] - common[claim.lower]).to_numpy())
            evidence = _evidence(claim, (100 * pairs.mean()).tolist(), gain, alike)
            found.append((claim.words, verdict, SCORES[claim.score], gain, alike, claim.gain, evidence))
    return pd.DataFrame(found, columns=["claim", "verdict", "score", "gain", "common", "published", "evidence"])


def claims_as_printed(table: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "Claim": table["claim"],
        "On": table["score"],
        "Our gain (95% interval)": table["gain"].map(str),
        "Gain in All, common read-out": table["common"].map(str),
        "Published gain": ["" if pd.isna(gain) else f"{gain:+.1f}" for gain in table["published"]],
        "Verdict": table["verdict"],
    }
    return pd.DataFrame(columns)


def _by_seed(measures: pd.DataFrame, claim: published.Claim, score: str) -> pd.DataFrame:
    runs = measures.pivot(index="seed", columns="method", values=score)
    return runs.reindex(columns=[claim.higher, claim.lower]).dropna()


def _evidence(claim: published.Claim, means: list[float], gain: Interval, common: Interval) -> str:
    ours = (
        f"{SCORES[claim.score]} is {means[0]:.1f} for “{claim.higher}” and {means[1]:.1f} for “{claim.lower}”. With "
        f"its 95% interval, the gain is {gain}. Under the common read-out, the gain in All is {common}."
    )
    if claim.gain is None:
        return f"{ours} The claim is from {claim.source}."
    place = "above" if claim.gain > gain.high else "below" if claim.gain < gain.low else "inside"
    return f"{ours} The published gain, {claim.gain:+.1f} ({claim.source}), lies {place} our interval."
