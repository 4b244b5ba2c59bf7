"""`export`, and the canonical text as a stored format."""

import csv
import io
import subprocess
from xml.etree import ElementTree

import pytest

import irquery

from support import FIXTURES, GRAPH_FILES, LENET, VALIDATE, error_of, ir, module_of, program, run, write

UNSURE = ["1.10.0/awkward_source/strings/14_validate_0090.ir", "2.10.0/amp/01_type_inference_0001.ir"]
HOSTILE = ir(
    '%0(=1+1) = Print("<b>\\N &lt; "q" }", %para1_x)\n# Scope: (@SUM(A1))\n# In file /m/a.py:1/=cmd|\x1b[31m/',
    "Return(%0)",
)


@pytest.mark.parametrize("file", [file for file in GRAPH_FILES if file not in UNSURE])
def test_export_then_parse_is_equal_and_exporting_again_is_the_same(file):
    result = run("export --format ir", file)
    if "the wiring is ambiguous" in result.err:
        assert "symbol_resolve.ir" in file or "analyze_fail" in file
        return
    before, after = module_of(file), irquery.parse(result.out)
    assert (after.unparsed, irquery.diff(before, after, on_note=lambda note: None)) == ([], [])
    printed = sorted(repr((n.op, n.stacks)).replace("/home/user/", "~/") for n in before.nodes)
    assert sorted(repr((n.op, n.stacks)) for n in after.nodes) == printed
    assert run("export --format ir -", stdin=result.out).out == result.out


@pytest.mark.parametrize("file", UNSURE)
def test_what_could_not_be_read_for_certain_is_not_exported(file):
    assert file in error_of("export --format ir", file)


def test_a_file_of_no_graphs():
    empty = "# IR entry: @a_3\n# Total subgraphs: 0\n\n# Total params: 0\n\nNode counting information:\nTotal number of cnodes: 0\n"
    assert irquery.parse(run("export --format ir -", stdin=empty).out).graphs == []


@pytest.mark.parametrize(
    ("saved", "source"),
    [
        ("lenet.ir", "1.6.1/lenet_train/13_validate_0082.dat"),
        ("control_flow.ir", "2.10.0/control_flow/21_validate_0076.ir"),
        ("awkward.ir", "2.10.0/awkward_source/21_validate_0076.ir"),
    ],
)
def test_graphs_saved_as_version_1_open_whole(saved, source):
    old, new = module_of(f"canonical/1/{saved}"), module_of(source)
    assert (old.unparsed, irquery.diff(old, new, on_note=lambda note: None)) == ([], [])
    assert sorted(str(node.user_frame) for node in old.nodes) == sorted(str(node.user_frame) for node in new.nodes)


def test_a_newer_version_is_refused():
    text = (FIXTURES / "canonical/1/lenet.ir").read_text().replace("version 1", "version 3")
    assert "needs a newer irquery" in error_of("check -", stdin=text)


def test_json_lines_and_csv_have_a_row_for_each_node():
    assert [record["attrs"]["out_channel"] for record in run(f"export --op Conv2D {LENET}").records] == [6, 16]
    rows = list(csv.DictReader(io.StringIO(run(f"export --format csv --op Conv2D {LENET}").out)))
    assert [(row["shape"], row["source_line"]) for row in rows] == [
        ("[32, 6, 28, 28]", "25"),
        ("[32, 16, 10, 10]", "26"),
    ]


def test_csv_cells_stay_text():
    row = next(csv.DictReader(io.StringIO(run("export --format csv -", stdin=HOSTILE).out)))
    assert (row["name"], row["scope"], row["source_text"]) == ("'=1+1", "'@SUM(A1)", "'=cmd|\\x1b[31m")


def rendered(dot):
    done = subprocess.run([program("dot"), "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    assert done.stderr == b""
    groups = ElementTree.fromstring(done.stdout).iterfind(".//{*}g[@class='node']")
    return [[text.text for text in group.iterfind("{*}text")] for group in groups]


def test_graphviz_renders_a_selection_with_its_neighbours():
    boxes = rendered(run(f"export --format dot --match 'Conv2D {{out_channel: 16}}' {LENET}").out)
    assert sorted(box[0].partition(" = ")[2] for box in boxes) == ["Conv2D", "Load", "MaxPool", "ReLU", "UpdateState"]


@pytest.mark.parametrize("folder", ["2.10.0/awkward_source", "2.10.0/control_flow", "1.10.0/awkward_source/prints"])
def test_graphviz_renders_whole_graphs(folder):
    assert len(rendered(run(f"export --format dot {folder}").out)) >= irquery.load(folder).count(nodes=True)


def test_dot_labels_stay_text():
    assert rendered(run("export --format dot -", stdin=HOSTILE).out)[0][1] == '"<b>\\N &lt; "q" }"'


def test_the_format_follows_the_files_extension(tmp_path):
    assert run(f"export {LENET} -o", tmp_path / "a.ir").status == 0
    assert run(f"diff {LENET}", tmp_path / "a.ir").status == 0


@pytest.mark.parametrize("command", ["export", "view"])
def test_a_dump_is_never_replaced(tmp_path, command):
    data = (FIXTURES / VALIDATE).read_bytes()
    write(tmp_path, {"a.ir": data, "b.ir": data, "pasted.txt": "  %0(a) = Add(%1)\n"})
    (tmp_path / "link").symlink_to("a.ir")
    for source, target in [("a.ir", "a.ir"), ("a.ir", "link"), ("a.ir", "b.ir"), ("pasted.txt", "pasted.txt")]:
        before = (tmp_path / target).read_bytes()
        assert "choose another name" in error_of(command, tmp_path / source, "-o", tmp_path / target)
        assert (tmp_path / target).read_bytes() == before


def test_a_failed_export_leaves_the_old_file(tmp_path):
    write(tmp_path, {"cut.ir": (FIXTURES / VALIDATE).read_bytes()[:30_000], "out.csv": "old"})
    assert "cut off" in error_of("export", tmp_path / "cut.ir", "-o", tmp_path / "out.csv")
    assert (len(list(tmp_path.iterdir())), (tmp_path / "out.csv").read_text()) == (2, "old")


def dat_file(*records):
    lines = [f"    {record} #scope: Default" for record in records]
    return "\n".join(["# [No.1] f.1", "funcgraph fg_1(", ") {", *lines, "}", "# num of total function graphs: 1", ""])


def test_a_prefix_inside_an_operators_name_is_kept():  # Found by fuzzing.
    text = dat_file("%1 = Primitive::a:S-Prim-b{prim_type=1}(I64(1))", "Primitive::Return{prim_type=1}(%1)")
    assert "= a:S-Prim-b(" in run("export --format ir -", stdin=text).out


def test_what_would_not_read_back_is_not_exported():  # Found by fuzzing.
    text = dat_file("%1 = Primitive::Add{prim_type=1}(I64(1))", "Primitive::Return{damaged=1}(%1)")
    assert "would not read back" in error_of("export --format ir -", stdin=text)


@pytest.mark.parametrize("name", ["13_validate_0083.dot", "mapping.csv", "statistic.csv"])
def test_the_other_files_of_a_dump_are_not_replaced(name, tmp_path):
    write(tmp_path, {name: "theirs"})
    assert "is a file of a dump" in error_of(f"export {LENET} -o", tmp_path / name)
    assert (tmp_path / name).read_text() == "theirs"


def test_our_own_files_are_replaced_whatever_their_names(tmp_path):
    for name in ["1_graph.DOT", "1_graph.dot", "2026_nodes.csv"] * 2:
        assert run(f"export {LENET} -o", tmp_path / name).status == 0
    assert (tmp_path / "1_graph.DOT").read_text().startswith("digraph")
