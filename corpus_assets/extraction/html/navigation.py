"""Finds a page's navigation, footers and dialogs.

They hold about half of a usual page's elements, so they are passed over before any block is made of them.
"""

from turbohtml import Element

from corpus_assets.extraction.html.blocks import text_size

_NAVIGATION = """
    nav, dialog, search, footer:not(blockquote > *, [class*=note]), #onetrust-consent-sdk,
    :is(div, ul, header, section, aside):is([role=navigation], [role=contentinfo], [role=dialog], [role=menu])"""
_CONTENT = "main, [role=main], h1"
# Shares of the page's text, above which such an element may be the content: with its landmarks, and without.
_LARGE_SHARE, _MOST_SHARE = 0.3, 0.9
_MENU_LINKS = 4


def remove_navigation(root: Element, page_size: int) -> None:
    """Remove each such element, unless an unclosed tag has put the content into it."""
    for element in root.select(_NAVIGATION):
        size = text_size(element.text)
        holds_content = size > _MOST_SHARE * page_size or (
            size > _LARGE_SHARE * page_size and element.select_one(_CONTENT)
        )
        if not holds_content:
            element.clear()


def is_plainly_a_menu(element: Element, page_size: int) -> bool:
    """Tell, of an element that is named as furniture, that it has links, little text, and no sign of content."""
    if len(element.select("a[href]")) < _MENU_LINKS or element.select_one(_CONTENT) or not element.attr("class"):
        return False
    return text_size(element.text) < _LARGE_SHARE * page_size
