"""The reference of the command line, from its parser."""

import argparse

from gcd_core.cli.commands import build_parser

_INTRODUCTION = """# Command line

`gcd-explorer --help` lists these commands, and `gcd-explorer --version` states the version. If the input has a fault,
the command prints one line on standard error and ends with exit status 2.
"""
_GUIDES = {
    "train": "[Sort a folder](../how-to/sort-a-folder.md)",
    "sweep": "[Sweep settings and compare methods](../how-to/compare.md)",
    "import": "[Import checkpoints and embeddings](../how-to/import.md)",
    "predict": "[Add a batch](../how-to/add-a-batch.md#name-new-images-without-a-new-run)",
    "add": "[Add a batch](../how-to/add-a-batch.md)",
    "refine": "[Review the categories](../how-to/review.md#sort-again-with-your-answers)",
    "locate": "[Review the categories](../how-to/review.md#if-the-images-have-moved)",
    "export": "[Exports](exports.md)",
    "compare": "[Sweep settings and compare methods](../how-to/compare.md#compare-methods)",
    "cache": "[Backbones, the cache and devices](backbones.md#the-cache)",
    "app": "[Serve the app](../how-to/serve.md)",
}


def page() -> str:
    verbs = next(each for each in build_parser()._actions if isinstance(each, argparse._SubParsersAction))
    return "\n".join([_INTRODUCTION, *(_section(name, command) for name, command in verbs.choices.items())])


def _section(name: str, command: argparse.ArgumentParser) -> str:
    shown = [each for each in command._actions if each.dest != "help" and each.help != argparse.SUPPRESS]
    shown.sort(key=lambda each: bool(each.option_strings))
    usage = " ".join([f"gcd-explorer {name}", *(_spelling(each) for each in shown if each.required)])
    options = "" if all(each.required for each in shown) else " [options]"
    lines = [f"## {name}", "", f"{command.description} See {_GUIDES[name]}.", "", f"```text\n{usage}{options}\n```", ""]
    lines += ["| Argument | Meaning |", "|---|---|"]
    for each in shown:
        meaning = str(each.help)
        lines.append(f"| `{_spelling(each).replace('|', ' or ')}` | {meaning[0].upper()}{meaning[1:]} |")
    return "\n".join([*lines, ""])


def _spelling(action: argparse.Action) -> str:
    value = str(action.metavar or action.dest.upper())
    by_count: dict[int | str | None, list[str]] = {0: [], "+": [f"{value}..."], "?": [f"[{value}]"]}
    return " ".join([*action.option_strings, *by_count.get(action.nargs, [value])])
