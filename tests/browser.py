"""Reading a page that the `view` fixture has opened."""


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def ops(page):
    return [text.partition(" = ")[2].partition("(")[0] for text in texts(page, ".row .call")]


def stage_counts(page):
    return list(zip(texts(page, ".stage .name"), texts(page, ".stage .count"), strict=True))
