"""Checks that hold for every screen. With SHOTS=FOLDER, each is also saved there, for a person to look at."""

import os

BROKEN_WORDS = """() => [...document.querySelectorAll("h1, h2, h3, dt, b, button, .button")].flatMap((heading) =>
    [...heading.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE).flatMap((node) =>
        [...node.data.matchAll(/\\w+/g)].filter((word) => {
            const range = new Range();
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            return word[0].length < 20 && !heading.closest(".pairs") && range.getClientRects().length > 1;
        }).map(String)))"""
PHONE, DESK = {"width": 360, "height": 740}, {"width": 1280, "height": 720}


def look(page, name):
    for size in (PHONE, DESK):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name
        assert page.evaluate(BROKEN_WORDS) == [], name
        for scheme in ("dark", "light") if "SHOTS" in os.environ else ():
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=f"{os.environ['SHOTS']}/{name}-{size['width']}-{scheme}.png", full_page=True)
