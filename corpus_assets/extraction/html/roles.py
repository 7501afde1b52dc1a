"""Reads what a block's tag, ARIA role, class and id say that it is for."""

import re
from functools import lru_cache

from turbohtml import Element

# Flags. They are plain integers, since an enum's operators are slow.
MAIN = 1 << 0  # the page says that its content lies here
ARTICLE = 1 << 1
BODY = 1 << 2  # the running text of an article or a post
TITLE = 1 << 3
HEADING = 1 << 4
FURNITURE = 1 << 5  # a menu, an advertisement, buttons for sharing
CERTAIN = 1 << 6  # with FURNITURE: it is that however much text it holds
MARGIN = 1 << 7  # furniture beside the content, but a note within it
LABEL = 1 << 8  # a date, an author or a caption, unless it holds running text
COMMENTS = 1 << 9
DISCUSSION = 1 << 10  # a part of a forum, where comments are the content
HIDDEN = 1 << 11
PANEL = 1 << 12  # a tab or a fold, which a click shows
NOTE = 1 << 13  # a footnote or a box that the author put beside the text


def _by_word(words_by_role: dict[int, str]) -> dict[str, int]:
    return {word: role for role, words in words_by_role.items() for word in words.split()}


_TAGS = _by_word(
    {
        MAIN: "main",
        ARTICLE: "article",
        TITLE | HEADING: "h1",
        HEADING: "h2 h3 h4 h5 h6",
        MARGIN: "aside header",
        LABEL: "figure",
    }
)
_ARIA_ROLES = _by_word(
    {
        MAIN: "main",
        FURNITURE: "banner search alertdialog menubar toolbar",
        MARGIN: "complementary",
        PANEL: "tabpanel region",
        NOTE: "note doc-footnote doc-endnotes doc-notice doc-tip doc-example",
    }
)
_WORDS = _by_word(
    {
        FURNITURE: """
            ad ads adsense advert advertisement advertising sponsor sponsored promo outbrain taboola
            nav navbar navigation menu megamenu submenu subnav topbar toolbar breadcrumb breadcrumbs pagination pager
            masthead docnav navheader navfooter toc footer dropdown drawer offcanvas modal popup popover
            share sharing sharedaddy social socials newsletter subscribe signup login respond feedback cta
            related recommended recommendations recirc recirculation trending popular
            byline bio signature postprofile reactions likes tags copyright disclaimer disclosure
            noprint ticker gallery cart minicart filters facets facet upsell testimonial testimonials reviews""",
        FURNITURE | CERTAIN: "cookie cookies consent gdpr onetrust",
        MARGIN: "sidebar aside rail",
        LABEL: "header meta author user actions controls caption credit banner widget",
        COMMENTS: "comment comments commentlist disqus",
        NOTE: "footnote footnotes endnotes admonition toctree",
        DISCUSSION: "forum question answers",
        PANEL: "accordion collapse collapsible faq answer tab tabs panel spoiler",
    }
)
# "Ad" also occurs in generated names, such as `hJAdNd`.
_WORDS_AS_WRITTEN = _WORDS | {word.title(): role for word, role in _WORDS.items() if len(word) > 2}
_WORD = re.compile(r"[A-Z]{0,2}[a-z\d]+")  # in kebab, snake or camel case
# A class that tells a state, a topic or a style, such as `has-sidebar` or `tag-social`, and not what the element is.
_MODIFIER = re.compile(
    r"(?i)(^|[-_])(has|with|without|no|is|not|on|to)[-_]|[:\[]"
    r"|^(tag|category|topic|author|language|highlight|elementor)-"
)
_BODY = re.compile(r"(?i)(article|entry|post|story|blog|markdown|message|comment|rich)[-_]*(user)?(body|content|text)$")
_TELLING_ATTRIBUTES = frozenset(["class", "role", "itemprop", "hidden", "id"])
_HIDING_CLASSES = frozenset(["hidden", "hide", "d-none", "sr-only", "visually-hidden", "screen-reader-text"])
_SHOWING_CLASS = re.compile(r"(sm|md|lg|xl)[:-](block|flex|grid|inline|table)")  # at some width of the window


def role_of(tag: str, element: Element) -> int:
    """Return the flags that apply to the element."""
    role = _TAGS.get(tag, 0)
    if tag == "form" and element.select_one("input:not([type=hidden]), button"):  # some forums wrap each post in one
        role = LABEL
    for attribute in element.attrs:
        if attribute not in _TELLING_ATTRIBUTES:
            continue
        if attribute == "class" and tag != "pre":  # the classes of code name its language
            role |= _role_of_classes(element.attr("class") or "")
        elif attribute == "role":
            role |= _ARIA_ROLES.get(element.attr("role") or "", 0)
        elif attribute == "itemprop" and "articleBody" in (element.attr("itemprop") or ""):
            role |= BODY
        elif attribute == "hidden":
            role |= HIDDEN
        # The id of a section or a heading is made from its title, so it tells the topic.
        elif attribute == "id" and tag in ("div", "ul", "ol", "aside") and not element.has_class("section"):
            named = _role_of_name(element.attr("id") or "")
            role |= named | FURNITURE if named & MARGIN else named  # a page has many notes, but one sidebar
    return role


@lru_cache(20_000)
def _role_of_classes(classes: str) -> int:
    names = classes.split()
    role = 0 if _HIDING_CLASSES.isdisjoint(names) or _SHOWING_CLASS.search(classes) else HIDDEN
    for name in names:
        role |= _role_of_name(name)
    return role


@lru_cache(50_000)
def _role_of_name(name: str) -> int:
    role, stem = 0, name.partition("--")[0]
    for word in _WORD.findall(stem):
        role |= _WORDS_AS_WRITTEN.get(word, 0)
    if stem.lower().endswith(("body", "content", "text")) and _BODY.search(stem):
        role = role & ~(MARGIN | LABEL) | BODY
    return 0 if not role or _MODIFIER.search(name) else role
