"""Time irquery beside its peers, as whole processes on a warm page cache, and compare their answers.

    run.py CORPUS [--msprobe FOLDER] [--runs N] [--only WORD]

CORPUS holds big/transformer_train, big/transformer_train_96, big_job, ascend/par_tp, 1.6.1/seed_ms_function and
2.10.0/lenet_train. The 64 ranks take 2.8 GB in the temporary folder. Each command starts with an empty store,
apart from those in the rows that say "again".
Given any other dump folder, the rows that make sense for it are run.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from clicks import find_chromium, slowest_click, slowest_key_or_scroll, time_to_overview

PYTHON = shlex.quote(sys.executable)
IRQUERY = shlex.quote(str(Path(sys.executable).with_name("irquery")))
MB = 1e6
EQUAL = ("equal", "equal as printed")


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str


def run(command):
    """Run a shell command once. A command that errs has no time worth comparing."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors, tempfile.TemporaryDirectory() as store:
        environment = os.environ | {"IRQUERY_CACHE_DIR": store}
        start = time.perf_counter()
        process = subprocess.Popen(["sh", "-c", command], stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        if b"Traceback" in (said := errors.read()) or process.returncode not in (0, 1):
            sys.exit(f"exit {process.returncode}: {command}\n{said.decode()[-2000:]}")
        output.seek(0)
        return Run(seconds, usage.ru_maxrss * 1024, output.read().decode().strip())


class Bench:
    def __init__(self, runs, only):
        self.runs = runs
        self.only = only
        self.misses = 0
        print("| Work | irquery | Peer | Result | Must reach | Holds |\n|---|---|---|---|---|---|")

    def row(self, *cells, holds):
        self.misses += holds is False
        print("|", " | ".join([*cells, {True: "yes", False: "**no**", None: ""}[holds]]), "|", flush=True)

    def race(self, work, ours, peer_name, theirs, limit, answer=None, repeat=1):
        """Alternate the two commands, after one run of each to warm up. `answer` tests the two outputs."""
        if self.only not in work:
            return
        pairs = [(run(ours), run(theirs)) for _ in range(1 + self.runs * repeat)][1:]
        if answer and not answer(pairs[0][0].output, pairs[0][1].output):
            sys.exit(f"{work}: wrong answer: {pairs[0][0].output[-200:]!r} beside {pairs[0][1].output[-200:]!r}")
        mine, peer = (statistics.median(each.seconds for each in side) for side in zip(*pairs, strict=True))
        # Within a pair, both ran on the machine in the same state.
        ratio = statistics.median(a.seconds / b.seconds for a, b in pairs)
        cells = (work, f"{mine:.3f} s", f"{peer_name} {peer:.3f} s", f"{ratio:.3g}x", f"{limit:.3g}x" if limit else "")
        self.row(*cells, holds=ratio <= limit if limit else None)

    def size(self, work, measure, limit):
        if self.only in work:
            size = measure()
            self.row(work, "", "", f"{size / MB:.2f} MB", f"{limit / MB:g} MB", holds=size < limit)


def same(ours, theirs):
    return ours == theirs


def is_clean(ours, theirs):
    return ours.endswith(" 0 unparsed")


def count_records_at(line, files):
    """Count the records that print a location, without irquery."""
    awk = "awk '/^  (%[0-9]|Return)/ { open = 1 } /^[^ ]/ { open = 0 }"
    awk += f" open && /\\/{line}[,~\\/]/ {{ n++; open = 0 }} END {{ print n }}'"
    return int(run(f"cat {shlex.join(map(str, files))} | {awk}").output)


GREP, RIPGREP = "grep -rcF '= PrimFunc_Softmax('", "rg -cF --no-ignore '= PrimFunc_Softmax('"


def is_sum(ours, theirs):
    return int(ours) == sum(int(line.rpartition(":")[2]) for line in theirs.splitlines())


def count_row(bench, work, options, path, limit, answer=is_sum):
    """Time a count beside grep. ripgrep, on both cores, shows the least that any search can take."""
    ours, path = f"{IRQUERY} count {options}", shlex.quote(str(path))
    bench.race(work, f"{ours} {path}", "grep", f"{GREP} {path}", limit, answer)
    if shutil.which("rg"):
        bench.race(work, f"{ours} {path}", "ripgrep", f"{RIPGREP} {path}", None, answer)


def rank_rows(bench, corpus, scratch):
    """Time one big validate for each of 8 ranks, and then of 64. As in a real job, they differ in addresses and ids."""
    (validate,) = (corpus / "big/transformer_train_96").glob("*_validate_*.ir")
    huge = next(validate.parent.glob("01_*.ir"))
    count_row(bench, "`count --op Softmax`, 314 MB file", "--op Softmax", huge, 5)
    line = "transformer_train.py:40"
    for count, limits in ((8, (2.5, 3, 8)), (64, (2.2, 2.2, 5))):
        works = [f"{count} ranks: {each}" for each in ("`count --op`", "`count --op`, absent", "`count --at`")]
        others = [f"8 ranks: {each}" for each in ("`check`", "peak memory of `diff`")] if count == 8 else []
        if not any(bench.only in work for work in works + others):
            continue
        ranks = scratch / "ranks"
        for rank in range(count):
            file = ranks / f"rank_{rank}" / validate.name
            file.parent.mkdir(parents=True, exist_ok=True)
            edits = f's/ : 0x5/&{rank:02x}/; s/unique_id: "/&{rank}/'
            run(f"LC_ALL=C sed '{edits}' {shlex.quote(str(validate))} > {shlex.quote(str(file))}")
        os.sync()
        located = str(count_records_at(line, [validate]) * count)
        count_row(bench, works[0], "--op Softmax", ranks, limits[0])
        count_row(bench, works[1], "--op Erfinv", ranks, limits[1], lambda ours, _: ours == "0")
        count_row(bench, works[2], f"--at {line}", ranks, limits[2], lambda ours, _, located=located: ours == located)
        if others:
            other_rank_rows(bench, others, shlex.quote(str(ranks)))
    shutil.rmtree(scratch / "ranks", ignore_errors=True)


def other_rank_rows(bench, works, ranks):
    bench.race(works[0], f"{IRQUERY} check {ranks}", "grep", f"{GREP} {ranks}", 30, is_clean)
    if bench.only in works[1]:
        every, one = (run(f"{IRQUERY} diff {each} {each}").peak_bytes for each in (ranks, f"{ranks}/rank_0"))
        cells = (works[1], f"{every / MB:.0f} MB", f"one pair {one / MB:.0f} MB", f"{every / one:.3g}x", "1.5x")
        bench.row(*cells, holds=every / one <= 1.5)


def job_rows(bench, corpus):
    """The peer checks the files that the command needs: graph_build, and those that give its true lines."""
    cases = [
        ("cost --peak", "big/transformer_train", lambda ours, _: ours.startswith("tensors alive at once: ")),
        ("cost --peak", "ascend/par_tp", lambda ours, _: ours.startswith("peak ")),
        ("check --collectives", "ascend/par_tp", lambda ours, _: "agree" in ours),
    ]
    for command, dump, answer in cases:
        patterns = ("graph_build_*.ir", "*_validate_*.ir", "*_type_inference_*.ir")
        files = shlex.join(str(file) for pattern in patterns for file in (corpus / dump).rglob(pattern))
        ours = f"{IRQUERY} {command} {shlex.quote(str(corpus / dump))}"
        bench.race(f"`{command}` of {dump}", ours, "`check` of its files", f"{IRQUERY} check {files}", 2, answer)


def big_job_rows(bench, corpus, scratch):
    """A job of 28 layers on four ranks. The peers read the same folder as the question."""
    job = shlex.quote(str(corpus / "big_job/dump"))
    rank, page = f"{job}/rank_0", shlex.quote(str(scratch / "job.html"))
    cases = [
        ("locate MatMul-op5", rank, 3, 8, lambda ours, _: "origin: " in ours),
        ("cost --by layer", rank, 2, 20, lambda ours, _: "decoder.layers" in ours),
        ("count --at flash_attention.py:337", job, 1, 3, lambda ours, _: ours == "672"),
        ("check --collectives", job, 1.2, None, lambda ours, _: ours == "the ranks agree"),
        (f"view -o {page}", job, 4, None, None),
    ]
    for question, folder, first_limit, again_limit, answer in cases:
        ours = f"{IRQUERY} {question} {folder}"
        work = f"big job: `{question.partition(' -o')[0]}`, {'one rank' if folder == rank else 'all ranks'}"
        bench.race(f"{work}, first", ours, "`check`", f"{IRQUERY} check {folder}", first_limit, answer)
        bench.size(f"{work}, peak memory", lambda ours=ours: run(ours).peak_bytes, 1000 * MB)
        if again_limit:  # The run that warms up fills the store.
            again = f"IRQUERY_CACHE_DIR={shlex.quote(str(scratch / 'store'))} {ours}"
            bench.race(f"{work}, again", again, "grep", f"grep -rcF '= PrimFunc_MatMul(' {folder}", again_limit, answer)


def folder_rows(bench, folder, op, line):
    t = shlex.quote(str(folder))
    needle = f"'= PrimFunc_{op}('"
    grep = f"grep -rF --include='*.ir' {needle} {t} | wc -l"
    count = f"{IRQUERY} count {needle} {t}'/**/*.ir'"
    bench.race("`count` of a rare text", count, "grep", grep, 1, same)
    if shutil.which("rg"):
        bench.race("the same", count, "ripgrep", f"rg -F --no-ignore -g '*.ir' {needle} {t} | wc -l", None, same)
    dense = f"grep -rF --include='*.ir' 'In file' {t} | wc -l"
    bench.race("`count 'In file'`", f"{IRQUERY} count 'In file' {t}'/**/*.ir'", "grep", dense, 2, same)

    nodes = run(f"grep -rE --include='*.ir' --include='trace_code_graph*' '= (PrimFunc_)?{op}\\(' {t} | wc -l").output
    bench.race(
        "`count --op --stage all`",
        f"{IRQUERY} count --op {op} --stage all {t}",
        "grep",
        grep,
        3,
        lambda a, _: a == nodes,
    )

    def adds_up(ours, theirs):
        return sum(map(int, re.findall(r'"count": (\d+)', ours))) == int(nodes)

    bench.race("`trace --op`", f"{IRQUERY} trace --json --op {op} {t}", "grep", grep, 3, adds_up)
    if line and bench.only in "`count --at --stage all`":
        # Stages after inlining print wrong lines, so awk can only check one before it.
        steps = [json.loads(each) for each in run(f"{IRQUERY} trace --json --at {line} {t}").output.splitlines()]
        front = [step for step in steps if step["stage"] == "type_inference"]
        if sum(step["count"] or 0 for step in front) != count_records_at(line, [step["file"] for step in front]):
            sys.exit("`trace --at`: wrong answer")
        total = str(sum(step["count"] or 0 for step in steps))
        at = f"{IRQUERY} count --at {line} --stage all {t}"
        bench.race("`count --at --stage all`", at, "grep", grep, 22, lambda ours, _: ours == total)
    bench.race("`check` of the folder", f"{IRQUERY} check {t}", "grep", grep, 50, is_clean)


def file_rows(bench, corpus, msprobe, scratch):
    small = shlex.quote(str(corpus / "big/transformer_train/21_validate_0076.ir"))
    (large,) = (corpus / "big/transformer_train_96").glob("*_validate_*.ir")
    in_folder = shlex.quote(str(large))
    (scratch / "alone").mkdir()
    alone = shutil.copy(large, scratch / "alone")  # Beside its type_inference, `cost` and `diff` would read that too.
    changed = scratch / large.name
    changed.write_bytes(large.read_bytes().replace(b"= PrimFunc_Softmax(", b"= PrimFunc_Softmin(", 1))
    large, huge = (shlex.quote(str(file)) for file in (alone, next(large.parent.glob("01_*.ir"))))
    if msprobe:
        peer = (
            f"{PYTHON} {shlex.quote(str(Path(__file__).with_name('msprobe_peer.py')))} {shlex.quote(msprobe)} {small}"
        )
        bench.race("`check` of a 5.5 MB file", f"{IRQUERY} check {small}", "msprobe", peer, 0.1, is_clean)
    check = f"{IRQUERY} check {large}"
    bench.race("`check` of a 44 MB file", check, "the 5.5 MB file", f"{IRQUERY} check {small}", 9, is_clean)
    bench.race(
        "`diff` of it with itself", f"{IRQUERY} diff {large} {large}", "`check`", check, 4, lambda a, _: a in EQUAL
    )
    bench.race("`cost` of it", f"{IRQUERY} cost {large}", "`check`", check, 1.5, lambda a, _: a.endswith(" total"))
    one = f"{IRQUERY} diff {large} {shlex.quote(str(changed))}"
    bench.race("`diff`, one operator changed", one, "`check`", check, 4, lambda a, _: a.startswith("1 changed\n"))
    folder = corpus / "big/transformer_train"
    kernel = f"{IRQUERY} locate Softmax-op3 {shlex.quote(str(folder))}"
    check_final = f"{IRQUERY} check {shlex.quote(str(next(folder.glob('graph_build_*.ir'))))}"
    bench.race("`locate` of a kernel", kernel, "`check` of its file", check_final, 3, lambda a, _: "origin: " in a)
    layers = shlex.quote(str(corpus / "big/transformer_train_96"))
    line = f"{IRQUERY} locate transformer_train.py:40 {layers}"
    bench.race("`locate` of a line, 96 layers", line, "`check` of the folder", f"{IRQUERY} check {layers}", 1)
    bench.race(
        "`cost`, 96 layers", f"{IRQUERY} cost {in_folder}", "`check` of the folder", f"{IRQUERY} check {layers}", None
    )
    bench.size("peak memory of `locate` of a line, 96 layers", lambda: run(line).peak_bytes, 1000 * MB)
    for question in ("count --op BatchMatMul", "locate transformer_train.py:40"):
        if bench.only in (work := f"`{question}`, 314 MB file"):
            free, capped = (run(f"{cap}{IRQUERY} {question} {huge}") for cap in ("", "ulimit -d 292968; "))
            bench.row(
                work,
                f"{capped.seconds:.3f} s",
                "",
                "",
                "`ulimit -d` of 300 MB",
                holds=free.output == capped.output != "",
            )
    bench.size("peak memory of `check`, 314 MB file", lambda: run(f"{IRQUERY} check {huge}").peak_bytes, 1000 * MB)


def start_rows(bench, corpus):
    seed = shlex.quote(str(next((corpus / "1.6.1/seed_ms_function").glob("*/*validate*.ir"))))
    click = f"{PYTHON} -c 'import click'"
    count = f"{IRQUERY} count 'test_debug_info.py(46)/' {seed}"
    bench.race("start-up: `count` of a text", count, "`import click`", click, 1.4, lambda a, _: a == "2", repeat=6)
    locate = f"{IRQUERY} locate test_debug_info.py:46 {seed}"
    bench.race("start-up: `locate`", locate, "`import click`", click, 3, lambda a, _: a.count("\n") == 1, repeat=6)


def log_rows(bench, corpus, scratch):
    work = "`explain` of a 1 GB log"
    if bench.only not in work:
        return
    healthy, log = (corpus / "jobs/qwen3_pp2/worker_0.log").read_bytes(), scratch / "long.log"
    with log.open("wb") as file:
        file.writelines([healthy] * (10**9 // len(healthy)))
        file.write((corpus / "faults/logs/long/single2_big.log").read_bytes())
    path = shlex.quote(str(log))
    grep = f"grep -c ERROR {path} || true"
    bench.race(work, f"{IRQUERY} explain {path}", "grep", grep, 3, lambda ours, _: "shard 17" in ours)


def view_rows(bench, corpus, scratch):
    page = scratch / "report.html"

    def size(folder):
        run(f"{IRQUERY} view {shlex.quote(str(corpus / folder))} -o {page}")
        return page.stat().st_size

    t = shlex.quote(str(corpus / "big/transformer_train"))
    bench.race("`view` of the folder", f"{IRQUERY} view {t} -o {page}", "`check`", f"{IRQUERY} check {t}", 2)
    bench.size("`view`: the page for LeNet (12 MB)", lambda: size("2.10.0/lenet_train"), 0.5 * MB)
    bench.size("`view`: the page for the folder", lambda: size("big/transformer_train"), 10 * MB)
    bench.size("`view`: the page for the big job", lambda: size("big_job/dump"), 15 * MB)
    for work, folder, measure, limit in (
        ("`view`: a click on the page for the folder", "big/transformer_train", slowest_click, 0.1),
        ("`view`: the big job's overview appears", "big_job/dump", time_to_overview, 2),
        ("`view`: a key or a scroll on the big job's page", "big_job/dump", slowest_key_or_scroll, 0.1),
    ):
        if bench.only in work and find_chromium():
            size(folder)
            seconds = measure(page)
            bench.row(work, f"{seconds:.3f} s", "", "", f"{limit} s", holds=seconds < limit)


def tensor_rows(bench):
    if bench.only not in (work := "`tensors --first-nan`, clean 2 GB data dump, `ulimit -d` of 300 MB"):
        return
    script = f"{PYTHON} {shlex.quote(str(Path(__file__).with_name('data_dump.py')))}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = shlex.quote(scratch)
        run(f"{script} make {folder}")
        os.sync()  # Otherwise the disk is still busy while the commands are timed.
        ours = f"ulimit -d 292968; {IRQUERY} tensors --first-nan {folder} 2>&1"

        def is_all_clean(ours, theirs):
            return f"no NaN or Inf in the {theirs} tensors" in ours

        bench.race(work, ours, "a NumPy loop", f"{script} check {folder}", 1.5, is_all_clean)
        # `ulimit -d` does not count mapped files, and the peak does.
        bench.size(f"peak memory of {work}", lambda: run(ours).peak_bytes, 300 * MB)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--msprobe", help="the folder in which mindstudio-probe is installed")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default="", help="run the rows whose title holds this")
    args = parser.parse_args()
    bench = Bench(args.runs, args.only)
    corpus = args.corpus.resolve()
    corpus = corpus.parent.parent if corpus.match("big/transformer_train") else corpus
    if not (corpus / "big/transformer_train").is_dir():
        folder_rows(bench, corpus, "Add", None)
        return 0  # The targets are for big dumps; on a small one, starting Python is all that is timed.
    with tempfile.TemporaryDirectory() as scratch:
        rank_rows(bench, corpus, Path(scratch))
        folder_rows(bench, corpus / "big/transformer_train", "BatchMatMul", "transformer_train.py:40")
        file_rows(bench, corpus, args.msprobe, Path(scratch))
        job_rows(bench, corpus)
        big_job_rows(bench, corpus, Path(scratch))
        start_rows(bench, corpus)
        log_rows(bench, corpus, Path(scratch))
        view_rows(bench, corpus, Path(scratch))
    tensor_rows(bench)
    return 1 if bench.misses else 0


if __name__ == "__main__":
    sys.exit(main())
