"""The lesson's figures and numbers, all from bundled runs. web/lesson/figures.js draws them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from gcd_core.analysis import classes, rounds, shortcuts, tradeoffs, verdicts
from gcd_core.cluster.geometry import even_sample, majority, normalise
from gcd_core.data.images import to_webp
from gcd_core.export import photos
from gcd_core.export.photos import bundled
from gcd_core.runs.reader import Run
from gcd_core.runs.sweep import Sweep
from gcd_core.support.files import assets
from gcd_core.support.text import data_url

Figure = dict[str, Any]
Tile = dict[str, Any]

_BARE_LAB = "experiments,data,method,sides,notes"


@dataclass(frozen=True)
class Option:
    figures: Sequence[Figure]
    title: str = ""
    note: str = ""


@dataclass(frozen=True)
class Exhibit:
    options: Sequence[Option]
    label: str = ""
    """What the options are, if there are several."""
    page: str = ""
    """The app's address that shows more of it."""


def numbers() -> dict[str, Any]:
    """What the lesson's sentences quote."""
    run, clothes, sweep = bundled(), bundled("ncgcd"), Sweep(assets() / "demo/sweeps/photos")
    usual = {name: run.settings[name] for name in sweep.varied}
    pulled, unpulled = (tradeoffs.hold(sweep.results, usual | changed) for changed in ({}, {"beta": 0}))
    kept, dropped = rounds.selection_purity(run, run.round(run.rounds[1]))
    ends = {"before": clothes.measures(0), "after": clothes.summary}
    return {
        "images": len(run.labels),
        "alpha": run.settings["alpha"],
        "kept": kept,
        "dropped": dropped,
        "new_before": sweep.history.query("epoch == 0").set_index("cell")["new"][pulled["cell"]].mean(),
        "new_after": pulled["new"].mean(),
        "new_unpulled": unpulled["new"].mean(),
        "nc1": pulled["nc1"].mean(),
        "nc1_unpulled": unpulled["nc1"].mean(),
        **{f"clothes_{score}_{when}": ends[when][score] for score in ("old", "new") for when in ends},
    }


def _photos(groups: Iterable[tuple[str, list[Tile]]], side: int) -> Figure:
    return {"kind": "photos", "side": side, "groups": [{"heading": name, "tiles": tiles} for name, tiles in groups]}


def _tile(row: int, caption: str = "", mark: str = "") -> Tile:
    return {"row": int(row), "caption": caption, "mark": mark}


def _own_tiles(run: Run, rows: np.ndarray, caption: str = "", mark: str = "") -> list[Tile]:
    """Of a run on other images than the photos."""
    return [{"picture": data_url(run.thumbnails[row]), "caption": caption, "mark": mark} for row in rows]


def _name(row: int) -> str:
    return bundled().manifest.classes[bundled().truth[row]]


def _marked(rows: np.ndarray, right: int, most: int, named: bool = True) -> list[Tile]:
    """An even sample, with those crossed out that are not of the class `right`."""
    ordered, count = rows[np.argsort(bundled().truth[rows] != right, kind="stable")], min(most, len(rows))
    shown = ordered[even_sample(len(rows), count) + len(rows) // (2 * count)]
    return [_tile(row, _name(row) * named, "wrong" * int(bundled().truth[row] != right)) for row in shown]


def _lab(page: str = "", **opening: str) -> Exhibit:
    return Exhibit([Option([{"kind": "lab", "opening": opening}])], page=page)


def task() -> Exhibit:
    run = bundled()
    kinds = 2 * run.truth + (run.labels >= 0)
    rows = np.sort(
        np.concatenate(
            [np.flatnonzero(kinds == kind)[: 2 if kind // 2 < run.manifest.old else 4] for kind in np.unique(kinds)]
        )
    )
    given = [_tile(row, _name(row), "label") if run.labels[row] >= 0 else _tile(row, "?") for row in rows]
    truth = [tile | {"caption": _name(tile["row"])} for tile in given]
    views = {"What we are given": given, "The true classes": truth}
    return Exhibit([Option([_photos([("", tiles)], 88)], title) for title, tiles in views.items()], "Show")


def neighbours() -> Exhibit:
    run, points = bundled(), normalise(photos.features()[:, 0].astype(np.float32))
    nearest = np.argsort(-points @ points.T, kind="stable")[:, 1:7]
    strangers = (run.truth[nearest] != run.truth[:, None]).sum(axis=1)
    options = []
    for title, row in (("An easy photo", photos.typical()[6]), ("A hard one", int(np.abs(strangers - 4).argmin()))):
        groups = [("This photo", [_tile(row, _name(row))]), ("Its nearest", _marked(nearest[row], run.truth[row], 6))]
        note = f"Its list begins {', '.join(f'{value:.2f}' for value in points[row, :5])}, …".replace("-", "−")
        options.append(Option([_photos(groups, 112)], title, note))
    return Exhibit(options, "Try")


def simplex() -> Exhibit:
    shapes = {3: "a triangle", 4: "a tetrahedron", 2: "a line"}
    options = [
        Option(
            [{"kind": "simplex", "k": k}], f"K = {k}", f"{classes.ideal_angle(k):.1f}° apart: {shape}. Drag to turn."
        )
        for k, shape in sorted(shapes.items(), reverse=True)
    ]
    return Exhibit(options, "Classes", "geometry")


def clusters() -> Exhibit:
    run, found = bundled(), bundled().round(0).clusters
    commonest = majority(found, run.truth, len(run.names))
    groups = []
    for at, own in enumerate(commonest):
        rows = np.flatnonzero(found == at)
        kind = f"mostly {run.manifest.classes[own].lower()}" if (run.truth[rows] == own).mean() > 0.5 else "mixed"
        groups.append((f"Cluster {at}: {kind}", _marked(rows, own, 6, named=False)))
    note = "These are the clusters before any training. ✗ marks a photo that is not of its cluster's commonest class."
    return Exhibit([Option([_photos(groups, 48)], note=note)])


def keep() -> Exhibit:
    """The three clusters that top-α purifies most."""
    run, current = bundled(), bundled().round(bundled().rounds[1])
    ranked = []
    for prototype, own in enumerate(majority(current.targets, run.truth, len(run.names))):
        kept, dropped = rounds.kept_and_dropped(current, prototype)
        groups = [
            ("Nearest the centre: pulled", _marked(kept, own, 10)),
            ("At the edge: left alone", _marked(dropped, own, 10)),
        ]
        gain = (run.truth[kept] == own).mean() - (run.truth[dropped] == own).mean()
        ranked.append((gain, Option([_photos(groups, 88)], f"Mostly {run.manifest.classes[own].lower()}")))
    options = [option for _, option in sorted(ranked, key=lambda pair: -pair[0])[:3]]
    return Exhibit(options, "Cluster", f"matching?tab=Kept+or+dropped&epoch={run.rounds[1]}")


def numbering() -> Exhibit:
    run = bundled()
    current, previous = rounds.with_previous(run, run.rounds[2])
    numberings = {
        "Last round": previous.targets,
        "This round, as found": current.clusters,
        "After SCM": current.targets,
    }
    before, typical, groups = majority(previous.targets, run.truth, len(run.names)), photos.typical(), []
    for heading, ids in numberings.items():
        owners = enumerate(majority(ids, run.truth, len(run.names)))
        groups.append((heading, [_tile(typical[own], str(at), "wrong" * int(own != before[at])) for at, own in owners]))
    note = "One photo stands for each cluster. ✗ marks a cluster that would be pulled to another's prototype."
    return Exhibit([Option([_photos(groups, 76)], note=note)], page=f"matching?epoch={run.rounds[2]}")


def heaps() -> Exhibit:
    figure = {"kind": "heaps", **photos.heaps("Epoch {epoch:.1f} · Old {old:.0%} · New {new:.0%}")}
    note = f"{len(figure['truth'])} of the photos, each drawn towards the prototypes that it is nearest to."
    note += " A name with a star belongs to a novel class, which had no labels."
    return Exhibit([Option([figure], note=note)], page="evolution?colour=truth")


def failure() -> Exhibit:
    run = bundled("ncgcd")
    names, table, options = run.manifest.classes, verdicts.table(run), []
    notes = {
        "absorbed": "{name}s look like other classes to the backbone, so they end up in those classes' categories.",
        "split": "{name}s come in two shapes, and the clustering gave each a category. Only one can count as right.",
    }
    for index, row in table[table["verdict"].isin(notes)].sort_values("accuracy").iterrows():
        own, groups = run.truth == index, []
        sizes = np.bincount(run.category[own])
        for category in np.argsort(-sizes)[: 3 if row["verdict"] == "absorbed" else 2]:
            inside = run.category == category
            tiles = _own_tiles(run, np.flatnonzero(own & inside)[:3], row["class"])
            if (host := np.bincount(run.truth[inside]).argmax()) != index:
                tiles += _own_tiles(run, np.flatnonzero(inside & (run.truth == host))[:2], names[host])
            groups.append((f"One category has {sizes[category] / own.sum():.0%} of the {row['class'].lower()}s", tiles))
        note = f"{notes[row['verdict']].format(name=row['class'])} Their accuracy is {row['accuracy']:.0f}%."
        options.append(Option([_photos(groups, 84)], f"{row['class']}: {row['verdict']}", note))
    return Exhibit(options, "Class", "categories?run=demo:ncgcd")


def classifiers() -> dict[str, Run]:
    return {"SimGCD": bundled("shortcuts-simgcd"), "ClearGCD": bundled("shortcuts-cleargcd")}


def shortcut() -> Exhibit:
    run, other = classifiers().values()
    at = int((shortcuts.right_on_probes(other).sum(axis=1) - shortcuts.right_on_probes(run).sum(axis=1)).argmax())
    probes, names = run.probes(), run.manifest.classes
    row, taken = probes.rows[at], classes.class_of_prototype(run, run.epochs[-1])[probes.category[at, 0]]
    agrees = (run.extras["shortcut"] == "agrees").to_numpy()
    groups = [
        (f"{names[index]}, as it usually looks", _own_tiles(run, np.flatnonzero(agrees & (run.truth == index))[:3]))
        for index in (run.truth[row], taken)
    ]
    groups.append(("An unusual one", _own_tiles(run, np.array([row]), f"SimGCD: “{names[taken]}”", "wrong")))
    note = f"The last photo's class is {names[run.truth[row]]}. SimGCD names the class that goes with its background."
    return Exhibit([Option([_photos(groups, 112)], note=note)], page="shortcuts")


def remedy() -> Exhibit:
    at, groups = shortcuts.most_informative_probe(list(classifiers().values())), []
    for name, run in classifiers().items():
        probes = run.probes()
        said = [verdict.split(",")[0] for verdict in shortcuts.probe_verdicts(run, probes, at)]
        pictures = [data_url(to_webp(Image.fromarray(pixels))) for pixels in probes.pixels[at]]
        tiles = [{"picture": pictures[view], "caption": said[view]} for view in (1, 2)]
        groups.append((f"{name}: plain, and with patches", tiles))
    kinds = {"conflicts": "Unusual background", "agrees": "Usual background", "all": "All photos"}
    bars = [
        {
            "heading": f"{heading}: accuracy",
            "bars": [(name, each.summary[kind]) for name, each in classifiers().items()],
        }
        for kind, heading in kinds.items()
    ]
    page = "shortcuts?tab=Background+agrees+or+conflicts"
    return Exhibit([Option([_photos(groups, 112), {"kind": "bars", "groups": bars}])], page=page)


def recap() -> Exhibit:
    run = bundled()
    tiles = [_tile(row, _name(row), "label" * int(run.truth[row] < run.manifest.old)) for row in photos.typical()]
    groups = [("Known", tiles[: run.manifest.old]), ("Discovered", tiles[run.manifest.old :])]
    return Exhibit([Option([_photos(groups, 84)])])


EXHIBITS: dict[str, Callable[[], Exhibit]] = {
    **{each.__name__: each for each in (task, neighbours, simplex, clusters, keep, numbering, heaps, failure)},
    **{each.__name__: each for each in (shortcut, remedy, recap)},
    "unprompted": lambda: _lab(experiment="unprompted", hide=f"{_BARE_LAB},settings,slow,diagram"),
    "method": lambda: _lab(slow="1", hide=f"{_BARE_LAB},curves,k,labels,blind,map"),
    "tsne": lambda: _lab(
        "evolution", experiment="tsne", hide=f"{_BARE_LAB},curves,slow,diagram,alpha,beta,T,k,labels,scm,blind,map"
    ),
}
