"""Choose a device and its precision, stay within its memory, and join the other ranks under torchrun."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from gcd_core.errors import GCDError, explaining, first_line, option

Network = Callable[[np.ndarray], Tensor]
"""Maps a batch of uint8 pixels to features or tokens."""
_CPU_PIXELS = 8 * 224**2
log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    """`auto` passes over a GPU that cannot compute, as when this build of torch has no kernels for it."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        try:
            return choose_device(name)
        except GCDError as error:
            log.warning(f"Running on the CPU, since {name} cannot be used ({first_line(error.__cause__ or error)}).")
            return torch.device("cpu")
    if name == "cuda" and torch.cuda.is_available():
        name = f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
    # The type of error depends on how torch was built.
    with explaining(f"The device '{name}' cannot be used", f"Try {option('device', 'auto')}.", Exception):
        return (torch.zeros(1, device=name) + 1).device


def pass_precision(device: torch.device) -> torch.dtype:
    """The type in which the backbone runs. A T4 or a V100 has float16, but not bfloat16."""
    if device.type != "cuda":
        return torch.float32
    generation, _ = torch.cuda.get_device_capability(device)
    if generation >= 8:
        return torch.bfloat16
    return torch.float16 if generation == 7 else torch.float32


def mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    precision = pass_precision(device)
    return nullcontext() if precision == torch.float32 else torch.autocast("cuda", dtype=precision)


def loss_scaler(device: torch.device) -> torch.amp.GradScaler:
    """Small gradients vanish in float16 unless the loss is scaled up. For any other type, it does nothing."""
    return torch.amp.GradScaler("cuda", enabled=pass_precision(device) == torch.float16)


def is_out_of_memory(error: RuntimeError) -> bool:
    """CUDA has a type for it. MPS and the CPU's allocator say so in a plain RuntimeError."""
    said = any(words in str(error) for words in ("out of memory", "can't allocate memory", "not enough memory"))
    return said or isinstance(error, torch.OutOfMemoryError)


@contextmanager
def explaining_memory(device: torch.device) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise GCDError(f"{device} ran out of memory. Train anew with a smaller {option('batch_size')}.") from error


def cpu_batch(size: int) -> int:
    """Views of this side per pass through a whole backbone. More would spill out of a CPU's cache and run slower."""
    return max(1, _CPU_PIXELS // size**2)


def has_room(device: torch.device, size: int) -> bool:
    """Whether `size` bytes can stay on a GPU and leave most of it for training."""
    return device.type == "cuda" and size < 0.4 * torch.cuda.mem_get_info(device)[0]


class ShrinkingBatches:
    """Runs a network over pixels without gradients, halving the batch whenever memory runs out."""

    def __init__(self, device: torch.device, image_size: int) -> None:
        self.device = device
        self.size = cpu_batch(image_size) if device.type == "cpu" else 64

    def __call__(self, network: Network, pixels: np.ndarray) -> Tensor:
        while True:
            try:
                with torch.no_grad(), mixed_precision(self.device):
                    starts = range(0, len(pixels), self.size)
                    return torch.cat([network(pixels[start : start + self.size]).float() for start in starts])
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if self.size == 1:
                    raise GCDError(
                        f"One image does not fit in the memory of {self.device}. "
                        f"Use a smaller {option('image_size')} or {option('backbone')}, or {option('device', 'cpu')}."
                    ) from error
                self.size //= 2


@contextmanager
def all_ranks() -> Iterator[None]:
    """Join torchrun's other ranks, if any, and wait for them on leaving. Meanwhile they exchange only files."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or dist.is_initialized():
        yield
        return
    dist.init_process_group("gloo", timeout=timedelta(days=30))
    try:
        yield
        dist.barrier()
    finally:
        dist.destroy_process_group()


def rank_and_count() -> tuple[int, int]:
    """This process's rank, and the number of ranks."""
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
