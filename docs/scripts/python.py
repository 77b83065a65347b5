"""The reference of the Python names, from their signatures and docstrings."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from numpydoc.docscrape import NumpyDocString

import gcd_core
from gcd_core import methods

_INTRODUCTION = """# Python

These names are the public interface, and every other name is internal. [Use it from Python](../how-to/python.md) shows
how they work together, and the [glossary](../glossary.md) explains the terms.

The examples assume the following names, and those of the module that they describe.

```python
import numpy as np
import torch

features = np.repeat(np.eye(3, 16), 20, axis=0) + np.random.default_rng(0).normal(0, 0.1, (60, 16))
labels = ["cat"] * 3 + [None] * 17 + ["dog"] * 3 + [None] * 37
```
"""
_MEMBERS = {
    "Run": "predictions",
    "Model": "predict embed",
    "Discoverer": "fit fit_predict predict cut",
    "Review": "ask answer not_sure exclude rename merge split cut refine undo redo spot_check accuracy unfound counts "
    "counts_by near_misses disputes export locate",
    "Method": "embed losses augment observe refresh read_out probabilities",
}
_MODULES = {"gcd_core": gcd_core, "gcd_core.methods": methods}


def public() -> Iterator[tuple[str, str, Any]]:
    """Each public function, class and method, with its module's name and its own. Functions come first."""
    for module_name, module in _MODULES.items():
        for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
            yield module_name, name, getattr(module, name)
            for member in _MEMBERS.get(name, "").split():
                yield module_name, f"{name}.{member}", getattr(getattr(module, name), member)


def page() -> str:
    parts, last = [_INTRODUCTION.strip()], ""
    for module, name, thing in public():
        if module != last:
            parts.append(f"## {module}")
        last = module
        parts.append(f"{'####' if '.' in name else '###'} {name}")
        if inspect.isfunction(thing) or name in ("Review", "Discoverer"):
            call = textwrap.fill(name + _signature(thing), 70, subsequent_indent="    ")
            parts.append(f"```text\n{call}\n```")
        parts += _paragraphs(NumpyDocString(inspect.cleandoc(thing.__doc__)))
    text = "\n\n".join(parts) + "\n"
    return re.sub(r"docs/([\w/-]+\.md)", r"[\1](../\1)", text)


def _signature(thing: Any) -> str:
    """Without the annotations, since the docstring gives each type in words."""
    parameters = [
        each.replace(annotation=each.empty, default=... if inspect.isfunction(each.default) else each.default)
        for name, each in inspect.signature(thing).parameters.items()
        if name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def _paragraphs(doc: NumpyDocString) -> Iterator[str]:
    yield from ("\n".join(doc[part]) for part in ("Summary", "Extended Summary") if doc[part])
    for heading in ("Parameters", "Attributes", "Returns"):
        if doc[heading]:
            yield f"**{heading}**"
            yield "\n".join(_entry(each.name, each.type, " ".join(each.desc)) for each in doc[heading])
    if doc["Examples"]:
        yield "\n".join(["```pycon", *doc["Examples"], "```"])


def _entry(names: str, kind: str, meaning: str) -> str:
    named = ", ".join(f"`{name}`" for name in names.split(", ") if name)
    head = f"{named} ({kind})" if named and kind else named or kind
    return f"- {head}: {meaning}" if meaning else f"- {head}"
