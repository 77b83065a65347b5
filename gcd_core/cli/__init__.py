"""The `gcd-explorer` command, and the jobs through which the app runs it."""

from gcd_core.cli.entry import main

__all__ = ["main"]
