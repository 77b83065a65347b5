"""Read weight files without running code, translate them to timm's names, and load them strictly."""

import argparse
import pickle
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from gcd_core.errors import GCDError, first_line

State = dict[str, Tensor]

_TRANSFORMERS_TO_TIMM = (
    (r"^(vit|dinov2)\.", ""),
    (r"^embeddings\.cls_token", "cls_token"),
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"^layernorm\.", "norm."),
    (r"^(encoder\.layer|layers)\.", "blocks."),
    (r"\.attention\.attention\.", ".attn."),
    (r"\.attention\.q_proj", ".attn.query"),
    (r"\.attention\.k_proj", ".attn.key"),
    (r"\.attention\.v_proj", ".attn.value"),
    (r"\.attention\.(output\.dense|o_proj)", ".attn.proj"),
    (r"\.layer_scale(\d)\.lambda1", r".ls\1.gamma"),
    (r"\.layernorm_before", ".norm1"),
    (r"\.layernorm_after", ".norm2"),
    (r"\.intermediate\.dense", ".mlp.fc1"),
    (r"\.output\.dense", ".mlp.fc2"),
)
_SIGLIP_TO_TIMM = (
    ("embeddings.patch_embedding", "patch_embed.proj"),
    ("embeddings.position_embedding.weight", "pos_embed"),
    ("encoder.layers", "blocks"),
    ("layer_norm", "norm"),
    ("self_attn.out_proj", "attn.proj"),
    ("self_attn.q_proj", "attn.query"),
    ("self_attn.k_proj", "attn.key"),
    ("self_attn.v_proj", "attn.value"),
    ("post_layernorm", "norm"),
    ("head.probe", "attn_pool.latent"),
    ("head.attention.out_proj", "attn_pool.proj"),
    ("head.layernorm", "attn_pool.norm"),
    ("head.mlp", "attn_pool.mlp"),
)


def read_file(path: Path) -> dict[str, Any]:
    """The dictionary in a safetensors or PyTorch file. Only tensors and plain values are let through."""
    if not path.is_file():
        raise GCDError(f"There is no weights file at {path}. Check the path.")
    try:
        if path.suffix == ".safetensors":
            return dict(safetensors.torch.load_file(path))
        with torch.serialization.safe_globals([*_numpy_scalars(), argparse.Namespace]):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise GCDError(
                f"{path} holds Python code or objects besides tensors, so it was not opened. "
                "Save the state dict alone and try again."
            ) from error
        raise GCDError(f"{path} is truncated or is not a weights file. Copy or download it again.") from error
    if not isinstance(content, dict):
        raise GCDError(f"{path} holds a {type(content).__name__}, not a state dict. Save the model's state dict.")
    return content


def below(state: State, prefix: str) -> State:
    """The tensors whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)}


def backbone_in(content: dict[str, Any], model: nn.Module) -> tuple[str, State]:
    """Find `model`'s tensors in a training checkpoint, such as one of solo-learn, lightly or timm.

    The result is where they were found, and the tensors under `model`'s names. Among several copies, a teacher or
    a moving average comes first, and the momentum encoder of a contrastive method last, as their authors evaluate them.
    """
    tensors, wanted = dict(_flattened(content)), model.state_dict().keys()
    children = [name for name, _ in model.named_children()]
    prefixes = {name[: dot.end()] for name in tensors for dot in re.finditer(r"\.", name)}
    first = next(iter(wanted))
    starts = [first, re.sub(r"^\w+", lambda top: str(children.index(top[0])) if top[0] in children else top[0], first)]
    starts.append("embeddings.cls_token")  # In transformers' names.

    def named(prefix: str) -> State:
        """lightly's examples wrap a network's layers in a Sequential, which numbers them."""
        numbers = {str(number): child for number, child in enumerate(children)}
        parts = ((name.partition("."), tensor) for name, tensor in below(tensors, prefix).items())
        return {numbers.get(top, top) + dot + rest: tensor for (top, dot, rest), tensor in parts}

    def preference(prefix: str) -> tuple[int, bool, bool, str]:
        is_teacher, is_momentum = (bool(re.search(words, prefix)) for words in ("teacher|_ema", r"momentum|_k\."))
        return len(wanted - named(prefix).keys()), not is_teacher, is_momentum, prefix

    found = [prefix for prefix in ("", *prefixes) if any(prefix + start in tensors for start in starts)]
    best = min(found, key=preference, default="")
    return best.rstrip("."), named(best)


def _flattened(content: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for name, value in content.items():
        if isinstance(value, Tensor):
            yield f"{prefix}{name}", value
        elif isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")


def from_transformers(state: State) -> State:
    """Rename a Hugging Face ViT or DINOv2 state dict, joining its query, key and value projections."""
    renamed = {}
    for name, tensor in state.items():
        for pattern, replacement in _TRANSFORMERS_TO_TIMM:
            name = re.sub(pattern, replacement, name)
        if not name.startswith(("pooler.", "classifier.", "embeddings.mask_token")):
            renamed[name] = tensor
    return join_projections(renamed)


def join_projections(renamed: State) -> State:
    """Each block's `query`, `key` and `value` become timm's one `qkv`."""
    for name in [name for name in renamed if ".attn.query." in name]:
        parts = [name.replace("query", part) for part in ("query", "key", "value")]
        if all(part in renamed for part in parts):
            renamed[name.replace("query", "qkv")] = torch.cat([renamed.pop(part) for part in parts])
    return renamed


def load_strictly(module: nn.Module, state: State, origin: object) -> None:
    """Load every tensor or none, and name the first that does not fit."""
    expected = module.state_dict()
    faults = [f"it lacks {name}" for name in expected if name not in state]
    faults += [f"{name} has no place in the model" for name in state if name not in expected]
    faults += [
        f"{name} has shape {list(getattr(state[name], 'shape', []))} where {list(tensor.shape)} is needed"
        for name, tensor in expected.items()
        if name in state and getattr(state[name], "shape", None) != tensor.shape
    ]
    if faults:
        more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
        raise GCDError(f"{origin} does not fit the model: {faults[0]}{more}. Check that it is for this architecture.")
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        raise GCDError(f"{origin} could not be loaded: {first_line(error)}. Check the file.") from error


def _numpy_scalars() -> list[Any]:
    """CMS stores its estimate of K as a NumPy integer, under NumPy 1's or NumPy 2's module name."""
    scalar = np.int64(0).__reduce__()[0]
    kinds = [type(np.dtype(kind)) for kind in (np.int32, np.int64, np.float32, np.float64)]
    return [scalar, (scalar, "numpy.core.multiarray.scalar"), np.dtype, *kinds]


def from_siglip(state: State, grid: int) -> State:
    """The image tower's tensors, for views of `grid` patches a side.

    Each patch takes the nearest of the trained position embeddings. SigLIP was trained at one size, and blending
    neighbouring embeddings, as is usual, costs it much more accuracy.
    """
    renamed = {}
    for name, tensor in (below(state, "vision_model.") or state).items():
        for theirs, ours in _SIGLIP_TO_TIMM:
            name = name.replace(theirs, ours)
        renamed[name] = tensor
    for kind in ("weight", "bias"):
        if (joined := renamed.pop(f"head.attention.in_proj_{kind}", None)) is not None:
            width = len(joined) // 3
            renamed[f"attn_pool.q.{kind}"], renamed[f"attn_pool.kv.{kind}"] = joined[:width], joined[width:]
    if (positions := renamed.get("pos_embed")) is not None:
        trained = round(len(positions) ** 0.5)
        nearest = ((np.arange(grid) + 0.5) * trained / grid).astype(int)
        renamed["pos_embed"] = positions[(trained * nearest[:, None] + nearest).ravel()][None]
    return join_projections(renamed)
