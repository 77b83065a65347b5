"""The whole way from one image's pixels to its name, as a graph that needs ONNX Runtime alone."""

import json
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcd_core.cluster.geometry import unit
from gcd_core.cluster.neighbours import VOTERS
from gcd_core.errors import GCDError, explaining
from gcd_core.learn.backbone.int8 import Int8Blocks
from gcd_core.learn.backbone.views import CROP
from gcd_core.learn.inference import Inference
from gcd_core.runs.learned import Learned
from gcd_core.support.progress import Progress

_FRACTION = 2**22
"""Pillow resizes with weights that are whole multiples of one over this."""


def to_onnx(learned: Learned, card: str, progress: Progress) -> bytes:
    """The input is `pixels`, uint8 of shape (height, width, 3). The outputs are `name` and `scores`."""
    placer, model = learned.placer, learned.placer.model
    obstacles = {
        "was made from feature vectors, and an ONNX file starts from pixels": learned.input != "images",
        "reads chosen channels or more than 8 bits, and an ONNX file takes 8-bit RGB": bool(
            learned.rendering.channels or learned.rendering.levels
        ),
        "removes its sites' effects, which needs many images of a site at once": model.site_effects is not None,
        "has a rule that only an earlier release made": model.rule == "nearest centre" and not placer.classifier,
        "has divided categories, and no linear classifier for them": model.is_divided(placer.state.category)
        and not placer.classifier,
    }
    for obstacle in (words for words, applies in obstacles.items() if applies):
        raise GCDError(f"The run {learned.origin} {obstacle}. Export a .gcd file instead.")
    progress("Writing the network", 0, 1)
    namer = _Namer(learned, Inference(learned, None, "cpu"), progress).eval()
    sides = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    fix = "Export a .gcd file instead."
    with explaining("This backbone could not be written as ONNX", fix, torch.onnx.OnnxExporterError), _quietly():
        example = (torch.zeros(48, 40, 3, dtype=torch.uint8),)
        names: dict[str, Any] = {"input_names": ["pixels"], "output_names": ["index", "scores"]}
        program = torch.onnx.export(
            namer, example, dynamic_shapes=[sides], dynamo=True, opset_version=18, verbose=False, **names
        )
    assert program is not None
    graph = program.model_proto
    _splice(graph, namer.int8_blocks)
    _add_names(graph, [placer.state.names[at] for at in namer.categories], card)
    progress("Writing the network", 1, 1)
    return bytes(graph.SerializeToString())


class _Namer(nn.Module):
    """`Inference.encode` and then `Placer`, for one image."""

    def __init__(self, learned: Learned, inference: Inference, progress: Progress) -> None:
        super().__init__()
        self._placer, self._model = learned.placer, learned.placer.model
        self._share = 1 if inference.settings.framing == "whole" else CROP
        self._is_whole = inference.settings.framing == "whole"
        self.looks, self.method = nn.ModuleList(inference.looks(progress)), inference.method
        self.int8_blocks: list[Int8Blocks] = []
        for parent in list(self.modules()):
            for name, child in parent.named_children():
                if isinstance(child, Int8Blocks):
                    setattr(parent, name, _Placeholder(len(self.int8_blocks)))
                    self.int8_blocks.append(child)

        state, classifier = self._placer.state, self._placer.classifier
        self.categories = np.flatnonzero(state.sizes) if classifier is None else classifier.categories
        kept, base = ~state.excluded, self._model.category if self._model.base is None else self._model.base
        named = np.zeros((max(base.max(), *self._category_of) + 1, len(self.categories)), np.float32)
        if classifier is None:
            named[base[kept], np.searchsorted(self.categories, state.category[kept])] = 1
        self._named, self._base = torch.from_numpy(named), torch.from_numpy(base.astype(np.int64))
        voters = self._model.points if self._model.rule == "point vote" else unit(self._model.embedding)
        self._voters = torch.from_numpy(voters) if classifier is None else None

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        first, *others = (look(self._view(pixels, cast(int, look.size))) for look in self.looks)
        frozen = self._frozen([first[:, 0], *(each[:, 0] for each in others)])
        embedding = frozen if self.method is None else F.normalize(self.method.embed(first[:, 1]))
        points, space = frozen, self._model.space
        if space is not None and space.trained:
            points = torch.cat([embedding * space.trained_share**0.5, frozen * (1 - space.trained_share) ** 0.5], dim=1)

        if (classifier := self._placer.classifier) is not None:
            read = points if space is not None else torch.cat([points, embedding], dim=1) * 0.5**0.5
            scores = (read @ _tensor(classifier.weights) + _tensor(classifier.bias))[0]
        else:
            own = self._own_scores(points, embedding, first[:, 1])
            scores = (own[:, None] * self._named).amax(dim=0)
        return scores.argmax(), scores

    @property
    def _category_of(self) -> list[int]:
        return [0] if self._model.category_of is None else list(self._model.category_of.tolist())

    def _own_scores(self, points: Tensor, embedding: Tensor, features: Tensor) -> Tensor:
        """For each of the model's own categories: the classifier's probability, or its share of the vote."""
        scores, is_vote = torch.zeros(len(self._named)), self._model.rule == "point vote"
        chances = None if is_vote or self.method is None else self.method.probabilities(features)
        if chances is not None:
            return scores.scatter(0, torch.tensor(self._category_of), chances[0])
        assert self._voters is not None
        similarity, nearest = (self._voters @ (points if is_vote else embedding)[0]).topk(
            min(VOTERS, len(self._voters))
        )
        weights = 1 / (1 - similarity).clamp(min=1e-7) ** 2
        return scores.scatter_add(0, self._base[nearest], weights / weights.sum())

    def _frozen(self, features: Sequence[Tensor]) -> Tensor:
        """`Space.frozen`."""
        if (space := self._model.space) is None:
            return F.normalize(features[0])
        parts = []
        for (mean, axes, radius), weight, each in zip(space.whitenings, space.weights.tolist(), features, strict=False):
            centred = F.normalize(each) - _tensor(mean)
            if radius:
                centred = F.pad((each - _tensor(mean)) / radius, (0, 1), value=1.0)
            elif axes.shape[1] == axes.shape[0]:
                centred = centred @ _tensor(axes)
            elif axes.shape[1]:
                centred = centred - centred @ _tensor(axes) @ _tensor(axes.T)
            parts.append(F.normalize(centred) * weight**0.5)
        return torch.cat(parts, dim=1)

    def _view(self, pixels: Tensor, size: int) -> Tensor:
        """`Camera.clean`, with the same rounding. An integer backbone would magnify a difference of one level."""
        columns, rows = (torch.arange(pixels.shape[axis], dtype=torch.float64) for axis in (1, 0))
        view, shorter = pixels.double().permute(2, 0, 1), torch.minimum(columns[-1], rows[-1]) + 1
        for places in (columns, rows):
            length = places[-1] + 1
            seen = length if self._is_whole else self._share * shorter
            view = (view @ _bicubic(places, (length - seen) / 2, seen, size) / _FRACTION + 0.5).floor().clamp(0, 255).mT
        return view.permute(1, 2, 0)[None].float()


def _bicubic(places: Tensor, start: Tensor, length: Tensor, size: int) -> Tensor:
    """(pixels, size) Pillow's weights for resizing a stretch of one axis, which widen as it shrinks."""
    centres = start + (torch.arange(size, dtype=torch.float64) + 0.5) * length / size
    x = ((places[:, None] + 0.5 - centres) / (length / size).clamp(min=1)).abs()
    weights = torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (((x - 5) * x + 8) * x - 4) * (x < 2))
    return (weights / weights.sum(dim=0) * _FRACTION + 0.5).floor()


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, np.float32))


class _Placeholder(nn.Module):
    """Marks where blocks that are an ONNX graph already belong."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self._number = number

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.onnx.ops.symbolic(
            f"int8::{self._number}", (tokens,), dtype=tokens.dtype, shape=tokens.shape, version=1
        )


def _splice(model: onnx.ModelProto, parts: Sequence[Int8Blocks]) -> None:
    """Put the integer blocks in their placeholders, and drop the exporter's notes, which hold paths."""
    nodes = []
    for node in model.graph.node:
        if node.domain != "int8":
            nodes.append(node)
            continue
        part = onnx.load_from_string(parts[int(node.op_type)].graph)
        graph = onnx.compose.add_prefix_graph(part.graph, f"int8 {node.op_type}: ")
        model.graph.initializer.extend(graph.initializer)
        nodes += [onnx.helper.make_node("Identity", node.input, [graph.input[0].name]), *graph.node]
        nodes.append(onnx.helper.make_node("Identity", [graph.output[0].name], node.output))
    del model.graph.node[:], model.graph.value_info[:], model.opset_import[:]
    model.graph.node.extend(nodes)
    model.opset_import.extend([onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid("com.microsoft", 1)])
    for each in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.initializer):
        each.ClearField("metadata_props")


def _add_names(model: onnx.ModelProto, names: list[str], card: str) -> None:
    """The first output becomes the name itself. The metadata's `names` are those of the scores."""
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(names, dtype=object), "names"))
    model.graph.node.append(onnx.helper.make_node("Gather", ["names", "index"], ["name"]))
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("name", onnx.TensorProto.STRING, []))
    onnx.helper.set_model_props(model, {"names": json.dumps(names)})
    model.doc_string = card


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own internals, which a user can do nothing about."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            yield
    finally:
        logging.disable(logging.NOTSET)
