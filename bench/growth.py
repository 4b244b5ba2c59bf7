"""Time irquery on made-up inputs of a usual size and of ten times that, to see that it grows linearly."""

import multiprocessing
import shlex
import sys
import tempfile
from pathlib import Path

from run import IRQUERY, MB, run

TYPE = "<Tensor[Float32], (2, 3)>"
MOST = 15  # Ten times the input, with room for noise and the processor's caches.


def block(name, records, formals=""):
    return "\n".join([f"subgraph @{name}({formals}) {{", *(f"  {record}" for record in records), "}", ""])


def dump(*blocks):
    return f"# IR entry: @main\n# Total subgraphs: {len(blocks)}\n\n%para1_x: {TYPE}\n\n" + "\n".join(blocks)


def long_line(size):
    return dump(
        block("main", [f"%0(a) = Op({', '.join(str(n) for n in range(100_000, 100_000 + size // 8))})", "Return(%0)"])
    )


def deep_tuples(depth):
    nodes = [f"%{n}(a) = Op({'(' * depth}{n}{', 1)' * depth})" for n in range(2000)]
    return dump(block("main", [*nodes, "Return(%0)"]))


def chain(length):
    nodes = [f"%{n + 1}(a) = Neg(%{n})\n      : ({TYPE}) -> ({TYPE})" for n in range(length)]
    return dump(block("main", ["%0(a) = Abs(%para1_x)", *nodes, f"Return(%{length})"]))


def subgraphs(count):
    calls = [
        block(f"f{n}", [f"%0(a) = call @f{n + 1}(%para{n + 2}_v)", "Return(%0)"], f"%para{n + 2}_v")
        for n in range(count)
    ]
    return dump(block("main", ["%0(a) = call @f0(%para1_x)", "Return(%0)"]), *calls)


def one_file(make):
    def write(folder, size):
        text = make(size)
        (folder / "a.ir").write_text(text)
        (folder / "b.ir").write_text(text.replace("Return(", "%999999999(b) = Exp(%0)\n  Return(", 1))

    return write


def files(folder, count):
    for n in range(count):
        rank = folder / f"rank_{n // 1000}"
        rank.mkdir(exist_ok=True)
        (rank / f"{n % 10:02}_{'validate' if n % 10 == 9 else 'step'}_{n:06}.ir").write_text(chain(n % 7))


def compiled_chain(folder, length):
    """Write a chain as validate, and again as a back-end graph in which every node has the first one's line."""
    for name, entry in (("21_validate_0001.ir", "main"), ("graph_build_0_0002.ir", "kernel_graph0")):
        nodes = [
            f"%{n}(a) = Neg({f'%{n - 1}' if n else '%para1_x'})\n      : ({TYPE}) -> ({TYPE})\n"
            f"      # Fullname with scope: (Default/Neg-op{n})\n"
            f"      # In file net.py:{n + 1 if entry == 'main' else 1}, 4~9/x = -x/"
            for n in range(length)
        ]
        (folder / name).write_text(
            dump(block("main", [*nodes, f"Return(%{length - 1})"])).replace("@main", f"@{entry}")
        )


ON_A_FILE = ("check a.ir", "count --match '_(_)' a.ir", "diff a.ir b.ir")
CASES = [
    ("a long line, in characters", 180_000, one_file(long_line), ON_A_FILE),
    ("tuples, in levels", 9, one_file(deep_tuples), ON_A_FILE),
    ("a chain, in nodes", 20_000, one_file(chain), ON_A_FILE),
    ("subgraphs", 1_500, one_file(subgraphs), ON_A_FILE),
    ("like kernels", 2_000, compiled_chain, ("locate Neg-op7 .",)),
    ("files", 10_000, files, ("count Neg .", "count --op Neg .", "trace --op Neg .", "check .")),
]


def measure(write, size, questions):
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts from its parent's, so this process must stay small.
        writer = multiprocessing.get_context("fork").Process(target=write, args=(Path(folder), size))
        writer.start()
        writer.join()
        return [min(run(f"cd {shlex.quote(folder)}; {IRQUERY} {question}") for _ in range(3)) for question in questions]


def main():
    print("| Input | Command | Time | Peak memory |\n|---|---|---|---|")
    worst = 0
    for title, size, write, questions in CASES:
        sides = (measure(write, each, questions) for each in (size, size * 10))
        for question, small, large in zip(questions, *sides, strict=True):
            worst = max(worst, large.seconds / small.seconds, large.peak_bytes / small.peak_bytes)
            cells = [
                f"{title}: {size:,} to {size * 10:,}",
                f"`{question}`",
                f"{small.seconds:.2f} to {large.seconds:.2f} s",
            ]
            print(
                "|", " | ".join(cells), f"| {small.peak_bytes / MB:.0f} to {large.peak_bytes / MB:.0f} MB |", flush=True
            )
    return worst > MOST


if __name__ == "__main__":
    sys.exit(main())
