"""The command line that would make a run, for jobs and for showing to users."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gcd_core.data.source import Source
from gcd_core.errors import FLAGS
from gcd_core.settings import stored
from gcd_core.settings.catalogue import MethodInfo


def arguments(verb: str, source: Source, overrides: Mapping[str, Any], out: Path | str, *more: str) -> list[str]:
    flags = [f"--{name.replace('_', '-')}={overrides[name]}" for name in FLAGS if name in overrides]
    others = [f"--set={name}={value}" for name, value in overrides.items() if name not in FLAGS]
    return [verb, *source.arguments(), f"--out={out}", *flags, *others, *more]


def departures(settings: Mapping[str, Any], method: MethodInfo) -> dict[str, Any]:
    """The stored settings that differ from their method's defaults, and those that the data may imply."""
    paper = settings["preset"] == "paper" and bool(method.paper)
    defaults = method.defaults | (method.paper if paper else {})
    values = {name: value for name, value in stored.BEFORE.items() if name in defaults} | dict(settings)
    changed = {name: value for name, value in values.items() if defaults.get(name) != value}
    for name in ("method", "device") if paper else ("method", "device", "preset"):
        changed.pop(name, None)
    return {"method": method.reference, "k": settings["k"], "image_size": settings["image_size"], **changed}


def shown(words: Sequence[str]) -> str:
    """As one would type it."""
    split = (word.split("=", 1) if word.startswith("--") and "=-" not in word else [word] for word in words)
    parts = ["gcd-explorer", *(part for parts in split for part in parts)]
    return " ".join(map(_for_windows, parts)) if sys.platform == "win32" else shlex.join(parts)


def _for_windows(word: str) -> str:
    """cmd.exe passes single quotes on. Inside double ones, backslashes are doubled where a quote follows."""
    if re.fullmatch(r"[\w./\\:+=-]+", word):
        return word
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'
