"""Recognizes a forum's thread or a question with its answers, by what the page says of itself."""

import re

from turbohtml import Document

_SELF_DESCRIPTIONS = 'link[rel=canonical], meta[property="og:url"], [itemtype], body'
_IN_ADDRESS_OR_TYPE = re.compile(r"(?i)forum|/threads?/|(view|show)(topic|thread)|/questions?/|/comments/|QAPage")
_IN_TITLE = re.compile(r"(?i)\bforums?\b")
_IN_LINKED_DATA = re.compile("DiscussionForumPosting|QAPage")


def is_discussion(document: Document) -> bool:
    descriptions = (
        element.attr("href") or element.attr("content") or element.attr("itemtype") or element.attr("class") or ""
        for element in document.select(_SELF_DESCRIPTIONS)
    )
    return (
        any(map(_IN_ADDRESS_OR_TYPE.search, descriptions))
        or any(_IN_TITLE.search(title.text) for title in document.select("head > title"))
        or any(_IN_LINKED_DATA.search(data.text) for data in document.select('script[type="application/ld+json"]'))
    )
