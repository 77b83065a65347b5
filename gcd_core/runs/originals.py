"""The images that a run was made from, where they are still at hand."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gcd_core.data import images
from gcd_core.data.images import ImageSource
from gcd_core.data.source import IN_MEMORY, Source, list_path
from gcd_core.errors import GCDError
from gcd_core.runs.reader import Run
from gcd_core.support.access import is_allowed
from gcd_core.support.files import digest


class Originals:
    def __init__(self, run: Run) -> None:
        self._run = run

    def expected(self, row: int) -> ImageSource | None:
        """Where the image was when the run read it."""
        table = self._run.images
        if "path" in table and table["path"].iat[row]:
            path = Path(os.fsdecode(table["path"].iat[row]))
            return path if is_allowed(path) else None
        return self._listed.get(table["image"].iat[row])

    def find(self, row: int) -> ImageSource | None:
        """The image, unless it is gone or has changed."""
        source = self.expected(row)
        with suppress(OSError, GCDError):
            if source is not None and _content(source) == self._run.images["content"].iat[row]:
                return source
        return None

    def picture(self, row: int, side: int) -> bytes | None:
        """As WebP, at most `side` pixels long."""
        if (source := self.find(row)) is None:
            return None
        image = images.load(source, side, self._run.settings.get("scaling", "bits"))
        image.thumbnail((side, side))
        return images.to_webp(image, quality=85)

    @cached_property
    def _listed(self) -> dict[str, ImageSource | None]:
        """For images that are not files of their own, and for format 1, which stored no paths."""
        with suppress(OSError, GCDError, TypeError):
            source = Source.from_origin(self._run.manifest.origin)
            if source.data != IN_MEMORY and self._run.thumbnails:
                listing = list_path(
                    source.origin()["data"], source, source.labels is None, self._run.manifest.format == 1
                )
                return {item.name: item.source for item in listing.items}
        return {}


def _content(source: ImageSource) -> str:
    if isinstance(source, Path):
        return digest(source.read_bytes()) if source.is_file() else ""
    return images.identify(source)[0]
