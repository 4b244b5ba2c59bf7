"""Each rule of the dump syntax, on a few lines of our own."""

import logging
import math

import pytest

import irquery
from irquery import DeviceType, Frame, Object, Tensor, Type, Unresolved
from irquery.parser.transformers.header import HEADER
from irquery.parser.transformers.record import RECORD
from irquery.parser.transformers.types import TYPES
from irquery.parser.transformers.values import VALUES
from irquery.patterns.parser import PATTERNS

from support import T, ir, module_of, run, write

F32 = Type("Tensor", "Float32", (2, 3))
I64 = Type("Scalar", "Int64")


def parse(text):
    module = irquery.parse(text)
    assert module.unparsed == []
    return module


def node(record):
    """Parse one node. `record` has the lines under it unindented."""
    return parse(ir(record, "Return(%0)")).nodes[0]


@pytest.mark.parametrize("grammar", [VALUES, TYPES, HEADER, RECORD, PATTERNS], ids=lambda grammar: grammar.name)
def test_the_grammars_have_no_conflicts(grammar, caplog):
    with caplog.at_level(logging.DEBUG, "lark"):
        grammar.build(debug=True)
    assert "conflict" not in caplog.text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1", 1),
        ("-1e-05", -1e-05),
        ("I64(-3)", -3),
        ("F32(0.5)", 0.5),
        ("inf", math.inf),
        ("true", True),
        ("Bool(0)", False),
        ("None", None),
        ("same", "same"),
        ('"a, b)"', "a, b)"),
        ('"say "hi" twice"', 'say "hi" twice'),
        ("(1)", (1,)),
        ("()", ()),
        ("((I64(1), I64(2)), [x, y])", ((1, 2), ["x", "y"])),
        ("{'a': 1}", {"a": 1}),
        ('{"a": I64(1)}', {"a": 1}),
        ("dict: {keys: (a, b), values: (1, 2)}", {"a": 1, "b": 2}),
        ("U", Object("Monad", "U")),
        ("IOMonad[IO]", Object("Monad", "IO")),
        ("F16", "Float16"),
        ("Slice[0 : None : 2]", Object("Slice", "0 : None : 2")),
        ("NameSpace[Entry: 'pkg.f']", Object("NameSpace", "Entry: 'pkg.f'")),
        ("ClassType[class 'a.B']", Object("ClassType", "class 'a.B'")),
        ("DeadNode", Object("ValueProblem", "DeadNode")),
        ("<pkg.Thing object at 0x7f10>", Object("PythonObject", "<pkg.Thing object at 0x7f10>")),
        ("Tensor(shape=[2], dtype=Int32, value=[1 2])", Tensor("Int32", (2,), "[1 2]")),
        ("Tensor(shape=[2], dtype=Int32, value= [ 1  2], name=w)", Tensor("Int32", (2,), "[1 2]")),
        ("Tensor(shape=[40], dtype=BFloat16, value=[...])", Tensor("BFloat16", (40,))),
        ("Tensor(shape=[4], dtype=Float32, value=<uninitialized>)", Tensor("Float32", (4,))),
    ],
)
def test_constants(text, value):
    operands = node(f"%0(a) = Op({text}, %para1_x)").inputs
    assert (operands[0], operands[1].name) == (value, "x")
    assert isinstance(operands[0], type(value))


def test_a_tensor_of_several_lines():
    text = ir(f"%0(a) = Add(TENSOR, %para1_x) cnode_attrs: {{k: 1}}\n: ({T}, {T}) -> ({T})", "Return(%0)")
    add = parse(text.replace("TENSOR", "Tensor(shape=[2, 2], dtype=Int32, value=\n[[1 2]\n [3 4]])")).nodes[0]
    assert (add.inputs[0], add.attrs, add.type) == (Tensor("Int32", (2, 2), "[[1 2] [3 4]]"), {"k": 1}, F32)


@pytest.mark.parametrize("string", ["a, b", "x) [", "12", "U", ""])
def test_the_type_line_settles_a_plain_string(string):
    assert node(f"%0(a) = Print({string}, %para1_x)\n: (<String>, {T}) -> ({T})").inputs[0] == string


@pytest.mark.parametrize("string", ["a, b", "For 'f', x must be 1, 2 or [3, 4].", "x, y) -> (z"])
@pytest.mark.parametrize(("before", "after"), [(0, 0), (1, 0), (0, 1), (2, 1)])
def test_the_count_of_types_settles_a_plain_string_before_inference(string, before, after):
    operands = ["%para1_x"] * before + [string] + ["%para2_y"] * after
    inputs = node(f"%0(a) = Op({', '.join(operands)})\n: ({', '.join(['<null>'] * len(operands))}) -> (<null>)").inputs
    assert [getattr(each, "name", each) for each in inputs] == ["x"] * before + [string] + ["y"] * after


@pytest.mark.parametrize(
    ("operands", "types"),
    [
        ("a, b, c", "<null>, <null>"),
        ("a, %para1_x, b", "<null>, <null>"),
        ("%para1_x, %para2_y", "<null>"),
        ("a, %para1_x", "<null>"),
        ("I64(1), I64(2)", "<null>"),
        ('"a", "b"', "<null>"),
        ("a, b", T),
    ],
)
def test_surplus_operands_with_no_single_reading_stay_raw(operands, types):
    module = irquery.parse(ir(f"%0(a) = Op({operands})\n: ({types}) -> (<null>)", "Return(%0)"))
    assert len(module.unparsed) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<Tensor[Float32]x[const vector][2, 3]>", F32),
        ("<Tensor[Float32], (2, 3), value=...>", F32),
        ("<Tensor[Float32], (3)>", Type("Tensor", "Float32", (3,))),
        ("<Tensor[BFloat16], (-2)>", Type("Tensor", "BFloat16", (-2,))),
        ("<Tensor[Int8], {shape:(-1, 3)|min shape:(1, 3)|max shape:(8, 3)}>", Type("Tensor", "Int8", (-1, 3))),
        ("<Ref[Tensor(F32)], (2, 3), ref_key=:w>", Type("Tensor", "Float32", (2, 3), is_ref=True)),
        ("<Ref[Tensor[Float32]], (2, 3), ref_key=a>b, is_view_output>", Type("Tensor", "Float32", (2, 3), is_ref=True)),
        ("<Int64>", I64),
        ("<Int64, NoShape>", I64),
        ("<Tuple[Int64*2,Tensor[Float32]], TupleShape(NoShape, NoShape, (2, 3))>", Type("Tuple", elements=(I64, I64, F32))),
        ("<List[Int64], ListShape[NoShape], elements_use_flags={}>", Type("List", elements=(I64,))),
        ("<Tuple[Int64], TupleShape(NoShape), sequence_nodes={node={f:<a>{[0]: 1}, node={<freed node>}}}>", Type("Tuple", elements=(I64,))),
        ("<kMetaTypeNone>", Type("None")),
        ("<NeverSeenBefore, NoShape>", Type("NeverSeenBefore")),
        ("<null>", None),
        ("<NullAbstract>", None),
    ],
)  # fmt: skip
def test_types(text, expected):
    assert node(f"%0(a) = Op(%para1_x)\n: ({text}) -> ({text})").type == expected


@pytest.mark.parametrize(
    ("text", "size"),
    [(T, 24), ("<Tensor[Float16], (-1, 3)>", None), ("<Tensor[Int4], (3)>", 3), ("<Tuple[Int64*2], TupleShape(NoShape, NoShape)>", 16)],
)  # fmt: skip
def test_bytes_of_a_result(text, size):
    assert node(f"%0(a) = Op()\n: () -> ({text})").bytes == size


def test_attribute_groups_are_kept_apart():
    groups = '{instance name: mm} primitive_attrs: {format: "NCHW", stride: (1, 1)} cnode_attrs: {on: Bool(1)} cnode_primal_attrs: {unique_id: "7"}'
    found = node(f"%0(a) = S_Prim_MatMul(%para1_x) {groups}")
    assert (found.op, found.instance_name) == ("MatMul", "mm")
    assert found.attr_groups == {
        "primitive": {"format": "NCHW", "stride": (1, 1)},
        "cnode": {"on": True},
        "primal": {"unique_id": "7"},
    }


@pytest.mark.parametrize(
    "lines",
    [
        "{call} {{in_strategy: ((2, 1), (1, 4)), out_strategy: ((2, 4))}}\n      {types}",
        "{call} {{in_strategy: ((2, 1), (1, 4)), in_layout: ({{'device_matrix': (2, 4), 'tensor_map': (1, 0)}})}}\n      {types}",
        "{call} primitive_attrs: {{in_strategy: ((8, 1), (1, 1))}}\n {{in_strategy: ((2, 1), (1, 4))}}      {types}",
        "{call}\n {{ strategy: ((2, 1), (1, 4)) }}      {types}",
    ],
    ids=["1.7", "2.6", "1.6", "1.5"],
)
def test_sharding_strategies(lines):
    record = lines.format(call="%0(a) = MatMul(%para1_x, %para2_y)", types=f": ({T}, {T}) -> ({T})")
    found = parse(ir("RECORD", "Return(%0)").replace("RECORD", record)).nodes[0]
    assert (found.strategy, found.type) == (((2, 1), (1, 4)), F32)


def test_ascend_device_types_among_the_other_type_lines():
    found = node(
        f"%0(a) = TransData(%para1_x)\n: ({T}) -> ({T})\n: (S:[s4<[1,inf]>, 3]) -> (S:[DynLen-s9])\n"
        ": (<Complex64xDefaultFormat[const vector]{2, 3}>) -> (<Float16xNC1HWC0[const vector][1, 1, 8, 8, 16]>, <Float32>)\n"
        ": (Tensor) -> (TupleUnfold)\n: (Default/fc-Dense/TransData-op5)"
    )
    assert found.device_inputs == (DeviceType("Complex64", "DefaultFormat", (2, 3)),)
    assert found.device_outputs == (
        DeviceType("Float16", "NC1HWC0", (1, 1, 8, 8, 16)),
        DeviceType("Float32", None, None),
    )
    assert (found.scope, found.full_name) == ("Default/fc-Dense", "Default/fc-Dense/TransData-op5")


@pytest.mark.parametrize(
    ("text", "frame"),
    [
        ("/a/b.py(12)/  y = f(x)/", Frame("/a/b.py", 12, "  y = f(x)")),
        ("/a/b.py:12/  y = a / b/", Frame("/a/b.py", 12, "  y = a / b")),
        ("/a/b.py:12, 8~12/y/", Frame("/a/b.py", 12, "y", 12, 8, 12)),
        ("/a/b.py:12~14, 8~3/y/", Frame("/a/b.py", 12, "y", 14, 8, 3)),
        ("/a/b.py:12~14/def f():/", Frame("/a/b.py", 12, "def f():", 14)),
        ("/a/b.py:12/", Frame("/a/b.py", 12)),
        ("/a (2)/b.py:3/c.py:9/ x/", Frame("/a (2)/b.py", 3, "c.py:9/ x")),
        ("/a(1)/b.py(3)/f(2)/c.py(4)/", Frame("/a(1)/b.py", 3, "f(2)/c.py(4)")),
        ("/bin/train(3)/    f(x)/", Frame("/bin/train", 3, "    f(x)")),
        (r"D:\模型\b.py:3/y # 注释/", Frame(r"D:\模型\b.py", 3, "y # 注释")),
        ("/a/b.py:3, 1~2/y/<~~This line of code can be shared by multiple nodes, and may be duplicated./", Frame("/a/b.py", 3, "y", 3, 1, 2)),
    ],
)  # fmt: skip
def test_frames(text, frame):
    assert node(f"%0(a) = Op()\n# Scope: (Default)\n# In file {text}").frames == (frame,)


def lines(stacks):
    return [[frame.line for frame in stack] for stack in stacks]


def test_stacks_of_2_x_are_kept_apart():
    found = node(
        "%0(a) = Op()\n# Scope: (Default)\n# Comment:\n  # In file /not/a/frame.py:1/x/\n"
        "# Corresponding code candidate:\n# In file a.py:1/x/\n# inlined:In file a.py:2/x/\n[shadow]\n"
        "# Corresponding code candidate:\n# In file a.py:3/x/\n"
        "# Corresponding forward node candidate:\n# In file a.py:4/x/\n# In file a.py:5/x/\n# SideEffect: { io }"
    )
    assert (found.frames, lines(found.fused_stacks), lines(found.forward_stacks)) == ((), [[1, 2], [3]], [[4, 5]])
    assert found.is_backward


def test_stacks_of_1_x_are_turned_outermost_first():
    found = node(
        "%0(a) = Op()\n# scope: (Default)\n# In file a.py:2/x/\n# In file a.py:1/x/\n"
        "# Corresponding forward node candidate:\n#  - In file a.py:4/x/\n#    In file a.py:3/x/\n#  - In file a.py:5/x/"
    )
    assert (lines([found.frames]), lines(found.forward_stacks)) == ([[1, 2]], [[3, 4], [5]])


@pytest.mark.parametrize("file", ["1.6.1/lenet_train/15_execute_0117.ir", "2.10.0/lenet_train/31_validate_0032.ir"])
def test_real_stacks_end_in_the_library_on_every_release(file):
    conv = next(node for node in module_of(file).nodes if node.op == "Conv2D")
    assert conv.frames[-1].path.endswith("nn/layer/conv.py")


CLOSURE = f"""# IR entry: @outer_1
# Total subgraphs: 2

# Attrs:
training : 1

# Total params: 2
# Params:
%para1_x : {T}
%para2_fc.0/w (a, b): z : <Ref[Tensor[Float32]], (2, 3), ref_key=:w>  :  has_default

indirect: 1
subgraph attr:
amp_strategy: O2, Float16
subgraph symbol engine: SymbolEngine_f_9 : 0x55aa10
subgraph instance: ✓inner_2 : 0x55aa20
# SideEffect: {{ memory load }}
# Parameters: 2, ({T}, <Func, NoShape>)
# In file /a/b.py:3~5, 4~20/    def inner(v, fn):/
subgraph @✓inner_2 parent: [subgraph @outer_1](%para3_v, %para4_fn) {{
  %0(a) = Mul($(@outer_1:h), $(@outer_1:para1_x), %para3_stale_name)
  %1(b) = fn(%0)
  Return(%1)
}}
# Order:
#   1: @✓inner_2:a{{[0]: ValueNode<Primitive> Mul, [1]: h}}

symbol engine details:
SymbolEngine_f_9 {{
  %0 (s1) = anything
}}

subgraph attr:
subgraph @outer_1() {{
  %0(h) = Neg(%para2_fc.0/w (a, b): z)
  %1(c) = call @✓inner_2(%0, @✓inner_2)
  %2(d) = %1[@FuncUnion(@✓inner_2, Partial(@outer_1))]()
  Return(%2)
}}
"""


def test_graphs_parameters_and_references_across_graphs():
    module = parse(CLOSURE)
    inner, outer = module.graphs
    (mul, indirect, _), (neg, call, hinted, _) = inner.nodes, outer.nodes
    x, weight = module.parameters
    assert (module.entry, inner.parent, outer.parent, module.attrs) == (outer, outer, None, {"training": "1"})
    assert (weight.name, weight.is_weight, x.is_weight, inner.frame.line) == ("fc.0/w (a, b): z", True, False, 3)
    assert mul.inputs == (neg, x, inner.parameters[0])
    assert (neg.inputs, set(neg.users)) == ((weight,), {mul, call})
    assert (indirect.op, indirect.callee) == ("call", inner.parameters[1])
    assert (call.callee, call.inputs[1], hinted.callee) == (inner, inner, call)


def test_a_captured_name_that_repeats_stays_unresolved():
    mul = irquery.parse(CLOSURE.replace("%1(c)", "%1(h)")).nodes[0]
    assert isinstance(mul.inputs[0], Unresolved)
    assert [each.id for each in mul.inputs[0].candidates] == ["%0", "%1"]


def test_a_dat_file_gives_the_model_of_its_ir_twin():
    ours, theirs = (module_of(f"1.6.1/lenet_train/13_validate_008{end}") for end in ("1.ir", "2.dat"))
    assert [(p.name, p.type) for p in ours.parameters] == [(p.name, p.type) for p in theirs.parameters]
    for a, b in zip(ours.nodes, theirs.nodes, strict=True):
        assert (a.op, a.dtype, a.shape, a.frames[-1:]) == (b.op, b.dtype, b.shape, b.frames[-1:])
    assert theirs.nodes[1].attrs["kernel_size"] == ours.nodes[1].attrs["kernel_size"] == (5, 5)


def test_a_captured_node_that_a_dat_file_prints_again_counts_once():
    ours, theirs = (module_of(f"1.6.1/control_flow/01_symbol_resolve_000{end}") for end in ("3.ir", "4.dat"))
    assert sum(len(graph.nodes) for graph in theirs.graphs) > len(theirs.nodes) == len(ours.nodes)


def test_unmarked_repeats_come_with_a_warning():
    with pytest.warns(irquery.IrqueryWarning, match="may be counted twice"):
        irquery.load("1.0.0/control_flow/1_symbol_resolve.dat").count(nodes=True)


def test_the_dump_of_a_cycle_has_a_banner_and_no_header(tmp_path):
    rule = "# " + "=" * 75
    blocks = "subgraph attr:" + ir("%0(a) = Add(%1)", "%1(b) = Mul(%0)", "Return(%1)").partition("subgraph attr:")[2]
    marked = blocks.replace("  %1(b)", "\n#------------------------> 0\n  %1(b)")
    write(tmp_path, {"TOPO_SORT_CIRCLE_GRAPHS_1.ir": f"{rule}\n# Graph cycle exists.\n{rule}\n\n{marked}"})
    assert run("check -q", tmp_path)[:2] == (0, "1 file, 1 graph, 3 nodes, 0 unparsed\n")
    assert run("count Mul", tmp_path)[:2] == (0, "1\n")


def test_a_repeat_of_1_3_is_marked_with_the_graph_that_prints_it():
    def block(number, heading, mark):
        node = f"    %1 = {mark}Primitive::J{{prim_type=1}}(%para1)    #(Undefined) #scope: Default\n#[CNode]5\n"
        end = "    Primitive::Return{prim_type=1}(%1)    #(Undefined) #scope: Default\n#[CNode]6\n}\n"
        return f"# [No.{number}] g.{number}\nfuncgraph fg_{number}{heading} {{\n{node}{end}"

    text = block(1, "(\n        %para1    # x\n    )", "") + block(2, "[fg_1](\n)", "$(g.2):")
    module = irquery.parse(text + "\n# num of total function graphs: 2\n")
    assert [node.op for node in module.nodes] == ["J", "Return", "Return"]
    assert module.nodes[2].inputs == (module.nodes[0],)


def test_arg_of_0x_is_any_parameter(tmp_path):
    write(tmp_path, {"a.ir": ir("%0(a) = Mul(%arg, %arg)", "Return(%0)", parameters=()).replace("1() {", "1(%arg) {")})
    assert "may match" in run("count --match 'Mul(%x, %x)'", tmp_path / "a.ir").err
    assert "wiring is ambiguous" in run("diff", tmp_path / "a.ir", tmp_path / "a.ir").err
