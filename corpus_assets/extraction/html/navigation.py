"""Takes a page's navigation, footers and dialogs out of its tree.

They hold over a third of a usual page's elements, so this is done before the page is cut into blocks.
"""

from turbohtml import Element

from corpus_assets.extraction.html.blocks import text_size

_NAVIGATION = """
    nav, dialog, search, footer:not(blockquote > *, [class*=note]), #onetrust-consent-sdk,
    :is(div, ul, header, section, aside):is([role=navigation], [role=contentinfo], [role=dialog], [role=menu])"""
_CONTENT = "main, [role=main], h1"
_MOST_SHARE = 0.9  # of the page's text


def remove_navigation(root: Element, page_size: int) -> None:
    """Remove each such element, unless an unclosed tag has put the content into it."""
    for element in root.select(_NAVIGATION):
        size = text_size(element.text)
        holds_content = size > _MOST_SHARE * page_size or (size > 0.3 * page_size and element.select_one(_CONTENT))
        if not holds_content:
            element.clear()
