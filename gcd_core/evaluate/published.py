"""Published figures, in percent, and what the papers claim. They are always marked, and kept apart from our own.

They are from NC-GCD (arXiv 2507.04725), ClearGCD (arXiv 2511.22892) and Hyperbolic Category Discovery (2504.06120).
SelEx's are from its repository, where they replace the paper's 87.4, since the first code leaked the classes' order.
"""

from typing import NamedTuple

import pandas as pd

_SCORES = ["All", "Old", "New"]

TABLES = {  # NC-GCD's, with DINO.
    "Table 9: β, the weight of ETF alignment, on CUB": pd.DataFrame(
        [
            [0.5, 71.44, 75.85, 69.24, 71.57, 75.85, 69.44],
            [1.0, 76.33, 74.18, 77.41, 76.67, 73.72, 77.31],
            [2.0, 71.42, 66.11, 74.07, 77.45, 74.85, 78.75],
        ],
        columns=["β", *(f"{epoch} {name}" for epoch in ("final", "best") for name in _SCORES)],
    ),
    "Table 10: error in K, the number of categories": pd.DataFrame(
        [
            [-20, 70.3, 72.1, 69.4, 79.8, 83.7, 72.5],
            [-10, 72.5, 73.5, 72.0, 81.2, 84.3, 75.2],
            [0, 74.8, 76.8, 73.8, 82.7, 85.5, 77.3],
            [10, 74.2, 75.2, 73.7, 82.6, 85.7, 76.8],
            [20, 73.5, 74.5, 73.0, 81.4, 84.9, 74.8],
        ],
        columns=["error (%)", *(f"{data} {name}" for data in ("CUB", "CIFAR-100") for name in _SCORES)],
    ),
    "Table 12: T, the epochs between clustering rounds, on CUB": pd.DataFrame(
        [[1, 73.7, 75.2, 72.9], [5, 74.8, 76.8, 73.8], [10, 74.2, 77.5, 72.6], [20, 72.9, 74.5, 71.9]],
        columns=["T", *_SCORES],
    ),
}

CUB = pd.DataFrame(
    [
        ["NC-GCD", 87.9, 85.3, 89.2, "NC-GCD, table 8"],
        ["SelEx", 83.5, 85.6, 82.5, "SelEx's README of November 2026, with registers"],
        ["SimGCD", 71.5, 78.1, 68.3, "Hyperbolic Category Discovery, table 1"],
        ["SimGCD", 74.9, 78.5, 73.1, "NC-GCD, table 8"],
    ],
    columns=["Method", *_SCORES, "Source"],
)
"""With DINOv2-base and K given."""


class Claim(NamedTuple):
    """That one row of the CUB table scores higher than another."""

    words: str
    higher: str
    lower: str
    score: str = "all"
    gain: float | None = None
    """In points, on CUB."""
    source: str = "ClearGCD, whose tables we have not seen"


CLAIMS = (
    Claim("NC-GCD beats SimGCD", "NC-GCD", "SimGCD", "all", 13.0, "NC-GCD, table 8"),
    Claim("NC-GCD beats SelEx", "NC-GCD", "SelEx", "all", 4.4, "NC-GCD's table 8, against SelEx's README"),
    Claim(
        "Unsupervised alignment finds novel classes",
        "NC-GCD",
        "NC-GCD, no unsupervised alignment",
        "new",
        7.3,
        "NC-GCD, table 3, with DINO",
    ),
    Claim(
        "Supervised alignment keeps known classes",
        "NC-GCD",
        "NC-GCD, no supervised alignment",
        "old",
        5.5,
        "NC-GCD, table 3, with DINO",
    ),
    Claim(
        "SCM helps", "NC-GCD", "NC-GCD, no SCM", "all", 5.4, "NC-GCD, table 4, with DINO and no supervised alignment"
    ),
    Claim("ClearGCD beats SimGCD", "ClearGCD", "SimGCD"),
    Claim("SVA helps", "ClearGCD", "SimGCD + SSR"),
    Claim("SSR helps", "SimGCD + SSR", "SimGCD"),
)
