"""Train a grid of settings and seeds over one cache. Running it again skips what is done, and a new grid adds."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from filelock import FileLock

from gcd_core.data.dataset import Dataset
from gcd_core.data.splits import SPLIT_DEFAULTS, checked_split
from gcd_core.errors import GCDError, option
from gcd_core.learn import registry
from gcd_core.learn.backbone import devices
from gcd_core.runs.format import SWEEP, VERSION
from gcd_core.runs.sweep import Sweep, inert_warning
from gcd_core.runs.writer import check_place, check_same_code
from gcd_core.settings import catalogue, schema, stored
from gcd_core.support.files import digest, write_json
from gcd_core.support.progress import OnEpoch, Progress
from gcd_core.support.release import __version__
from gcd_core.workflows import train

Split = tuple[tuple[str, Any], ...]
"""The arguments of the benchmark's split that a cell gives."""
Planned = dict[str, tuple[Split, registry.Recipe]]
"""What each cell is to train, by the cell's name."""
Reader = Callable[[Mapping[str, Any]], Dataset]
"""Reads the data, with these arguments of the split in place of its own."""

log = logging.getLogger(__name__)


def resolve_cells(
    cells: Sequence[Mapping[str, Any]], suggested: Mapping[str, Any] | None = None
) -> list[registry.Recipe]:
    """In a sweep over methods, a setting applies to those that have it. One that none has is an error.

    `auto` trains for ten epochs if the grid varies a setting of its training and does not say for how many.
    """
    cells = [{name: value for name, value in cell.items() if name not in SPLIT_DEFAULTS} for cell in cells]
    references = [cell.get("method", catalogue.DEFAULT_METHOD) for cell in cells]
    fields = {each: registry.find(each)[1].Settings.by_name().keys() for each in set(references)}
    anywhere = set().union(*fields.values())
    first: dict[str, dict[str, Any]] = {}
    varied = defaultdict[str, set[str]](set)
    for cell, method in zip(cells, references, strict=True):
        varied[method] |= {name for name, value in cell.items() if value != first.setdefault(method, cell).get(name)}
    recipes = []
    for cell, method in zip(cells, references, strict=True):
        applicable = {name: value for name, value in cell.items() if name in fields[method] or name not in anywhere}
        recipe = registry.resolve(applicable, suggested)
        if "epochs" not in cell and not recipe.settings.epochs and varied[method] & recipe.settings.idle().keys():
            recipe = registry.resolve(applicable | {"epochs": 10}, suggested)
        recipes.append(recipe)
    return recipes


def run_sweep(
    read: Reader, cells: Sequence[Mapping[str, Any]], folder: Path, progress: Progress, on_epoch: OnEpoch | None = None
) -> Sweep:
    """A cell holds settings, and may hold arguments of the split. Only one split's dataset is in memory at a time."""
    cells, retired = _without_retired(cells, folder)
    resolve_cells(cells)  # A mistyped setting should not wait for the images to be read.
    latest = lru_cache(maxsize=1)(lambda split: read(dict(split)))
    by_split: dict[Split, list[int]] = defaultdict(list)
    for at, cell in enumerate(cells):
        by_split[tuple(checked_split(cell).items())].append(at)
    wanted: list[tuple[Split, registry.Recipe]] = []
    for split, places in by_split.items():
        recipes = resolve_cells(cells, latest(split).suggested)
        for at in places:
            recipes[at].check(latest(split))
            wanted.append((split, recipes[at]))
    first = latest(wanted[0][0])
    if "model" in first.origin:
        raise GCDError(f"A model file has its own settings, so there are none to sweep. Leave out {option('model')}.")
    check_place(folder, first, SWEEP)
    warned = idle_settings([recipe for _, recipe in wanted])
    for warning in warned.values():
        log.warning("Warning: %s", warning)

    lock = FileLock(folder / ".lock")
    with lock:
        _claim(folder, first, read if wanted[0][0] else None)
        planned = _register(folder, checked_split(first.origin), wanted)
        planned |= _twins(Sweep(folder), planned, retired)
        done = set(Sweep(folder).history["cell"])
    with devices.all_ranks():
        rank, count = devices.rank_and_count()
        share = [name for name in list(planned)[rank::count] if name not in done]
        for number, name in enumerate(share, 1):

            def report(stage: str, units: int, total: int, number: int = number) -> None:
                progress(f"Cell {number} of {len(share)}: {stage}", units, total)

            def tell(measures: dict[str, Any], name: str = name) -> object:
                return on_epoch and on_epoch({"cell": name, **measures})

            split, recipe = planned[name]
            run = train.train_alone(latest(split), recipe, folder / "runs" / name, report, tell)
            with lock:
                Sweep(folder).publish({name: run.history.assign(k_used=run.summary["k"])})
    sweep = Sweep(folder)
    for setting in sweep.inert:
        if setting not in warned:
            log.warning("Warning: %s", inert_warning(setting))
    return sweep


def _without_retired(cells: Sequence[Mapping[str, Any]], folder: Path) -> tuple[list[dict[str, Any]], set[str]]:
    """The command that began a stored sweep resumes it, even if it names a setting that no method has any more."""
    stored_cells = Sweep(folder).cells.values() if (folder / SWEEP).exists() else []
    retired = {name for cell in stored_cells for name in stored.RETIRED if name in cell}
    for name in sorted(retired & {name for cell in cells for name in cell}):
        log.warning("Warning: %s is no longer a setting, so it has no effect on the runs that are left.", name)
    return [{name: value for name, value in cell.items() if name not in retired} for cell in cells], retired


def _twins(sweep: Sweep, planned: Planned, retired: set[str]) -> Planned:
    """The stored cells that differ from a planned one in retired settings alone."""

    def rest(cell: str) -> str:
        return str({name: value for name, value in sweep.cells[cell].items() if name not in retired})

    plans = {rest(cell): plan for cell, plan in planned.items()} if retired else {}
    return {cell: plans[rest(cell)] for cell in sweep.cells if cell not in planned and rest(cell) in plans}


def idle_settings(wanted: Sequence[registry.Recipe]) -> dict[str, str]:
    """A warning for each setting that varies, and can act in none of the runs that have it."""
    values, reasons = defaultdict(set), defaultdict(list)
    for recipe in wanted:
        settings, idle = recipe.settings, recipe.settings.idle()
        for name, value in settings.as_dict().items():
            values[settings.method, name].add(str(value))
            reasons[name].append(idle.get(name))
    varied = [name for (_, name), each in values.items() if len(each) > 1 and all(reasons[name])]
    return {name: f"{name} cannot act in this sweep, since {reasons[name][0]}. Its runs will agree." for name in varied}


def find_cells(
    sweep: Sweep, wanted: Sequence[registry.Recipe], changes: Mapping[str, Any] | None = None
) -> list[str | None]:
    """For each recipe, the sweep's cell that is that same run. `changes` are those to the sweep's first split."""
    alike, changes = defaultdict(list), changes or {}
    for name, cell in sweep.cells.items():
        if sweep.splits.get(name, {}) == changes:
            alike[cell["method"], cell["seed"]].append(name)

    def find(settings: schema.Settings) -> str | None:
        if (name := _new_name(settings, changes)) in sweep.cells:
            return name
        for name in alike[settings.method, settings.seed]:
            if not stored.difference(sweep.cells[name], sweep.chosen.get(name), settings):
                return name
        return None

    return [find(recipe.settings) for recipe in wanted]


def _new_name(settings: schema.Settings, changes: Mapping[str, Any]) -> str:
    values = settings.as_dict() | dict(changes)
    del values["device"]
    method = re.sub(r"[^\w-]", "_", settings.method.rpartition(":")[2])
    return f"{method}-seed{settings.seed}-{digest(json.dumps(values, sort_keys=True))[:8]}"


def _with_sweep_defaults(sweep: Sweep, settings: schema.Settings) -> schema.Settings:
    """A cell that is added takes the defaults that the first of its method had, so that only its grid varies."""
    values = settings.as_dict()
    for name, cell in sweep.cells.items():
        if (cell["method"], cell["preset"]) == (settings.method, settings.preset):
            added_since = (stored.BEFORE.keys() & values.keys()) - cell.keys() - settings.chosen
            inherited = {key: sweep.settings_of(name)[key] for key in added_since}
            return type(settings).of(values | inherited, settings.chosen)
    return settings


def _claim(folder: Path, dataset: Dataset, read: Reader | None) -> None:
    """Start a sweep, or check that the one there is on this data. With `read`, its first split may be another."""
    if not (folder / SWEEP).exists():
        manifest = {"origin": dataset.origin, "fingerprint": dataset.fingerprint, "classes": len(dataset.classes)}
        write_json(folder / SWEEP, {"format": VERSION, **manifest, "version": __version__, "cells": {}})
    sweep = Sweep(folder)
    if read is not None and sweep.manifest["fingerprint"] != dataset.fingerprint:
        dataset = read(sweep.split_of())
    if sweep.manifest["fingerprint"] != dataset.fingerprint:
        raise GCDError(f"{folder} holds a sweep on other images or labels. Choose another {option('out')}.")
    if sweep.origin.get("confounder") != dataset.origin.get("confounder"):
        raise GCDError(f"{folder} holds a sweep with another {option('confounder')}. Choose another {option('out')}.")
    write_json(folder / SWEEP, sweep.manifest | {"origin": dataset.origin})  # The images may have moved.


def _register(folder: Path, shared: Mapping[str, Any], wanted: Sequence[tuple[Split, registry.Recipe]]) -> Planned:
    """Name each wanted run's cell, adding those that the sweep lacks. `shared` fills in what a split does not say."""
    sweep = Sweep(folder)
    cells, chosen, methods, splits = sweep.cells, sweep.chosen, sweep.methods, sweep.splits
    for recipe in {recipe.method: recipe for _, recipe in wanted}.values():
        check_same_code(folder, methods, recipe.outside_methods)
        methods |= recipe.outside_methods
    planned = {}
    for split, group in groupby(wanted, key=lambda pair: pair[0]):
        recipes, whole = [recipe for _, recipe in group], SPLIT_DEFAULTS | dict(shared) | dict(split)
        changes = {name: value for name, value in whole.items() if value != sweep.split_of()[name]}
        for recipe, name in zip(recipes, find_cells(sweep, recipes, changes), strict=True):
            if name is None:
                recipe = recipe.using(_with_sweep_defaults(sweep, recipe.settings))
                name = _new_name(recipe.settings, changes)
                cells[name], chosen[name] = recipe.settings.as_dict(), sorted(recipe.settings.chosen)
                splits |= {name: changes} if changes else {}
            planned[name] = split, recipe.using(stored.kept(cells[name], recipe.settings))
    described = {name: info.model_dump() for name, info in methods.items()}
    tables = {"cells": cells, "chosen": chosen, "methods": described, "splits": splits}
    write_json(folder / SWEEP, sweep.manifest | {"format": VERSION, **tables})
    return planned
