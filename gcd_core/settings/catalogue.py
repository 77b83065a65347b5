"""What can be said of a method without importing it, and so without torch.

`methods.json` is generated from our methods' files by `make generated`. A run or sweep stores the entry of any other.
"""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gcd_core.support.files import read_json

DEFAULT_METHOD = "auto"
ENTRY_POINTS = "gcd_explorer.methods"
FILE = Path(__file__).with_name("methods.json")


class MethodInfo(BaseModel):
    title: str
    reference: str
    """How a user names it. This is only ever shown: a reference that was read from disk is never imported."""
    code: str = ""
    """A digest of the source of a method that is not ours."""
    defaults: dict[str, Any] = {}
    paper: dict[str, Any] = {}
    meanings: dict[str, str] = {}


@cache
def built_in() -> dict[str, MethodInfo]:
    return {name: MethodInfo(**entry) for name, entry in read_json(FILE).items()}


def plug_ins() -> dict[str, EntryPoint]:
    """The methods that other installed packages offer. None can take the place of one of ours."""
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS) if entry.name not in built_in()}


def installed() -> list[str]:
    return [*built_in(), *sorted(plug_ins())]


def info(method: str, stored: Mapping[str, MethodInfo] | None = None) -> MethodInfo:
    known = {**(stored or {}), **built_in()}
    return known.get(method) or MethodInfo(title=method, reference=method)
