"""The two ways in which the step `html` finds a page's main text. Each library is imported when its way is chosen."""

from collections import Counter
from collections.abc import Callable
from typing import Any

_SKIPPED = ["figcaption"]
_SKIPPED_IN_ARTICLE = ["figcaption", "[class*=caption i]", "[class*=byline i]", "[class*=related i]"]
_LEAST_PARAGRAPH = 50  # characters, spaces aside
_LEAST_PROSE = 0.25  # of the text; a page with less in paragraphs is no article
_ARTICLE_SHARE = 0.8  # of the text in paragraphs

Extractor = Callable[[str], str]


def fast() -> Extractor:
    """Resiliparse's main content, narrowed to the element that holds most of its paragraphs."""
    from resiliparse.extract.html2text import extract_plain_text
    from selectolax.lexbor import LexborHTMLParser

    def plain(html: str, skipped: list[str]) -> str:
        return extract_plain_text(
            html, main_content=True, alt_texts=False, comments=False, list_bullets=False, skip_elements=skipped
        )

    def extract(html: str) -> str:
        text = plain(html, _SKIPPED)
        # Resiliparse's own tree would do, but a query on it takes longer than parsing the page again.
        article, prose = _article(LexborHTMLParser(html).css("p"), text)
        if not prose or prose < _LEAST_PROSE * len(text):
            return text
        narrowed = plain(article.html, _SKIPPED_IN_ARTICLE)
        return narrowed if len(narrowed) >= _ARTICLE_SHARE * prose else text

    return extract


def _article(paragraphs: list[Any], text: str) -> tuple[Any, int]:
    """The innermost element with most of those `paragraphs` that are lines of `text`, and the length of them all."""
    lines = {"".join(line.split()) for line in text.split("\n")}
    sizes, parents = Counter[int](), {}
    for paragraph in paragraphs:
        line = "".join(paragraph.text().split())
        if len(line) >= _LEAST_PARAGRAPH and line in lines:
            lines.remove(line)
            sizes[paragraph.parent.mem_id] += len(line)
            parents[paragraph.parent.mem_id] = paragraph.parent
    if not sizes:
        return None, 0
    within = Counter[int]()
    for key, element in parents.items():
        while element is not None:
            within[element.mem_id] += sizes[key]
            element = element.parent
    article, total = parents[sizes.most_common(1)[0][0]], sizes.total()
    while within[article.mem_id] < _ARTICLE_SHARE * total:
        article = article.parent
    return article, total


def precise() -> Extractor:
    """Trafilatura, as FineWeb runs it, but with no memory of earlier pages."""
    from trafilatura import extract

    return lambda html: extract(html, favor_precision=True, include_comments=False) or ""


EXTRACTORS = {"fast": fast, "precise": precise}
