"""The lines under a node: any order, unknown ones, and the pre-filters that skip them."""

import itertools

import pytest

import irquery
from irquery import Frame

from support import T, count, ir, run, write

TYPES = f": ({T}) -> ({T})"
NAME = "# Fullname with scope: (Default/head-Head/Neg-op0)"
FRAME = "# In file /a/net.py:3, 11~13/    return -x/"
RETURN = f"Return(%0)\n: ({T})\n# Fullname with scope: (Default/Return-op0)\n# In file /a/net.py:9, 4~13/    return y/"


def with_lines(*lines, call="%0(y) = Neg(%para1_x)"):
    return ir("\n".join([call, *lines]), RETURN)


@pytest.mark.parametrize("lines", list(itertools.permutations([TYPES, NAME, FRAME, "# SideEffect: { io }"])))
def test_lines_in_any_order(lines):
    module = irquery.parse(with_lines(*lines))
    node = module.nodes[0]
    assert (node.shape, node.scope, node.user_frame.line, module.unparsed) == ((2, 3), "Default/head-Head", 3, [])


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("unknown", ["# Stream: 3", "#Stream: 3", "Stream 3", "# Device: (Ascend)", "# In fill /a.py"])
def test_an_unknown_line_is_reported_and_hides_no_neighbour(unknown, place, tmp_path):
    lines = [TYPES, NAME, FRAME]
    lines.insert(place, unknown)
    file = write(tmp_path, {"a.ir": with_lines(*lines)}) / "a.ir"
    assert count("--op Neg --scope head-Head --at net.py:3 --shape 2,3", file) == 1
    assert [(raw.text, raw.line) for raw in irquery.parse(file.read_text()).unparsed] == [(unknown, 12 + place)]
    assert run("check", file).status == 1


@pytest.mark.parametrize(
    ("line", "selector"),
    [("# Module: (Default/head-Head)", "--scope head-Head"), ("# At net.py, line 3", "--at net.py:3")],
)
def test_an_unknown_line_that_names_what_is_searched_proves_no_zero(line, selector):
    result = run(f"count {selector} -", stdin=with_lines(TYPES, line))
    assert result.status == 2
    assert line in result.err


@pytest.mark.parametrize(
    ("line", "frame"),
    [
        ("# In file /a/net.py(3)/    y = -x/", Frame("/a/net.py", 3, "    y = -x")),
        ("#  In file /a/net.py(3)/y = a / b/#y", Frame("/a/net.py", 3, "y = a / b")),
        ("# In file C:\\a\\net.py(3)/#both", Frame("C:\\a\\net.py", 3)),
        ("# In file /a/net.py(3)/", Frame("/a/net.py", 3)),
        ("#  - In file /a/net.py:3/# note/", Frame("/a/net.py", 3, "# note")),
        ("# inlined:In file /a/net.py:3/y/", Frame("/a/net.py", 3, "y")),
        ("# In file /a/net.py:3", Frame("/a/net.py", 3)),
        ("# In file /a/net.py:3~5/def f():/", Frame("/a/net.py", 3, "def f():", 5)),
        ("# In file /模型/net.py:3~5, 1~2/y/", Frame("/模型/net.py", 3, "y", 5, 1, 2)),
    ],
)
def test_each_spelling_of_a_location_passes_the_prefilter(line, frame):
    text = with_lines(TYPES, NAME, line)
    assert irquery.parse(text).nodes[0].frames == (frame,)
    assert [run(f"count --at {place} -", stdin=text).out for place in ("net.py:3", "net.py:2-4", "net.py:33")] == [
        "1\n", "1\n", "0\n",
    ]  # fmt: skip


def test_the_line_after_a_graph_break():
    module = irquery.parse(with_lines(TYPES, "# In file /a/net.py:-1"))
    assert (module.nodes[0].frames, module.unparsed) == ((Frame("/a/net.py", -1),), [])


@pytest.mark.parametrize(
    "callee",
    ["Neg", "PrimFunc_Neg", "S_Prim_Neg", "S-Prim-Neg", "$(f.1):Neg", "Neg[k: I64(1)]", "Primitive::Neg{prim_type=1}"],
)
def test_each_spelling_of_an_operator_passes_the_prefilter(callee):
    assert run("count --op Neg -", stdin=with_lines(TYPES, call=f"%0(y) = {callee}(%para1_x)")).out == "1\n"


@pytest.mark.parametrize(
    ("call", "prefix"),
    [
        ("Neg(%para1_x) {in_strategy: ((2, 1))}", ""),
        ("Neg(%para1_x) { strategy: ((2, 1)) }", ""),
        ("Neg(%para1_x) primitive_attrs: {in_strategy: ((2, 1))}", ""),
        ("Neg[in_strategy: ((2, 1))](%para1_x)", ""),
        ("Neg(%para1_x)", "{ strategy: ((2, 1)) }      "),
    ],
)
def test_each_spelling_of_an_attribute_passes_the_prefilter(call, prefix):
    text = with_lines(prefix + TYPES, call=f"%0(y) = {call}").replace("\n      {", "\n{")
    assert run("count --attr in_strategy -", stdin=text).out == "1\n"


def test_a_dat_frame_without_source_text_has_a_debug_name():
    module = irquery.parse(
        "# [No.1] f.1\nfuncgraph fg_1(\n        %para1    # x\n    ) {\n"
        "    %1 = Primitive::Neg{prim_type=1}(%para1)    #(Undefined) #scope: Default/up-Up\n"
        "      # In file C:\\t\\200.py(6)/#both\n"
        "    Primitive::Return{prim_type=1}(%1)    #(Undefined) #scope: Default\n#[CNode]4\n"
        "}\n\n# num of total function graphs: 1"
    )
    assert [(node.name, node.frames) for node in module.nodes] == [
        ("both", (Frame("C:\\t\\200.py", 6),)),
        ("[CNode]4", ()),
    ]
    assert module.unparsed == []


def test_ir_blocks_with_dat_calls():
    module = irquery.parse(
        ir(
            f"%1(a) = Primitive::Neg{{prim_type=1}}(%para1_x)\n:({T}) -> ({T})\n#scope: (Default)",
            "%2(b) = %1()\n#scope: (Default)",
            "Primitive::Return{prim_type=1}(%2)\n:(<null>)\n#scope: (Default)",
        )
    )
    assert [(node.op, node.shape) for node in module.nodes] == [("Neg", (2, 3)), ("call", None), ("Return", None)]
    assert module.unparsed == []


def test_changing_a_constant_changes_no_later_parse():
    text = with_lines(call="%0(y) = Neg([I64(1)], ([I64(2)], I64(3))) primitive_attrs: {names: [x], d: {'k': [1]}}")
    node = irquery.parse(text).nodes[0]
    for value in (node.inputs[0], node.inputs[1][0], node.attrs["names"], node.attr_groups["primitive"]["d"]["k"]):
        value.append(9)
    again = irquery.parse(text).nodes[0]
    assert (again.inputs, again.attrs) == (([1], ([2], 3)), {"names": ["x"], "d": {"k": [1]}})


@pytest.mark.parametrize("field", ["type", "input_types", "inputs"])
def test_a_limit_is_raised_each_time(field):
    node = irquery.parse(with_lines(f": (<{'Tuple[' * 200}Int64{']' * 200}>) -> ({T})")).nodes[0]
    for _ in range(2):
        with pytest.raises(irquery.IrqueryError, match="limit"):
            getattr(node, field)
