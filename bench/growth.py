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


def repeated_calls(folder, count):
    """Write a function that is called on many lines, and then the inlined graph, in which all have the first line."""

    def frames(line):
        return "".join(
            f"\n      # In file net.py:{each}"
            for each in (f"1~{count + 1}, 0~9/def main(x):/", f"{line}, 4~9/x = f(x)/")
        )

    def step(n, callee, line):
        return f"%{n}(a) = {callee}({f'%{n - 1}' if n else '%para1_x'})\n      : ({TYPE}) -> ({TYPE}){frames(line)}"

    own = "\n      # In file f.py:1~2, 0~9/def f(v):/\n      # In file f.py:2, 4~9/return -v/"
    end = f"Return(%{count - 1})"
    main = block("main", [*(step(n, "call @f", n + 2) for n in range(count)), end])
    function = block("f", [f"%0(a) = Neg(%para2_v)\n      : ({TYPE}) -> ({TYPE}){own}", "Return(%0)"], "%para2_v")
    early = dump(f"{frames(0).splitlines()[1].strip()}\n{main}", f"{own.splitlines()[1].strip()}\n{function}")
    (folder / "01_type_inference_0001.ir").write_text(early)
    inlined = block("main", [*(step(n, "Neg", 2) + own for n in range(count)), end])
    (folder / "21_validate_0002.ir").write_text(dump(inlined))


def relabelled_calls(folder, count):
    """Add a stage that gives every node one more attribute."""
    repeated_calls(folder, count)
    inlined = (folder / "21_validate_0002.ir").read_text()
    labelled = inlined.replace(")\n      : (", ") cnode_attrs: {flag: Bool(1)}\n      : (")
    (folder / "22_task_emit_0003.ir").write_text(labelled)


def nested_calls(folder, depth):
    """Write functions that each negate and call the next, and the inlined graph, whose stacks lack the callers."""

    def start(n):
        return f"# In file net.py:{3 * n + 1}~{3 * n + 3}, 0~9/def f{n}(x):/"

    def node(number, call, n, offset):
        frames = f"      {start(n)}\n      # In file net.py:{3 * n + offset}, 4~9/x = g{n}(x)/"
        return f"%{number}(a) = {call}\n      : ({TYPE}) -> ({TYPE})\n{frames}"

    def function(n):
        argument, callee = f"%para{n + 1}_x", f"call @f{n + 1}" if n + 1 < depth else "Abs"
        records = [node(0, f"Neg({argument})", n, 2), node(1, f"{callee}(%0)", n, 3), "Return(%1)"]
        return f"{start(n)}\n" + (block(f"f{n}", records, argument) if n else block("main", records))

    (folder / "01_type_inference_0001.ir").write_text(dump(*map(function, range(depth))))
    inlined = [node(n, f"Neg({f'%{n - 1}' if n else '%para1_x'})", n, 2) for n in range(depth)]
    inlined += [node(depth, f"Abs(%{depth - 1})", depth - 1, 3), f"Return(%{depth})"]
    (folder / "21_validate_0002.ir").write_text(dump(block("main", inlined)))


def long_log(folder, lines):
    text = "".join(f"[WARNING] DEVICE(7,7f,python):2026-01-01 [a.cc:1] Run] step {n}\n" for n in range(lines))
    error = 'Traceback (most recent call last):\n  File "net.py", line 3, in f\n    g()\nRuntimeError: bad\n'
    (folder / "train.log").write_text(text + error)


def data_dumps(folder, length):
    """Write the outputs of one chain in two runs, with a small difference."""
    import numpy

    for name, value in (("a", 1), ("b", 1.001)):
        tensors = folder / name / "rank_0/Net/0/0"
        tensors.mkdir(parents=True)
        compiled_chain(folder / name, length)
        for n in range(length):
            file = f"Neg.Default_Neg-op{n}.0.0.{1_700_000_000_000_000 + n}.output.0.DefaultFormat.npy"
            numpy.save(tensors / file, numpy.full((2, 3), value, "f4"))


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
            "find --json --op Neg --users 1 a.ir >/dev/null",  # Each record repeats the tuple's inputs.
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
    ("like kernels", 2_000, compiled_chain, ("locate Neg-op7 .", "cost --by line --stage graph_build .")),
    (
        "a job of two ranks, in kernels",
        5_000,
        lambda folder, size: job(folder, 2, size),
        (*ON_A_JOB, "view . -o a.html"),
    ),
    ("calls of one function", 1_000, repeated_calls, ("count --at net.py:1 .", "cost --by layer .")),
    ("a pass that sets attributes, in nodes", 1_000, relabelled_calls, ("trace --at net.py:1 .", "view . -o a.html")),
    ("nested calls, in levels", 200, nested_calls, ("view . -o a.html; true",)),  # The larger one is refused.
    ("a log, in lines", 100_000, long_log, ("explain train.log",)),
    ("two data dumps, in kernels", 500, data_dumps, ("tensors a --against b --worst 10", "tensors --first-nan a")),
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
