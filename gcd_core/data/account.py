"""An account of every input that adds up: what was found is used, or left out for a reason."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from pydantic import BaseModel

from gcd_core.support.text import counted

_REASONS_SHOWN = 6
_PLURALS = {"box": "boxes"}


class Count(BaseModel):
    input: str
    unit: str
    """A file, a row, a box or an image."""
    found: int
    used: int
    left_out: dict[str, int]
    """By reason, the commonest first."""

    def sentence(self) -> str:
        found = counted(self.found, self.unit, _PLURALS.get(self.unit, f"{self.unit}s"))
        if not self.left_out:
            return f"{self.input}: {found} found and used."
        reasons = [f"{reason} ({count:,})" for reason, count in self.left_out.items()]
        if rest := sum(list(self.left_out.values())[_REASONS_SHOWN:]):
            reasons[_REASONS_SHOWN:] = [f"other reasons ({rest:,})"]
        totals = f"{found} found, {self.used:,} used, {self.found - self.used:,} left out"
        return f"{self.input}: {totals}: {'; '.join(reasons)}."


@dataclass
class Ledger:
    """The count of one input while it is being read."""

    input: str
    unit: str
    found: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    names: list[str] = field(default_factory=list)
    """For each of the others, the image, frame or box that it belongs to. It is used if that is."""

    @classmethod
    def of(cls, input: str, unit: str, names: Iterable[str], left_out: Iterable[str] = ()) -> Self:
        kept, reasons = list(names), Counter(left_out)
        return cls(input, unit, len(kept) + reasons.total(), reasons, kept)

    def below(self, folder: str) -> Self:
        return replace(self, names=[folder + name for name in self.names])

    def closed(self, used: Container[str], reasons: Mapping[str, str]) -> Count:
        """`reasons` says by name why an image, a frame or a box is not among the `used`."""
        lost = [name for name in self.names if name not in used]
        why = ("its image was left out" if self.unit == "row" else reasons[name] for name in lost)
        left_out = dict((self.left_out + Counter(why)).most_common())
        return Count(
            input=self.input, unit=self.unit, found=self.found, used=len(self.names) - len(lost), left_out=left_out
        )
