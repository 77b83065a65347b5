"""The browser's player: runs packed as a JSON header and the arrays that it points into, and pages that hold it."""

import base64
import html
import json
import math
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from gcd_core.analysis import classes
from gcd_core.analysis.names import categories_of
from gcd_core.analysis.overview import describe, scores
from gcd_core.export import palette
from gcd_core.runs import format as layout
from gcd_core.runs.reader import Run
from gcd_core.support.files import read_asset

_POINT_FRAMES = 3_000_000
"""Long runs with many points send only some of their epochs."""

_SPAN_FRAMES = 60

HOW_TO_READ = (
    "Each point is an image, placed by t-SNE near those that the model finds alike; distances between groups mean "
    "little. Press Play to watch training. Hover to see an image, drag to lasso, scroll to zoom."
)

_MOST_VALUES = 30_000
_FRAME_STYLE = "width: 100%; height: 860px; border: 0"


def map_frames(run: Run, epochs: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """The points and each category's mark by epoch, within ±1. t-SNE's scale means nothing, so a frame fills the view.

    A mark is at the category's prototype. If the category has none, the mark is amid its images.
    """
    points, prototypes = (
        np.stack([run.array(layout.snapshot_file(epoch), key) for epoch in epochs])
        for key in ("positions", "prototype_positions")
    )
    categories = categories_of(run)
    prototypes, mapped = prototypes[:, categories.prototype], categories.result[run.images["mapped"]]
    for category in np.intersect1d(np.flatnonzero(categories.prototype < 0), mapped):
        prototypes[:, category] = np.median(points[:, mapped == category], axis=1)
    low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
    reach = np.maximum((high - low).max(axis=2, keepdims=True) / 2, 1e-9)
    return (points - (low + high) / 2) / reach, (prototypes - (low + high) / 2) / reach


class _Body(bytearray):
    def put(self, array: np.ndarray, kind: str = "<i2") -> list[int]:
        """Append an array, and return its offset and length."""
        self.extend(bytes(-len(self) % 4))
        place = [len(self), array.size]
        self.extend(array.astype(kind).tobytes())
        return place


def pack(runs: Mapping[str, Run], span: Sequence[int] = ()) -> bytes:
    """One panel per run: its t-SNE map or, with `span`, those classes in the flat through their prototypes."""
    body = _Body()
    panels = [_panel(title, run, span, body) for title, run in runs.items()]
    return _framed({"panels": panels, "colours": palette.for_browser()}) + body


def _panel(title: str, run: Run, span: Sequence[int], body: _Body) -> dict[str, Any]:
    if span:
        epochs = classes.key_epochs(run.frames, _SPAN_FRAMES)
        rows, points, prototypes = classes.spans(run, span, epochs)
        reach = max(np.linalg.norm(each, axis=2).max() for each in (points, prototypes))
        points, prototypes = points / reach, prototypes / reach
    else:
        rows = np.flatnonzero(run.images["mapped"])
        epochs = classes.key_epochs(run.frames, max(2, _POINT_FRAMES // len(rows)))
        points, prototypes = map_frames(run, epochs)
    thumbnails = [run.thumbnails[row] for row in rows] if run.thumbnails else []
    groups, measures = classes.classes_of(run), [run.measures(epoch) for epoch in epochs]
    categories = categories_of(run)
    extras = {name: pd.factorize(column.iloc[rows], sort=True) for name, column in run.columns.items()}
    return {
        "id": run.manifest.id,
        "title": title,
        "total": len(run.labels),
        "epochs": epochs,
        "span": list(span) or None,
        "dimensions": points.shape[2],
        "hasTruth": run.has_truth,
        "images": run.images["image"].iloc[rows].tolist(),
        "categories": categories.names,
        "hasPrototype": (categories.prototype >= 0).tolist(),
        "knownCategories": categories.known,
        "classes": groups.names,
        "knownClasses": groups.known,
        "samples": {count: groups.sample(count) for count in (3, 10)},
        "classOf": [classes.class_of_category(categories, epoch).tolist() for epoch in epochs],
        "curves": {name: [each.get(name) for each in measures] for name in ("all", "old", "new", "nc1")},
        "positions": body.put(points.clip(-1, 1) * 32767),
        "prototypes": body.put(prototypes.clip(-1, 1) * 32767),
        "category": body.put(np.stack([categories.at(epoch)[rows] for epoch in epochs])),
        "label": body.put(categories.labels[rows]),
        "member": body.put(classes.membership(run)[rows]),
        "extras": [
            {"name": name, "values": values.tolist(), "codes": body.put(codes)}
            for name, (codes, values) in extras.items()
            if len(values) <= _MOST_VALUES
        ],
        "thumbnailEnds": body.put(np.cumsum([len(each) for each in thumbnails]), "<u4"),
        "thumbnails": body.put(np.frombuffer(b"".join(thumbnails), np.uint8), "u1"),
    }


def with_view(packed: bytes, view: Mapping[str, Any]) -> bytes:
    """Put the player's `id` and `opening` parameters in front. It restarts only when `id` changes."""
    return _framed(view) + packed


def lassoed(run: Run, code: str) -> np.ndarray | None:
    """The rows in a lasso, which the player writes as one bit per mapped image. None if it is not of this run."""
    rows = np.flatnonzero(run.images["mapped"])
    with suppress(ValueError):
        bits = np.frombuffer(base64.urlsafe_b64decode(code + "=="), np.uint8)
        if len(bits) == math.ceil(len(rows) / 8):
            return rows[np.unpackbits(bits, count=len(rows)) > 0]
    return None


def standalone(title: str, run: Run, opening: Mapping[str, str] | None = None) -> bytes:
    """A page that plays one run with no server and no network. `opening` is a view, as an address gives it."""
    data = base64.b64encode(with_view(pack({title: run}), {"id": "file", "opening": opening or {}})).decode()
    page = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{html.escape(title)}</title>
<style>{read_asset("web/player.css")}{read_asset("web/file.css")}</style>
<h1>{html.escape(title)}</h1>
<p>{html.escape(describe(run))}</p>
<main id="player"></main>
<footer>{HOW_TO_READ}</footer>
<script id="run" type="text/plain">{data}</script>
<script type="module">{read_asset("web/player-file.js")}</script></html>"""
    return page.encode()


def _framed(header: Mapping[str, Any]) -> bytes:
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 4)
    return struct.pack("<I", len(text)) + text


def in_notebook(run: Run) -> str:
    """Its description, then the player. That runs in a frame, so that it cannot touch the notebook."""
    if not run.finished and not run.epochs:
        return f"<p>{html.escape(repr(run))} has not finished an epoch yet.</p>"
    line = " · ".join([describe(run), *(scores(run) if run.finished else ["unfinished"])])
    if not run.epochs:
        return f"<p>{html.escape(line)}</p>"
    page = html.escape(standalone(run.path.name, run).decode())
    frame = f'<iframe srcdoc="{page}" sandbox="allow-scripts" style="{_FRAME_STYLE}"></iframe>'
    return f"<p>{html.escape(line)}</p>{frame}"
