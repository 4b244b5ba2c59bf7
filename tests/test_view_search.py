"""The page's search, keys and history."""

import pytest

import irquery

from browser import ops, texts
from support import LENET, T, ir, write


def listed(page):
    """Return the file and line in the dump of each listed node."""
    found = []
    for index in range(page.locator(".row").count()):
        page.locator(".row").nth(index).dispatch_event("click")
        found.append(page.text_content("dt:text-is('in dump') + dd"))
    return found


def test_a_name_means_what_it_means_to_locate(view):
    page, dump = view(LENET), irquery.load(LENET)
    name = dump.locate("Conv2D-op1")[0].full_name
    for target in [
        "Conv2D-op1",
        name,
        name.replace("/", "_"),
        name.replace("/", "--"),
        name.partition("/")[2],
        f"Launch kernel failed: {name}, see kernel.cc:12",
        f"Conv2D.{name.replace('/', '_')}.0.0.1700000000000.output.0.DefaultFormat.npy",
        "Def...Conv2D-op*",
        "Conv2D-op0 and ReLU-op1",
    ]:
        page.fill("#search", target)
        expected = [f"{node.file.rpartition('/')[2]}:{node.line}" for node in dump.locate(target)]
        assert expected and sorted(listed(page)) == sorted(expected), target
    page.click(".stage:has-text('validate')")
    page.click("#stage-notes button")
    assert page.text_content("#stage-name") == "graph_build"


def test_a_complete_name_matches_only_itself(view, tmp_path):
    names = ["Gradients/Default/a/Neg-op0", "Default/a/b/Neg-op0", "Default/a/Neg-op0", "Default/a/Neg-op01"]
    records = [f"%{n}(a) = Neg(%para1_x)\n# Fullname with scope: ({name})" for n, name in enumerate(names)]
    page = view(write(tmp_path / "dump", {"00_validate_0000.ir": ir(*records, "Return(%0)")}))
    page.fill("#search", names[2])
    page.keyboard.press("Enter")
    assert texts(page, ".row .call") == ["%2 = Neg(%para1_x)"]
    assert names[2] in texts(page, "#details dd")
    assert "may be another node" in page.text_content("#stage-notes")


def test_case_does_not_hide_an_operator(view, tmp_path):
    records = ["%0(a) = Add(%para1_x)", "%1(b) = add(%0)", "%2(c) = AddN(%1)", "Return(%2)"]
    page = view(write(tmp_path / "dump", {"00_validate_0000.ir": ir(*records)}))
    page.fill("#search", "add")
    assert ops(page) == ["Add", "add"]


def test_what_the_page_shows_can_be_searched_and_a_dead_end_has_offers(view):
    page, dump = view(LENET), irquery.load(LENET)
    for search, count in [
        ("F32", dump.count(dtype="float32")),
        ("%12", 1),
        ("lenet_train.py:25", dump.count(at="lenet_train.py:25")),
        ("lenet_train.py:25-26", dump.count(at="lenet_train.py:25-26")),
        ("out_channel conv2d", 2),
    ]:
        page.fill("#search", search)
        assert page.text_content("#tab-nodes").split()[0] == str(count), search
    page.click('[data-line="28"]')
    page.click("#offers button:text-is('2 nodes on other lines')")
    assert ops(page) == ["Conv2D", "Conv2D"]
    page.fill("#search", "parameter conv1.weight")
    page.click("#offers button:has-text('at this stage')")
    assert any(text.endswith("_conv1.weight") for text in texts(page, ".row .call"))


def test_a_number_is_a_size_and_a_layer_is_found_by_its_name(view):
    page = view(LENET)
    page.fill("#search", "MatMul 10")
    # The result of fc3, and the gradient of its weight.
    assert [text.split()[0:2] for text in texts(page, ".row .type")] == [["Float32(32,", "10)"], ["Float32(10,", "84)"]]
    page.fill("#search", "%10")
    assert [text.split()[0] for text in texts(page, ".row .call")] == ["%10"]
    page = view("llama_O0/dump")
    page.fill("#search", "layers.1.up MatMulExt")
    assert page.text_content("#tab-nodes").split()[0] == "2"  # The gradients of its input and its weight.


def test_a_word_means_the_same_whatever_the_dump_holds(view, tmp_path):
    for others in ([], ["%1(b) = Conv2D(%0)"]):
        records = ["%0(a) = Conv2DBackpropInput(%para1_x)", *others, "Return(%0)"]
        page = view(write(tmp_path / "dump", {"00_validate_0000.ir": ir(*records)}))
        page.fill("#search", "Conv2D")
        assert ops(page) == ["Conv2D"] * len(others)


def test_a_star_keeps_the_stage_and_the_reading_of_a_search_is_whole(view):
    page = view(LENET)
    page.click("#search")
    page.keyboard.type("*conv*")
    assert page.text_content("#stage-name") == "validate"
    page.fill("#search", "MatMul Float32(32, 120) lenet_train.py:20-30 fc1 120")
    assert page.text_content("#counting").rstrip().endswith("size 120")
    text, pane = page.locator("#counting").bounding_box(), page.locator("#passes-bar").bounding_box()
    assert text["x"] + text["width"] <= pane["x"] + pane["width"]
    assert page.evaluate("(line => line.scrollWidth <= line.clientWidth)(document.getElementById('counting'))")


def test_a_near_line_can_be_searched(view):
    page = view("2.10.0/amp")
    page.fill("#search", "Cast")
    page.click(".stage:has-text('insert_cast_cpu')")
    place = next(text for text in texts(page, ".row .parts") if text.startswith("near ")).split()[1]
    page.fill("#search", f"near {place}")
    shown = texts(page, ".row .parts")
    assert shown and all(text.startswith(f"near {place} ") for text in shown)


def test_another_stage_with_matches_is_offered(view, tmp_path):
    files = {
        "00_parse_0000.ir": ir("%0(a) = Abs(%para1_x)", "Return(%0)"),
        "01_validate_0001.ir": ir("Return(%para1_x)"),
    }
    page = view(write(tmp_path / "dump", files))
    page.fill("#search", "Abs")
    page.click("#offers button:text-is('1 node in parse')")
    assert ops(page) == ["Abs"]


def test_keys_work_wherever_the_focus_is(view):
    page = view(LENET)
    page.fill("#search", "Conv2D")
    page.keyboard.press("Escape")
    assert (page.input_value("#search"), ops(page)[:2]) == ("", ["Load", "Conv2D"])
    page.keyboard.press("j")
    page.keyboard.press("j")
    assert page.text_content("#details .call").startswith("%1 = Conv2D")
    page.focus("#depth")
    page.keyboard.press("u")
    assert "ReLU(%1)" in page.text_content("#details .call")
    page.focus(".box.chosen")
    page.keyboard.press("Tab")
    assert page.locator(".box.chosen:focus").count() == 0


def test_back_restores_each_click_search_and_file(view):
    page = view(LENET)
    first_file = page.input_value("#file")
    page.select_option("#file", index=page.locator("#file option").count() - 1)
    page.click(".row:has-text('%1 = Conv2D')")
    page.keyboard.press("j")
    page.keyboard.press("j")
    page.keyboard.press("/")
    page.keyboard.type("Cast")
    for shown in [".call:has-text('%3 = ')", ".call:has-text('%1 = ')", ".empty"]:
        page.evaluate("history.back()")
        page.wait_for_selector(f"#details {shown}", state="attached")
        page.wait_for_selector(".row")
    assert page.input_value("#search") == ""
    page.evaluate("history.back()")
    page.wait_for_selector('[data-line="25"]:has-text("conv1")')
    assert page.input_value("#file") == first_file


def test_a_held_key_makes_few_history_calls_and_more_keeps_the_box_in_sight(view, tmp_path):
    records = [f"%{n}(a) = Neg(%para1_x)\n: ({T}) -> ({T})" for n in range(300)]
    page = view(write(tmp_path / "dump", {"00_validate_0000.ir": ir(*records, "Return(%0)")}))
    calls = page.evaluate("""() => {
      let calls = 0;
      for (const name of ["pushState", "replaceState"]) {
        const original = history[name].bind(history);
        history[name] = (...all) => (calls++, original(...all));
      }
      for (let n = 0; n < 250; n++) dispatchEvent(new KeyboardEvent("keydown", { key: "j", repeat: n > 0 }));
      return calls;
    }""")
    assert calls == 1
    page.click(".box.parameter")
    page.click(".box.more")
    box, pane = page.locator(".box.chosen").bounding_box(), page.locator("#graph").bounding_box()
    assert pane["x"] < box["x"] < pane["x"] + pane["width"] - box["width"]
    page.evaluate("history.back()")
    page.wait_for_selector("#details .call:has-text('%249 = ')")


def test_a_narrow_page_keeps_line_numbers_and_marks(view):
    page = view(LENET)
    page.set_viewport_size({"width": 1024, "height": 768})
    page.click('[data-line="26"]')
    row = page.locator(".row:has-text('ReluGrad')")
    right = row.bounding_box()["x"] + row.bounding_box()["width"]
    for text in (":26", "[gradient]"):
        box = row.get_by_text(text, exact=True).bounding_box()
        assert box["width"] > 6 * len(text) and box["x"] + box["width"] <= right
    row.click()
    assert page.text_content(".box.chosen .faint").endswith(":26")


@pytest.mark.parametrize(("release", "line"), [("2.10.0", "15"), ("1.6.1", "16")])
def test_a_failures_places_are_links_and_the_theme_survives_a_reload(view, release, line):
    page = view(f"{release}/shape_error")
    assert page.locator("#failure .place").count() == 0
    page.click(f"#failure button:has-text('.py:{line}') >> nth=0")
    assert page.get_attribute('.line[aria-pressed="true"]', "data-line") == line
    page.click("#theme")
    page.reload()
    page.wait_for_selector("[data-theme=dark]")
