import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from timm.models.vision_transformer import VisionTransformer

import gcd_core
from gcd_core.cli import main
from gcd_core.learn import checkpoints
from gcd_core.learn.backbone import views
from tests.support import blobs


def released_model(outputs, inputs, seed=0):
    """A backbone and head with the names and shapes of the released code, made small."""
    torch.manual_seed(0)
    backbone = VisionTransformer(img_size=32, patch_size=16, embed_dim=64, depth=2, num_heads=1, num_classes=0)
    torch.manual_seed(seed)
    backbone.blocks[-1].mlp.fc2.weight.data.normal_(0, 0.05)
    linear, gelu = torch.nn.Linear, torch.nn.GELU
    mlp = torch.nn.Sequential(linear(64, 32), gelu(), linear(32, 32), gelu(), linear(32, 256))
    last = {"last_layer.weight_g": torch.ones(outputs, 1), "last_layer.weight_v": torch.randn(outputs, inputs)}
    return backbone, mlp, mlp.state_dict(prefix="mlp.") | last


def prefixed(state, prefix):
    return {prefix + name: tensor for name, tensor in state.items()}


def simgcd_state(seed=0, prefix=""):
    backbone, _, head = released_model(4, 64, seed)
    return prefixed(backbone.state_dict(), prefix + "0.") | prefixed(head, prefix + "1.")


def features(backbone, run, folder):
    pixels = np.stack([views.Camera(32, "centre").clean(folder / name) for name in run.images["image"]]) / 255
    scaled = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return backbone(torch.tensor(scaled, dtype=torch.float32).permute(0, 3, 1, 2))


def imported(tmp_path, *arguments):
    assert main(["import", *map(str, arguments), "--out", str(tmp_path / "run")]) == 0
    return gcd_core.open_run(tmp_path / "run")


@torch.no_grad()
def test_a_series_of_simgcd_checkpoints(benchmark_folder, tmp_path):
    for epoch, prefix in ((20, "module."), (5, "")):
        torch.save({"model": simgcd_state(epoch, prefix), "optimizer": {}, "epoch": epoch}, tmp_path / f"{epoch}.pt")
    run = imported(tmp_path, tmp_path / "20.pt", tmp_path / "5.pt", "--data", benchmark_folder, "--known-classes", 2)
    backbone, _, head = released_model(4, 64, seed=20)
    h = F.normalize(features(backbone, run, benchmark_folder))
    assert run.epochs == [5, 20]
    np.testing.assert_allclose(run.embedding, h, atol=0.01)
    cosines = h @ F.normalize(head["last_layer.weight_v"]).T
    np.testing.assert_allclose(np.sort(run.snapshot(20).dots), np.sort(cosines), atol=0.01)
    Image.open(benchmark_folder / "blue/blue00.png").save(tmp_path / "same.bmp")
    assert len(gcd_core.predict(run, tmp_path / "same.bmp")) == 1


@torch.no_grad()
@pytest.mark.parametrize("best", [True, False])
def test_a_cms_checkpoint(best, photos, tmp_path):
    backbone, mlp, head = released_model(64, 256)
    state = prefixed(backbone.state_dict(), "module.backbone.") | prefixed(head, "module.img_projection_head.")
    torch.save({"k": np.int64(5), "model_state_dict": state} if best else state, tmp_path / "model.pt")
    run = imported(tmp_path, tmp_path / "model.pt", "--data", photos)
    v = F.normalize(mlp(features(backbone, run, photos))) @ F.normalize(head["last_layer.weight_v"]).T
    np.testing.assert_allclose(run.embedding, F.normalize(v), atol=0.01)
    assert run.summary["k_estimated"] != best
    assert run.summary["k"] == 5 or not best
    assert run.settings["neighbours"] == 8


@torch.no_grad()
def test_gcds_bare_backbone(benchmark_folder, tmp_path):
    backbone, _, _ = released_model(4, 64)
    torch.save(backbone.state_dict(), tmp_path / "model.pt")
    run = imported(tmp_path, tmp_path / "model.pt", "--data", benchmark_folder, "--known-classes", 2)
    np.testing.assert_allclose(run.embedding, F.normalize(features(backbone, run, benchmark_folder)), atol=0.01)
    assert (run.method, run.summary["k"]) == ("ss-kmeans", 4)
    assert gcd_core.predict(run, benchmark_folder / "blue/blue00.png")["category"].tolist() == ["blue"]


@torch.no_grad()
@pytest.mark.parametrize("registers", [0, 4])
def test_simgcd_over_dinov2(registers, tmp_path):
    """The expected features follow DINOv2's `prepare_tokens_with_masks`, at 224 px."""
    torch.manual_seed(0)
    model = VisionTransformer(518, 14, embed_dim=64, depth=1, num_heads=1, num_classes=0, init_values=0.5).eval()
    model.pos_embed.normal_()
    extra = torch.randn(1, registers, 64)
    state = model.state_dict() | {"mask_token": torch.zeros(1, 64)} | ({"register_tokens": extra} if registers else {})
    torch.save({"model": prefixed(state, "0.") | prefixed(released_model(4, 64)[2], "1.")}, tmp_path / "model.pt")
    backbone = checkpoints.backbone_of(checkpoints.read(tmp_path / "model.pt").backbone, tmp_path)

    pixels = np.random.default_rng(0).integers(0, 256, (1, 224, 224, 3), dtype=np.uint8)
    scaled = torch.tensor((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(0, 3, 1, 2)
    how = {"size": 16, "antialias": True} if registers else {"scale_factor": 16.1 / 37}
    grid = F.interpolate(model.pos_embed[:, 1:].mT.reshape(1, 64, 37, 37), mode="bicubic", **how)
    patches = (model.patch_embed.proj(scaled) + grid).flatten(2).mT
    tokens = torch.cat([model.cls_token + model.pos_embed[:, :1], extra, patches], dim=1)
    expected = model.norm(model.blocks(tokens))[:, 0]
    torch.testing.assert_close(backbone(pixels), expected, atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(backbone.folded_tail()(backbone.trunk(pixels)), expected, atol=1e-4, rtol=1e-3)


class Code:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("fault", ["shape", "truncated", "code", "layout"])
def test_a_bad_checkpoint_is_refused(fault, photos, tmp_path, refusal):
    state, path = simgcd_state(), tmp_path / "model.pt"
    content, words = {
        "shape": ({"model": state | {"1.mlp.2.weight": torch.ones(3, 3)}}, "mlp.2.weight has shape [3, 3]"),
        "truncated": ({"model": state}, "truncated"),
        "code": ({"model": state, "extra": Code(tmp_path / "ran")}, "holds Python code"),
        "layout": ({"weight": torch.ones(2)}, "not in the layout"),
    }[fault]
    torch.save(content, path)
    if fault == "truncated":
        path.write_bytes(path.read_bytes()[:5000])
    assert words in refusal("import", path, "--data", photos, "--out", tmp_path / "run")
    assert not (tmp_path / "ran").exists()
    assert not (tmp_path / "run").exists()


def test_embeddings_with_their_own_predictions(tmp_path):
    (early, truth, labels), (late, _, _) = blobs(noise=0.5), blobs(noise=0.05)
    predictions = np.stack([np.full_like(truth, -1), 7 - truth])
    arrays = {"embeddings": [early, late], "predictions": predictions, "epochs": [0, 10]}
    np.savez(tmp_path / "mine.npz", **arrays, labels=labels, truth=truth)
    run = imported(tmp_path, tmp_path / "mine.npz")
    assert run.epochs == [0, 10]
    assert run.history["all"].tolist() == pytest.approx([30 / 90, 1])


def test_embeddings_are_matched_to_images_by_name(benchmark_folder, tmp_path, refusal):
    names = sorted(
        (path.relative_to(benchmark_folder).as_posix() for path in benchmark_folder.glob("*/*")), reverse=True
    )
    np.savez(tmp_path / "mine.npz", embeddings=blobs(per_class=12)[0], images=names)
    run = imported(tmp_path, tmp_path / "mine.npz", "--data", benchmark_folder, "--known-classes", 2)
    assert (run.summary["all"], len(run.thumbnails)) == (1, 48)
    np.savez(tmp_path / "short.npz", embeddings=blobs(per_class=12)[0][1:], images=names[1:])
    assert names[0] in refusal("import", tmp_path / "short.npz", "--data", benchmark_folder, "--out", tmp_path / "b")
