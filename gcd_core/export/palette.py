"""Okabe and Ito's and Paul Tol's colours, which are safe for colour-blind readers."""

import pandas as pd

PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933", "#882255", "#44AA99")
INK, GREY, GRID = "#1C2530", "#C5CBD3", "#E8EBEF"
_OF_REST = {"(other categories)": "#66707C", "(empty frames)": GREY}


def shade(index: int) -> str:
    """Past its ten colours, the palette repeats lighter and then darker."""
    level, amount = [(0, 0), (255, 0.4), (0, 0.35)][index // len(PALETTE) % 3]
    channels = bytes.fromhex(PALETTE[index % len(PALETTE)][1:])
    return "#" + bytes(round(each + (level - each) * amount) for each in channels).hex().upper()


def chart_colours(counts: pd.DataFrame) -> list[str]:
    """For the columns of `counts.for_chart`."""
    return [_OF_REST.get(name, PALETTE[at % len(PALETTE)]) for at, name in enumerate(counts)]
