"""Grade the line of each kernel against programs whose lines are known by construction.

    check_lines.py FOLDER...

A folder has `prog.py`, its `dump/`, and `truth.tsv`. Each row of that table names a kernel by `file` and `line`.
`lines` are the lines of the program that may have made it, and one of the lines in `call` must be in its stack.
Exits 1 if a line is wrong, or if a folder has too few right ones.
"""

import csv
import sys
from pathlib import Path

import irquery

LEAST_RIGHT = 0.88
LEAST_RIGHT_OR_NEAR = 0.99


def verdict_on(kernel, lines, callers):
    if kernel.is_line_unsure:
        return "unsure"
    given = {frame.line for frame in ([kernel.user_frame] if kernel.user_frame else kernel.member_frames)}
    if not given:
        return "near" if kernel.near_frame and kernel.near_frame.line in lines else "missing"
    in_stacks = {frame.line for stack in kernel.true_stacks for frame in stack if frame.path.endswith("prog.py")}
    has_true_caller = not callers or not callers.isdisjoint(in_stacks)
    return "right" if given <= lines and has_true_caller else "wrong"


def grade(folder):
    """Return the kernels of a folder by their verdict: right, near, unsure, missing or wrong."""
    dump = irquery.load(folder / "dump", stage="graph_build", on_note=lambda note: None)
    kernels = {(Path(node.file).name, node.line): node for node in dump.find()}
    verdicts = {name: [] for name in ("right", "near", "unsure", "missing", "wrong")}
    with open(folder / "truth.tsv") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            kernel = kernels[row["file"], int(row["line"])]
            lines, callers = (set(map(int, row[column].split())) for column in ("lines", "call"))
            verdicts[verdict_on(kernel, lines, callers)].append(kernel)
    return verdicts


def passes(counts):
    total = sum(counts.values())
    is_enough = (
        counts["right"] >= LEAST_RIGHT * total and counts["right"] + counts["near"] >= LEAST_RIGHT_OR_NEAR * total
    )
    return total > 0 and is_enough and counts["wrong"] == 0


def main():
    failed = not sys.argv[1:]
    for folder in map(Path, sys.argv[1:]):
        counts = {name: len(kernels) for name, kernels in grade(folder).items()}
        print(folder.name, counts, "" if passes(counts) else "FAILED")
        failed = failed or not passes(counts)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
