"""`view`: the page, clicked through in a real Chromium."""

import importlib
import os
from pathlib import Path

import pytest

import irquery
from irquery.output.html import snapshots

from browser import ops, stage_counts, texts
from support import FIXTURES, LENET, VALIDATE, T, chain, error_of, ir, run, write


def test_a_line_lists_its_nodes_and_a_node_shows_its_line_and_stack(view):
    page = view(LENET)
    assert page.text_content("#stage-name") == "validate"
    assert page.text_content('[data-line="26"] .meter') == "7"
    page.click('[data-line="26"]')
    assert ops(page) == [node.op for node in irquery.load(LENET).locate("lenet_train.py:26")]
    page.click(".tab.filter")
    page.click(".row:has-text('%1 = Conv2D')")
    assert page.get_attribute(".line.here", "data-line") == "25"
    assert all(text in page.text_content("#details") for text in ("lenet_train.py:25", "library frames", "out_channel"))


def test_a_stages_changes_follow_the_search(view):
    page = view("2.10.0/amp")
    page.fill("#search", "Cast")
    assert page.text_content(".stage:has-text('insert_cast_cpu') .added") == " +19"
    page.fill("#search", "Softmax")
    assert texts(page, ".stage:has-text('insert_cast_cpu') .added") == []


def test_each_lines_bar_is_the_librarys_count(view):
    page, dump = view("2.10.0/control_flow", "--compile", "0"), irquery.load("2.10.0/control_flow", compile=0)
    bars = dict(zip(texts(page, "button.line .number"), texts(page, "button.line .meter"), strict=True))
    assert len(bars) > 10
    assert bars == {line: str(dump.count(at=f"control_flow.py:{line}") or "") for line in bars}


def test_the_passes_follow_the_search_and_fold_what_is_unchanged(view):
    page = view("2.10.0/amp")
    page.fill("#search", "Cast")
    assert stage_counts(page) == [
        (step.stage.name, str(step.count)) for step in irquery.load("2.10.0/amp").trace(op="Cast")
    ]
    page.click(".stage:has-text('insert_cast_cpu')")
    assert "+19" in page.text_content("#tab-changes")
    page.click("#tab-nodes")
    page.fill("#search", "cast float16")
    page.click(".stage:has-text('validate')")
    assert page.text_content("#tab-nodes") == "7 nodes"


def test_a_whole_name_finds_only_itself_and_a_part_finds_more(view):
    page = view("2.0.0/lenet_train")
    for search, expected in [
        ("Conv2D", "2 nodes"),
        ("fc3-Dense", "18 nodes"),
        ("Conv2DBack", "3 nodes"),
        ("zzz", "0 nodes"),
    ]:
        page.fill("#search", search)
        assert page.text_content("#tab-nodes") == expected


def test_a_stage_without_locations_shows_a_question_mark(view):
    page = view("1.6.1/lenet_train")
    page.click('[data-line="27"]')
    assert stage_counts(page)[0] == ("opt_a", "?")
    page.click(".stage:has-text('opt_a')")
    assert "has no locations" in page.text_content("#rows")


def test_a_stage_shows_what_it_added_removed_and_changed(view, tmp_path):
    old, new = chain("Abs", "Cast", "Neg", "Sin", "Cos", "Tan"), chain("Abs", "Neg", "Sin", "Cos", "Tan", "Exp")
    files = [old, old, old, new, new]
    page = view(write(tmp_path / "dump", {f"0{n}_step{n}_000{n}.ir": text for n, text in enumerate(files)}))
    assert texts(page, ".fold") == ["▸ 2 unchanged"]
    page.click(".fold")
    assert len(stage_counts(page)) == 5
    page.click(".stage:has-text('step3')")
    assert list(zip(texts(page, ".row > :first-child"), ops(page), strict=True)) == [
        ("−", "Cast"),
        ("~", "Neg"),
        ("+", "Exp"),
        ("~", ""),
    ]
    page.click(".row:has-text('%1 = Cast')")
    assert "removed by step3" in page.text_content("#details")


def test_the_graph_is_a_neighbourhood_that_a_click_moves(view):
    page = view(LENET)
    page.click(".row:has-text('%7 = MaxPool')")
    page.select_option("#depth", "1")
    assert texts(page, ".box text:not(.faint)") == ["ReLU", "MaxPool", "Flatten", "MaxPoolGrad"]
    assert texts(page, ".shape") == ["F32(32, 16, 10, 10)", "F32(32, 16, 5, 5)"]
    page.click(".box:has-text('Flatten')")
    assert page.text_content("#details .call").startswith("%8 = Flatten(%7)")
    page.select_option("#depth", "3")
    assert "Conv2D" in texts(page, ".box text")


def test_the_selection_is_in_the_fragment(view):
    page = view(LENET)
    page.click('[data-line="26"]')
    page.click(".row:has-text('ReluGrad')")
    again = view(LENET, fragment="#" + page.url.partition("#")[2])
    assert (ops(again), again.text_content("#details")) == (ops(page), page.text_content("#details"))
    page.go_back()
    page.wait_for_selector("#details-pane", state="hidden")
    assert len(ops(page)) == 7
    assert view(LENET, fragment="#stage=99&node=-1&line=x&removed=0&list=%").text_content("#stage-name") == "validate"


def test_the_keyboard(view):
    page = view("2.10.0/amp")
    page.keyboard.press("/")
    page.keyboard.type("ReLU")
    for key, expected in [
        ("Enter", "ReLU("),
        ("p", "Cast("),
        ("u", "ReLU("),
        ("Escape", "Click a line"),
        ("j", "%0 = "),
        ("ArrowDown", "%1 = "),
    ]:
        page.keyboard.press(key)
        assert expected in page.text_content("#details > :first-child")
    page.keyboard.press("[")
    assert page.text_content("#stage-name") == "opt_a"


def test_light_and_dark(view):
    page = view(LENET)
    background = "() => getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    page.wait_for_selector("[data-theme=dark]")
    assert page.evaluate(background) != light
    page.click("#theme")
    assert page.evaluate(background) == light


@pytest.mark.parametrize(("release", "line"), [("2.10.0", "15"), ("1.6.1", "16")])
def test_a_failed_compile_opens_on_the_failing_node(view, release, line):
    page = view(f"{release}/shape_error")
    assert page.text_content("#failure").split() == run(f"explain {release}/shape_error").out.split()
    assert page.get_attribute(".line.here", "data-line") == line
    assert "matmul" in page.text_content(".box.chosen").lower()


def test_text_from_a_dump_stays_text(view, tmp_path):
    evil = "</script><img src=x onerror=alert(1)><!--'&amp;$data`"
    record = f'%0(a) = Print("{evil}") primitive_attrs: {{k: "{evil}"}}\n# Scope: ({evil})\n# In file /{evil}.py:1/{evil}"\u202e/'
    page = view(write(tmp_path / "<b>dump", {"00_validate_0000.ir": ir(record, "Return(%0)")}))
    page.click(".row >> nth=0")
    assert page.text_content(".line .code") == evil + '"\\u202e'
    assert page.text_content("#details").count(evil) >= 3
    assert page.locator("img, b").count() == 0


def test_awkward_source_lines_are_shown_as_they_are(view):
    page = view("2.10.0/awkward_source")
    assert (
        page.text_content('[data-line="31"] .code')
        == """        d = c + {"k": x, 'q"': y}["k"]  # } closes nothing {"""
    )


def test_a_long_list_has_only_the_rows_in_sight(view, tmp_path):
    records = [f"%{n}(a) = Neg(%para1_x)\n: ({T}) -> ({T})" for n in range(20_000)]
    page = view(write(tmp_path / "dump", {"00_validate_0000.ir": ir(*records, "Return(%0)")}))
    page.press("#nodes", "End")
    assert texts(page, ".row .call")[-2:] == ["%19999 = Neg(%para1_x)", "Return(%0)"]
    page.click(".row:has-text('%19999')")
    page.click(".box.parameter")
    assert page.locator("*").count() < 1000


def test_a_cut_dump_gives_a_page_that_says_so(view, tmp_path):
    data = (FIXTURES / VALIDATE).read_bytes()
    page = view(write(tmp_path / "dump", {"00_parse_0000.ir": data, "01_validate_0001.ir": data[:30_000]}), status=2)
    assert "cut off" in page.text_content("#warnings")
    assert page.locator("#tab-changes").count() == 0


def with_source(tmp_path):
    write(tmp_path, {"src/net.py": "secret = 1\ny = f(x)\n"})
    dump = ir(f"%0(a) = Add(%para1_x)\n# In file {tmp_path}/src/net.py:2/y = f(x)/", "Return(%0)")
    return write(tmp_path / "dump", {"00_validate_0000.ir": dump})


def test_whole_files_come_only_from_the_source_root(view, tmp_path):
    dump = with_source(tmp_path)
    assert texts(view(dump), ".line .code") == ["y = f(x)"]
    write(tmp_path, {"root/a/net.py": "other = 1\n", "root/b/net.py": "\ufeffmoved = 1\r\ny = f(x)\r\n"})
    assert texts(view(dump, "--source-root", tmp_path / "root"), ".line .code") == ["moved = 1", "y = f(x)"]


def test_a_changed_file_or_a_link_out_of_the_root_is_left_out(tmp_path):
    dump, root = with_source(tmp_path), write(tmp_path / "root", {"net.py": "a\nb\n"})
    command = ["view -o", tmp_path / "page.html", dump, "--source-root"]
    assert "net.py:2: is not the line that the dump quotes" in run(*command, root).err
    os.remove(root / "net.py")
    (root / "net.py").symlink_to(tmp_path / "src/net.py")
    assert "is not under the source root" in run(*command, root).err
    assert "is not a folder" in error_of(*command, tmp_path / "none")


def test_identical_stages_are_stored_once(tmp_path):
    data = (FIXTURES / VALIDATE).read_bytes()
    for copies in (1, 40):
        dump = write(tmp_path / str(copies), {f"00_validate_{n:04}.ir": data for n in range(copies)})
        irquery.load(dump).view(tmp_path / f"{copies}.html")
    assert (tmp_path / "40.html").stat().st_size - (tmp_path / "1.html").stat().st_size < 2300


def test_calls_that_are_nested_too_deeply_are_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "bench")
    nested_calls = importlib.import_module("growth").nested_calls
    for depth in (1000, 2000):
        (tmp_path / str(depth)).mkdir()
        nested_calls(tmp_path / str(depth), depth)
    assert run("view -o", tmp_path / "page.html", tmp_path / "1000").status == 0
    assert "nested too deeply for the page" in error_of("view -o", tmp_path / "page.html", tmp_path / "2000")


def test_stacks_that_are_printed_or_short_are_never_too_deep(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "_MOST_DEEP_FRAMES", 0)
    frames = "".join(f"\n# In file net.py:{line}, 4~9/f(x)/" for line in range(1, 600))
    dump = write(tmp_path / "dump", {"00_validate_0000.ir": ir(f"%0(a) = Neg(%para1_x){frames}", "Return(%0)")})
    assert run("view -o", tmp_path / "page.html", dump).status == 0
    monkeypatch.setattr(snapshots, "_MOST_DEEP_FRAMES", -(10**9))
    assert run("view -o", tmp_path / "page.html", LENET).status == 0
