"""Check the true lines of a corpus without using the pairing, and give the share of kernels that have a line.

    check_origins.py FOLDER...

Where a compile's validate and its graph_build files have equally many nodes of one operator, shape and scope,
these nodes must have the same lines. Exits 1 if some do not.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import irquery

NOT_KERNELS = {"Load", "Depend", "MakeTuple", "TupleGetItem", "UpdateState", "Return"}


def lines_by_kind(nodes, field):
    groups = defaultdict(Counter)
    for node in nodes:
        frame = getattr(node, field)
        groups[node.op, node.shape, node.scope][frame and frame[:2]] += 1
    return groups


def count_differences(front, back, field):
    ours, theirs = lines_by_kind(front, "user_frame"), lines_by_kind(back, field)
    same_size = [kind for kind in ours if ours[kind].total() == theirs[kind].total()]
    return sum((theirs[kind] - ours[kind]).total() for kind in same_size)


def kind_of_line(node):
    if node.is_line_unsure:
        return "unsure"
    if node.user_frame or node.member_frames:
        return "traced" if node.origin or node.members or node.user_frame != node.printed_frame else "as printed"
    return "near" if node.near_frame else "unknown"


def check(folder):
    """Return how many kernels of each kind a dump folder has, and how many differ before and after tracing."""
    counts = Counter()
    stages = irquery.load(folder, on_note=lambda note: None).stages()
    for number in {stage.compile for stage in stages if stage.name == "graph_build" and Path(stage.run) == folder}:
        dump = irquery.load(folder, compile=number, on_note=lambda note: None)
        try:
            front, back = (
                [
                    node
                    for node in dump.stage(name).find()
                    if node.op not in NOT_KERNELS and Path(node.file).parent == folder
                ]
                for name in ("validate", "graph_build")
            )
        except irquery.IrqueryError:
            continue
        if any(frame.end_line for node in front for frame in node.frames):  # Up to 2.2, validate has no whole stacks.
            counts.update(map(kind_of_line, back))
            counts["differ as printed"] += count_differences(front, back, "printed_frame")
            counts["differ"] += count_differences(front, back, "user_frame")
    return counts


def main():
    total = Counter()
    for top in sys.argv[1:]:
        for folder in sorted({file.parent for file in Path(top).rglob("graph_build_*.ir")}):
            counts = +check(folder)
            total += counts
            if counts.keys() - {"traced", "near"}:
                print(folder, dict(counts))
    print("total", dict(total))
    return 1 if total["differ"] else 0


if __name__ == "__main__":
    sys.exit(main())
