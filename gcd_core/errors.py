"""The one exception that users are meant to see."""


class GCDError(Exception):
    """Something the user can put right. The message is one line: the cause, then the fix."""


def first_line(error: BaseException) -> str:
    """Shorten a library's exception so that it fits inside one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__
