"""A class opens each page of a read-only app at the same moment.

The visitors speak the browser's protocol, so that the machine's cores go to the server. A time runs from connecting
until the page's last element has arrived, and leaves out the network and the browser's drawing.
"""

import asyncio
import time

import pandas as pd
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect
from websockets.typing import Subprotocol

from benchmarks import common
from benchmarks.server import serving

_TABS = {
    "evolution": [""],
    "categories": ["Accuracy", "Confusion", "Checks"],
    "review": ["Cards"],
    "geometry": ["Classes and prototypes", "Cosines and angles", "Collapse measures", "Simplex sandbox"],
    "matching": ["Round against round", "Tables", "Flow and churn", "Kept or dropped"],
    "shortcuts": ["Views and attention", "Background agrees or conflicts", "Similarity to known classes"],
    "tradeoffs": ["One setting", "Two settings", "Old against New", "All results", "Published"],
    "compare": ["Players", "Per class", "Kinds of error", "All runs"],
}
VIEWS = [(page, f"tab={tab}") for page, tabs in _TABS.items() for tab in tabs]
VIEWS += [(page, "") for page in ("", "tour", "lab")]


async def visit(app: str, page: str, query: str) -> float:
    began, request = time.perf_counter(), BackMsg()
    request.rerun_script.page_name, request.rerun_script.query_string = page, query
    stream = f"{app.replace('http', 'ws', 1)}/_stcore/stream"
    async with connect(stream, subprotocols=[Subprotocol("streamlit")], max_size=None, proxy=None) as socket:
        await socket.send(request.SerializeToString())
        while True:
            message = ForwardMsg.FromString(await socket.recv(decode=False))
            element = message.delta.new_element
            failed = element.HasField("exception") or element.alert.format in (Alert.ERROR, Alert.WARNING)
            if failed or message.HasField("page_not_found"):
                raise SystemExit(f"{page}?{query} did not draw: {message}")
            if message.HasField("script_finished") and message.script_finished == message.FINISHED_SUCCESSFULLY:
                return time.perf_counter() - began


async def slowest(app: str, page: str, query: str, visitors: int) -> float:
    return max(await asyncio.gather(*(visit(app, page, query) for _ in range(visitors))))


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument("--visitors", type=int, default=60)
    options = command.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with serving(options.out.absolute(), "--read-only") as app:
        asyncio.run(visit(app, "evolution", ""))  # The teacher, who has started the app.
        rows = [(*view, asyncio.run(slowest(app, *view, options.visitors))) for view in VIEWS]
    print(common.markdown(pd.DataFrame(rows, columns=["Page", "View", "Slowest visitor (s)"]).round(1)))


if __name__ == "__main__":
    main()
