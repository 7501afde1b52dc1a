"""The two ways in which the step `html` finds a page's main text. Each library is imported when its way is chosen."""

from collections import Counter
from collections.abc import Callable
from typing import Any

_UNSEEN = ["script", "style", "svg"]
_SKIPPED = ["figcaption"]
_SKIPPED_IN_ARTICLE = ["figcaption", "[class*=caption i]", "[class*=byline i]", "[class*=related i]"]
_LEAST_PARAGRAPH = 50  # characters, spaces aside
_LEAST_PROSE = 0.25  # of the text; a page with less in paragraphs is no article
_ARTICLE_SHARE, _PLAIN_SHARE = 0.8, 0.7  # of the text in paragraphs

Extractor = Callable[[bytes], str]  # takes UTF-8
_Paragraphs = dict[str, Any]  # each one's text without spaces, and its parent element


def fast() -> Extractor:
    """Resiliparse's main content, narrowed to the element that holds most of its paragraphs."""
    from resiliparse.extract.html2text import extract_plain_text
    from selectolax.lexbor import LexborHTMLParser

    def plain(html: str, skipped: list[str]) -> str:
        return extract_plain_text(
            html, main_content=True, alt_texts=False, comments=False, list_bullets=False, skip_elements=skipped
        )

    def extract(html: bytes) -> str:
        # Resiliparse's own tree would do, but a query on it takes longer than parsing the page again.
        tree = LexborHTMLParser(html)
        tree.strip_tags(_UNSEEN, recursive=True)
        paragraphs = {_squeezed(one.text()): one.parent for one in tree.css("p")}
        paragraphs = {line: parent for line, parent in paragraphs.items() if len(line) >= _LEAST_PARAGRAPH}
        # Most pages are plainly an article. If its paragraphs pass as main content, the rest needs no look.
        if paragraphs and _length(paragraphs) >= _LEAST_PROSE * len(_squeezed(tree.text())):
            narrowed = plain(_holder(paragraphs).html, _SKIPPED_IN_ARTICLE)
            if _length(_among(paragraphs, narrowed)) >= _PLAIN_SHARE * _length(paragraphs):
                return narrowed
        text = plain(html.decode(), _SKIPPED)
        prose = _length(paragraphs := _among(paragraphs, text))
        if not prose or prose < _LEAST_PROSE * len(text):
            return text
        narrowed = plain(_holder(paragraphs).html, _SKIPPED_IN_ARTICLE)
        return narrowed if len(narrowed) >= _ARTICLE_SHARE * prose else text

    return extract


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _length(paragraphs: _Paragraphs) -> int:
    return sum(map(len, paragraphs))


def _among(paragraphs: _Paragraphs, text: str) -> _Paragraphs:
    """Those that are lines of `text`."""
    lines = set(map(_squeezed, text.split("\n")))
    return {line: parent for line, parent in paragraphs.items() if line in lines}


def _holder(paragraphs: _Paragraphs) -> Any:
    """The innermost element that holds most of their text."""
    sizes, parents = Counter[int](), {parent.mem_id: parent for parent in paragraphs.values()}
    for line, parent in paragraphs.items():
        sizes[parent.mem_id] += len(line)
    within = Counter[int]()
    for key, element in parents.items():
        while element is not None:
            within[element.mem_id] += sizes[key]
            element = element.parent
    holder, least = parents[sizes.most_common(1)[0][0]], _ARTICLE_SHARE * sizes.total()
    while within[holder.mem_id] < least:
        holder = holder.parent
    return holder


def precise() -> Extractor:
    """Trafilatura, as FineWeb runs it, but with no memory of earlier pages."""
    from trafilatura import extract

    return lambda html: extract(html.decode(), favor_precision=True, include_comments=False) or ""


EXTRACTORS = {"fast": fast, "precise": precise}
