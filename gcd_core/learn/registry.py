"""Find a method (ours, an installed one, or the user's file or class), and resolve its settings into a `Recipe`."""

import importlib.util
import inspect
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from gcd_core.data.dataset import Dataset
from gcd_core.errors import GCDError, explaining, first_line, option
from gcd_core.learn.backbone.loading import choices
from gcd_core.learn.encoders import Encoder
from gcd_core.learn.methods.auto import Auto
from gcd_core.learn.methods.base import Method, Task
from gcd_core.learn.methods.cleargcd import ClearGCD
from gcd_core.learn.methods.cms import CMS
from gcd_core.learn.methods.frozen import KMeans, SemiSupervisedKMeans
from gcd_core.learn.methods.legogcd import LegoGCD
from gcd_core.learn.methods.ncgcd import NCGCD
from gcd_core.learn.methods.selex import SelEx
from gcd_core.learn.methods.simgcd import SimGCD
from gcd_core.settings import catalogue, schema, stored
from gcd_core.settings.schema import Settings
from gcd_core.support.files import INSTALLED_ONLY_VARIABLE, digest

BUILT_IN: dict[str, type[Method]] = {
    "kmeans": KMeans,
    "ss-kmeans": SemiSupervisedKMeans,
    "cms": CMS,
    "ncgcd": NCGCD,
    "simgcd": SimGCD,
    "legogcd": LegoGCD,
    "cleargcd": ClearGCD,
    "selex": SelEx,
    "auto": Auto,
}


def find(reference: object) -> tuple[str, type[Method]]:
    """The name that a run stores, and the class. Only what the user has just given may come here."""
    if isinstance(reference, str) and (reference in BUILT_IN or reference in catalogue.plug_ins()):
        return reference, installed(reference)
    if isinstance(reference, str | os.PathLike):
        method = _checked(_from_file(os.fspath(reference)), reference)
    else:
        method = _checked(reference, reference)
    ours = [name for name, other in BUILT_IN.items() if other is method]
    return (ours[0] if ours else f"{Path(_home(method)).name}:{method.__name__}"), method


def installed(name: str) -> type[Method]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    with explaining(f"The method '{name}' could not be loaded", "Install it again.", ImportError, AttributeError):
        return _checked(catalogue.plug_ins()[name].load(), name)


def describe(name: str, method: type[Method]) -> catalogue.MethodInfo:
    fields = method.Settings.by_name()
    plain = (str, int, float, bool)
    return catalogue.MethodInfo(
        title=title_of(method),
        reference=f"{_home(method)}:{method.__name__}" if ":" in name else name,
        code="" if name in BUILT_IN else _code_digest(method),
        defaults={name: field.default for name, field in fields.items() if isinstance(field.default, plain)},
        paper=method.paper,
        meanings={name: field.description or "" for name, field in fields.items()},
    )


def title_of(method: type[Method]) -> str:
    """A subclass does not inherit the title, or it would pass for its parent."""
    return str(vars(method).get("title", method.__name__))


def _from_file(reference: str) -> object:
    file, _, class_name = reference.rpartition(":")
    if not file.endswith(".py"):
        choices = ", ".join(catalogue.installed())
        raise GCDError(f"'{reference}' is not a method. Choose one of: {choices}; or name your own as FILE.py:Class.")
    if os.environ.get(INSTALLED_ONLY_VARIABLE):
        raise GCDError("The app runs installed methods only. Train a method in a file from the command line.")
    path = Path(file).expanduser().absolute()
    if not path.is_file():
        raise GCDError(f"There is no file at {path}. Check the path of the method.")
    source = path.read_bytes()
    module_name = f"gcd_method_{digest(str(path), source)}"
    if module_name not in sys.modules:
        spec = importlib.util.spec_from_file_location(module_name, path)
        assert spec is not None
        sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
        sys.path.insert(0, str(path.parent))  # As for a script, so that it may import the files beside it.
        try:
            exec(compile(source, path, "exec"), vars(module))  # Not from bytecode, which can miss a quick edit.
        except Exception as error:  # Whatever the user's code raises.
            del sys.modules[module_name]
            raise GCDError(
                f"{path} could not be imported ({type(error).__name__}: {first_line(error)}). "
                "Run it with python to see the whole fault."
            ) from error
        finally:
            sys.path.remove(str(path.parent))
    if not hasattr(sys.modules[module_name], class_name):
        raise GCDError(f"{path} has no class named '{class_name}'. Check the name after the colon.")
    return getattr(sys.modules[module_name], class_name)


def _checked(method: object, reference: object) -> type[Method]:
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise GCDError(f"{reference} is not a method. Give a subclass of gcd_core.methods.Method, not an instance.")
    if not issubclass(method.Settings, Settings):
        raise GCDError(f"{method.__name__}.Settings must extend its parent's, as in `class Settings(Method.Settings)`.")
    return method


def _home(method: type[Method]) -> str:
    """The file that defines a class; in a notebook there is none."""
    return str(getattr(sys.modules.get(method.__module__), "__file__", None) or method.__module__)


def _code_digest(method: type[Method]) -> str:
    """Of the method's file. A script or notebook holds much else, so there it is of the class's own functions."""
    if method.__module__ != "__main__" and Path(_home(method)).is_file():
        return digest(Path(_home(method)).read_bytes())
    sources = []
    for function in filter(inspect.isfunction, vars(method).values()):
        with suppress(OSError):
            sources.append(inspect.getsource(function))
    return digest(*sources)


@dataclass(frozen=True)
class Recipe:
    method: type[Method]
    settings: Settings
    notes: tuple[str, ...] = ()
    """What was asked for and has no effect."""

    @property
    def outside_methods(self) -> dict[str, catalogue.MethodInfo]:
        """What a run or sweep must store to show a method that is not ours without importing it."""
        name = self.settings.method
        return {} if name in BUILT_IN else {name: describe(name, self.method)}

    def check(self, dataset: Dataset) -> None:
        if self.method.needs_labels:
            dataset.require_some_labels(title_of(self.method))
        dataset.check(self.settings.k)

    def using(self, settings: Settings) -> "Recipe":
        return replace(self, settings=settings)

    def build_on(self, encoder: Encoder, k: int) -> Method:
        """A new model for a started encoder's features, on its device."""
        return self.build(encoder.task(k)).to(encoder.device)

    def build(self, task: Task) -> Method:
        """A new model on the CPU, whose weights depend on the seed alone."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.settings.seed)
            return self.method(task, self.settings).eval()


def resolve(overrides: Mapping[str, Any], suggested: Mapping[str, Any] | None = None) -> Recipe:
    """Check the user's settings and fill in the rest. `suggested` holds what the data implies, such as K."""
    name, method = find(overrides.get("method", catalogue.DEFAULT_METHOD))
    overrides, title, notes = {**overrides, "method": name}, title_of(method), []
    if overrides.get("preset") == "paper" and not method.paper:
        del overrides["preset"]
        notes.append(
            f"{title} has no published settings, so the paper preset was not used. "
            f"It applies to the papers' methods, such as {option('method', 'ncgcd')}."
        )
    preset = method.paper if overrides.get("preset") == "paper" else {}
    if overrides.get("weights") and "backbone" not in overrides:  # The file stands in for every download.
        preset = {"backbone": Settings.by_name()["backbone"].default, **preset}
    settings = schema.fill_in(method.Settings, title, overrides, suggested or {}, preset)
    if len(choices(settings)) > 1 and not method.many_backbones:
        raise GCDError(f"{title} uses one backbone. Name one, or use {option('method', 'auto')}.")
    if not settings.epochs and (unused := sorted(settings.idle().keys() & overrides.keys())):
        notes.append(
            f"Nothing trains, so these have no effect: {', '.join(unused)}. Add {option('epochs', 10)} to train."
        )
    return Recipe(method, settings, tuple(notes))


def of_run(settings: Mapping[str, Any], reference: object = None) -> Recipe:
    """The recipe that a run stored. A method that is not installed must be named again, in `reference`."""
    name = settings["method"]
    if reference is not None:
        given, method = find(reference)
        if given.rpartition(":")[2] != name.rpartition(":")[2]:
            raise GCDError(f"The run was trained with {name}, not {given}. Give {option('method')} that one.")
    elif name in catalogue.installed():
        method = installed(name)
    else:
        raise GCDError(
            f"The run was trained with {name}, which is not installed, and a run never loads code by itself. "
            f"Name that method's file and class with {option('method')}."
        )
    fields = method.Settings.by_name()
    values = {name: value for name, value in {**stored.BEFORE, **settings}.items() if name in fields}
    return Recipe(method, schema.fill_in(method.Settings, title_of(method), values, {}, {}))
