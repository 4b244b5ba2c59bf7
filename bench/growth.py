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


def negations(count, name="a"):
    return [f"%{n}({name}) = Neg(%para1_x)\n      : ({TYPE}) -> ({TYPE})" for n in range(count)]


def numbered(count):
    return ", ".join(f"%{n}" for n in range(count))


def wide_tuple(width):
    items = [f"%{width + 1 + n}(a) = TupleGetItem(%{width}, I64({n}))" for n in range(width)]
    tuple_ = f"%{width}(a) = MakeTuple({numbered(width)})"
    return dump(block("main", [*negations(width), tuple_, *items, f"Return(%{width})"]))


def wide_call(width):
    formals = [f"%para{n + 2}_v{n}" for n in range(width)]
    uses = [f"%{n}(a) = Abs({formal})" for n, formal in enumerate(formals)]
    return dump(
        block("main", [*negations(width), f"%{width}(a) = call @f({numbered(width)})", f"Return(%{width})"]),
        block("f", [*uses, "Return(%0)"], ", ".join(formals)),
    )


def shared_name(count):
    uses = [f"%{n}(b) = Abs($(@main:a))\n      : ({TYPE}) -> ({TYPE})" for n in range(count)]
    return dump(block("main", [*negations(count), "Return(%0)"]), block("inner", [*uses, "Return(%0)"]))


def depend_chain(length):
    links = [f"%{n + 1}(a) = Depend(%{n}, %para1_x)" for n in range(length)]
    readers = [f"%{length + 1 + n}(a) = Abs(%{length})" for n in range(length)]
    return dump(block("main", [*negations(1), *links, *readers, f"Return(%{length})"]))


def ladder(length):
    """Each node reads the two before it, so there are paths of many lengths to it."""
    nodes = [f"%{n}(a) = Add(%{n - 1}, %{n - 2})" for n in range(2, length)]
    return dump(block("main", [*negations(2), *nodes, f"Return(%{length - 1})"]))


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


def old_runs(folder, count):
    """MindSpore 1.0 writes the pass files of a run into one folder, and its steps into a folder below."""
    for n in range(count):
        steps = folder / f"run_{n}" / "graphs"
        steps.mkdir(parents=True)
        (steps.parent / "opt_substep_opt_a_r1_0_a_1.ir").write_text(chain(1))
        (steps / "07_validate.ir").write_text(chain(1))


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


def job(folder, ranks, length):
    """Write back-end graphs in which every tenth kernel is an AllReduce. No two files are the same."""
    reduce = 'AllReduce({}) primitive_attrs: {{group: "hccl_world_group", stream_id: U32(2)}}'
    nodes = [
        f"%{n}(a) = {('Neg({})' if n % 10 else reduce).format(f'%{n - 1}' if n else '%para1_x')}\n"
        f"      : ({TYPE}) -> ({TYPE})\n      # In file net.py:{n + 1}, 4~9/x = f(x)/"
        for n in range(length)
    ]
    for rank in range(ranks):
        (folder / f"rank_{rank}").mkdir()
        text = dump(block("main", [*nodes, f"Return(%{length - 1})"])).replace("@main", "@kernel_graph0")
        (folder / f"rank_{rank}/graph_build_0_0001.ir").write_text(text.replace("%0(a)", f"%0(a{rank})"))


ON_A_JOB = ("cost --peak .", "check --collectives .")
ON_A_FILE = ("check a.ir", "count --match '_(_)' a.ir", "diff a.ir b.ir")
CASES = [
    ("a long line, in characters", 180_000, one_file(long_line), ON_A_FILE),
    ("tuples, in levels", 9, one_file(deep_tuples), ON_A_FILE),
    ("a chain, in nodes", 20_000, one_file(chain), ON_A_FILE),
    ("subgraphs", 1_500, one_file(subgraphs), ON_A_FILE),
    (
        "a wide tuple, in inputs",
        1_000,
        one_file(wide_tuple),
        (
            "find --op Neg --users 1 a.ir",
            "find --op TupleGetItem --inputs 1 a.ir",
            "count --match 'TupleGetItem(MakeTuple(_, _), _)' a.ir",
        ),
    ),
    (
        "a wide call, in arguments",
        1_000,
        one_file(wide_call),
        ("find --op Neg --users 1 a.ir", "find --op Abs --inputs 2 a.ir"),
    ),
    ("captured nodes with one name", 1_000, one_file(shared_name), ("check a.ir",)),
    ("a Depend chain, in nodes and readers", 1_000, one_file(depend_chain), ("find --match 'Abs(Exp)' a.ir",)),
    ("a ladder, in nodes", 1_000, one_file(ladder), ("find --op Return --inputs 100000 a.ir",)),
    ("runs in the layout of 1.0", 300, old_runs, ("stages .",)),
    ("like kernels", 2_000, compiled_chain, ("locate Neg-op7 .",)),
    ("a job of two ranks, in kernels", 5_000, lambda folder, size: job(folder, 2, size), ON_A_JOB),
    ("a job of 300 kernels, in ranks", 100, lambda folder, size: job(folder, size, 300), ON_A_JOB),
    ("files", 10_000, files, ("count Neg .", "count --op Neg .", "trace --op Neg .", "check .")),
]


def measure(write, size, questions):
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts from its parent's, so this process must stay small.
        writer = multiprocessing.get_context("fork").Process(target=write, args=(Path(folder), size))
        writer.start()
        writer.join()
        return [min(run(f"cd {shlex.quote(folder)}; {IRQUERY} {question}") for _ in range(3)) for question in questions]


def main(words):
    """Run the cases whose title has one of the words, or all cases."""
    print("| Input | Command | Time | Peak memory |\n|---|---|---|---|")
    worst = 0
    for title, size, write, questions in CASES:
        if words and not any(word in title for word in words):
            continue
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
    sys.exit(main(sys.argv[1:]))
