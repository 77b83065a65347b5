"""Settings as a run stored them. It keeps those, whatever is added later and whichever defaults change.

A command repeats a stored run if they agree on every setting that either of them chose.
"""

from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from gcd_core.settings.schema import Settings
from gcd_core.support.files import read_json

RETIRED = ("novelty", "diffusion")
"""Settings that stored runs have, and no method has any more."""

BEFORE: dict[str, Any] = {
    "framing": "centre",
    "scaling": "bits",
    "duplicates": False,
    "least_steps": 1,
    "int8": False,
    "most_steps": 1_000_000,
    "frames": 1,
    "preview": False,
    "final_lr": 0.001,
    "decay_biases": False,
    "centred": False,
    "patched_view": "second",
    "balancing": False,
    "mask": "centre",
    "frozen_share": 0.5,
}
"""For each setting added since format 1, the value that behaves as the runs that lack it did."""


def difference(stored: Mapping[str, Any], chosen: Collection[str] | None, wanted: Settings) -> str | None:
    """How a stored run is not the one wanted, such as "alpha was 0.8". `chosen` is None in format 1."""
    if chosen is None:
        defaults = format_1_defaults(stored["method"], stored.get("preset", "short"))
        chosen = [name for name, value in stored.items() if defaults.get(name) != value]
    compared = {"method", "preset", "seed", *chosen, *wanted.chosen} - {"device", "preview"}
    if stored["method"] == "auto":  # No preset has an effect on it, though format 1 stored one.
        compared.remove("preset")
    had = {name: field.default for name, field in wanted.by_name().items()} | BEFORE | dict(stored)
    for name, value in wanted.as_dict().items():
        if name in compared and had[name] != value:
            return f"{name} was {had[name]}"
    return None


def kept(stored: Mapping[str, Any], wanted: Settings) -> Settings:
    """The settings with which a stored run goes on. Only the device is the new command's."""
    values = wanted.as_dict()
    values |= {name: value for name, value in {**BEFORE, **stored}.items() if name in values and name != "device"}
    return type(wanted).of(values, wanted.chosen)


@cache
def format_1_defaults(method: str, preset: str) -> Mapping[str, Any]:
    """Format 1 did not record which settings were chosen, so its defaults are kept to tell."""
    return read_json(Path(__file__).with_name("format-1.json")).get(f"{method} {preset}", {})
