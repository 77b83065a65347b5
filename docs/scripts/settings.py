"""The reference of the settings, from the methods' files."""

from typing import Any, Literal, get_args, get_origin

from gcd_core.learn.registry import BUILT_IN
from gcd_core.settings import catalogue
from gcd_core.settings.schema import TrainedSettings

_INTRODUCTION = """# Settings

Give a setting as `--set NAME=VALUE` on the command line, or as a keyword argument of `discover`. The
[glossary](../glossary.md) explains the terms.

A setting starts at the method's default. The data can override it, as when a benchmark gives K. The preset overrides
both, and your value overrides all. A run stores the result, so a later change of a default does not affect that run.

The defaults were chosen for short runs on cached views. `--preset paper` gives the published settings, and the column
*Paper* shows them where they differ. The papers vary `epsilon`, `delta`, and CMS's `lr` and `tau_unsupervised` by data
set, and the preset has their values for CUB. The default method, `auto`, has no paper.
"""


def page() -> str:
    """One table for each set of methods that share settings. ClearGCD's α is not NC-GCD's, so it has its own row."""
    sharing: dict[tuple[str, str], list[str]] = {}
    for name, method in BUILT_IN.items():
        for setting, field in method.Settings.by_name().items():
            sharing.setdefault((setting, field.description or ""), []).append(name)
    tables: dict[tuple[str, ...], list[str]] = {}
    for (setting, _), methods in sharing.items():
        tables.setdefault(tuple(methods), []).append(_row(setting, methods))
    parts = [_INTRODUCTION]
    for methods_, rows in tables.items():
        parts.append(
            "\n".join(
                [f"## {_heading(methods_)}", "", "| Name | Meaning | Default | Paper |", "|---|---|---|---|", *rows, ""]
            )
        )
    return "\n".join(parts)


def _heading(methods: tuple[str, ...]) -> str:
    trained = tuple(name for name, method in BUILT_IN.items() if issubclass(method.Settings, TrainedSettings))
    return {tuple(BUILT_IN): "All methods", trained: "All trained methods"}.get(methods) or _listed(methods)


def _row(setting: str, methods: list[str]) -> str:
    fields = {name: BUILT_IN[name].Settings.by_name()[setting] for name in methods}
    defaults = {name: field.default for name, field in fields.items()}
    if setting == "method":
        defaults = dict.fromkeys(methods, catalogue.DEFAULT_METHOD)
    paper = {name: BUILT_IN[name].paper.get(setting, defaults[name]) for name in methods if BUILT_IN[name].paper}
    published = _values(paper) if any(paper[name] != defaults[name] for name in paper) else ""
    field = fields[methods[0]]
    choices = f" One of {_listed(get_args(field.annotation))}." if get_origin(field.annotation) is Literal else ""
    return f"| `{setting}` | {field.description}{choices} | {_values(defaults)} | {published} |"


def _values(of_method: dict[str, Any]) -> str:
    """The commonest value, then the others with their methods."""
    methods: dict[str, list[str]] = {}
    for name, value in of_method.items():
        methods.setdefault(f"{value:g}" if isinstance(value, float) else str(value).lower(), []).append(name)
    usual, *others = sorted(methods, key=lambda text: -len(methods[text]))
    return "; ".join([usual, *(f"{_listed(methods[text])}: {text}" for text in others)])


def _listed(names: Any) -> str:
    return ", ".join(f"`{name}`" for name in names)
