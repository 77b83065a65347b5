"""The one exception that users are meant to see, and the wording of its messages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

FLAGS = ("method", "k", "epochs", "seed", "backbone", "image_size", "views", "device", "preset")
"""Settings that have a flag of their own. The others go through --set."""
_OWN_FLAG = frozenset(
    {*FLAGS, "out", "grid", "seeds", "labels", "known_classes", "split_file", "hide", "hold_out", "corrections"}
    | {"image_column", "label_column", "encoding", "table_folder", "class_level", "unlabelled", "as_class", "channels"}
    | {"boxes", "box_threshold", "confounder", "table", "by", "what", "split_seed", "labelled_share", "against"}
    | {"per", "gap", "intervals", "model"}
)
_on_command_line = ContextVar("on_command_line", default=False)


class GCDError(Exception):
    """A fault in a file, a label, a setting or a step. The message is one line: the cause, then the fix.

    Malformed arrays that are given to the `Discoverer` raise scikit-learn's `ValueError` instead.

    Examples
    --------
    >>> try:
    ...     open_run("nowhere")
    ... except GCDError as error:
    ...     print(error)
    nowhere is not a run: it has no run.json. Give a folder that training wrote.
    """


class ConflictError(GCDError):
    """A step was made on a view that another reviewer's step had outdated."""


class BadValueError(GCDError, ValueError):
    """A fault in the input, where scikit-learn's conventions ask for a ValueError."""


def first_line(error: BaseException) -> str:
    """Shorten a library's exception so that it fits inside one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__


@contextmanager
def explaining(fault: str, fix: str, *caught: type[Exception]) -> Iterator[None]:
    """Turn the `caught` exceptions into a GCDError that reads "FAULT (the library's reason). FIX"."""
    try:
        yield
    except caught as error:
        raise GCDError(f"{fault} ({first_line(error)}). {fix}") from error


def option(name: str, value: object = None) -> str:
    """An option as this user writes it: `image_size=112` in Python, and `--image-size 112` on the command line."""
    if not _on_command_line.get():
        return f"`{name}`" if value is None else f"{name}={value!r}"
    text = str(value).lower() if isinstance(value, bool) else value
    if name in _OWN_FLAG:
        flag = "--" + name.replace("_", "-")
        return flag if value is None else f"{flag}{_as_typed(str(text))}"
    return f"--set {name}" if value is None else f"--set {name}={text}"


def _as_typed(value: str) -> str:
    """A flag's value, in the double quotes that every shell understands if it needs them."""
    joint = "=" if value.startswith("-") else " "
    return joint + (value if re.fullmatch(r"[\w./:+@,=-]+", value) else f'"{value}"')


@contextmanager
def options_as_flags() -> Iterator[None]:
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)
