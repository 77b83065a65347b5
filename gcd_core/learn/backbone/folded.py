"""The last ViT blocks, computed for the class token alone and without projecting any other token.

With standardised tokens x_j, LayerNorm gives g * x_j + b, and for one head with query q:

    score_j = q · (W_k (g * x_j + b) + b_k) = (g * W_kᵀ q) · x_j + a constant, which the softmax drops
    output  = Σ_j a_j (W_v (g * x_j + b) + b_v) = W_v (g * Σ_j a_j x_j + b) + b_v

Both are exact. A token costs two dot products per head where the plain block spends 12 d² products on it.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import Attention
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

_PIECE_VALUES = 800_000


def can_fold(model: Any) -> bool:
    """Whether the model's output is the class token of a plain pre-norm block."""
    if not isinstance(model, VisionTransformer) or model.global_pool != "token":
        return False
    if type(model).forward_head is not VisionTransformer.forward_head:  # A distilled DeiT averages two tokens.
        return False
    block = model.blocks[-1]
    if type(block) is not Block or type(block.attn) is not Attention or not isinstance(block.norm1, nn.LayerNorm):
        return False
    extras = (block.attn.q_norm, block.attn.k_norm, block.attn.norm, model.fc_norm)
    return all(isinstance(extra, nn.Identity) for extra in extras) and getattr(block.attn, "gate", None) is None


def pack_tokens(tokens: Tensor, eps: float) -> Tensor:
    """The raw class token, for the residual path, followed by every token standardised."""
    return torch.cat([tokens[:, :1], standardised(tokens, eps)], dim=1)


def standardised(tokens: Tensor, eps: float) -> Tensor:
    return F.layer_norm(tokens, tokens.shape[-1:], eps=eps)


class FoldedTail(nn.Module):
    """Maps packed tokens to the backbone's feature vector. The final LayerNorm stays frozen, as in the papers.

    For several blocks, each later one's standardised input follows in the packed tokens. Only the class token passes
    through the trained blocks, and it attends to tokens that the untrained ones made. For one block that is exact.
    """

    def __init__(self, blocks: Sequence[nn.Module], final_norm: nn.Module) -> None:
        super().__init__()
        self.blocks: Any = nn.ModuleList(map(FoldedBlock, blocks))
        self.final_norm = copy.deepcopy(final_norm).requires_grad_(False)

    def forward(self, packed: Tensor | Sequence[Tensor]) -> Tensor:
        """`packed` is a batch, or float16 rows of the cache on the CPU, which are then never joined into one."""
        return self.final_norm(self._class_token(packed, len(self.blocks)))

    def attention_map(self, packed: Tensor, grid: int) -> Tensor:
        """The last block's attention to the patches, as a mean over the heads: batch × grid × grid."""
        last = len(self.blocks) - 1
        attention = self.blocks[last].attention(self._class_token(packed, last), packed[:, self._span(packed, last)])
        return attention.mean(dim=1)[:, -(grid**2) :].unflatten(1, (grid, grid))

    def _class_token(self, packed: Tensor | Sequence[Tensor], blocks: int) -> Tensor:
        """After so many blocks."""
        x = packed[:, 0] if isinstance(packed, Tensor) else torch.stack([row[0] for row in packed]).float()
        for number, block in enumerate(self.blocks[:blocks]):
            span = self._span(packed, number)
            x = block(x, packed[:, span] if isinstance(packed, Tensor) else [row[span] for row in packed])
        return x

    def _span(self, packed: Tensor | Sequence[Tensor], number: int) -> slice:
        """Where the tokens that enter one block lie."""
        count = (len(packed[0]) - 1) // len(self.blocks)
        return slice(1 + number * count, 1 + (number + 1) * count)


class FoldedBlock(nn.Module):
    """A trainable copy of a block, which moves the class token `x` by attending to standardised `tokens`."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block: Any = copy.deepcopy(block).requires_grad_(True)

    def forward(self, x: Tensor, tokens: Tensor | Sequence[Tensor]) -> Tensor:
        block = self.block
        if isinstance(tokens, Tensor):
            mixed = self.attention(x, tokens) @ tokens
        else:
            mixed = _AttendInPieces.apply(self._probe(x), tokens)
        mixed = mixed * block.norm1.weight + block.norm1.bias
        values = torch.einsum("bhd,hed->bhe", mixed, self._projection(2)).flatten(1) + self._bias(2)
        x = x + block.ls1(block.attn.proj(values))
        return x + block.ls2(block.mlp(block.norm2(x)))

    def attention(self, x: Tensor, tokens: Tensor) -> Tensor:
        """The class token's attention: batch × heads × tokens."""
        return (self._probe(x) @ tokens.mT).softmax(dim=-1)

    def _probe(self, x: Tensor) -> Tensor:
        """Per head, the vector whose dot product with a standardised token is that token's score."""
        norm, attn = self.block.norm1, self.block.attn
        query = torch.einsum("bd,hed->bhe", norm(x), self._projection(0))
        query = (query.flatten(1) + self._bias(0)).view_as(query) * attn.scale
        return torch.einsum("bhe,hed->bhd", query, self._projection(1)) * norm.weight

    def _projection(self, part: int) -> Tensor:
        """W_q, W_k or W_v as heads × head width × width."""
        attn = self.block.attn
        return attn.qkv.weight.view(3, attn.num_heads, attn.head_dim, -1)[part]

    def _bias(self, part: int) -> Tensor | float:
        bias: Tensor | None = self.block.attn.qkv.bias
        return 0.0 if bias is None else bias.view(3, -1)[part]


class _AttendInPieces(torch.autograd.Function):
    """softmax(probe · tokens) · tokens, a few images at a time.

    The work is bound by memory, not arithmetic. Widening each piece to float32 where it is used, in both passes,
    keeps it in the processor's cache, and takes half the time of one large batch.
    """

    @staticmethod
    def forward(ctx: Any, probe: Tensor, rows: Sequence[Tensor]) -> Tensor:
        attention, mixed = probe.new_empty(*probe.shape[:2], len(rows[0])), probe.new_empty(probe.shape)
        for piece, tokens in _pieces(rows):
            attention[piece] = (probe[piece] @ tokens.mT).softmax(dim=-1)
            mixed[piece] = attention[piece] @ tokens
        ctx.attention, ctx.rows = attention, rows
        return mixed

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        gradient = upstream.new_empty(upstream.shape)
        for piece, tokens in _pieces(ctx.rows):
            attention = ctx.attention[piece]
            weighted = attention * (upstream[piece] @ tokens.mT)
            gradient[piece] = (weighted - attention * weighted.sum(dim=-1, keepdim=True)) @ tokens
        return gradient, None


def _pieces(rows: Sequence[Tensor]) -> Iterator[tuple[slice, Tensor]]:
    buffer = torch.empty(max(1, _PIECE_VALUES // rows[0].numel()), *rows[0].shape)
    slots = buffer.unbind()
    for start in range(0, len(rows), len(slots)):
        piece = list(rows[start : start + len(slots)])
        torch._foreach_copy_(slots[: len(piece)], piece)
        yield slice(start, start + len(piece)), buffer[: len(piece)]
