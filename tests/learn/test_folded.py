import numpy as np
import pytest
import torch
from timm.models.vision_transformer import VisionTransformer

from gcd_core.learn.backbone import folded
from gcd_core.learn.backbone.loading import IMAGENET, Backbone


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize("options", [{}, {"init_values": 0.5}, {"qkv_bias": False}, {"reg_tokens": 2}])
def test_output_and_gradients_match_timms_block(options, in_pieces, monkeypatch):
    monkeypatch.setattr(folded, "_PIECE_VALUES", 1000)
    torch.manual_seed(0)
    model = VisionTransformer(img_size=32, patch_size=8, embed_dim=24, depth=1, num_heads=3, num_classes=0, **options)
    for parameter in model.parameters():
        parameter.data.add_(0.2 * torch.randn_like(parameter))
    assert folded.can_fold(model)
    tokens, weights = 3 * torch.randn(5, 17, 24) + 1, torch.randn(5, 24)
    block, ours = model.blocks[-1], folded.FoldedTail(model.blocks, model.norm)
    packed = folded.pack_tokens(tokens, block.norm1.eps)

    expected, found = model.norm(block(tokens))[:, 0], ours(list(packed) if in_pieces else packed)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    (expected * weights).sum().backward()
    (found * weights).sum().backward()
    for name, parameter in block.named_parameters():
        torch.testing.assert_close(ours.blocks[0].block.get_parameter(name).grad, parameter.grad, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize("blocks", [2, 3])
def test_a_longer_tail_starts_as_the_backbone_and_trains_every_block(blocks, in_pieces):
    torch.manual_seed(0)
    model = VisionTransformer(32, 8, embed_dim=24, depth=3, num_heads=3, num_classes=0, reg_tokens=2)
    backbone = Backbone(model, 32, IMAGENET).with_tail(blocks)
    pixels = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
    tail, packed = backbone.folded_tail(), backbone.trunk(pixels)
    found = tail(list(packed) if in_pieces else packed)
    torch.testing.assert_close(found, backbone(pixels), atol=1e-5, rtol=1e-4)
    assert packed[0].half().nbytes == backbone.bytes_per_view
    torch.testing.assert_close(backbone.in_int8().trunk(pixels), packed, atol=0.1, rtol=0)
    found[:, 0].sum().backward()
    assert all(each.block.attn.qkv.weight.grad.any() for each in tail.blocks)


@pytest.mark.parametrize("options", [{"qk_norm": True}, {"global_pool": "avg"}])
def test_other_blocks_are_not_folded(options):
    assert not folded.can_fold(VisionTransformer(img_size=32, embed_dim=24, depth=1, num_heads=3, **options))
