"""Compare `irquery check` with the expected.tsv files of a corpus: check_corpus.py CORPUS [FOLDER...]"""

import csv
import json
import subprocess
import sys
from pathlib import Path


def differences(folder):
    command = [sys.executable, "-m", "irquery", "check", "--json", "-q", str(folder)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    found = {Path(record["file"]): record for record in map(json.loads, done.stdout.splitlines())}
    with open(folder / "expected.tsv", encoding="utf-8") as table:
        rows = {folder / row["file"]: row for row in csv.DictReader(table, delimiter="\t")}
    print(f"{folder.name}: {len(found)} graph files read, {len(rows)} rows", flush=True)
    if done.returncode not in (0, 1):
        yield f"{folder}: exit {done.returncode}: {done.stderr}"
    for file, row in rows.items():
        record = found.get(file, {"syntax": "none", "graphs": row["graphs"], "nodes": row["nodes"]})
        for key in ("syntax", "graphs", "nodes"):
            if row[key] not in ("?", str(record[key])):
                yield f"{file}: {key} is {record[key]}, expected {row[key]}"
        if record.get("disagreements") or (record.get("unparsed") and "awkward_source" not in file.parts):
            yield f"{file}: {record}"
    for file in found.keys() - rows.keys():
        # There are no rows for the edited listings from manuals, or for most graphs with no extension.
        if "manual" not in file.parts and file.suffix:
            yield f"{file}: read, but not in expected.tsv"


def main(corpus, *names):
    folders = [table.parent for table in sorted(Path(corpus).glob("*/expected.tsv"))]
    folders = [folder for folder in folders if (folder.name in names if names else folder.name != "big")]
    faults = [fault for folder in folders for fault in differences(folder)]
    print(*faults[:200], f"{len(faults)} differences in {len(folders)} folders", sep="\n")
    return 1 if faults or not folders else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
