"""Find the runs and sweeps below a folder."""

from contextlib import suppress
from pathlib import Path

from gcd_core.runs import format as layout
from gcd_core.support.files import assets, is_allowed

_DEPTH = 3


def find(root: Path, marker: str = layout.MANIFEST) -> dict[str, Path]:
    """Folders that hold `marker`, by their path below `root`. A sweep's cells are not listed as runs."""
    found, level = {}, [root]
    for _ in range(_DEPTH + 1):
        below = []
        for folder in filter(is_allowed, level):
            with suppress(OSError):
                if (folder / marker).is_file():
                    found[folder.name if folder == root else folder.relative_to(root).as_posix()] = folder
                elif not (folder / layout.MANIFEST).exists() and not (folder / layout.SWEEP).exists():
                    below += [path for path in folder.iterdir() if path.is_dir() and not path.name.startswith(".")]
        level = below
    return dict(sorted(found.items()))


def bundled(name: str) -> Path:
    """The folder of a run that comes with the project."""
    return assets() / "demo" / "runs" / name


def revision(folder: Path) -> tuple[int, ...]:
    """Changes whenever a file of the run or sweep does, since each is published by a rename."""
    return _changed_at(folder, folder / "epochs")


def training_revision(folder: Path) -> tuple[int, ...]:
    """The same, except that edits leave it as it is. An open run reads those anew each time."""
    if not (folder / layout.SUMMARY).exists():
        return revision(folder)
    return _changed_at(folder / layout.MANIFEST, folder / layout.SUMMARY, folder / layout.ORIGINALS, folder / "epochs")


def _changed_at(*paths: Path) -> tuple[int, ...]:
    return tuple(path.stat().st_mtime_ns if path.exists() else 0 for path in paths)
