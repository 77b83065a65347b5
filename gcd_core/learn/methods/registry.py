"""Find a method: one of ours, one that a package installed, or one in a file or class that the user names."""

import importlib.util
import inspect
import os
import sys
from contextlib import suppress
from pathlib import Path

from gcd_core.errors import GCDError, explaining, first_line
from gcd_core.learn.methods.auto import Auto
from gcd_core.learn.methods.base import Method
from gcd_core.learn.methods.cleargcd import ClearGCD
from gcd_core.learn.methods.cms import CMS
from gcd_core.learn.methods.frozen import KMeans, SemiSupervisedKMeans
from gcd_core.learn.methods.legogcd import LegoGCD
from gcd_core.learn.methods.ncgcd import NCGCD
from gcd_core.learn.methods.simgcd import SimGCD
from gcd_core.settings import catalogue
from gcd_core.settings.catalogue import MethodInfo
from gcd_core.settings.schema import Settings
from gcd_core.support.access import INSTALLED_ONLY_VARIABLE
from gcd_core.support.files import digest

BUILT_IN: dict[str, type[Method]] = {
    "kmeans": KMeans,
    "ss-kmeans": SemiSupervisedKMeans,
    "cms": CMS,
    "ncgcd": NCGCD,
    "simgcd": SimGCD,
    "legogcd": LegoGCD,
    "cleargcd": ClearGCD,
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


def describe(name: str, method: type[Method]) -> MethodInfo:
    fields = method.Settings.by_name()
    plain = (str, int, float, bool)
    return MethodInfo(
        title=title(method),
        reference=f"{_home(method)}:{method.__name__}" if ":" in name else name,
        code="" if name in BUILT_IN else _code_digest(method),
        defaults={name: field.default for name, field in fields.items() if isinstance(field.default, plain)},
        paper=method.paper,
        meanings={name: field.description or "" for name, field in fields.items()},
    )


def title(method: type[Method]) -> str:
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
