"""The trunk's outputs on disk, keyed by content and shared by every run, and the passes that compute missing ones.

Rows live in small safetensors shards, each published by a rename and checked against its checksums when opened.
A kill or a damaged file therefore costs one shard, and processes that want the same shard compute it once.
"""

import os
import shutil
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from filelock import FileLock
from joblib import cpu_count
from torch import Tensor

from gcd_core.data.dataset import TrainingSet
from gcd_core.errors import GCDError, option
from gcd_core.learn.backbone.devices import Network, ShrinkingBatches, pass_precision, rank_and_count
from gcd_core.learn.backbone.loading import Backbone
from gcd_core.learn.backbone.patching import FITTED_ON, Background, outside_centre, partner, patched_view
from gcd_core.learn.backbone.views import Augment, Camera, augmented, view_rng
from gcd_core.settings.schema import Patching
from gcd_core.support.files import cache_home, digest, write_bytes
from gcd_core.support.progress import Progress

LOOKING = "Looking at the images"
"""The stage in which a backbone runs."""
SHARD = 64
VERSION = 1
"""Part of every folder's name. Raise it when decoding, cropping, patching or the quantiser changes a row."""
Renderers = dict[str, Callable[[], np.ndarray]]
"""For each cache key, how to draw that view."""


class Cache:
    """Rows of one backbone. Every row has `features`, the frozen output, and may have `tokens`."""

    def __init__(self, folder: Path, with_tokens: bool) -> None:
        self.folder = folder
        self._parts = ("features", "tokens") if with_tokens else ("features",)
        self._shards: dict[Path, dict[str, Tensor]] = {}
        self._places: dict[str, tuple[Path, int]] = {}

    def missing(self, keys: Sequence[str]) -> list[list[str]]:
        """The keys with no sound row, cut into shards. The cut is the same after an interruption."""
        wanted = set(keys) - self._places.keys()
        for path in sorted(self.folder.glob("*.safetensors")) if wanted else ():
            if path not in self._shards:
                wanted.difference_update(self._open(path, wanted))
        absent = sorted(wanted)
        return [absent[start : start + SHARD] for start in range(0, len(absent), SHARD)]

    def fill(self, keys: list[str], compute: Callable[[], dict[str, Tensor]]) -> None:
        """Make one shard, unless another process has done so meanwhile."""
        path = self.folder / f"{digest(*self._parts, *keys)}.safetensors"
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not self._open(path, set(keys)):
                tensors = {name: tensor.cpu().contiguous() for name, tensor in compute().items()}
                metadata = {name: _checksum(tensor) for name, tensor in tensors.items()}
                write_bytes(path, safetensors.torch.save(tensors, {**metadata, "keys": " ".join(keys)}))
                self._open(path, set(keys))

    def rows(self, keys: Sequence[str], part: str) -> list[Tensor]:
        """Memory-mapped rows, in the order of `keys`."""
        return [self._shards[path][part][row] for path, row in map(self._places.__getitem__, keys)]

    def _open(self, path: Path, wanted: set[str]) -> list[str]:
        """Map a shard if it has a wanted key and is sound, and return its keys."""
        with suppress(OSError, KeyError, TypeError, safetensors.SafetensorError):
            with safetensors.safe_open(path, framework="pt") as shard:
                metadata = shard.metadata()
                keys: list[str] = metadata["keys"].split()
                if wanted.isdisjoint(keys):
                    return []
                tensors = {part: shard.get_tensor(part) for part in self._parts}
            if all(_checksum(tensor) == metadata[part] for part, tensor in tensors.items()):
                self._shards[path] = tensors
                with suppress(OSError):  # Marks it as recently used. A cache of someone else's can still be read.
                    os.utime(path)
                for row, key in enumerate(keys):
                    self._places.setdefault(key, (path, row))
                return keys
        return []


def _checksum(tensor: Tensor) -> str:
    return f"{zlib.crc32(tensor.numpy().data)} {list(tensor.shape)} {tensor.dtype}"


class TrunkPasses:
    """Gives the cache keys of a view of every image, having made sure that the cache holds them."""

    def __init__(
        self, data: TrainingSet, backbone: Backbone, camera: Camera, with_tokens: bool, progress: Progress, int8: bool
    ) -> None:
        self.data, self.backbone, self.with_tokens, self.progress = data, backbone, with_tokens, progress
        self.camera = camera
        self._framed = [self.camera.key(content, content in data.deep) for content in data.contents]
        self._int8 = int8
        self._run = ShrinkingBatches(backbone.mean.device, backbone.size)

    @cached_property
    def cache(self) -> Cache:
        backbone = self.backbone
        precision = "int8" if self._int8 else str(pass_precision(backbone.mean.device)).removeprefix("torch.")
        tail = f"-{backbone.tail}-blocks" if backbone.tail > 1 else ""
        name = f"{backbone.fingerprint}-{backbone.build}{tail}-{precision}-{VERSION}"
        return Cache(cache_home() / name, self.with_tokens)

    @cached_property
    def network(self) -> Backbone:
        """What computes the cache's rows."""
        return self.backbone.in_int8() if self._int8 else self.backbone

    def keys(self, number: int) -> list[str]:
        return [f"{key}-{number}" for key in self._framed]

    def plain(self, number: int, title: str = LOOKING) -> list[str]:
        keys = self.keys(number)
        stage = f"{title}, altered copy {number}" if number else title
        self._fill({key: partial(self._draw, row, number) for row, key in enumerate(keys)}, stage)
        return keys

    def features(self, keys: Sequence[str]) -> Tensor:
        """The untrained backbone's output for views that are in the cache."""
        return torch.stack(self.cache.rows(keys, "features"))

    def patched(self, number: int, classes: np.ndarray, patching: Patching) -> list[str]:
        """SVA's views, each patched from one image of another class.

        The background is found in the clean views' tokens, so those views are patched, and every second one flipped.
        """
        contents, framed, share = self.data.contents, self._framed, patching.share
        partners = [partner(row, classes, view_rng(content, number, 1)) for row, content in enumerate(contents)]
        found = self._backgrounds() if patching.by_attention and self.with_tokens else None
        shared = None if found is None else found & found[partners]
        keys = [digest(framed[row], framed[other], f"{number} {share}") for row, other in enumerate(partners)]
        if shared is not None:
            keys = [digest(key, mask.tobytes()) for key, mask in zip(keys, shared, strict=True)]

        def draw(row: int) -> np.ndarray:
            own, other = (self._draw(index, number + 1 if shared is None else 0) for index in (row, partners[row]))
            background = outside_centre(self.backbone.grid) if shared is None else shared[row]
            view = patched_view(own, other, background, share, view_rng(contents[row], number, 2))
            return view if shared is None or number % 2 else view[:, ::-1]

        self._fill({key: partial(draw, row) for row, key in enumerate(keys)}, f"{LOOKING}, patched copy {number + 1}")
        return keys

    def _backgrounds(self) -> np.ndarray:
        """(n, grid, grid) The background of each clean view, by the untrained backbone."""
        rows, backbone = self.cache.rows(self.plain(0), "tokens"), self.backbone

        def batch(start: int) -> Tensor:
            return torch.stack(rows[start : start + FITTED_ON]).to(backbone.mean)

        background = Background.fit(backbone.folded_tail(), batch(0), backbone.grid)
        return np.concatenate([background.of(batch(start)) for start in range(0, len(rows), FITTED_ON)])

    def augmented(self, number: int, augment: Augment) -> list[str]:
        """A method's own views. They are keyed by their pixels, so any change in its code or settings is seen."""
        stage, rows = f"{LOOKING}, augmented copy {number}", range(len(self.data.contents))

        def draw(row: int, key: str | None = None) -> np.ndarray:
            view = augmented(self._draw(row, number), augment, view_rng(self.data.contents[row], number, 3))
            if key not in (None, digest(view.tobytes())):
                raise GCDError(
                    "`augment` gave two results from one seed, so its views cannot be cached. Draw its random numbers "
                    "from the global generator of torch, NumPy or `random`."
                )
            return view

        with ThreadPoolExecutor(cpu_count()) as pool:
            keys = list(pool.map(lambda row: digest(draw(row).tobytes()), rows))
        self._fill({key: partial(draw, row, key) for row, key in enumerate(keys)}, stage)
        return keys

    def _draw(self, row: int, number: int) -> np.ndarray:
        source = self.data.sources[row]
        assert source is not None
        return self.camera.fixed(source, self.data.contents[row], number)

    def _fill(self, renderers: Renderers, stage: str) -> None:
        shards = self.cache.missing(list(renderers))
        if not shards:
            return
        done = len(renderers) - sum(map(len, shards))
        self._check_disk(len(renderers) - done)
        self.progress(stage, done, len(renderers))
        # Under torchrun each rank starts on its own share, then finds the others' shards already made.
        rank, count = rank_and_count()
        shards = [keys for offset in range(count) for keys in shards[(rank + offset) % count :: count]]
        with ThreadPoolExecutor(cpu_count()) as pool:
            pixels = [pool.submit(renderers[key]) for key in shards[0]]
            for keys, upcoming in zip(shards, [*shards[1:], []], strict=True):
                current, pixels = pixels, [pool.submit(renderers[key]) for key in upcoming]
                self.cache.fill(keys, partial(self._encode, [view.result for view in current]))
                done += len(keys)
                self.progress(stage, done, len(renderers))

    @torch.no_grad()
    def _encode(self, drawings: Sequence[Callable[[], np.ndarray]]) -> dict[str, Tensor]:
        pixels = np.stack([draw() for draw in drawings])
        if not self.with_tokens:
            return {"features": self._run(self.network, pixels)}
        tokens = self._run(self.network.trunk, pixels).half()
        return {"tokens": tokens, "features": self.backbone.folded_tail()(tokens.float())}

    def _check_disk(self, count: int) -> None:
        folder = self.cache.folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            fix = "Set GCD_EXPLORER_CACHE to another."
            raise GCDError(f"Could not create {folder}: {error.strerror}. {fix}") from error
        needed, free = count * self.backbone.bytes_per_view * self.with_tokens, shutil.disk_usage(folder).free
        if needed > free:
            raise GCDError(
                f"The cache in {folder} needs {needed / 1e9:.1f} GB more and the disk has {free / 1e9:.1f} GB. Free "
                f"some space, set GCD_EXPLORER_CACHE to another disk, or cache less with {option('blocks', 0)}."
            )


def run_on_clean_views(
    network: Network, data: TrainingSet, camera: Camera, device: torch.device, progress: Progress
) -> Tensor:
    """A network's output for every image, without the cache."""
    sources = [source for source in data.sources if source is not None]
    run, outputs = ShrinkingBatches(device, camera.size), []
    with ThreadPoolExecutor(cpu_count()) as pool:
        for start in range(0, len(sources), SHARD):
            pixels = pool.map(camera.clean, sources[start : start + SHARD])
            outputs.append(run(network, np.stack(list(pixels))))
            progress(LOOKING, min(start + SHARD, len(sources)), len(sources))
    return torch.cat(outputs)
