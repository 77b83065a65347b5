"""Okabe and Ito's and Paul Tol's colours, which are safe for colour-blind readers."""

import pandas as pd

PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933", "#882255", "#44AA99")
INK, GREY, GRID = "#1C2530", "#C5CBD3", "#E8EBEF"
_ON_DARK = {"#FFFFFF": "#14181E", INK: "#E6EAF0", GREY: "#66707C", GRID: "#2A313B", "#66707C": "#A5AFBC"}
_OF_REST = {"(other categories)": "#66707C", "(empty frames)": GREY}


def shade(index: int) -> str:
    """Past its ten colours, the palette repeats lighter and then darker."""
    level, amount = [(0, 0), (255, 0.4), (0, 0.35)][index // len(PALETTE) % 3]
    return blended(PALETTE[index % len(PALETTE)], level, amount)


def on_dark(colour: str) -> str:
    """The colour that stands for this one on a dark page."""
    return _ON_DARK.get(colour.upper()) or blended(colour, 255, 0.28)


def for_browser() -> dict[str, dict[str, str | list[str]]]:
    """The data's colours in each scheme, as web/shared/theme.js takes them."""
    named = {"grey": GREY, "faded": GRID, "known": PALETTE[0], "novel": PALETTE[1]}
    dark = {name: on_dark(colour) for name, colour in named.items()}
    return {"light": {"palette": list(PALETTE), **named}, "dark": {"palette": list(map(on_dark, PALETTE)), **dark}}


def blended(colour: str, level: int, amount: float) -> str:
    """A colour, such as "#0072B2", moved some of the way to a grey level from 0 to 255."""
    channels = bytes.fromhex(colour[1:])
    return "#" + bytes(round(each + (level - each) * amount) for each in channels).hex().upper()


def chart_colours(counts: pd.DataFrame) -> list[str]:
    """For the columns of `counts.for_chart`."""
    return [_OF_REST.get(name, PALETTE[at % len(PALETTE)]) for at, name in enumerate(counts)]
