"""Run a ViT's frozen blocks on a CPU with 8-bit integer products, through ONNX Runtime.

Each image goes through alone and on one thread, so its result depends on no other image and on no thread count.
"""

import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from timm.layers import Attention, Mlp
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

_LARGEST_WEIGHT = 63
"""Seven bits. With eight, sums overflow on processors that lack VNNI instructions."""
_GELUS = {"GELU": "Gelu", "GELUTanh": "FastGelu", "QuickGELU": "QuickGelu"}
_GELU_DIP = 0.2
"""No GELU goes further below zero."""
_RUNTIME = "com.microsoft"


def can_quantise(model: Any) -> bool:
    """Whether it is a ViT with plain pre-norm blocks before its last."""
    return isinstance(model, VisionTransformer) and len(model.blocks) > 1 and all(map(_is_plain, model.blocks[:-1]))


def _is_plain(block: Any) -> bool:
    if type(block) is not Block or type(block.attn) is not Attention or type(block.mlp) is not Mlp:
        return False
    extras = (block.attn.q_norm, block.attn.k_norm, block.attn.norm, block.mlp.norm)
    if not all(isinstance(extra, nn.Identity) for extra in extras) or getattr(block.attn, "gate", None) is not None:
        return False
    return isinstance(block.norm1, nn.LayerNorm) and type(block.mlp.act).__name__ in _GELUS


@torch.no_grad()
def evened_out(blocks: Sequence[Any], tokens: Tensor) -> list[Any]:
    """Copies that compute the same, but round better, judging by these input `tokens`.

    One channel that is a hundred times the others leaves those a step or two of the integers. SmoothQuant (Xiao et
    al., 2023) moves half of each channel's scale from the LayerNorm's output into the next layer's weights.
    """
    copies = copy.deepcopy(list(blocks))
    for block in copies:
        between = tokens + block.ls1(block.attn(block.norm1(tokens)))
        for norm, layer, given in ((block.norm1, block.attn.qkv, tokens), (block.norm2, block.mlp.fc1, between)):
            largest = norm(given).abs().amax(dim=(0, 1)), layer.weight.abs().amax(dim=0)
            scale = (largest[0].clamp(min=1e-4) / largest[1].clamp(min=1e-4)).sqrt()
            layer.weight.mul_(scale)
            for tensor in norm.parameters():
                tensor.div_(scale)
        tokens = between + block.ls2(block.mlp(block.norm2(between)))
    return copies


class Int8Blocks(nn.Module):
    """Stands in for a sequence of blocks."""

    def __init__(self, blocks: Sequence[Any]) -> None:
        super().__init__()
        graph, tokens = _Graph(), "tokens"
        for block in blocks:
            tokens = graph.block(tokens, block)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.graph = graph.model(tokens)
        self._session = onnxruntime.InferenceSession(self.graph, options, ["CPUExecutionProvider"])

    def forward(self, tokens: Tensor) -> Tensor:
        def run(image: np.ndarray) -> Any:
            return self._session.run(None, {"tokens": image[None]})[0]

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return torch.from_numpy(np.concatenate(list(pool.map(run, tokens.contiguous().numpy()))))


class _Graph:
    """An ONNX graph under construction. Each method adds nodes, and returns the name of their output."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def block(self, x: str, block: Any) -> str:
        attn, mlp = block.attn, block.mlp
        joined = self._linear(self._norm(x, block.norm1), attn.qkv)
        parts = [f"{joined} {part}" for part in "qkv"]
        self._nodes.append(onnx.helper.make_node("Split", [joined], parts, axis=-1, num_outputs=3))
        mixed = self._node("MultiHeadAttention", parts, _RUNTIME, num_heads=attn.num_heads, scale=attn.scale)
        x = self._node("Add", [x, self._linear(mixed, attn.proj, block.ls1)])
        hidden = self._linear(self._norm(x, block.norm2), mlp.fc1)
        hidden = self._node(_GELUS[type(mlp.act).__name__], [hidden], _RUNTIME)
        return self._node("Add", [x, self._linear_by_token(hidden, mlp.fc2, block.ls2)])

    def model(self, output: str) -> bytes:
        ends = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in ("tokens", output)]
        graph = onnx.helper.make_graph(self._nodes, "blocks", ends[0], ends[1], self._constants)
        operators = [onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid(_RUNTIME, 1)]
        return bytes(onnx.helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString())

    def _norm(self, x: str, norm: nn.LayerNorm) -> str:
        weights = [self._constant(tensor) for tensor in (norm.weight, norm.bias) if tensor is not None]
        return self._node("LayerNormalization", [x, *weights], epsilon=norm.eps)

    def _linear(self, x: str, layer: nn.Linear, layer_scale: Any = None) -> str:
        """Each output has its own step between integers. The runtime finds the input's from this image."""
        integers, step, bias = self._weights(layer, layer_scale)
        return self._node("DynamicQuantizeMatMul", [x, integers, step, "", bias], _RUNTIME)

    def _linear_by_token(self, x: str, layer: nn.Linear, layer_scale: Any) -> str:
        """After the activation, a few tokens are hundreds of times the others, which one step would round to zero."""
        integers, step, bias = self._weights(layer, layer_scale)
        largest = self._node("ReduceMax", [x, self._constant(torch.tensor([-1]))])
        size = self._node("Max", [largest, self._constant(torch.tensor(_GELU_DIP))])
        product = self._node("DynamicQuantizeMatMul", [self._node("Div", [x, size]), integers, step], _RUNTIME)
        return self._node("Add", [self._node("Mul", [product, size]), bias])

    def _weights(self, layer: nn.Linear, layer_scale: Any) -> tuple[str, str, str]:
        gain = getattr(layer_scale, "gamma", 1.0)
        step = layer.weight.abs().amax(dim=1).clamp(min=1e-12) / _LARGEST_WEIGHT
        integers = (layer.weight.T / step).round().to(torch.int8)
        bias = torch.zeros_like(step) if layer.bias is None else layer.bias
        return self._constant(integers), self._constant(gain * step), self._constant(gain * bias)

    def _node(self, kind: str, inputs: list[str], domain: str = "", **attributes: Any) -> str:
        name = f"{kind} {len(self._nodes)}"
        self._nodes.append(onnx.helper.make_node(kind, inputs, [name], domain=domain, **attributes))
        return name

    def _constant(self, tensor: Tensor) -> str:
        name = f"constant {len(self._constants)}"
        self._constants.append(onnx.numpy_helper.from_array(tensor.detach().contiguous().numpy(), name))
        return name
