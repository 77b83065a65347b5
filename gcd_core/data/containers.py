"""One view of whatever a Python program keeps its data in: arrays, lists, DataFrames and datasets."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from gcd_core.data.images import UnreadableImage
from gcd_core.data.planes import Planes, usual_extremes
from gcd_core.data.tables.sheets import Sheet, find_column
from gcd_core.data.tiff import is_transparency
from gcd_core.errors import GCDError, first_line

_INPUT_COLUMNS = (
    *("image", "img", "pixel_values", "path", "filepath", "file_path", "image_path", "file", "filename", "file_name"),
    *("features", "embedding", "vector"),
)
_LABEL_COLUMNS = ("label", "labels", "fine_label", "species", "class", "category", "target", "y")
_CHANNELS = (1, 3, 4)
_MOST_VIEWS = 15
"""A table of floats with at most this many rows is several views' features, and a taller one is a grey image."""

Range = tuple[np.ndarray, np.ndarray]
"""The values that stand for black and white, for all channels or for each."""


@dataclass(frozen=True)
class Container:
    index: pd.Index
    get: Callable[[int], Any]
    """The path, image or feature vector at a position."""
    labels: Callable[[], Any] | None = None
    """Reads the labels that the data carries, if it has any."""
    class_names: Sequence[str] = ()
    """The names for which whole-number labels stand."""
    extras: pd.DataFrame = field(default_factory=pd.DataFrame)


def unpack(data: Any, label_column: str | None, image_column: str | None = None) -> Container:
    """The two names choose among the columns of a DataFrame or a Hugging Face dataset."""
    if isinstance(data, pd.DataFrame):
        return _from_frame(data, label_column, image_column)
    if isinstance(data, pd.Series):
        return Container(data.index, data.iloc.__getitem__)
    if isinstance(data, Mapping):
        raise GCDError(f"The data is a mapping, with the keys {list(data)[:4]}. Give one split or one array of it.")
    if hasattr(data, "column_names") and hasattr(data, "features") and hasattr(data, "__len__"):
        return _from_hugging_face(data, label_column, image_column)
    if getattr(data, "ndim", 0):
        array = as_array(data.toarray() if hasattr(data, "toarray") else data)
        return Container(pd.RangeIndex(len(array)), array.__getitem__)
    if hasattr(data, "__next__"):  # Such as the result of `Path.glob`.
        data = list(data)
    if not (hasattr(data, "__len__") and hasattr(data, "__getitem__")):
        raise GCDError(
            f"A {type(data).__name__} cannot be the data. Give a folder, an array, a list of paths or images, "
            "a DataFrame, or a dataset that has a length and an index."
        )
    return _from_items(data)


def columns_of(data: Any) -> list[Any]:
    return list(data.columns) if isinstance(data, pd.DataFrame) else list(getattr(data, "column_names", ()))


def column_named(data: Any, given: str | None, argument: str) -> Any:
    """The column of a DataFrame or a Hugging Face dataset that has this name, or this position from 1."""
    if given is None:
        return None
    columns = columns_of(data)
    at = find_column(Sheet([str(name) for name in columns], []), given)
    if at is None:
        raise GCDError(f"`{argument}` is '{given}', and the data's columns are {columns[:12]}. Give one of them.")
    return columns[at]


def _from_frame(frame: pd.DataFrame, label_column: str | None, image_column: str | None) -> Container:
    """One column holds the inputs, or else every numeric column is a feature, other than labels."""
    columns = list(frame.columns)
    label = label_column or _named(columns, _LABEL_COLUMNS)
    labels = None if label is None else lambda: frame[label]
    column = image_column or _named(columns, _INPUT_COLUMNS)
    if column is not None and not pd.api.types.is_numeric_dtype(frame[column]):
        others = frame.drop(columns=[column, *([] if label is None else [label])])
        simple = others.loc[:, [pd.api.types.is_scalar(value) for value in others.iloc[0]] if len(others) else []]
        return Container(frame.index, frame[column].iloc.__getitem__, labels, extras=simple)
    # A second column of labels may well be the truth, so none becomes a feature.
    features = frame[[name for name in columns if name != label and str(name).lower() not in _LABEL_COLUMNS]]
    features = features.select_dtypes("number")
    whole = list(features.select_dtypes("integer"))
    if features.shape[1] < 2:
        raise GCDError(
            "The DataFrame has no features. It needs numeric columns, or one named 'image', 'path' or 'features'."
        )
    if 0 < len(whole) < features.shape[1] / 2:
        raise GCDError(
            f"The column '{whole[0]}' holds whole numbers, unlike the features, so it may be an id or a label. "
            "Drop it, name it in `labels`, or make it float if it is a feature."
        )
    return Container(frame.index, features.to_numpy().__getitem__, labels)


def _from_hugging_face(dataset: Any, label_column: str | None, image_column: str | None) -> Container:
    columns = list(dataset.column_names)
    typed = {type(feature).__name__: name for name, feature in reversed(dataset.features.items())}
    column = image_column or _named(columns, _INPUT_COLUMNS) or typed.get("Image")
    if column is None:
        raise GCDError(f"The dataset has no column of images or features among {columns}. Rename it to 'image'.")
    label = label_column or _named(columns, _LABEL_COLUMNS) or typed.get("ClassLabel")
    index = pd.RangeIndex(len(dataset))
    if label is None:
        return Container(index, lambda row: dataset[row][column])
    names = getattr(dataset.features[label], "names", ())
    return Container(index, lambda row: dataset[row][column], lambda: list(dataset.with_format(None)[label]), names)


def _from_items(items: Any) -> Container:
    """A list or a torch dataset, of bare inputs, of (input, label) pairs or of dictionaries."""
    index, first = pd.RangeIndex(len(items)), items[0] if len(items) else None
    column: Any
    label: Any
    if isinstance(first, Mapping):
        column, label = _named(list(first), _INPUT_COLUMNS), _named(list(first), _LABEL_COLUMNS)
        if column is None:
            raise GCDError(f"The data's items have no image or features among {list(first)}. Name that key 'image'.")
    elif isinstance(first, tuple) and not isinstance(first[0], int | float):
        column, label = 0, 1 if len(first) > 1 else None
    else:
        return Container(index, items.__getitem__)
    labels = None if label is None else lambda: [items[row][label] for row in index]
    return Container(index, lambda row: items[row][column], labels, _class_names(items))


def _class_names(dataset: Any) -> Sequence[str]:
    """torchvision's datasets list them, perhaps below a `Subset`. Transformed targets are no longer their numbers."""
    while not hasattr(dataset, "classes") and hasattr(dataset, "dataset"):
        dataset = dataset.dataset
    return () if getattr(dataset, "target_transform", None) else list(getattr(dataset, "classes", ()))


def _named(columns: list[Any], names: Sequence[str]) -> Any:
    lowered = {str(column).lower(): column for column in columns}
    return next((lowered[name] for name in names if name in lowered), None)


def as_array(value: Any) -> np.ndarray:
    if hasattr(value, "detach"):  # A tensor, perhaps on a GPU or in bfloat16, which NumPy lacks.
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    return np.asarray(value)


def is_features(array: np.ndarray) -> bool:
    """Whether one row of the data is a feature vector, or a few views' vectors, and not an image."""
    if array.ndim == 2:
        height, width = array.shape
        return bool(array.dtype != np.uint8 and (height <= _MOST_VIEWS or width > 4 * height))
    return array.ndim == 1


def stains_of(value: Any) -> Planes | None:
    """An array with a channel for each stain, first or last. None for a grey or colour picture."""
    array = np.empty(0) if isinstance(value, Image.Image) else as_array(value)
    if array.ndim != 3 or array.dtype.kind not in "fiu" or not array.size or {1, 3} & {*array.shape[::2]}:
        return None
    array = array if array.shape[-1] <= array.shape[0] else np.moveaxis(array, 0, -1)
    return None if array.shape[-1] == 4 and is_transparency(array[..., 3]) else Planes.of(array)


def value_range(samples: Iterable[np.ndarray]) -> Range:
    """0 to 1, or 0 to 255, if the samples fill much of it. Normalised, dim or deeper pixels get their own extremes."""
    pixels = [_channels_last(sample) for sample in samples]
    if pixels[0].dtype == np.uint8:
        return np.zeros(1), np.full(1, 255)
    channels = (np.moveaxis(np.broadcast_to(each, (*each.shape[:2], 3)), -1, 0) for each in pixels)
    extremes = np.array([[usual_extremes(channel) for channel in each] for each in channels])
    low, high = extremes[..., 0].min(axis=0), extremes[..., 1].max(axis=0)
    for full in (1, 255):
        if low.min() >= -0.01 and high.max() <= 1.01 * full and high.max() - low.min() > full / 4:
            return np.zeros(1), np.full(1, full)
    return low, high


def to_image(value: Any, scale: Range) -> Image.Image:
    if isinstance(value, Image.Image):
        try:
            return ImageOps.exif_transpose(value)
        except (OSError, ValueError) as error:  # It was opened lazily, and its file is damaged or closed.
            raise UnreadableImage("an image", first_line(error)) from error
    pixels, (low, high) = _channels_last(as_array(value)), scale
    if not np.isfinite(pixels).all():
        raise UnreadableImage("an image", "it has NaN or infinite pixels")
    levels = np.clip((pixels - low) / np.maximum(high - low, 1e-12), 0, 1) * 255
    return Image.fromarray(np.broadcast_to(levels.round().astype(np.uint8), (*pixels.shape[:2], 3)))


def _channels_last(array: np.ndarray) -> np.ndarray:
    """Height × width × 1 or 3, without any alpha channel."""
    if array.ndim == 2:
        array = array[..., None]
    elif array.ndim == 3 and array.shape[-1] not in _CHANNELS:
        array = np.moveaxis(array, 0, -1)
    if array.ndim != 3 or array.shape[-1] not in _CHANNELS or array.dtype.kind not in "fiub" or not array.size:
        raise GCDError(
            f"A row of the data is {array.dtype} of shape {array.shape}. It must be a feature vector, or an image "
            "with its channels first or last."
        )
    return array[..., :3]
