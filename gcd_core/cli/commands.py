"""The command line's grammar: parse it, and write the command that would make a run, for jobs and to show to users."""

import argparse
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from gcd_core.data.boxes import KNOWN
from gcd_core.errors import FLAGS, GCDError
from gcd_core.settings import catalogue, stored
from gcd_core.support.release import __version__

if TYPE_CHECKING:
    from gcd_core.data.source import Source

_DATA = "a folder or Parquet file of images, a standard dataset, a NumPy file of features, or a bundled set's name"
_FORMATS = ".csv, .xlsx, .tex, .svg, .pdf, .png, .gif, .html, .json, .parquet, .zip, .gcd, .onnx, or a folder"
_REPEATABLE: dict[str, Any] = {"action": "append", "default": []}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise GCDError(f"{message}. See {self.prog} --help.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="gcd-explorer", description="Classify known categories and discover new ones.")
    parser.add_argument("--version", action="version", version=f"GCD Explorer {__version__}")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="COMMAND")

    def verb(name: str, summary: str, out: str | None = None) -> argparse.ArgumentParser:
        command = verbs.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if out:
            command.add_argument("--out", type=lambda text: Path(text).expanduser(), required=True, help=out)
        return command

    train = verb("train", "Train a run, or resume an unfinished one.", "the run folder")
    train.add_argument("data", metavar="DATA", help=_DATA)

    train.add_argument(
        "--model", metavar="FILE", help="a .gcd file: sort into its names, and find new ones beside them"
    )

    sweep = verb("sweep", "Train a grid of settings and seeds.", "the sweep folder")
    sweep.add_argument("data", metavar="DATA", help=_DATA)
    sweep.add_argument("--grid", **_REPEATABLE, metavar="NAME=A,B,C", help="values to try; repeatable")
    sweep.add_argument(
        "--seeds", metavar="A,B,C", help="each combination is trained once with each seed (default: 0,1,2)"
    )

    imports = verb("import", "Make a run from checkpoints, or from per-epoch embeddings.", "the run folder")
    imports.add_argument("files", type=Path, nargs="+", metavar="FILE", help="checkpoints, or one .npz file")
    imports.add_argument("--data", help="the images; optional for embeddings")

    for command in (train, sweep):
        command.add_argument(
            "--dry-run", action="store_true", help="print counts, faults, time and disk as JSON, and stop"
        )
        command.add_argument("--previews", action="store_true", help=argparse.SUPPRESS)  # The app's Check shows them.
    for command in (train, sweep, imports):
        _add_labelling(command)
        _add_objects(command, "a column to ignore, such as the site or plate; or 'folder', or a level as in 'folder 1'")
        _add_settings(command, trains=command is not imports)

    predict = verb("predict", "Sort new images into a run's categories.", "the CSV table to write")
    add = verb("add", "Make a run with more images, and new categories for those that fit none.", "the new run folder")
    refine = verb("refine", "Sort a run's images again with the answers given in review.")
    for command in (predict, add, refine):
        command.add_argument("run", type=Path, metavar="RUN", help="the folder of a finished run")
        command.add_argument("--device", default="auto", help="auto, cpu, mps, cuda or cuda:N")
    predict.add_argument("images", type=Path, metavar="IMAGES", help="a folder, one image, or a NumPy file of features")
    add.add_argument("images", type=Path, nargs="+", metavar="IMAGES", help="folders, images, or a NumPy file")
    for command in (predict, add):
        command.add_argument("--method", metavar="FILE.py:Class", help="the run's method, if it is your own")
        command.add_argument("--table", metavar="TABLE", help="the images' own columns, such as their site")
        command.add_argument(
            "--image-column",
            metavar="COLUMN",
            help="the column of --table that names the images (default: as for the run)",
        )
        command.add_argument(
            "--encoding", metavar="NAME", help="the text encoding of the table and the boxes (default: as for the run)"
        )
        command.add_argument(
            "--table-folder", **_REPEATABLE, metavar="DIR", help="which folder in the table's paths IMAGES stands for"
        )
        _add_objects(command, "where these images have the run's confounder, if under another name")

    refine.add_argument("--reviewer", metavar="NAME", help="whose step this is, for undo")

    locate = verb("locate", "Tell a run where its images are now.")
    locate.add_argument("run", type=Path, metavar="RUN", help="the run folder")
    locate.add_argument("images", type=Path, metavar="IMAGES", help="a folder that holds them, in any arrangement")

    export = verb("export", "Write a table, a figure, a report or the sorted images.", _FORMATS)
    export.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a run, 'demo', or one or more sweeps")
    export.add_argument(
        "--what",
        help="which table or figure (a wrong name lists them); or report, lesson, folders, links, coco or megadetector",
    )
    export.add_argument("--by", metavar="COLUMN", help="count each category by this column or folder level")
    export.add_argument("--per", metavar="COLUMN", help="with --by: divide by this column, such as days or volume")
    export.add_argument(
        "--gap", type=float, metavar="MINUTES", help="with --by: count events, parted by a longer pause"
    )
    export.add_argument(
        "--intervals", action="store_true", help="with --by: estimate the true counts from the spot check"
    )
    export.add_argument("--subfolders", action="store_true", help="keep each image's folders below its category's")
    export.add_argument(
        "--epochs", metavar="A,B,C", help="for a map: the epochs to put side by side (default: the last)"
    )

    compare = verb("compare", "Compare runs on one split: their own results, epoch 0, and one common read-out.")
    compare.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="runs or sweeps")
    compare.add_argument(
        "--against", metavar="METHOD", help="the row that the others are set against (default: the first)"
    )
    compare.add_argument("--out", type=Path, metavar="FILE", help="also write the table, as .csv or .tex")

    cache = verb("cache", "Show the size of the cache of backbone outputs, or trim it.")
    cache.add_argument(
        "--trim",
        nargs="?",
        const="",
        metavar="GB",
        help="delete the least recently used entries until the cache fits in GB gigabytes, or else in its budget",
    )

    app = verb("app", "Open the explorer in a browser.")
    app.add_argument("--runs", type=Path, default=Path("runs"), metavar="DIR", help="where runs live (default: runs)")
    app.add_argument("--port", type=int, default=8501, metavar="N", help="the port to listen on (default: 8501)")
    app.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: this machine only)")
    app.add_argument("--allow", type=Path, **_REPEATABLE, metavar="DIR", help="with --host: a folder it may read")
    app.add_argument("--proxy-host", **_REPEATABLE, metavar="NAME", help="the host name of a proxy in front of the app")
    app.add_argument("--read-only", action="store_true", help="only show runs: no writing, jobs or typed paths")
    return parser


def _add_labelling(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("labels")
    group.add_argument("--labels", metavar="TABLE", help="a CSV, TSV, xlsx, JSONL or Parquet table of image and label")
    group.add_argument("--known-classes", type=int, metavar="N", help="benchmark: the first N classes are known")
    group.add_argument("--split-file", metavar="FILE", help="benchmark: the known classes, in a .json or .pkl file")
    group.add_argument("--split-seed", type=int, metavar="N", help="benchmark: draw another split (default: 0)")
    group.add_argument(
        "--labelled-share",
        type=float,
        metavar="SHARE",
        help="benchmark: the share of the known classes' images that keep a label (default: 0.5)",
    )
    group.add_argument("--hide", **_REPEATABLE, metavar="CLASS", help="withhold a class's labels")
    group.add_argument(
        "--hold-out",
        type=float,
        metavar="SHARE",
        help="for tuning: hide the labels of this share of the known classes, and score on the hidden labels",
    )
    group.add_argument("--corrections", metavar="RUN", help="use the edits made to an earlier run as labels")

    group = command.add_argument_group("how the input is read")
    group.add_argument("--image-column", metavar="COLUMN", help="a table's heading, or a position counted from 1")
    group.add_argument("--label-column", metavar="COLUMN", help="the heading or position of the labels; 0 for none")
    group.add_argument("--encoding", metavar="NAME", help="a table's text encoding, such as cp1252 (default: detected)")
    group.add_argument(
        "--table-folder", **_REPEATABLE, metavar="DIR", help="which folder in a table's paths DATA stands for"
    )
    group.add_argument(
        "--class-level", type=int, metavar="N", help="which folder is the class: 1 the outermost, -1 the innermost"
    )
    group.add_argument("--unlabelled", **_REPEATABLE, metavar="VALUE", help="a label or folder that means no label")
    group.add_argument(
        "--as-class", **_REPEATABLE, metavar="NAME", help="a placeholder such as 'unknown' that is a class"
    )
    group.add_argument(
        "--channels", **_REPEATABLE, metavar="A,B,C", help="the channels to use, by name or by number from 1"
    )


def _add_objects(command: argparse.ArgumentParser, of_confounder: str) -> None:
    group = command.add_argument_group("objects and sites")
    group.add_argument("--boxes", metavar="FILE", help=f"sort the boxes in this file or folder: {KNOWN}")
    group.add_argument(
        "--box-threshold",
        type=float,
        metavar="C",
        help="boxes below this confidence are left out (default: the run's or the format's)",
    )
    group.add_argument("--confounder", metavar="COLUMN", help=of_confounder)


def _add_settings(command: argparse.ArgumentParser, trains: bool) -> None:
    group = command.add_argument_group("settings")
    group.add_argument("--k", metavar="N|auto", help="number of categories (default: a benchmark's own, else auto)")
    group.add_argument("--seed", metavar="N", help="fixes the random choices (default: 0)")
    group.add_argument("--device", help="auto, cpu, mps, cuda or cuda:N")
    if trains:
        methods = ", ".join(catalogue.installed())
        group.add_argument("--method", help=f"{methods}, or FILE.py:Class (default: {catalogue.DEFAULT_METHOD})")
        group.add_argument("--preset", metavar="short|paper", help="defaults for short runs, or published settings")
        group.add_argument("--epochs", metavar="N", help="how many passes over the images to train for")
        group.add_argument(
            "--backbone", metavar="NAME", help="dinov2-small, siglip, dino, dinov2, clip, any name, or A+B"
        )
        group.add_argument("--image-size", metavar="PX", help="the side of the square that the backbone sees")
        group.add_argument("--views", metavar="N|fresh", help="cached views per image, or new ones at every step")
    group.add_argument("--set", **_REPEATABLE, metavar="NAME=VALUE", help="any setting; repeatable")


def arguments(verb: str, source: "Source", overrides: Mapping[str, Any], out: Path | str, *more: str) -> list[str]:
    flags = [f"--{name.replace('_', '-')}={overrides[name]}" for name in FLAGS if name in overrides]
    others = [f"--set={name}={value}" for name, value in overrides.items() if name not in FLAGS]
    return [verb, *source.arguments(), f"--out={out}", *flags, *others, *more]


def departures(settings: Mapping[str, Any], method: catalogue.MethodInfo) -> dict[str, Any]:
    """The stored settings that differ from their method's defaults, and those that the data may imply."""
    paper = settings["preset"] == "paper" and bool(method.paper)
    defaults = method.defaults | (method.paper if paper else {})
    values = {name: value for name, value in stored.BEFORE.items() if name in defaults} | dict(settings)
    changed = {name: value for name, value in values.items() if defaults.get(name) != value}
    for name in ("method", "device") if paper else ("method", "device", "preset"):
        changed.pop(name, None)
    return {"method": method.reference, "k": settings["k"], "image_size": settings["image_size"], **changed}


def shown(words: Sequence[str]) -> str:
    """As one would type it."""
    split = (word.split("=", 1) if word.startswith("--") and "=-" not in word else [word] for word in words)
    parts = ["gcd-explorer", *(part for parts in split for part in parts)]
    return " ".join(map(_for_windows, parts)) if sys.platform == "win32" else shlex.join(parts)


def _for_windows(word: str) -> str:
    """cmd.exe passes single quotes on. Inside double ones, backslashes are doubled where a quote follows."""
    if re.fullmatch(r"[\w./\\:+=-]+", word):
        return word
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'
