"""Choose a collection's channels and its scale of brightness, and say what they are."""

from collections.abc import Sequence

from gcd_core.data.dataset import Listing
from gcd_core.data.planes import Rendering
from gcd_core.data.reading import listed
from gcd_core.errors import GCDError, option
from gcd_core.support.labels import folded


def choose_rendering(listing: Listing, given: Sequence[str]) -> None:
    """`given` are the channels that the user chose."""
    spans = [item.span for item in listing.items if item.span is not None]
    layouts = {(len(span.low), span.names) for span in spans if len(span.low) > 1 and not span.is_colour}
    count, names = max(layouts, default=(3, ("red", "green", "blue")))
    if given and any(item.vectors is not None for item in listing.items):
        raise GCDError(f"{option('channels')} is for images, and these are feature vectors. Leave it out.")
    words = [word.strip() for each in given for word in each.split(",") if word.strip()]
    channels = tuple(dict.fromkeys(_number(word, count, names) for word in words))
    listing.rendering = Rendering.fit(spans, channels)
    if layouts or channels:
        titles = [names[at] if names else str(at + 1) for at in channels or range(count)]
        listing.account.append(f"Channels: {len(titles)} of {count} are used: {listed(titles, 12)}.")
    if len({number for number, _ in layouts}) > 1 or len({own for _, own in layouts if own}) > 1:
        listing.warnings.append(
            "The images differ in the number or the names of their channels, which are matched by position. "
            f"Choose those that they share with {option('channels')}, or sort each kind in a run of its own."
        )


def _number(word: str, count: int, names: Sequence[str]) -> int:
    """Counted from 0."""
    if word.isdecimal() and 1 <= int(word) <= count:
        return int(word) - 1
    if folded(word) in (spellings := list(map(folded, names))):
        return spellings.index(folded(word))
    named = f", or one of {listed(list(names), 12)}" if names else ""
    raise GCDError(f"{option('channels')} has '{word}', and the images have no such channel. Give 1 to {count}{named}.")
