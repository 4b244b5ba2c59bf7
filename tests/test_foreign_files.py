"""Traits of other people's files: unusual calls and types, and the changes that copying a dump makes."""

import mmap
import re

import pytest

import irquery
from irquery.parser.encoding import as_written
from irquery.parser.lark_backend import UNREADABLE
from irquery.parser.transformers.types import TYPES
from irquery.parser.truncation import ends_early

from support import FIXTURES, GRAPH_FILES, error_of, run

TENSOR = "<Tensor[Float32], (2)>"
FUNCTION = "<Func, NoShape>"
STRING = "<String, NoShape>"


def graph(call, *types, first_parameter="fn"):
    """Return a file with one call and its return."""
    return (
        "# IR entry: @net_1\n# Total subgraphs: 1\n\n# Total params: 2\n# Params:\n"
        f"%para1_{first_parameter}: {FUNCTION}\n%para2_x: {TENSOR}\n\n"
        "subgraph attr:\nsubgraph @net_1() {\n"
        f"  %0(y) = {call}\n      : ({', '.join(types)}) -> ({TENSOR})\n"
        f"  Return(%0)\n      : ({TENSOR})\n}}\n"
    )


def first_node(text):
    assert run("check -", stdin=text)[:2] == (0, "1 file, 1 graph, 2 nodes, 0 unparsed\n")
    return irquery.parse(text).nodes[0]


@pytest.mark.parametrize("hint", ["", "[@@f_9]", "[@FuncUnion(@f_9, Partial(@g_3))]"])
@pytest.mark.parametrize("name", ["fn", "7", "", "фfn", "cell.fn", "@[CNode]6"])
def test_a_parameter_is_called_by_its_name(name, hint):
    node = first_node(graph(f"%para1_{name}{hint}(%para2_x)", TENSOR, first_parameter=name))
    assert (node.op, node.callee.number, node.callee.name) == ("call", 1, name)
    assert [each.name for each in node.inputs] == ["x"]


@pytest.mark.parametrize("owner", ["", "$(outer.2):"])
@pytest.mark.parametrize("source", ['print("is", type(x), x)', "f(x['a'], y)", 'print("1) a, b")', 'x + "[", y'])
def test_a_python_script_is_one_operand(owner, source):
    call = f"""{owner}PyInterpret[side_effect_io: Bool(1)](Script['{source}'], {{"np": Module}}, %para2_x)"""
    node = first_node(graph(call, STRING, "<Dictionary[[np,],[External]], NoShape>", TENSOR))
    script, names, _ = node.inputs
    assert (node.op, node.attrs["side_effect_io"]) == ("PyInterpret", True)
    assert (script.kind, script.text, names) == ("Script", f"'{source}'", {"np": "Module"})


def test_a_string_with_a_bracket_follows_a_callee_with_brackets():
    node = first_node(graph("Print[side_effect_io: Bool(1)](1) a, b, %para2_x)", STRING, TENSOR))
    assert (node.op, node.inputs[0], len(node.inputs)) == ("Print", "1) a, b", 2)


def test_a_dat_call_in_an_ir_block():
    call = "$(outer.1):Primitive::Switch{prim_type=1}(%para2_x, call @net_1, call @net_1)"
    node = first_node(graph(call, TENSOR, FUNCTION, FUNCTION))
    assert node.op == "Switch"
    assert node.inputs[1] is node.inputs[2] is node.graph


def test_an_unknown_device_dtype():
    line = (
        "%para1_z : <Tensor[Complex128], (2)>  :  <[Unknown Type Id]xDefaultFormat[const vector][2]>  :  IsWeight:false"
    )
    parameter = TYPES.parse("parameter", line)
    assert (parameter.number, parameter.name, parameter.is_weight) == (1, "z", False)
    assert [tuple(device) for device in parameter.device_types] == [(None, "DefaultFormat", (2,))]


def test_a_dat_type_with_no_shape_before_a_scalar():
    types = TYPES.find("dat_types", "Undefined, I64NoShape")
    assert types is not UNREADABLE
    assert (types[0], types[1].kind, len(types)) == (None, "Scalar", 2)


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ("less.5", "less.55", 0),
        ("MetaFuncGraph-less.5", "MetaFuncGraph-less.55", 0),
        ("Parameter_6[@@13_f_7]", "Parameter_8[@@14_f_9]", 0),
        ("Parameter_6[@@13_f_7]", "Parameter_6[@@14_f_9]", 0),
        ("less.5", "add.5", 1),
        ("my_op_1", "my_op_2", 1),
    ],
)
def test_diff_ignores_only_generated_ids_of_callees(tmp_path, before, after, status):
    for name, callee in (("a.ir", before), ("b.ir", after)):
        (tmp_path / name).write_text(graph(f"{callee}(%para2_x)", TENSOR))
    assert run("diff", str(tmp_path / "a.ir"), str(tmp_path / "b.ir"))[0] == status


def indented(data, indent=b"    "):
    return b"".join(indent + line for line in data.splitlines(keepends=True))


CHANGES = {
    "spaces": indented,
    "a tab": lambda data: indented(data, b"\t"),
    "spaces, but not on the first line": lambda data: indented(data).removeprefix(b"    "),
    "spaces and CRLF": lambda data: indented(data).replace(b"\n", b"\r\n"),
    "CR": lambda data: data.replace(b"\n", b"\r"),
    "coloured lines": lambda data: re.sub(rb"(?m)^.+$", b"\x1b[38;5;1m\\g<0>\x1b[0m", data),
    "grep's colours": lambda data: data.replace(b"subgraph", b"\x1b[01;31m\x1b[Ksubgraph\x1b[m\x1b[K"),
}
CLEAN = graph("Neg(%para2_x)", TENSOR).encode()


@pytest.mark.parametrize("change", CHANGES)
def test_changes_from_copying_are_undone(change):
    for file in GRAPH_FILES:
        data = (FIXTURES / file).read_bytes()
        if b"\r" not in data and len(data) < 100_000:
            assert as_written(CHANGES[change](data)) == data, file


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_file_is_whole(change):
    data = CHANGES[change](CLEAN)
    assert run("check -", stdin=data)[:2] == (0, "1 file, 1 graph, 2 nodes, 0 unparsed\n")
    assert run("count --op Neg -", stdin=data)[:2] == (0, "1\n")


@pytest.mark.parametrize("change", CHANGES)
def test_a_text_search_answers_or_names_the_change(change):
    data = CHANGES[change](CLEAN)
    if change == "CR":
        assert "end with CR alone" in error_of("count Float32 -", stdin=data)
    elif "colour" in change:
        assert "colour codes" in error_of("count Float32 -", stdin=data)
    else:
        assert run("count Float32 -", stdin=data)[:2] == (0, "3\n")


def test_an_indented_file_can_still_be_cut_off():
    data = indented(CLEAN).partition(b"Return")[0]
    assert "cut off" in error_of("check -", stdin=data)
    assert "cut off" in error_of("count Float32 -", stdin=data)


def test_control_characters_in_a_string_are_kept():
    text = "\x1b[31mred\x1b[0m\r"
    assert irquery.parse(graph(f'Print("{text}")', STRING)).nodes[0].inputs[0] == text


def test_a_clean_file_is_not_copied():
    with mmap.mmap(-1, len(CLEAN)) as data:
        data.write(CLEAN)
        data.seek(0)
        assert as_written(data) is data


FAILURE_WITHOUT_GRAPHS = (
    b"# " + b"=" * 95 + b"\n# The following shows the last analyze fail log message.\n\nIt failed.\n\n"
    b"# IR entry: @pick_12\n# Total subgraphs: 0\n\n# Total params: 2\n# Params:\n%para1_a: <null>\n%para2_b: <null>\n"
)


def test_a_failure_without_graphs_ends_with_its_last_parameter():
    whole = FAILURE_WITHOUT_GRAPHS
    assert not ends_early(whole, whole)
    assert ends_early(whole + b"\n", whole + b"\n")  # The blank line comes before a graph.
    for size in range(1, len(whole)):
        assert ends_early(whole[:size], whole[:size]), size


@pytest.mark.parametrize("banner", ["# 1.This file shows the parsed IR", "# 1. This file shows the parsed IR"])
def test_the_numbered_banner(banner):
    body = CLEAN.decode().partition("subgraph attr:")[2].replace("net_1()", "net_1(%para2_x)")
    text = f"{banner}\n# {'=' * 79}\n\nsubgraph attr:{body}\n\n#{'=' * 79}\n"
    assert first_node(text + "# num of function graphs in stack: 1\n").op == "Neg"
    assert "cut off" in error_of("check -", stdin=text)
