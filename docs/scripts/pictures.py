"""Draw the manual's figures from the bundled runs and features: python -m docs.scripts.pictures"""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from gcd_core.analysis import shortcuts
from gcd_core.cluster.fit import fit
from gcd_core.cluster.graph import NeighbourGraph
from gcd_core.cluster.params import Params
from gcd_core.runs.reader import Run
from gcd_core.support.files import assets

_OUT, _DEMO = Path(__file__).resolve().parents[1] / "pictures", assets() / "demo"
_COLOURS = np.array([colormaps["tab10"](index) for index in range(10)])
_GREY = (0.8, 0.8, 0.8, 1)


def _panels(*titles: str, height: float = 3.8) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(3.6 * len(titles), height), layout="constrained")
    panels = list(figure.subplots(1, len(titles)))
    for panel, title in zip(panels, titles, strict=True):
        panel.set(title=title, xticks=[], yticks=[])
    return figure, panels


def _dots(panel: Axes, places: np.ndarray, groups: np.ndarray) -> None:
    """A group of -1 is grey."""
    order = np.argsort(groups >= 0, kind="stable")
    colours = np.where(groups[:, None] >= 0, _COLOURS[groups % len(_COLOURS)], _GREY)
    panel.scatter(places[order, 0], places[order, 1], c=colours[order], s=9, linewidths=0)


def _legend(figure: Figure, run: Run) -> None:
    panel = figure.axes[0]
    for at, name in enumerate(run.manifest.classes):
        panel.scatter([], [], color=_COLOURS[at], label=name if at < run.manifest.old else f"{name} (no labels)")
    figure.legend(loc="outside right center", frameon=False)


def task(run: Run) -> Figure:
    figure, (given, truth) = _panels("What the method is told", "The true classes")
    places = run.snapshot(0).positions
    _dots(given, places, run.labels)
    _dots(truth, places, run.truth)
    figure.set_figwidth(9.4)
    _legend(figure, run)
    return figure


def first_round(run: Run) -> Figure:
    figure, (clusters, kept) = _panels("The first round's ten clusters", "The 80% of each that are pulled")
    places, found = run.snapshot(0).positions, run.round(0)
    _dots(clusters, places, found.targets)
    _dots(kept, places, np.where(found.kept, found.targets, -1))
    return figure


def collapse(run: Run) -> Figure:
    epochs = (0, 1, run.epochs[-1])
    figure, panels = _panels(*(f"Epoch {epoch}: NC1 is {run.measures(epoch)['nc1']:.2f}" for epoch in epochs))
    for panel, epoch in zip(panels, epochs, strict=True):
        _dots(panel, run.snapshot(epoch).positions, run.truth)
        panel.set_xlabel(f"Accuracy on the novel classes: {run.measures(epoch)['new']:.0%}")
    return figure


def angles(run: Run) -> Figure:
    figure, panels = _panels("Class means before training", "Class means after training", "The prototypes")
    first, last = run.snapshot(0), run.snapshot(run.epochs[-1])
    for panel, cosines in zip(panels, (first.class_cosines, last.class_cosines, last.prototype_cosines), strict=True):
        shown = panel.imshow(cosines, cmap="RdBu_r", vmin=-1, vmax=1)
    panels[0].set_yticks(range(len(run.manifest.classes)), run.manifest.classes)
    figure.colorbar(shown, ax=panels, label="Cosine", shrink=0.7)
    return figure


def backgrounds(cleargcd: Run) -> Figure:
    """The last six of the images that the run stored, with no selection."""
    probes = cleargcd.probes()
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    panels = figure.subplots(2, 6)
    for column, at in enumerate(range(len(probes.rows) - 6, len(probes.rows))):
        for row, view in enumerate((1, 2)):
            panels[row, column].imshow(probes.pixels[at, view])
            panels[row, column].set(xticks=[], yticks=[])
    panels[0, 0].set_ylabel("Weak view")
    panels[1, 0].set_ylabel("Patched view")
    return figure


def shortcut_accuracy(simgcd: Run, cleargcd: Run) -> Figure:
    scores = shortcuts.background_accuracy({"SimGCD": simgcd, "ClearGCD": cleargcd}).set_index("run")
    figure = Figure(figsize=(6, 2.6), layout="constrained")
    panel = figure.subplots()
    for offset, name in zip((-0.2, 0.2), scores.index, strict=True):
        bars = panel.barh(np.arange(2) + offset, scores.loc[name, ["agrees", "conflicts"]], 0.38, label=name)
        panel.bar_label(bars, fmt="%.0f%%", padding=3)
    panel.set_yticks([0, 1], ["On its usual background", "On another class's background"])
    panel.set(xlim=(0, 100), ylim=(1.6, -0.6), xlabel="Accuracy (%)")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def default_method(run: Run) -> Figure:
    features = np.load(_DEMO / "photo-features.npz")["features"].astype(np.float32)
    model, places = fit([features], run.labels, Params()), run.snapshot(0).positions
    assert model.branches is not None
    leaves, k = len(np.unique(model.branches.leaf)), len(np.unique(model.category))
    figure, (graph, tree, result) = _panels("Nearest neighbours", f"The tree's {leaves} leaves", f"{k} categories")
    nearest = NeighbourGraph(model.frozen_points, run.labels).nearest[:, :3]
    edges = np.stack([np.repeat(places, 3, axis=0), places[nearest.ravel()]], axis=1)
    graph.add_collection(LineCollection(list(edges), colors="0.45", linewidths=0.3))
    _dots(graph, places, run.labels)
    _dots(tree, places, model.branches.leaf)
    _dots(result, places, model.category)
    return figure


def main() -> None:
    photos = Run(_DEMO / "runs/photos")
    pair = [Run(_DEMO / f"runs/shortcuts-{name}") for name in ("simgcd", "cleargcd")]
    figures = {draw.__name__: draw(photos) for draw in (task, first_round, collapse, angles, default_method)}
    figures |= {"backgrounds": backgrounds(pair[1]), "shortcut_accuracy": shortcut_accuracy(*pair)}
    for name, figure in figures.items():
        figure.savefig(_OUT / f"{name.replace('_', '-')}.png", dpi=110)


if __name__ == "__main__":
    main()
