"""Tells HTML from plain text, Markdown and code that only mention tags, where no media type says which it is."""

import re

_KNOWN = """
    a article b blockquote body br center code dd div dl dt em figure font form h[1-6] head header hr i iframe img li
    link main math meta nav ol p pre ruby script section small span strong style sub sup table td th title tr u ul"""
_TAG = rf"<(?:{'|'.join(_KNOWN.split())})(?:\s[^<>]*)?/?>"
_PREAMBLE = r"[\s\ufeff]*+(?:(?:<\?xml[^>]*+>|(?><!--.*?-->))\s*+)*+"
_DOCUMENT_START = re.compile(rf"(?is){_PREAMBLE}<(?:!doctype\s+html|html|head|body)[\s>]")
_DOCUMENT_END = re.compile(r"(?i)</body>\s*</html>\s*\Z")
_CODE = re.compile(r"""<\w+ ?(?:&&|\|\|)|[=(] ?["'`]<\w+[ >][^\n]{0,200}>["'`][;)]""")
_FRAGMENT_START = re.compile(rf"(?is){_PREAMBLE}{_TAG}")
_SURE_TAG = re.compile(rf"(?i)</(?:{'|'.join(_KNOWN.split())})>|<br\s*/?>|<p>")
_LINE_TAG = re.compile(r"(?i)</?(?:br|p|div|li|[ou]l|tr|h[1-6]|pre|blockquote)[\s/>]")
_VERBATIM = re.compile(r"(?is)<(pre|code|script|style|textarea)[\s>].*?(?:</\1>|\Z)")
_MARKDOWN = re.compile(r"(?m)^(?:```|~~~|#{1,6} \S|={4,}$)|\n\n[-*] \S|`<\w[^`\n]{0,80}`|\]\(https?:")
_END_CHARS = 200


def starts_as_page(head: bytes) -> bool:
    return bool(_DOCUMENT_START.match(head.decode(errors="replace")))


def looks_like_html(text: str) -> bool:
    """Tell whether a text is a whole page, or a fragment whose layout lies in its tags and not in its lines."""
    if _DOCUMENT_START.match(text) or _DOCUMENT_END.search(text[-_END_CHARS:]):
        return True
    starts_with_tag = _FRAGMENT_START.match(text)
    if not (starts_with_tag or _SURE_TAG.search(text)):
        return False
    markup = _VERBATIM.sub("", text)
    if _MARKDOWN.search(markup) or _CODE.search(markup):
        return False
    return bool(starts_with_tag and markup.rstrip().endswith(">")) or markup.strip().count("\n") <= len(
        _LINE_TAG.findall(markup)
    )
