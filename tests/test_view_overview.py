"""The page's overview of a training job, and its totals, against the JSON of the commands."""

import shutil
from pathlib import Path

import pytest

from browser import ops, texts
from support import LENET, run

TWO_RANKS = "collectives/micro"
SEVERAL_GRAPHS = "llama_O0/dump"
FOUR_BLOCKS = "ascend/mem_llama_recompute"
NODES_TAB = "#pages button:text-is('Passes and nodes')"


def exact(page, selector):
    """Return the figure that shows on hover."""
    return int(page.get_attribute(selector, "title").split()[0].replace(",", ""))


def row(layer):
    return f'#layer-tree tr[data-layer="{layer}"]'


def layers(page):
    return [each.get_attribute("data-layer") for each in page.locator("#layer-tree tbody tr").all()]


def sum_of(records, field, layer=""):
    return sum(each[field] for each in records if not layer or f"{each['key'] or '(none)'}.".startswith(f"{layer}."))


@pytest.mark.parametrize(
    ("dump", "is_first", "has_one"),
    [
        ("2.10.0/parallel", True, True),
        (FOUR_BLOCKS, True, True),
        (LENET, False, True),
        ("ascend/comm_ok", False, False),
    ],
)
def test_only_a_training_job_opens_on_the_overview(view, dump, is_first, has_one):
    page = view(dump)
    assert (page.is_visible("#overview"), page.is_hidden("#nodes")) == (is_first, is_first)
    assert page.is_visible("#pages") == has_one


def test_a_large_step_on_one_cpu_opens_on_the_overview(view, tmp_path):
    [file] = Path(LENET).glob("*_validate_*.ir")
    more = "".join(f"  %{number}(n{number}) = Neg(%0)\n" for number in range(1000, 2001))
    text = file.read_text().replace("  Return(", f"{more}  Return(", 1)
    (tmp_path / file.name).write_text(text.replace("number of cnodes: 67", "number of cnodes: 1068"))
    assert view(tmp_path / file.name).is_visible("#overview")


def test_each_rank_has_the_peak_the_layers_and_the_verdict_of_the_commands(view):
    page = view(TWO_RANKS)
    faults = run(f"check --collectives --json {TWO_RANKS}").records
    assert page.text_content("#verdict") == "the ranks disagree"
    assert texts(page, "#faults .error") == [fault["kind"] for fault in faults] == ["mismatch"] * 4
    assert all(fault["reason"] in page.text_content("#faults") for fault in faults)
    peaks = run(f"cost --peak --by layer --json {TWO_RANKS}").records
    assert len(peaks) == 2
    for number, peak in enumerate(peaks):
        page.click(f"[data-key=step-{number}]")
        costs = run(f"cost --by layer --json --rank {peak['rank']} {TWO_RANKS}").records
        assert exact(page, "#peak") == peak["peak_bytes"]
        assert len(layers(page)) > 2
        for layer in layers(page):
            assert exact(page, f"{row(layer)} .flops .meter") == sum_of(costs, "flops", layer)
            assert exact(page, f"{row(layer)} .traffic .meter") == sum_of(costs, "comm_bytes", layer)
            assert exact(page, f"{row(layer)} .memory .meter") == sum_of(peak["rows"], "bytes", layer)


def test_equal_ranks_share_a_row_and_a_dump_without_lines_has_totals(view):
    page = view("ascend/par_pipeline")
    check = run("check --collectives --json ascend/par_pipeline")
    assert (check.status, check.records, page.text_content("#verdict")) == (0, [], "the ranks agree")
    # MindSpore's allocator measured these peaks.
    assert [exact(page, f"#peaks .meter >> nth={index}") for index in range(2)] == [436_229_120, 268_452_864]
    assert texts(page, "#peaks .steps > span") == ["ranks 0,1", "ranks 2,3"]
    costs = run("cost --by op --json --rank 0 ascend/par_pipeline").records
    assert exact(page, f"{row('')} .flops .meter") == sum_of(costs, "flops") > 0
    assert "This dump names no layers" in page.text_content("#overview")


def test_a_rank_that_was_cut_off_gives_no_verdict_and_no_sure_total(view, tmp_path):
    dump = shutil.copytree("ascend/par_pipeline/dump", tmp_path / "dump")
    [file] = dump.glob("rank_3/graph_build*")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    page = view(dump, status=2)
    assert not page.text_content("#verdict").startswith("the ranks")
    assert page.text_content(f"{row('')} .flops").endswith("G+?")


def test_a_step_of_several_graphs_has_the_total_of_all_and_no_peak(view):
    page = view(SEVERAL_GRAPHS, fragment="#page=overview")
    assert exact(page, f"{row('')} .flops .meter") == sum_of(run(f"cost --json {SEVERAL_GRAPHS}").records, "flops")
    [peak] = run(f"cost --peak --json {SEVERAL_GRAPHS}").records
    assert peak["peak_bytes"] is None and peak["reason"] in page.text_content("#overview")
    assert page.get_attribute("#peaks .meter", "title") == peak["reason"]
    assert (page.text_content("#peaks .meter"), page.text_content(f"{row('')} .memory")) == ("?", "?")
    page.click(NODES_TAB)
    page.click("#view-ranking")
    costs = run(f"cost --json --stage graph_build --by file {SEVERAL_GRAPHS}").records
    assert max(each["flops"] for each in costs) < sum_of(costs, "flops")
    for graph in range(3):
        page.click(f".stage:has-text('graph_build') >> nth={graph}")
        assert exact(page, "#total .strong") == sum_of(costs, "flops")
    assert page.text_content("#total").endswith(" in 7 graphs")
    page.select_option("#bars", "bytes")
    assert exact(page, "#total .strong") == sum_of(costs, "bytes")


def test_equal_blocks_are_one_row_that_leads_to_their_nodes(view):
    page = view(FOUR_BLOCKS)
    assert page.text_content(f"{row('layers.0-3')} .blocks") == " × 4"
    # Forward, recomputed, and two gradients of a (32768, 512) by (512, 2048) product, in four blocks.
    flops = 4 * 4 * 2 * 32768 * 512 * 2048
    assert exact(page, f"{row('layers.0-3.gate')} .flops .meter") == flops
    page.click(f"{row('layers.0-3.gate')} .link")
    assert exact(page, "#found .strong") == flops
    assert sorted(texts(page, ".layers .parts")) == [f"layers.{number}.gate" for number in range(4)]


def test_each_figure_of_a_row_leads_to_its_nodes(view):
    page = view(TWO_RANKS)
    size = page.text_content(f"{row('a')} .memory")
    page.click(f"{row('a')} .memory button")
    assert page.text_content("#tab-alive").startswith(f"{size} alive")
    page.evaluate("history.back()")
    page.click(f"{row('a')} .traffic button")
    sent = run(f"cost --json --by layer --by op --rank 0 {TWO_RANKS}").records
    assert set(ops(page)) == {each["key"][1] for each in sent if each["comm_bytes"] and each["key"][0] == "a"}
    page.evaluate("history.back()")
    page.click(f"{row('(none)')} .link")
    assert page.input_value("#bars") == "bytes" and texts(page, ".lines .share")


def test_a_line_of_the_memory_table_lists_only_what_its_figure_counts(view):
    """Line 33 also calls a norm, whose results count for the norm's own line."""
    page = view("ascend/oom_llama")
    line = ".alive .share:has-text('llama.py:33')"
    size = page.text_content(f"{line} .meter")
    page.click(line)
    assert page.text_content("#tab-alive").startswith(f"{size} alive")


def test_the_chart_is_there_if_the_last_pass_changed_nothing(view, tmp_path):
    dump = shutil.copytree(f"{FOUR_BLOCKS}/dump", tmp_path / "dump")
    [file] = dump.glob("graph_build_0_*.ir")
    shutil.copy(file, dump / f"hwopt_d_end_graph_0_{int(file.stem[-4:]) - 1:04}.ir")
    assert view(dump).is_visible("#memory-chart")


def test_the_causes_of_no_verdict_have_a_line_each(view):
    check = run("check --collectives ascend/tp")
    verdict, *causes = (line.strip() for line in check.err.partition("error: ")[2].splitlines())
    page = view("ascend/tp")
    assert page.text_content("#verdict") == verdict
    assert causes and set(causes) <= set(texts(page, "#overview p"))


def test_the_keyboard_back_and_a_link_restore_the_overview(view):
    page = view(FOUR_BLOCKS)
    opened = layers(page)
    page.focus(f"{row('layers.0-3')} .fold")
    page.keyboard.press("Enter")
    folded, link = layers(page), page.url
    assert folded == [layer for layer in opened if not layer.startswith("layers.0-3.")] != opened
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.input_value("#search") == "layer:layers.0-3.*"
    assert layers(view(FOUR_BLOCKS, fragment=link[link.index("#") :])) == folded
    for _ in range(2):
        page.evaluate("history.back()")
        page.wait_for_selector("#layer-tree")
    page.wait_for_selector(row("layers.0-3.gate"))
    page.keyboard.press("/")
    page.keyboard.type("SiLU")
    assert set(ops(page)) == {"SiLU"}


def test_a_failure_and_the_memory_table_have_room_on_a_small_screen(view):
    page = view("ascend/oom_llama")
    page.set_viewport_size({"width": 1280, "height": 720})
    assert page.evaluate("(body => body.scrollHeight <= body.clientHeight)(document.getElementById('failure-body'))")
    page.click("#failure button:has-text('llama.py:37')")
    assert page.get_attribute('.line[aria-pressed="true"]', "data-line") == "37"
    page.click("#view-memory")
    assert "Memory not enough" in page.inner_text("#failure-start")
    sixth, pane = page.locator(".alive .share >> nth=5").bounding_box(), page.locator("#memory").bounding_box()
    assert sixth["y"] + sixth["height"] <= pane["y"] + pane["height"]
    page.click("#fold-failure")
    assert page.is_visible("#failure")
