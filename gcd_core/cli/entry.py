"""Run one command, and report any fault in one line."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gcd_core import jobs
from gcd_core.cli import commands, serving
from gcd_core.errors import GCDError, options_as_flags
from gcd_core.support.files import write_json
from gcd_core.support.progress import Progress, ProgressBars


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    job, bars = os.environ.get(jobs.JOB_VARIABLE), ProgressBars()
    status, fault = 0, ""
    try:
        options = commands.build_parser().parse_args(argv)
        with options_as_flags():
            _run(options, jobs.ProgressFile(Path(job, jobs.PROGRESS)) if job else bars)
    except GCDError as error:
        status, fault = 2, " ".join(str(error).splitlines())
    except OSError as error:
        status, fault = 2, f"{error}. Check the path, its permissions and the free disk; finished work is kept."
    except MemoryError:
        status, fault = 2, "Memory ran out. Try fewer images, a smaller --image-size or --set blocks=0."
    except KeyboardInterrupt:
        status, fault = 130, "Interrupted. The same command carries on from here."
    bars.close()
    if fault:
        print(f"error: {fault}", file=sys.stderr)
    if job:
        with suppress(GCDError):  # On a full disk the job shows as stopped, and can be resumed.
            write_json(Path(job, jobs.OUTCOME), {"error": fault})
    return status


def _run(options: Namespace, progress: Progress) -> None:
    if options.verb == "app":
        serving.launch(options)
        return
    from gcd_core.cli.verbs import VERBS  # It takes seconds to import, which `app` and `--help` are spared.

    VERBS[options.verb](options, progress)
