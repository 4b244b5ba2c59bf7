"""The page gives the answers of `explain`, `stages --compiles`, `cost` and `check --collectives`."""

import shutil
from pathlib import Path

import pytest

import irquery

from browser import ops, texts
from support import LENET, T, chain, error_of, ir, run, write

LLAMA = "ascend/mem_llama_recompute"
PROFILE = "full_kernel_name,execution_time(ms)\n"


def marked_line(page):
    return page.text_content("#file option:checked"), int(page.get_attribute(".line.here", "data-line"))


def shares(page, kind):
    """Return the label and the share of each row of a ranking."""
    labels = (text.split()[0] for text in texts(page, f".{kind} .parts"))
    return list(zip(labels, texts(page, f".{kind} .percent"), strict=False))


@pytest.mark.parametrize(
    ("sources", "line"),
    [
        ("failed_calls/dense_shape.ir", 17),
        ("failed_calls/seq_conv.ir", 14),
        ("failed_calls/bprop_shape.ir", 11),
        ("failed_calls/stack_dtype.ir", 14),
        ("failed_calls/argcount.ir", 15),
        ("failures/runtime_gather", 14),
        ("failures/runtime_gather/error.log failures/runtime_gather/dump", 14),
        ("failures/runtime_gather/error.log", 16),
        ("failures/runtime_second_compile", 12),
        ("failures/stale_fail", 16),
    ],
)
def test_the_page_has_the_answer_of_explain_and_opens_on_its_line(view, sources, line):
    page = view(*sources.split())
    assert page.inner_text("#failure").split() == run(f"explain {sources}").out.split()
    assert marked_line(page) == ("prog.py", line)


def test_a_run_time_error_marks_its_compile_and_its_node(view):
    page = view("failures/runtime_second_compile")
    assert texts(page, ".compile .strong") == ["compile 0", "compile 1 failed"]
    assert "Gather" in page.text_content(".box.chosen")
    page.click(".row[aria-selected=true]")
    assert "Gather-op" in page.inner_text("#details")
    page.click("#fold-failure")
    assert page.is_hidden("#failure")


def test_the_failure_of_another_program_is_left_out_with_a_warning(view):
    page = view("failures/stale_fail")
    assert "left over from an earlier run" in page.text_content("#warnings")
    assert "first.py" not in page.text_content("#file")
    assert page.is_hidden("#passes-pane")


def test_user_code_moves_the_failing_line_into_a_package(view, tmp_path):
    frames = (
        '  File "/p/train.py", line 9, in main\n    f()\n  File "/e/site-packages/my_net/a.py", line 3, in f\n    g()\n'
    )
    log = write(tmp_path, {"train.log": f"Traceback (most recent call last):\n{frames}ValueError: bad\n"}) / "train.log"
    assert marked_line(view(log)) == ("train.py", 9)
    assert marked_line(view(log, "--user-code", "my_net")) == ("a.py", 3)


def test_sources_without_a_failure_or_a_graph(tmp_path):
    write(tmp_path, {"logs/train.log": "epoch 1\n"})
    shutil.copy("failures/runtime_gather/error.log", tmp_path)
    page = tmp_path / "page.html"
    assert "no MindSpore graph files or error log" in error_of("view -o", page, tmp_path / "logs")
    assert run(f"view --strict {LENET} -o", page, tmp_path / "logs").status == 0
    assert run(f"view --strict {LENET} -o", page, tmp_path / "logs/train.log").status == 0
    assert "is never replaced" in error_of("view -o", tmp_path / "error.log", tmp_path)
    assert "needs the dump" in error_of("view -o", page, tmp_path / "error.log", "--profile", tmp_path)


def test_a_compile_says_why_it_happened(view):
    page = view("cases/recompile")
    assert "x: Float32(2, 3) -> Float16(2, 3)" in texts(page, ".compile >> nth=1 >> .differences > *")
    assert "constant k: 2.0 -> 3.0" in texts(page, ".compile >> nth=2 >> .differences > *")


def test_the_difference_in_a_long_signature_is_shown(view, tmp_path):
    names = [f"argument_{number}" for number in range(30)]
    first = ir("%0(a) = Neg(%para1_argument_0)", "Return(%0)", parameters=names)
    second = first.replace(f"argument_15: {T}", "argument_15: <Tensor[Float32], (7, 3)>")
    files = {"00_a_0000.ir": first, "01_validate_0001.ir": first, "00_a_0002.ir": second, "01_validate_0003.ir": second}
    assert "argument_15: Float32(2, 3) -> Float32(7, 3)" in view(write(tmp_path / "dump", files)).inner_text(
        "#compiles"
    )


def product(number, rows, place):
    shape = f"<Tensor[Float32], ({rows}, 3)>"
    return f"%{number}(v) = MatMul(%para1_x, %para2_y)\n: ({shape}, <Tensor[Float32], (3, 3)>) -> ({shape})\n# In file /p/{place}, 0~5/f()/"


def test_bars_have_one_scale_and_the_ranking_covers_all_files(view, tmp_path):
    dump = ir(product(0, 1, "main.py:1"), product(1, 1, "main.py:2"), product(2, 198, "model.py:7"), "Return(%2)")
    page = view(write(tmp_path / "dump", {"00_validate_0000.ir": dump}))
    page.select_option("#bars", "flops")
    assert page.evaluate("document.querySelector('.line .meter').style.getPropertyValue('--share')").startswith(
        "max(1px, 0.50"
    )
    assert "This file has 1.0% of all; model.py:7 alone has 99.0%" in page.text_content("#source-note")
    page.click("#view-ranking")
    assert shares(page, "lines") == [("model.py:7", "99.0%"), ("main.py:1", "0.5%"), ("main.py:2", "0.5%")]
    page.click(".lines .share >> nth=0")
    assert texts(page, ".row .call") == ["%2 = MatMul(%para1_x, %para2_y)"]


def test_layers_are_ranked_as_cost_ranks_them(view):
    page = view("llama_O0/dump", fragment="#view=ranking")
    rows = [row for row in irquery.load("llama_O0/dump").cost("layer") if row.flops]
    expected = {row.key: f"{row.flops / sum(each.flops for each in rows):.1%}" for row in rows}
    assert len(expected) > 5
    assert dict(shares(page, "layers")) == expected
    page.click(".layers .share:has-text('layers.1.up')")
    assert shares(page, "layers") == [("layers.1.up", "100.0%")]
    page.fill("#search", "")
    page.click("#ranking .tab:text-is('depth 2')")
    block = page.text_content(".layers .share:has-text('layers.1') .meter")
    page.click(".layers .share:has-text('layers.1')")
    assert page.text_content("#found .strong") == block


def test_the_list_of_a_line_has_the_near_nodes_that_its_bar_counts(view, tmp_path):
    dump = ir(
        f"%0(a) = Cast(%para1_x)\n: ({T}) -> ({T})", product(1, 2, "net.py:2").replace("%para1_x", "%0"), "Return(%1)"
    )
    page = view(write(tmp_path / "dump", {"00_validate_0000.ir": dump}))
    page.click('[data-line="2"]')
    assert ops(page) == ["MatMul"]
    page.select_option("#bars", "bytes")
    assert list(zip(ops(page), texts(page, ".row .parts"), strict=True))[:2] == [
        ("Cast", "near net.py:2 "),
        ("MatMul", "net.py:2 "),
    ]


def test_each_rank_has_its_own_times_in_bars_and_rows(view, tmp_path):
    """Expand/_MatMulExt/MatMul-op0 is line 20 of drift.py."""
    for rank, time in enumerate((1.5, 7.25)):
        shutil.copytree("cases/drift", tmp_path / f"dump/rank_{rank}")
        table = f"{PROFILE}Expand/_MatMulExt/MatMul-op0,{time}\nDefault/Tanh-op0,0.5\n"
        write(tmp_path, {f"profile/aicore_intermediate_{rank}_detail.csv": table})
    page = view(tmp_path / "dump", "--profile", tmp_path / "profile")
    assert page.text_content(".row:has-text('= Tanh(') .sign") == "0.50 ms"
    page.click("#view-ranking")
    assert shares(page, "lines") == [("drift.py:20", "75.0%"), ("drift.py:21", "25.0%")]
    page.click(".lines .share >> nth=0")
    assert page.text_content(".row:has-text('= MatMul(') .sign") == "1.50 ms"
    page.click(".compile >> nth=1")
    assert page.text_content(".row:has-text('= MatMul(') .sign") == "7.25 ms"
    page.click("#view-source")
    assert page.text_content('[data-line="20"] .meter') == "7.25 ms"


def test_the_memory_chart_marks_the_peak_and_leads_to_what_is_alive(view):
    page = view(LLAMA)
    page.click("#pages button:text-is('Passes and nodes')")
    page.click("#view-memory")
    assert page.text_content("#peak") == "peak 2.1 GB"  # MindSpore measured 2,101,666,304 bytes.
    [peak] = irquery.load(LLAMA).peak_memory()
    assert peak.node.full_name in page.text_content("#memory-now")
    expected = [(row.key.rpartition("/")[2], f"{row.bytes / peak.peak_bytes:.1%}") for row in peak.rows[:3]]
    assert shares(page, "alive")[:3] == expected
    chart, mark = page.locator("#memory-chart").bounding_box(), page.locator("#memory-chart .peak").bounding_box()
    page.mouse.click(mark["x"] + mark["width"] / 2, chart["y"] + 50)
    kernel = peak.timeline.index(peak.peak_bytes) + 1
    assert (page.text_content("#stage-name"), page.text_content("#tab-alive").split()[-1]) == (
        "graph_build",
        str(kernel),
    )
    assert page.text_content("#row-0 .sign").endswith(" MB")
    page.mouse.click(chart["x"] + chart["width"] - 1, chart["y"] + 50)
    assert shares(page, "kinds") != [] and page.text_content("#tab-alive").split()[-1] != str(kernel)
    page.click("#peak")
    page.click(".alive .share >> nth=0")
    assert {text.split()[-1] for text in texts(page, ".row .parts")} == {expected[0][0]}


def test_memory_that_the_dump_cannot_tell_has_the_reason(view):
    assert "cut into 4 graphs" in view("ascend/flow", fragment="#view=memory").text_content("#memory")
    assert "needs the back end's last graph" in view("cases/recompile", fragment="#view=memory").text_content("#memory")


def test_the_faults_of_collectives_stand_beside_the_ranks(view):
    page = view("ascend/comm_swap")
    assert page.inner_text("#faults").split() == run("check --collectives ascend/comm_swap").out.split()
    faults = [(text.split()[1], text.split()[-1]) for text in texts(page, ".compile + .fault")]
    assert faults == [("AllReduce", "hang.py:39"), ("AllGather", "hang.py:36")]
    page.click(".fault >> nth=1")
    assert (page.text_content("#compile-name .strong"), marked_line(page)) == ("rank 1, compile 0", ("hang.py", 36))
    assert "mismatch: no such call" in texts(view("ascend/comm_norecv"), ".fault")


@pytest.mark.parametrize(
    ("dump", "verdict"), [("ascend/comm_ok", "the ranks agree"), ("2.10.0/parallel", "whether the")]
)
def test_ranks_without_a_fault_agree_or_cannot_be_told(view, dump, verdict):
    page = view(dump)
    assert page.text_content("#rank-notes").startswith(f"Collectives: {verdict}")
    assert page.is_hidden("#failure-pane")


def test_unsure_lines_are_marked_in_the_source_and_in_rankings(view, tmp_path):
    """Alone, the back end's file cannot tell that one of its two MatMuls on line 27 is on line 20."""
    (tmp_path / "alone").mkdir()
    page = view(shutil.copy(next(Path("cases/drift").glob("graph_build*")), tmp_path / "alone"))
    assert (page.text_content('[data-line="27"] .doubt'), page.text_content('[data-line="21"] .doubt')) == ("?", "")
    page.click("#view-ranking")
    assert "drift.py:27 (unsure)" in page.text_content(".lines")
    assert "(unsure)" not in view("cases/drift", fragment="#view=ranking").text_content(".lines")


def test_a_warning_about_collectives_looks_like_one(view):
    assert "may mix up their data" in view("ascend/comm_swap_same").text_content("#rank-notes .warning")


def test_the_line_of_another_ranks_fault_leads_to_that_rank(view):
    page = view("ascend/comm_swap")
    page.click("#faults button:has-text('hang.py:36')")
    assert page.text_content("#compile-name .strong") == "rank 1, compile 0"
    assert "= AllGather(" in page.text_content("#details .call")


@pytest.mark.parametrize("fragment", ["", "#stage=1&search=Neg", "#stage=0&node=0"])
def test_the_line_of_a_fault_opens_the_node_of_its_own_rank(view, fragment):
    """Both ranks have the AllReduce on the same line."""
    page = view("ascend/comm_dtype", fragment=fragment)
    for rank, dtype in enumerate(("Float32", "Float16")):
        page.click(f"#faults div:has-text('{dtype}') button")
        assert page.text_content("#compile-name .strong") == f"rank {rank}, compile 0"
        assert "= AllReduce(" in page.text_content("#details .call")
        assert page.text_content("dt:text-is('type') + dd") == f"{dtype}(64)"


def test_folded_frames_unfold(view):
    log = "failures/runtime_gather/error.log"
    page = view(log)
    page.click("#failure button:has-text('library frame')")
    assert page.inner_text("#failure").split()[:-4] == run(f"explain --all-frames {log}").out.split()
    page.click("#failure button:text-is('Fold the library frames')")
    assert page.inner_text("#failure").split() == run(f"explain {log}").out.split()


def test_a_page_of_one_stage_still_has_the_faults(view):
    page = view("ascend/comm_swap", "--stage", "validate", fragment="#view=memory")
    assert len(texts(page, ".fault")) == 2
    assert "the page was written without" in page.text_content("#memory")


def test_the_memory_names_the_highest_rank_and_the_kernel_that_failed(view):
    page = view("ascend/par_pipeline", fragment="#view=memory")
    page.click(".compile >> nth=2")
    page.click("#higher-peak button")
    assert page.text_content("#peak") == "peak 436.2 MB"  # MindSpore measured 436,229,120 bytes on rank 0.
    now = view("ascend/oom_llama", fragment="#view=memory").text_content("#memory-now")
    assert "Default/Dense-op18 llama.py:38 The run failed here." in now


def test_the_ranking_says_what_it_leaves_out(view, tmp_path):
    files = {"00_validate_0000.ir": ir(product(0, 2, "a.py:1"), product(1, -1, "a.py:2"), "Return(%0)")}
    page = view(write(tmp_path / "dump", files | {"opt_backward_0001.ir": chain("Neg")}), fragment="#view=ranking")
    assert (page.text_content("#total"), shares(page, "lines")[1]) == ("FLOPs at validate: 36+?", ("a.py:2", "?"))
    assert "1 node with a dynamic shape" in page.text_content("#source-note")
    assert "no validate stage covers the backward graph" in page.text_content("#source-note")
    write(tmp_path, {"times.csv": f"{PROFILE}Default/Tanh-op0,1\nDefault/Gone-op0,50\n"})
    page = view("cases/drift", "--profile", tmp_path / "times.csv", fragment="#view=ranking&bars=time")
    assert "leave out 50.00 ms" in page.text_content("#source-note")
