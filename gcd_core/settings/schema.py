"""The settings that methods share, and how they resolve for a run or for each cell of a sweep's grid.

Each method's file adds its own. Its defaults come first, then what the data implies, the preset, and the user's own.
"""

import difflib
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from gcd_core.errors import GCDError, option
from gcd_core.support import limits

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1000)]
Temperature = Annotated[float, Field(gt=0, le=100)]
Epochs = Annotated[int, Field(ge=0, le=10_000)]
Framing = Literal["whole", "centre"]
Values = Mapping[str, Any]

SYMBOLS = {"alpha": "α", "beta": "β", "gamma": "γ", "lambda": "λ", "epsilon": "ε", "delta": "δ", "k": "K"}

PAPER_BACKBONE: dict[str, Any] = {"backbone": "dino", "framing": "centre"}
PAPER_TRAINING = PAPER_BACKBONE | {
    "image_size": 224,
    "views": "fresh",
    "epochs": 200,
    "hidden": 2048,
    "lr": 0.1,
    "head_lr_scale": 1.0,
    "lambda": 0.35,
}
"""What the papers' procedures have in common."""
MOST_CELLS = 10_000
SEEDS = (0, 1, 2)


class Patching(NamedTuple):
    share: float = 0.5
    views: int = 1
    third: bool = True
    """Whether it is added to the two plain views, or takes the place of the second."""
    by_attention: bool = False
    """Whether the patches to replace are those with the least attention, or any outside the centre."""


class Settings(BaseModel):
    """What all methods share."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, validate_default=True
    )

    method: str
    """How categories are found: a method's name, or `FILE.py:Class` for your own."""
    preset: Literal["short", "paper"] = "short"
    """Defaults measured for short runs, or the published settings."""
    k: Annotated[int, Field(ge=2, le=limits.CATEGORIES)] | Literal["auto"] = "auto"
    """Number of categories, known ones included."""
    k_estimator: Literal["frozen", "paper"] = "frozen"
    """How K is estimated: by `auto`'s score on the frozen features, or after 30 contrastive epochs as in NC-GCD."""
    epochs: Epochs = 0
    """Passes over the images."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seed of the weights, the batches and the clustering."""
    backbone: str = "dinov2-small"
    """A short name, a timm name, a Hugging Face name or a model folder. `auto` takes several, joined by `+`."""
    weights: str = ""
    """A file for the first backbone: a state dict, or a checkpoint of timm, solo-learn or lightly. Or `random`."""
    image_size: int = Field(224, ge=28, le=1024)
    """Side of a view, in pixels."""
    framing: Framing = "whole"
    """Squeeze the whole image into the view, or crop a square at its centre as the papers do."""
    scaling: Literal["shared", "stretch", "bits"] = "shared"
    """For images of more than 8 bits: one scale for all, each one's own, or a division by 1, 255, 4095 or 65535."""
    views: Annotated[int, Field(ge=1, le=64)] | Literal["fresh"] = 2
    """Cached views per image, the clean one included, or `fresh` for new ones at every step."""
    blocks: int = Field(1, ge=0, le=100)
    """Backbone blocks that train. On cached views, only the class token passes through the trained ones."""
    int8: bool = False
    """On a CPU, run a ViT's frozen blocks in 8-bit integers, which is faster. Fresh views are never run so."""
    device: str = "auto"
    """`auto`, `cpu`, `mps`, `cuda` or `cuda:N`."""
    cache_gb: float = Field(20, ge=0)
    """Disk budget for this run's tokens. Above it, only a head trains."""
    record: Literal["full", "measures", "ends", "final"] = "full"
    """Keep maps and the model, or only measures: each epoch's, those of epoch 0 and the last, or the last alone."""
    map_points: int = Field(10_000, ge=10, le=50_000)
    """Most images drawn on the map. All are scored."""

    _chosen: frozenset[str] = frozenset()

    @classmethod
    def of(cls, values: Values, chosen: Iterable[str]) -> Self:
        settings = cls.model_validate(values)
        settings._chosen = frozenset(chosen)
        return settings

    @classmethod
    def by_name(cls) -> dict[str, FieldInfo]:
        """The fields, under the names that users write."""
        return {info.alias or name: info for name, info in cls.model_fields.items()}

    @property
    def chosen(self) -> frozenset[str]:
        """The settings that the user or the data gave, as against those left at a default."""
        return self._chosen

    def as_dict(self) -> dict[str, Any]:
        """Under the names that users write, as a run stores them."""
        return self.model_dump(mode="json", by_alias=True)

    @property
    def patching(self) -> Patching | None:
        """How SVA's views are made, if there are any."""
        return None

    def idle(self) -> dict[str, str]:
        """The settings that cannot act beside the others, each with the reason."""
        return {}


class TrainedSettings(Settings):
    epochs: Epochs = Field(10, ge=1, description="Passes over the images.")
    frames: int = Field(1, ge=1, le=100)
    """How many maps the player gets of epoch 1. Epoch 2 gets half as many, epoch 3 a third as many, and so on."""
    batch_size: int = Field(128, ge=2, le=65_536)
    """Images per step, each in two views."""
    lr: float = Field(0.02, gt=0)
    """SGD's learning rate, which decays along a cosine."""
    final_lr: Share = 0.001
    """The share of that rate at which the cosine ends."""
    head_lr_scale: float = Field(3.0, gt=0)
    """How many times faster than the backbone everything after it learns."""
    head_only_lr: float = Field(0.5, gt=0)
    """The learning rate when no block of the backbone trains."""
    weight_decay: Share = 5e-5
    """Weight decay."""
    decay_biases: bool = False
    """Decay biases and norms too, and not only matrices."""
    hidden: int = Field(1024, ge=8, le=16_384)
    """Width of the head's hidden layers."""
    lambda_: Share = Field(0.35, alias="lambda")
    """λ, the supervised share of the contrastive and classification losses."""
    tau_supervised: Temperature = 0.07
    """Temperature of the supervised contrastive loss."""
    tau_unsupervised: Temperature = 0.3
    """Temperature of the unsupervised contrastive loss."""


def fill_in(kind: type[Settings], title: str, overrides: Values, suggested: Values, preset: Values) -> Settings:
    """Check the user's settings for the method called `title`, and fill in the rest."""
    values = {**suggested, **preset, **overrides}
    try:
        settings = kind.of(values, chosen=[*suggested, *overrides])
    except ValidationError as error:
        raise GCDError(_explain(error, list(kind.by_name()), title, values)) from error
    if isinstance(settings, TrainedSettings):
        return settings
    return settings.model_copy(update={"epochs": 0, "views": 1, "blocks": min(settings.blocks, 1)})


def parse_assignments(assignments: list[str]) -> dict[str, str]:
    """Turn `NAME=VALUE` arguments into a dictionary. A name may be its symbol, as the pages show it."""
    for assignment in assignments:
        if "=" not in assignment:
            raise GCDError(f"'{assignment}' has no value. Write NAME=VALUE, such as alpha=0.8.")
    spelled = {symbol: name for name, symbol in SYMBOLS.items()}
    pairs = ([part.strip() for part in text.split("=", 1)] for text in assignments)
    return {spelled.get(name, name): value for name, value in pairs}


def _explain(error: ValidationError, names: list[str], title: str, values: Values) -> str:
    fault = error.errors()[0]
    if not fault["loc"]:
        return f"{title} refuses these settings: {fault['msg']}."
    name = str(fault["loc"][0])
    if fault["type"] == "missing":
        return f"{title} has no default for {name}. Give it a value with {option(name)}."
    if fault["type"] == "extra_forbidden":
        close = difflib.get_close_matches(name, names, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Its settings are: {', '.join(names)}."
        return f"{title} has no setting '{name}'. {hint}"
    demands = (each["msg"].removeprefix("Input should be ") for each in error.errors() if each["loc"][0] == name)
    return f"{name}={values.get(name, fault['input'])} is not allowed: it must be {', or '.join(demands)}."


def parse_grid(lines: list[str]) -> dict[str, list[str]]:
    """`NAME=A,B,C` lines. Lines for one setting add up, and 0.5 and 0.50 are one value."""
    axes: dict[str, list[str]] = {}
    for line in lines:
        ((name, text),) = parse_assignments([line]).items()
        axes.setdefault(name, []).extend(_values(name, text))
    return {name: list({_number_or_text(text): text for text in values}.values()) for name, values in axes.items()}


def _values(name: str, text: str) -> list[str]:
    """Commas part them. So do spaces and semicolons, but not within a value that may be a path or a name."""
    parts = [part for part in re.split(r"[\s;,]+", text) if part]
    if not all(isinstance(_number_or_text(part), float) or part.isalpha() for part in parts):
        return [value.strip() for value in text.split(",") if value.strip()]
    if re.search(r"\d,\d", text) and re.search(r"\d[\s;]+\d", text):
        raise GCDError(f"In {name}={text}, a comma may be a decimal point. Write {name}=0.5,0.8,1, with points.")
    return parts


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def expand_grid(axes: Mapping[str, Sequence[Any]], seeds: Sequence[Any], overrides: Values) -> list[dict[str, Any]]:
    """Every combination of values. The seed varies slowest, so that a half-done sweep covers the grid."""
    axes = {"seed": seeds, **axes}
    if not 0 < math.prod(map(len, axes.values())) <= MOST_CELLS:
        raise GCDError(f"A sweep needs from 1 to {MOST_CELLS:,} cells. Check {option('grid')} and {option('seeds')}.")
    points = itertools.product(*axes.values())
    return [{"record": "measures", **overrides, **dict(zip(axes, point, strict=True))} for point in points]
