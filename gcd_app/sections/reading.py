"""Show how the labels were read, and let the user read them otherwise."""

import base64
from typing import Any

import streamlit as st

from gcd_app import controls
from gcd_app.text import plain
from gcd_core.data.reading import Reading
from gcd_core.export.blocks import Tile, as_html

_PANEL = "How to read the labels and images"
_FIELDS = {
    "--image-column": "Image column",
    "--label-column": "Label column",
    "--encoding": "Encoding",
    "--table-folder": "Folder in the table's paths",
    "--class-level": "Folder level of the classes",
    "--unlabelled": "Names that mean no label",
    "--as-class": "Placeholders that are classes",
    "--channels": "Channels",
}
_OTHER_FIELDS = {
    "--boxes": "Boxes on this computer",
    "--box-threshold": "Least confidence of a box",
    "--confounder": "A column for the categories to ignore",
}
_COLUMN = "A heading, or a position counted from 1."


def choices(by_table: bool) -> Reading:
    """Every field may stay empty. Without a table, the columns are those of a Parquet file or a metadata table."""
    encoding, folders = "", ""
    with controls.panel(_PANEL, [flag.removeprefix("--") for flag in _FIELDS]):
        with st.container(horizontal=True):
            image, label = (_text(flag, "Find it", _COLUMN) for flag in ("--image-column", "--label-column"))
        with st.container(horizontal=True):
            if by_table:
                encoding = _text("--encoding", "Detect it", "Such as cp1252, mac-roman or cp932.")
                folders = _text("--table-folder", "Find it", "With `train`, rows for `test/` are passed over.")
            level = controls.optional_number(
                _FIELDS["--class-level"],
                "class-level",
                range(-99, 100),
                placeholder="Find it",
                help="1 is the outermost folder, -1 the innermost, and 0 none.",
            )
        with st.container(horizontal=True):
            unlabelled = _text("--unlabelled", "other, inbox", "Labels or folders, with commas between.")
            as_class = _text("--as-class", "unknown", "Names such as `unknown` or `NA` otherwise mean no label.")
        channels = _text("--channels", "All of them", "For microscopy: names or numbers from 1, with commas between.")
    return Reading(
        image_column=image or None,
        label_column=label or None,
        encoding=encoding or None,
        table_folder=_several(folders),
        class_level=level,
        unlabelled=_several(unlabelled),
        as_class=_several(as_class),
        channels=_several(channels),
    )


def report(plan: dict[str, Any]) -> None:
    for warning in plan["warnings"]:
        st.warning(plain(in_the_forms_words(warning)))
    st.markdown("\n".join(f"- {plain(in_the_forms_words(line))}" for line in plan["reading"]))
    if plan["previews"]:
        previews = (Tile(base64.b64decode(webp), name, label or "no label") for webp, name, label in plan["previews"])
        st.html(as_html(previews))
        st.caption(f"A few images with the labels that they got. If any is wrong, open *{_PANEL}* and check again.")


def in_the_forms_words(message: str) -> str:
    """A job names flags, where this page has fields."""
    for flag, field in (_FIELDS | _OTHER_FIELDS).items():
        message = message.replace(f"{flag}=", f"{flag} ").replace(flag, f"“{field}”")
    return message


def _text(flag: str, placeholder: str, explanation: str) -> str:
    return controls.text(_FIELDS[flag], flag.removeprefix("--"), placeholder=placeholder, help=explanation)


def _several(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(",") if part.strip())
