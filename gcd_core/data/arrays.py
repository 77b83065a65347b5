"""Datasets that come as arrays in a file: feature vectors in NumPy's formats, and Hugging Face's images in Parquet."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gcd_core.data.dataset import Item, Listing
from gcd_core.data.reading import Reading, listed
from gcd_core.data.tables.label_column import headed_labels
from gcd_core.data.tables.sheets import Sheet, cell_at, find_column, read_parquet, rows_of
from gcd_core.errors import GCDError, explaining, option
from gcd_core.support import limits
from gcd_core.support.files import digest

NUMPY_SUFFIXES = (".npy", ".npz")
_LARGEST = 1e15
_READ_ERRORS = (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile)
PARQUET_SUFFIX = ".parquet"


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an .npz file. An .npy file's one array is called `features`."""
    with explaining(f"Could not read {path}", "Save plain number or text arrays with numpy.savez.", *_READ_ERRORS):
        size = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        if size > limits.ARRAY_BYTES:
            raise GCDError(f"{path} holds more than {limits.ARRAY_BYTES / 1024**3:.0f} GB. Save fewer or float16 rows.")
        content = np.load(path, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return {"features": content}
        with content:
            return dict(content)


def numbers(arrays: dict[str, np.ndarray], name: str, path: Path) -> np.ndarray:
    """A required array of finite numbers with two or three axes."""
    array = arrays.get(name)
    if array is None or array.dtype.kind not in "fiu" or array.ndim not in (2, 3) or 0 in array.shape:
        raise GCDError(
            f"{path} needs a numeric array named '{name}' with two or three axes. See docs/reference/data.md."
        )
    check_numbers(array, f"'{name}' in {path}")
    return array


def check_numbers(array: np.ndarray, title: str) -> None:
    if not np.isfinite(array).all():
        position = np.argwhere(~np.isfinite(array))[0].tolist()
        raise GCDError(f"{title} is NaN or infinite at {position}. Remove or recompute that vector.")
    if (peak := max(float(array.max()), -float(array.min()))) > _LARGEST:
        raise GCDError(f"{title} reaches {peak:.1e}, too large to square in 32 bits. Scale it below {_LARGEST:.0e}.")


def check_directions(features: np.ndarray, title: str) -> None:
    """A vector of zeros, as a failed extraction leaves, has no direction and would land in any category."""
    if len(rows := np.flatnonzero(~features.reshape(len(features), -1).any(axis=1))):
        raise GCDError(f"{title} is all zeros in row {rows[0]}, and {len(rows) - 1:,} more. Remove or recompute those.")


def read_vectors(path: Path) -> Listing:
    arrays = read_arrays(path)
    features = numbers(arrays, "features", path)
    if len(features) > 1 and (features.min(axis=0) == features.max(axis=0)).all():
        raise GCDError(f"Every vector in {path} is the same, so nothing tells the rows apart. Compute them again.")
    check_directions(features, f"'features' in {path}")
    return list_vectors(features if features.ndim == 3 else features[:, None], arrays, path)


def list_vectors(vectors: np.ndarray, arrays: dict[str, np.ndarray], path: Path) -> Listing:
    """Items from images × views × width, with the optional `images`, `labels`, `truth` and `thumbnails`."""
    count = len(vectors)
    if count > limits.IMAGES:
        raise GCDError(f"{path} has {count:,} rows and the limit is {limits.IMAGES:,}. Use fewer.")
    for name in ("images", "labels", "truth", "thumbnails"):
        if name in arrays and (arrays[name].shape[:1] if name == "thumbnails" else arrays[name].shape) != (count,):
            raise GCDError(f"'{name}' in {path} has shape {arrays[name].shape}. It needs one entry per row: {count}.")
    pixels = arrays.get("thumbnails")
    if pixels is not None and (pixels.dtype != np.uint8 or pixels.ndim < 3 or pixels.shape[3:] not in ((), (3,))):
        raise GCDError(f"'thumbnails' in {path} must be uint8, N×H×W or N×H×W×3. Convert it or leave it out.")
    names = _texts(arrays.get("images", np.arange(count)))
    if len(set(names)) < count:
        raise GCDError(f"'images' in {path} repeats a name. Give each row its own.")
    labels, truth = (_texts(arrays.get(name, np.full(count, ""))) for name in ("labels", "truth"))
    items = []
    for row, vector in enumerate(vectors):
        source, content = None if pixels is None else pixels[row], digest(vector.tobytes())
        items.append(Item(names[row], source, labels[row], truth[row], content=content, vectors=vector))
    classes = {*truth, *labels} - {""}
    return Listing(items, suggested={"k": max(2, len(classes))} if all(truth) else {})


def _texts(array: np.ndarray) -> list[str]:
    """Entries as text. A negative number or NaN means "none", like an empty string."""
    if array.dtype.kind == "f" and np.isinf(array).any():
        raise GCDError("A label is infinite. Use names or whole numbers, and NaN or -1 for no label.")
    if array.dtype.kind in "fiu":
        numbers = array.astype(str).tolist()
        return [
            "" if not value >= 0 else text if value % 1 else str(int(value))
            for value, text in zip(array.tolist(), numbers, strict=True)
        ]
    texts = [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in array.tolist()]
    return ["" if text == "nan" else text for text in texts]  # NumPy turns a NaN among names into text.


def holds_vectors(path: Path) -> bool:
    """Whether a Parquet file has a column of lists of fractions, and none of images."""
    with explaining(f"{path} is not a readable Parquet file", "Save it again.", OSError, pa.ArrowException):
        kinds = pq.read_schema(path).types
    has_vectors = any(pa.types.is_floating(getattr(kind, "value_type", pa.null())) for kind in kinds)
    return has_vectors and not any("binary" in str(kind) for kind in kinds)


def read_frame(paths: Sequence[Path]) -> pd.DataFrame:
    _check_size(paths)
    with explaining(f"{paths[0]} is not a readable Parquet file", "Save it again.", OSError, pa.ArrowException):
        return pd.concat(map(pd.read_parquet, paths), ignore_index=True)


def _check_size(paths: Sequence[Path]) -> None:
    if sum(path.stat().st_size for path in paths) > limits.ARRAY_BYTES:
        raise GCDError(f"The Parquet data is over {limits.ARRAY_BYTES / 1024**3:.0f} GB. Give fewer files of it.")


def read_packed(paths: Sequence[Path], reading: Reading, with_labels: bool) -> Listing:
    """Images are named by their stored paths if those differ, and else by their row, counted from 0."""
    _check_size(paths)
    listing = Listing([])
    for path in paths:
        said = _read_parquet(path, listing, reading, with_labels)
        if len(listing.items) > limits.IMAGES:
            raise GCDError(f"The Parquet data has more than {limits.IMAGES:,} rows. Give fewer files of it.")
    listing.account.append(f"Read {listed([path.name for path in paths], 2)}, with {said}.")
    names = {item.name for item in listing.items} - {""}
    if len(names) < len(listing.items):
        for row, item in enumerate(listing.items):
            item.name = str(row)
    return listing


def _read_parquet(path: Path, listing: Listing, reading: Reading, with_labels: bool) -> str:
    """Add the file's images, and say which columns were used."""
    columns = read_parquet(path, limits.ARRAY_BYTES)
    (_, header), *body = rows_of(columns)
    sheet, values = Sheet(header, body), list(columns.values())
    pictured = [at for at, column in enumerate(values) if any(map(_image_bytes, column))]
    if not pictured:
        raise GCDError(f"{path} holds no images. If it is a label table, give it as {option('labels')} with a folder.")
    at = pictured[0] if reading.image_column is None else find_column(sheet, reading.image_column)
    if at is None or at not in pictured or (len(pictured) > 1 and reading.image_column is None):
        options = " or ".join(map(sheet.title, pictured))
        raise GCDError(f"{path.name} has images in {options}. Choose with {option('image_column')}.")
    labels = headed_labels(sheet, [at], reading, path.name) if with_labels else None
    extras = [each for each in range(len(header)) if each not in (*pictured, *(labels.columns if labels else ()))]
    for (number, cells), value in zip(body, values[at], strict=True):
        said = labels.labels(cells, f"{path.name}, row {number}") if labels else []
        label = said[0] if len(said) == 1 else ""
        others = {header[each]: cell_at(cells, each) for each in extras if cell_at(cells, each)}
        listing.items.append(Item(cell_at(cells, at), _image_bytes(value), label, extras=others))
    if labels is None:
        return f"images in {sheet.title(at)} and no labels; {option('label_column')} names a column of them"
    return f"images in {sheet.title(at)} and labels in {labels.title}"


def _image_bytes(value: Any) -> bytes:
    content = value.get("bytes") if isinstance(value, dict) else value
    return content if isinstance(content, bytes) else b""
