"""Click through a page of `irquery view` in Chromium, and time each click until its frame is drawn."""

import shutil
import statistics

# Each is clicked at several places down the page. Stages come first, so that the largest is then open.
TARGETS = (".stage:not(.fold)", "button.line", ".tab.filter", ".row", ".box", "#view-ranking", ".lines .share")
TARGETS += ("#view-memory", "#memory-chart", ".alive .share")

TIMED_CLICK = """async ([selector, fraction]) => {
  const all = document.querySelectorAll(selector);
  const start = performance.now();
  all[Math.floor(all.length * fraction)]?.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return all.length ? (performance.now() - start) / 1000 : null;
}"""

LARGEST_STAGE = """() => [...document.querySelectorAll(".stage:has(.count)")]
  .reduce((a, b) => (+b.querySelector(".count").textContent > +a.querySelector(".count").textContent ? b : a))
  .click()"""


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def slowest_click(file):
    """Return the median seconds of the slowest kind of click."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        options = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=options, chromium_sandbox=False)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(file.as_uri())
        page.wait_for_selector(".stage")
        medians = []
        for selector in TARGETS:
            times = [page.evaluate(TIMED_CLICK, [selector, step / 9]) for step in range(9)]
            medians.append(statistics.median(each for each in times if each is not None))
            if selector == TARGETS[0]:
                page.evaluate(LARGEST_STAGE)
                page.click("#tab-nodes")
        return max(medians)
