"""SigLIP's text tower in NumPy, so that the app can search by text without loading torch."""

import string
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import safetensors
from sentencepiece import SentencePieceProcessor

from gcd_core.cluster.geometry import normalise
from gcd_core.errors import explaining
from gcd_core.support import hub
from gcd_core.support.files import read_json

_BATCH = 16


class TextTower:
    def __init__(self, model: str) -> None:
        fix = "Text works with the first SigLIP, and not with SigLIP 2. Train with `siglip` among the backbones."
        tokenizer = hub.fetch(model, "spiece.model", fix)
        config, weights = hub.fetch(model, "config.json"), hub.fetch(model, hub.WEIGHTS)
        # The errors of these libraries share no base class.
        with explaining(f"{model} has no text tower to read", "Use the whole model.", Exception):
            self._heads = read_json(config)["text_config"].get("num_attention_heads", 12)
            with safetensors.safe_open(weights, "np") as file:
                names = [name for name in list(file.keys()) if name.startswith("text_model.")]
                self._weights = {name.removeprefix("text_model."): file.get_tensor(name) for name in names}
            self._length = len(self._weights["embeddings.position_embedding.weight"])
            self._tokenizer = SentencePieceProcessor(model_proto=tokenizer.read_bytes())

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors, in the space of the model's image features."""
        ids = np.array([self._tokens(text) for text in texts])
        return normalise(np.concatenate([self._encode(ids[at : at + _BATCH]) for at in range(0, len(ids), _BATCH)]))

    def _tokens(self, text: str) -> list[int]:
        """As in training: lower case, no punctuation, and filled to one length with the token that ends a text."""
        plain = text.lower().replace("_", " ").translate(str.maketrans("", "", string.punctuation))
        words = self._tokenizer.encode(" ".join(plain.split()))[: self._length - 1]
        return [*words, *[self._tokenizer.eos_id()] * (self._length - len(words))]

    def _encode(self, ids: np.ndarray) -> np.ndarray:
        x = (
            self._weights["embeddings.token_embedding.weight"][ids]
            + self._weights["embeddings.position_embedding.weight"]
        )
        depth = sum(name.endswith("layer_norm1.weight") for name in self._weights)
        for layer in (f"encoder.layers.{number}" for number in range(depth)):
            x = x + self._attention(self._norm(x, f"{layer}.layer_norm1"), f"{layer}.self_attn")
            hidden = self._linear(self._norm(x, f"{layer}.layer_norm2"), f"{layer}.mlp.fc1")
            x = x + self._linear(_gelu(hidden), f"{layer}.mlp.fc2")
        return self._linear(self._norm(x[:, -1], "final_layer_norm"), "head")

    def _attention(self, x: np.ndarray, name: str) -> np.ndarray:
        query, key, value = (
            self._linear(x, f"{name}.{part}_proj").reshape(*x.shape[:2], self._heads, -1).swapaxes(1, 2)
            for part in "qkv"
        )
        logits = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5
        weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
        mixed = weights @ value / weights.sum(axis=-1, keepdims=True)
        return self._linear(mixed.swapaxes(1, 2).reshape(x.shape), f"{name}.out_proj")

    def _linear(self, x: np.ndarray, name: str) -> np.ndarray:
        flat = x.reshape(-1, x.shape[-1]) @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return np.asarray(flat.reshape(*x.shape[:-1], -1))

    def _norm(self, x: np.ndarray, name: str) -> np.ndarray:
        standard = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-6)
        return np.asarray(standard * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"])


@lru_cache(maxsize=1)
def text_tower(model: str) -> TextTower:
    return TextTower(model)


def _gelu(x: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x))))
