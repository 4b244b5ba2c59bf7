"""Each shortcut gives what the plain route gives."""

import mmap
import re
import shutil
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import irquery
from irquery.engine import file_query, pool
from irquery.engine.pool import compile_tasks
from irquery.files import io
from irquery.files.modules import ModuleReader
from irquery.parser import cache, prefilters, scanner, shortcuts, syntax
from irquery.parser.lark_backend import UNREADABLE
from irquery.parser.lazy.node import FileNode
from irquery.parser.transformers.types import TYPES
from irquery.parser.transformers.values import VALUES, Ref
from irquery.queries.job_ranks import JobRanks

from support import (
    FIXTURES,
    GRAPH_FILES,
    IRQUERY,
    LENET,
    VALIDATE,
    chain,
    count,
    ir,
    module_of,
    run,
    run_process,
    write,
)

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")
every_file = pytest.mark.parametrize("file", GRAPH_FILES)


def modules(dump):
    try:
        return dump.modules()
    except irquery.IncompleteError as error:
        return error.partial


def answer(dump, **selectors):
    try:
        return dump.count(**selectors)
    except irquery.IncompleteError as error:
        return error.partial


@every_file
def test_skipping_records_by_their_text_loses_no_node(file):
    dump = irquery.load(file)
    (module,) = modules(irquery.load(file))
    assert module.unparsed is not None
    nodes = module.nodes
    ops = Counter(node.callee.name if isinstance(node.callee, irquery.Primitive) else "call" for node in nodes)
    assert {op: answer(dump, op=op) for op in ops} == ops
    places = Counter(place for node in nodes for place in {str(frame) for stack in node.true_stacks for frame in stack})
    assert {place: answer(dump, at=place) for place in list(places)[::4]} == dict(list(places.items())[::4])
    keys = Counter(key for node in nodes for key in node.attrs)
    assert {key: answer(dump, attr={key: "_"}) for key in list(keys)[::3]} == dict(list(keys.items())[::3])


@every_file
def test_skipping_attribute_groups_by_their_text_loses_no_mark(file, monkeypatch):
    quick = [(node.strategy, node.is_backward) for node in module_of(file).nodes]
    monkeypatch.delattr(FileNode, "_groups_if_printed")
    assert [(node.strategy, node.is_backward) for node in module_of(file).nodes] == quick


@every_file
def test_cutting_regular_records_whole_equals_cutting_by_line(file, monkeypatch):
    data = (FIXTURES / file).read_bytes()
    quick = [block.records for block in scanner.Scan(data).blocks]
    monkeypatch.setattr(scanner, "_PLAIN_RUN_SIZE", 9000)
    assert [block.records for block in scanner.Scan(data).blocks] == quick
    monkeypatch.setattr(syntax, "PLAIN_START", re.compile(rb"(?!)"))
    monkeypatch.setattr(syntax, "REGULAR_RECORD", dict.fromkeys(("ir", "dat"), re.compile(rb"(?!)")))
    assert [block.records for block in scanner.Scan(data).blocks] == quick


@pytest.mark.parametrize(
    "damage",
    [
        "garbage",
        "",
        "      stream 3",
        "  %9 garbage",
        "      %1(a) = Neg(%0)",
        "}",
        "  %77(a) = Neg(",
        None,
        "      # In file a.py:1/x % 2/",
    ],
)
def test_jumping_over_comments_misses_no_damage(damage, monkeypatch):
    lines = (FIXTURES / VALIDATE).read_text().split("\n")
    texts = []
    for index in range(45, len(lines), 13):
        changed = lines[index + 1 :] if damage is None else [damage, *lines[index:]]
        texts.append("\n".join(lines[:index] + changed).encode())
    quick = list(map(all_spans, texts))
    monkeypatch.setattr(syntax, "PLAIN_START", re.compile(rb"(?!)"))
    assert list(map(all_spans, texts)) == quick


def all_spans(data):
    scan = scanner.Scan(data)
    blocks = [[getattr(block, field) for field in scanner.Block.__slots__] for block in scan.blocks]
    return blocks, scan.epilogue, scan.strays, scan.suspects, scan.arrows, scan.log


@every_file
def test_taking_the_text_between_blocks_whole_equals_searching_it(file, monkeypatch):
    data = (FIXTURES / file).read_bytes()
    quick = all_spans(data)
    monkeypatch.setattr(syntax, "PLAIN_GAP", rb"(?!)")
    assert all_spans(data) == quick


@pytest.mark.parametrize(
    "damage",
    [
        "garbage",
        "",
        "}",
        "  %1(a) = Neg(%0)",
        "Return(%0)",
        "# Order:",
        "#-----> 1",
        "indirect: 1",
        "subgraph @f() {",
        "  Return(I64(1))\n      : (<Int64, NoShape>)",
        None,
    ],
)
def test_jumping_from_block_to_block_misses_no_damage(damage, monkeypatch):
    lines = (FIXTURES / "cases/recompile/01_type_inference_0001.ir").read_text().split("\n")
    texts = []
    for index in range(len(lines)):
        changed = lines[index + 1 :] if damage is None else [damage, *lines[index:]]
        texts.append("\n".join(lines[:index] + changed).encode())
    assert len(re.findall(syntax.PLAIN_GAP, texts[0])) > 2
    quick = list(map(all_spans, texts))
    monkeypatch.setattr(syntax, "PLAIN_GAP", rb"(?!)")
    monkeypatch.setattr(syntax, "PLAIN_START", re.compile(rb"(?!)"))
    assert list(map(all_spans, texts)) == quick


@every_file
def test_parts_parsed_as_templates_and_pieces_equal_parts_parsed_whole(file):
    def operands(call, ids):
        next_id = iter(ids[isinstance(call.head.callee, Ref) and call.head.callee.kind == "node" :]).__next__

        def spell(ref):
            return next_id() if ref.kind == "node" else [getattr(ref, field) for field in Ref.__slots__]

        return repr([spell(each) if isinstance(each, Ref) else each for each in call.operands])

    def head(parsed):
        callee = parsed.callee
        return (callee.kind, callee.name) if isinstance(callee, Ref) else repr(callee), parsed.hint

    module = module_of(file)
    for node in module.nodes:
        text, groups = node.call_text, node.first_line_part(node.groups_span)
        lines = [node.annotation_part(span) for span in node.annotations.type_lines]
        if (whole := VALUES.find("call", text.decode())) is not UNREADABLE:
            assert operands(*cache.parse_call(text)) == operands(whole, cache.node_ids(whole))
            assert head(cache.parse_call(text)[0].head) == head(node.head) == head(whole.head)
        if lines and module.syntax == "ir":
            assert cache.signatures[lines[0]] == TYPES.find("signature", lines[0].decode())
        if groups and (whole := VALUES.find("groups", groups.decode())) is not UNREADABLE:
            assert repr(cache.groups[groups][0]) == repr(whole)
    for line in re.findall(rb"(?m)^%para\d.*", module.document.data):
        assert cache.parse_parameter(line) == TYPES.find("parameter", line.decode())


@every_file
def test_the_plain_route_parses_the_same_records_and_headings(file, monkeypatch):
    def fields():
        module = module_of(file)
        graphs = [(g.name, g.heading.parent, g.attrs, [(p.id, p.type) for p in g.parameters]) for g in module.graphs]
        records = [(n.id, n.name, n.call_text, n.annotations, n.scope, n.stacks) for n in module.nodes]
        parts = [repr((n.op, n.callee, n.inputs, n.attr_groups, n.type, n.input_types)) for n in module.nodes]
        return graphs, records, parts, module.unparsed

    quick = fields()
    monkeypatch.setenv("IRQUERY_NO_SHORTCUTS", "1")
    assert fields() == quick


def test_the_plain_route_takes_no_shortcut(monkeypatch):
    def fail(*arguments):
        pytest.fail("a shortcut was taken")

    monkeypatch.setenv("IRQUERY_NO_SHORTCUTS", "1")
    monkeypatch.setattr(cache, "WITH_TEMPLATES", None)
    monkeypatch.setattr(syntax, "REGULAR_RECORD", None)
    for owner, names in (
        (prefilters.Prefilter, "passes passing"),
        (prefilters, "find_plain_callee is_call_of_graph distinct_callees"),
        (scanner.Scan, "_plain_run _take_plain_blocks"),
        (FileNode, "parse_wiring find_last_frame"),
        (file_query, "is_copy_of"),
    ):
        for name in names.split():
            monkeypatch.setattr(owner, name, fail)
    assert count("--op Cast --attr checkpoint --at amp.py --stage all 2.10.0/amp") > 0
    assert "did you mean Cast" in run("count --op Casst 2.10.0/amp").err


@every_file
def test_the_quick_wiring_and_last_frame_equal_the_parsed_ones(file):
    quick, plain = module_of(file).nodes, module_of(file).nodes
    shortcuts.parse_wiring(quick)
    assert [repr((n.op, n.callee, n.inputs)) for n in quick] == [repr((n.op, n.callee, n.inputs)) for n in plain]
    assert [shortcuts.last_frame(n) for n in quick] == [n.frames[-1] if n.frames else None for n in plain]


def test_files_of_one_size_are_not_taken_for_identical(tmp_path):
    ops = ["Add", "Add", "Mul", "Add", "Mul", "Mul"]
    write(tmp_path, {f"0{n}_step_000{n}.ir": chain(*["Neg"] * 3000, op) for n, op in enumerate(ops)})
    assert [step.count for step in irquery.load(tmp_path).trace(op="Add")] == [1, 1, 0, 1, 0, 0]


def test_a_big_file_is_mapped(monkeypatch):
    monkeypatch.setattr(io, "_MAP_FROM", 1)
    (module,) = irquery.load(VALIDATE).modules()
    assert isinstance(module.document.data, mmap.mmap)


@every_file
def test_a_mapped_file_equals_one_that_was_read(file, monkeypatch):
    commands = ["check", "count --nodes --by line", "find --op Return --inputs 1", "export --format ir", "explain"]
    expected = [run(command, file) for command in commands]
    monkeypatch.setattr(io, "_MAP_FROM", 1)
    assert [run(command, file) for command in commands] == expected


@pytest.mark.parametrize(
    "command",
    [
        "trace --at amp.py:20 2.10.0/amp",
        "count Cast 2.10.0/amp",
        f"diff {LENET} {LENET}_b",
        f"locate Conv2D-op0 {LENET}",
        "tensors 2.10.0/data_dump",
        "view -o - 2.10.0/amp",
        "view -o - 1.6.1/lenet_train",
        "view -o - 2.10.0/shape_error",
    ],
)
def test_a_folder_of_mapped_files_equals_one_that_was_read(command, monkeypatch):
    expected = run(command)
    assert expected.out, expected.err
    monkeypatch.setattr(io, "_MAP_FROM", 1)
    assert run(command) == expected


def test_a_memo_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "_BYTES_PER_MEMO", 10_000)
    memo = cache.Memo(len)
    assert [memo[b"x" * size] for size in range(1000)] == list(range(1000))
    assert len(memo) < 50


@pytest.mark.parametrize("question", [{"text": "Cast"}, {"op": "Cast"}, {"match": "Cast(Load)", "dtype": "float16"}])
def test_workers_agree_with_one_process_under_spawn(question):
    stop = threading.Event()
    threading.Thread(target=stop.wait).start()  # With a second thread, workers are spawned and not forked.
    try:
        assert irquery.load("2.10.0/amp", jobs=2).trace(**question) == irquery.load("2.10.0/amp", jobs=1).trace(
            **question
        )
    finally:
        stop.set()


def test_workers_of_the_command():
    assert run_process("count -q -j 2 --op Cast --stage all 2.10.0/amp") == (0, f"{11 + 13 * 4 + 32}\n", "")


def test_the_pages_shortcuts_and_tasks_change_nothing(tmp_path, monkeypatch):
    text = (FIXTURES / "2.10.0/amp/21_validate_0076.ir").read_text()
    scopes = re.sub(r"Fullname with scope: \((.*)/.*", r"Scope: (\1)", text)
    texts = [text, text, scopes, scopes, text, text.replace("Gradients/", ""), text.replace("_ReLU(", "_Tanh("), text]
    dump = irquery.load(write(tmp_path / "dump", {f"0{n}_step{n}_000{n}.ir": each for n, each in enumerate(texts)}))
    dump.view(tmp_path / "quick.html")
    monkeypatch.setattr(pool, "_count_cores", lambda: 100)
    monkeypatch.setattr(pool, "BYTES_PER_PROCESS", 0)
    dump.view(tmp_path / "tasks.html")
    monkeypatch.setenv("IRQUERY_NO_SHORTCUTS", "1")
    dump.view(tmp_path / "plain.html")
    assert len({file.read_bytes() for file in tmp_path.glob("*.html")}) == 1


def loaded_by(*arguments):
    done = subprocess.run([sys.executable, "-v", *IRQUERY[1:], *arguments], capture_output=True, text=True, check=True)
    return set(re.findall(r"(?m)^import '(\w+)", done.stderr))


def test_small_questions_import_no_more_than_they_need():
    heavy = {"lark", "multiprocessing", "numpy", "mindspore"}
    assert loaded_by("count", "MatMul", LENET) & heavy == set()
    assert loaded_by("count", "--op", "MatMul", "--stage", "all", LENET) & heavy == set()
    assert loaded_by("count", "--at", "lenet_train.py:26", LENET) & heavy == {"lark"}


def test_nothing_is_written_into_a_dump(tmp_path):
    write(tmp_path, {"00_validate_0000.ir": chain("Add")})
    assert count("--op Add -j 2", tmp_path) == 1
    assert [file.name for file in tmp_path.rglob("*")] == ["00_validate_0000.ir"]


@every_file
def test_the_quick_list_of_operators_has_them_all(file):
    assert shortcuts.operators(module_of(file)) - {"call"} == {node.op for node in module_of(file).nodes} - {"call"}


def test_a_zero_reads_each_file_once(monkeypatch):
    reads = []
    read = ModuleReader.read
    monkeypatch.setattr(ModuleReader, "read", lambda self, path: reads.append(path) or read(self, path))
    assert "did you mean Conv2D" in run("count --op Conv2d", LENET).err
    assert reads == [VALIDATE]


def test_a_node_that_was_found_alone_is_the_one_in_its_graph():
    conv = irquery.load(VALIDATE).find(op="Conv2D")[0]
    assert conv in conv.graph.nodes
    assert conv in conv.inputs[1].users


def test_threads_read_one_module():
    def describe(module):
        return [(node.id, node.op, node.user_frame, [user.id for user in node.users]) for node in module.nodes], [
            [user.id for user in parameter.users] for parameter in module.parameters
        ]

    expected = describe(module_of(VALIDATE))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            for _ in range(20):
                module = module_of(VALIDATE)
                assert list(pool.map(describe, [module] * 4)) == [expected] * 4
                assert describe(module) == expected
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize(
    "word", ["Add", "PrimFunc_Add", "S-Prim-add", "return", "None", "U", "DeadNode", "MetaFuncGraph-add", "call", "F32"]
)
def test_a_plain_callee_is_read_as_the_grammar_reads_it(word):
    assert repr(cache.heads[word.encode()]) == repr(VALUES.find("head", word))


@every_file
def test_a_plain_call_of_a_graph_is_a_call_for_the_grammar_too(file, monkeypatch):
    quick = [node.op for node in module_of(file).nodes]
    monkeypatch.setattr(prefilters, "is_call_of_graph", lambda data, start: False)
    assert quick == [node.op for node in module_of(file).nodes]


@pytest.mark.parametrize("name", ["f_1", "↓f.2", "f g", "", "f(", "f\udcff"])
def test_an_odd_name_of_a_graph_gives_the_same_operator(name, monkeypatch):
    text = chain(f"call @{name}").encode(errors="surrogateescape")
    quick = irquery.parse(text).nodes[0].op
    monkeypatch.setattr(prefilters, "is_call_of_graph", lambda data, start: False)
    assert quick == irquery.parse(text).nodes[0].op


@pytest.mark.parametrize("file", [VALIDATE, f"{LENET}/graph_build_0_0082.ir"])
def test_counting_stacks_only_as_far_as_needed_gives_the_same_doubts_in_any_order(file, tmp_path):
    alone = shutil.copy(file, tmp_path)
    forwards, backwards = (irquery.load(alone).modules()[0].nodes for _ in range(2))
    doubts = [node.is_line_unsure for node in forwards]
    assert doubts == [node.is_line_unsure for node in reversed(backwards)][::-1]
    stacks = Counter((node.op, node.stacks) for node in forwards)
    assert doubts == [bool(node.printed_frame) and stacks[node.op, node.stacks] > 1 for node in forwards]


def test_attributes_that_cannot_be_read_are_equal_to_the_same_text_on_the_plain_route(monkeypatch):
    monkeypatch.setenv("IRQUERY_NO_SHORTCUTS", "1")
    assert run("diff 1.10.0/awkward_source 1.10.0/awkward_source").out == "equal\n"


@pytest.mark.parametrize(
    ("printed", "attrs"),
    [
        ('a: "x/Mul-op1", n: I64(0), b: "0", c: "y"', {"a": "x/Mul-op1", "n": 0, "b": "0", "c": "y"}),
        ('a: "x", a: "y", b: "z"', {"a": "y", "b": "z"}),
        ('a: "x y", b: "z"', {"a": "x y", "b": "z"}),
        ('a: ("x", "y"), b: "z"', {"a": ("x", "y"), "b": "z"}),
    ],
)
def test_quoted_names_are_put_back_into_their_template(printed, attrs):
    node = irquery.parse(ir(f"%0(a) = Abs(%para1_x) primitive_attrs: {{{printed}}}", "Return(%0)")).nodes[0]
    assert node.attrs == attrs


def test_one_attribute_is_the_one_of_the_strongest_group():
    groups = "primitive_attrs: {a: I64(1)} cnode_attrs: {a: I64(2), b: I64(3)}"
    node = irquery.parse(ir(f"%0(a) = Abs(%para1_x) {groups}", "Return(%0)")).nodes[0]
    assert [node.attr("a"), node.attr("b"), node.attr("c"), node.attr("c", 4)] == [1, 3, None, 4]


@pytest.mark.parametrize("name", ["%0(a)", "%12(CNode_3)", "%3()", "%4([CNode]5)", "%5(a(b))"])
def test_a_node_is_found_by_its_id_whatever_its_name(name):
    node_id = name.partition("(")[0]
    first, user, _ = irquery.parse(ir(f"{name} = Abs(%para1_x)", f"%99(u) = Neg({node_id})", "Return(%99)")).nodes
    assert user.inputs == (first,)


def test_the_page_reads_each_file_of_a_job_once(tmp_path, monkeypatch):
    paths, read = [], ModuleReader.read
    monkeypatch.setattr(ModuleReader, "read", lambda self, path: paths.append(path) or read(self, path))
    monkeypatch.setattr("irquery.queries.cost.peak.job_ranks", lambda _: JobRanks([0, 1], 2))
    monkeypatch.setattr("irquery.queries.collectives.check.job_ranks", lambda _: JobRanks([0, 1], 2))
    irquery.load("ascend/comm_swap/dump", jobs=1).view(tmp_path / "page.html")
    assert sum("graph_build" in path for path in paths) == 2


@pytest.mark.parametrize(("ranks", "tasks"), [([0], 2), ([0, 1], 2)])
def test_a_compile_stays_in_one_task_if_the_other_process_has_work(ranks, tasks):
    stages = irquery.load("ascend/comm_ok/dump", rank=ranks, stage="all")._selection.choose().stages
    stages = [stage._replace(size=1000) for stage in stages]
    assert len(compile_tasks(stages, 2)) == tasks
