"""How the time to read and cut boxes grows with their number. The frames are made up."""

import pandas as pd

from benchmarks import common
from benchmarks.months import timed, write_month
from gcd_core.data.source import Source


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument("--boxes", type=int, nargs="+", default=[10_000, 100_000])
    options, rows = command.parse_args(), []
    for count in options.boxes:
        boxes = write_month(frames := options.out / str(count), count, seed=count)
        dataset, seconds = timed(Source(str(frames), boxes=str(boxes), class_level=0).load)
        rows.append({"Boxes": f"{len(dataset.items):,}", "Reading": seconds})
    print(common.markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
