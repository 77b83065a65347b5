"""Parquet files, as rows of text or as images."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gcd_core.errors import GCDError, explaining


def read_columns(path: Path, limit: int) -> dict[str, list[Any]]:
    """Each column's values. Class numbers become the names that a Hugging Face dataset stores for them."""
    unreadable = explaining(f"{path} is not a readable Parquet file", "Save it again.", OSError, pa.ArrowException)
    with unreadable, pq.ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > limit:
            raise _too_large(path, limit)
        columns: dict[str, list[Any]] = {name: [] for name in file.schema_arrow.names}
        size = 0
        for batch in file.iter_batches(256):
            if (size := size + batch.nbytes) > limit:
                raise _too_large(path, limit)
            for name, values in batch.to_pydict().items():
                columns[name] += values
        metadata = file.schema_arrow.metadata or {}
    for name, classes in _class_names(metadata).items():
        if name in columns and all(isinstance(number, int | None) for number in columns[name]):
            named = {-1: None, **dict(enumerate(classes))}
            columns[name] = [named.get(number, number) for number in columns[name]]
    return columns


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, Sequence[str]]:
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {name: list(each["names"]) for name, each in features.items() if "names" in each}
    return {}


def _too_large(path: Path, limit: int) -> GCDError:
    return GCDError(f"{path} unpacks to over {limit // 1024**2:,} MB. Remove the rows or columns you do not need.")
