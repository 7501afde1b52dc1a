"""How many of the blocks in a manual's content element the step `html` gives whole. lxml is the reference."""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import lxml.html

from benchmarks.curation.extraction import extractor_named
from corpus_assets.steps.mappers.html import EXTRACTORS

# Debian's packages python3.11-doc and debian-handbook, with the element that holds each page's content.
MANUALS = {
    "/usr/share/doc/python3.11/html": "//div[@role='main']",
    "/usr/share/doc/debian-handbook/html": "/html/body/div[not(@id='banner')]",
}
KINDS = {
    "paragraphs": ".//p | .//div[@class='para']",
    "list items": ".//li",
    "table cells": ".//td | .//th",
    "code blocks": ".//pre",
}
_BREAKS = {"p", "div", "li", "ul", "ol", "dl", "dt", "dd", "table", "tr", "td", "th", "pre", "br", "blockquote"}
_MARKS = re.compile(r"[\^_()“”~]")  # what the step adds within a line. They are ignored on both sides


def _comparable(text: str) -> str:
    return " ".join(_MARKS.sub("", text).split())


def _runs(element: lxml.html.HtmlElement) -> Iterator[str]:
    """Yield the element's text, with NUL wherever a block starts or ends."""
    edge = "\0" if element.tag in _BREAKS else ""
    if isinstance(element.tag, str) and element.get("class") != "headerlink":
        yield edge + (element.text or "")
        for child in element:
            yield from _runs(child)
            yield child.tail or ""
        yield edge


def is_whole(element: lxml.html.HtmlElement, text: str, comparable_text: str) -> bool:
    """Code must have its very lines. Any other block must have each run of its text, in order."""
    if element.tag == "pre":
        return "".join(_runs(element)).strip("\0").replace("\0", "\n").strip() in text
    position = 0
    for run in map(_comparable, "".join(_runs(element)).split("\0")):
        if (position := comparable_text.find(run, position)) < 0:
            return False
        position += len(run)
    return True


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.curation.manuals", description=__doc__)
    parser.add_argument("--extractor", choices=EXTRACTORS, default="fast")
    parser.add_argument("--every", type=int, default=1, help="take every nth page")
    options = parser.parse_args()
    for folder, content in MANUALS.items():
        counts, whole, lost_by_page = Counter[str](), Counter[str](), Counter[str]()
        files = sorted(Path(folder).rglob("*.html"))[:: options.every]
        for file in files:
            text = extractor_named(options.extractor)(file.read_text("utf-8"))
            comparable_text = _comparable(text)
            for root in lxml.html.parse(file).xpath(content):
                for kind, path in KINDS.items():
                    verdicts = [is_whole(block, text, comparable_text) for block in root.xpath(path)]
                    counts[kind], whole[kind] = counts[kind] + len(verdicts), whole[kind] + sum(verdicts)
                    lost_by_page[str(file.relative_to(folder))] += verdicts.count(False)
        print(f"{folder}: {len(files):,} pages")
        for kind in KINDS:
            print(f"  {kind:12} {whole[kind]:,} of {counts[kind]:,} whole ({whole[kind] / max(counts[kind], 1):.2%})")
        print("  most lost:", (+lost_by_page).most_common(8))


if __name__ == "__main__":
    main()
