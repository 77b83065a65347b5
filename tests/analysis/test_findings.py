import numpy as np
import pandas as pd
from scipy import stats

from gcd_core.analysis import tradeoffs


def results(**scores):
    """Each score is a list of the values of β, each with a list of its seeds' percentages."""
    columns = {name: np.ravel(values) / 100 for name, values in scores.items()}
    groups = next(iter(scores.values()))
    return pd.DataFrame({"beta": np.repeat(range(len(groups)), len(groups[0])), "cell": "", **columns})


def test_the_sentences():
    assert tradeoffs.effect(results(all=[[60, 62], [80, 82]]), ["beta"]) == (
        "A clear effect: All goes from 61.0 at β = 0 to 81.0 at β = 1."
    )
    assert tradeoffs.effect(results(all=[[60, 70], [62, 72]]), ["beta"]).startswith(
        "No clear effect: All stays between 65.0"
    )
    assert tradeoffs.effect(results(all=[[60, 60.1], [61, 61.1]]), ["beta"]).startswith("A small effect")
    assert "may be chance" in tradeoffs.effect(results(all=[[60], [80]]), ["beta"])
    assert "nothing to compare" in tradeoffs.effect(results(all=[[60, 61]]), ["beta"])
    opposed = results(old=[[90, 91], [80, 81]], new=[[50, 51], [70, 71]])
    assert tradeoffs.trade_off(opposed, ["beta"]).endswith("20.0 points of New cost 10.0 of Old.")
    assert tradeoffs.trade_off(opposed.assign(new=opposed["old"]), ["beta"]).startswith("No trade-off")


def test_an_effect_is_clear_when_scipys_analysis_of_variance_says_so():
    rng = np.random.default_rng(0)
    for _ in range(30):
        groups = rng.normal(70, 2, (4, 3)) + rng.normal(0, 2, (4, 1))
        unclear = tradeoffs.effect(results(all=groups), ["beta"]).startswith("No clear")
        assert unclear == (stats.f_oneway(*groups).pvalue >= 0.05)


def test_a_tie_is_no_effect_and_has_no_highest():
    results = pd.DataFrame({"alpha": [0.5, 0.8, 1] * 2, "all": 0.9, "old": 0.8, "new": 0.95, "cell": "any"})
    assert tradeoffs.effect(results, ["alpha"]) == "No effect: All is 90.0 at every value."
    assert "no effect on Old or New" in tradeoffs.trade_off(results, ["alpha"])
