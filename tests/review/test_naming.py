"""A tiny SigLIP in the transformers format, against torch's own layers."""

import json

import numpy as np
import pytest
import safetensors.torch
import sentencepiece
import torch
from torch import nn

import gcd_core
from gcd_core.cluster.geometry import unit
from gcd_core.learn.backbone.loading import load_backbone
from gcd_core.review import naming
from gcd_core.review.naming import GENERAL_LIST, Namer
from gcd_core.review.text_tower import TextTower
from gcd_core.support.files import assets, write_arrays
from tests.support import ROOT

WIDTH, LENGTH = 16, 12


class Tower(nn.Module):
    def __init__(self, positions):
        super().__init__()
        self.positions = torch.randn(positions, WIDTH)
        self.layer = nn.TransformerEncoderLayer(
            WIDTH, 2, 32, 0, nn.GELU("tanh"), 1e-6, batch_first=True, norm_first=True
        )
        self.norm = nn.LayerNorm(WIDTH, 1e-6)

    def forward(self, tokens):
        return self.norm(self.layer(tokens + self.positions))

    def named_as_transformers(self, last_norm):
        state, layer = {"embeddings.position_embedding.weight": self.positions}, "encoder.layers.0"
        for kind in ("weight", "bias"):
            for name, part in zip("qkv", getattr(self.layer.self_attn, f"in_proj_{kind}").chunk(3), strict=True):
                state[f"{layer}.self_attn.{name}_proj.{kind}"] = part
            parts = {"self_attn.out_proj": self.layer.self_attn.out_proj, "mlp.fc1": self.layer.linear1}
            parts |= {"mlp.fc2": self.layer.linear2, "layer_norm1": self.layer.norm1, "layer_norm2": self.layer.norm2}
            state |= {f"{layer}.{name}.{kind}": getattr(part, kind) for name, part in parts.items()}
            state[f"{last_norm}.{kind}"] = getattr(self.norm, kind)
        return state


class Tiny:
    def __init__(self, folder):
        torch.manual_seed(0)
        self.folder, self.text, self.vision = folder, Tower(LENGTH), Tower(4)
        self.words, self.head, self.patches = (
            nn.Embedding(24, WIDTH),
            nn.Linear(WIDTH, WIDTH),
            nn.Conv2d(3, WIDTH, 16, 16),
        )
        self.probe, self.pool = torch.randn(1, 1, WIDTH), nn.MultiheadAttention(WIDTH, 2, batch_first=True)
        self.norm, self.first, self.second = nn.LayerNorm(WIDTH, 1e-6), nn.Linear(WIDTH, 32), nn.Linear(32, WIDTH)
        state = {
            f"text_model.{name}": value for name, value in self.text.named_as_transformers("final_layer_norm").items()
        }
        state |= {
            f"vision_model.{name}": value for name, value in self.vision.named_as_transformers("post_layernorm").items()
        }
        for prefix, module in {
            "text_model.embeddings.token_embedding": self.words,
            "text_model.head": self.head,
            "vision_model.embeddings.patch_embedding": self.patches,
            "vision_model.head.attention": self.pool,
            "vision_model.head.layernorm": self.norm,
            "vision_model.head.mlp.fc1": self.first,
            "vision_model.head.mlp.fc2": self.second,
        }.items():
            state |= module.state_dict(prefix=f"{prefix}.")
        state["vision_model.head.probe"] = self.probe
        safetensors.torch.save_file(
            {name: each.detach().clone() for name, each in state.items()}, folder / "model.safetensors"
        )
        sizes = {"hidden_size": WIDTH, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        (folder / "config.json").write_text(
            json.dumps({"model_type": "siglip", "text_config": sizes, "vision_config": sizes})
        )
        (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.5] * 3, "image_std": [0.5] * 3}))
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["a photo of red green blue yellow fox"]),
            model_prefix=str(folder / "spiece"),
            model_type="char",
            vocab_size=24,
            minloglevel=2,
        )


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return Tiny(tmp_path_factory.mktemp("siglip"))


def test_the_image_tower(tiny):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    tokens = tiny.vision(tiny.patches(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1).flatten(2).mT)
    pooled = tiny.pool(tiny.probe.expand(2, -1, -1), tokens, tokens)[0][:, 0]
    expected = pooled + tiny.second(nn.GELU("tanh")(tiny.first(tiny.norm(pooled))))
    torch.testing.assert_close(load_backbone(str(tiny.folder), 32)(pixels), expected, atol=1e-3, rtol=1e-3)


def test_the_text_tower(tiny):
    tokenizer = sentencepiece.SentencePieceProcessor(model_file=str(tiny.folder / "spiece.model"))
    ids = torch.tensor([[*tokenizer.encode("red fox"), *[tokenizer.eos_id()] * LENGTH][:LENGTH]])
    expected = nn.functional.normalize(tiny.head(tiny.text(tiny.words(ids))[:, -1])).detach()
    found = TextTower(str(tiny.folder))(["Re-d_fox!", "blue " * 50])
    np.testing.assert_allclose(found[:1], expected, atol=1e-5)
    assert found.shape == (2, WIDTH)


def test_suggestions_and_search_rank_by_the_cosine_with_the_text(tiny, photos, finished_run, tmp_path):
    run = gcd_core.discover(photos, tmp_path / "run", epochs=1, hidden=8, backbone=str(tiny.folder), image_size=32)
    namer, names = Namer(run.path), ["red", "green fox", "blue"]
    assert namer.suggest(np.arange(3)) == []
    namer.keep_list(["red", "", " green  fox", "blue", "blue"])
    fit = unit(run.model.features) @ TextTower(str(tiny.folder))([f"a photo of {name}" for name in names]).T
    assert Namer(run.path).own_list() == names
    assert namer.suggest(np.array([7])) == [names[at] for at in np.argsort(-fit[7])]
    assert namer.search("blue")[0] == fit[:, 2].argmax()
    assert not Namer(finished_run.path).model


def test_a_copy_of_the_lists_model_suggests_from_it(tiny, photos, tmp_path, monkeypatch):
    run = gcd_core.discover(photos, tmp_path / "run", backbone=str(tiny.folder), image_size=32)
    listed = naming.name_arrays(str(tiny.folder), ["red", "blue"]) | {"model": np.array("someone/siglip")}
    monkeypatch.setattr(naming, "assets", lambda: tmp_path)
    write_arrays(tmp_path / GENERAL_LIST, listed)
    assert sorted(Namer(run.path).suggest(np.arange(3))) == ["blue", "red"]
    write_arrays(tmp_path / GENERAL_LIST, listed | {"vectors": -listed["vectors"]})
    assert Namer(run.path).suggest(np.arange(3)) == []


def test_a_model_with_another_tokenizer_is_named_as_the_cause(tmp_path):
    with pytest.raises(gcd_core.GCDError, match="not with SigLIP 2"):
        TextTower(str(tmp_path))


def test_the_bundled_names_are_those_of_the_list():
    names = (ROOT / "benchmarks/general-names.txt").read_text().splitlines()
    assert np.load(assets() / GENERAL_LIST)["names"].tolist() == names
