"""Click through a page of `irquery view` in Chromium, and time each click, key and scroll until its frame is drawn."""

import shutil
import statistics
import time
from contextlib import contextmanager

# Each is clicked at several places down the page. Stages come first, so that the largest is then open.
TARGETS = (".stage:not(.fold)", "button.line", ".tab.filter", ".row", ".box", "#view-ranking", ".lines .share")
TARGETS += ("#view-memory", "#memory-chart", ".alive .share")

SEARCHES = ("MatMul 512", "self_attention", "layer:decoder.layers.3.*", "flash_attention.py:337", "MatMul-op5")

DRAWN = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"

TIMED_CLICK = f"""async ([selector, fraction]) => {{
  const all = document.querySelectorAll(selector);
  const start = performance.now();
  all[Math.floor(all.length * fraction)]?.dispatchEvent(new MouseEvent("click", {{ bubbles: true }}));
  {DRAWN};
  return all.length ? (performance.now() - start) / 1000 : null;
}}"""

TIMED_KEY = f"""async (text) => {{
  const start = performance.now();
  Object.assign(document.getElementById("search"), {{ value: text }}).dispatchEvent(new Event("input"));
  {DRAWN};
  return (performance.now() - start) / 1000;
}}"""

TIMED_SCROLL = f"""async (fraction) => {{
  const [start, list] = [performance.now(), document.getElementById("nodes")];
  list.scrollTop = list.scrollHeight * fraction;
  {DRAWN};
  return (performance.now() - start) / 1000;
}}"""

LARGEST_STAGE = """() => [...document.querySelectorAll(".stage:has(.count)")]
  .reduce((a, b) => (+b.querySelector(".count").textContent > +a.querySelector(".count").textContent ? b : a))
  .click()"""


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def new_page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        options = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=options, chromium_sandbox=False)
        yield browser.new_page(viewport={"width": 1440, "height": 900})


def time_to_overview(file):
    with new_page() as page:
        start = time.perf_counter()
        page.goto(file.as_uri())
        page.wait_for_selector("#layer-tree")
        return time.perf_counter() - start


def open_largest_stage(page, file):
    page.goto(f"{file.as_uri()}#stage=0")
    page.wait_for_selector(".stage")
    page.evaluate(LARGEST_STAGE)
    page.click("#tab-nodes")


def slowest_click(file):
    """Return the median seconds of the slowest kind of click."""
    with new_page() as page:
        open_largest_stage(page, file)
        medians = []
        for selector in TARGETS:
            times = [page.evaluate(TIMED_CLICK, [selector, step / 9]) for step in range(9)]
            medians.append(statistics.median(each for each in times if each is not None))
            if selector == TARGETS[0]:
                page.evaluate(LARGEST_STAGE)
                page.click("#tab-nodes")
        return max(medians)


def slowest_key_or_scroll(file):
    """Return the median seconds of a key in the slowest search, or of a jump in the list if that is slower."""
    with new_page() as page:
        open_largest_stage(page, file)
        medians = [statistics.median(page.evaluate(TIMED_SCROLL, step / 9) for step in range(9))]
        for text in SEARCHES:
            medians.append(statistics.median(page.evaluate(TIMED_KEY, text[: end + 1]) for end in range(len(text))))
        return max(medians)
