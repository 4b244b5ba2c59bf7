"""The page's source pane: its text, the places of nodes, and the bars."""

import shutil

import pytest

from browser import texts
from support import FIXTURES, T, error_of, ir, run, write

DRIFT = "cases/drift"
PROFILE = (
    "op_side,op_type,op_name,full_op_name,op_occurrences,op_total_time(ms),op_avg_time(ms)\n"
    "Host,MatMul,MatMul-op0,Expand/_MatMulExt/MatMul-op0,2,1.5,0.75\n"
    "Host,Tanh,Tanh-op0,Default/Tanh-op0,2,0.25,0.125\n"
    "Host,MatMul,MatMul-op1,Expand/_MatMulExt/MatMul-op1,2,4,2\n"
)


def bars(page):
    pairs = zip(texts(page, ".line .number"), texts(page, ".line .meter"), strict=True)
    return {int(number): figure for number, figure in pairs if figure}


def record(number, op, line, text="", types=f"({T}) -> ({T})"):
    return f"%{number}(v) = {op}(%para1_x)\n: {types}\n# In file /p/net.py:{line}/{text}" + ("/" if text else "")


def dump_of(*records):
    return ir(*records, "Return(%0)")


@pytest.mark.parametrize("line", [0, -1])
def test_a_frame_without_a_line_does_not_make_a_file_look_changed(view, tmp_path, line):
    dump = dump_of(record(0, "Abs", 2, "y = f(x)"), record(1, "Neg", line))
    write(tmp_path, {"dump/00_validate_0000.ir": dump, "src/net.py": "x = 1\ny = f(x)\n"})
    page = view(tmp_path / "dump", "--source-root", tmp_path / "src")
    assert (texts(page, "#warnings p"), texts(page, ".line .code")) == ([], ["x = 1", "y = f(x)"])
    assert texts(view(tmp_path / "dump"), ".line .number") == ["2"]


def test_each_run_shows_its_own_text(view, tmp_path):
    files = {
        "a/00_validate_0000.ir": dump_of(record(0, "Abs", 2, "y = abs(x)")),
        "b/00_validate_0000.ir": dump_of(record(0, "Neg", 2, "y = -x")),
        "src/net.py": "x = 1\ny = -x\n",
    }
    write(tmp_path, files)
    arguments = tmp_path / "a", tmp_path / "b", "--source-root", tmp_path / "src"
    for stage, op, lines in [(0, "Abs", ["y = abs(x)"]), (1, "Neg", ["x = 1", "y = -x"])]:
        page = view(*arguments, fragment=f"#stage={stage}&node=0")
        assert op in page.text_content("#details .call")
        assert texts(page, ".line .code") == lines
        assert page.text_content(".frame.here").endswith(lines[-1])
        assert "differs between compiles" in page.text_content("#source-note")


def test_a_near_line_is_shown_and_counts_only_for_cost(view, tmp_path):
    cast = f"%0(a) = Cast(%para1_x)\n: ({T}) -> ({T})"
    dump = ir(cast, record(1, "Abs", 2, "y = f(x)").replace("%para1_x", "%0"), "Return(%1)")
    page = view(write(tmp_path / "dump", {"00_validate_0000.ir": dump}))
    assert "near net.py:2" in page.text_content("#row-0")
    assert bars(page) == {2: "1"}
    page.select_option("#bars", "bytes")
    assert bars(page) == {2: "48 B"}  # Two results of 2 * 3 * 4 bytes.


def test_a_fused_kernel_has_the_lines_of_its_members(view):
    page = view("cases/graph_kernel", "--stage", "graph_build")
    page.click(".row:has-text('graph_kernel.py:9, 10, 11')")
    assert "Members" in texts(page, "#details h3")


def test_a_line_is_corrected_or_marked_as_unsure(view, tmp_path):
    # The back end prints line 27 for both MatMuls. The first is on line 20.
    page = view(DRIFT, "--stage", "graph_build")
    assert "drift.py:20 " in texts(page, ".row:has-text('= MatMul(')")[0]
    (tmp_path / "alone").mkdir()
    shutil.copy(next((FIXTURES / DRIFT).glob("graph_build*")), tmp_path / "alone")
    page = view(tmp_path / "alone")
    page.locator(".row:has-text('drift.py:27?')").first.click()
    assert "may be wrong" in page.text_content("#details")


def test_the_bars_show_cost_and_time_and_follow_the_search(view, tmp_path):
    profile = write(tmp_path / "profile", {"cpu_op_detail_info_0.csv": PROFILE})
    page = view(DRIFT, "--profile", profile)
    page.select_option("#bars", "flops")
    assert bars(page) == {20: "512", 27: "256"}  # 2 * (4 * 8 * 8) and 2 * (4 * 8 * 4).
    page.select_option("#bars", "time")
    page.click('[data-line="20"]')
    assert bars(page) == {20: "0.75 ms", 21: "0.13 ms", 27: "2.00 ms"}  # The table has two steps.
    page.fill("#search", "Tanh")
    assert bars(page) == {21: "0.13 ms"}
    page.select_option("#bars", "nodes")
    assert bars(page)[21] == "1"
    assert 20 not in bars(page)
    assert "needs this stage" in error_of("view --stage validate -o", tmp_path / "p.html", DRIFT, "--profile", profile)
    assert run("view -o", tmp_path / "p.html", DRIFT, "--profile", tmp_path / "none").status == 2


def test_an_unknown_cost_is_not_zero(view, tmp_path):
    dynamic = f"({T}) -> (<Tensor[Float32], (-1, 3)>)"
    dump = dump_of(record(0, "Abs", 1, "a", dynamic), record(1, "Abs", 2, "b", dynamic), record(2, "Svd", 2, "b"))
    page = view(write(tmp_path / "dump", {"00_validate_0000.ir": dump}), fragment="#bars=bytes")
    assert bars(page) == {1: "?", 2: "24 B+?"}
    page.select_option("#bars", "flops")
    assert bars(page) == {2: "?"}


def test_a_cut_input_can_be_read_in_full(view, tmp_path):
    long = "word " * 200 + "end"
    page = view(write(tmp_path / "dump", {"00_validate_0000.ir": dump_of(f'%0(a) = Print("{long}")')}))
    page.click("#row-0")
    page.click("#inputs summary")
    assert long in page.inner_text("#inputs li")
