"""What each command does. PyTorch and Plotly are imported only by the commands that need them."""

import json
import re
import sys
from argparse import Namespace
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from gcd_core import api
from gcd_core.analysis.comparison import COMMON_READOUT
from gcd_core.analysis.overview import origin_of_k, scores
from gcd_core.cli import commands
from gcd_core.data.dataset import Dataset
from gcd_core.data.source import Source
from gcd_core.errors import FLAGS, GCDError
from gcd_core.runs import catalog
from gcd_core.runs.reader import Run
from gcd_core.runs.sweep import RESULTS
from gcd_core.settings import schema
from gcd_core.support import cache_budget
from gcd_core.support.files import allowed, cache_home, write_bytes
from gcd_core.support.progress import Progress
from gcd_core.support.text import TABLE_WRITERS, to_csv
from gcd_core.workflows.corrections import load, load_to_sort
from gcd_core.workflows.review import Review


def _train(options: Namespace, progress: Progress) -> None:
    if options.dry_run:
        _dry_run(options, [_overrides(options)], progress)
    else:
        _announce(api.train_on(lambda: _read(options, progress), _overrides(options), options.out, progress))


def _sweep(options: Namespace, progress: Progress) -> None:
    given = options.seeds or options.seed
    seeds = schema.parse_grid([f"seed={given}"])["seed"] if given else schema.SEEDS
    cells = schema.expand_grid(schema.parse_grid(options.grid), seeds, _overrides(options))
    if options.dry_run:
        _dry_run(options, cells, progress)
    else:
        sweep = api.sweep_on(lambda split: _read(options, progress, **split), cells, options.out, progress)
        print(f"{len(sweep.results)} cells are done. Results: {sweep.path / RESULTS}")


def _dry_run(options: Namespace, cells: list[dict[str, Any]], progress: Progress) -> None:
    from gcd_core.workflows.plan import plan

    print(json.dumps(plan(_source(options), cells, progress, options.previews), indent=1))


def _import(options: Namespace, progress: Progress) -> None:
    from gcd_core.workflows.importing import import_checkpoints, import_embeddings

    files, overrides = [allowed(path) for path in options.files], _overrides(options)
    if options.confounder is not None:
        raise GCDError("An import shows a model as it is, so it cannot ignore a column. Leave out --confounder.")
    if files[0].suffix.lower() == ".npz":
        if len(files) > 1:
            raise GCDError("Embeddings come in one file. Stack the epochs in its array 'embeddings'.")
        options.data = options.data or str(files[0])
        run = import_embeddings(files[0], _source(options), overrides, options.out, progress)
        _say("\n".join(run.manifest.reading))
        _announce(run)
        return
    if not options.data:
        raise GCDError("A checkpoint needs images to run on. Name them with --data.")
    dataset = load(_source(options), progress, options.out)
    _say("\n".join(dataset.reading))
    with cache_budget.running_job():
        _announce(import_checkpoints(files, dataset, overrides, options.out, progress))


def _predict(options: Namespace, progress: Progress) -> None:
    if options.out.suffix.lower() != ".csv":
        raise GCDError(f"predict writes CSV, and {options.out} does not end in .csv. Change --out.")
    run = api.open_run(options.run)
    run.protect(
        options.out,
        [Path(each).expanduser().absolute() for each in (options.images, options.boxes, options.table) if each],
    )
    table = api.predict(run, options.images, **_of_batch(options), progress=progress)
    write_bytes(options.out, to_csv(table))
    print(f"{len(table):,} images, of which {table['fits_nothing'].sum():,} fit no category: {options.out}")


def _add(options: Namespace, progress: Progress) -> None:
    images = options.images if len(options.images) > 1 else options.images[0]
    run = api.add(options.run, images, options.out, **_of_batch(options), progress=progress)
    _say("\n".join([*run.manifest.reading, *run.manifest.notes]))
    _point_to(run)


def _of_batch(options: Namespace) -> dict[str, Any]:
    names = ("boxes", "box_threshold", "table", "confounder", "method", "device")
    return {name: getattr(options, name) for name in (*names, "encoding", "image_column", "table_folder")}


def _refine(options: Namespace, progress: Progress) -> None:
    moved = Review(options.run, options.reviewer).refine(options.device, progress)
    print(f"Refined {options.run}. Images that changed category: {moved:,}.")


def _locate(options: Namespace, progress: Progress) -> None:
    missing = Review(options.run).locate(options.images, progress)
    print(f"Found the images in {options.images}" + (f". Still missing: {missing:,}" if missing else ""))


def _export(options: Namespace, progress: Progress) -> None:
    suffix, what = options.out.suffix.lower(), options.what
    if options.runs == [Path("demo")] and (what == "lesson" or not Path("demo").exists()):
        options.runs = [catalog.bundled("ncgcd")]
    if options.epochs is not None and (suffix not in (".pdf", ".svg", ".png") or what not in (None, "map")):
        raise GCDError("--epochs chooses the maps of a figure. End --out in .pdf, .svg or .png, with --what map.")
    is_result = (
        what in ("folders", "links", "report", "coco", "megadetector", "counts") or options.by or options.subfolders
    )
    is_result = is_result or options.per or options.gap is not None or options.intervals
    if is_result or suffix in (".zip", ".xlsx", ".json", ".gcd", ".onnx") or not re.fullmatch(r"\.[a-z]{2,7}", suffix):
        _export_result(options, progress)
        return
    try:
        from gcd_core.export.files import export
    except ModuleNotFoundError as error:
        raise GCDError(f"Exports need {error.name}. Install it with pip.") from error
    export(options.runs, options.out, options.what, options.epochs)
    print(f"Wrote {options.out}")


def _export_result(options: Namespace, progress: Progress) -> None:
    by_suffix = {".html": ["report"], ".xlsx": ["predictions"], ".zip": ["folders"], ".csv": ["counts"]}
    by_suffix[".json"] = ["coco", "megadetector"]
    by_suffix |= {".gcd": ["model"], ".onnx": ["model"]}
    fitting = by_suffix.get(options.out.suffix.lower(), ["folders", "links"])
    if len(options.runs) > 1 or options.what not in (None, *fitting):
        raise GCDError(
            f"{options.out} cannot hold that. Give one run, and --out as .xlsx, .zip, .html with --what report, "
            ".json with --what coco or megadetector, .csv with --by, "
            "or a folder with --what folders or links."
        )
    if options.what == "counts" and not options.by:
        raise GCDError("Counts are by a column. Name it with --by, or give --what categories for the totals.")
    choices = {
        **{name: getattr(options, name) for name in ("by", "subfolders", "per", "gap", "intervals")},
        "format": options.what if options.what in by_suffix[".json"] else "coco",
    }
    missing = Review(options.runs[0]).export(options.out, options.what == "links", progress, **choices)
    print(f"Wrote {options.out}" + (f", without {missing:,} images that are gone or have changed" if missing else ""))


def _compare(options: Namespace, progress: Progress) -> None:
    write = TABLE_WRITERS.get(options.out.suffix.lower()) if options.out else None
    if options.out and write is None:
        raise GCDError(f"{options.out} cannot hold a table. End --out in .csv or .tex.")
    comparison = api.compare(options.runs, options.against)
    _say(f"{comparison}\n\n{COMMON_READOUT}")
    if write is not None:
        out = options.out.expanduser()
        for path in comparison.runs["path"]:
            Run(path).protect(out)
        write_bytes(out, write(comparison.whole_table))
        print(f"Wrote {out}")


def _cache(options: Namespace, progress: Progress) -> None:
    budget = cache_budget.budget()
    target = cache_budget.gigabytes(options.trim, "--trim") if options.trim else budget
    if options.trim is not None:
        print(f"Freed {cache_budget.trim(target) / 1e9:.2f} GB.")
    size = sum(shard.size for shard in cache_budget.shards()) / 1e9
    print(f"{cache_home()} holds {size:.2f} GB. Its budget is {budget:g} GB; {cache_budget.VARIABLE} changes it.")
    if options.trim is not None and size > target:
        print("The rest is in use by a running job.")


def _source(options: Namespace) -> Source:
    return Source.from_origin({field.name: getattr(options, field.name, None) for field in fields(Source)})


def _read(options: Namespace, progress: Progress, **split: Any) -> Dataset:
    dataset = load_to_sort(replace(_source(options), **split), progress, options.out.expanduser())
    _say("\n".join(dataset.reading))
    return dataset


def _say(lines: str) -> None:
    """A class may have a name that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(lines.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _overrides(options: Namespace) -> dict[str, Any]:
    flags = {name: value for name in FLAGS if (value := getattr(options, name, None)) is not None}
    return {**flags, **schema.parse_assignments(options.set)}


def _announce(run: Run) -> None:
    print("  ".join([f"K = {run.summary['k']} ({origin_of_k(run)})", *scores(run)]))
    _point_to(run)


def _point_to(run: Run) -> None:
    print(f"Wrote {run.path}. To see it: {commands.shown(['app', f'--runs={run.path.absolute().parent}'])}")


_HANDLERS = (_train, _sweep, _import, _predict, _add, _refine, _locate, _export, _compare, _cache)
VERBS = {handler.__name__.removeprefix("_"): handler for handler in _HANDLERS}
"""Each command is run by the function of its name."""
