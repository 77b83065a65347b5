"""A method with its settings: all that decides a run, apart from the data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from gcd_core.data.dataset import Dataset
from gcd_core.errors import GCDError, option
from gcd_core.learn.backbone.choice import choices
from gcd_core.learn.encoders import Encoder
from gcd_core.learn.methods import registry
from gcd_core.learn.methods.base import Method, Task
from gcd_core.settings import catalogue, presets, stored
from gcd_core.settings.catalogue import MethodInfo
from gcd_core.settings.schema import Settings


@dataclass(frozen=True)
class Recipe:
    method: type[Method]
    settings: Settings
    notes: tuple[str, ...] = ()
    """What was asked for and has no effect."""

    @property
    def outside_methods(self) -> dict[str, MethodInfo]:
        """What a run or sweep must store to show a method that is not ours without importing it."""
        name = self.settings.method
        return {} if name in registry.BUILT_IN else {name: registry.describe(name, self.method)}

    def check(self, dataset: Dataset) -> None:
        if self.method.needs_labels:
            dataset.require_some_labels(registry.title(self.method))
        dataset.check(self.settings.k)

    def using(self, settings: Settings) -> "Recipe":
        return replace(self, settings=settings)

    def build_on(self, encoder: Encoder, k: int, others: tuple[np.ndarray, ...] = ()) -> Method:
        """A new model for a started encoder's features, on its device."""
        task = Task(encoder.data.labels, k, encoder.frozen.shape[1], bool(encoder.tuned()), others)
        return self.build(task).to(encoder.device)

    def build(self, task: Task) -> Method:
        """A new model on the CPU, whose weights depend on the seed alone."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.settings.seed)
            return self.method(task, self.settings).eval()


def resolve(overrides: Mapping[str, Any], suggested: Mapping[str, Any] | None = None) -> Recipe:
    """Check the user's settings and fill in the rest. `suggested` holds what the data implies, such as K."""
    name, method = registry.find(overrides.get("method", catalogue.DEFAULT_METHOD))
    overrides, title, notes = {**overrides, "method": name}, registry.title(method), []
    if overrides.get("preset") == "paper" and not method.paper:
        del overrides["preset"]
        notes.append(
            f"{title} has no published settings, so the paper preset was not used. "
            f"It applies to the papers' methods, such as {option('method', 'ncgcd')}."
        )
    preset = method.paper if overrides.get("preset") == "paper" else {}
    if overrides.get("weights") and "backbone" not in overrides:  # The file stands in for every download.
        preset = {"backbone": Settings.by_name()["backbone"].default, **preset}
    settings = presets.fill_in(method.Settings, title, overrides, suggested or {}, preset)
    if len(choices(settings)) > 1 and not method.many_backbones:
        raise GCDError(f"{title} uses one backbone. Name one, or use {option('method', 'auto')}.")
    return Recipe(method, settings, tuple(notes))


def of_run(settings: Mapping[str, Any], reference: object = None) -> Recipe:
    """The recipe that a run stored. A method that is not installed must be named again, in `reference`."""
    name = settings["method"]
    if reference is not None:
        given, method = registry.find(reference)
        if given.rpartition(":")[2] != name.rpartition(":")[2]:
            raise GCDError(f"The run was trained with {name}, not {given}. Give {option('method')} that one.")
    elif name in catalogue.installed():
        method = registry.installed(name)
    else:
        raise GCDError(
            f"The run was trained with {name}, which is not installed, and a run never loads code by itself. "
            f"Name that method's file and class with {option('method')}."
        )
    fields = method.Settings.by_name()
    values = {name: value for name, value in {**stored.BEFORE, **settings}.items() if name in fields}
    return Recipe(method, presets.fill_in(method.Settings, registry.title(method), values, {}, {}))
