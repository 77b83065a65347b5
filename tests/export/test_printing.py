"""Figures as files, drawn with no browser."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from gcd_core.analysis import classes, reproduction
from gcd_core.evaluate import published
from gcd_core.export import maps, sweeps
from gcd_core.export.figures import charts, matrices, spaces, style
from gcd_core.export.figures.printing import printed
from gcd_core.runs import catalog
from gcd_core.runs.reader import Run
from gcd_core.runs.sweep import Sweep
from tests.support import ROOT

RUN, SWEEP = Run(catalog.bundled("ncgcd")), Sweep(ROOT / "assets/demo/sweeps/photos")
ODD = ["$a^$ & <b>", "_b"]
COUNTS = pd.DataFrame([[3, 1], [0, 7]], ODD, ODD)
FLOWS = pd.DataFrame({"step": [0, 0, 1], "source": [0, 1, 1], "target": [1, 1, 0], "images": [5, 3, 8]})
FIGURES = {
    "lines": (lambda: charts.accuracy(RUN.history), ["Epoch", "New (novel classes)"]),
    "setting": (lambda: sweeps.by_name(SWEEP, "beta"), ["β, the weight of ETF alignment", "10"]),
    "curves": (lambda: sweeps.by_name(SWEEP, "curves:beta"), ["β = 0", "β = 10"]),
    "grid": (lambda: sweeps.by_name(SWEEP, "alpha,beta"), ["0.8", "%"]),
    "pareto": (lambda: sweeps.pareto(SWEEP), ["Old: accuracy on known classes (%)"]),
    "classes": (
        lambda: charts.class_bars(classes.accuracy_table(RUN, 0), "accuracy", "y", 2),
        ["Sandal", "novel classes"],
    ),
    "grouped": (lambda: charts.grouped_bars(COUNTS, "y"), [*ODD, "7.0"]),
    "stacked": (lambda: charts.stacked_bars(COUNTS, "x"), ODD),
    "angles": (lambda: charts.angles({"known": (np.array([80, 95.0]), style.KNOWN)}, 96.4), ["ideal 96.4°"]),
    "k": (lambda: charts.k_evidence(pd.DataFrame({"k": [2, 3], "gain": [-0.1, 0]}), 3, (2, 3)), ["K = 3"]),
    "counts": (lambda: matrices.counts(COUNTS.to_numpy(), ODD, ODD, "y", "x", chosen=(0, 1)), [*ODD, "7"]),
    "cosines": (lambda: matrices.cosines(classes.ideal_cosines(2), ODD), ["-1.00", "Cosine"]),
    "flows": (lambda: matrices.flow_diagram(FLOWS, [0, 2, 4]), ["epoch 0", "epoch 4"]),
    "simplex": (lambda: spaces.simplex(classes.sandbox(4)[1]), []),
    "papers": (lambda: charts.ours_and_published(reproduction.bundled(), published.CUB), ["SelEx", "Published"]),
    "comparison": (lambda: charts.start_own_and_common(reproduction.bundled()), ["NC-GCD", "Common read-out"]),
}


def texts(figure):
    root = ElementTree.fromstring(printed(figure, ".svg"))
    return {"".join(node.itertext()).strip() for node in root.iter("{http://www.w3.org/2000/svg}text")}


@pytest.mark.parametrize("name", FIGURES)
def test_every_kind_of_figure_is_drawn_with_its_words(name):
    make, words = FIGURES[name]
    assert texts(make()) >= set(words)


def test_the_formats_and_a_bars_true_height():
    figure = charts.grouped_bars(pd.DataFrame({"low": [10], "high": [30]}, ["run"]), "y")
    assert printed(figure, ".pdf").startswith(b"%PDF")
    pixels = np.asarray(Image.open(io.BytesIO(printed(figure, ".png"))).convert("RGB"))
    heights = (pixels == list(bytes.fromhex(style.PALETTE[2][1:]))).all(axis=2).sum(axis=0)
    assert heights[3 * len(heights) // 4] / heights[len(heights) // 3] == pytest.approx(3, abs=0.05)


def test_a_map_shows_the_players_view():
    names = RUN.manifest.classes
    view = maps.View.of(RUN, {"colour": "truth", "focus": "0,7,99", "zoom": "2,0.25,0.5"})
    figure = maps.maps(RUN, [3], view)
    sizes = {trace.name: len(trace.x) for trace in figure.data if trace.showlegend}
    assert sizes == {names[0]: 200, f"{names[7]} (novel)": 200, "prototypes": 2}
    assert (np.mean(figure.layout.xaxis.range), np.mean(figure.layout.yaxis.range)) == pytest.approx((0.25, -0.5))
    assert f"Epoch 3, All {RUN.measures(3)['all']:.0%}" in texts(figure)


def test_a_map_of_right_and_wrong_agrees_with_the_score():
    sizes = {trace.name: len(trace.x) for trace in maps.maps(RUN, [24], maps.View("right")).data}
    assert sizes["right"] / (sizes["right"] + sizes["wrong"]) == pytest.approx(RUN.summary["all"])


@pytest.mark.parametrize("colour", ["", "label", "category", "kind", "extra:background", "extra:none", "?"])
def test_every_colouring_draws_every_point_once(colour):
    run = Run(catalog.bundled("shortcuts-simgcd"))
    figure = maps.maps(run, [0], maps.View.of(run, {"colour": colour, "zoom": "nan,0,0", "lasso": "0.x"}))
    assert sum(len(trace.x) for trace in figure.data if trace.mode == "markers") == len(run.labels) + run.k
