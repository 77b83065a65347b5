"""The images that a run was made from: where they were, where they went with the run, or where the user says."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, cast

import pandas as pd
from PIL import Image, ImageDraw

from gcd_core.data import images
from gcd_core.data.batch import read_images
from gcd_core.data.crops import Box, Crop
from gcd_core.data.dataset import Item
from gcd_core.data.planes import Planes, Rendering
from gcd_core.data.source import IN_MEMORY, Source, list_path
from gcd_core.errors import GCDError
from gcd_core.runs import format as layout
from gcd_core.runs.folder import RunFolder
from gcd_core.support.files import digest, is_allowed, read_json, reading, write_json
from gcd_core.support.progress import Progress

_LEVELS = 4
"""A project's folder is sought this far above the run."""


@lru_cache(maxsize=1)
def _file_digest(path: Path, _changed_at: int) -> str:
    """A frame's boxes are asked for in turn, and it is read once for them all."""
    return digest(path.read_bytes())


class Originals:
    def __init__(self, run: RunFolder) -> None:
        self._run = run

    def recorded(self, row: int) -> images.ImageSource | None:
        """Where the image was when the run last saw it."""
        table = self._run.images
        path = self._located["paths"].get(self._run.index[row]) or ("path" in table and table["path"].iat[row])
        if not path:
            return self._listed.get(self._run.index[row])
        file = Path(os.fsdecode(bytes.fromhex(path) if isinstance(path, str) else path))
        if "source" not in table:
            return file
        return Crop(self._run.sources[row], file, Box(*(int(table[side].iat[row]) for side in Box._fields)))

    def find(self, row: int) -> images.ImageSource | None:
        """The image, unless it is gone or its picture has changed."""
        source, content = self.recorded(row), self._run.images["content"].iat[row]
        if isinstance(source, Crop):
            moved = (replace(source, path=path) for path in self.places(source.path))
            return next((crop for crop in moved if self._is_same_crop(row, crop)), None)
        for each in self.places(source) if isinstance(source, Path) else [] if source is None else [source]:
            with suppress(OSError, GCDError):
                if isinstance(each, Path) and each.is_file() and digest(each.read_bytes()) == content:
                    return each
                found = images.identify(each)
                if self._is_same(row, Item("", each, content=found.content, pixels=found.pixels)):
                    return each
        return None

    def picture(self, row: int, side: int, in_frame: bool = False) -> bytes | None:
        """As WebP, at most `side` pixels long. A box can be shown as an outline `in_frame`."""
        if (source := self.find(row)) is None:
            return None
        if in_frame and isinstance(source, Crop):
            image = self._run.rendering(source.whole_frame()).copy()
            line = max(1, max(image.size) // 300)
            for colour, out in (("black", 2 * line), ("yellow", line)):
                corners = [end + way * out for end, way in zip(source.box.corners, (-1, -1, 1, 1), strict=True)]
                ImageDraw.Draw(image).rectangle(corners, outline=colour, width=line)
        else:
            image = images.load(source, side, self._run.rendering)
        image.thumbnail((side, side))
        return images.to_webp(image, quality=85)

    def rows_of(self, item: Item) -> list[int]:
        """The run's images that are this one, whatever its tags, and whatever its name if the run has pixel digests."""
        rows = self._rows_by.get(item.content) or self._rows_by.get(item.pixels)
        return rows or [row for row in self._rows_by.get(Path(item.name).name, []) if self._is_same(row, item)]

    def locate(self, place: Path, progress: Progress) -> int:
        """Remember those of the images that are in this folder or file. Returns how many are still missing."""
        items, paths = read_images(place, progress, Rendering()).items, {}
        found = [(row, item) for item in items for row in self._rows_in(item)]
        if not found:
            raise GCDError(f"None of the run's images is in {place}. Give the folder that holds them.")
        for row, item in sorted(found, key=lambda pair: pair[1].name == self._run.sources[pair[0]]):
            if isinstance(item.source, Path):  # Of several copies, the one with its name wins.
                paths[self._run.index[row]] = os.fsencode(item.source).hex()
        self._located = {"data": str(place.absolute()), "paths": self._located["paths"] | paths}
        write_json(self._run.folder / layout.ORIGINALS, self._located)
        return sum(self.find(row) is None for row in set(range(len(self._run.index))) - {row for row, _ in found})

    def source(self) -> Source:
        """The run's data and label files, as they would be named today."""
        origin = self._run.manifest.origin
        paths = {
            name: Path(origin[name]) for name in ("data", "labels", "split_file", "boxes", "model") if name in origin
        }
        now = {name: str(next(self.places(path), path)) for name, path in paths.items() if path.is_absolute()}
        return Source.from_origin(origin | now | ({"data": self._located["data"]} if self._located["data"] else {}))

    def folders(self) -> list[Path]:
        """Where the data is, as far as it exists."""
        manifest = self._run.manifest
        paths = map(Path, [self._located["data"], manifest.origin["data"], *manifest.added])
        nearest = [next(self.places(path), None) for path in paths if path.is_absolute()]
        return [path for path in nearest if path is not None]

    def places(self, path: Path) -> Iterator[Path]:
        """The path, and then what it may have become when a folder that holds both it and the run was moved."""
        above = self._run.folder.resolve().parents[:_LEVELS]
        moved = (root.joinpath(*path.parts[at:]) for at in range(1, len(path.parts)) for root in above)
        return (each for group in ([path], moved) for each in group if os.path.exists(each) and is_allowed(each))  # noqa: PTH110

    def frame_named(self, photo: Item) -> str | None:
        """The run's frame that is this photo, whatever its name and tags. Of several copies, the one with its name."""
        return min(self._frames_of(photo), key=lambda name: name != photo.name, default=None)

    def is_only_copy(self, frame: str) -> bool:
        return all(len(self._frames_by[key]) == 1 for key in self._digests_of[frame] if key)

    def frame_files(self) -> list[Path | None]:
        """Where each frame was when the run read it. Format 3 stored that only for those with boxes."""
        table, manifest = self._run.frame_table, self._run.manifest
        if "path" in table:
            return [Path(os.fsdecode(path)) if path else None for path in table["path"]]
        roots, files = [Path(each) for each in (manifest.origin["data"], *manifest.added)], list[Path | None]()
        for name, below in zip(table["source"], self._run.frame_paths, strict=True):
            batch = re.match(r"batch (\d+)/", name) if name != below else None
            places = [root / below for root in (roots[int(batch[1]) - 1 :] if batch else roots)]
            places += [root.parent / below for root in roots[1:]]  # Several folders that were added at once.
            crops = (cast(Crop, self.recorded(row)).path for row in self._boxes_of.get(name, ()))
            files.append(next(crops, None) or next(filter(Path.is_file, places), places[0]))
        return files

    def gone(self) -> list[int]:
        """The rows whose file is in none of its places. No file is opened."""
        sources = map(self.recorded, range(len(self._run.index)))
        paths = [source.path if isinstance(source, Crop) else source for source in sources]
        absent = {path for path in {each for each in paths if isinstance(each, Path)} if not any(self.places(path))}
        return [row for row, path in enumerate(paths) if isinstance(path, Path) and path in absent]

    def _frames_of(self, photo: Item) -> list[str]:
        """Format 3 has no digest of a frame's pixels. There a frame of the same file name is tried by its boxes."""
        if names := self._frames_by.get(photo.pixels) or self._frames_by.get(photo.content):
            return names
        candidates = self._frames_by.get(Path(photo.name).name, []) if isinstance(photo.source, Path) else []
        return [name for name in candidates if self._was_tagged(name, photo)]

    def _was_tagged(self, frame: str, photo: Item) -> bool:
        """A frame without boxes must still lie where it did, and have its capture time."""
        path = cast(Path, photo.source)
        if rows := self._boxes_of.get(frame):
            return self._is_same_crop(rows[0], replace(cast(Crop, self.recorded(rows[0])), path=path))
        manifest, own_path = self._run.manifest, self._old_frames.at[frame, "path"]
        is_in_place = any(Path(root, own_path) == path for root in (manifest.origin["data"], *manifest.added))
        return is_in_place and bool(self._old_frames.at[frame, "taken"] == photo.taken)

    def _rows_in(self, file: Item) -> list[int]:
        """The rows that are this file, or boxes of it."""
        if self._run.frame_table.empty:
            return self.rows_of(file)
        return [row for frame in self._frames_of(file) for row in self._boxes_of.get(frame, ())]

    def _is_same_crop(self, row: int, crop: Crop) -> bool:
        content, pixels = (self._run.images[name].iat[row] for name in ("content", "pixels"))
        with suppress(OSError, GCDError):
            if crop.content(_file_digest(crop.path, crop.path.stat().st_mtime_ns)) == content:
                return True
            frame = crop.whole_frame()
            own = b"" if isinstance(frame, Planes) else frame.info.get("comment", b"")  # Format 3 left it in the crops.
            return any(digest(crop.cut(frame, comment)) == pixels for comment in {b"", own})
        return False

    @cached_property
    def _boxes_of(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, source in enumerate(self._run.sources):
            rows.setdefault(source, []).append(row)
        return rows

    @cached_property
    def _digests_of(self) -> dict[str, list[str]]:
        """For each frame, that of its file and that of its pixels. A file's name stands in for the second."""
        frames = self._run.frame_table.reindex(columns=["source", "content", "pixels"], fill_value="").to_numpy()
        return {name: [content, pixels or Path(name).name] for name, content, pixels in frames}

    @cached_property
    def _frames_by(self) -> dict[str, list[str]]:
        frames: dict[str, list[str]] = {}
        for name, keys in self._digests_of.items():
            for key in filter(None, keys):
                frames.setdefault(key, []).append(name)
        return frames

    @cached_property
    def _old_frames(self) -> pd.DataFrame:
        return self._run.frame_table.assign(path=self._run.frame_paths).set_index("source")

    def _is_same(self, row: int, item: Item) -> bool:
        """A run that has no digest of a file's pixels knows it by its thumbnail."""
        content, pixels = (self._run.images[name].iat[row] for name in ("content", "pixels"))
        if content == item.content or pixels != content or item.source is None or not self._run.thumbnails:
            return bool(content == item.content or pixels == item.pixels)
        stored = self._run.thumbnails[row]
        side = Image.open(io.BytesIO(stored), formats=["WEBP"]).width
        return images.thumbnail(item.source, side, self._run.rendering) == stored

    @cached_property
    def _rows_by(self) -> dict[str, list[int]]:
        """By either digest, and by file name where there is only one digest."""
        rows: dict[str, list[int]] = {}
        for row, (image, content, pixels) in enumerate(self._run.images[["image", "content", "pixels"]].values):
            for key in (content, Path(image).name if pixels == content else pixels):
                rows.setdefault(key, []).append(row)
        return rows

    @cached_property
    def _located(self) -> dict[str, Any]:
        """Paths are in hexadecimal, since they need not be valid text."""
        with reading(self._run.folder, layout.ORIGINALS) as file:
            return {"data": "", "paths": {}} | (read_json(file) if file.exists() else {})

    @cached_property
    def _listed(self) -> dict[str, images.ImageSource | None]:
        """For images that are not files of their own, and for format 1, which stored no paths."""
        with suppress(OSError, GCDError, TypeError):
            source = self.source()
            if source.data != IN_MEMORY and self._run.thumbnails:
                listing = list_path(source.data, source, source.labels is None, self._run.manifest.format == 1)
                return {item.name: item.source for item in listing.items}
        return {}
