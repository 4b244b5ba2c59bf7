"""Run `irquery check` on a corpus: check_corpus.py CORPUS [FOLDER...]

Every graph file must be whole and fully parsed, apart from the files that are damaged on purpose.
Where a folder has an expected.tsv, the syntax and the counts must agree with it.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

# `check` must report each of these files and folders.
DAMAGED = {
    "made_up/syntax/cut200.ir",  # Every line is cut at 200 characters.
    "made_up/syntax/unknown_line.ir",
    "made_up/syntax/bigshape.ir",  # These two are past a limit.
    "made_up/syntax/rep_many.ir",
    "made_up/folders/gz_rank/rank_1/30_validate_0031.ir.gz",
    "made_up/folders/skipped/after.ir",
    "made_up/folders/killed",  # These two folders hold files of two runs.
    "made_up/folders/stale",
}


def check(folder):
    """Return the record of each graph file in a folder, and the errors."""
    command = [sys.executable, "-m", "irquery", "check", "--json", "-q", str(folder)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    records = {Path(record["file"]): record for record in map(json.loads, done.stdout.splitlines())}
    errors = []
    if done.returncode not in (0, 1):
        errors = [line for line in done.stderr.splitlines() if not line.startswith("warning: ")]
        errors = errors or [f"{folder}: exit {done.returncode}"]
    return records, errors


def table_differences(folder, records):
    with open(folder / "expected.tsv", encoding="utf-8") as table:
        rows = {folder / row["file"]: row for row in csv.DictReader(table, delimiter="\t")}
    for file, row in rows.items():
        record = records.get(file, {"syntax": "none", "graphs": row["graphs"], "nodes": row["nodes"]})
        for key in ("syntax", "graphs", "nodes"):
            if row[key] not in ("?", str(record[key])):
                yield f"{file}: {key} is {record[key]}, expected {row[key]}"
    for file in records.keys() - rows.keys():
        # There are no rows for the edited listings from manuals, or for most graphs with no extension.
        if "manual" not in file.parts and file.suffix:
            yield f"{file}: read, but not in expected.tsv"


def differences(folder):
    records, errors = check(folder)
    print(f"{folder.name}: {len(records)} graph files read", flush=True)
    if not records:
        yield f"{folder}: no graph file was read"
    if (folder / "expected.tsv").exists():
        yield from table_differences(folder, records)

    damaged = {folder.parent / name for name in DAMAGED if name.startswith(f"{folder.name}/")}
    reported = set()
    for error in errors:
        files = {file for file in damaged if f"{file}:" in error}
        reported |= files
        if not files:
            yield error
    for file, record in records.items():
        # The strings in awkward_source imitate IR syntax, so some of them cannot be parsed.
        has_raw_text = record["unparsed"] and "awkward_source" not in file.parts
        if has_raw_text or record["disagreements"]:
            reported.add(file)
            if file not in damaged and "manual" not in file.parts:
                yield f"{file}: {record}"
    for file in sorted(damaged - reported):
        yield f"{file}: is damaged, but nothing was reported"


def main(corpus, *names):
    if names:
        folders = [Path(corpus, name) for name in names]
    else:
        folders = [path for path in sorted(Path(corpus).iterdir()) if path.is_dir()]
        folders = [folder for folder in folders if folder.name not in ("big", "sources")]
    faults = [fault for folder in folders for fault in differences(folder)]
    print(*faults[:200], f"{len(faults)} differences in {len(folders)} folders", sep="\n")
    return 1 if faults or not folders else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
