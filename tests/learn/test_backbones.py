import json
import os

import numpy as np
import pytest
import safetensors.torch
import torch
from huggingface_hub import errors
from PIL import Image
from timm.models.vision_transformer import VisionTransformer

import gcd_core
from gcd_core import GCDError
from gcd_core.data.dataset import TrainingSet
from gcd_core.data.source import Source
from gcd_core.learn.backbone import cache, devices, int8, patching, views
from gcd_core.learn.backbone.devices import ShrinkingBatches, choose_device, explaining_memory, pass_precision
from gcd_core.learn.backbone.loading import IMAGENET, SHORT_NAMES, Backbone, load_backbone
from gcd_core.learn.backbone.views import Camera
from gcd_core.learn.registry import BUILT_IN
from gcd_core.support import hub
from gcd_core.support.progress import silent
from tests.support import QUICK, ROOT, picture, python

CPU = torch.device("cpu")
PIXELS = np.stack([np.asarray(picture(colour, np.random.default_rng(0), 112)) for colour in ("red", "red", "blue")])
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.mark.parametrize(("name", "width"), [("dinov2-small", 384), ("timm/resnet18.a1_in1k", 512)])
def test_pretrained_weights_load_strictly_and_see_colour(name, width):
    try:
        backbone = load_backbone(name, 112)
    except GCDError as error:
        if os.environ.get("CI") or "Could not get the weights" not in str(error):
            raise
        pytest.skip("the weights cannot be downloaded")
    features = torch.nn.functional.normalize(backbone(PIXELS))
    assert features.shape == (3, width)
    assert features[0] @ features[1] > features[0] @ features[2]


@pytest.mark.parametrize("name", ["dino", "dinov2", "clip"])
def test_the_papers_architectures_fold_exactly(name):
    backbone = load_backbone(name, 112, "random")
    torch.testing.assert_close(backbone.folded_tail()(backbone.trunk(PIXELS)), backbone(PIXELS), atol=1e-4, rtol=1e-3)


def model_folder(folder, preprocessor=None, **config):
    folder.mkdir(exist_ok=True)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    (folder / "config.json").write_text(json.dumps({"patch_size": 16, **sizes, **config}))
    if preprocessor:
        (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return str(folder)


@pytest.mark.parametrize(
    ("layer", "attention", "mlp"),
    [
        (
            "encoder.layer.0",
            "attention.query attention.key attention.value output.dense",
            "intermediate.dense output.dense",
        ),
        ("layers.0", "q_proj k_proj v_proj o_proj", "mlp.fc1 mlp.fc2"),
    ],
    ids=["transformers 4", "transformers 5"],
)
def test_a_transformers_folder_gives_the_same_model(layer, attention, mlp, tmp_path):
    model_folder(tmp_path, {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}, model_type="vit")
    original = load_backbone(str(tmp_path), 112, "random")
    ours, (*projections, output), (first, second) = original.model.state_dict(), attention.split(), mlp.split()
    theirs = {"vit.embeddings.cls_token": ours["cls_token"], "vit.embeddings.position_embeddings": ours["pos_embed"]}
    for kind in ("weight", "bias"):
        for name, part in zip(projections, ours[f"blocks.0.attn.qkv.{kind}"].chunk(3), strict=True):
            theirs[f"vit.{layer}.attention.{name}.{kind}"] = part.clone()
        for old, new in {
            "patch_embed.proj": "embeddings.patch_embeddings.projection",
            "blocks.0.attn.proj": f"{layer}.attention.{output}",
            "blocks.0.norm1": f"{layer}.layernorm_before",
            "blocks.0.norm2": f"{layer}.layernorm_after",
            "blocks.0.mlp.fc1": f"{layer}.{first}",
            "blocks.0.mlp.fc2": f"{layer}.{second}",
            "norm": "layernorm",
        }.items():
            theirs[f"vit.{new}.{kind}"] = ours[f"{old}.{kind}"]
    safetensors.torch.save_file({**theirs, "classifier.bias": torch.zeros(3)}, tmp_path / "model.safetensors")
    torch.testing.assert_close(load_backbone(str(tmp_path), 112)(PIXELS), original(PIXELS))


@pytest.mark.parametrize("kind", ["vit", "dinov2"])
def test_a_model_has_its_own_statistics_and_activation(kind, tmp_path):
    folder = model_folder(tmp_path, {"image_mean": [0.3], "image_std": 0.2}, model_type=kind, hidden_act="relu")
    backbone = load_backbone(folder, 112, "random")
    expected = backbone.model((torch.from_numpy(PIXELS).permute(0, 3, 1, 2) / 255 - 0.3) / 0.2)
    torch.testing.assert_close(backbone(PIXELS), expected)
    assert backbone.model.blocks[0].mlp.act(torch.tensor([-1.0, 1.0])).tolist() == [0, 1]


def test_a_dinov2_that_says_nothing_has_imagenets_statistics(tmp_path):
    assert load_backbone(model_folder(tmp_path, model_type="dinov2"), 32, "random").statistics == IMAGENET


def test_a_model_that_cannot_be_used_says_why(tmp_path):
    faults = {
        "one or three values": model_folder(tmp_path / "a", {"image_mean": [0, 1], "image_std": 1}, model_type="vit"),
        "not a plain ViT": model_folder(tmp_path / "b", model_type="dinov2", hidden_act="mish"),
        "weights in one model.safetensors": model_folder(tmp_path / "c", model_type="dinov2"),
    }
    for words, folder in faults.items():
        with pytest.raises(GCDError, match=words):
            load_backbone(folder, 32)
    with pytest.raises(GCDError, match=r"cannot take images of 100 px.*image_size=256"):
        load_backbone("hf-hub:timm/vit_small_patch16_dinov3", 100, "random")


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (errors.GatedRepoError, "Accept its terms"),
        (errors.RepositoryNotFoundError, "no such model"),
        (errors.EntryNotFoundError, "has no config.json.*features as vectors"),
        (errors.LocalEntryNotFoundError, "the connection"),
    ],
)
def test_each_refusal_of_the_hub_has_its_own_advice(kind, words, monkeypatch):
    def download(name, file, revision):
        assert name == "someone/model"
        raise kind.__new__(kind)  # The arguments differ between the library's versions.

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(GCDError, match=words):
        load_backbone("hf-hub:someone/model", 32)


def test_auto_passes_over_a_gpu_that_has_no_kernels(monkeypatch, caplog):
    def zeros(size, device):
        if device != "cpu":
            raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "zeros", zeros)
    assert choose_device("auto") == CPU
    assert "no kernel image" in caplog.text
    with pytest.raises(GCDError, match="no kernel image"):
        choose_device("cuda")


def test_room_is_asked_once_for_all_views_and_changes_no_result(benchmark_folder, tmp_path, monkeypatch):
    def embedding(has_room):
        monkeypatch.setattr(devices, "has_room", lambda device, size: asked.append(size) or has_room)
        settings = {**QUICK, "method": "cleargcd", "record": "full", "epochs": 1}
        return gcd_core.discover(
            benchmark_folder, tmp_path / str(has_room), known_classes=2, **settings
        ).model.embedding

    asked = []
    on_disk = embedding(False)
    np.testing.assert_array_equal(embedding(True), on_disk)
    view = load_backbone(QUICK["backbone"], QUICK["image_size"], "random").bytes_per_view
    assert set(asked) == {3 * len(on_disk) * view}


def test_a_local_file_must_hold_every_tensor(tmp_path):
    state = {name: tensor + 1 for name, tensor in load_backbone("test_vit", 32, "random").model.state_dict().items()}
    torch.save(state, tmp_path / "whole.pth")
    assert torch.equal(
        load_backbone("test_vit", 32, str(tmp_path / "whole.pth")).model.norm.bias, state.pop("norm.bias")
    )
    torch.save(state, tmp_path / "part.pth")
    with pytest.raises(GCDError, match=r"lacks norm\.bias"):
        load_backbone("test_vit", 32, str(tmp_path / "part.pth"))


@pytest.mark.parametrize(("grid", "protected", "share"), [(14, 8, 0.5), (8, 4, 0.25), (16, 10, 1.0)])
def test_sva_replaces_whole_patches_and_spares_the_centre(grid, protected, share):
    own, other = (np.full((224, 224, 3), value, np.uint8) for value in (0, 1))
    patched = patching.patched_view(own, other, patching.outside_centre(grid), share, np.random.default_rng(0))
    cells = patched.reshape(grid, 224 // grid, grid, -1).mean(axis=(1, 3))
    margin = (grid - protected) // 2
    assert set(cells.ravel()) == {0, 1}
    assert not cells[margin:-margin, margin:-margin].any()
    assert cells.sum() == round(share * (grid**2 - protected**2))


def test_attention_calls_the_scene_background_and_spares_the_garment():
    """In the shortcuts set, the garment lies within the middle four of eight patches a side."""
    sources = Source("shortcuts").load().training.sources[:32]
    pixels = np.stack([Camera(112, "centre").clean(source) for source in sources])
    found = load_backbone("dinov2-small", 112).backgrounds(pixels, by_attention=True)
    assert found[:, patching.outside_centre(8)].mean() > 0.8
    assert found[:, 3:5, 3:5].mean() < 0.05


def test_a_partner_is_of_another_class_if_there_is_one():
    rng = np.random.default_rng(0)
    assert {patching.partner(0, np.array([0] * 99 + [1]), rng) for _ in range(20)} == {99}
    assert patching.partner(2, np.zeros(5), rng) == 2


@pytest.mark.parametrize(
    "fault", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated…)")]
)
def test_the_trunks_batch_shrinks_when_memory_runs_out(fault):
    def network(pixels):
        if len(pixels) > 2:
            raise fault
        return torch.from_numpy(pixels)

    assert ShrinkingBatches(CPU, 224)(network, np.arange(11.0)).tolist() == list(range(11))
    with pytest.raises(GCDError, match="ran out of memory"), explaining_memory(CPU):
        raise fault
    with pytest.raises(RuntimeError, match="another"), explaining_memory(CPU):
        raise RuntimeError("another fault")


def test_each_gpu_gets_the_precision_that_it_has(monkeypatch):
    cards = [(6, 1), (7, 0), (7, 5), (8, 0), (9, 0)]
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: cards[device.index])
    found = [pass_precision(torch.device("cuda", index)) for index in range(5)]
    assert found == [torch.float32, torch.float16, torch.float16, torch.bfloat16, torch.bfloat16]


def test_a_distilled_deit_is_not_folded():
    assert not load_backbone("deit_tiny_distilled_patch16_224", 32, "random").foldable


def test_the_same_weights_in_another_model_or_precision_are_cached_apart(monkeypatch):
    def folder(**design):
        torch.manual_seed(0)
        model = VisionTransformer(32, 16, embed_dim=8, depth=1, num_classes=0, **{"num_heads": 2} | design)
        data = TrainingSet([], [], np.empty(0), None)
        backbone = Backbone(model, 32, IMAGENET)
        return cache.TrunkPasses(data, backbone, Camera(32, "whole"), False, silent, int8=False).cache.folder

    found = [folder(), folder(act_layer="quick_gelu"), folder(num_heads=4)]
    assert folder() == found[0]
    monkeypatch.setattr(cache, "pass_precision", lambda device: torch.bfloat16)
    assert len({*found, folder()}) == 4


def test_every_method_trains_and_predicts_on_a_second_device(benchmark_folder, cold_cache, tmp_path):
    done = python(ROOT / "tests/second_device.py", benchmark_folder, tmp_path)
    assert done.returncode == 0, done.stderr[-3000:]
    found = json.loads(done.stdout)
    controls = [found.pop(f"control: {name}") for name in ("none", "mixed", "numpy", "float64")]
    assert controls[0] == ""
    assert all(words in fault for words, fault in zip(("same device", "numpy", "float64"), controls[1:], strict=True))
    assert found.keys() > BUILT_IN.keys()
    for name, outcome in found.items():
        assert min(outcome["all"], outcome["again"]) > 0.9, name
        assert min(outcome["training"], outcome["predicting"]) > 0, name


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("views", [2, "fresh"])
@pytest.mark.parametrize("method", ["auto", "ncgcd", "cleargcd"])
def test_a_run_trained_on_a_gpu_predicts_on_a_cpu(method, views, benchmark_folder, cold_cache, tmp_path):
    settings = {**QUICK, "device": "cuda", "method": method, "views": views}
    run = gcd_core.discover(benchmark_folder, tmp_path / "run", known_classes=2, **settings)
    assert run.summary["all"] > 0.9
    blue = picture("blue", np.random.default_rng(9))
    blue.save(tmp_path / "blue.png")
    assert gcd_core.predict(run, tmp_path / "blue.png", device="cpu")["category"].tolist() == ["blue"]


@pytest.mark.parametrize("design", [{}, {"init_values": 0.5}, {"act_layer": "gelu_tanh"}, {"act_layer": "quick_gelu"}])
def test_int8_follows_float32_and_an_image_is_independent_of_its_batch(design):
    torch.manual_seed(0)
    model = VisionTransformer(32, 8, embed_dim=32, depth=3, num_heads=2, num_classes=0, **design)
    for tensor in model.blocks.parameters():
        tensor.data += 0.1 * torch.randn_like(tensor)
    backbone = Backbone(model, 32, IMAGENET)
    before, quick = backbone.fingerprint, backbone.in_int8()
    pixels = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), np.uint8)
    pixels[0] //= 20
    exact, rounded = backbone.trunk(pixels), quick.trunk(pixels)
    assert 0 < (exact - rounded).norm() < 0.03 * exact.norm()
    tokens = torch.randn(3, 17, 32) * torch.tensor([1, 50, 0.1])[:, None, None]
    assert torch.equal(quick.model.blocks[0](tokens)[2:], quick.model.blocks[0](tokens[2:]))
    assert Backbone(model, 32, IMAGENET).fingerprint == before


def test_int8_has_a_cache_of_its_own_and_gives_way_to_float32_where_it_is_unfaithful(monkeypatch, caplog):
    backbone, data = load_backbone("test_vit", 32, "random"), TrainingSet([], [], np.empty(0), None)
    made = [cache.TrunkPasses(data, backbone, Camera(32, "whole"), False, silent, on) for on in (False, True)]
    assert [each.cache.folder.name.split("-")[2] for each in made] == ["float32", "int8"]
    monkeypatch.setattr("gcd_core.learn.backbone.int8.Int8Blocks.forward", lambda self, tokens: -tokens)
    assert backbone.in_int8() is backbone
    assert "runs in float32" in caplog.text


def test_int8_evens_out_a_channel_that_dwarfs_the_others():
    torch.manual_seed(0)
    model = VisionTransformer(32, 8, embed_dim=32, depth=3, num_heads=2, num_classes=0)
    for block in model.blocks:
        for norm, layer in ((block.norm1, block.attn.qkv), (block.norm2, block.mlp.fc1)):
            layer.weight.data *= 20
            norm.weight.data[0], layer.weight.data[:, 0] = 300, layer.weight.data[:, 0] / 300
    backbone = Backbone(model, 32, IMAGENET)
    pixels, blocks = np.ascontiguousarray(PIXELS[:, :32, :32]), list(model.blocks[:-1])
    plain, quick = backbone._quantised(blocks), backbone.in_int8()
    assert isinstance(quick.model.blocks[0], int8.Int8Blocks)
    cosines = [torch.cosine_similarity(each(pixels), backbone(pixels)).min() for each in (plain, quick)]
    assert cosines[0] < 0.98 < 0.995 < cosines[1]


def test_the_measured_models_are_pinned_and_others_are_not(monkeypatch):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda name, file, revision: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, file, revision: revision or "latest")
    revisions = [hub.fetch(SHORT_NAMES[name], "config.json").name for name in ("dinov2-small", "dinov2", "siglip")]
    assert [len(each) for each in revisions] == [40] * 3
    assert hub.fetch("someone/model", "config.json").name == "latest"


def test_two_fresh_views_take_one_decoding(monkeypatch):
    loads, image = [], Image.radial_gradient("L").convert("RGB")
    monkeypatch.setattr(views.images, "load", lambda *given: loads.append(given) or image)
    first, second = views.Camera(32, "centre").pair(image, np.random.default_rng(0))
    assert len(loads) == 1 and not np.array_equal(first, second)
