"""A stage that changes only labels reuses the answer of the one before it, and no other stage does."""

import gc
import os
import re
import shutil
import weakref

import pytest

import irquery
from irquery.engine import executor
from irquery.files.modules import ModuleReader
from irquery.model.graph import FORWARD_ID, ORIGIN_ATTRS, Node
from irquery.origins.pairing import Pairing
from irquery.parser.lazy.node import FileNode
from irquery.parser.relabelling import find_relabelled
from irquery.queries.diff import stage_history

from support import FIXTURES, T, ir, run, write

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")

AMP = FIXTURES / "2.10.0/amp"
VALIDATE = (AMP / "21_validate_0076.ir").read_text()
FULL_NAME = r"Fullname with scope: \((.*)/.*"


def replaced(old, new, count=1):
    text = re.sub(old, new, VALIDATE, count=count)
    assert text != VALIDATE
    return text


RELABELLED = {
    "only scopes": replaced(FULL_NAME, r"Scope: (\1)", 0),
    "other numbers": replaced(r"-op0\)", "-op77)", 0),
    "a name with no scope": replaced(FULL_NAME, "Fullname with scope: (12)"),
    "another cell": replaced(r"\(Default/", "(Default/outer-Cell/", 0),
    "a flag of the module": replaced("# Attrs:", "# Attrs:\nflag: 1"),
    "a flag of the graph": replaced("subgraph attr:", "subgraph attr:\nflag: 1\nmore: 0"),
    "fewer constants": replaced("number of nodes: ", "number of nodes: 1"),
    "a new attribute": replaced(r"cnode_attrs: \{", "cnode_attrs: {flag: Bool(0), ", 0),
    "a lost attribute": replaced(r" cnode_attrs: \{checkpoint: Bool\(1\)\}", "", 5),
    "another instance name": replaced("instance name: ", "instance name: my_", 0),
    "an attribute that is a mark": replaced(r"primitive_attrs: \{", 'primitive_attrs: {group: "world", '),
    "a link between nodes": replaced(r"cnode_attrs: \{", "cnode_attrs: {related_node_id: I64(3), ", 2),
    "another debug name": replaced(r"%1\(equiv", "%1(other"),
    "no jit config": replaced(r"jit config \{[^}]*\}\n\n", ""),
}
CHANGED = {
    "another id": replaced('unique_id: "', 'unique_id: "1', 0),
    "a recomputed copy": replaced(r"cnode_attrs: \{", "cnode_attrs: {duplicated: Bool(1), "),
    "its original": replaced(r"cnode_attrs: \{", "cnode_attrs: {recompute_id: I64(1), "),
    "a body": replaced(r"cnode_attrs: \{", 'cnode_attrs: {func_graph: "f", '),
    "unreadable attributes": replaced(r"cnode_attrs: \{", "cnode_attrs: {{"),
    "an attribute on two lines": replaced(r"cnode_attrs: \{", 'cnode_attrs: {text: "a\nb", '),
    "another operand": replaced(r"\(%0, ", "(%1, "),
    "another type": replaced(r"-> \(<Tensor\[Float16", "-> (<Tensor[Float32"),
    "no gradient": replaced(r"\(Gradients/", "(", 0),
    "a sum of gradients": replaced(r"\(Default/", "(Gradients/Default/"),
    "the gradient of an operator": replaced(FULL_NAME, r"Scope: (\1/Grad_Mul)"),
    "an expanded operator": replaced(FULL_NAME, "Scope: (Expand/_SumExt)"),
    "a fused kernel": replaced(FULL_NAME, r"Fullname with scope: (\1/GraphKernel_Add_fusion-op0)"),
    "a fused graph": replaced("subgraph attr:", "subgraph attr:\ngraph_kernel: 1"),
    "the spelling of 1.x": replaced(FULL_NAME, r"scope: (\1)"),
    "a broken name": replaced(FULL_NAME, r"Fullname with scope: (\1/a\nb-op0)"),
    "a cut name": replaced(FULL_NAME, r"Fullname with scope: (\1"),
    "no name": replaced(r"      # Fullname.*\n", ""),
    "another operator": replaced(r"_ReLU\(", "_Tanh("),
    "another line": replaced(r"amp\.py:(\d+)", r"amp.py:1\1"),
    "another total": replaced("number of cnodes: ", "number of cnodes: 1"),
    "another process": replaced(" : 0x5", " : 0x6"),
    "a node in the header": replaced("# Attrs:", "# Attrs:\n  %0(a) = Cast(%para1_x)"),
    "a lost node": replaced(r"  %3\(", "  ?3("),
    "a cut file": VALIDATE[:-300],
    "text at the end": VALIDATE + "\n  %0(a) = Cast(",
    "a remark at the end": VALIDATE + "\nthe end\n",
    "more text": VALIDATE + "\nsubgraph @more() {\n",
}
every_stage = pytest.mark.parametrize("name", [*RELABELLED, *CHANGED])


def dump_with(name, folder):
    shutil.copy(AMP / "01_type_inference_0001.ir", folder)
    return write(folder, {"21_validate_0076.ir": VALIDATE, "22_later_0077.ir": (RELABELLED | CHANGED)[name]})


@every_stage
def test_only_labels_may_differ(name, tmp_path):
    folder = dump_with(name, tmp_path)
    first, second = (ModuleReader().read(str(file)) for file in sorted(folder.glob("2*")))
    assert (find_relabelled(first, second) is not None) == (name in RELABELLED)
    assert (find_relabelled(second, first) is not None) == (name in RELABELLED)


@every_stage
@pytest.mark.parametrize(
    "question",
    [
        "count --nodes --by stage --by line --by layer",
        "count --at amp.py --backward --by stage",
        "count --at amp.py --by stage --by scope",
        "count --at amp.py --scope *-op0 --by stage",
        "count --at amp.py --attr checkpoint --by stage",
        "cost --by stage --by line",
    ],
)
def test_a_count_equals_that_of_the_plain_route(name, question, tmp_path, monkeypatch):
    command = f"{question} --stage validate --stage later", dump_with(name, tmp_path)
    quick = run(*command)
    assert "validate" in quick.out
    monkeypatch.setattr(executor, "find_relabelled", lambda before, after: None)
    assert run(*command) == quick


@every_stage
def test_a_page_equals_that_of_the_plain_route(name, tmp_path_factory, monkeypatch):
    dump, page = dump_with(name, tmp_path_factory.mktemp("dump")), tmp_path_factory.mktemp("page") / "page.html"
    quick = run("view -o", page, dump), page.read_bytes()
    monkeypatch.setattr(stage_history, "find_relabelled", lambda before, after: None)
    assert (run("view -o", page, dump), page.read_bytes()) == quick


def einsum(equation):
    operands = "<Tuple[Tensor[Float32]*2], TupleShape((2, 3), (2, 3))>"
    call = f'%0(a) = Einsum(%para1_x) primitive_attrs: {{equation: "{equation}"}}'
    return ir(f"{call}\n: ({operands}) -> ({T})", f"Return(%0)\n: ({T})")


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 1, 3), (0, 1, 0, 1), (4, 5), (6, 7), (8, 9)])
def test_each_stage_of_a_page_is_compared_with_the_one_before_it(order, tmp_path, monkeypatch):
    flagged = RELABELLED["a new attribute"]
    texts = [VALIDATE, flagged, flagged.replace("flag: Bool(0)", "flag: Bool(1)", 3), CHANGED["another operator"]]
    texts += [einsum("ij,kj->ik"), einsum("ij,ij->ij")]  # The two have different FLOPs.
    texts += [
        ir(f"%0({name}) = TupleGetItem(%para1_x, 0)", "%1(b) = %0(%para2_y)", "Return(%1)") for name in ("f", "g")
    ]
    linked = RELABELLED["a link between nodes"]
    texts += [linked, linked.replace("related_node_id: I64(3)", "related_node_id: I64(4)", 1)]
    files = {f"0{number}_step{number}_000{number}.ir": texts[index] for number, index in enumerate(order)}
    dump = irquery.load(write(tmp_path / "dump", files))
    dump.view(tmp_path / "quick.html")
    monkeypatch.setattr(stage_history, "find_relabelled", lambda before, after: None)
    dump.view(tmp_path / "plain.html")
    assert (tmp_path / "quick.html").read_bytes() == (tmp_path / "plain.html").read_bytes()


@pytest.mark.parametrize("dump", ["2.10.0/amp", "cases/drift", "cases/graph_kernel", "cases/sharded/pipeline"])
def test_true_lines_read_no_attribute_that_counts_as_a_label(dump, monkeypatch):
    read = set()

    class Watched(dict):
        def __contains__(self, key):
            read.add(key)
            return super().__contains__(key)

        def get(self, key, default=None):
            read.add(key)
            return super().get(key, default)

    modules = irquery.load(dump, stage="all").modules()
    original = Node.attrs
    monkeypatch.setattr(Node, "attrs", property(lambda node: Watched(original.fget(node))))
    monkeypatch.setattr(
        FileNode, "_groups_if_printed", lambda node, word: {k: Watched(v) for k, v in node.attr_groups.items()}
    )
    for module in modules:
        for node in module.nodes:
            _ = node.user_frame, node.near_frame, node.origin
    assert FORWARD_ID in read and read <= ORIGIN_ATTRS


def relabelled_nodes(folder, before, after):
    write(folder, {"before": before, "after": after})
    return find_relabelled(*(ModuleReader().read(str(folder / name)) for name in ("before", "after")))


def test_the_first_line_of_a_dat_file_has_no_labels(tmp_path):
    text = (FIXTURES / "1.6.1/lenet_train/13_validate_0082.dat").read_text()
    assert relabelled_nodes(tmp_path, text, text) == []
    assert relabelled_nodes(tmp_path, text, text.replace("::ReLU", "::Tanh")) is None


def test_a_captured_node_that_is_printed_again_is_not_listed(tmp_path):
    node = "%0(a) = $(net_1):Neg(%para1_x)"
    inner = ir(node, "Return(%0)", name="inner_2").partition("subgraph attr:\n")[2]
    text = ir("%0(a) = Neg(%para1_x)", "Return(%0)").replace("  %0", "#------> 0\n  %0") + inner
    flagged = text.replace("Neg(%para1_x)", "Neg(%para1_x) cnode_attrs: {flag: Bool(1)}")
    assert [new.graph.name for _, new in relabelled_nodes(tmp_path, text, flagged)] == ["net_1"]


def test_damage_that_two_stages_share_is_reported_on_the_line_of_each(tmp_path):
    damaged = CHANGED["a lost node"]
    write(dump_with("a lost node", tmp_path), {"23_last_0078.ir": damaged.replace("# Attrs:", "# Attrs:\nflag: 1")})
    lines = re.findall(r"\.ir:(\d+): cannot read this", run("trace --at amp.py", tmp_path).err)
    line = damaged[: damaged.index("  ?3(")].count("\n") + 1
    assert lines == [str(line), str(line + 1)]


def test_a_stage_of_another_process_has_its_own_warning(tmp_path):
    """After a long header, only the check before the pairing finds the address."""
    for file in dump_with("another process", tmp_path).glob("2*"):
        file.write_text(file.read_text().replace("# Attrs:", "# Attrs:" + "\nflag: 1" * 1000))
    result = run("trace --at amp.py", tmp_path)
    assert re.search(r"warning: later: .* is of another run", result.err)


def test_a_copy_that_was_left_over_from_another_process_has_its_own_warning(tmp_path):
    write(dump_with("only scopes", tmp_path), {"23_validate_0078.ir": CHANGED["another process"] + "\n"})
    for name in ("22_later_0077.ir", "23_validate_0078.ir"):
        os.utime(tmp_path / name, (1e9, 1e9))
    result = run("trace --at amp.py", tmp_path)
    assert re.search(r"warning: later.* is of another run", result.err)


def test_a_debug_name_is_no_label_where_another_graph_captures_it(tmp_path):
    early = (AMP / "01_type_inference_0001.ir").read_text()
    name = re.search(r"\$\(@[^:]*:(CNode_\d+)\)", early)[1]
    assert relabelled_nodes(tmp_path, early, early.replace(f"({name}) = ", "(other) = ")) is None


def test_the_parameters_of_later_graphs_move_with_a_new_flag(tmp_path, monkeypatch):
    early = (AMP / "01_type_inference_0001.ir").read_text()
    flagged = early.replace("subgraph attr:", "subgraph attr:\nflag: 1")
    dump = irquery.load(write(tmp_path / "dump", {"03_auto_monad_0003.ir": early, "04_inline_0004.ir": flagged}))
    with monkeypatch.context() as patch:
        patch.delattr(stage_history, "list_changes")
        dump.view(tmp_path / "quick.html")
    monkeypatch.setattr(stage_history, "find_relabelled", lambda before, after: None)
    dump.view(tmp_path / "plain.html")
    assert (tmp_path / "quick.html").read_bytes() == (tmp_path / "plain.html").read_bytes()


def test_a_relabelled_stage_is_not_paired_again(tmp_path, monkeypatch):
    paired, original = [], Pairing.__init__
    monkeypatch.setattr(Pairing, "__init__", lambda *arguments: paired.append(1) or original(*arguments))
    irquery.load(dump_with("only scopes", tmp_path)).trace(at="amp.py")
    assert len(paired) == 1


def test_the_call_tree_of_each_rank_is_read_once_for_all_its_stages(tmp_path, monkeypatch):
    for rank in range(3):
        shutil.copytree(AMP, tmp_path / f"rank_{rank}")
    paths, read = [], ModuleReader.read
    monkeypatch.setattr(ModuleReader, "read", lambda self, path: paths.append(path) or read(self, path))
    irquery.load(tmp_path, stage=["opt_a", "validate", "task_emit"]).count(at="amp.py")
    assert sum("type_inference" in path for path in paths) == 3


def test_the_call_trees_of_earlier_ranks_are_freed(tmp_path, monkeypatch):
    for rank in range(5):
        shutil.copytree(AMP, tmp_path / f"rank_{rank}")
    call_trees, alive, original = [], [], ModuleReader.read

    def read(reader, path):
        module = original(reader, path)
        if "type_inference" in path:
            alive.append(sum(each() is not None for each in call_trees))
            call_trees.append(weakref.ref(module))
        return module

    monkeypatch.setattr(ModuleReader, "read", read)
    monkeypatch.setattr("irquery.files.modules._BYTES_BETWEEN_COLLECTIONS", 0)
    gc.disable()
    try:
        irquery.load(tmp_path).count(at="amp.py")
    finally:
        gc.enable()
    assert alive == [0, 1, 1, 1, 1]  # One is kept until the next has been read.
