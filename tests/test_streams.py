"""The waits between streams are those that MindSpore lists in `execute_order.csv`."""

import csv
from collections import defaultdict
from pathlib import Path

import pytest

from irquery.queries.launch.streams import launches

from support import module_of


def listed_waits(table, nodes):
    """Play the events of the first step. Return, for each kernel, the last kernel of each stream that has ended."""
    ended, events, waits = defaultdict(dict), {}, {}
    for row in csv.DictReader(table.read_text().splitlines()):
        name, stream = row["node_name"], row["stream_id"]
        if "StreamSend" in name:
            events[row["event_id"]] = dict(ended[stream])
        elif "StreamRecv" in name:
            for other, place in events[row["event_id"]].items():
                ended[stream][other] = max(place, ended[stream].get(other, -1))
        elif nodes[name] in waits:
            break
        else:
            waits[nodes[name]] = dict(ended[stream])
            if stream != "0":
                ended[stream][stream] = len(waits) - 1
    return waits


@pytest.mark.parametrize("name", ["streams/pipeline", "streams/zero", "streams/offload", "send_waits/dump/rank_0"])
def test_the_waits_are_those_of_the_dry_run(name):
    folder = Path("collectives", name)
    (graph,) = folder.glob("graph_build*")
    nodes = {node.full_name: node for node in module_of(graph.resolve()).nodes}
    listed = listed_waits(folder / "execute_order/execute_order.csv", nodes)
    assert any(listed.values())
    assert [launch.waits for launch in launches(list(listed))] == list(listed.values())
