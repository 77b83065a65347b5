"""Training checkpoints of other libraries, laid out as those save them, serve as `weights`."""

import argparse

import pytest
import timm
import torch
from torch import nn

from gcd_core import GCDError
from gcd_core.learn.backbone.loading import load_backbone


def network(name, **options):
    size = {"img_size": 32} if "vit" in name else {}
    return timm.create_model(name, **size, **{"num_classes": 0} | options).eval()


def lightning(**parts):
    state = nn.ModuleDict(parts).state_dict()
    return {"epoch": 3, "state_dict": state, "optimizer_states": [{"state": {}}], "hyper_parameters": {"lr": 0.1}}


def solo_learn(name, ours):
    heads = {"classifier": nn.Linear(4, 4), "projector": nn.Sequential(nn.Linear(4, 4))}
    return lightning(momentum_backbone=network(name), backbone=ours, **heads)


def lightly_simclr(name, ours):
    return lightning(backbone=nn.Sequential(*list(ours.children())[:-1]), projection_head=nn.Linear(4, 4))


def lightly_dino(name, ours):
    return lightning(student_backbone=network(name), teacher_backbone=ours, teacher_head=nn.Linear(4, 4))


def lightly_mae(name, ours):
    return lightning(backbone=nn.ModuleDict({"vit": ours}), decoder=nn.Linear(4, 4))


def timm_training(name, ours):
    averaged = network(name, num_classes=7)
    averaged.load_state_dict(ours.state_dict(), strict=False)
    arguments = argparse.Namespace(model=name, lr=0.1)
    states = {"state_dict": network(name, num_classes=7).state_dict(), "state_dict_ema": averaged.state_dict()}
    return {"epoch": 3, "arch": name, "version": 2, "args": arguments, **states}


def parallel_and_compiled(name, ours):
    return {f"module._orig_mod.{key}": tensor for key, tensor in ours.state_dict().items()}


@pytest.mark.parametrize(
    ("name", "saved_by"),
    [("test_vit", each) for each in (solo_learn, lightly_dino, lightly_mae, timm_training, parallel_and_compiled)]
    + [("test_resnet", each) for each in (solo_learn, lightly_simclr, timm_training)],
)
def test_the_backbone_is_found(name, saved_by, tmp_path, caplog):
    ours = network(name)
    torch.save(saved_by(name, ours), tmp_path / "last.ckpt")
    loaded = load_backbone(name, 32, str(tmp_path / "last.ckpt")).model
    torch.testing.assert_close(loaded.state_dict(), ours.state_dict(), rtol=0, atol=0)
    assert "The backbone is" in caplog.text


def test_a_checkpoint_of_another_architecture_is_refused(tmp_path):
    torch.save(solo_learn("test_resnet", network("test_resnet")), tmp_path / "last.ckpt")
    with pytest.raises(GCDError, match=r"lacks cls_token.*architecture"):
        load_backbone("test_vit", 32, str(tmp_path / "last.ckpt"))
