"""Past a limit irquery refuses clearly, under a cap on memory and processor time. Below it, it answers."""

import resource

import pytest

import irquery

from support import LENET, T, ir, run_process, write


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def nested(depth):
    return f"%0(a) = Op({'(' * depth}1{')' * depth})"


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (f"%0(a) = Op({'1, ' * 3_000_000}1)", "past the limit of 8,000,000"),
        (nested(100_000), "nest past the limit of 100"),
        (f"%0(a) = Op()\n: () -> (<{'Tuple[' * 500}Int64{']' * 500}>)", "nest past the limit of 100"),
        ("%0(a) = Op()\n: () -> (<Tuple[Tuple[Int64*99999]*99999]>)", "past the limit of 1,000,000 elements"),
    ],
    ids=["length", "nesting", "nested type", "repeats"],
)
def test_a_dump_past_a_limit(tmp_path, record, message):
    write(tmp_path, {"a.ir": ir(record, "Return(%0)")})
    result = run_process("check", tmp_path / "a.ir", preexec_fn=capped)
    assert result.status == 2
    assert result.err.startswith(f"error: {tmp_path}/a.ir:11: ")
    assert message in result.err


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("A(" * 5000 + ")" * 5000, "limit of 100"), ("A;" * 51, "limit of 50"), ("A|" * 100_001, "limit of 200,000")],
    ids=["nesting", "statements", "length"],
)
def test_a_pattern_past_a_limit(pattern, message):
    with pytest.raises(irquery.PatternError, match=message):
        irquery.load(LENET).count(match=pattern)


@pytest.mark.parametrize("command", ["check", "export", "export --format ir", "diff FILE", "view -o PAGE"])
def test_just_below_the_limits(tmp_path, command):
    deep_type = f"<{'Tuple[' * 95}Int64{']' * 95}, {'TupleShape(' * 95}NoShape{')' * 95}>"
    records = [nested(98), f"%1(b) = Op({', '.join(['%0'] * 50_000)})", f"%2(c) = Op(%1)\n: ({T}) -> ({deep_type})"]
    write(tmp_path, {"a.ir": ir(*records, "Return(%2)")})
    command = command.replace("FILE", str(tmp_path / "a.ir")).replace("PAGE", str(tmp_path / "a.html"))
    result = run_process(command, "-q", tmp_path / "a.ir", preexec_fn=capped)
    assert (result.status, result.err) == (0, "")


def typed(*types):
    return [f"%{n}(a) = Neg(%para1_x)\n: ({T}) -> (<{type_}>)" for n, type_ in enumerate(types)]


MANY_REPEATS = typed(*(f"Tuple[Int64*{999_000 + n}]" for n in range(300)))
LONG_SHAPE = typed(f"Tensor[Float32], ({', '.join(['999999999'] * 1000)})")
LONG_SIZE = typed(f"Tensor[Float32], ({'9' * 4000}, {'9' * 4000})")


@pytest.mark.parametrize(
    "command", ["check", "export", "export --format ir", "find --op Neg", "cost --by op", "diff FILE", "view -o PAGE"]
)
@pytest.mark.parametrize(
    ("records", "limit"),
    [(MANY_REPEATS, "10,000 repeated elements"), (LONG_SHAPE, "10^100 elements"), (LONG_SIZE, "10^100 elements")],
    ids=["repeats", "many sizes", "long sizes"],
)
def test_a_short_type_that_means_too_much(tmp_path, command, records, limit):
    write(tmp_path, {"a.ir": ir(*records, "Return(%0)")})
    command = command.replace("FILE", str(tmp_path / "a.ir")).replace("PAGE", str(tmp_path / "a.html"))
    result = run_process(command, "-q", tmp_path / "a.ir", preexec_fn=capped)
    assert result.status == 2
    assert f"error: {tmp_path}/a.ir:11: " in result.err
    assert f"past the limit of {limit}" in result.err


def test_a_long_tuple_that_the_text_lists_is_read():
    with_shapes = f"Tuple[Tensor[Float32]*20000], TupleShape({', '.join(['(2)'] * 20_000)})"
    spelled_out = f"Tuple[{','.join(['Int64', 'Int32'] * 10_000)}]"
    module = irquery.parse(ir(*typed(with_shapes, spelled_out, "Tuple[Int64*10000]"), "Return(%0)"))
    assert [node.bytes for node in module.nodes[:3]] == [20_000 * 8, 10_000 * 12, 10_000 * 8]
