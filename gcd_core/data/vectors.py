"""Ready-made feature vectors in a NumPy file."""

import zipfile
from pathlib import Path

import numpy as np

from gcd_core.data.dataset import Item, Listing
from gcd_core.errors import GCDError, explaining
from gcd_core.support import limits
from gcd_core.support.files import digest

SUFFIXES = (".npy", ".npz")
_LARGEST = 1e15
_READ_ERRORS = (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile)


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
        raise GCDError(f"{path} needs a numeric array named '{name}' with two or three axes. See docs/data.md.")
    check_numbers(array, f"'{name}' in {path}")
    return array


def check_numbers(array: np.ndarray, title: str) -> None:
    if not np.isfinite(array).all():
        position = np.argwhere(~np.isfinite(array))[0].tolist()
        raise GCDError(f"{title} is NaN or infinite at {position}. Remove or recompute that vector.")
    if (peak := max(float(array.max()), -float(array.min()))) > _LARGEST:
        raise GCDError(f"{title} reaches {peak:.1e}, too large to square in 32 bits. Scale it below {_LARGEST:.0e}.")


def read_vectors(path: Path) -> Listing:
    arrays = read_arrays(path)
    features = numbers(arrays, "features", path)
    if len(features) > 1 and (features.min(axis=0) == features.max(axis=0)).all():
        raise GCDError(f"Every vector in {path} is the same, so nothing tells the rows apart. Compute them again.")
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
        return [str(int(value)) if value >= 0 else "" for value in array.tolist()]
    texts = [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in array.tolist()]
    return ["" if text == "nan" else text for text in texts]  # NumPy turns a NaN among names into text.
