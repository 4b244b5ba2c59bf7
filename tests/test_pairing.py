"""Each rule by which a stage is paired with an earlier one. The later stage prints the wrong line 99 for all nodes."""

import re

import pytest

import irquery

from support import T, ir, write

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")


def record(number, spelling):
    """Spell out `Neg(0, x) 5 in=7 scope=A dtype=Float16 shape=4 id=1 of=1 copy made gradient`. Only the call is needed.

    5 is the user's line, and `in` the line in the library. `of` is the id of a gradient's forward node.
    A `made` node lists its stack as that of the node that it was made from.
    """
    op, operands, line, words = re.fullmatch(r"(.+?)\((.*)\)(?: (\d+))?(.*)", spelling).groups()
    given = dict(word.partition("=")[::2] for word in words.split())
    operands = [_operand(each) for each in operands.split(", ")]
    ids = [
        f'{key}: "{given[word]}"' for word, key in (("id", "unique_id"), ("of", "forward_unique_id")) if word in given
    ]
    groups = " cnode_attrs: {duplicated: Bool(1)}" if "copy" in given else ""
    groups += f" cnode_primal_attrs: {{{', '.join(ids)}}}" if ids else ""
    tensor = "<Tensor[{}], ({}, 3)>".format
    inputs, result = (
        [tensor("Float32", 2)] * len(operands),
        tensor(given.get("dtype", "Float32"), given.get("shape", 2)),
    )
    text = [
        f"%{number}(v{number}) = {op}({', '.join(operands)}){groups}",
        f": ({', '.join(inputs)}) -> ({result})",
        f"# Fullname with scope: ({given.get('scope', 'Default')}/{op}-op{number})",
    ]
    if line:
        if "made" in given:
            text.append("# Corresponding code candidate:")
        if "gradient" in given:
            text.append("# Corresponding forward node candidate:")
        text.append(f"# In file /a/net.py:{line}, 4~9/code/")
        text.append(f"# In file /venv/site-packages/mindspore/ops/f.py:{given.get('in', 7)}, 4~9/code/")
    return "\n".join(text)


def _operand(word):
    """`p` and `q` are parameters that have lost their names."""
    if word in ("x", "y", "z", "p", "q"):
        return f"%para{'xyzpq'.index(word) + 1}_{word}"
    return f"%{word}" if word.isdecimal() else word


def stage(nodes, name, parameters):
    """A stage returns a constant, unless its last node is a `Return`."""
    *spellings, last = nodes.split("; ") if "Return" in nodes else [*nodes.split("; "), "Return(I64(0))"]
    result = f"Return({_operand(last[7:-1])})"
    return ir(*(record(*each) for each in enumerate(spellings)), result, name=name, parameters=parameters)


def place(node):
    """Return `3`, `3+4` for several lines, `?` for an unsure one, and `-` for none."""
    lines = sorted(frame.line for stack in node.true_stacks for frame in stack if not frame.is_library)
    return "?" if node.is_line_unsure else "+".join(map(str, lines)) or "-"


def subgraph(nodes, attribute=""):
    """Return the graph `@inner`, whose parameter is `p`."""
    block = stage(nodes, "inner", "").partition("subgraph attr:\n")[2].replace("@inner()", "@inner(%para4_p)")
    return f"\nsubgraph attr:\n{attribute}{block}"


def traced(folder, front, back, inner=""):
    """Return the nodes of the later stage, which may have a second graph."""
    text = stage(back, "kernel_graph0", "xyzpq")
    if inner:
        text = text.replace("subgraphs: 1", "subgraphs: 2") + inner
    files = {"21_validate_0001.ir": stage(front, "net_1", "xyz"), "graph_build_0_0002.ir": text}
    return [node for node in irquery.load(write(folder, files), stage="graph_build").find() if node.id]


TWO_NEGS = "Neg(x) 1; Neg(y) 2"
RULES = {
    "the output of a graph that was cut out need not be that of the whole": (
        "Neg(x) 1; Abs(0) 2; Neg(1) 3; Return(2)", "Neg(p) 99; Return(0)", "?",
    ),
    "the outputs of a whole graph are those of the earlier one": (
        "Ones(I64(1)) 1; Ones(I64(1)) 2; Abs(0) 3; Return(1)", "Ones(I64(1)) 99; Return(0)", "2",
    ),
    "what the users settle narrows the other users in the next round": (
        f"{TWO_NEGS}; Abs(0) 3; Abs(1) 4; Add(0, z) 5", "Neg(p) 99; Abs(0) 99; Add(0, z) 99", "1 3 5",
    ),
    "a node is not what another one certainly is": (TWO_NEGS, "Neg(x) 99; Neg(p) 99", "1 2"),
    "but a recomputed copy can be": (TWO_NEGS, "Neg(x) 99; Neg(p) 99 copy", "1 ?"),
    "an inserted node stands for its input": (
        f"{TWO_NEGS}; Abs(0) 3; Abs(1) 4", "Neg(y) 99; TransData(0); Abs(1) 99", "2 - 4",
    ),
    "a fused kernel does not stand for its input": (
        "Neg(x) 1; Abs(0) 2; Exp(0) 3; Abs(2) 4", "Neg(x) 99; GraphKernel_Exp(0); Abs(1) 99", "1 - ?",
    ),
    "a part of an expanded operator is not the plain one beside it": (
        "Mul(x, y) 1; Muls(x, y) 2", "Mul(x, y) 99 scope=Expand/_Muls made", "2",
    ),
    "a cell whose name starts with `expand_` is no expanded operator": (
        TWO_NEGS, "Neg(y) 99 scope=Default/expand_conv-Conv2d", "2",
    ),
    "but it can hold one": (
        "Mul(x, y) 1; Muls(x, y) 2", "Mul(x, y) 99 scope=Default/expand_conv-Conv2d/expand_Muls made", "2",
    ),
    "a cell whose name starts with `Grad_` is no gradient": (
        "Muls(x) 1 scope=Default/Grad_net-Net", "Mul(x) scope=Default/Grad_net-Net", "-",
    ),
    "an item is told by its index": (
        "Split(x) 1; TupleGetItem(0, I64(0)) 2; TupleGetItem(0, I64(1)) 3; Neg(1) 4; Neg(2) 5",
        "Split(x) 99; TupleGetItem(0, I64(2)); Neg(1) 99",
        "1 1 ?",
    ),
    "an item of a fused kernel is not that of another node": (
        "Exp(x) 1; Generator(y) 2; TupleGetItem(1, I64(0)) 2; Dropout(0, 2, z) 3",
        "GraphKernel_A(x); TupleGetItem(0, I64(0)); DoMask(1, z) 99",
        "1 1 3",
    ),
    "an item of a constant has no producer": (
        "TupleGetItem(None, None) 1; Neg(0) 2", "TupleGetItem(None, None); Neg(0) 99", "1 2",
    ),
    "an inserted Cast is not the program's Cast behind a node that may be gone": ("Neg(x) 1; Cast(0) 2", "Cast(x)", "-"),
    "a user that reads an unknown value settles nothing": (
        f"{TWO_NEGS}; Concat(0, 77, z) 3", "Neg(p) 99; Concat(0, z) 99", "? 3",
    ),
    "a candidate without a line leaves a doubt": ("Neg(x) 1; Neg(x)", "Neg(x) 99", "?"),
    "a tuple that prints the lines of a neighbour has its true ones": (TWO_NEGS, "Neg(y) 99; MakeTuple(0) 99", "2 2"),
    "so has an item of that tuple": (TWO_NEGS, "Neg(y) 99; MakeTuple(0); TupleGetItem(1, I64(0)) 99", "2 - 2"),
    "Loads that share a stack belong to their readers": (
        TWO_NEGS, "Load(x) 98; Load(y) 98; Neg(0) 99; Neg(1) 99", "1 2 1 2",
    ),
    "a new node is no part of an operator that is still there": ("Neg(x) 1", "Neg(x) 99; Abs(x) 98", "1 98"),
    "a new node with the innermost frame of a lost operator is a part of it": ("Dense(x) 1", "MatMul(x) 99", "1"),
    "but not one with another frame": ("Dense(x) 1", "MatMul(x) 99 in=8", "99"),
    "the write-back of an in-place operator is a part of it": (
        "InplaceAddExt(x, y) 1", "Add(x, y) 99; Assign(x, 0)", "1 1",
    ),
    "a part reads its operator's input, before one behind it": (
        "Muls(x) 1; Muls(0) 2", "Mul(x) 99 scope=Expand/_Muls made", "1",
    ),
    "ids decide": ("Neg(x) 1 id=1; Neg(x) 2 id=2", "Neg(x) 99 id=2", "2"),
    "ids decide where the inputs are unknown": ("Neg(x) 1 id=1; Neg(y) 2 id=2", "Neg(p) 99 id=2", "2"),
    "shapes decide where the inputs are unknown": ("Neg(x) 1; Neg(y) 2 shape=5", "Neg(p) 99 shape=5", "2"),
    "constants decide": ("Pow(x, I64(2)) 1; Pow(x, I64(3)) 2", "Pow(x, I64(3)) 99", "2"),
    "innermost frames decide": ("Neg(x) 1; Neg(x) 2 in=8", "Neg(x) 99 in=8", "2"),
    "the number of inputs decides": ("Concat(x, y) 1; Concat(x, y, z) 2", "Concat(x, y) 99", "1"),
    "a direct reader comes before one behind a node that may be gone": ("Neg(x) 1; Neg(0) 2", "Neg(x) 99", "1"),
    "a node that may be gone is looked through": ("Reshape(x) 1; Neg(0) 2; Neg(y) 3", "Neg(x) 99", "2"),
    "so are the keywords of a call": ("make_dict(x, z) 1; Neg(0) 2; Neg(y) 3", "Neg(x) 99", "2"),
    "the position of an input decides": (f"{TWO_NEGS}; Sub(0, 1, z) 3", "Neg(p) 99; Neg(q) 99; Sub(1, 0, z) 99", "2 1 3"),
    "a user reads its direct input, before one behind it": (
        "Neg(x) 1; Neg(0) 2; Add(1, z) 3", "Neg(p) 99; Add(0, z) 99", "2 3",
    ),
    "a parameter without a name is what its user reads": (
        "Neg(x) 1; Neg(y) 2; Add(y, z) 3", "Neg(p) 99; Add(p, z) 99", "2 3",
    ),
    "a node that prints nothing is what its user reads": ("Neg(x) 1; Add(0, z) 2", "Neg(p); Add(0, z) 99", "1 2"),
    "users that need different nodes show a merge": (
        "Neg(x) 1; Neg(x) 2; Add(0, y) 3; Add(1, z) 4", "Neg(x) 99; Add(0, y) 99; Add(0, z) 99", "1+2 3 4",
    ),
    "a fused kernel holds what lies between its inputs and its results": (
        "Exp(x) 1; Neg(0) 2; Sin(1) 3; Add(2, z) 4", "GraphKernel_A(x); Add(0, z) 99", "1+2+3 4",
    ),
    "a fused kernel holds the only reader of its input": ("Exp(x) 1; Neg(0) 2", "GraphKernel_A(x)", "1"),
}  # fmt: skip

# Both calls go through one graph, so they have one id.
FORWARD = "Exp(x) 1 id=1; Exp(y) 2 id=1; Sin(0) 3 id=2; Sin(1) 4 id=2"
KEPT = "Exp(x) 99 id=1; Exp(y) 99 id=1; Sin(0) 99 id=2; Sin(1) 99 id=2"
GRADIENT_RULES = {
    "it reads the input of its forward node": (FORWARD, f"{KEPT}; Cos(1) 99 of=2 gradient", "4"),
    "it reads its own input, before that of a node behind": (
        "Sin(x) 1 id=1; Sin(0) 2 id=1; Sin(1) 3 id=1; Exp(2) 4 id=2",
        "Sin(x) 99 id=1; Sin(0) 99 id=1; Sin(1) 99 id=1; Cos(2) 99 of=1 gradient",
        "3",
    ),
    "its forward node is gone, and its scope names the operator": (
        TWO_NEGS, "Mul(y) 99 scope=Gradients/Default/Grad_Neg gradient", "2",
    ),
    "its user is the gradient of the same node": (
        FORWARD, f"{KEPT}; Ones(I64(1)) 99 of=1 gradient; Mul(4, y) 99 of=1 gradient", "2 2",
    ),
    "its users are gradients of different nodes, so it was merged": (
        FORWARD, f"{KEPT}; Ones(I64(1)) 99 of=1 gradient; Mul(4, x) 99 of=1 gradient; Mul(4, y) 99 of=1 gradient", "1+2 1 2",
    ),
    "each forward node has one gradient of a kind": (
        FORWARD, f"{KEPT}; Mul(x) 99 of=1 gradient; Mul(p) 99 of=1 gradient", "1 2",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("front", "back", "expected"), RULES.values(), ids=RULES)
def test_rule(tmp_path, front, back, expected):
    assert " ".join(map(place, traced(tmp_path, front, back))) == expected


@pytest.mark.parametrize(("front", "back", "expected"), GRADIENT_RULES.values(), ids=GRADIENT_RULES)
def test_rule_for_gradients(tmp_path, front, back, expected):
    assert " ".join(place(node) for node in traced(tmp_path, front, back) if node.is_backward) == expected


FUSED_NEG = subgraph("Neg(p); Return(0)", "graph_kernel: Neg\n")


def test_in_a_fused_kernel_a_part_can_look_like_the_next_operator(tmp_path):
    assert place(traced(tmp_path, "Sigmoid(x) 1; Neg(0) 2", "call @inner(x)", FUSED_NEG)[-1]) == "-"


def test_a_member_of_a_fused_kernel_can_be_a_copy(tmp_path):
    nodes = traced(tmp_path, TWO_NEGS, "call @inner(x); Neg(q) 99", FUSED_NEG)
    assert list(map(place, nodes[1:])) == ["?", "1"]


def test_a_graph_that_nothing_calls_is_paired_too(tmp_path):
    assert place(traced(tmp_path, "Neg(x) 1; Abs(y) 2", "Neg(x) 99", subgraph("Abs(p) 99"))[-1]) == "2"


def test_an_unsure_node_keeps_its_printed_line(tmp_path):
    (node,) = traced(tmp_path, TWO_NEGS, "Neg(p) 2")
    assert (node.user_frame.line, node.is_line_unsure) == (2, True)


def test_no_near_line_comes_from_behind_a_fused_kernel(tmp_path):
    nodes = traced(tmp_path, "Neg(x) 1; Exp(0) 2; Sin(0) 3", "Neg(x) 99; GraphKernel_A(0); AddN(1)")
    assert [(place(node), node.near_frame) for node in nodes[1:]] == [("-", None), ("-", None)]


# ---- The stage before inlining


def function(number, name, *records):
    """Return the graph of a function of `x` whose `def` is on line `10 * number`."""
    heading = f"# In file /a/net.py:{10 * number}~{10 * number + 9}/def {name}(x):/\nsubgraph @{name}(%para1_x) {{"
    return "\n".join(["subgraph attr:", heading, *("  " + each.replace("\n", "\n      ") for each in records), "}", ""])


def at(line, text="code"):
    return f"\n# In file /a/net.py:{line}, 4~9/{text}/"


def inlined(folder, functions, nodes):
    early = f"# IR entry: @f1\n# Total subgraphs: {len(functions)}\n\n# Params:\n%para1_x: {T}\n\n" + "\n".join(
        functions
    )
    early = re.sub(r"(?m)^(  .*= .*\(.*\))$", rf"\1\n      : ({T}) -> ({T})", early)
    files = {"01_type_inference_0001.ir": early, "21_validate_0002.ir": stage(nodes, "f1", "x")}
    return irquery.load(write(folder, files))


def test_a_call_without_a_frame_leaves_the_caller_unsure(tmp_path):
    functions = [
        function(1, "f1", "%0(a) = call @f2(%para1_x)", "Return(%0)"),
        function(2, "f2", f"%0(a) = Neg(%para1_x){at(21)}", "Return(%0)"),
    ]
    (node,) = inlined(tmp_path, functions, "Neg(x) 99").find(op="Neg")
    assert (node.user_frame.line, node.is_line_unsure) == (21, True)


def test_a_cell_that_an_index_chooses_is_followed(tmp_path):
    records = "%0(a) = MakeTuple(@f2)", "%1(b) = SwitchLayer(%0)", f"%2(c) = %1(%para1_x){at(11)}", "Return(%2)"
    functions = [function(1, "f1", *records), function(2, "f2", f"%0(a) = Neg(%para1_x){at(21)}", "Return(%0)")]
    assert place(inlined(tmp_path, functions, "Neg(x) 99").find(op="Neg")[0]) == "10+11+20+21"


def test_a_library_function_whose_caller_is_not_found_keeps_its_printed_line(tmp_path):
    library = function(2, "f2", f"%0(a) = Neg(%para1_x){at(21)}", "Return(%0)").replace(
        "/a/net", "/venv/site-packages/mindspore/ops/f"
    )
    functions = [function(1, "f1", f"%0(a) = Unknown(@f2){at(11)}", "Return(%0)"), library]
    assert place(inlined(tmp_path, functions, "Neg(x) 99 in=21").find(op="Neg")[0]) == "99"


def test_a_method_does_not_take_the_line_of_a_tuple_that_it_reads(tmp_path):
    records = f"%0(a) = MakeTuple(%para1_x){at(11)}", "%1(b) = Tile(%0)", "Return(%1)"
    assert place(inlined(tmp_path, [function(1, "f1", *records)], "Tile(x)").find(op="Tile")[0]) == "?"


def test_a_call_tree_that_doubles_with_each_level_is_given_up(tmp_path):
    def calls_twice(number):
        first = f"%0(a) = call @f{number + 1}(%para1_x){at(10 * number + 1)}"
        return function(
            number, f"f{number}", first, f"%1(b) = call @f{number + 1}(%0){at(10 * number + 2)}", "Return(%1)"
        )

    functions = [*map(calls_twice, range(1, 60)), function(60, "f60", f"%0(a) = Neg(%para1_x){at(601)}", "Return(%0)")]
    dump = inlined(tmp_path, functions, "Neg(x) 601; Neg(0) 601")
    with pytest.warns(irquery.IrqueryWarning, match="too many calls to follow"):
        assert list(map(place, dump.find(op="Neg", at="net.py:601"))) == ["?", "?"]


def test_a_fused_member_may_follow_an_operator_whose_item_is_gone(tmp_path):
    front = "Dropout(x) 1; TupleGetItem(0, I64(0)) 1; Sigmoid(1) 2; Add(2, z) 3"
    nodes = traced(tmp_path, front, "DropoutDoMask(x) 99; call @inner(0); Add(1, z) 99", FUSED_NEG)
    assert place(nodes[-1]) == "2"


def test_the_parts_of_a_gradient_are_told_by_its_scope(tmp_path):
    scope = "scope=Gradients/Default/Grad_BatchNorm"
    (node,) = traced(tmp_path, f"BatchNormGrad(x, y) 1 {scope}", f"BNTrainingUpdateGrad(x, y) {scope}")
    assert place(node) == "1"
